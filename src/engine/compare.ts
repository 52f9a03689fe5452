import { formatApp, getOwnerApp } from "../core/app.ts";
import type { ApiCatalog } from "../core/identity.ts";
import { type ObjectRef, splitApiVersion, toKey } from "../core/identity.ts";
import type { KubeObject } from "../core/object.ts";
import { getAnnotation, splitAnnotation } from "../core/object.ts";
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
import type { RunRequest } from "./request.ts";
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
  /** The app may not have it, so it was not read, and must not be watched. */
  readonly isForbidden?: boolean;
  /** The other app that has it and wants it. */
  readonly rival?: string;
  /** For one that has left: why a prune would not take it. */
  readonly kept?: string;
  readonly needsConfirmation?: boolean;
  /** For one that has left: its compare options say that it does not count. */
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
  /** In a rehearsal: what the app's hooks may make, for the judges. */
  readonly hookProducts?: ReadonlyMap<string, ObjectRef>;
  /** Set if a chart's render is one that the record does not have. */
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
  trial: ObjectDryRun | undefined,
  assessment: AppState,
  { app, forbids }: SyncTarget,
): ResourceDiffState {
  const live = assessment.live.get(declared.key);
  const isSame = trial !== undefined && diffObject(declared, trial, assessment).length === 0;
  const wasApplied = assessment.inventory.get(declared.key)?.digest === declared.digest;
  const rival = live && !assessment.mayAdopt(live) ? findOtherOwner(live, app) : undefined;
  const isForbidden = forbids?.(declared.ref) !== undefined;
  return {
    ...describeResource(declared),
    live,
    rival,
    isForbidden,
    state: isSame ? "same" : wasApplied ? "drifted" : "changed",
  };
}

/** Under the names that the record's operation gave them, so that one that held it up can be followed. */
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

/** Unlike a diff's, these count the pods that are running. What a prune would keep just now must not call for one. */
function createGuardContext(site: SyncTarget, assessment: AppState, order: RunRequest): PruneGuardContext {
  const declared = predictGuardContext(site, assessment, order);
  const pods = new Map<string | undefined, Promise<UsageIndex | undefined>>();
  const usageBeside = async (ref: ObjectRef): Promise<UsageIndex[]> => {
    const listing = pods.get(ref.namespace) ?? readPodUsage(site.cluster, ref.namespace, order.signal);
    pods.set(ref.namespace, listing);
    return [...(await declared.readUsage(ref)), (await listing) ?? new Map()];
  };
  return { ...declared, readUsage: usageBeside, heirOf: site.findNextOwner };
}

async function comparePruneCandidates(
  site: SyncTarget,
  assessment: AppState,
  order: RunRequest,
): Promise<ResourceDiffState[]> {
  const circumstances = createGuardContext(site, assessment, order);
  const leaverOf = async (entry: InventoryEntry): Promise<ResourceDiffState[]> => {
    const { ref, version, wave, hook } = entry;
    const live = assessment.live.get(toKey(ref));
    if (hook || !live || guardOwnership(live, site.app, entry)) return [];
    const kept = live.metadata.deletionTimestamp
      ? "it is being deleted"
      : await findReasonToKeep(live, entry, circumstances, order);
    const needsConfirmation = resolveSyncOptions(assessment.syncOptions, live).Prune === "confirm";
    const compareOptions = splitAnnotation(getAnnotation(live, "argocd.argoproj.io/compare-options"));
    const isExtraneous = entry.unproven || compareOptions.includes("IgnoreExtraneous");
    return [{ ref, version, wave, live, kept, needsConfirmation, isExtraneous, state: "left" }];
  };
  return (await Promise.all(assessment.pruneCandidates.map(leaverOf))).flat();
}

/** It writes nothing and, unlike a diff, gives an answer for manifests that a sync would refuse. */
export async function compare(site: SyncTarget, order: RunRequest): Promise<Comparison> {
  const assessment = await loadAppState(site, order);
  const { manifests, live, stored, digest, hooks, forbidden, excluded, catalog } = assessment;
  const plain = manifests.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  // Anything else needs a write whatever a dry run says, if only for its stamp.
  const owned = plain.filter(({ key }) => {
    const found = live.get(key);
    return found && !found.metadata.deletionTimestamp && getOwnerApp(found) === formatApp(site.app);
  });
  const [{ dryRuns }, leavers, namespaceChanges] = await Promise.all([
    dryRunChanges(site, order, assessment, { applied: owned, pruned: [] }, "diff"),
    comparePruneCandidates(site, assessment, order),
    // What keeps the namespace from being tried is for the sync to report.
    site.app.namespace ? dryRunNamespace(site, assessment, order).catch(() => [undefined]) : [],
  ]);
  const head = stored?.state.digest ? stored.state : undefined;
  const unrecorded = (assessment.renders ?? []).filter(({ id }) => !head?.renders?.some((each) => each.id === id));
  const isInstall = collectRenders(manifests).some(
    ({ id, action }) => action === "install" && unrecorded.some((each) => each.id === id),
  );
  const secrets = [...manifests.map(({ object }) => object), ...live.objects].filter(({ kind }) => kind === "Secret");
  return {
    ...{ digest, hooks, forbidden, excluded, catalog, redact: createRedactor(secrets) },
    objects: [
      ...plain.map((each) => compareDesired(each, dryRuns.get(each), assessment, site)),
      ...leavers,
      ...findLiveHooks(assessment),
    ],
    skipped: manifests.flatMap(({ ref, excludedBy }) => (excludedBy ? ref : [])),
    namespaceDiffers: namespaceChanges.length > 0,
    newRender:
      unrecorded.length > 0
        ? { usesHelmStorage: unrecorded.some(({ usesHelmStorage }) => usesHelmStorage), isInstall }
        : undefined,
    hookProducts: site.cluster.rehearsal ? findHookProducts(manifests) : undefined,
    needsMigration: stored && stored.format < RECORD_FORMAT,
    recorded: head && {
      ...{ digest: head.digest, hooks: head.hooks, basis: head.basis },
      outcome: head.operation.type === "sync" ? head.operation.outcome : undefined,
    },
  };
}
