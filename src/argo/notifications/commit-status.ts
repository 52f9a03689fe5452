/** Decides what the commits that change an Application are told: pending, and then success or the cause. */
import { toDigest } from "../../core/json.ts";
import type { Application } from "../api/application.ts";
import { isAutomated, isRunning } from "../api/operation.ts";
import { parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { formatRevisions, parseRolloutState } from "../api/rollout.ts";
import { splitMessage } from "../status/cause.ts";
import type { LastComparison } from "../status/comparison.ts";
import { findReportedCause } from "../status/summary.ts";
import { assessWaitState } from "../status/wait-state.ts";
import { formatMessage } from "../status/wording.ts";
import type { CommitState, NotificationState, QueuedCommitStatus, TrackedChange } from "./state.ts";

export interface CommitStatusInput {
  /** The Application as it is stored, and as it is about to be. */
  readonly before: Application;
  readonly application: Application;
  readonly last: LastComparison;
  /** Whether a repository takes statuses. */
  isEnabled(repoURL: string): boolean;
  readonly now: number;
}

const LONGEST_DESCRIPTION = 500;

/** GitHub shows 140 characters, so the reason's code and the name of a pod make room for the cause. */
function toCommitState(state: CommitState["state"], text: string): CommitState {
  const [headline = ""] = splitMessage(text.replace(/^[A-Z]\w+: /, "").replace(/(?<=: )Pod\/\S+/, "a pod"));
  return { state, description: formatMessage(headline, LONGEST_DESCRIPTION) };
}

/** How far the latest manifests have come. A text that is pending names no detail, so that it is seldom posted. */
function assessChange({ application, last }: CommitStatusInput): CommitState {
  const { state, summary, cause } = assessWaitState(application);
  const { passed, held } = parseRolloutState(application) ?? {};
  const { operationState, health, conditions = [] } = application.status ?? {};
  if (state === "failing" || state === "failed") return toCommitState("failure", cause ?? `It ${summary}.`);
  if (application.operation || isRunning(operationState)) return toCommitState("pending", "It is syncing.");
  // An app that does not prune stays OutOfSync, though all that the commit declares is running.
  const isRunningIt = passed?.isCurrent && passed.digest === last.comparison?.digest;
  if (state === "succeeded" || isRunningIt) return toCommitState("success", "It is deployed and Healthy.");
  if (held?.hasChanges) return toCommitState("pending", `It waits for ${held.awaited}.`);
  if (state === "suspended") return toCommitState("pending", `It ${summary}.`);
  const refusal = conditions.find(({ type }) => type.endsWith("Error"));
  if (refusal) return toCommitState("failure", refusal.message);
  if (!isAutomated(application) && application.status?.sync?.status === "OutOfSync")
    return toCommitState("pending", "It waits for a manual sync.");
  if (health?.status === "Degraded")
    return toCommitState("failure", findReportedCause(application) ?? "It is Degraded.");
  return toCommitState("pending", "It waits for its sync to start, or to be Healthy.");
}

function listMoved({ before, last }: CommitStatusInput): SourceCommit[] {
  const seen = new Set(parseSourceProgress(before)?.commits.map(({ id }) => id));
  return last.tried.commits.filter(({ id }) => !seen.has(id));
}

/** Whether the last comparison says nothing of any commit: something does not answer, or has broken with no change. */
function isInconclusive(input: CommitStatusInput, tracked: TrackedChange | undefined): boolean {
  const { tried, error, awaitsValues, isOutage, specHash } = input.last;
  if (tried.commits.some(({ id }) => !id) || awaitsValues || isOutage) return true;
  return error !== undefined && specHash === tracked?.specHash && listMoved(input).length === 0;
}

/** The change that the last comparison shows. In a repository of many apps, most commits leave it as it was. */
function findChange(input: CommitStatusInput, tracked: TrackedChange | undefined): TrackedChange | undefined {
  const { before, application, last, isEnabled } = input;
  const enabled = last.tried.commits.filter(({ repoURL }) => isEnabled(repoURL));
  if (enabled.length === 0) return undefined;
  const error = last.error?.replace(/\b[\da-f]{7,64}\b/g, "");
  const digest = toDigest([last.specHash, error ?? last.comparison?.digest]).slice(0, 16);
  if (digest === tracked?.digest) return tracked;
  const isNews = tracked || !before.status?.sync || isRunning(application.status?.operationState);
  const moved = listMoved(input);
  const blamed = enabled.filter((each) => isNews && (moved.length === 0 || moved.includes(each)));
  const commits = [...new Map(blamed.map(({ repoURL, id = "" }) => [id, { repoURL, sha: id }])).values()];
  // An edit of the spec, or an error that clears, may leave the commits as they are.
  const isSame = toDigest(commits) === toDigest(tracked?.commits);
  return {
    digest,
    specHash: last.specHash,
    commits,
    reported: isSame && tracked?.reported?.state !== "success" ? tracked?.reported : undefined,
  };
}

/** What to say now, if anything. Trouble after a success is not the commit's doing, and a retry takes no failure back. */
function chooseReport(input: CommitStatusInput, { reported }: TrackedChange): CommitState | undefined {
  if (reported?.state === "success") return undefined;
  const next = assessChange(input);
  if (reported?.state === "failure") return next.state === "success" ? next : undefined;
  return next.state === reported?.state && next.description === reported.description ? undefined : next;
}

/** Queues a status for some commits. One that is still unsent is out of date once there is a newer one for its commit. */
function withStatuses(
  state: NotificationState,
  commits: TrackedChange["commits"],
  report: CommitState,
  now: number,
): NotificationState {
  const added = commits.map((commit): QueuedCommitStatus => {
    const id = toDigest([commit, report, now]).slice(0, 12);
    return { type: "commitStatus", id, time: now, ...commit, ...report };
  });
  const kept = state.outbox.filter(
    (each) => each.type !== "commitStatus" || !commits.some(({ sha }) => sha === each.sha),
  );
  return { ...state, outbox: [...kept, ...added] };
}

const listPending = ({ change }: NotificationState) => (change?.reported?.state === "pending" ? change.commits : []);

export function decideCommitStatuses(input: CommitStatusInput, state: NotificationState): NotificationState {
  const { last, now } = input;
  if (isInconclusive(input, state.change)) return state;
  const change = findChange(input, state.change);
  const overtaken = listPending(state).filter(({ sha }) => !change?.commits.some((each) => each.sha === sha));
  const successors = formatRevisions(last.tried.commits.flatMap(({ id }) => id ?? []));
  const superseded = toCommitState("superseded", `It was superseded by ${successors} before it was deployed.`);
  const closed = withStatuses(state, overtaken, superseded, now);
  const report = change?.commits.length ? chooseReport(input, change) : undefined;
  if (!change || !report) return { ...closed, change };
  return { ...withStatuses(closed, change.commits, report, now), change: { ...change, reported: report } };
}

/** Ends the wait of the commits that a deleted Application leaves pending. */
export function abandonChange(state: NotificationState, now: number): NotificationState {
  return withStatuses(state, listPending(state), toCommitState("superseded", "The Application has been deleted."), now);
}
