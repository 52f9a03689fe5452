import type { Declared } from "../plan/declared.ts";
import type { Entry, Operation } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { keyOf, kindKey, type ObjectRef, refTo, splitApiVersion } from "../resource/identity.ts";

const MAX_NAME = 63;

/** By key. An intent for a kind that did not exist yet may have guessed its scope wrong, which is put right here. */
export function inventoryOf(stored: Stored | undefined, app: App, catalog: Catalog): Map<string, Entry> {
  const entries = (stored?.state.inventory ?? []).map((entry) => {
    const { ref } = entry;
    const namespaced = catalog.find(ref)?.namespaced ?? ref.namespace !== undefined;
    return { ...entry, ref: refTo(kindKey(ref), ref.name, namespaced ? (ref.namespace ?? app.namespace) : undefined) };
  });
  return new Map(entries.map((entry) => [keyOf(entry.ref), entry]));
}

/** What an object is called in a phase of an operation. A hook with `generateName` is named as Argo CD does. */
export function refIn({ ref, object }: Declared, phase: string, digest: string, { startedAt }: Operation): ObjectRef {
  if (object.metadata.name) return ref;
  const suffix = `${digest.slice(0, 7)}-${phase.toLowerCase()}-${Math.floor(Date.parse(startedAt) / 1000)}`;
  return { ...ref, name: `${ref.name.slice(0, MAX_NAME - suffix.length)}${suffix}` };
}

export function entryFor({ object, placement }: Declared, ref: ObjectRef, uid: string | undefined): Entry {
  const { version } = splitApiVersion(object.apiVersion);
  return { ref, version, wave: placement.wave, ...(placement.hook && { hook: true }), uid };
}
