/** Makes a sync or a deletion wait until it is known whether another Application has gained what it would prune. */
import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { parseSourceProgress } from "../../argo/api/progress.ts";
import { findOwnHold, findUnreadHold, withTargetRevisions } from "../../argo/handover/application.ts";
import { findLasting, type PruneHold } from "../../argo/handover/holds.ts";
import { formatApp } from "../../core/app.ts";
import type { ObjectRef } from "../../core/identity.ts";
import { SECOND } from "../../core/units.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { describeHandover } from "../../engine/tasks/prune-guards.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { ApplicationIndex } from "../runtime/application-index.ts";

/** How long a sync waits for the others. After that it ends, and leaves the prune to a later one. */
const HANDOVER_TIMEOUT = 30 * SECOND;

/** How often a sync says anew for whom it waits. In a large fleet that is another one all the time, and each is a write. */
const REASON_INTERVAL = 5 * SECOND;

type HandoverWait = NonNullable<SyncTarget["awaitHandover"]>;

/** Looks at the others once for all the objects that ask before the next change. */
function memoizeHolds(
  getApplication: () => Application,
  index: ApplicationIndex,
  isDropped = false,
): (ref: ObjectRef) => PruneHold[] {
  let last: { readonly version: number; readonly holds: (ref: ObjectRef) => PruneHold[] } | undefined;
  return (ref) => {
    if (last?.version !== index.version) {
      const application = getApplication();
      const progress = withTargetRevisions(application, parseSourceProgress(application));
      last = { version: index.version, holds: index.findPruneHolds(application, { ...progress, isDropped }) };
    }
    return last.holds(ref);
  };
}

/** Asks who declares an object in the very turn in which everyone is known to have spoken. */
function describeNextOwner(application: Application, ref: ObjectRef, index: ApplicationIndex): string | undefined {
  const next = index.ownership.findNextOwner(ref, formatApp(toApp(application)));
  return next && describeHandover(next);
}

/** Creates a sync's wait before each prune. */
export function createSyncHandoverWait(
  getApplication: () => Application,
  index: ApplicationIndex,
  { desired, isAutomated }: { readonly desired: ManifestResponse; readonly isAutomated: boolean },
): HandoverWait {
  const findHolds = memoizeHolds(getApplication, index);
  let timeout: AbortSignal | undefined;
  return async (ref, onWait, signal) => {
    for (let shownAt = Number.NEGATIVE_INFINITY; ; ) {
      const own = isAutomated ? findOwnHold(getApplication(), ref, index.resolve) : [];
      const holds = [...findUnreadHold(desired, ref), ...own, ...findHolds(ref)];
      const hold = findLasting(holds) ?? holds[0];
      if (!hold) return describeNextOwner(getApplication(), ref, index);
      if (!hold.isPending || timeout?.aborted) return hold.reason;
      if (performance.now() - shownAt > REASON_INTERVAL) {
        shownAt = performance.now();
        onWait(hold.reason);
      }
      timeout ??= AbortSignal.timeout(HANDOVER_TIMEOUT);
      await index.waitForChange([signal, timeout]);
      signal.throwIfAborted();
    }
  };
}

/**
 * Creates a deletion's wait before each object. No later run could make up for it, so it has no limit. But only where a
 * set or a parent has dropped the Application does it wait for one that is broken or paused.
 */
export function createDeletionHandoverWait(
  getApplication: () => Application,
  index: ApplicationIndex,
  isDropped: boolean,
): HandoverWait {
  const findHolds = memoizeHolds(getApplication, index, isDropped);
  return async (ref, onWait, signal) => {
    for (;;) {
      const hold = findHolds(ref).find(({ isPending }) => isPending || isDropped);
      if (!hold) return describeNextOwner(getApplication(), ref, index);
      onWait(hold.reason);
      await index.waitForChange([signal]);
      signal.throwIfAborted();
    }
  };
}
