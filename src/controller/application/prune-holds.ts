/** Keeps an Application from pruning what the same commit may have given to another. */

import { type Application, getSources } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { advanceProgress, listBranches, parseSourceProgress, type SourceProgress } from "../../argo/api/progress.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { isApplicationOrSet, isDeclaredBy } from "../../argo/ownership.ts";
import type { PruneHold } from "../../argo/prune-hold.ts";
import { type ComparisonResult, isPrunable, type LastComparison } from "../../argo/status/comparison.ts";
import { formatApp } from "../../core/app.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { SECOND } from "../../core/units.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { describeHandover } from "../../engine/tasks/prune-guards.ts";
import type { ManifestResponse } from "../../source/generate.ts";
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

/** Holds what a file still declares that is left out unasked, such as one in a linked folder. */
function findUnreadHold({ unread = [] }: ManifestResponse, ref: ObjectRef): PruneHold[] {
  const isUnread = unread.some(
    (each) => toKey({ ...each, namespace: ref.namespace && (each.namespace ?? ref.namespace) }) === toKey(ref),
  );
  return isUnread ? [{ reason: "a file that is left out declares it", isPending: false }] : [];
}

const findLasting = (holds: readonly PruneHold[]): PruneHold | undefined => holds.find(({ isPending }) => !isPending);

/** The comparison, with the objects that are held for longer than a sync would wait marked as kept. */
export function withHeldPrunes(comparison: ComparisonResult, holds: (ref: ObjectRef) => PruneHold[]): ComparisonResult {
  const objects = comparison.objects.map((each) =>
    isPrunable(each)
      ? { ...each, kept: findLasting([...findUnreadHold(comparison.desired, each.ref), ...holds(each.ref)])?.reason }
      : each,
  );
  return { ...comparison, objects };
}

type HandoverWait = NonNullable<SyncTarget["awaitHandover"]>;

/** Looks at the others once for all the objects that ask before the next change. */
function shareLooks(getApplication: () => Application, index: ApplicationIndex): (ref?: ObjectRef) => PruneHold[] {
  let last: { readonly version: number; readonly holds: (ref?: ObjectRef) => PruneHold[] } | undefined;
  return (ref) => {
    if (last?.version !== index.version)
      last = { version: index.version, holds: findPruneHolds(getApplication(), index) };
    return last.holds(ref);
  };
}

/** What an Application's own later commits have against an automated prune. They may have moved the object back. */
function findOwnHold(application: Application, ref: ObjectRef, index: ApplicationIndex): PruneHold[] {
  const { commits = [], broken } = parseSourceProgress(application) ?? {};
  if (commits.some((commit) => commit.id && commit.id !== (index.resolve(commit) ?? commit.id)))
    return [{ reason: "a later commit has yet to be compared", isPending: true }];
  const isUnknown = broken !== undefined && parseApplicationStatus(application.status).sync?.status === "Unknown";
  return isUnknown || isDeclaredBy(application, ref)
    ? [{ reason: "a later commit may declare it", isPending: false }]
    : [];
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
  const findHolds = shareLooks(getApplication, index);
  let patience: AbortSignal | undefined;
  return async (ref, onWait, signal) => {
    for (;;) {
      const own = isAutomated ? findOwnHold(getApplication(), ref, index) : [];
      const holds = [...findUnreadHold(desired, ref), ...own, ...findHolds(ref)];
      const hold = findLasting(holds) ?? holds[0];
      if (!hold) return describeNextOwner(getApplication(), ref, index);
      if (!hold.isPending || patience?.aborted) return hold.reason;
      onWait(hold.reason);
      patience ??= AbortSignal.timeout(PATIENCE);
      await index.waitForChange([signal, patience]);
      signal.throwIfAborted();
    }
  };
}

type DeletionHandoverWait = (
  ref: ObjectRef | undefined,
  onWait: (reason: string) => void,
  signal: AbortSignal,
) => Promise<string | undefined>;

/**
 * Creates the wait of a deletion, for one object or for all. No later run could make up for it, so it has no limit. But
 * only where a commit has dropped the Application does it wait for one that is broken or paused.
 */
export function createDeletionHandoverWait(
  getApplication: () => Application,
  index: ApplicationIndex,
): DeletionHandoverWait {
  const findHolds = shareLooks(getApplication, index);
  return async (ref: ObjectRef | undefined, onWait: (reason: string) => void, signal: AbortSignal) => {
    for (;;) {
      const hold = findHolds(ref).find(({ isPending }) => isPending || index.isObsolete(getApplication()));
      if (!hold) return ref && describeNextOwner(getApplication(), ref, index);
      onWait(hold.reason);
      await index.waitForChange([signal]);
      signal.throwIfAborted();
    }
  };
}
