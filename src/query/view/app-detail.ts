/** Reads one app for its page: what is stored about it, and then how its objects are doing. */

import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { isModified } from "../../argo/status/comparison.ts";
import { toResourceKey } from "../../argo/status/results.ts";
import { findOutOfSync, isRunByFairlead } from "../../argo/status/summary.ts";
import { APP_LABEL, validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ApiCatalog, type ObjectRef, toKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { compare } from "../../engine/compare.ts";
import { readArchiveOrEmpty, unpackRevision } from "../../engine/history/revisions.ts";
import type { InternalSyncOptions } from "../../engine/request.ts";
import { readRevisions, readSummary } from "../../engine/status.ts";
import { createSyncTarget, locateRecord, type SyncTarget } from "../../engine/target.ts";
import { ignoreForbidden, readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR } from "../../kube/discovery.ts";
import { SYNC_PHASES } from "../../plan/desired/annotations.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toDesiredObjects, toStepId } from "../../plan/desired/objects.ts";
import { readRecord, type StoredRecord } from "../../record/store.ts";
import { readApplication } from "../applications.ts";
import { explainApp } from "../why/app.ts";
import { explainApplication } from "../why/application.ts";
import { type ExplainedObject, toExplanation } from "../why/explanation.ts";
import { buildGraph, type HookRun } from "./graph.ts";
import type { AppDetail, AppTarget, SyncStatus } from "./model.ts";
import { toAppHistory, toApplicationHistory, toApplicationRow, toAppRow } from "./rows.ts";

export class ViewNotFoundError extends FairleadError {
  constructor(message: string) {
    super("failed", message);
  }
}

/** All that is stored about one app. An Application that Argo CD runs has no record, and so no revision. */
export interface StoredApp {
  readonly syncTarget: SyncTarget;
  readonly catalog: ApiCatalog;
  readonly application?: Application;
  readonly stored?: StoredRecord;
  /** The last revision's manifests, as the engine takes them and as it places them. */
  readonly revision?: { readonly request: InternalSyncOptions; readonly declared: readonly DesiredObject[] };
}

/** Reads what is stored about an app. `last` spares unpacking the same manifests again. */
export async function readStoredApp(
  cluster: Cluster,
  { type, name, namespace }: AppTarget,
  last: StoredApp | undefined,
  signal: AbortSignal,
): Promise<StoredApp> {
  const application = type === "application" ? await readApplication(cluster, { name, namespace, signal }) : undefined;
  const app = application
    ? toApp(application, application.spec.destination?.namespace)
    : validateApp({ name, namespace });
  const syncTarget = { ...createSyncTarget(cluster, app), catalogAge: DISCOVERY_HOLDS_FOR };
  const hasRecord = application && isRunByFairlead(application);
  const [catalog, stored] = await Promise.all([
    cluster.readCatalog({ signal, maxAge: DISCOVERY_HOLDS_FOR }),
    application ? hasRecord && ignoreForbidden(readRecord(cluster, app, signal)) : readRecord(cluster, app, signal),
  ]);
  if (!stored && !application) throw new ViewNotFoundError(`There is no app ${name} in namespace ${namespace}.`);
  const storedApp = { syncTarget, catalog, application, stored: stored || undefined };
  if (!stored) return storedApp;
  if (last?.stored?.state.digest === stored.state.digest) return { ...storedApp, revision: last.revision };
  const archive = await readArchiveOrEmpty(locateRecord(syncTarget, signal), stored, () => {});
  const unpacked = unpackRevision(app, archive, stored.state.revision);
  if (!unpacked) return storedApp;
  const { manifests, settings } = unpacked;
  const request = { ...settings, name: app.name, namespace: app.namespace, manifests, allowEmpty: true };
  const declared = toDesiredObjects(manifests, app.namespace, catalog, settings.syncOptions);
  return { ...storedApp, revision: { request, declared } };
}

/** An app at one moment. */
export interface AppSnapshot extends StoredApp {
  readonly objects: readonly ExplainedObject[];
  readonly detail: AppDetail;
}

function collectHookRuns({ stored, revision }: StoredApp): HookRun[] {
  if (!stored || !revision) return [];
  const { digest, operation, trace } = stored.state;
  const failed = new Set(trace?.objects.flatMap(({ ref, state }) => (state === "failed" ? toKey(ref) : [])));
  return revision.declared.flatMap((each) => {
    const { hook, phases, wave } = each.placement;
    return (hook ? phases.filter((phase) => SYNC_PHASES.includes(phase)) : []).map((phase) => {
      const ref = resolveHookRef(each, phase, digest, operation);
      const isDone = operation.outcome === "succeeded" || operation.hooksDone.includes(toStepId(each, phase));
      return { ref, stage: { phase, wave }, state: isDone ? "ready" : failed.has(toKey(ref)) ? "failed" : "held" };
    });
  });
}

export async function readLiveObjects(
  { syncTarget, catalog }: StoredApp,
  refs: readonly ObjectRef[],
  signal: AbortSignal,
  labelSelector = `${APP_LABEL}=${syncTarget.app.name}`,
): Promise<readonly KubeObject[]> {
  const wanted = refs.map((ref) => ({ ref, essential: false }));
  return (await readSnapshot(wanted, { cluster: syncTarget.cluster, catalog, labelSelector, signal })).objects;
}

/** The keys of the objects that differ from the last manifests. Undefined if unknown, as when a dry run is denied. */
async function readOutOfSyncKeys({ syncTarget, revision }: StoredApp, signal: AbortSignal) {
  if (!revision) return undefined;
  try {
    const { objects } = await compare(syncTarget, { ...revision.request, signal });
    return new Set(objects.filter(isModified).map(({ ref }) => toKey(ref)));
  } catch (error) {
    if (error instanceof FairleadError && error.code !== "unreachable") return undefined;
    throw error;
  }
}

export async function readAppSnapshot(app: StoredApp, target: AppTarget, signal: AbortSignal): Promise<AppSnapshot> {
  const { syncTarget, catalog, application, stored, revision } = app;
  const { cluster } = syncTarget;
  const { name, namespace } = target;
  const explain = application ? explainApplication : explainApp;
  const [diagnosis, differing] = await Promise.all([
    explain({ cluster, catalog, name, namespace, signal, manifests: revision?.declared }),
    application ? new Set(findOutOfSync(application).map(toResourceKey)) : readOutOfSyncKeys(app, signal),
  ]);
  if (!diagnosis) throw new ViewNotFoundError(`${name} has been deleted.`);
  const { objects, operation, destination, deadlocks } = toExplanation(diagnosis);
  const refs = objects.map(({ ref }) => ref);
  // A release that keeps no trace passes an old one on.
  const trace = stored?.state.trace?.revision === stored?.state.revision ? stored?.state.trace : undefined;
  const graph = buildGraph({
    objects,
    differing: differing ?? new Set(),
    moves: trace?.moves ?? [],
    hooks: destination?.cluster ? [] : collectHookRuns(app),
    manifests:
      revision?.declared.map(({ object }) => object) ??
      (await readLiveObjects(app, refs, signal, `app.kubernetes.io/instance=${name}`)),
  });
  const common = { ...graph, operation, destination, notes: diagnosis.notes, deadlocks, trace };
  if (application) {
    const history = toApplicationHistory(application, operation?.message);
    return { ...app, objects, detail: { ...common, row: toApplicationRow(application), history } };
  }
  if (!stored) throw new ViewNotFoundError(`${name} has been deleted.`);
  const sync: SyncStatus = differing ? (differing.size > 0 ? "OutOfSync" : "Synced") : "Unknown";
  const [summary, revisions = []] = await Promise.all([
    readSummary(cluster, syncTarget.app, stored.state, signal),
    readRevisions(cluster, syncTarget.app, signal),
  ]);
  const detail = { ...common, row: toAppRow(summary, sync, graph), history: toAppHistory(revisions) };
  return { ...app, objects, detail };
}
