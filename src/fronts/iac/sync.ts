import { randomUUID } from "node:crypto";
import { getMessage } from "../../core/errors.ts";
import { collectRenders } from "../../core/release.ts";
import {
  type AppStatus,
  type Client,
  explain,
  FairleadError,
  formatRef,
  type IgnoreRule,
  loadHealthChecks,
  type Plan,
  readIgnoreRules,
  type SyncEvent,
  type SyncOptions,
  type SyncResult,
} from "../../index.ts";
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

/** How a resource may sync. Each field is as the option of `sync` with that name. */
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
  call: ProviderContext,
): SyncRenderContext {
  const { signal, onWarning } = call;
  return { name, namespace, signal, onWarning, capabilities: async () => (await client()).capabilities({ signal }) };
}

function renderWithClient(client: Client, desired: DesiredSync, call: ProviderContext): Promise<RenderedSync> {
  const connected = async (): Promise<Client> => client;
  return renderSync(desired, toRenderContext(connected, desired, call));
}

export async function loadSyncOptions(
  desired: DesiredSync,
  { signal, onWarning }: ProviderContext,
): Promise<Omit<SyncOptions, "manifests">> {
  const { config, prune = true, ignoreDifferences = [] } = desired;
  return {
    ...desired,
    prune,
    signal,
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
  const rollbackNote = rollback
    ? [`The rollback ${rollback.outcome === "succeeded" ? "succeeded" : "did not succeed"}.`]
    : [];
  return [message ?? `The sync was ${outcome}.`, ...chains, ...rollbackNote].join("\n");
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

/**
 * Syncs the app, and rejects only if nothing was written. With `current`, it syncs only if the contents differ from
 * those.
 */
export async function updateSync(
  client: Client,
  desired: DesiredSync,
  call: ProviderContext,
  current?: ObservedSync,
): Promise<ApplyResult<ObservedSync>> {
  const rendered = await renderWithClient(client, desired, call);
  if (current && isDeployed(digestContents(rendered, desired.namespace), current)) return { observed: current };
  return syncRendered(client, desired, rendered, call);
}

async function syncRendered(
  client: Client,
  desired: DesiredSync,
  rendered: RenderedSync,
  call: ProviderContext,
): Promise<ApplyResult<ObservedSync>> {
  const contents = { ...digestContents(rendered, desired.namespace), instance: desired.instance };
  const options = await loadSyncOptions(desired, call);
  let begun: number | undefined;
  const onEvent = (event: SyncEvent): void => {
    if (event.type === "started") {
      begun = event.revision;
      for (const message of describeReplacedSecrets(event.plan)) call.onWarning(message);
    }
    options.onEvent?.(event);
  };
  try {
    const result = await client.sync({ ...options, manifests: rendered.manifests, source: rendered.source, onEvent });
    const { revision, outcome, message = "" } = result;
    warnOfKept(result, call);
    if (outcome === "suspended") call.onWarning(message);
    return {
      observed: { ...contents, revision, outcome },
      problem: isUnfinished(outcome) ? describeFailure(result) : undefined,
    };
  } catch (error) {
    if (begun === undefined) throw error;
    const outcome = hasTimedOut(error) ? "timed-out" : "interrupted";
    return { observed: { ...contents, revision: begun, outcome }, problem: getMessage(error) };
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

/** The app's status, or undefined if it has been deleted. A record outlives a deletion that had to keep something. */
export async function readAppStatus(
  client: Client,
  { name, namespace }: DesiredSync,
  signal?: AbortSignal,
): Promise<AppStatus | undefined> {
  const status = await client.status({ name, namespace, signal });
  return status?.operation === "delete" && status.outcome === "succeeded" ? undefined : status;
}

/**
 * Who has deployed what a create is about to take over. Undefined if nothing has, or only a create that was cut short.
 */
async function readPredecessor(
  client: Client,
  desired: DesiredSync,
  { manifests }: RenderedSync,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const { name, namespace } = desired;
  const record = await readAppStatus(client, desired, signal);
  if (record && (await readHasSucceeded(client, desired, signal)))
    return record.instance ? "another resource" : record.by;
  // Plain manifests may share their name with a release, and take nothing from it.
  if (collectRenders(manifests).length === 0 || !(await client.helmRelease({ name, namespace, signal })))
    return undefined;
  const history = record && (await client.history({ name, namespace, signal }));
  return !history || history.some(({ by }) => by === "helm") ? "Helm" : undefined;
}

/**
 * Creates the app, or takes it over. It is safe to repeat: the record in the cluster lets it finish what an aborted one
 * began. It prunes nothing of an app that was at work, since the plan said only "create". The next plan shows that.
 */
export async function createSync(
  client: Client,
  desired: DesiredSync,
  call: CreateContext,
): Promise<ApplyResult<ObservedSync>> {
  const { signal, onWarning } = call;
  const marked = { ...desired, instance: randomUUID() };
  const rendered = await renderWithClient(client, desired, call);
  const predecessor = await readPredecessor(client, desired, rendered, signal);
  if (!predecessor) return syncRendered(client, marked, rendered, call);
  if (!desired.adopt) {
    // This refuses a stranger of the same name, with which it shares no object.
    await client.plan({
      ...(await loadSyncOptions(desired, call)),
      manifests: rendered.manifests,
      requireOverlap: true,
    });
  }
  onWarning(`The app ${desired.name} is taken over from ${predecessor}.`);
  return protectPreexisting(await syncRendered(client, { ...marked, prune: false }, rendered, call), true, call);
}

async function readDrift(
  client: Client,
  desired: DesiredSync,
  applied: ObjectDigests,
  call: ProviderContext,
): Promise<ObjectDigests> {
  // The plan and the apply give the warnings.
  const quiet = { signal: call.signal, onWarning: () => {} };
  try {
    const rendered = await renderWithClient(client, desired, quiet);
    const differences = await client.diff({
      ...(await loadSyncOptions(desired, quiet)),
      manifests: rendered.manifests,
    });
    return withDrift(applied, differences, desired.namespace);
  } catch (error) {
    // Files that have moved since must not stand in the way of a plan that says where to, or of a destroy.
    if (!(error instanceof FairleadError) || !["input", "refused", "failed", "timed-out"].includes(error.code))
      throw error;
    call.onWarning(`The app ${desired.name} was not compared with the cluster.\n${error.message}`);
    return { ...applied, "*": "(not compared)" };
  }
}

/** Reads, for an import, a release that only Helm has deployed so far. The next apply takes it over. */
async function readHelmRelease(
  client: Client,
  desired: DesiredSync,
  { signal }: ProviderContext,
): Promise<ObservedSync | undefined> {
  const release = await client.helmRelease({ ...desired, signal });
  return (
    release && {
      objects: {},
      digest: "",
      revision: release.revision,
      outcome: release.status === "deployed" ? "succeeded" : "failed",
    }
  );
}

/**
 * Reads the app and its drift for the state. Undefined if the app has gone. `known` is what the state has, and an
 * import has none.
 */
export async function refreshSync(
  client: Client,
  desired: DesiredSync,
  known: ObservedSync | undefined,
  call: ProviderContext,
): Promise<ObservedSync | undefined> {
  const status = await readAppStatus(client, desired, call.signal);
  if (!status) return known ? undefined : readHelmRelease(client, desired, call);
  if (known?.instance && status.instance !== known.instance) {
    call.onWarning(`Another resource has taken over the app ${desired.name}. Give each a name of its own.`);
  }
  const objects = known ? await readDrift(client, desired, withoutDrift(known.objects), call) : {};
  const contents = { objects, digest: known?.digest ?? "", instance: known?.instance };
  // A rollback's success says nothing for the sync that it undid.
  const wasUndone = known && isUnfinished(known.outcome) && known.revision !== status.revision;
  const { revision, outcome } = wasUndone ? known : status;
  return { ...contents, revision, outcome: status.operation === "delete" ? "interrupted" : outcome };
}

export async function destroySync(client: Client, desired: DesiredSync, call: ProviderContext): Promise<void> {
  const { name, namespace, timeout, pruneProtected, confirmDeletion, instance } = desired;
  const { signal } = call;
  if (warnIfTakenOver(`The app ${name}`, instance, (await readAppStatus(client, desired, signal))?.instance, call))
    return;
  // An app that never came up must not take with it what it had only begun to take over.
  const keepAdopted = !(await readHasSucceeded(client, desired, signal));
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
  if (result) warnOfKept(result, call);
  if (keepAdopted && (await client.helmRelease({ name, namespace, signal }))) {
    call.onWarning(
      `The Helm release ${name} was not deleted, as no apply has succeeded in taking it over.\n` +
        `To delete it, run: helm uninstall ${name} --namespace ${namespace}`,
    );
  }
}
