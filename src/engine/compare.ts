import { formatApp, getOwnerApp } from "../core/app.ts";
import { type ApiCatalog, makeRef, type ObjectRef, splitApiVersion, toKey } from "../core/identity.ts";
import { toJson } from "../core/json.ts";
import { isWorkload } from "../core/kinds.ts";
import { getAnnotation, type KubeObject, splitAnnotation } from "../core/object.ts";
import { createRedactor } from "../core/redact.ts";
import { collectRenders } from "../core/release.ts";
import type { WaitRules } from "../health/wait/annotations.ts";
import { withoutVolatileFields } from "../plan/apply/controller-fields.ts";
import { findOverruledManagers, findPredecessors, simulateApply } from "../plan/apply/migration.ts";
import { isTrackedByArgoCd, withoutArgoCdTracking } from "../plan/apply/tracking.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { resolveHookRef } from "../plan/desired/hooks.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { type Difference, toDiffSides } from "../plan/diff/difference.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findOtherOwner } from "../plan/hazards/preflight.ts";
import { describeUnproven, guardOptOut, guardOwnership, indexUsage, type UsageIndex } from "../plan/prune/guards.ts";
import { type InventoryEntry, RECORD_FORMAT, type RecordedOperation, type RecordHead } from "../record/state.ts";
import { type AppState, loadAppState } from "./prepare/app-state.ts";
import { dryRunChanges } from "./prepare/dry-run.ts";
import type { ObjectDryRun, PreparedSync } from "./prepare/prepared.ts";
import { type EngineRequest, type InternalSyncOptions, splitRequest } from "./request.ts";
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
  /** The field managers that have set what has drifted. */
  readonly changedBy?: readonly string[];
  /** The declared fields that the server does not know, and that are left out. */
  readonly unknownFields?: readonly string[];
  /** Why a prune would keep an object that is no longer declared. */
  readonly kept?: string;
  readonly needsConfirmation?: boolean;
  /** Whether an object that is no longer declared is left out of the sync status. */
  readonly isExtraneous?: boolean;
}

/** How an app stands to its manifests and to its record. */
export interface Comparison extends Pick<AppState, "digest" | "hooks" | "forbidden" | "excluded" | "redact"> {
  readonly catalog: ApiCatalog;
  readonly objects: readonly ResourceDiffState[];
  /** Declared, and left out under an exclusion. */
  readonly skipped: readonly ObjectRef[];
  /** The phases in which it has hooks for its deletion. */
  readonly deleteHookPhases: readonly string[];
  /** Whether the app's namespace lacks the metadata that it is to have. */
  readonly namespaceDiffers: boolean;
  /** What the app's hooks may make. Only a sandbox, in which no hook runs, needs to know. */
  readonly hookProducts?: ReadonlyMap<string, ObjectRef>;
  /** A chart's render that the record does not have yet. */
  readonly newRender?: { readonly usesHelmStorage: boolean; readonly isInstall: boolean };
  /** Whether the record has an earlier format. */
  readonly needsMigration?: boolean;
  readonly recorded?: Pick<RecordHead, "digest" | "hooks" | "basis"> & Pick<RecordedOperation, "outcome">;
}

