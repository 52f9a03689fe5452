/** Finds the objects that an app's record has forgotten, because it was deleted or was restored from a backup. */
import { listLabelled } from "../observe/contents.ts";
import { placementOf } from "../plan/placement.ts";
import type { Notice } from "../plan/plan.ts";
import type { Entry } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import { AnnotationError } from "../resource/annotation.ts";
import { APP_LABEL, formatApp, ownerOf } from "../resource/app.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef, keyOf, refOf, splitApiVersion } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Site } from "./site.ts";

function readPlacement(live: KubeObject): Pick<Entry, "wave" | "hook"> {
  try {
    const { wave, hook } = placementOf(live);
    return { wave, ...(hook && { hook }) };
  } catch (error) {
    if (error instanceof AnnotationError) return { wave: 0 };
    throw error;
  }
}

/** What is newer than the record is of this app's. What is older may be of an earlier app that had its name, and kept it. */
function toEntry(live: KubeObject, stored: Stored | undefined): Entry {
  const { uid, creationTimestamp = "" } = live.metadata;
  const startedAt = stored?.state.history.at(-1)?.startedAt;
  // An object's time has no fraction of a second.
  const isNewer = startedAt !== undefined && creationTimestamp.slice(0, 19) >= startedAt.slice(0, 19);
  const { version } = splitApiVersion(live.apiVersion);
  return { ref: refOf(live), version, uid, ...readPlacement(live), left: true, ...(!isNewer && { unproven: true }) };
}

/** Entries for the objects that carry the app's stamp and are not `known`. It lists every kind, so it is for rare use. */
export async function recoverEntries(
  { app, cluster, forbids }: Site,
  stored: Stored | undefined,
  known: readonly Pick<Entry, "ref">[],
  signal: AbortSignal | undefined,
): Promise<Entry[]> {
  const keys = new Set(known.map(({ ref }) => keyOf(ref)));
  const namespaces = new Set([app.namespace, ...known.map(({ ref }) => ref.namespace)].flatMap((each) => each || []));
  const found = await listLabelled(cluster, `${APP_LABEL}=${app.name}`, [...namespaces], signal);
  return found
    .filter((live) => ownerOf(live) === formatApp(app) && !live.metadata.deletionTimestamp)
    .map((live) => toEntry(live, stored))
    .filter(({ ref }) => !keys.has(keyOf(ref)) && !forbids?.(ref));
}

export function describeRecovery(recovered: readonly Entry[]): Notice[] {
  const names = firstFew(recovered.filter(({ hook }) => !hook).map(({ ref }) => formatRef(ref))).join(", ");
  const message = `The app's record was deleted or restored. It now lists these again, which carry the app's stamp and are not declared: ${names}.`;
  return names ? [{ reason: "RecordRecovered", message }] : [];
}
