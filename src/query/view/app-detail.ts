/** Reads one app for its page: what is stored about it, and then how its objects are doing. */

import { type Application, toResourceRef } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { isModified } from "../../argo/status/comparison.ts";
import { toResourceKey } from "../../argo/status/results.ts";
import { findOutOfSync, isRunByFairlead } from "../../argo/status/summary.ts";
import { type App, validateApp } from "../../core/app.ts";
import { withDeadline } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { compare } from "../../engine/compare.ts";
import { listArchivedSecrets } from "../../engine/diff.ts";
import { readArchiveOrEmpty, unpackRevision } from "../../engine/history/revisions.ts";
import type { InternalSyncOptions } from "../../engine/request.ts";
import { readRevisions, readSummary } from "../../engine/status.ts";
import { createSyncTarget, locateRecord, type SyncTarget, toAppSelector } from "../../engine/target.ts";
import { ignoreForbidden, readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { SYNC_PHASES } from "../../plan/desired/annotations.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toDesiredObjects, toStepId } from "../../plan/desired/objects.ts";
import { readRecord, type StoredRecord } from "../../record/store.ts";
import { withoutCredentials } from "../../source/url.ts";
import { readApplication } from "../applications.ts";
import { explainApp } from "../why/app.ts";
import { explainApplication } from "../why/application.ts";
import { followChildren } from "../why/children.ts";
import {
  type Destination,
  type Diagnosis,
  type ExplainedObject,
  type ExplainRequest,
  toExplanation,
} from "../why/explanation.ts";
import { followHolds } from "../why/holds.ts";
import type { ApplicationAccess } from "./access.ts";
import { watchDestination } from "./destination.ts";
import { buildGraph, type GraphInput, type HookRun, toChildTarget } from "./graph.ts";
import type { QueryScope } from "./live-query.ts";
import type { AppDetail, AppTarget, SyncStatus } from "./model.ts";
import type { AppView } from "./protocol.ts";
import { toAppHistory, toApplicationHistory, toApplicationRow, toAppRow } from "./rows.ts";

export class ViewNotFoundError extends FairleadError {
  constructor(message: string) {
    super("failed", message);
  }
}

/** What an app is read with. */
export interface AppReader {
  readonly cluster: Cluster;
  readonly access: ApplicationAccess;
}

/** All that is stored about one app. An Application that Argo CD runs has no record, and so no revision. */
export interface StoredApp {
  readonly app: App;
  /** The cluster with its record, and the one with its objects unless those cannot be read. Neither is tied to a scope. */
  readonly home: Cluster;
  readonly destination?: Destination;
  readonly application?: Application;
  readonly record?: StoredRecord;
  /** The last revision's manifests, as the engine takes them and as it places them. */
  readonly revision?: { readonly request: InternalSyncOptions; readonly declared: readonly DesiredObject[] };
  /** The objects of its earlier revisions that hold secrets, which a live object may still repeat. */
  readonly pastSecrets: readonly KubeObject[];
}

/** An app or a set at one moment. */
export interface AppSnapshot extends Pick<AppView, "row" | "rollout"> {
  readonly stored?: StoredApp;
  /** What its graph is made from. */
  readonly input: GraphInput;
  readonly detail: AppDetail;
}

/** How soon what is not well is looked at again. A grace may run out, and a log go on, with no change of any object. */
const RECHECK_AFTER = 5 * SECOND;
const DESTINATION_TIMEOUT = 4 * SECOND;

export function toSyncTarget({ app, home, destination }: StoredApp, scope: QueryScope): SyncTarget {
  const target = createSyncTarget(watchDestination(destination ?? { cluster: home }, scope), app);
  return { ...target, recordCluster: scope.watch(home), forbids: destination?.forbids };
}

/** Opens a destination and sees that it answers, or says why not. */
async function tryDestination({ access }: AppReader, application: Application, scope: QueryScope) {
  try {
    const destination = await access.openDestination(application, scope);
    await withDeadline({ timeout: DESTINATION_TIMEOUT, signal: scope.signal }, (signal) =>
      scope.watch(destination.cluster).readCatalog({ signal }),
    );
    return destination;
  } catch (error) {
    if (!(error instanceof FairleadError) || scope.signal.aborted) throw error;
    scope.repeatAfter(RECHECK_AFTER);
    return `Its objects were not read. ${withoutCredentials(error.message)}`;
  }
}

export async function createExplainRequest(
  reader: AppReader,
  { name, namespace }: AppTarget,
  scope: QueryScope,
): Promise<ExplainRequest> {
  const [cluster, { signal }] = [scope.watch(reader.cluster), scope];
  const openDestination = async (application: Application) => {
    const opened = await tryDestination(reader, application, scope);
    return typeof opened === "string" ? opened : { ...opened, cluster: watchDestination(opened, scope) };
  };
  return { cluster, catalog: await cluster.readCatalog({ signal }), name, namespace, signal, openDestination };
}

/** Reads what is stored about an app. `last` spares unpacking the same manifests again. */
async function readStoredApp(
  reader: AppReader,
  target: AppTarget,
  scope: QueryScope,
  last?: StoredApp,
): Promise<StoredApp> {
  const [{ type, name, namespace }, cluster, { signal }] = [target, scope.watch(reader.cluster), scope];
  const application = type === "application" ? await readApplication(cluster, { name, namespace, signal }) : undefined;
  const app = application
    ? toApp(application, application.spec.destination?.namespace)
    : validateApp({ name, namespace });
  const opened = application ? await tryDestination(reader, application, scope) : { cluster: reader.cluster };
  const destination = typeof opened === "string" ? undefined : opened;
  const bare = { app, home: reader.cluster, destination, application, pastSecrets: [] };
  if (!destination || (application && !isRunByFairlead(application))) return bare;
  const reading = readRecord(cluster, app, signal);
  const record = await (application ? ignoreForbidden(reading) : reading);
  if (!record && !application) throw new ViewNotFoundError(`There is no app ${name} in namespace ${namespace}.`);
  // An earlier Application of the name may have been another project's.
  if (!record || (application && (record.state.uid ?? application.metadata.uid) !== application.metadata.uid))
    return bare;
  const isSame = last?.revision && last.record?.state.digest === record.state.digest;
  if (isSame) return { ...bare, record, revision: last.revision, pastSecrets: last.pastSecrets };
  const syncTarget = toSyncTarget(bare, scope);
  const archive = await readArchiveOrEmpty(locateRecord(syncTarget, signal), record, () => {});
  const stored = { ...bare, record, pastSecrets: listArchivedSecrets(archive) };
  const { manifests, settings } = unpackRevision(app, archive, record.state.revision) ?? {};
  if (!manifests) return stored;
  const request = { ...settings, name: app.name, namespace: app.namespace, manifests, allowEmpty: true };
  const catalog = await syncTarget.cluster.readCatalog({ signal, refresh: true });
  return {
    ...stored,
    revision: { request, declared: toDesiredObjects(manifests, app.namespace, catalog, settings?.syncOptions) },
  };
}

function collectHookRuns({ record, revision, destination }: StoredApp): HookRun[] {
  if (!record || !revision) return [];
  const { digest, operation, trace } = record.state;
  const failed = new Set(trace?.objects.flatMap(({ ref, state }) => (state === "failed" ? toKey(ref) : [])));
  const unrun = operation.outcome === "succeeded" ? "skipped" : "held";
  return revision.declared.flatMap((each) => {
    const { hook, phases, wave } = each.placement;
    return (hook && !destination?.forbids?.(each.ref) ? phases.filter((phase) => SYNC_PHASES.includes(phase)) : []).map(
      (phase) => {
        const ref = resolveHookRef(each, phase, digest, operation);
        const isDone = operation.hooksDone.includes(toStepId(each, phase));
        return { ref, stage: { phase, wave }, state: isDone ? "ready" : failed.has(toKey(ref)) ? "failed" : unrun };
      },
    );
  });
}

export async function readLiveObjects(
  { cluster, app }: SyncTarget,
  refs: readonly ObjectRef[],
  signal: AbortSignal,
  labelSelector = toAppSelector(app),
): Promise<readonly KubeObject[]> {
  const [wanted, catalog] = [refs.map((ref) => ({ ref, essential: false })), await cluster.readCatalog({ signal })];
  return (await readSnapshot(wanted, { cluster, catalog, labelSelector, signal })).objects;
}

/** The keys of the objects that differ from the last manifests. Undefined if unknown, as when a dry run is denied. */
async function readOutOfSyncKeys(stored: StoredApp, scope: QueryScope) {
  if (!stored.revision) return undefined;
  try {
    const { objects } = await compare(toSyncTarget(stored, scope), {
      ...stored.revision.request,
      signal: scope.signal,
    });
    return new Set(objects.filter(isModified).map(({ ref }) => toKey(ref)));
  } catch (error) {
    if (error instanceof FairleadError && error.code !== "unreachable") return undefined;
    throw error;
  }
}

/** What has left the source and is still there. It has no part in the app's health, but may have a log to read. */
function listUnpruned({ application, destination }: StoredApp, known: readonly ExplainedObject[]): ExplainedObject[] {
  const keys = new Set(known.map(({ ref }) => toKey(ref)));
  const listed = application && destination ? findOutOfSync(application).filter((each) => each.requiresPruning) : [];
  return listed.map(toResourceRef).flatMap((ref) => {
    const verdict = {
      state: "ready",
      reason: "Exists",
      subject: ref,
      message: "is no longer declared, and awaits a prune",
    } as const;
    return keys.has(toKey(ref)) || destination?.forbids?.(ref) ? [] : { ref, hook: false, held: false, verdict };
  });
}

async function diagnose({ application }: StoredApp, request: ExplainRequest, isShared: boolean): Promise<Diagnosis> {
  const diagnosis = await (application ? explainApplication : explainApp)(request);
  if (!diagnosis) throw new ViewNotFoundError(`${request.name} has been deleted.`);
  const followed = await followHolds(await followChildren(diagnosis, request), request);
  // The notes on what is below it name Applications that a viewer may not see.
  return isShared ? { ...followed, notes: diagnosis.notes } : followed;
}

export async function readAppSnapshot(
  reader: AppReader,
  target: AppTarget,
  scope: QueryScope,
  last?: AppSnapshot,
): Promise<AppSnapshot> {
  const stored = await readStoredApp(reader, target, scope, last?.stored);
  const { app, application, record, revision } = stored;
  const request = { ...(await createExplainRequest(reader, target, scope)), manifests: revision?.declared };
  const [{ cluster }, { signal }] = [request, scope];
  const [diagnosis, differing] = await Promise.all([
    diagnose(stored, request, reader.access.isShared),
    application ? new Set(findOutOfSync(application).map(toResourceKey)) : readOutOfSyncKeys(stored, scope),
  ]);
  const { objects, operation, destination, deadlocks } = toExplanation(diagnosis);
  if (objects.some(({ verdict }) => verdict.state !== "ready") || operation?.status === "running")
    scope.repeatAfter(RECHECK_AFTER);
  const refs = stored.destination ? objects.flatMap(({ ref }) => (toChildTarget(ref) ? [] : ref)) : [];
  // A release that keeps no trace passes an old one on.
  const trace = record?.state.trace?.revision === record?.state.revision ? record?.state.trace : undefined;
  const input = {
    objects: [...objects, ...listUnpruned(stored, objects)],
    differing: differing ?? new Set<string>(),
    moves: trace?.moves ?? [],
    hooks: collectHookRuns(stored),
    manifests:
      revision?.declared.map(({ object }) => object) ??
      (await readLiveObjects(toSyncTarget(stored, scope), refs, signal, `app.kubernetes.io/instance=${target.name}`)),
  };
  const common = { ...buildGraph(input), operation, destination, notes: diagnosis.notes, deadlocks, trace };
  if (application) {
    const [row, history] = [toApplicationRow(application), toApplicationHistory(application, operation?.message)];
    return { stored, input, row, detail: { ...common, row, history } };
  }
  if (!record) throw new ViewNotFoundError(`${target.name} has been deleted.`);
  const sync: SyncStatus = differing ? (differing.size > 0 ? "OutOfSync" : "Synced") : "Unknown";
  const [summary, revisions = []] = await Promise.all([
    readSummary(cluster, app, record.state, signal),
    readRevisions(cluster, app, signal),
  ]);
  const row = toAppRow(summary, sync, common);
  return { stored, input, row, detail: { ...common, row, history: toAppHistory(revisions) } };
}
