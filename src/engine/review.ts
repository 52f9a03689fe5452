/** Tries a sync on the server and reports on every object, where `diff` stops at the first refusal. It writes nothing. */
import { getOwnerApp, hasStampOf } from "../core/app.ts";
import { RefusalError } from "../core/errors.ts";
import { formatRef, type ObjectRef, toKey, toRef } from "../core/identity.ts";
import { getIn } from "../core/json.ts";
import { isWorkload } from "../core/kinds.ts";
import type { KubeObject, Origin } from "../core/object.ts";
import { createRedactor, type Redact } from "../core/redact.ts";
import { matchesSelector } from "../core/view.ts";
import { isForbidden, type Rejection } from "../health/rejection.ts";
import { explain } from "../health/verdict.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { isTrackedByArgoCd } from "../plan/apply/tracking.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { type Difference, redactDifference, toDiffSides } from "../plan/diff/difference.ts";
import { checkObstacles } from "../plan/hazards/preflight.ts";
import { findDisplacements } from "../plan/prune/order.ts";
import { maskCredentials } from "../source/url.ts";
import { comparePruneCandidates, diffObjects, dryRunNamespace } from "./compare-objects.ts";
import { readPastSecrets } from "./diff.ts";
import { readPlacement } from "./history/inventory.ts";
import { type AppState, loadAppState } from "./prepare/app-state.ts";
import { dryRunChanges, findFinalRejections, judgeDryRun } from "./prepare/dry-run.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import { type EngineRequest, type InternalSyncOptions, splitRequest } from "./request.ts";
import type { SyncTarget } from "./target.ts";
import { withoutTrackingChanges } from "./tracking-changes.ts";

export interface ReviewOptions extends InternalSyncOptions {
  /** The objects that an Application's status lists. With no record, only they show what it may lose. */
  readonly listed?: readonly ObjectRef[];
  /** Secrets from outside the app, whose values its manifests may repeat. */
  readonly secrets?: readonly KubeObject[];
  /** Whether the ignore rules hold only as far as a sync respects them, where otherwise they all do, as in a diff. */
  readonly isAsSync?: boolean;
  /** Whether the app is deleted, so that its objects are held to the guards of a deletion. */
  readonly isDeletion?: boolean;
}

/** Why a sync will not apply an object. */
export interface ObjectRefusal {
  readonly ref: ObjectRef;
  readonly origin: Origin;
  /** `project`: it is not allowed. `obstacle`: it is another's, or its kind is not served. `server`: its dry run failed. */
  readonly by: "project" | "obstacle" | "server";
  /** Redacted. Its first line names the object. */
  readonly message: string;
  /** The server's answer, not redacted. */
  readonly rejection?: Rejection;
}

export interface SyncReview {
  /** Redacted, by wave and then the prunes. Hooks are not compared. */
  readonly differences: readonly Difference[];
  /** The objects that are no longer declared, and that a prune would keep. */
  readonly kept: readonly { readonly ref: ObjectRef; readonly reason: string }[];
  readonly refusals: readonly ObjectRefusal[];
  /** The objects that this user may not read, of which nothing is known. */
  readonly unread: readonly ObjectRef[];
  /** The objects that this user may not dry-run. Their differences are worked out here, without the server's defaults. */
  readonly untried: readonly ObjectRef[];
  /** These two are not redacted. */
  readonly state: AppState;
  readonly dryRuns: PreparedSync["dryRuns"];
  readonly redact: Redact;
}

/** A cluster on which an object that may not be read is absent, and is noted. */
function skipUnreadable(cluster: Cluster, unread: Map<string, ObjectRef>): Cluster {
  const get: Cluster["get"] = (address, options) =>
    cluster.get(address, options).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      const { api, namespace, name } = address;
      const ref = { group: api.group, kind: api.kind, ...(namespace && { namespace }), name };
      unread.set(toKey(ref), ref);
      return undefined;
    });
  return { ...cluster, get };
}

function findRefusalBeforeDryRun(each: DesiredObject, target: SyncTarget, state: AppState): ObjectRefusal[] {
  const { ref, origin } = each;
  const why = target.forbids?.(ref);
  if (why) return [{ ref, origin, by: "project", message: `${formatRef(ref)} is not allowed: ${why}.` }];
  try {
    checkObstacles([each], { ...target, catalog: state.catalog, view: state.live, mayAdopt: state.mayAdopt });
    return [];
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    return [{ ref, origin, by: "obstacle", message: error.problem.causes.join("\n") }];
  }
}

