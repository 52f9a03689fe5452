/** Reads one app for its page: what is stored about it, and then how its objects are doing. */

import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { isModified } from "../../argo/status/comparison.ts";
import { toResourceKey } from "../../argo/status/results.ts";
import { findOutOfSync, isRunByFairlead } from "../../argo/status/summary.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ApiCatalog, toKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { compare } from "../../engine/compare.ts";
import { readArchiveOrEmpty, unpackRevision } from "../../engine/history/revisions.ts";
import type { InternalSyncOptions } from "../../engine/request.ts";
import { readRevisions, readSummary } from "../../engine/status.ts";
import { createSyncTarget, locateRecord, type SyncTarget } from "../../engine/target.ts";
import { ignoreForbidden, readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR } from "../../kube/discovery.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toDesiredObjects, toStepId } from "../../plan/desired/objects.ts";
import { readRecord, type StoredRecord } from "../../record/store.ts";
import { readApplication } from "../applications.ts";
import { explainApp } from "../why/app.ts";
import { explainApplication } from "../why/application.ts";
import type { Explanation } from "../why/explanation.ts";
import { toExplanation } from "../why/why.ts";
import { buildGraph, type HookRun } from "./graph.ts";
import type { AppDetail, AppTarget, SyncStatus } from "./model.ts";
import { toAppHistory, toApplicationHistory, toApplicationRow, toAppRow } from "./rows.ts";

export class ViewNotFoundError extends FairleadError {
  constructor(message: string) {
    super("failed", message);
  }
}

/** The last revision's manifests, as the engine takes them and as it places them. */
interface LastRevision {
  readonly request: InternalSyncOptions;
  readonly declared: readonly DesiredObject[];
}

/** All that is stored about one app. An Application that Argo CD runs has no record, and so no revision. */
export interface StoredApp {
  readonly syncTarget: SyncTarget;
  readonly catalog: ApiCatalog;
  readonly application?: Application;
  readonly stored?: StoredRecord;
  readonly revision?: LastRevision;
}

async function loadLastRevision(
  syncTarget: SyncTarget,
  catalog: ApiCatalog,
  stored: StoredRecord,
  signal: AbortSignal,
): Promise<LastRevision | undefined> {
  const { app } = syncTarget;
  const archive = await readArchiveOrEmpty(locateRecord(syncTarget, signal), stored, () => {});
  const unpacked = unpackRevision(app, archive, stored.state.revision);
  if (!unpacked) return undefined;
  const { manifests, settings } = unpacked;
  const request = { ...settings, name: app.name, namespace: app.namespace, manifests, allowEmpty: true };
  return { request, declared: toDesiredObjects(manifests, app.namespace, catalog, settings.syncOptions) };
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
  if (!stored) return { syncTarget, catalog, application };
  const isSame = last?.stored?.state.digest === stored.state.digest;
  return {
    syncTarget,
    catalog,
    application,
    stored,
    revision: isSame ? last?.revision : await loadLastRevision(syncTarget, catalog, stored, signal),
  };
}

/** An app at one moment. */
export interface AppSnapshot {
  readonly storedApp: StoredApp;
  readonly explanation: Explanation;
  readonly detail: AppDetail;
}

const SYNC_PHASES = ["PreSync", "Sync", "PostSync"];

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

async function readGraphManifests(
  storedApp: StoredApp,
  { objects, name }: Explanation,
  signal: AbortSignal,
): Promise<readonly KubeObject[]> {
  const { syncTarget, catalog, revision } = storedApp;
  if (revision) return revision.declared.map(({ object }) => object);
  const wanted = objects.map(({ ref }) => ({ ref, essential: false }));
  const labelSelector = `app.kubernetes.io/instance=${name}`;
  return (await readSnapshot(wanted, { cluster: syncTarget.cluster, catalog, labelSelector, signal })).objects;
}

/**
 * The keys of the objects that differ from the app's last manifests. Undefined if that cannot be told, as by a user who
 * may not make a dry run.
 */
async function readOutOfSyncKeys(
  { syncTarget, revision }: StoredApp,
  signal: AbortSignal,
): Promise<Set<string> | undefined> {
  try {
    const { objects } = revision ? await compare(syncTarget, { ...revision.request, signal }) : { objects: undefined };
    return objects && new Set(objects.filter(isModified).map(({ ref }) => toKey(ref)));
  } catch (error) {
    if (error instanceof FairleadError && error.code !== "unreachable") return undefined;
    throw error;
  }
}

export async function readAppSnapshot(
  storedApp: StoredApp,
  { name, namespace }: AppTarget,
  signal: AbortSignal,
): Promise<AppSnapshot> {
  const { syncTarget, catalog, application, stored } = storedApp;
  const { cluster, app } = syncTarget;
  const [diagnosis, differing] = await Promise.all([
    (application ? explainApplication : explainApp)({
      cluster,
      catalog,
      name,
      namespace,
      signal,
      manifests: storedApp.revision?.declared,
    }),
    application ? new Set(findOutOfSync(application).map(toResourceKey)) : readOutOfSyncKeys(storedApp, signal),
  ]);
  if (!diagnosis) throw new ViewNotFoundError(`${name} has been deleted.`);
  const explanation = toExplanation(diagnosis);
  const { objects, operation, destination, deadlocks } = explanation;
  // A release that keeps no trace passes an old one on.
  const trace = stored?.state.trace?.revision === stored?.state.revision ? stored?.state.trace : undefined;
  const graph = buildGraph({
    objects,
    differing: differing ?? new Set(),
    moves: trace?.moves ?? [],
    hooks: destination?.cluster ? [] : collectHookRuns(storedApp),
    manifests: await readGraphManifests(storedApp, explanation, signal),
  });
  const common = { ...graph, operation, destination, notes: diagnosis.notes, deadlocks, trace };
  if (application) {
    const detail = {
      ...common,
      row: toApplicationRow(application),
      history: toApplicationHistory(application, operation?.message),
    };
    return { storedApp, explanation, detail };
  }
  if (!stored) throw new ViewNotFoundError(`${name} has been deleted.`);
  const sync: SyncStatus = differing ? (differing.size > 0 ? "OutOfSync" : "Synced") : "Unknown";
  const [summary, revisions = []] = await Promise.all([
    readSummary(cluster, app, stored.state, signal),
    readRevisions(cluster, app, signal),
  ]);
  const detail = { ...common, row: toAppRow(summary, sync, graph), history: toAppHistory(revisions) };
  return { storedApp, explanation, detail };
}
