/** Decides whether a wait for several Applications has ended, and words the result. */

import { truncateList } from "../../core/errors.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import { formatCount } from "../../core/wording.ts";
import { isRunning } from "../api/operation.ts";
import { isApplication } from "../handover/member.ts";
import type { NodeAssessment } from "./assess.ts";
import { listSeenCommits, shortenCommit } from "./commits.ts";
import { formatTreeRef, listAncestors } from "./tree.ts";

/** How long a failure from before the commit gets to clear, once every other Application has settled. */
export const RECOVERY_GRACE = 15 * SECOND;
const MAX_EXPLAINED = 5;

export interface TreeWaitInput {
  readonly assessments: readonly NodeAssessment[];
  /** How long the wait has lasted, in milliseconds. */
  readonly elapsed: number;
  readonly timeout: number;
  readonly failedPhaseRetryLimit: number;
  readonly recursive?: boolean;
  readonly commit?: {
    readonly id: string;
    /** Whether any repository is known to have it. */
    readonly isFound: boolean;
    /** Why Git could not read some repositories. */
    readonly errors: readonly string[];
  };
}

/** When each node's unbroken run of failing checks began, by its title. */
export type FailingSince = ReadonlyMap<string, number>;

export interface TreeWaitEnd {
  readonly outcome: "succeeded" | "suspended" | "failed" | "timed-out" | "deleted";
  readonly message: string;
  /** The nodes that the message explains. */
  readonly culprits: readonly NodeAssessment[];
}

const isApplicationNode = ({ node }: NodeAssessment): boolean => node.ref.kind === "Application";

/** A node's state as a sentence that says where it is in the tree, and then its cause. */
function describeNode({ node, state, summary, cause }: NodeAssessment): string {
  const path = listAncestors(node).map(({ ref }) => ref.name);
  const title = `${formatTreeRef(node.ref)}${path.length > 0 ? ` (below ${path.reverse().join(" > ")})` : ""}`;
  const lines = (cause?.split("\n") ?? []).map((line) => `  ${line}`);
  return [`${title} ${state === "waiting" ? "is waiting for " : ""}${summary}.`, ...lines].join("\n");
}

/** Explains the first few, and names the rest. */
export function describeNodes(all: readonly NodeAssessment[]): string[] {
  const rest = all.slice(MAX_EXPLAINED).map(({ node }) => node.ref.name);
  const others = rest.length > 0 ? [`The others are ${truncateList(rest, 20).join(", ")}.`] : [];
  return [...all.slice(0, MAX_EXPLAINED).map(describeNode), ...others];
}

/** The nodes that have not succeeded by their own doing, the failures first. */
export function listUnsettled(assessments: readonly NodeAssessment[]): NodeAssessment[] {
  const own = assessments.filter(({ isHeld }) => !isHeld);
  return ["failed", "failing", "waiting", "suspended"].flatMap((state) => own.filter((each) => each.state === state));
}

function endWait(outcome: TreeWaitEnd["outcome"], headline: string, nodes: readonly NodeAssessment[]): TreeWaitEnd {
  const message = [headline, ...describeNodes(nodes)].join("\n");
  return { outcome, message, culprits: nodes.slice(0, MAX_EXPLAINED) };
}

function formatCounts(nodes: readonly NodeAssessment[]): string {
  const applications = nodes.filter(isApplicationNode).length;
  const sets = nodes.length - applications;
  const parts = [
    applications > 0 && formatCount(applications, "Application"),
    sets > 0 && formatCount(sets, "ApplicationSet"),
  ];
  return parts.filter(Boolean).join(" and ");
}

/** Whether every repository that the wait will meet has been asked about. A sync may yet add children with others. */
function hasMetEveryRepository({ assessments, recursive }: TreeWaitInput): boolean {
  return assessments.every(({ isUpToDate, node: { object } }) => {
    if (!isUpToDate || !object) return false;
    if (!recursive || !isApplication(object)) return true;
    return object.status?.sync?.status === "Synced" || !isRunning(object.status?.operationState);
  });
}

