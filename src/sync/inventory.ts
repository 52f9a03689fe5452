import type { Survey } from "../observe/survey.ts";
import type { Declared } from "../plan/declared.ts";
import { notOurs } from "../plan/guards.ts";
import { refIn } from "../plan/hooks.ts";
import { runsEachSync } from "../plan/recreation.ts";
import type { Leaver } from "../plan/removal.ts";
import { handlingOf } from "../plan/sync-options.ts";
import type { Entry } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { keyOf, kindKey, type ObjectRef, refTo, splitApiVersion } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Prepared } from "./prepared.ts";

/** By key. An intent for a kind that did not exist yet may have guessed its scope wrong, which is put right here. */
export function inventoryOf(
  stored: Stored | undefined,
  app: App,
  catalog: Catalog,
  recovered: readonly Entry[] = [],
): Map<string, Entry> {
  const entries = [...recovered, ...(stored?.state.inventory ?? [])].map((entry) => {
    const { ref } = entry;
    const namespaced = catalog.find(ref)?.namespaced ?? ref.namespace !== undefined;
    return { ...entry, ref: refTo(kindKey(ref), ref.name, namespaced ? (ref.namespace ?? app.namespace) : undefined) };
  });
  return new Map(entries.map((entry) => [keyOf(entry.ref), entry]));
}

export function entryFor({ object, placement }: Declared, ref: ObjectRef, uid: string | undefined): Entry {
  const { version } = splitApiVersion(object.apiVersion);
  return { ref, version, wave: placement.wave, ...(placement.hook && { hook: true }), uid };
}

/** Every object that the run may write, under the name that it will have. */
export function appliedBy({
  plan,
  declared,
  digest,
  operation,
}: Prepared): { id: string; ref: ObjectRef; declared: Declared }[] {
  return [...plan.steps, ...plan.onFailure].flatMap(({ id, stage }) => {
    const each = declared.get(id);
    return each ? { id, ref: refIn(each, stage.phase, digest, operation), declared: each } : [];
  });
}

/**
 * Whether the app makes an object or takes it over. An entry proves nothing by itself: it may be an intent that was never
 * carried out, or be of an object that someone has since made anew.
 */
function findProvenance(
  recorded: Entry | undefined,
  live: KubeObject | undefined,
  app: App,
  revision: number,
): Pick<Entry, "adopted" | "createdIn"> {
  if (!live)
    return recorded?.uid && !recorded.left
      ? { adopted: recorded.adopted, createdIn: recorded.createdIn }
      : { createdIn: revision };
  return recorded && !notOurs(live, app, recorded)
    ? { adopted: recorded.adopted, createdIn: recorded.createdIn }
    : { adopted: true };
}

/** The inventory as it must be recorded before the first write: with all that may be written, and no proof of it. */
export function intentOf(prepared: Prepared): Entry[] {
  const { plan, revision, inventory, leavers, trials, live, operation } = prepared;
  const intents = appliedBy(prepared).flatMap(({ id, ref, declared }) => {
    const recorded = inventory.get(keyOf(ref));
    const uid = recorded?.uid;
    const provenance = findProvenance(recorded, live.get(keyOf(ref)), plan.app, revision);
    const need = runsEachSync(declared) ? "recreate" : trials.get(declared)?.need;
    const isReplaced = declared.placement.hook ? !operation.hooksDone.includes(id) : need === "recreate";
    const staysTheSame = !isReplaced && uid === live.get(keyOf(ref))?.metadata.uid;
    return need === "nothing"
      ? []
      : { ...provenance, release: recorded?.release, ...entryFor(declared, ref, staysTheSame ? uid : undefined) };
  });
  return [...inventory.values(), ...leavers.map((entry): Entry => ({ ...entry, left: true })), ...intents];
}

/** With `PruneLast`, an object goes in a wave after all the others. */
export function leaversOf(entries: readonly Entry[], live: Survey, syncOptions: readonly string[]): Leaver[] {
  const lastWave = entries.reduce((least, { wave }) => Math.min(least, wave), 0) - 1;
  const goesLast = ({ ref }: Entry): boolean => handlingOf(syncOptions, live.get(keyOf(ref))).PruneLast === "true";
  // Where all go last, their waves still order them.
  const isSpecial = !entries.every(goesLast);
  return entries.map((entry) => ({ ref: entry.ref, wave: isSpecial && goesLast(entry) ? lastWave : entry.wave }));
}
