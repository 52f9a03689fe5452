import { randomUUID } from "node:crypto";
import type { AppStatus, Client, IgnoreRule, Plan, SyncEvent, SyncOptions, SyncResult } from "../index.ts";
import { explain, FairleadError, formatRef, loadHealthChecks, readIgnoreRules } from "../index.ts";
import { messageOf } from "../resource/errors.ts";
import { rendersOf } from "../resource/release.ts";
import {
  type Attempt,
  type Creation,
  hasPassedOn,
  hasTimedOut,
  isUnfinished,
  type Occasion,
  spared,
} from "./attempt.ts";
import { type Contents, contentsOf, isDeployed, type Ledger, withDrift, withoutRemarks } from "./ledger.ts";
import { type Rendering, renderingOf, type Setting, type SyncSource } from "./rendering.ts";

/** As the options of `sync` with these names. */
export interface SyncPolicy {
  readonly createNamespace?: boolean;
  /** Default true. */
  readonly prune?: boolean;
  readonly pruneProtected?: boolean;
  readonly allowEmpty?: boolean;
  readonly confirmDeletion?: boolean;
  readonly adopt?: boolean;
  readonly recreate?: boolean;
  readonly rollbackOnFailure?: boolean;
  readonly syncOptions?: readonly string[];
  readonly ignoreDifferences?: readonly IgnoreRule[];
}

export interface SyncWish extends SyncSource, SyncPolicy, Pick<SyncOptions, "timeout" | "grace" | "instance"> {
  readonly name: string;
  readonly namespace: string;
}

export interface SyncFacts extends Contents {
  readonly revision: number;
  readonly outcome: string;
  readonly instance?: string;
}

const CAUSES_SHOWN = 3;

export function settingFor(client: () => Promise<Client>, { name, namespace }: SyncWish, occasion: Occasion): Setting {
  const { signal, onWarning } = occasion;
  return { name, namespace, signal, onWarning, capabilities: async () => (await client()).capabilities({ signal }) };
}

function renderOn(client: Client, wish: SyncWish, occasion: Occasion): Promise<Rendering> {
  const connected = async (): Promise<Client> => client;
  return renderingOf(wish, settingFor(connected, wish, occasion));
}

export async function optionsFor(
  wish: SyncWish,
  { signal, onWarning }: Occasion,
): Promise<Omit<SyncOptions, "manifests">> {
  const { config, prune = true, ignoreDifferences = [] } = wish;
  return {
    ...{ ...wish, prune, signal },
    healthCheck: await loadHealthChecks({ config }),
    ignoreDifferences: [...(await readIgnoreRules({ config })), ...ignoreDifferences],
    onEvent: (event: SyncEvent) => event.type === "warning" && onWarning(event.message),
  };
}

/** The root causes, with their evidence and remedies. */
function failureOf({ app, outcome, message, objects, rollback }: SyncResult): string {
  const states = outcome === "failed" ? ["failed"] : ["failed", "stalled", "progressing"];
  const verdicts = states.flatMap((state) =>
    objects.flatMap(({ verdict }) => (verdict?.state === state ? verdict : [])),
  );
  const chains = verdicts.slice(0, CAUSES_SHOWN).flatMap((verdict) => explain(verdict, app.namespace));
  const undoing = rollback
    ? [`The rollback ${rollback.outcome === "succeeded" ? "succeeded" : "did not succeed"}.`]
    : [];
  return [message ?? `The sync was ${outcome}.`, ...chains, ...undoing].join("\n");
}

function tellOfKept({ app, objects }: SyncResult, { onWarning }: Occasion): void {
  for (const { ref, action, note } of objects) {
    if (action === "kept") onWarning(`${formatRef(ref, app.namespace)} was not deleted: ${note}.`);
  }
}

