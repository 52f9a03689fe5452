import { randomUUID } from "node:crypto";
import { getMessage } from "../../core/errors.ts";
import { collectRenders } from "../../core/release.ts";
import {
  type App,
  type AppStatus,
  type Difference,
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
  type SyncSource,
  withDrift,
  withoutDrift,
} from "./contents.ts";
import {
  type ApplyResult,
  hasTimedOut,
  isUnfinished,
  type ProviderContext,
  protectPreexisting,
  warnIfTakenOver,
  withoutWarnings,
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

type Applied = ApplyResult<ObservedSync>;

const CAUSES_SHOWN = 3;

type ProviderSyncOptions = Omit<SyncOptions, "manifests"> & Required<Pick<SyncOptions, "onEvent">>;

export async function loadSyncOptions(
  desired: DesiredSync,
  { signal, onWarning }: ProviderContext,
): Promise<ProviderSyncOptions> {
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

/** How a sync of these manifests would change the cluster. The plan and the apply give the warnings. */
export async function diffSync(
  desired: DesiredSync,
  { manifests }: RenderedSync,
  call: ProviderContext,
): Promise<Difference[]> {
  return (await call.connect()).diff({ ...(await loadSyncOptions(desired, withoutWarnings(call))), manifests });
}

/** The root causes, with their evidence and remedies. */
function describeFailure({ app, outcome, message, objects, rollback }: SyncResult): string {
  const states = outcome === "failed" ? ["failed"] : ["failed", "stalled", "progressing"];
  const verdicts = states.flatMap((state) =>
    objects.flatMap(({ verdict }) => (verdict?.state === state ? verdict : [])),
  );
  const chains = verdicts.slice(0, CAUSES_SHOWN).flatMap((verdict) => explain(verdict, app.namespace));
  const lines = [message ?? `The sync was ${outcome}.`, ...chains];
  if (rollback) lines.push(`The rollback ${rollback.outcome === "succeeded" ? "succeeded" : "did not succeed"}.`);
  return lines.join("\n");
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

/** Syncs the app, unless its contents are those of `current`. It rejects only if nothing was written. */
export async function updateSync(
  desired: DesiredSync,
  call: ProviderContext,
  current?: ObservedSync,
): Promise<Applied> {
  // A connection that cannot be made is reported ahead of the render, and even with nothing to sync.
  await call.connect();
  const rendered = await renderSync(desired, call);
  if (current && isDeployed(digestContents(rendered, desired.namespace), current)) return { observed: current };
  return syncRendered(desired, rendered, call);
}

async function syncRendered(desired: DesiredSync, rendered: RenderedSync, call: ProviderContext): Promise<Applied> {
  const client = await call.connect();
  const contents = { ...digestContents(rendered, desired.namespace), instance: desired.instance };
  const options = await loadSyncOptions(desired, call);
  let begun: number | undefined;
  const onEvent = (event: SyncEvent): void => {
    if (event.type === "started") {
      begun = event.revision;
      for (const message of describeReplacedSecrets(event.plan)) call.onWarning(message);
    }
    options.onEvent(event);
  };
  try {
    const result = await client.sync({ ...options, ...rendered, onEvent });
    const { revision, outcome, message = "" } = result;
    warnOfKept(result, call);
    if (outcome === "suspended") call.onWarning(message);
    const problem = isUnfinished(outcome) ? describeFailure(result) : undefined;
    return { observed: { ...contents, revision, outcome }, problem };
  } catch (error) {
    if (begun === undefined) throw error;
    const outcome = hasTimedOut(error) ? "timed-out" : "interrupted";
    return { observed: { ...contents, revision: begun, outcome }, problem: getMessage(error) };
  }
}

async function readHasSucceeded({ name, namespace }: App, { connect, signal }: ProviderContext): Promise<boolean> {
  const history = (await (await connect()).history({ name, namespace, signal })) ?? [];
  // What Helm deployed before a takeover says nothing for the app.
  const own = history.filter(({ by }) => by !== "helm");
  return own.some(({ outcome, succeededBefore }) => succeededBefore || !isUnfinished(outcome));
}

async function readHelmRelease({ name, namespace }: App, { connect, signal }: ProviderContext) {
  return (await connect()).helmRelease({ name, namespace, signal });
}

/** The app's status, or undefined if it has been deleted. A record outlives a deletion that had to keep something. */
export async function readAppStatus(
  { name, namespace }: App,
  { connect, signal }: ProviderContext,
): Promise<AppStatus | undefined> {
  const status = await (await connect()).status({ name, namespace, signal });
  return status?.operation === "delete" && status.outcome === "succeeded" ? undefined : status;
}

/** Who has deployed what a create is about to take over. Undefined if nothing has, or only a create cut short. */
async function readPredecessor({ name, namespace }: App, { manifests }: RenderedSync, call: ProviderContext) {
  const app = { name, namespace, signal: call.signal };
  const record = await readAppStatus(app, call);
  if (record && (await readHasSucceeded(app, call))) return record.instance ? "another resource" : record.by;
  // Plain manifests may share their name with a release, and take nothing from it.
  if (collectRenders(manifests).length === 0 || !(await readHelmRelease(app, call))) return undefined;
  const history = record && (await (await call.connect()).history(app));
  return !history || history.some(({ by }) => by === "helm") ? "Helm" : undefined;
}

/**
 * Creates the app, or takes it over. It is safe to repeat: the record in the cluster lets it finish what an aborted one
 * began. It prunes nothing of an app that was at work, since the plan said only "create". The next plan shows that.
 */
export async function createSync(desired: DesiredSync, call: ProviderContext): Promise<Applied> {
  const client = await call.connect();
  const marked = { ...desired, instance: randomUUID() };
  const rendered = await renderSync(desired, call);
  const predecessor = await readPredecessor(desired, rendered, call);
  if (!predecessor) return syncRendered(marked, rendered, call);
  if (!desired.adopt) {
    // This refuses a stranger of the same name, with which it shares no object.
    const options = await loadSyncOptions(desired, call);
    await client.plan({ ...options, manifests: rendered.manifests, requireOverlap: true });
  }
  call.onWarning(`The app ${desired.name} is taken over from ${predecessor}.`);
  return protectPreexisting(await syncRendered({ ...marked, prune: false }, rendered, call), true, call);
}

async function readDrift(desired: DesiredSync, applied: ObjectDigests, call: ProviderContext): Promise<ObjectDigests> {
  try {
    const rendered = await renderSync(desired, withoutWarnings(call));
    return withDrift(applied, await diffSync(desired, rendered, call), desired.namespace);
  } catch (error) {
    // Files that have moved since must not stand in the way of a plan that says where to, or of a destroy.
    if (!(error instanceof FairleadError) || !["input", "refused", "failed", "timed-out"].includes(error.code))
      throw error;
    call.onWarning(`The app ${desired.name} was not compared with the cluster.\n${error.message}`);
    return { ...applied, "*": "(not compared)" };
  }
}

/** Reads, for an import, a release that only Helm has deployed so far. The next apply takes it over. */
async function importHelmRelease(app: App, call: ProviderContext): Promise<ObservedSync | undefined> {
  const release = await readHelmRelease(app, call);
  const outcome = release?.status === "deployed" ? "succeeded" : "failed";
  return release && { objects: {}, digest: "", revision: release.revision, outcome };
}

/** Reads the app and its drift, or undefined if it has gone. `known` is what the state has, and an import has none. */
export async function refreshSync(
  desired: DesiredSync,
  known: ObservedSync | undefined,
  call: ProviderContext,
): Promise<ObservedSync | undefined> {
  const status = await readAppStatus(desired, call);
  if (!status) return known ? undefined : importHelmRelease(desired, call);
  if (known?.instance && status.instance !== known.instance) {
    call.onWarning(`Another resource has taken over the app ${desired.name}. Give each a name of its own.`);
  }
  const objects = known ? await readDrift(desired, withoutDrift(known.objects), call) : {};
  const contents = { objects, digest: known?.digest ?? "", instance: known?.instance };
  // A rollback's success says nothing for the sync that it undid.
  const wasUndone = known && isUnfinished(known.outcome) && known.revision !== status.revision;
  const { revision, outcome } = wasUndone ? known : status;
  return { ...contents, revision, outcome: status.operation === "delete" ? "interrupted" : outcome };
}

export async function destroySync(desired: DesiredSync, call: ProviderContext): Promise<void> {
  const { name, namespace, timeout, pruneProtected, confirmDeletion, instance } = desired;
  const client = await call.connect();
  if (warnIfTakenOver(`The app ${name}`, instance, (await readAppStatus(desired, call))?.instance, call)) return;
  // An app that never came up must not take with it what it had only begun to take over.
  const keepAdopted = !(await readHasSucceeded(desired, call));
  const policy = { pruneProtected, confirmDeletion, keepAdopted };
  const result = await client.delete({ name, namespace, timeout, ...policy, signal: call.signal });
  if (result && result.outcome !== "succeeded") throw new FairleadError("failed", describeFailure(result));
  if (result) warnOfKept(result, call);
  if (keepAdopted && (await readHelmRelease(desired, call))) {
    call.onWarning(
      `The Helm release ${name} was not deleted, as no apply has succeeded in taking it over.\n` +
        `To delete it, run: helm uninstall ${name} --namespace ${namespace}`,
    );
  }
}
