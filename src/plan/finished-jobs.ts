/** A Job that has succeeded and was then removed by its own time to live is done, and not missing. */
import { kindKey } from "../resource/identity.ts";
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

/** Takes out of a sync each Job that has run with this very manifest, and has gone. */
export function skipExpiredJobs(
  declared: readonly Declared[],
  recorded: ReadonlyMap<string, { readonly digest?: string; readonly expires?: true }>,
  view: View,
): Declared[] {
  return declared.map((each) => {
    const entry = recorded.get(each.key);
    if (!entry?.expires || entry.digest !== each.digest) return each;
    const live = lookUp(view, each.ref);
    const hasGone = typeof live === "string" ? live === "absent" : live.metadata.deletionTimestamp !== undefined;
    const skipReason = "it has succeeded, and its ttlSecondsAfterFinished has removed it";
    return hasGone ? { ...each, skipReason, placement: { ...each.placement, phases: [] } } : each;
  });
}
