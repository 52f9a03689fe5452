/** An app's inventory: as it was recorded, as a run intends it, and as it is recovered after the record was lost. */

import { type App, hasStampOf } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import {
  type ApiCatalog,
  formatRef,
  makeRef,
  type ObjectRef,
  splitApiVersion,
  toKey,
  toKindKey,
  toRef,
} from "../../core/identity.ts";
import { AnnotationError, type KubeObject } from "../../core/object.ts";
import { listLabelled, type ObjectSnapshot } from "../../kube/cache/snapshot.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import { parsePlacement, resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { Notice } from "../../plan/plan.ts";
import { guardOwnership } from "../../plan/prune/guards.ts";
import type { PruneCandidate } from "../../plan/prune/order.ts";
import type { InventoryEntry } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { isLeftAsApplied, type PreparedSync } from "../prepare/prepared.ts";
import { type SyncTarget, toAppSelector } from "../target.ts";

/** The inventory by key. It corrects the scope that an intent guessed for a kind that did not exist yet. */
export function indexInventory(
  stored: StoredRecord | undefined,
  app: App,
  catalog: ApiCatalog,
  recovered: readonly InventoryEntry[] = [],
): Map<string, InventoryEntry> {
  const entries = [...recovered, ...(stored?.state.inventory ?? [])].map((entry) => {
    const { ref } = entry;
    const namespaced = catalog.find(ref)?.namespaced ?? ref.namespace !== undefined;
    const namespace = namespaced ? (ref.namespace ?? app.namespace) : undefined;
    return { ...entry, ref: makeRef(toKindKey(ref), ref.name, namespace) };
  });
  return new Map(entries.map((entry) => [toKey(entry.ref), entry]));
}

export function toInventoryEntry({ object, placement }: DesiredObject, ref: ObjectRef, uid?: string): InventoryEntry {
  const { version } = splitApiVersion(object.apiVersion);
  return { ref, version, wave: placement.wave, ...(placement.hook && { hook: true }), uid };
}

/** Every object that the run may write, under the name that it will have. */
export function resolveAppliedObjects(
  prepared: PreparedSync,
): { id: string; ref: ObjectRef; declared: DesiredObject }[] {
  const { plan, declared, digest, operation } = prepared;
  return [...plan.steps, ...plan.onFailure].flatMap(({ id, stage }) => {
    const each = declared.get(id);
    return each ? { id, ref: resolveHookRef(each, stage.phase, digest, operation), declared: each } : [];
  });
}

/**
 * Whether the app makes an object or takes it over. An entry proves nothing by itself: it may be an intent that was never
 * carried out, or be of an object that someone has since made anew.
 */
function findProvenance(
  recorded: InventoryEntry | undefined,
  live: KubeObject | undefined,
  app: App,
  revision: number,
): Pick<InventoryEntry, "adopted" | "createdIn"> {
  const isProven = recorded && (live ? !guardOwnership(live, app, recorded) : recorded.uid && !recorded.left);
  if (isProven) return { adopted: recorded.adopted, createdIn: recorded.createdIn };
  return live ? { adopted: true } : { createdIn: revision };
}

/** The inventory as it must be recorded before the first write: with all that may be written, and no proof of it. */
export function buildIntent(prepared: PreparedSync): InventoryEntry[] {
  const { plan, revision, inventory, pruneCandidates, dryRuns, live, operation } = prepared;
  const intents = resolveAppliedObjects(prepared).flatMap(({ id, ref, declared }) => {
    const need = isRunOnEverySync(declared) ? "recreate" : dryRuns.get(declared)?.need;
    if (need === "nothing" || isLeftAsApplied(prepared, declared)) return [];
    const recorded = inventory.get(toKey(ref));
    const found = live.get(toKey(ref));
    const isReplaced = declared.placement.hook ? !operation.hooksDone.includes(id) : need === "recreate";
    const staysTheSame = !isReplaced && recorded?.uid === found?.metadata.uid;
    const entry = toInventoryEntry(declared, ref, staysTheSame ? recorded?.uid : undefined);
    return { ...findProvenance(recorded, found, plan.app, revision), release: recorded?.release, ...entry };
  });
  const leaving = pruneCandidates.map((entry): InventoryEntry => ({ ...entry, left: true }));
  return [...inventory.values(), ...leaving, ...intents];
}

/** Gives each entry the wave that it is pruned in. With `PruneLast`, that comes after all the others. */
export function toPruneCandidates(
  entries: readonly InventoryEntry[],
  live: ObjectSnapshot,
  syncOptions: readonly string[],
): PruneCandidate[] {
  const lastWave = entries.reduce((least, { wave }) => Math.min(least, wave), 0) - 1;
  const goesLast = ({ ref }: InventoryEntry): boolean =>
    resolveSyncOptions(syncOptions, live.get(toKey(ref))).PruneLast === "true";
  // Where all go last, their waves still order them.
  const isSpecial = !entries.every(goesLast);
  return entries.map((entry) => ({ ref: entry.ref, wave: isSpecial && goesLast(entry) ? lastWave : entry.wave }));
}

export function readPlacement(live: KubeObject): Pick<InventoryEntry, "wave" | "hook"> {
  try {
    const { wave, hook } = parsePlacement(live);
    return { wave, ...(hook && { hook }) };
  } catch (error) {
    if (error instanceof AnnotationError) return { wave: 0 };
    throw error;
  }
}

/** What is newer than the record is of this app's. What is older may be of an earlier app that had its name, and kept it. */
function toRecoveredEntry(live: KubeObject, stored: StoredRecord | undefined): InventoryEntry {
  const { uid, creationTimestamp = "" } = live.metadata;
  const startedAt = stored?.state.history.at(-1)?.startedAt;
  // An object's time has no fraction of a second.
  const isNewer = startedAt !== undefined && creationTimestamp.slice(0, 19) >= startedAt.slice(0, 19);
  const { version } = splitApiVersion(live.apiVersion);
  return { ref: toRef(live), version, uid, ...readPlacement(live), left: true, ...(!isNewer && { unproven: true }) };
}

/**
 * Entries for the objects that carry the app's stamp and are not `known`, as its record was deleted or restored from a
 * backup. It lists every kind, so it is for rare use.
 */
export async function recoverEntries(
  { app, cluster, forbids }: SyncTarget,
  stored: StoredRecord | undefined,
  known: readonly Pick<InventoryEntry, "ref">[],
  signal: AbortSignal | undefined,
): Promise<InventoryEntry[]> {
  const keys = new Set(known.map(({ ref }) => toKey(ref)));
  const namespaces = new Set([app.namespace, ...known.map(({ ref }) => ref.namespace)].flatMap((each) => each || []));
  const found = await listLabelled(cluster, toAppSelector(app), [...namespaces], signal);
  return found
    .filter((live) => hasStampOf(live, app) && !live.metadata.deletionTimestamp)
    .map((live) => toRecoveredEntry(live, stored))
    .filter(({ ref }) => !keys.has(toKey(ref)) && !forbids?.(ref));
}

export function describeRecovery(recovered: readonly InventoryEntry[]): Notice[] {
  const names = truncateList(recovered.filter(({ hook }) => !hook).map(({ ref }) => formatRef(ref))).join(", ");
  const message = `The app's record was deleted or restored. It now lists these again, which carry the app's stamp and are not declared: ${names}.`;
  return names ? [{ reason: "RecordRecovered", message }] : [];
}
