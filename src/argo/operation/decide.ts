/** What to do in each state of an operation. A decision follows from its input alone, so any replica would make it. */
import { computeNextAttempt, recordAttempt } from "../../core/backoff.ts";
import { truncateList } from "../../core/errors.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { findEarliest } from "../../health/finding.ts";
import type { OperationState } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { hasFailed, hasRetriesLeft, isRollback } from "../api/operation.ts";
import {
  decideAutomatedSync,
  decideDriftCorrection,
  findFailedResources,
  findUndone,
  mayBeUndone,
} from "./automation.ts";
import { computeRetryDelay, RESUME_BACKOFF } from "./backoff.ts";
import { type Decision, isCompared, type ReconcileInput } from "./decision.ts";
import { healToDeployed } from "./heal.ts";
import { decideAtGate } from "./manual-gate.ts";
import { isForCurrentInputs } from "./request.ts";
import { findSyncRestriction, getWindowState } from "./restrictions.ts";
import { decideRollback } from "./rollback.ts";
import {
  classify,
  endOperation,
  getDeadline,
  type LifecycleState,
  SUPERSEDED,
  startOperation,
  TERMINATED,
  TIMED_OUT,
} from "./state.ts";

const VERIFYING = "All is applied. Waiting for the cluster and the sources to be compared again.";
const UNCOMPARED = "It cannot be compared with what it runs, so it was not rolled back. See its conditions.";

export function decide(input: ReconcileInput): Decision {
  const decision = decideIn(classify(input), input);
  const { request, state } = decision;
  if (!request || !state) return decision;
  // An open operation must notice when its window closes and when its time is up.
  const { changesAt } = getWindowState(input, request, Date.parse(state.startedAt));
  const limits = [changesAt, getDeadline(input.resolved, state)].filter((time = 0) => time > input.now);
  return limits.length > 0 ? { ...decision, wakeAt: findEarliest([decision.wakeAt, ...limits]) } : decision;
}

function decideIn(current: LifecycleState, input: ReconcileInput): Decision {
  const { request, now } = input;
  switch (current.type) {
    case "Idle":
      return decideIdle(input);
    case "Requested":
      return decideStart(input);
    case "Running":
      return { request, state: current.state, keepsRun: true };
    case "Stopping":
      return { request, state: current.state, keepsRun: true, effect: { type: "interrupt", why: current.why } };
    case "Resumable":
      return decideResume(input, current.state);
    case "Verifying":
      return { request, state: { ...current.state, message: VERIFYING }, keepsRun: true };
    case "AwaitingComparison":
      return { request, state: current.state, keepsRun: current.keepsRun };
    case "Suspended":
      return awaitUser(input, current.state);
    case "AwaitingApproval":
      return awaitUser(input, { ...current.state, message: describeApproval(current.prunes) });
    case "Succeeded":
      return { request: current.next, state: endOperation(current.state, "Succeeded", current.message, now) };
    case "Failed":
      return decideFailure(input, current);
    case "RetryWait":
      return decideRetry(input, current.state);
    case "Terminated":
      return { state: endOperation(current.state, "Failed", TERMINATED, now) };
    case "TimedOut":
      return {
        state: hasFailed(current.state) ? current.state : endOperation(current.state, "Failed", TIMED_OUT, now),
      };
    case "Superseded":
      return supersede(input, current.state);
  }
}

function decideIdle(input: ReconcileInput): Decision {
  const rollback = decideRollback(input);
  if (rollback) return rollback;
  if (isCompared(input) && input.resolved.automated) return decideAutomatedSync(input);
  return { ...healToDeployed(input), state: input.status.operationState };
}

function decideStart(input: ReconcileInput): Decision {
  const { request = {}, problem, now, task, status } = input;
  // A rollback must know what it undoes, to keep that from coming back.
  const awaitsComparison = isRollback(request) && !problem && !input.isFresh;
  if (task === "running" || awaitsComparison) return { request, state: status.operationState };
  const state = startOperation(request, now);
  if (problem) return { state: endOperation(state, "Error", problem, now) };
  const closed = findSyncRestriction(input, request);
  if (closed) return { state: endOperation(state, "Failed", closed.message, now) };
  if (isRollback(request) && !input.comparison && !input.deployed)
    return { state: endOperation(state, "Error", UNCOMPARED, now) };
  return decideAtGate(input, state) ?? { request, state, effect: { type: "startRun", isNew: true } };
}

