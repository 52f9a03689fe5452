/** Compares single objects with what a sync would make of them. A diff and an app's comparison are both built on it. */

import { hasStampOf } from "../core/app.ts";
import { makeRef, type ObjectRef, toKey } from "../core/identity.ts";
import { isWorkload } from "../core/kinds.ts";
import { getAnnotation, type KubeObject, splitAnnotation } from "../core/object.ts";
import type { WaitRules } from "../health/wait/annotations.ts";
import { withoutVolatileFields } from "../plan/apply/controller-fields.ts";
import { findPredecessors, simulateApply } from "../plan/apply/migration.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { type Difference, toDiffSides } from "../plan/diff/difference.ts";
import { describeUnproven, guardOptOut, guardOwnership, indexUsage, type UsageIndex } from "../plan/prune/guards.ts";
import type { InventoryEntry } from "../record/state.ts";
import type { AppState } from "./prepare/app-state.ts";
import type { ObjectDryRun, PreparedSync } from "./prepare/prepared.ts";
import type { EngineRequest } from "./request.ts";
import type { SyncTarget } from "./target.ts";
import { applyNamespace } from "./tasks/namespace.ts";
import { checkPruneGuards, type PruneGuardContext, readPodUsage } from "./tasks/prune-guards.ts";

/** How one object stands to its manifest. */
export interface ResourceDiffState {
  readonly ref: ObjectRef;
  readonly version: string;
  readonly wave: number;
  /**
   * - `drifted`: it is not, or no longer is, what its manifest made it.
   * - `changed`: its manifest has yet to be applied.
   * - `left`: it is the app's, and is no longer declared.
   * - `hook`: a hook of the record's operation, which is not compared.
   */
  readonly state: "same" | "drifted" | "changed" | "left" | "hook";
  readonly live?: KubeObject;
  readonly rules?: WaitRules;
  /** Whether the app may not have the object. It was then not read, and must not be watched. */
  readonly isForbidden?: boolean;
  /** The other app that has it and wants it. */
  readonly rival?: string;
  /** Whether a declared object does not exist. */
  readonly isMissing?: boolean;
  /** Whether Argo CD has deployed it for this Application, which has no record yet. */
  readonly isTrackedByArgoCd?: boolean;
  /** Whether the record proves it to be the app's, and its stamp does not name the installation. */
  readonly hasOldStamp?: boolean;
  /** The field managers that have set what has drifted. */
  readonly changedBy?: readonly string[];
  /** The declared fields that the server does not know, and that are left out. */
  readonly unknownFields?: readonly string[];
  /** Why a prune would keep an object that is no longer declared. */
  readonly kept?: string;
  /** Whether another app declares it, and has yet to take it over. */
  readonly hasNextOwner?: boolean;
  readonly needsConfirmation?: boolean;
  /** Whether an object that is no longer declared is left out of the sync status. */
  readonly isExtraneous?: boolean;
}

function diffObject(
  { ref, origin, object, key, handling, manager }: DesiredObject,
  dryRun: ObjectDryRun,
  { live }: Pick<AppState, "live">,
): Difference | undefined {
  if (dryRun.need === "nothing") return undefined;
  const found = dryRun.before ?? live.get(key);
  const before = found?.metadata.deletionTimestamp ? undefined : found;
  // Where the server would not try it yet, the result is worked out here.
  const after =
    dryRun.after ??
    (before ? simulateApply(before, object, findPredecessors(before, handling, manager), manager) : object);
  // A controller may have written between the read and the dry run.
  const sides = before
    ? toDiffSides(withoutVolatileFields(before), withoutVolatileFields(after))
    : toDiffSides(before, after);
  const action = dryRun.need === "recreate" ? "recreate" : before ? "update" : "create";
  return sides && { ref, action, origin, ...sides };
}

/** How its dry run would change each object that is no hook. Undefined for one that would stay as it is. */
export function diffObjects(
  dryRuns: PreparedSync["dryRuns"],
  state: Pick<AppState, "live">,
): Map<DesiredObject, Difference | undefined> {
  const plain = [...dryRuns].filter(([{ placement }]) => !placement.hook);
  return new Map(plain.map(([each, dryRun]) => [each, diffObject(each, dryRun, state)]));
}

