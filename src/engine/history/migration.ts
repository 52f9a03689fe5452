import { RECORD_FORMAT } from "../../record/state.ts";
import { readArchive, readRecord, writeRecord } from "../../record/store.ts";
import { withLock } from "../execute/session.ts";
import { locateRecord, type SyncTarget } from "../target.ts";

/** Brings a record to the present format, and changes nothing else. A sync does so by itself, but may be long in coming. */
export function migrateRecord(target: SyncTarget, signal: AbortSignal): Promise<void> {
  return withLock(target, { signal }, async ({ lock }) => {
    const stored = await readRecord(target.recordCluster, target.app, signal);
    if (!stored || stored.format === RECORD_FORMAT) return;
    const archive = await readArchive(locateRecord(target, signal), stored);
    // A UID that is not the Secret's lets the next sync see that the record was restored.
    const over = stored.isRestored ? { ...stored, uid: "" } : stored;
    await lock.guard((guarded) => writeRecord(locateRecord(target, guarded), stored.state, over, archive), signal);
  });
}
