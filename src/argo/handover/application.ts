/** What one Application tells the others, and what its own sources have against a prune. */
import { type ObjectRef, toKey } from "../../core/identity.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import { type Application, getSources } from "../api/application.ts";
import { advanceProgress, listTargetRevisions, parseSourceProgress, type SourceProgress } from "../api/progress.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { isApplicationOrSet, isDeclaredBy } from "../ownership.ts";
import { type ComparisonResult, isPrunable, type LastComparison } from "../status/comparison.ts";
import { type CommitResolver, findLasting, type PruneHold } from "./holds.ts";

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
    ...(last?.tried ?? { commits: listTargetRevisions(getSources(application.spec)), time: now }),
    isBroken: !objects || lacksChild === true,
    // The next owner may break before it has taken the object, and must not then count as broken before.
    hasUndeclared: objects?.some((each) => isPrunable(each) || each.hasNextOwner),
  });
}

/** An Application's progress with the revisions that its spec follows now, which may not have been tried yet. */
export function withTargetRevisions({ spec }: Application, progress: SourceProgress | undefined): SourceProgress {
  return { ...progress, commits: listTargetRevisions(getSources(spec)) };
}

/** Holds what a file still declares that is left out unasked, such as one in a linked folder. */
export function findUnreadHold({ unread = [] }: ManifestResponse, ref: ObjectRef): PruneHold[] {
  const isUnread = unread.some(
    (each) => toKey({ ...each, namespace: ref.namespace && (each.namespace ?? ref.namespace) }) === toKey(ref),
  );
  return isUnread ? [{ reason: "a file that is left out declares it", isPending: false }] : [];
}

/** What an Application's own later commits have against an automated prune. They may have moved the object back. */
export function findOwnHold(application: Application, ref: ObjectRef, resolve: CommitResolver): PruneHold[] {
  const { commits = [], broken } = parseSourceProgress(application) ?? {};
  if (commits.some((commit) => commit.id && commit.id !== (resolve(commit) ?? commit.id)))
    return [{ reason: "a later commit has yet to be compared", isPending: true }];
  const isUnknown = broken !== undefined && parseApplicationStatus(application.status).sync?.status === "Unknown";
  return isUnknown || isDeclaredBy(application, ref)
    ? [{ reason: "a later commit may declare it", isPending: false }]
    : [];
}

/** The comparison, with the objects that are held for longer than a sync would wait marked as kept. */
export function withHeldPrunes(comparison: ComparisonResult, holds: (ref: ObjectRef) => PruneHold[]): ComparisonResult {
  const objects = comparison.objects.map((each) =>
    isPrunable(each)
      ? { ...each, kept: findLasting([...findUnreadHold(comparison.desired, each.ref), ...holds(each.ref)])?.reason }
      : each,
  );
  return { ...comparison, objects };
}
