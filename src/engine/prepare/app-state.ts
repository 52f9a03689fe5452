import { APP_LABEL, type App, formatApp, getOwnerApp } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import type { ApiCatalog } from "../../core/identity.ts";
import { formatRef, makeRef, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { toDigest } from "../../core/json.ts";
import { formatOrigin, type KubeObject } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { findObject } from "../../core/view.ts";
import { type ObjectSnapshot, readSnapshot, type SnapshotRequest } from "../../kube/cache/snapshot.ts";
import { createExcluder, describeExclusions, withoutExcluded } from "../../plan/desired/exclusions.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toDesiredObjects } from "../../plan/desired/objects.ts";
import { skipExpiredJobs, skipSharedCrds } from "../../plan/desired/skips.ts";
import { findRequiredReferences } from "../../plan/hazards/notices.ts";
import { findOtherOwner } from "../../plan/hazards/preflight.ts";
import { getTemplateClaims } from "../../plan/hazards/unapplied.ts";
import { compareText } from "../../plan/order/graph.ts";
import type { InventoryEntry } from "../../record/state.ts";
import type { ReleaseState } from "../../release/state.ts";
import { assignManagers, markReleaseObjects, readReleases, recordRenders } from "../helm/releases.ts";
import { readTakeover, withTakenOver } from "../helm/takeover.ts";
import { indexInventory } from "../history/inventory.ts";
import { pickSettings } from "../history/revisions.ts";
import type { RunRequest } from "../request.ts";
import { readRecordAndKinds, type SyncTarget } from "../target.ts";
import { chooseOperation } from "./choose-operation.ts";
import type { PreparedSync } from "./prepared.ts";
import { recoverEntries } from "./recovery.ts";

/** What is declared, recorded and live, before anything is planned or tried. */
export interface AppState extends Omit<PreparedSync, "plan" | "declared" | "dryRuns" | "updater"> {
  /** The record's entries as they were read, by key. */
  readonly recorded: ReadonlyMap<string, InventoryEntry>;
  /** Those of them that the record had forgotten. */
  readonly recovered: readonly InventoryEntry[];
  /** Names the declared objects that the app may not have. */
  readonly forbidden?: string;
  /** Names those that are ruled out with no word from the app. */
  readonly excluded?: string;
}

function selectObjectsToRead(
  { app, forbids }: SyncTarget,
  declared: readonly DesiredObject[],
  recorded: Iterable<InventoryEntry>,
): SnapshotRequest[] {
  const home = app.namespace ? [makeRef("Namespace", app.namespace)] : [];
  const active = declared.filter(({ ref, placement }) => placement.phases.length > 0 && !forbids?.(ref));
  const claims = active.flatMap(getTemplateClaims).flatMap((each) => each.claims.filter((ref) => !forbids?.(ref)));
  const reliances = [...home, ...active.flatMap(findRequiredReferences).map(({ to }) => to), ...claims];
  return [
    ...active
      .filter(({ object }) => object.metadata.name)
      .map(({ ref, object }) => ({ ref, version: splitApiVersion(object.apiVersion).version, essential: true })),
    ...[...recorded].flatMap(({ ref, version }) => (forbids?.(ref) ? [] : { ref, version, essential: true })),
    ...reliances.map((ref) => ({ ref, essential: false })),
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

/** The order's manifests, with every one of Helm's hooks still in the phases of all its events. */
function declareAll(
  site: SyncTarget,
  order: RunRequest,
  catalog: ApiCatalog,
  states: readonly ReleaseState[],
): DesiredObject[] {
  const declared = toDesiredObjects(
    markReleaseObjects(order.manifests, states),
    site.app.namespace,
    catalog,
    order.syncOptions,
  );
  return withoutExcluded(assignManagers(declared, states), createExcluder(order, site.server));
}

/** It only reads, and nothing that the app may not have. */
export async function loadAppState(
  site: SyncTarget,
  order: RunRequest,
  recovered: readonly InventoryEntry[] = [],
): Promise<AppState> {
  const { app, cluster } = site;
  const { signal, source, basis, syncOptions = [] } = order;
  const ground = await readRecordAndKinds(site, order.manifests, signal);
  const { catalog, stored } = ground;
  const releases = await readReleases(site, order.manifests, stored, signal);
  const states = releases.map(({ state }) => state);
  const all = declareAll(site, order, catalog, states);
  const takeover = await readTakeover(site, states, ground, signal);
  const recorded = withTakenOver(indexInventory(stored, app, catalog, recovered), takeover);
  const labelSelector = `${APP_LABEL}=${app.name}`;
  const live = await readSnapshot(selectObjectsToRead(site, all, recorded.values()), {
    cluster,
    catalog,
    signal,
    labelSelector,
  });
  const mayAdopt = (object: KubeObject): boolean => {
    const rival = findOtherOwner(object, app);
    return order.adopt === true || (rival !== undefined && site.isAbandoned?.(toRef(object), rival) === true);
  };

  const renders = recordRenders(releases);
  // A release's new revision is one of the app's too, even where only its values or its notes differ.
  const digest = toDigest([sortDigests(all), pickSettings(order), ...renders.map(({ id }) => id)]);
  const hookDigests = sortDigests(all.filter(({ placement }) => placement.hook && placement.phases.length > 0));
  const due = skipExpiredJobs(all, recorded, stored?.state.operation.finishedAt, live);
  const declared = skipSharedCrds(due, { app, view: live, mayAdopt, isRollback: order.rollback !== undefined });
  const { operation, manifests } = chooseOperation(
    { stored, digest, declared, renders, live, now: cluster.now() },
    order,
  );
  const namesOf = (each: DesiredObject): string[] =>
    each.placement.phases.map((phase) => toKey(resolveHookRef(each, phase, digest, operation)));
  const keys = new Set(manifests.flatMap((each) => (each.object.metadata.name ? each.key : namesOf(each))));
  const inventory = reconcileInventory(recorded, keys, live, app);
  const lastRevision = takeover.revisions.at(-1)?.revision ?? stored?.state.revision ?? 0;
  return {
    ...{ catalog, stored, manifests, recorded, recovered, live, inventory, digest, operation },
    ...{ source, basis, syncOptions, mayAdopt, releases, imported: takeover.revisions },
    renders: renders.length > 0 ? renders : undefined,
    revision:
      stored?.state.digest === digest
        ? stored.state.revision
        : Math.max(lastRevision + 1, ...renders.map(({ version }) => version)),
    hooks: hookDigests.length > 0 ? toDigest(hookDigests) : undefined,
    pruneCandidates: [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry])),
    redact: createRedactor([...manifests.map(({ object }) => object), ...live.objects]),
    forbidden: describeForbidden(manifests, site),
    excluded: describeExclusions(manifests, createExcluder(order, site.server)),
  };
}

/** As `loadAppState`, with the app's objects that its record lacks, if there is a sign that it lacks any. */
export async function loadAppStateWithRecovery(site: SyncTarget, order: RunRequest): Promise<AppState> {
  const assessment = await loadAppState(site, order);
  const { stored, manifests, recorded, live } = assessment;
  const isForgotten = ({ key, placement }: DesiredObject): boolean => {
    const found = placement.hook || recorded.has(key) ? undefined : live.get(key);
    return found !== undefined && getOwnerApp(found) === formatApp(site.app);
  };
  if (!stored?.isRestored && !manifests.some(isForgotten)) return assessment;
  const recovered = await recoverEntries(site, stored, [...manifests, ...recorded.values()], order.signal);
  return recovered.length > 0 ? loadAppState(site, order, recovered) : assessment;
}
