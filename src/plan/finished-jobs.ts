/** A Job that has succeeded and was then removed by its own time to live is done, and not missing. */
import { kindKey, refTo } from "../resource/identity.ts";
import { numberAt } from "../resource/json.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import { runsEachSync } from "./recreation.ts";

/** Whether this is a Job that Kubernetes deletes once it has finished, and whose readiness means that it has succeeded. */
export function expiresWhenDone(declared: Declared): boolean {
  const { ref, object, placement, rules } = declared;
  const hasTtl = kindKey(ref) === "batch/Job" && numberAt(object, "spec", "ttlSecondsAfterFinished") !== undefined;
  return hasTtl && !placement.hook && !rules.skip && !rules.waitFor && !runsEachSync(declared);
}

export const EXPIRED = "it has succeeded, and its ttlSecondsAfterFinished has removed it";

/** Whether a namespace has been deleted since this time, and with it whatever a Job did there. */
function wasDeletedSince(namespace: string, time: string | undefined, view: View): boolean {
  const live = lookUp(view, refTo("Namespace", namespace));
  if (typeof live === "string") return live === "absent";
  return time !== undefined && Date.parse(live.metadata.creationTimestamp ?? "") > Date.parse(time);
}

/** Takes out of a sync each Job that has run with this very manifest, and has gone. `syncedAt` is when the last one ended. */
export function skipExpiredJobs(
  declared: readonly Declared[],
  recorded: ReadonlyMap<string, { readonly digest?: string; readonly expires?: true }>,
  syncedAt: string | undefined,
  view: View,
): Declared[] {
  return declared.map((each) => {
    const entry = recorded.get(each.key);
    if (!entry?.expires || entry.digest !== each.digest || wasDeletedSince(each.ref.namespace ?? "", syncedAt, view))
      return each;
    const live = lookUp(view, each.ref);
    const hasGone = typeof live === "string" ? live === "absent" : live.metadata.deletionTimestamp !== undefined;
    return hasGone ? { ...each, skipReason: EXPIRED, placement: { ...each.placement, phases: [] } } : each;
  });
}