function describeMissingCommit({ assessments }: TreeWaitInput, id: string, errors: readonly string[]): string {
  const sources = assessments.flatMap(({ node }) => (node.object ? listSeenCommits(node.object) : []));
  const urls = truncateList([...new Set(sources.map(({ repoURL }) => repoURL))]).join(", ");
  if (!urls) return `None of these Applications follows a Git repository, so none can run the commit ${id}.`;
  if (errors.length === 0) {
    const advice = "Check that it has been pushed, and that no force-push has removed it.";
    return `No repository of these Applications has the commit ${id}.\nLooked in ${urls}.\n${advice}`;
  }
  const advice = "Run this in a clone that has their commits, or let git read their repositories.";
  return [`No Application is at ${id}, and git cannot tell whether any descends from it.`, ...errors, advice].join(
    "\n",
  );
}

function describeSuccess({ assessments, commit }: TreeWaitInput): string {
  const applications = assessments.filter(isApplicationNode);
  const [only] = applications.length === 1 ? applications : [];
  const subject = only ? `${formatTreeRef(only.node.ref)} is` : `All ${applications.length} Applications are`;
  if (!commit) return `${subject} Synced and Healthy.`;
  const amount = applications.filter(({ hasCommit }) => hasCommit).length;
  const wanted = `${shortenCommit(commit.id)} or a descendant`;
  if (amount === applications.length) return `${subject} Synced and Healthy at ${wanted}.`;
  const rest = `${applications.length - amount} pinned, or from another repository`;
  return `${subject} Synced and Healthy: ${amount} at ${wanted}, and ${rest}.`;
}

function trackFailures(before: FailingSince, { assessments, elapsed }: TreeWaitInput): FailingSince {
  const isAnyWaiting = assessments.some(({ state, isHeld }) => state === "waiting" && !isHeld);
  const counted = assessments.filter(({ state, mayClear }) => state === "failing" && !(mayClear && isAnyWaiting));
  const titles = counted.map(({ node }) => formatTreeRef(node.ref));
  return new Map(titles.map((title) => [title, before.get(title) ?? elapsed]));
}

function findEnd(input: TreeWaitInput, failingSince: FailingSince): TreeWaitEnd | undefined {
  const { assessments, elapsed, timeout, failedPhaseRetryLimit, commit } = input;
  if (commit && !commit.isFound && hasMetEveryRepository(input))
    return endWait("failed", describeMissingCommit(input, commit.id, commit.errors), []);

  const unsettled = listUnsettled(assessments);
  const limit = failedPhaseRetryLimit < 0 ? Infinity : failedPhaseRetryLimit * SECOND;
  const hasFailed = ({ node, state, mayClear }: NodeAssessment): boolean => {
    const since = failingSince.get(formatTreeRef(node.ref));
    const patience = Math.max(limit, mayClear && assessments.length > 1 ? RECOVERY_GRACE : 0);
    return state === "failed" || (since !== undefined && elapsed - since >= patience);
  };
  const failures = unsettled.filter(({ state }) => state === "failed" || state === "failing");
  if (failures.some(hasFailed)) {
    // One that may clear is often an effect of the others.
    const causesFirst = failures.toSorted((a, b) => Number(a.mayClear ?? false) - Number(b.mayClear ?? false));
    return endWait(
      "failed",
      `${formatCounts(failures)} ${failures.length === 1 ? "has" : "have"} failed.`,
      causesFirst,
    );
  }

  const isSettled = assessments.every(({ state }) => state === "succeeded" || state === "suspended");
  if (isSettled && unsettled.length > 0)
    return endWait(
      "suspended",
      `${formatCounts(unsettled)} ${unsettled.length === 1 ? "is" : "are"} Suspended.`,
      unsettled,
    );
  if (isSettled && commit?.isFound !== false) return endWait("succeeded", describeSuccess(input), []);
  if (timeout === 0 || elapsed < timeout) return undefined;
  const sentence = `Timed out after ${formatDuration(timeout)}, waiting for ${formatCounts(unsettled)}.`;
  const unfound = commit && !commit.isFound ? ` No repository has been seen to have ${shortenCommit(commit.id)}.` : "";
  return endWait("timed-out", sentence + unfound, unsettled);
}

/** One check of a wait. It has no `end` while the wait is to go on. */
export function decideTreeWait(
  before: FailingSince,
  input: TreeWaitInput,
): { readonly end?: TreeWaitEnd; readonly failingSince: FailingSince } {
  const failingSince = trackFailures(before, input);
  return { end: findEnd(input, failingSince), failingSince };
}
