/** Finds the objects that an app's record has forgotten, because it was deleted or was restored from a backup. */

import { APP_LABEL, formatApp, getOwnerApp } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { AnnotationError, type KubeObject } from "../../core/object.ts";
import { listLabelled } from "../../kube/cache/snapshot.ts";
import { parsePlacement } from "../../plan/desired/annotations.ts";
import type { Notice } from "../../plan/plan.ts";
import type { InventoryEntry } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { SyncTarget } from "../target.ts";

function readPlacement(live: KubeObject): Pick<InventoryEntry, "wave" | "hook"> {
  try {
    const { wave, hook } = parsePlacement(live);
    return { wave, ...(hook && { hook }) };
  } catch (error) {
    if (error instanceof AnnotationError) return { wave: 0 };
    throw error;
  }
}

/** What is newer than the record is of this app's. What is older may be of an earlier app that had its name, and kept it. */
function toEntry(live: KubeObject, stored: StoredRecord | undefined): InventoryEntry {
  const { uid, creationTimestamp = "" } = live.metadata;
  const startedAt = stored?.state.history.at(-1)?.startedAt;
  // An object's time has no fraction of a second.
  const isNewer = startedAt !== undefined && creationTimestamp.slice(0, 19) >= startedAt.slice(0, 19);
  const { version } = splitApiVersion(live.apiVersion);
  return { ref: toRef(live), version, uid, ...readPlacement(live), left: true, ...(!isNewer && { unproven: true }) };
}

/** Entries for the objects that carry the app's stamp and are not `known`. It lists every kind, so it is for rare use. */
export async function recoverEntries(
  { app, cluster, forbids }: SyncTarget,
  stored: StoredRecord | undefined,
  known: readonly Pick<InventoryEntry, "ref">[],
  signal: AbortSignal | undefined,
): Promise<InventoryEntry[]> {
  const keys = new Set(known.map(({ ref }) => toKey(ref)));
  const namespaces = new Set([app.namespace, ...known.map(({ ref }) => ref.namespace)].flatMap((each) => each || []));
  const found = await listLabelled(cluster, `${APP_LABEL}=${app.name}`, [...namespaces], signal);
  return found
    .filter((live) => getOwnerApp(live) === formatApp(app) && !live.metadata.deletionTimestamp)
    .map((live) => toEntry(live, stored))
    .filter(({ ref }) => !keys.has(toKey(ref)) && !forbids?.(ref));
}

export function describeRecovery(recovered: readonly InventoryEntry[]): Notice[] {
  const names = truncateList(recovered.filter(({ hook }) => !hook).map(({ ref }) => formatRef(ref))).join(", ");
  const message = `The app's record was deleted or restored. It now lists these again, which carry the app's stamp and are not declared: ${names}.`;
  return names ? [{ reason: "RecordRecovered", message }] : [];
}
