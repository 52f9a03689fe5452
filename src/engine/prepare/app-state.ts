/** Reads what an operation starts from: the record, the live objects, and the new manifests or the last ones. */

import { type App, hasStampOf } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, makeRef, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { toDigest } from "../../core/json.ts";
import { formatOrigin, type KubeObject, type Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { findObject } from "../../core/view.ts";
import { type ObjectSnapshot, readSnapshot, type SnapshotRequest } from "../../kube/cache/snapshot.ts";
import { parsePlacement } from "../../plan/desired/annotations.ts";
import { createExcluder, describeExclusions, withoutExcluded } from "../../plan/desired/exclusions.ts";
import { type HookTrigger, resolveHookRef, selectHelmHooks } from "../../plan/desired/hooks.ts";
import { withLiveData } from "../../plan/desired/live-data.ts";
import { type DesiredObject, toDesiredObjects } from "../../plan/desired/objects.ts";
import { skipExpiredJobs, skipLiveCrds, skipSharedCrds } from "../../plan/desired/skips.ts";
import { findRequiredReferences } from "../../plan/hazards/notices.ts";
import { findOtherOwner } from "../../plan/hazards/preflight.ts";
import { getTemplateClaims } from "../../plan/hazards/unapplied.ts";
import { compareText } from "../../plan/order/graph.ts";
import type { InventoryEntry } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { ReleaseState } from "../../release/state.ts";
import { assignManagers, markReleaseObjects, readReleases, recordRenders } from "../helm/releases.ts";
import { readTakeover, withTakenOver } from "../helm/takeover.ts";
import { indexInventory, recoverEntries } from "../history/inventory.ts";
import { readHistory } from "../history/revisions.ts";
import type { AppOptions, AppSettings } from "../options.ts";
import type { EngineRequest } from "../request.ts";
import { readRecordAndKinds, type SyncTarget, toAppSelector } from "../target.ts";
import { createAutoscalerCheck } from "../tasks/autoscalers.ts";
import { Updater } from "../tasks/updater.ts";
import { chooseOperation } from "./choose-operation.ts";
import { type PreparedSync, pickRevision } from "./prepared.ts";

/** What is declared, recorded and live, before anything is planned or tried. */
export interface AppState extends Omit<PreparedSync, "plan" | "declared" | "dryRuns" | "updater"> {
  /** The record's entries as they were read, by key. */
  readonly recorded: ReadonlyMap<string, InventoryEntry>;
  /** The entries that the record had forgotten. */
  readonly recovered: readonly InventoryEntry[];
  /** Names the declared objects that the app may not have. */
  readonly forbidden?: string;
  /** Names those that are ruled out with no word from the app. */
  readonly excluded?: string;
}

/**
 * Whether a cache's word will do for an object. It does for one that the record shows as applied, and for the absence of
 * one that the record does not know. The server is asked about what may be taken over, be in the making or be pruned.
 */
function isAsRecorded(entry: InventoryEntry | undefined, cached: KubeObject | undefined): boolean {
  if (!entry || !cached) return !entry && !cached;
  return entry.digest !== undefined && !entry.left && entry.uid === cached.metadata.uid;
}

function selectObjectsToRead(
  { app, forbids }: SyncTarget,
  declared: readonly DesiredObject[],
  recorded: ReadonlyMap<string, InventoryEntry>,
): SnapshotRequest[] {
  const home = app.namespace ? [makeRef("Namespace", app.namespace)] : [];
  const active = declared.filter(({ ref, placement }) => placement.phases.length > 0 && !forbids?.(ref));
  const claims = active.flatMap(getTemplateClaims).flatMap((each) => each.claims.filter((ref) => !forbids?.(ref)));
  const references = [...active.flatMap(findRequiredReferences).map(({ to }) => to), ...claims];
  return [
    ...active
      .filter(({ object }) => object.metadata.name)
      .map(({ key, ref, object }) => ({
        ref,
        version: splitApiVersion(object.apiVersion).version,
        essential: true,
        acceptsCached: (cached: KubeObject | undefined) => isAsRecorded(recorded.get(key), cached),
      })),
    ...[...recorded.values()].flatMap(({ ref, version }) => (forbids?.(ref) ? [] : { ref, version, essential: true })),
    ...home.map((ref) => ({ ref, essential: false, acceptsCached: Boolean })),
    ...references.map((ref) => ({ ref, essential: false })),
  ];
}

/** Drops from the record what is not declared and has gone, or has been adopted by another app. */
function reconcileInventory(
  recorded: ReadonlyMap<string, InventoryEntry>,
  keys: ReadonlySet<string>,
  live: ObjectSnapshot,
  app: App,
): Map<string, InventoryEntry> {
  const isOurs = ({ ref }: InventoryEntry): boolean => {
    const found = findObject(live, ref);
    return typeof found === "string" ? found === "unknown" : findOtherOwner(found, app) === undefined;
  };
  return new Map([...recorded].filter(([key, entry]) => keys.has(key) || isOurs(entry)));
}

const sortDigests = (declared: readonly DesiredObject[]): string[] =>
  declared.map(({ digest }) => digest).sort(compareText);

/** Says which of these objects the app may not have. */
function describeForbidden(declared: readonly DesiredObject[], { forbids }: SyncTarget): string | undefined {
  const lines = declared.flatMap(({ ref, origin, placement }) => {
    const why = placement.phases.length > 0 && forbids?.(ref);
    return why ? `${formatOrigin(origin)}: ${formatRef(ref)} is not allowed: ${why}.` : [];
  });
  return lines.length > 0 ? truncateList(lines).join("\n") : undefined;
}

/** Reads the record and the live objects. It writes nothing, and reads nothing that the app may not have. */
export async function loadAppState(
  target: SyncTarget,
  { desired, policy, mode, context: { signal } }: EngineRequest,
  recovered: readonly InventoryEntry[] = [],
): Promise<AppState> {
  const { app, cluster, wording } = target;
  const { settings, exclusions } = desired;
  const { catalog, stored } = await readRecordAndKinds(target, desired.manifests, signal);
  const releases = await readReleases(target, desired.manifests, stored, signal);
  const states = releases.map(({ state }) => state);
  const marked = markReleaseObjects(desired.manifests, states);
  const managed = assignManagers(toDesiredObjects(marked, app.namespace, catalog, settings.syncOptions), states);
  const excluder = createExcluder(exclusions, target.server);
  // Every one of Helm's hooks is still in the phases of all its events here.
  const included = withoutExcluded(managed, excluder);
  const takeover = await readTakeover(target, states, { catalog, stored }, signal);
  const recorded = withTakenOver(indexInventory(stored, app, catalog, recovered), takeover);
  const wanted = selectObjectsToRead(target, included, recorded);
  const cache = target.caches?.objects;
  const live = await readSnapshot(wanted, { cluster, catalog, cache, signal, labelSelector: toAppSelector(app) });
  const all = policy.keepsData ? withLiveData(included, live, settings.syncOptions) : included;
  const mayAdopt = (object: KubeObject): boolean => {
    const rival = findOtherOwner(object, app);
    return policy.adopt === true || (rival !== undefined && target.isAbandoned?.(toRef(object), rival) === true);
  };

  const renders = recordRenders(releases);
  // A release's new revision is one of the app's too, even where only its values or its notes differ.
  const digest = toDigest([sortDigests(all), settings, ...renders.map(({ id }) => id)]);
  const hookDigests = sortDigests(all.filter(({ placement }) => placement.hook && placement.phases.length > 0));
  const due = skipExpiredJobs(all, recorded, stored?.state.operation.finishedAt, live);
  const shared = skipSharedCrds(due, { app, view: live, mayAdopt, wording, isRollback: mode.type === "rollback" });
  const declared = policy.keepsData ? skipLiveCrds(shared, live) : shared;
  const now = cluster.now();
  const { operation, manifests } = chooseOperation({ stored, digest, declared, renders, live, now, mode });
  const listKeys = (each: DesiredObject): string[] =>
    each.placement.phases.map((phase) => toKey(resolveHookRef(each, phase, digest, operation)));
  const keys = new Set(manifests.flatMap((each) => (each.object.metadata.name ? each.key : listKeys(each))));
  const inventory = reconcileInventory(recorded, keys, live, app);
  const lastRevision = takeover.revisions.at(-1)?.revision ?? stored?.state.revision ?? 0;
  const nextRevision = Math.max(lastRevision + 1, ...renders.map(({ version }) => version));
  return {
    catalog,
    stored,
    manifests,
    recorded,
    recovered,
    live,
    inventory,
    digest,
    operation,
    mayAdopt,
    releases,
    source: desired.source,
    basis: desired.basis,
    instance: desired.instance,
    leavesDrift: policy.leavesDrift && stored?.state.digest === digest,
    syncOptions: settings.syncOptions ?? [],
    imported: takeover.revisions,
    renders: renders.length > 0 ? renders : undefined,
    revision: stored?.state.digest === digest ? stored.state.revision : nextRevision,
    hooks: hookDigests.length > 0 ? toDigest(hookDigests) : undefined,
    pruneCandidates: [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry])),
    redact: createRedactor([...manifests.map(({ object }) => object), ...live.objects]),
    forbidden: describeForbidden(manifests, target),
    excluded: describeExclusions(manifests, excluder),
  };
}

