import { randomUUID } from "node:crypto";
import { getMessage } from "../../core/errors.ts";
import { collectRenders } from "../../core/release.ts";
import type { AppStatus, Client, IgnoreRule, Plan, SyncEvent, SyncOptions, SyncResult } from "../../index.ts";
import { explain, FairleadError, formatRef, loadHealthChecks, readIgnoreRules } from "../../index.ts";
import {
  digestContents,
  isDeployed,
  type ObjectDigests,
  type RenderedSync,
  renderSync,
  type SyncContents,
  type SyncRenderContext,
  type SyncSource,
  withDrift,
  withoutDrift,
} from "./contents.ts";
import {
  type ApplyResult,
  type CreateContext,
  hasTimedOut,
  isUnfinished,
  type ProviderContext,
  protectPreexisting,
  warnIfTakenOver,
} from "./lifecycle.ts";

/** As the options of `sync` with these names. */
export interface SyncResourcePolicy {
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

export interface DesiredSync
  extends SyncSource,
    SyncResourcePolicy,
    Pick<SyncOptions, "timeout" | "grace" | "instance"> {
  readonly name: string;
  readonly namespace: string;
}

export interface ObservedSync extends SyncContents {
  readonly revision: number;
  readonly outcome: string;
  readonly instance?: string;
}

const CAUSES_SHOWN = 3;

export function toRenderContext(
  client: () => Promise<Client>,
  { name, namespace }: DesiredSync,
  occasion: ProviderContext,
): SyncRenderContext {
  const { signal, onWarning } = occasion;
  return { name, namespace, signal, onWarning, capabilities: async () => (await client()).capabilities({ signal }) };
}

function renderWithClient(client: Client, wish: DesiredSync, occasion: ProviderContext): Promise<RenderedSync> {
  const connected = async (): Promise<Client> => client;
  return renderSync(wish, toRenderContext(connected, wish, occasion));
}

export async function loadSyncOptions(
  wish: DesiredSync,
  { signal, onWarning }: ProviderContext,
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
function describeFailure({ app, outcome, message, objects, rollback }: SyncResult): string {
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

function warnOfKept({ app, objects }: SyncResult, { onWarning }: ProviderContext): void {
  for (const { ref, action, note } of objects) {
    if (action === "kept") onWarning(`${formatRef(ref, app.namespace)} was not deleted: ${note}.`);
  }
}

/** A sentence for each of a chart's Secrets that loses a value. It names the keys. */
export function describeReplacedSecrets({ hazards }: Plan): string[] {
  return hazards.flatMap(({ reason, message }) => (reason === "SecretReplaced" ? message : []));
}

/** Rejects only if nothing was written. With `standing`, it syncs only if the contents differ from those. */
export async function updateSync(
  client: Client,
  wish: DesiredSync,
  occasion: ProviderContext,
  standing?: ObservedSync,
): Promise<ApplyResult<ObservedSync>> {
  const rendering = await renderWithClient(client, wish, occasion);
  if (standing && isDeployed(digestContents(rendering, wish.namespace), standing)) return { facts: standing };
  return syncRendered(client, wish, rendering, occasion);
}

async function syncRendered(
  client: Client,
  wish: DesiredSync,
  rendering: RenderedSync,
  occasion: ProviderContext,
): Promise<ApplyResult<ObservedSync>> {
  const contents = { ...digestContents(rendering, wish.namespace), instance: wish.instance };
  const options = await loadSyncOptions(wish, occasion);
  let begun: number | undefined;
  const onEvent = (event: SyncEvent): void => {
    if (event.type === "started") {
      begun = event.revision;
      for (const message of describeReplacedSecrets(event.plan)) occasion.onWarning(message);
    }
    options.onEvent?.(event);
  };
  try {
    const result = await client.sync({ ...options, manifests: rendering.manifests, source: rendering.source, onEvent });
    const { revision, outcome, message = "" } = result;
    warnOfKept(result, occasion);
    if (outcome === "suspended") occasion.onWarning(message);
    return {
      facts: { ...contents, revision, outcome },
      problem: isUnfinished(outcome) ? describeFailure(result) : undefined,
    };
  } catch (error) {
    if (begun === undefined) throw error;
    const outcome = hasTimedOut(error) ? "timed-out" : "interrupted";
    return { facts: { ...contents, revision: begun, outcome }, problem: getMessage(error) };
  }
}

async function readHasSucceeded(
  client: Client,
  { name, namespace }: DesiredSync,
  signal?: AbortSignal,
): Promise<boolean> {
  const history = (await client.history({ name, namespace, signal })) ?? [];
  // What Helm deployed before a takeover says nothing for the app.
  return history.some(
    ({ by, outcome, succeededBefore }) => by !== "helm" && (succeededBefore || !isUnfinished(outcome)),
  );
}

/** A record outlives a deletion that had to keep something. */
export async function readAppStatus(
  client: Client,
  { name, namespace }: DesiredSync,
  signal?: AbortSignal,
): Promise<AppStatus | undefined> {
  const status = await client.status({ name, namespace, signal });
  return status?.operation === "delete" && status.outcome === "succeeded" ? undefined : status;
}

/** Who has deployed what a create is about to take over. Undefined if nothing has, or only a create that was cut short. */
async function readPredecessor(
  client: Client,
  wish: DesiredSync,
  { manifests }: RenderedSync,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const { name, namespace } = wish;
  const record = await readAppStatus(client, wish, signal);
  if (record && (await readHasSucceeded(client, wish, signal))) return record.instance ? "another resource" : record.by;
  // Plain manifests may share their name with a release, and take nothing from it.
  if (collectRenders(manifests).length === 0 || !(await client.helmRelease({ name, namespace, signal })))
    return undefined;
  const history = record && (await client.history({ name, namespace, signal }));
  return !history || history.some(({ by }) => by === "helm") ? "Helm" : undefined;
}

/**
 * It is safe to repeat: the record in the cluster lets it finish what an aborted one began. It prunes nothing of an app
 * that was at work, since the plan said only "create". The next plan shows that.
 */
export async function createSync(
  client: Client,
  wish: DesiredSync,
  creation: CreateContext,
): Promise<ApplyResult<ObservedSync>> {
  const { signal, onWarning } = creation;
  const marked = { ...wish, instance: randomUUID() };
  const rendering = await renderWithClient(client, wish, creation);
  const predecessor = await readPredecessor(client, wish, rendering, signal);
  if (!predecessor) return syncRendered(client, marked, rendering, creation);
  if (!wish.adopt) {
    // This refuses a stranger of the same name, with which it shares no object.
    await client.plan({
      ...(await loadSyncOptions(wish, creation)),
      manifests: rendering.manifests,
      requireOverlap: true,
    });
  }
  onWarning(`The app ${wish.name} is taken over from ${predecessor}.`);
  return protectPreexisting(
    await syncRendered(client, { ...marked, prune: false }, rendering, creation),
    true,
    creation,
  );
}

async function readDrift(
  client: Client,
  wish: DesiredSync,
  applied: ObjectDigests,
  occasion: ProviderContext,
): Promise<ObjectDigests> {
  // The plan and the apply give the warnings.
  const quiet = { signal: occasion.signal, onWarning: () => {} };
  try {
    const rendering = await renderWithClient(client, wish, quiet);
    const differences = await client.diff({ ...(await loadSyncOptions(wish, quiet)), manifests: rendering.manifests });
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
async function readHelmRelease(
  client: Client,
  wish: DesiredSync,
  { signal }: ProviderContext,
): Promise<ObservedSync | undefined> {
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
export async function refreshSync(
  client: Client,
  wish: DesiredSync,
  known: ObservedSync | undefined,
  occasion: ProviderContext,
): Promise<ObservedSync | undefined> {
  const status = await readAppStatus(client, wish, occasion.signal);
  if (!status) return known ? undefined : readHelmRelease(client, wish, occasion);
  if (known?.instance && status.instance !== known.instance) {
    occasion.onWarning(`Another resource has taken over the app ${wish.name}. Give each a name of its own.`);
  }
  const objects = known ? await readDrift(client, wish, withoutDrift(known.objects), occasion) : {};
  const contents = { objects, digest: known?.digest ?? "", instance: known?.instance };
  // A rollback's success says nothing for the sync that it undid.
  const wasUndone = known && isUnfinished(known.outcome) && known.revision !== status.revision;
  const { revision, outcome } = wasUndone ? known : status;
  return { ...contents, revision, outcome: status.operation === "delete" ? "interrupted" : outcome };
}

export async function destroySync(client: Client, wish: DesiredSync, occasion: ProviderContext): Promise<void> {
  const { name, namespace, timeout, pruneProtected, confirmDeletion, instance } = wish;
  const { signal } = occasion;
  if (warnIfTakenOver(`The app ${name}`, instance, (await readAppStatus(client, wish, signal))?.instance, occasion))
    return;
  // An app that never came up must not take with it what it had only begun to take over.
  const keepAdopted = !(await readHasSucceeded(client, wish, signal));
  const result = await client.delete({
    name,
    namespace,
    timeout,
    pruneProtected,
    confirmDeletion,
    keepAdopted,
    signal,
  });
  if (result && result.outcome !== "succeeded") throw new FairleadError("failed", describeFailure(result));
  if (result) warnOfKept(result, occasion);
  if (keepAdopted && (await client.helmRelease({ name, namespace, signal }))) {
    occasion.onWarning(
      `The Helm release ${name} was not deleted, as no apply has succeeded in taking it over.\n` +
        `To delete it, run: helm uninstall ${name} --namespace ${namespace}`,
    );
  }
}
