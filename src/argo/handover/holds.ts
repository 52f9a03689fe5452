/**
 * When a prune must wait. One commit can move an object from one Application to another, and each notices that commit
 * in its own time. So an object goes only once everyone who could have gained it has said what they now declare.
 */
import { toRepoIdentity } from "../../source/url.ts";
import type { SourceCommit, SourceProgress } from "../api/progress.ts";

/** Another Application or set. It may declare an object itself, or make an Application that does. */
export interface PotentialOwner extends Pick<SourceProgress, "commits" | "broken"> {
  /**
   * - `unobserved`: its present spec has yet to be tried.
   * - `paused`: nothing reconciles it.
   * - `applying`: its operation has Applications or sets yet to write.
   * - `truncated`: it declares others' objects, and more than its status can list.
   */
  readonly state?: "unobserved" | "paused" | "applying" | "truncated";
  readonly isInvalid?: boolean;
  /** Whether it has never yet said what it declares. */
  readonly isNew?: boolean;
}

export interface PruneHold {
  /** Why the object stays, as a clause. */
  readonly reason: string;
  /** Whether the next comparison of the other ends it, so that it is worth waiting for. */
  readonly isPending: boolean;
}

/** What a revision means by the latest poll of its repository. */
export type CommitResolver = (commit: SourceCommit) => string | undefined;

/** What another is to the one that is to prune, where one declares the other or a third declares both. */
export type Relation = "parent" | "child" | "sibling";

/** Whether another holds up a prune. Its reason follows the other's name. */
export type HoldTest = (other: PotentialOwner, relation?: Relation) => PruneHold | undefined;

/** The progress of the Application or set that is to prune. `isDropped` says that its own deletion is what prunes. */
export type PrunerProgress = SourceProgress & { readonly isDropped?: boolean };

/** Whether another was broken while the objects were still declared, so that it is not their move that broke it. */
function wasBrokenBefore(
  { ids, time }: NonNullable<PotentialOwner["broken"]>,
  { declared, isDropped }: PrunerProgress,
  latest: readonly string[],
): boolean {
  const earlier = declared?.ids.filter((id) => !latest.includes(id)) ?? [];
  if (earlier.some((id) => ids.includes(id))) return true;
  // If the latest commit still declared them, it is an edit of a spec that has dropped them, and only times can tell.
  const isByEdit = declared !== undefined && earlier.length === 0 && !isDropped;
  if (!isByEdit && latest.some((id) => ids.includes(id))) return false;
  return declared ? time < declared.time : ids.length > 0;
}

/** Whether the commit that dropped the objects may have made or edited a relative, and got its repository or branch wrong. */
function mayBeMisdirected(
  { broken, isNew }: PotentialOwner,
  relation: Relation | undefined,
  own: SourceProgress,
): boolean {
  if (!broken || (relation !== "child" && relation !== "sibling")) return false;
  // Their parent may have seen that commit before this sibling did.
  const since = relation === "sibling" && isNew ? own.declared?.time : own.undeclaredAt;
  return broken.time >= (since ?? Number.POSITIVE_INFINITY);
}

function mayBeSameBranch(one: SourceCommit, other: SourceCommit): boolean {
  const isSameName = one.revision === other.revision || [one.revision, other.revision].includes("HEAD");
  return isSameName && toRepoIdentity(one.repoURL) === toRepoIdentity(other.repoURL);
}

const BROKEN: PruneHold = { reason: "has been broken since that change", isPending: false };

export function createHoldTest(own: PrunerProgress, resolve: CommitResolver): HoldTest {
  const latest = own.commits.flatMap((commit) => resolve(commit) ?? []);
  const toHead = (commit: SourceCommit): string => `${toRepoIdentity(commit.repoURL)} ${resolve(commit)}`;
  const heads = new Set(own.commits.filter(resolve).map(toHead));
  const isShared = (commit: SourceCommit): boolean =>
    latest.includes(resolve(commit) ?? "") && heads.has(toHead(commit));
  const unknown = own.commits.filter((commit) => !resolve(commit));
  const mayBeShared = (theirs: SourceCommit): boolean =>
    unknown.some((ours) => !resolve(theirs) && mayBeSameBranch(ours, theirs));
  return (other, relation) => {
    const { state, commits, broken, isInvalid } = other;
    if (state === "unobserved") return { reason: "has yet to be compared", isPending: true };
    if (state === "truncated") return { reason: "has more objects than its status lists", isPending: false };
    if (commits.some(mayBeShared)) return { reason: "follows the same branch, which cannot be read", isPending: false };
    const shared = commits.filter(isShared);
    if (state === "applying" && (shared.length > 0 || relation === "parent"))
      return { reason: "is still applying its Applications", isPending: false };
    if (shared.length === 0) return mayBeMisdirected(other, relation, own) ? BROKEN : undefined;
    if (state === "paused") return { reason: "is paused", isPending: false };
    // No commit mends an invalid spec, so it is enough that it was so when the objects were found to have gone.
    const wasInvalid = isInvalid && broken && broken.time < (own.undeclaredAt ?? Number.POSITIVE_INFINITY);
    if (broken && !wasInvalid && !wasBrokenBefore(broken, own, latest)) return BROKEN;
    const behind = shared.find((commit) => commit.id !== undefined && commit.id !== resolve(commit));
    return behind && { reason: `has yet to be compared at ${resolve(behind)?.slice(0, 7)}`, isPending: true };
  };
}

export function findLasting<T extends PruneHold>(holds: readonly T[]): T | undefined {
  return holds.find(({ isPending }) => !isPending);
}
