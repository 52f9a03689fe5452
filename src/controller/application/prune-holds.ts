/** Keeps an Application from pruning what the same commit may have given to another. */
import { type Application, getSources } from "../../argo/api/application.ts";
import { advanceProgress, listBranches, parseSourceProgress, type SourceProgress } from "../../argo/api/progress.ts";
import { isApplicationOrSet } from "../../argo/ownership.ts";
import type { PruneHold } from "../../argo/prune-hold.ts";
import { type ComparisonResult, isPrunable, type LastComparison } from "../../argo/status/comparison.ts";
import type { ObjectRef } from "../../core/identity.ts";
import { SECOND } from "../../core/units.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { ApplicationIndex } from "../runtime/application-index.ts";

/** How long a sync waits for the others. After that it ends, and leaves the prune to a later one. */
const PATIENCE = 30 * SECOND;

/** The Application's progress after a comparison or, without one, after its spec has been refused. */
export function computeProgress(
  application: Application,
  last: LastComparison | undefined,
  now: number,
): SourceProgress {
  const objects = last?.error ? undefined : last?.comparison?.objects;
  // What an Application would declare is not known until it exists.
  const lacksChild = objects?.some(({ ref, isMissing }) => isMissing && isApplicationOrSet(ref));
  return advanceProgress(parseSourceProgress(application), {
    ...(last?.tried ?? { commits: listBranches(getSources(application.spec)), time: now }),
    isBroken: !objects || lacksChild === true,
    hasUndeclared: objects?.some(isPrunable),
  });
}

/** Says what holds up the prune of each object, by what the others have published at this moment. */
export function findPruneHolds(
  application: Application,
  index: ApplicationIndex,
  progress = parseSourceProgress(application),
): (ref?: ObjectRef) => PruneHold[] {
  return index.findPruneHolds(application, { ...progress, commits: listBranches(getSources(application.spec)) });
}

const findLasting = (holds: readonly PruneHold[]): PruneHold | undefined => holds.find(({ isPending }) => !isPending);

/** The comparison, with the objects that are held for longer than a sync would wait marked as kept. */
export function withHeldPrunes(comparison: ComparisonResult, holds: (ref: ObjectRef) => PruneHold[]): ComparisonResult {
  const objects = comparison.objects.map((each) =>
    isPrunable(each) ? { ...each, kept: findLasting(holds(each.ref))?.reason } : each,
  );
  return { ...comparison, objects };
}

/** Creates a sync's wait for the others. All its prunes share each look at them. */
export function createHandoverWait(
  getApplication: () => Application,
  index: ApplicationIndex,
): NonNullable<SyncTarget["awaitHandover"]> {
  let holds: ReturnType<typeof findPruneHolds> | undefined;
  let patience: AbortSignal | undefined;
  const findHolds = (ref: ObjectRef): PruneHold[] => {
    if (!holds) setImmediate(() => (holds = undefined));
    holds ??= findPruneHolds(getApplication(), index);
    return holds(ref);
  };
  return async (ref, onWait, signal) => {
    for (;;) {
      const all = findHolds(ref);
      const hold = findLasting(all) ?? all[0];
      if (!hold?.isPending || patience?.aborted) return hold?.reason;
      onWait(hold.reason);
      patience ??= AbortSignal.timeout(PATIENCE);
      await index.waitForChange([signal, patience]);
      signal.throwIfAborted();
    }
  };
}
