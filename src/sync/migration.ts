import { obtainKeys, readKeys } from "../record/keys.ts";
import type { Place } from "../record/parts.ts";
import { findSensitive } from "../record/sealing.ts";
import { type Archive, FORMAT } from "../record/state.ts";
import { readArchive, readRecord, type Stored, writeRecord } from "../record/store.ts";
import { keyName } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { withLock } from "./session.ts";
import { recordPlace, type Site } from "./site.ts";

/** Throws if a namespace that the app is in does not take its key, as what was sealed with that would be lost. */
async function checkKeys(place: Place, { state }: Stored, archive: Archive): Promise<void> {
  const sealed = new Set(findSensitive(archive, place.app).values());
  const inUse = new Set(
    state.inventory.flatMap(({ ref: { namespace = "" } }) => (sealed.has(namespace) ? namespace : [])),
  );
  await obtainKeys(place, inUse);
  const stored = await readKeys(place, inUse);
  const lacking = [...inUse].find((namespace) => !stored.has(namespace));
  if (lacking)
    throw new FairleadError(
      "refused",
      `The record cannot be sealed: Secret/${keyName(place.app)} cannot be stored in ${lacking}.`,
    );
}

/** Brings a record to the present format, and changes nothing else. A sync does so by itself, but may be long in coming. */
export function migrateRecord(site: Site, signal: AbortSignal): Promise<void> {
  return withLock(site, { signal }, async ({ lock }) => {
    const stored = await readRecord(site.keeper, site.app, signal);
    if (!stored || stored.format === FORMAT) return;
    const archive = await readArchive(recordPlace(site, signal), stored);
    await checkKeys(recordPlace(site, signal), stored, archive);
    await lock.guard((guarded) => writeRecord(recordPlace(site, guarded), stored.state, stored, archive), signal);
  });
}
