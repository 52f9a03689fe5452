/** Which commits an Application or a set has seen, and what those mean to someone who waits for one commit. */

import { FairleadError } from "../../core/errors.ts";
import { parseTagRange } from "../../core/revision.ts";
import type { Ancestry, AncestryQuery } from "../../source/fetch/git/ancestry.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import { toRepoIdentity } from "../../source/url.ts";
import { getRevisions, getSources } from "../api/application.ts";
import { isSameBranch, listTargetRevisions, parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { isApplication } from "../handover/member.ts";
import { isRunByFairlead } from "../status/summary.ts";
import { createWaitState, type WaitState } from "../status/wait-state.ts";
import type { TreeObject } from "./tree.ts";

/** The commit that is awaited, and what Git has said of it so far. */
export interface AwaitedCommit {
  /** In lower case. It may be short. */
  readonly id: string;
  /** The identities of the repositories that are known to have it. */
  readonly repositories: ReadonlySet<string>;
  /** Undefined until Git has answered. */
  findAncestry(query: AncestryQuery): Ancestry | undefined;
}

/** How the sources of one Application or set stand to the awaited commit. */
export interface CommitAssessment {
  /** Why its status says nothing of that commit, if it does not. */
  readonly obstacle?: WaitState;
  /** Whether a refresh would bring it to the commit. */
  readonly isBehind?: boolean;
  /** The commits that it has seen, and that are the awaited one or descend from it. */
  readonly reached: readonly string[];
}

export const shortenCommit = (id: string): string => id.slice(0, 7);

/** Checks a commit's ID. With fewer than Git's seven digits, another commit might well start the same. */
export function parseCommitId(text: string): string {
  if (typeof text === "string" && /^[\da-f]{7,40}$/i.test(text)) return text.toLowerCase();
  const advice = "give a commit's SHA, or at least its first 7 digits, as `git rev-parse HEAD` prints it";
  throw new FairleadError("input", `The revision cannot be ${JSON.stringify(text)}: ${advice}.`);
}

/** Its Git sources, each with the commit that it was last compared with or generated from, if it says. */
export function listSeenCommits(object: TreeObject): SourceCommit[] {
  if (!isApplication(object)) return parseSourceProgress(object)?.commits ?? [];
  const compared = getRevisions(object.status?.sync);
  // A status has no revision where the render failed, but Fairlead's controller notes what it tried.
  const findTried = (source: SourceCommit): string | undefined =>
    isRunByFairlead(object)
      ? parseSourceProgress(object)?.commits.find((each) => isSameBranch(each, source))?.id
      : undefined;
  return getSources(object.spec).flatMap((source, index) =>
    listTargetRevisions([source]).map((each) => {
      const id = compared[index] ?? "";
      return { ...each, id: FULL_COMMIT.test(id) ? id : findTried(each) };
    }),
  );
}

function describeObstacle(
  { repoURL, revision, id }: AncestryQuery,
  ancestry: Ancestry | undefined,
  commit: AwaitedCommit,
): WaitState | undefined {
  const [seen, wanted] = [shortenCommit(id), shortenCommit(commit.id)];
  if (!ancestry) return createWaitState("waiting", `git to tell whether ${seen} descends from ${wanted}`);
  if (ancestry.type === "behind") return createWaitState("waiting", `it to see ${wanted} (it is at ${seen})`);
  if (!commit.repositories.has(toRepoIdentity(repoURL))) return undefined;
  if (ancestry.type === "off-branch") {
    return createWaitState(
      "failed",
      `follows ${revision} of ${repoURL}, which does not contain ${wanted}`,
      `It is at ${seen}. The commit has not been merged into that branch, or a force-push has removed it.`,
    );
  }
  if (ancestry.type !== "unknown") return undefined;
  const advice = "Run this in a clone that has both commits, or let git read that repository.";
  return createWaitState("failed", `is at ${seen}, which may or may not contain ${wanted}`, ancestry.reason, advice);
}

/** Whether a source may have to reach the commit. Until one repository is known to have that, any may be the one. */
function isConcerned({ repoURL, revision }: SourceCommit, { repositories }: AwaitedCommit): boolean {
  if (repositories.size === 0) return true;
  return repositories.has(toRepoIdentity(repoURL)) && !FULL_COMMIT.test(revision) && !parseTagRange(revision);
}

/** Assesses the sources of an object whose status is current, and from after a refresh. */
export function assessCommits(object: TreeObject, state: WaitState, commit: AwaitedCommit): CommitAssessment {
  const sources = listSeenCommits(object).filter((each) => isConcerned(each, commit));
  const answers = sources.flatMap(({ id, ...source }) => {
    if (!id) return [];
    const query = { ...source, id };
    const ancestry = commit.findAncestry(query);
    const obstacle = describeObstacle(query, ancestry, commit);
    // A set answers a refresh a moment before it notes the commits, so what cannot be told now may soon be plain.
    if (obstacle && ancestry?.type === "unknown" && !isApplication(object)) {
      const awaited = `it to see ${shortenCommit(commit.id)} (it ${obstacle.summary})`;
      return { id, type: undefined, obstacle: createWaitState("waiting", awaited, obstacle.cause) };
    }
    return { id, type: ancestry?.type, obstacle };
  });
  const obstacles = answers.flatMap(({ obstacle }) => obstacle ?? []);
  if (answers.length < sources.length && (state.state === "succeeded" || state.state === "suspended"))
    obstacles.push(createWaitState("waiting", "a status that names its commit"));
  return {
    obstacle: obstacles.find((each) => each.state === "failed") ?? obstacles[0],
    isBehind: answers.some(({ type }) => type === "behind"),
    reached: answers.flatMap(({ id, type }) => (type === "contains" ? id : [])),
  };
}
