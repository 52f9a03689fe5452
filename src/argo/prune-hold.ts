/**
 * When a prune must wait. One commit can move an object from one Application to another, and each notices that commit
 * in its own time. So an object goes only once everyone who could have gained it has said what they now declare.
 */
import { toRepoIdentity } from "../source/url.ts";
import type { SourceCommit, SourceProgress } from "./api/progress.ts";

/** Another Application or set. It may declare an object itself, or make an Application that does. */
export interface PotentialOwner extends Pick<SourceProgress, "commits" | "broken"> {
  /**
   * - `unobserved`: its present spec has yet to be tried.
   * - `paused`: nothing reconciles it.
   * - `applying`: its operation has Applications or sets yet to write.
   */
  readonly state?: "unobserved" | "paused" | "applying";
}

export interface PruneHold {
  /** Why the object stays, as a clause. */
  readonly reason: string;
  /** Whether the next comparison of the other ends it, so that it is worth waiting for. */
  readonly isPending: boolean;
}

/** What a revision means by the latest poll of its repository. */
export type CommitResolver = (commit: SourceCommit) => string | undefined;

/** Whether another was broken while the objects were still declared, so that it is not their move that broke it. */
function wasBrokenBefore(
  { ids, time }: NonNullable<PotentialOwner["broken"]>,
  { declared, undeclaredAt = Number.POSITIVE_INFINITY }: SourceProgress,
  latest: readonly string[],
): boolean {
  // Without a commit it is its spec, its project or its credentials that are at fault.
  if (ids.length === 0) return time < undeclaredAt;
  // With no earlier commit, it is an edit of a spec that has dropped the objects.
  const earlier = declared?.ids.filter((id) => !latest.includes(id)) ?? [];
  if (earlier.some((id) => ids.includes(id))) return true;
  const brokeAtLatest = latest.some((id) => ids.includes(id));
  return declared ? time < declared.time && !(brokeAtLatest && earlier.length > 0) : !brokeAtLatest;
}

/**
 * Creates the test of whether another holds up the prunes of the Application or set whose progress is `own`. It gives
 * what follows the other's name in a sentence. `isParent` says that the other declares the one that is to prune.
 */
export function createHoldTest(
  own: SourceProgress,
  resolve: CommitResolver,
): (owner: PotentialOwner, isParent: boolean) => PruneHold | undefined {
  const toHead = (commit: SourceCommit): string => `${toRepoIdentity(commit.repoURL)} ${resolve(commit)}`;
  const latest = own.commits.flatMap((commit) => resolve(commit) ?? []);
  const heads = new Set(own.commits.filter(resolve).map(toHead));
  return ({ state, commits, broken }: PotentialOwner, isParent: boolean): PruneHold | undefined => {
    if (state === "unobserved") return { reason: "has yet to be compared", isPending: true };
    const shared = commits.filter((commit) => heads.has(toHead(commit)));
    if (state === "applying" && (shared.length > 0 || isParent))
      return { reason: "is still applying its Applications", isPending: false };
    if (shared.length === 0) return undefined;
    if (state === "paused") return { reason: "is paused", isPending: false };
    if (broken && !wasBrokenBefore(broken, own, latest))
      return { reason: "has been broken since that change", isPending: false };
    const behind = shared.find((commit) => commit.id !== undefined && commit.id !== resolve(commit));
    return behind && { reason: `has yet to be compared at ${resolve(behind)?.slice(0, 7)}`, isPending: true };
  };
}