/** As `loadAppState`, with the app's objects that its record lacks, if there is a sign that it lacks any. */
export async function loadAppStateWithRecovery(target: SyncTarget, request: EngineRequest): Promise<AppState> {
  const state = await loadAppState(target, request);
  const { stored, manifests, recorded, live } = state;
  const isForgotten = ({ key, placement }: DesiredObject): boolean => {
    const found = placement.hook || recorded.has(key) ? undefined : live.get(key);
    return found !== undefined && hasStampOf(found, target.app);
  };
  if (!stored?.isRestored && !manifests.some(isForgotten)) return state;
  const recovered = await recoverEntries(target, stored, [...manifests, ...recorded.values()], request.context.signal);
  return recovered.length > 0 ? loadAppState(target, request, recovered) : state;
}

/** An app as it was last deployed, for an operation that brings no manifests: a deletion, or a run of the tests. */
export interface RecordedApp extends Omit<PreparedSync, "plan" | "declared" | "operation" | "pruneCandidates"> {
  readonly stored: StoredRecord;
  /** The number of the revision that was deployed last, which is not the record's if Helm deployed it. */
  readonly latestRevision: number;
  /** Whether the archive is damaged, or a delete hook in it cannot be unsealed. */
  readonly lacksManifests: boolean;
  readonly releaseStates: readonly ReleaseState[];
}

