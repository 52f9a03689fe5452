import { type App, formatApp, getOwnerApp, hasAppLabel, hasStampOf, lacksInstallation } from "../core/app.ts";
import { type ApiCatalog, type ObjectRef, splitApiVersion, toKey } from "../core/identity.ts";
import { toDigest, toJson } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, mayHoldSecrets } from "../core/redact.ts";
import { collectRenders, getRender } from "../core/release.ts";
import { findOverruledManagers } from "../plan/apply/migration.ts";
import { isTrackedByArgoCd, withoutArgoCdTracking } from "../plan/apply/tracking.ts";
import { resolveHookRef } from "../plan/desired/hooks.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import type { Difference } from "../plan/diff/difference.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findOtherOwner } from "../plan/hazards/preflight.ts";
import { RECORD_FORMAT, type RecordedOperation, type RecordHead, type RevisionRecord } from "../record/state.ts";
import { comparePruneCandidates, diffObjects, dryRunNamespace, type ResourceDiffState } from "./compare-objects.ts";
import { type AppState, loadAppState } from "./prepare/app-state.ts";
import { dryRunChanges } from "./prepare/dry-run.ts";
import { type InternalSyncOptions, splitRequest } from "./request.ts";
import type { SyncTarget } from "./target.ts";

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
  /**
   * Digests of the manifests, and of what their charts were rendered from. Unlike `digest`, at least one of them is the
   * same whenever the same sources are rendered, whatever the record holds and whatever is drawn at random.
   */
  readonly contentDigests: readonly string[];
  readonly recorded?: Pick<RecordHead, "digest" | "hooks" | "basis" | "source"> &
    Pick<RecordedOperation, "outcome"> & {
      /** The last revision that succeeded, if that is an earlier one. */
      readonly lastSucceeded?: Pick<RevisionRecord, "revision" | "source">;
    };
}

function digestContent(declared: readonly DesiredObject[]): string[] {
  const listDigests = (some: readonly DesiredObject[]): string[] => some.map(({ digest }) => digest).sort();
  const charts = collectRenders(declared).map(({ digest, inputs }) => [
    digest,
    inputs?.files,
    inputs?.subcharts,
    inputs?.patches,
  ]);
  const byInputs = charts.length > 0 ? [[listDigests(declared.filter((each) => !getRender(each))), charts]] : [];
  return [listDigests(declared), ...byInputs].map((each) => toDigest(each).slice(0, 16));
}

function describeResource({ ref, object, placement, rules }: DesiredObject): Omit<ResourceDiffState, "state"> {
  return { ref, version: splitApiVersion(object.apiVersion).version, wave: placement.wave, rules };
}

function differsOnlyInTracking({ before, after }: Difference, app: App): boolean {
  return (
    before !== undefined &&
    after !== undefined &&
    toJson(withoutArgoCdTracking(before, app)) === toJson(withoutArgoCdTracking(after, app))
  );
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

/** Compares an app with its manifests. It writes nothing and, unlike a diff, gives an answer for manifests that a sync would refuse. */
export async function compare(target: SyncTarget, options: InternalSyncOptions): Promise<Comparison> {
  const request = splitRequest(options);
  const state = await loadAppState(target, request);
  const { manifests, live, stored, digest, hooks, forbidden, excluded, catalog } = state;
  const plain = manifests.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  const isTracked = (found: KubeObject | undefined): boolean =>
    !stored?.state.digest && isTrackedByArgoCd(found, target.app);
  const isTakeover = plain.some(({ key }) => isTracked(live.get(key)));
  const owners = [formatApp(target.app), ...(isTakeover ? [undefined] : [])];
  // Anything else needs a write whatever a dry run says, if only for its stamp.
  const owned = plain.filter(({ key }) => {
    const found = live.get(key);
    return found && !found.metadata.deletionTimestamp && owners.includes(getOwnerApp(found, target.app));
  });
  const [{ dryRuns }, undeclared, namespaceChanges] = await Promise.all([
    dryRunChanges(target, request, state, { applied: owned, pruned: [] }, "diff"),
    comparePruneCandidates(target, request, state, { pruned: state.pruneCandidates, countsPods: true }),
    // What keeps the namespace from being tried is for the sync to report.
    target.app.namespace ? dryRunNamespace(target, request, state).catch(() => [undefined]) : [],
  ]);
  const updates = diffObjects(dryRuns, state);
  const compareDesired = (each: DesiredObject): ResourceDiffState => {
    const found = live.get(each.key);
    const difference = updates.get(each);
    const wasApplied = state.inventory.get(each.key)?.digest === each.digest;
    // No diff shows the app's label, but without it no watch would tell of the next change.
    const hasLostLabel = wasApplied && !hasAppLabel(found) && hasAppLabel(dryRuns.get(each)?.after);
    const isSame =
      updates.has(each) &&
      !hasLostLabel &&
      (!difference || (isTakeover && differsOnlyInTracking(difference, target.app)));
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
  const markOldStamp = (each: ResourceDiffState): ResourceDiffState => {
    if (!each.live || !lacksInstallation(each.live, target.app) || !hasStampOf(each.live, target.app)) return each;
    return { ...each, hasOldStamp: state.recorded.get(toKey(each.ref))?.uid === each.live.metadata.uid };
  };
  const head = stored?.state.digest ? stored.state : undefined;
  const good = head?.history.findLast(({ hasSucceeded }) => hasSucceeded);
  const unrecorded = (state.renders ?? []).filter(({ id }) => !head?.renders?.some((each) => each.id === id));
  const isInstall = collectRenders(manifests).some(
    ({ id, action }) => action === "install" && unrecorded.some((each) => each.id === id),
  );
  const usesHelmStorage = unrecorded.some((each) => each.usesHelmStorage);
  const secrets = [...manifests.map(({ object }) => object), ...live.objects].filter(mayHoldSecrets);
  return {
    digest,
    hooks,
    forbidden,
    excluded,
    catalog,
    redact: createRedactor(secrets),
    objects: [...plain.map(compareDesired), ...undeclared, ...findLiveHooks(state)].map(markOldStamp),
    skipped: manifests.flatMap(({ ref, excludedBy }) => (excludedBy ? ref : [])),
    deleteHookPhases: ["PreDelete", "PostDelete"].filter((phase) =>
      manifests.some(({ placement }) => placement.phases.some((each) => each === phase)),
    ),
    namespaceDiffers: namespaceChanges.length > 0,
    newRender: unrecorded.length > 0 ? { usesHelmStorage, isInstall } : undefined,
    hookProducts: target.cluster.rehearsal ? findHookProducts(manifests) : undefined,
    needsMigration: stored && stored.format < RECORD_FORMAT,
    contentDigests: digestContent(manifests),
    recorded: head && {
      source: head.source,
      lastSucceeded: good?.revision === head.revision ? undefined : good,
      digest: head.digest,
      hooks: head.hooks,
      basis: head.basis,
      outcome: head.operation.type === "sync" ? head.operation.outcome : undefined,
    },
  };
}