/** A sentence for each of a chart's Secrets that loses a value. It names the keys. */
export function listReplacedSecrets({ hazards }: Plan): string[] {
  return hazards.flatMap(({ reason, message }) => (reason === "SecretReplaced" ? message : []));
}

/** Rejects only if nothing was written. With `standing`, it syncs only if the contents differ from those. */
export async function updateSync(
  client: Client,
  wish: SyncWish,
  occasion: Occasion,
  standing?: SyncFacts,
): Promise<Attempt<SyncFacts>> {
  const rendering = await renderOn(client, wish, occasion);
  if (standing && isDeployed(contentsOf(rendering, wish.namespace), standing)) return { facts: standing };
  return syncRendering(client, wish, rendering, occasion);
}

async function syncRendering(
  client: Client,
  wish: SyncWish,
  rendering: Rendering,
  occasion: Occasion,
): Promise<Attempt<SyncFacts>> {
  const contents = { ...contentsOf(rendering, wish.namespace), instance: wish.instance };
  const options = await optionsFor(wish, occasion);
  let begun: number | undefined;
  const onEvent = (event: SyncEvent): void => {
    if (event.type === "started") {
      begun = event.revision;
      for (const message of listReplacedSecrets(event.plan)) occasion.onWarning(message);
    }
    options.onEvent?.(event);
  };
  try {
    const result = await client.sync({ ...options, manifests: rendering.manifests, source: rendering.source, onEvent });
    const { revision, outcome, message = "" } = result;
    tellOfKept(result, occasion);
    if (outcome === "suspended") occasion.onWarning(message);
    return {
      facts: { ...contents, revision, outcome },
      problem: isUnfinished(outcome) ? failureOf(result) : undefined,
    };
  } catch (error) {
    if (begun === undefined) throw error;
    const outcome = hasTimedOut(error) ? "timed-out" : "interrupted";
    return { facts: { ...contents, revision: begun, outcome }, problem: messageOf(error) };
  }
}

async function hasComeUp(client: Client, { name, namespace }: SyncWish, signal?: AbortSignal): Promise<boolean> {
  const history = (await client.history({ name, namespace, signal })) ?? [];
  // What Helm deployed before a takeover says nothing for the app.
  return history.some(
    ({ by, outcome, succeededBefore }) => by !== "helm" && (succeededBefore || !isUnfinished(outcome)),
  );
}

/** A record outlives a deletion that had to keep something. */
export async function recordOf(
  client: Client,
  { name, namespace }: SyncWish,
  signal?: AbortSignal,
): Promise<AppStatus | undefined> {
  const status = await client.status({ name, namespace, signal });
  return status?.operation === "delete" && status.outcome === "succeeded" ? undefined : status;
}

/** Who has deployed what a create is about to take over. Undefined if nothing has, or only a create that was cut short. */
async function findPredecessor(
  client: Client,
  wish: SyncWish,
  { manifests }: Rendering,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const { name, namespace } = wish;
  const record = await recordOf(client, wish, signal);
  if (record && (await hasComeUp(client, wish, signal))) return record.instance ? "another resource" : record.by;
  // Plain manifests may share their name with a release, and take nothing from it.
  if (rendersOf(manifests).length === 0 || !(await client.helmRelease({ name, namespace, signal }))) return undefined;
  const history = record && (await client.history({ name, namespace, signal }));
  return !history || history.some(({ by }) => by === "helm") ? "Helm" : undefined;
}

/**
 * It is safe to repeat: the record in the cluster lets it finish what an aborted one began. It prunes nothing of an app
 * that was at work, since the plan said only "create". The next plan shows that.
 */