const isDeleteHook = ({ object }: Manifest): boolean =>
  parsePlacement(object).phases.some((phase) => phase.endsWith("Delete"));

/** Reads an app as it was last deployed, if there is one. The sync options add to those of its last revision. */
export async function readRecordedApp(
  target: SyncTarget,
  options: AppOptions & Pick<AppSettings, "syncOptions"> & { readonly manifests?: readonly Manifest[] },
  trigger?: HookTrigger,
): Promise<RecordedApp | undefined> {
  const { signal } = options;
  const { app, cluster, forbids } = target;
  const history = await readHistory(target, signal);
  if (!history) return undefined;
  const { catalog, stored, takeover } = history;
  // The manifests that were deployed last, by either tool.
  const loaded = history.loadRevision(takeover.revisions.at(-1)?.revision ?? stored.state.revision);
  const { manifests: last = [], settings = stored.state } = loaded ?? {};
  const syncOptions = [...(settings.syncOptions ?? []), ...(options.syncOptions ?? [])];
  // Whoever can edit the record must gain nothing by it.
  const allowed = toDesiredObjects(options.manifests ?? last, app.namespace, catalog, syncOptions).filter(
    ({ ref }) => !forbids?.(ref),
  );
  const manifests = selectHelmHooks(assignManagers(allowed, history.releases), () => trigger);
  const recovered = stored.isRestored ? await recoverEntries(target, stored, stored.state.inventory, signal) : [];
  const inventory = withTakenOver(indexInventory(stored, app, catalog, recovered), takeover);
  const wanted = [...inventory.values()].flatMap(({ ref, version }) =>
    forbids?.(ref) ? [] : { ref, version, essential: true },
  );
  const live = await readSnapshot(wanted, { cluster, catalog, signal, labelSelector: toAppSelector(app) });
  return {
    ...pickRevision(stored.state),
    catalog,
    stored,
    manifests,
    inventory,
    live,
    syncOptions,
    releases: [],
    lacksManifests: loaded ? (loaded.sealed ?? []).some(isDeleteHook) : stored.state.history.length > 0,
    latestRevision: history.revisions.at(-1)?.revision ?? stored.state.revision,
    releaseStates: history.releases,
    dryRuns: new Map(),
    mayAdopt: () => false,
    updater: new Updater({
      cluster,
      isAutoscaled: createAutoscalerCheck(cluster, catalog),
      dropsUnknownFields: app.application !== undefined,
    }),
    redact: createRedactor([...manifests.map(({ object }) => object), ...live.objects]),
  };
}