function describeResource({ ref, object, placement, rules }: DesiredObject): Omit<ResourceDiffState, "state"> {
  return { ref, version: splitApiVersion(object.apiVersion).version, wave: placement.wave, rules };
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

function differsOnlyInTracking({ before, after }: Difference): boolean {
  return (
    before !== undefined &&
    after !== undefined &&
    toJson(withoutArgoCdTracking(before)) === toJson(withoutArgoCdTracking(after))
  );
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

/** The live hooks, under the names that the record's operation gave them, so that one that held it up can be followed. */
function findLiveHooks({ manifests, stored, digest, operation, live }: AppState): ResourceDiffState[] {
  const named = stored?.state.digest === digest ? stored.state.operation : operation;
  const plain = new Set(manifests.flatMap((each) => (each.placement.hook ? [] : each.key)));
  const hooks = manifests
    .filter(({ key, placement }) => placement.hook && !plain.has(key))
    .flatMap((each) =>
      each.placement.phases.map((phase): [string, ResourceDiffState] => {
        const ref = resolveHookRef(each, phase, digest, named);
        return [toKey(ref), { ...describeResource(each), ref, state: "hook", live: live.get(toKey(ref)) }];
      }),
    );
  return [...new Map(hooks).values()].filter((each) => each.live);
}

interface ComparisonScope {
  readonly dryRuns: PreparedSync["dryRuns"] | Promise<PreparedSync["dryRuns"]>;
  /** The entries to hold to the prune guards. */
  readonly pruned: readonly InventoryEntry[];
  /** Whether running pods count as users, so that an object which a prune would keep triggers no sync. */
  readonly countsPods: boolean;
}

/** Compares the objects that have had a dry run, and says of the undeclared ones whether a prune would keep them. */
export async function compareObjects(
  target: SyncTarget,
  { policy: { pruneProtected, confirmDeletion = false }, context: { signal } }: EngineRequest,
  state: Pick<AppState, "live" | "manifests" | "syncOptions">,
  { dryRuns, pruned, countsPods }: ComparisonScope,
): Promise<{ updates: Map<DesiredObject, Difference | undefined>; undeclared: ResourceDiffState[] }> {
  const { app, cluster, wording } = target;
  const plain = state.manifests.filter(({ placement }) => !placement.hook);
  const usage = indexUsage(plain.map(({ object }) => object).filter(isWorkload));
  const pods = new Map<string | undefined, Promise<UsageIndex | undefined>>();
  // The guards as they will be once the declared objects are running and the other pruned objects have gone.
  const guards: PruneGuardContext = {
    ...target,
    pruneProtected,
    signal,
    operation: "Prune",
    staying: plain.map(({ ref }) => ref),
    willHaveGone: (object) => getOwnerApp(object) === formatApp(app),
    readUsage: async ({ namespace }) => {
      if (countsPods && !pods.has(namespace)) pods.set(namespace, readPodUsage(cluster, namespace, signal));
      return [usage, (await pods.get(namespace)) ?? new Map()];
    },
  };
  const compareUndeclared = async (entry: InventoryEntry): Promise<ResourceDiffState[]> => {
    const { ref, version, wave, hook } = entry;
    const live = state.live.get(toKey(ref));
    if (hook || !live || guardOwnership(live, app, entry)) return [];
    const handling = resolveSyncOptions(state.syncOptions, live);
    const kept = live.metadata.deletionTimestamp
      ? "it is being deleted"
      : (describeUnproven(entry, pruneProtected, wording) ??
        guardOptOut(live, handling, "Prune", confirmDeletion, wording) ??
        (await checkPruneGuards(live, guards)));
    const compareOptions = splitAnnotation(getAnnotation(live, "argocd.argoproj.io/compare-options"));
    const isExtraneous = entry.unproven || compareOptions.includes("IgnoreExtraneous");
    const needsConfirmation = handling.Prune === "confirm";
    return [{ ref, version, wave, live, kept, needsConfirmation, isExtraneous, state: "left" }];
  };
  const [tried, undeclared] = await Promise.all([dryRuns, Promise.all(pruned.map(compareUndeclared))]);
  const objects = [...tried].filter(([{ placement }]) => !placement.hook);
  const updates = new Map(objects.map(([each, dryRun]) => [each, diffObject(each, dryRun, state)]));
  return { updates, undeclared: undeclared.flat() };
}

/** Compares an app with its manifests. It writes nothing and, unlike a diff, gives an answer for manifests that a sync would refuse. */
export async function compare(target: SyncTarget, options: InternalSyncOptions): Promise<Comparison> {
  const request = splitRequest(options);
  const state = await loadAppState(target, request);
  const { manifests, live, stored, digest, hooks, forbidden, excluded, catalog } = state;
  const plain = manifests.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  const isTracked = (found: KubeObject | undefined): boolean => !stored && isTrackedByArgoCd(found, target.app);
  const isTakeover = plain.some(({ key }) => isTracked(live.get(key)));
  const owners = [formatApp(target.app), ...(isTakeover ? [undefined] : [])];
  // Anything else needs a write whatever a dry run says, if only for its stamp.
  const owned = plain.filter(({ key }) => {
    const found = live.get(key);
    return found && !found.metadata.deletionTimestamp && owners.includes(getOwnerApp(found));
  });
  const tried = dryRunChanges(target, request, state, { applied: owned, pruned: [] }, "diff");
  const scope = { dryRuns: tried.then(({ dryRuns }) => dryRuns), pruned: state.pruneCandidates, countsPods: true };
  const [{ updates, undeclared }, namespaceChanges] = await Promise.all([
    compareObjects(target, request, state, scope),
    // What keeps the namespace from being tried is for the sync to report.
    target.app.namespace ? dryRunNamespace(target, request, state).catch(() => [undefined]) : [],
  ]);
  const { dryRuns } = await tried;
  const compareDesired = (each: DesiredObject): ResourceDiffState => {
    const found = live.get(each.key);
    const difference = updates.get(each);
    const isSame = updates.has(each) && (!difference || (isTakeover && differsOnlyInTracking(difference)));
    const wasApplied = state.inventory.get(each.key)?.digest === each.digest;
    return {
      ...describeResource(each),
      live: found,
      rival: found && !state.mayAdopt(found) ? findOtherOwner(found, target.app) : undefined,
      isMissing: !found,
      isTrackedByArgoCd: isTracked(found),
      changedBy: isSame || !wasApplied ? undefined : findOverruledManagers(dryRuns.get(each) ?? {}, each.manager),
      unknownFields: dryRuns.get(each)?.unknownFields?.map(state.redact),
      isForbidden: target.forbids?.(each.ref) !== undefined,
      state: isSame ? "same" : wasApplied ? "drifted" : "changed",
    };
  };
  const head = stored?.state.digest ? stored.state : undefined;
  const unrecorded = (state.renders ?? []).filter(({ id }) => !head?.renders?.some((each) => each.id === id));
  const isInstall = collectRenders(manifests).some(
    ({ id, action }) => action === "install" && unrecorded.some((each) => each.id === id),
  );
  const usesHelmStorage = unrecorded.some((each) => each.usesHelmStorage);
  const secrets = [...manifests.map(({ object }) => object), ...live.objects].filter(({ kind }) => kind === "Secret");
  return {
    digest,
    hooks,
    forbidden,
    excluded,
    catalog,
    redact: createRedactor(secrets),
    objects: [...plain.map(compareDesired), ...undeclared, ...findLiveHooks(state)],
    skipped: manifests.flatMap(({ ref, excludedBy }) => (excludedBy ? ref : [])),
    deleteHookPhases: ["PreDelete", "PostDelete"].filter((phase) =>
      manifests.some(({ placement }) => placement.phases.some((each) => each === phase)),
    ),
    namespaceDiffers: namespaceChanges.length > 0,
    newRender: unrecorded.length > 0 ? { usesHelmStorage, isInstall } : undefined,
    hookProducts: target.cluster.rehearsal ? findHookProducts(manifests) : undefined,
    needsMigration: stored && stored.format < RECORD_FORMAT,
    recorded: head && {
      digest: head.digest,
      hooks: head.hooks,
      basis: head.basis,
      outcome: head.operation.type === "sync" ? head.operation.outcome : undefined,
    },
  };
}