export async function createSync(client: Client, wish: SyncWish, creation: Creation): Promise<Attempt<SyncFacts>> {
  const { signal, onWarning } = creation;
  const marked = { ...wish, instance: randomUUID() };
  const rendering = await renderOn(client, wish, creation);
  const predecessor = await findPredecessor(client, wish, rendering, signal);
  if (!predecessor) return syncRendering(client, marked, rendering, creation);
  if (!wish.adopt) {
    // This refuses a stranger of the same name, with which it shares no object.
    await client.plan({ ...(await optionsFor(wish, creation)), manifests: rendering.manifests, requireOverlap: true });
  }
  onWarning(`The app ${wish.name} is taken over from ${predecessor}.`);
  return spared(await syncRendering(client, { ...marked, prune: false }, rendering, creation), true, creation);
}

async function driftOf(client: Client, wish: SyncWish, applied: Ledger, occasion: Occasion): Promise<Ledger> {
  // The plan and the apply give the warnings.
  const quiet = { signal: occasion.signal, onWarning: () => {} };
  try {
    const rendering = await renderOn(client, wish, quiet);
    const differences = await client.diff({ ...(await optionsFor(wish, quiet)), manifests: rendering.manifests });
    return withDrift(applied, differences, wish.namespace);
  } catch (error) {
    // Files that have moved since must not stand in the way of a plan that says where to, or of a destroy.
    if (!(error instanceof FairleadError) || !["input", "refused", "failed", "timed-out"].includes(error.code))
      throw error;
    occasion.onWarning(`The app ${wish.name} was not compared with the cluster.\n${error.message}`);
    return { ...applied, "*": "(not compared)" };
  }
}

/** An import of a release that only Helm has deployed so far. The next apply takes it over. */
async function readHelmRelease(client: Client, wish: SyncWish, { signal }: Occasion): Promise<SyncFacts | undefined> {
  const release = await client.helmRelease({ ...wish, signal });
  return (
    release && {
      objects: {},
      digest: "",
      revision: release.revision,
      outcome: release.status === "deployed" ? "succeeded" : "failed",
    }
  );
}

/** Undefined if the app has gone. `known` is what the state has, and an import has none. */
export async function readSync(
  client: Client,
  wish: SyncWish,
  known: SyncFacts | undefined,
  occasion: Occasion,
): Promise<SyncFacts | undefined> {
  const status = await recordOf(client, wish, occasion.signal);
  if (!status) return known ? undefined : readHelmRelease(client, wish, occasion);
  if (known?.instance && status.instance !== known.instance) {
    occasion.onWarning(`Another resource has taken over the app ${wish.name}. Give each a name of its own.`);
  }
  const objects = known ? await driftOf(client, wish, withoutRemarks(known.objects), occasion) : {};
  const contents = { objects, digest: known?.digest ?? "", instance: known?.instance };
  // A rollback's success says nothing for the sync that it undid.
  const wasUndone = known && isUnfinished(known.outcome) && known.revision !== status.revision;
  const { revision, outcome } = wasUndone ? known : status;
  return { ...contents, revision, outcome: status.operation === "delete" ? "interrupted" : outcome };
}

export async function deleteSync(client: Client, wish: SyncWish, occasion: Occasion): Promise<void> {
  const { name, namespace, timeout, pruneProtected, confirmDeletion, instance } = wish;
  const { signal } = occasion;
  if (hasPassedOn(`The app ${name}`, instance, (await recordOf(client, wish, signal))?.instance, occasion)) return;
  // An app that never came up must not take with it what it had only begun to take over.
  const keepAdopted = !(await hasComeUp(client, wish, signal));
  const result = await client.delete({
    name,
    namespace,
    timeout,
    pruneProtected,
    confirmDeletion,
    keepAdopted,
    signal,
  });
  if (result && result.outcome !== "succeeded") throw new FairleadError("failed", failureOf(result));
  if (result) tellOfKept(result, occasion);
  if (keepAdopted && (await client.helmRelease({ name, namespace, signal }))) {
    occasion.onWarning(
      `The Helm release ${name} was not deleted, as no apply has succeeded in taking it over.\n` +
        `To delete it, run: helm uninstall ${name} --namespace ${namespace}`,
    );
  }
}