export async function dryRunNamespace(
  { cluster, app }: SyncTarget,
  { desired: { settings }, context: { signal } }: EngineRequest,
  { live, manifests }: Pick<AppState, "live" | "manifests">,
): Promise<Difference[]> {
  const ref = makeRef("Namespace", app.namespace);
  if (!settings.managedNamespaceMetadata || manifests.some(({ key }) => key === toKey(ref))) return [];
  const before = live.get(toKey(ref));
  const after = await applyNamespace(cluster, app, settings.managedNamespaceMetadata, { dryRun: true, signal });
  const sides = toDiffSides(before, after);
  return sides ? [{ ref, action: before ? "update" : "create", ...sides }] : [];
}

interface PruneScope {
  /** The entries to hold to the prune guards. */
  readonly pruned: readonly InventoryEntry[];
  /** Whether running pods count as users, so that an object which a prune would keep triggers no sync. */
  readonly countsPods: boolean;
  /** Which pods and Jobs count. Default: all. */
  countsUser?(user: KubeObject): boolean;
  /** Default: `Prune`. */
  readonly operation?: PruneGuardContext["operation"];
  /** Whether an object with no stamp is the app's too, as one is that Argo CD tracks for it. */
  isTracked?(live: KubeObject): boolean;
}

/** Says of the objects that are no longer declared whether a prune would keep them. */
export async function comparePruneCandidates(
  target: SyncTarget,
  { policy: { pruneProtected, confirmDeletion = false }, context: { signal } }: EngineRequest,
  state: Pick<AppState, "live" | "manifests" | "syncOptions">,
  { pruned, countsPods, countsUser, isTracked, operation = "Prune" }: PruneScope,
): Promise<ResourceDiffState[]> {
  const { app, cluster, wording, findNextOwner } = target;
  const plain = state.manifests.filter(({ placement }) => !placement.hook);
  const usage = indexUsage(plain.map(({ object }) => object).filter(isWorkload));
  const pods = new Map<string | undefined, Promise<UsageIndex | undefined>>();
  // The guards as they will be once the declared objects are running and the other pruned objects have gone.
  const guards: PruneGuardContext = {
    app,
    cluster,
    wording,
    findNextOwner,
    pruneProtected,
    signal,
    operation,
    staying: plain.map(({ ref }) => ref),
    willHaveGone: (object) => hasStampOf(object, app) || isTracked?.(object) === true,
    readUsage: async ({ namespace }) => {
      if (countsPods && !pods.has(namespace)) pods.set(namespace, readPodUsage(cluster, namespace, signal, countsUser));
      return [usage, (await pods.get(namespace)) ?? new Map()];
    },
  };
  const compareUndeclared = async (entry: InventoryEntry): Promise<ResourceDiffState[]> => {
    const { ref, version, wave, hook } = entry;
    const live = state.live.get(toKey(ref));
    if (hook || !live || (guardOwnership(live, app, entry) && !isTracked?.(live))) return [];
    const handling = resolveSyncOptions(state.syncOptions, live);
    const hasNextOwner = guards.findNextOwner?.(ref) !== undefined;
    const kept = live.metadata.deletionTimestamp
      ? "it is being deleted"
      : (describeUnproven(entry, pruneProtected, wording) ??
        guardOptOut(live, handling, operation, confirmDeletion, wording) ??
        (await checkPruneGuards(live, guards)));
    const compareOptions = splitAnnotation(getAnnotation(live, "argocd.argoproj.io/compare-options"));
    const isExtraneous = entry.unproven || compareOptions.includes("IgnoreExtraneous");
    const needsConfirmation = handling.Prune === "confirm";
    return [{ ref, version, wave, live, kept, hasNextOwner, needsConfirmation, isExtraneous, state: "left" }];
  };
  return (await Promise.all(pruned.map(compareUndeclared))).flat();
}