function decideResume(input: ReconcileInput, state: OperationState): Decision {
  const { request, now, backoff, task } = input;
  const closed = findSyncRestriction(input, state.operation, state);
  if (closed) return { request, state: { ...state, message: closed.message }, wakeAt: closed.until };
  const atGate = decideAtGate(input, state);
  if (atGate) return atGate;
  if (task === "running") return { request, state };
  const wakeAt = computeNextAttempt(backoff.resumptions, RESUME_BACKOFF);
  if (wakeAt > now) return { request, state, wakeAt };
  const resumptions = recordAttempt(backoff.resumptions, RESUME_BACKOFF, now);
  return { request, state, effect: { type: "startRun", isNew: false }, backoff: { ...backoff, resumptions } };
}

/** Keeps the operation open until a person acts. Drift is corrected meanwhile, as that may take days. */
function awaitUser(input: ReconcileInput, state: OperationState): Decision {
  const correction = isCompared(input) ? decideDriftCorrection(input) : healToDeployed(input);
  return { ...correction, request: input.request, state, keepsRun: true };
}

function describeApproval(prunes: readonly string[]): string {
  const advice = `Set the annotation ${ANNOTATIONS.deletionApproved} to the present time.`;
  return `Waiting for confirmation to prune ${truncateList(prunes).join(", ")}. ${advice}`;
}

/** Shows the failure at once, even where the request stays for a retry. */
function decideFailure(
  { request, resolved, now }: ReconcileInput,
  failure: LifecycleState & { type: "Failed" },
): Decision {
  const state = endOperation(failure.state, failure.phase, failure.message, now);
  const isByDefault = state.operation.initiatedBy?.automated && !resolved?.spec.syncPolicy?.retry;
  const isInTime = computeRetryTime(state) < (getDeadline(resolved, state) ?? Number.POSITIVE_INFINITY);
  const isFinal =
    isByDefault && (isUnhealthyOnly(state) || (resolved?.rollsBackOnFailure && failure.phase === "Failed"));
  if (!hasRetriesLeft(state.operation, state) || !isInTime || isFinal) return { state };
  const next = `Retry ${(state.retryCount ?? 0) + 1} is due at ${formatTimestamp(computeRetryTime(state))}.`;
  return { request, state: { ...state, message: `${failure.message}\n${next}` } };
}

/** Whether all that failed was written, and is no hook. Applying it again would change nothing. */
function isUnhealthyOnly(state: OperationState): boolean {
  const failed = findFailedResources(state);
  return failed.length > 0 && failed.every(({ hookType, status }) => !hookType && status !== "SyncFailed");
}

function decideRetry(input: ReconcileInput, state: OperationState): Decision {
  const { request, now, problem, task } = input;
  const { operation, startedAt, retryCount = 0 } = state;
  const automated = isCompared(input) && input.resolved.automated ? input : undefined;
  if (automated && !isForCurrentInputs(state, automated.resolved, automated.comparison))
    return decideAutomatedSync(automated);
  if (automated && operation.initiatedBy?.automated && findUndone(automated, state).length > 0)
    return decideAutomatedSync(automated);
  if (automated && mayBeUndone(automated)) return { request, state };
  const wakeAt = computeRetryTime(state);
  const closed = findSyncRestriction(input, operation, state);
  if (wakeAt > now || closed || problem || task === "running") {
    const meanwhile = automated && !closed ? decideAutomatedSync(automated) : healToDeployed(input);
    const next = findEarliest([wakeAt > now ? wakeAt : closed?.until, meanwhile.wakeAt]);
    // Where the cause clears first, the operation that resumes takes the place of the retry.
    return meanwhile.request ? meanwhile : { ...meanwhile, request, state, wakeAt: next };
  }
  // A later revision may not have passed the gate.
  const pinned = state.syncResult ?? { revision: operation.sync?.revision ?? "", revisions: operation.sync?.revisions };
  const syncResult = operation.retry?.refresh ? input.gate && pinned : state.syncResult;
  const retry = { ...startOperation(operation, now), startedAt, retryCount: retryCount + 1, syncResult };
  return { request, state: retry, effect: { type: "startRun", isNew: true } };
}

/** When a failed operation is retried. A second is added, as the time of the failure has been cut to seconds. */
function computeRetryTime({ operation, retryCount = 0, finishedAt = "" }: OperationState): number {
  return (Date.parse(finishedAt) || 0) + SECOND + computeRetryDelay(operation.retry ?? {}, retryCount);
}

/** Ends the operation and starts the next in the same write, so that nobody who waits sees a failure between the two. */
function supersede(input: ReconcileInput, state: OperationState): Decision {
  const operationState = endOperation(state, "Failed", SUPERSEDED, input.now);
  return decideIdle({ ...input, request: undefined, run: undefined, status: { ...input.status, operationState } });
}
