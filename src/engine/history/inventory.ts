import type { App } from "../../core/app.ts";
import { type ApiCatalog, makeRef, type ObjectRef, splitApiVersion, toKey, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ObjectSnapshot } from "../../kube/cache/snapshot.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import { resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { resolveHookRef } from "../../plan/desired/hooks.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { guardOwnership } from "../../plan/prune/guards.ts";
import type { PruneCandidate } from "../../plan/prune/order.ts";
import type { InventoryEntry } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { PreparedSync } from "../prepare/prepared.ts";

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
    return {
      ...entry,
      ref: makeRef(toKindKey(ref), ref.name, namespaced ? (ref.namespace ?? app.namespace) : undefined),
    };
  });
  return new Map(entries.map((entry) => [toKey(entry.ref), entry]));
}

export function toInventoryEntry(
  { object, placement }: DesiredObject,
  ref: ObjectRef,
  uid: string | undefined,
): InventoryEntry {
  const { version } = splitApiVersion(object.apiVersion);
  return { ref, version, wave: placement.wave, ...(placement.hook && { hook: true }), uid };
}

/** Every object that the run may write, under the name that it will have. */
export function resolveAppliedObjects({
  plan,
  declared,
  digest,
  operation,
}: PreparedSync): { id: string; ref: ObjectRef; declared: DesiredObject }[] {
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
  if (!live)
    return recorded?.uid && !recorded.left
      ? { adopted: recorded.adopted, createdIn: recorded.createdIn }
      : { createdIn: revision };
  return recorded && !guardOwnership(live, app, recorded)
    ? { adopted: recorded.adopted, createdIn: recorded.createdIn }
    : { adopted: true };
}

/** The inventory as it must be recorded before the first write: with all that may be written, and no proof of it. */
export function buildIntent(prepared: PreparedSync): InventoryEntry[] {
  const { plan, revision, inventory, pruneCandidates, dryRuns, live, operation } = prepared;
  const intents = resolveAppliedObjects(prepared).flatMap(({ id, ref, declared }) => {
    const recorded = inventory.get(toKey(ref));
    const uid = recorded?.uid;
    const provenance = findProvenance(recorded, live.get(toKey(ref)), plan.app, revision);
    const need = isRunOnEverySync(declared) ? "recreate" : dryRuns.get(declared)?.need;
    const isReplaced = declared.placement.hook ? !operation.hooksDone.includes(id) : need === "recreate";
    const staysTheSame = !isReplaced && uid === live.get(toKey(ref))?.metadata.uid;
    return need === "nothing"
      ? []
      : {
          ...provenance,
          release: recorded?.release,
          ...toInventoryEntry(declared, ref, staysTheSame ? uid : undefined),
        };
  });
  return [
    ...inventory.values(),
    ...pruneCandidates.map((entry): InventoryEntry => ({ ...entry, left: true })),
    ...intents,
  ];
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
