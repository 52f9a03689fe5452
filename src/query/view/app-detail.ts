/** Reads one app for its page: what is stored about it, and then how its objects are doing. */

import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { isObserved } from "../../argo/status/staleness.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ApiCatalog, toKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { compare } from "../../engine/compare.ts";
import { readArchiveOrEmpty, unpackRevision } from "../../engine/history/revisions.ts";
import type { RunRequest } from "../../engine/request.ts";
import { readRevisions, readSummary } from "../../engine/status.ts";
import { createSyncTarget, locateRecord, type SyncTarget } from "../../engine/target.ts";
import { ignoreForbidden, readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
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

const DISCOVERY_HOLDS_FOR = 10 * SECOND;

export class ViewNotFoundError extends FairleadError {
  constructor(message: string) {
    super("failed", message);
  }
}

/** The last revision's manifests, as the engine takes them and as it places them. */
interface LastRevision {
  readonly order: RunRequest;
  readonly declared: readonly DesiredObject[];
}

/** All that is stored about one app. An Application that Argo CD runs has no record, and so no revision. */
export interface StoredApp {
  readonly site: SyncTarget;
  readonly catalog: ApiCatalog;
  readonly application?: Application;
  readonly stored?: StoredRecord;
  readonly revision?: LastRevision;
}

async function loadLastRevision(
  site: SyncTarget,
  catalog: ApiCatalog,
  stored: StoredRecord,
  signal: AbortSignal,
): Promise<LastRevision | undefined> {
  const { app } = site;
  const archive = await readArchiveOrEmpty(locateRecord(site, signal), stored, () => {});
  const recalled = unpackRevision(app, archive, stored.state.revision);
  if (!recalled) return undefined;
  const { manifests, settings } = recalled;
  const order = { ...settings, name: app.name, namespace: app.namespace, manifests, allowEmpty: true };
  return { order, declared: toDesiredObjects(manifests, app.namespace, catalog, settings.syncOptions) };
}

/** `last` spares unpacking the same manifests again. */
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
  const site = { ...createSyncTarget(cluster, app), catalogAge: DISCOVERY_HOLDS_FOR };
  const isFairleads = application && isObserved(application) !== undefined;
  const [catalog, stored] = await Promise.all([
    cluster.readCatalog({ signal, maxAge: DISCOVERY_HOLDS_FOR }),
    application ? isFairleads && ignoreForbidden(readRecord(cluster, app, signal)) : readRecord(cluster, app, signal),
  ]);
  if (!stored && !application) throw new ViewNotFoundError(`There is no app ${name} in namespace ${namespace}.`);
  if (!stored) return { site, catalog, application };
  const isSame = last?.stored?.state.digest === stored.state.digest;
  return {
    site,
    catalog,
    application,
    stored,
    revision: isSame ? last?.revision : await loadLastRevision(site, catalog, stored, signal),
  };
}

/** An app at one moment. */
export interface AppSnapshot {
  readonly dossier: StoredApp;
  readonly explanation: Explanation;
  readonly picture: AppDetail;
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
  dossier: StoredApp,
  { objects, name }: Explanation,
  signal: AbortSignal,
): Promise<readonly KubeObject[]> {
  const { site, catalog, revision } = dossier;
  if (revision) return revision.declared.map(({ object }) => object);
  const wanted = objects.map(({ ref }) => ({ ref, essential: false }));
  const labelSelector = `app.kubernetes.io/instance=${name}`;
  return (await readSnapshot(wanted, { cluster: site.cluster, catalog, labelSelector, signal })).objects;
}

/** Against its last manifests. Undefined if that cannot be told, as by a user who may not make a dry run. */
async function readOutOfSyncKeys({ site, revision }: StoredApp, signal: AbortSignal): Promise<Set<string> | undefined> {
  try {
    const { objects } = revision ? await compare(site, { ...revision.order, signal }) : { objects: undefined };
    return objects && new Set(objects.flatMap(({ ref, state }) => (/drifted|changed/.test(state) ? toKey(ref) : [])));
  } catch (error) {
    if (error instanceof FairleadError && error.code !== "unreachable") return undefined;
    throw error;
  }
}

function getOutOfSyncKeys({ status }: Application): Set<string> {
  const differing = (status?.resources ?? []).filter((each) => each.status === "OutOfSync");
  return new Set(differing.map(({ group = "", kind, namespace, name }) => toKey({ group, kind, namespace, name })));
}

export async function readAppSnapshot(
  dossier: StoredApp,
  { name, namespace }: AppTarget,
  signal: AbortSignal,
): Promise<AppSnapshot> {
  const { site, catalog, application, stored } = dossier;
  const { cluster, app } = site;
  const [account, differing] = await Promise.all([
    (application ? explainApplication : explainApp)({
      cluster,
      catalog,
      name,
      namespace,
      signal,
      manifests: dossier.revision?.declared,
    }),
    application ? getOutOfSyncKeys(application) : readOutOfSyncKeys(dossier, signal),
  ]);
  if (!account) throw new ViewNotFoundError(`${name} has been deleted.`);
  const explanation = toExplanation(account);
  const { objects, operation, destination, notes, deadlocks } = explanation;
  // A release that keeps no trace passes an old one on.
  const trace = stored?.state.trace?.revision === stored?.state.revision ? stored?.state.trace : undefined;
  const graph = buildGraph({
    ...{ objects, differing: differing ?? new Set(), moves: trace?.moves ?? [] },
    hooks: destination?.cluster ? [] : collectHookRuns(dossier),
    manifests: await readGraphManifests(dossier, explanation, signal),
  });
  const common = { ...graph, operation, destination, notes, deadlocks, trace };
  if (application || !stored) {
    if (!application) throw new ViewNotFoundError(`${name} has been deleted.`);
    const picture = {
      ...common,
      row: toApplicationRow(application),
      history: toApplicationHistory(application, operation?.message),
    };
    return { dossier, explanation, picture };
  }
  const sync: SyncStatus = differing ? (differing.size > 0 ? "OutOfSync" : "Synced") : "Unknown";
  const [summary, revisions = []] = await Promise.all([
    readSummary(cluster, app, stored.state, signal),
    readRevisions(cluster, app, signal),
  ]);
  const picture = { ...common, row: toAppRow(summary, sync, graph), history: toAppHistory(revisions) };
  return { dossier, explanation, picture };
}
