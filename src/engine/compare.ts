import { formatApp, getOwnerApp } from "../core/app.ts";
import { type ApiCatalog, type ObjectRef, splitApiVersion, toKey } from "../core/identity.ts";
import { getAnnotation, type KubeObject, splitAnnotation } from "../core/object.ts";
import { createRedactor } from "../core/redact.ts";
import { collectRenders } from "../core/release.ts";
import type { WaitRules } from "../health/wait/annotations.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { resolveHookRef } from "../plan/desired/hooks.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findOtherOwner } from "../plan/hazards/preflight.ts";
import { guardOwnership, type UsageIndex } from "../plan/prune/guards.ts";
import { type InventoryEntry, RECORD_FORMAT, type RecordedOperation, type RecordHead } from "../record/state.ts";
import { diffObject, dryRunNamespace, findReasonToKeep, predictGuardContext } from "./diff.ts";
import { type AppState, loadAppState } from "./prepare/app-state.ts";
import { dryRunChanges } from "./prepare/dry-run.ts";
import type { ObjectDryRun } from "./prepare/prepared.ts";
import { type EngineRequest, type InternalSyncOptions, splitRequest } from "./request.ts";
import type { SyncTarget } from "./target.ts";
import { type PruneGuardContext, readPodUsage } from "./tasks/prune-guards.ts";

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

function compareDesired(
  declared: DesiredObject,
  dryRun: ObjectDryRun | undefined,
  state: AppState,
  { app, forbids }: SyncTarget,
): ResourceDiffState {
  const live = state.live.get(declared.key);
  const isSame = dryRun !== undefined && diffObject(declared, dryRun, state).length === 0;
  const wasApplied = state.inventory.get(declared.key)?.digest === declared.digest;
  const rival = live && !state.mayAdopt(live) ? findOtherOwner(live, app) : undefined;
  const isForbidden = forbids?.(declared.ref) !== undefined;
  return {
    ...describeResource(declared),
    live,
    rival,
    isForbidden,
    state: isSame ? "same" : wasApplied ? "drifted" : "changed",
  };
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

/** The prune guards' context. It counts running pods, so that an object which a prune would keep triggers no sync. */
function createGuardContext(target: SyncTarget, state: AppState, request: EngineRequest): PruneGuardContext {
  const declared = predictGuardContext(target, state, request);
  const pods = new Map<string | undefined, Promise<UsageIndex | undefined>>();
  const readUsage = async (ref: ObjectRef): Promise<UsageIndex[]> => {
    const listing = pods.get(ref.namespace) ?? readPodUsage(target.cluster, ref.namespace, request.context.signal);
    pods.set(ref.namespace, listing);
    return [...(await declared.readUsage(ref)), (await listing) ?? new Map()];
  };
  return { ...declared, readUsage, findNextOwner: target.findNextOwner };
}

async function comparePruneCandidates(
  target: SyncTarget,
  state: AppState,
  request: EngineRequest,
): Promise<ResourceDiffState[]> {
  const guardContext = createGuardContext(target, state, request);
  const compareCandidate = async (entry: InventoryEntry): Promise<ResourceDiffState[]> => {
    const { ref, version, wave, hook } = entry;
    const live = state.live.get(toKey(ref));
    if (hook || !live || guardOwnership(live, target.app, entry)) return [];
    const kept = live.metadata.deletionTimestamp
      ? "it is being deleted"
      : await findReasonToKeep(live, entry, guardContext, request);
    const needsConfirmation = resolveSyncOptions(state.syncOptions, live).Prune === "confirm";
    const compareOptions = splitAnnotation(getAnnotation(live, "argocd.argoproj.io/compare-options"));
    const isExtraneous = entry.unproven || compareOptions.includes("IgnoreExtraneous");
    return [{ ref, version, wave, live, kept, needsConfirmation, isExtraneous, state: "left" }];
  };
  return (await Promise.all(state.pruneCandidates.map(compareCandidate))).flat();
}

/** Compares an app with its manifests. It writes nothing and, unlike a diff, gives an answer for manifests that a sync would refuse. */
export async function compare(target: SyncTarget, options: InternalSyncOptions): Promise<Comparison> {
  const request = splitRequest(options);
  const state = await loadAppState(target, request);
  const { manifests, live, stored, digest, hooks, forbidden, excluded, catalog } = state;
  const plain = manifests.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  // Anything else needs a write whatever a dry run says, if only for its stamp.
  const owned = plain.filter(({ key }) => {
    const found = live.get(key);
    return found && !found.metadata.deletionTimestamp && getOwnerApp(found) === formatApp(target.app);
  });
  const [{ dryRuns }, undeclared, namespaceChanges] = await Promise.all([
    dryRunChanges(target, request, state, { applied: owned, pruned: [] }, "diff"),
    comparePruneCandidates(target, state, request),
    // What keeps the namespace from being tried is for the sync to report.
    target.app.namespace ? dryRunNamespace(target, state, request).catch(() => [undefined]) : [],
  ]);
  const head = stored?.state.digest ? stored.state : undefined;
  const unrecorded = (state.renders ?? []).filter(({ id }) => !head?.renders?.some((each) => each.id === id));
  const isInstall = collectRenders(manifests).some(
    ({ id, action }) => action === "install" && unrecorded.some((each) => each.id === id),
  );
  const secrets = [...manifests.map(({ object }) => object), ...live.objects].filter(({ kind }) => kind === "Secret");
  return {
    digest,
    hooks,
    forbidden,
    excluded,
    catalog,
    redact: createRedactor(secrets),
    objects: [
      ...plain.map((each) => compareDesired(each, dryRuns.get(each), state, target)),
      ...undeclared,
      ...findLiveHooks(state),
    ],
    skipped: manifests.flatMap(({ ref, excludedBy }) => (excludedBy ? ref : [])),
    namespaceDiffers: namespaceChanges.length > 0,
    newRender:
      unrecorded.length > 0
        ? { usesHelmStorage: unrecorded.some(({ usesHelmStorage }) => usesHelmStorage), isInstall }
        : undefined,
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