/** Whether a pod or a Job is this object, or has been made by it. */
function isPartOf({ metadata }: KubeObject, whole: KubeObject): boolean {
  const { uid, namespace } = whole.metadata;
  if (metadata.uid === uid || metadata.ownerReferences?.some((owner) => owner.uid === uid)) return true;
  const selector = isWorkload(whole) && getIn(whole, "spec", "selector");
  return Boolean(selector) && metadata.namespace === namespace && matchesSelector(selector, metadata.labels);
}

/** Holds the objects that are no longer declared to the prune guards. A listed one counts only if its marks agree. */
function compareUndeclared(target: SyncTarget, request: EngineRequest, state: AppState, isDeletion = false) {
  const { app } = target;
  const isTracked = (live: KubeObject): boolean => !getOwnerApp(live) && isTrackedByArgoCd(live, app);
  const pruned = state.pruneCandidates.flatMap((entry) => {
    const live = state.live.get(toKey(entry.ref));
    if (!live || entry.version) return entry;
    return isTracked(live) || hasStampOf(live, app) ? { ...entry, ...readPlacement(live) } : [];
  });
  const own = [...state.manifests, ...pruned].flatMap(({ ref }) => state.live.get(toKey(ref)) ?? []);
  // The app's own pods will have been replaced by then, and the pods of others will not.
  const countsUser = (user: KubeObject): boolean => !own.some((each) => isPartOf(user, each));
  const operation = isDeletion ? "Delete" : "Prune";
  return comparePruneCandidates(target, request, state, { pruned, countsPods: true, countsUser, isTracked, operation });
}

export async function reviewSync(given: SyncTarget, options: ReviewOptions): Promise<SyncReview> {
  const { listed = [], secrets = [], signal } = options;
  const unreadable = new Map<string, ObjectRef>();
  const target = { ...given, cluster: skipUnreadable(given.cluster, unreadable) };
  const request = splitRequest(options);
  const state = await loadAppState(
    target,
    request,
    listed.map((ref) => ({ ref, version: "", wave: 0 })),
  );

  const active = state.manifests.filter(({ placement }) =>
    placement.phases.some((each) => !/Delete$|^SyncFail$/.test(each)),
  );
  const unread = [...active, ...state.recorded.values()].flatMap(({ ref }) => unreadable.get(toKey(ref)) ?? []);
  const early = active.flatMap((each) => findRefusalBeforeDryRun(each, target, state));
  const applied = active
    .filter(({ key, ref }) => !unreadable.has(key) && !target.forbids?.(ref))
    .sort((one, other) => one.placement.wave - other.placement.wave);
  const undeclared = await compareUndeclared(target, request, state, options.isDeletion);
  const pruned = options.prune ? undeclared.filter(({ kept }) => !kept) : [];
  const [{ input, dryRuns }, namespace, past] = await Promise.all([
    dryRunChanges(target, request, state, { applied, pruned }, options.isAsSync ? "plan" : "diff"),
    dryRunNamespace(target, request, state).catch((error) => (hasStatus(error, 403) ? [] : Promise.reject(error))),
    readPastSecrets(target, state, signal),
  ]);

  const hide = createRedactor([
    ...state.manifests.map(({ object }) => object),
    ...state.live.objects,
    ...past,
    ...secrets,
  ]);
  const redact: Redact = (text) => maskCredentials(hide(text));
  const rejected = findFinalRejections(dryRuns, findDisplacements(applied, pruned, state.live));
  const late = rejected.flatMap(({ each, rejection }): ObjectRefusal[] => {
    if (isForbidden(rejection)) return [];
    const message = explain(judgeDryRun(each, rejection, { ...input, redact }), target.app.namespace).join("\n");
    return [{ ref: each.ref, origin: each.origin, by: "server", message, rejection }];
  });
  const updates = [...diffObjects(dryRuns, state).values()].flatMap(
    (each) => (each && withoutTrackingChanges(each, state.live.get(toKey(each.ref)), target.app)) ?? [],
  );
  const prunes = undeclared.flatMap(({ live, kept }): Difference[] =>
    kept || !live ? [] : [{ ref: toRef(live), action: "prune", ...toDiffSides(live, undefined) }],
  );
  return {
    differences: [...namespace, ...updates, ...prunes].map((each) => redactDifference(each, redact)),
    kept: undeclared.flatMap(({ ref, kept }) => (kept ? { ref, reason: kept } : [])),
    refusals: [...early, ...late].map((each) => ({ ...each, message: redact(each.message) })),
    unread: [...new Set(unread)],
    untried: rejected.flatMap(({ each, rejection }) => (isForbidden(rejection) ? each.ref : [])),
    state,
    dryRuns,
    redact,
  };
}
