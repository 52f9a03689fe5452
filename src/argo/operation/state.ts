/** The states of an Application's operation, and `classify`, which says which one it is in. */

import { formatRef, toKey } from "../../core/identity.ts";
import { formatTimestamp } from "../../core/units.ts";
import { isEquivalent, type Operation, type OperationPhase, type OperationState } from "../api/application.ts";
import { hasFailed, hasRetriesLeft, isRunning } from "../api/operation.ts";
import type { ResolvedApplication } from "../resolve.ts";
import { SYNC_TIMEOUT } from "../settings/parameters.ts";
import type { Interruption, ReconcileInput, RunnerState, RunResult } from "./decision.ts";
import { createResourceSelector, isForEarlierSpec } from "./request.ts";
import { findSyncRestriction } from "./restrictions.ts";

/** Argo CD's message for an operation that a person has ended. Such an operation is never resumed. */
export const TERMINATED = "Operation terminated";
export const TIMED_OUT = `${TERMINATED}, as it has taken longer than ${SYNC_TIMEOUT} allows`;
export const SUPERSEDED = "Operation superseded by a change of the sources or the spec";

/** Where an operation is in its life. `state` is its `status.operationState`, with the progress of its run. */
export type LifecycleState =
  /** No operation is open, and none that still applies is requested. */
  | { readonly type: "Idle" }
  /** An operation is requested, and has yet to start. */
  | { readonly type: "Requested" }
  | ({ readonly state: OperationState } & (
      | { readonly type: "Running" }
      /** Its run must be interrupted. */
      | { readonly type: "Stopping"; readonly why: Interruption }
      /** It is open and has no run: after a failover, a pause, a change of rights or a closed gate. */
      | { readonly type: "Resumable" }
      /** Its run has succeeded, which is reported only together with the sync and health statuses that result. */
      | { readonly type: "Verifying" }
      /** What comes next depends on a comparison that has yet to end. */
      | { readonly type: "AwaitingComparison"; readonly keepsRun: boolean }
      /** A suspended object holds up its later waves. */
      | { readonly type: "Suspended" }
      /** The objects that `prunes` names may be pruned only once a person confirms it. */
      | { readonly type: "AwaitingApproval"; readonly prunes: readonly string[] }
      /** `next` is another request that was made meanwhile. */
      | { readonly type: "Succeeded"; readonly message: string; readonly next?: Operation }
      | { readonly type: "Failed"; readonly phase: "Failed" | "Error"; readonly message: string }
      /** Its failure is stored, and it has retries left. */
      | { readonly type: "RetryWait" }
      | { readonly type: "Terminated" }
      /** It waits, with no run, and the administrator's time limit has passed. */
      | { readonly type: "TimedOut" }
      | { readonly type: "Superseded" }
    ));

/** When the administrator's time limit for an operation, with all its retries, runs out. */
export function getDeadline(
  resolved: ResolvedApplication | undefined,
  { startedAt }: OperationState,
): number | undefined {
  const timeout = resolved?.projectContext.syncTimeout;
  return timeout && Date.parse(startedAt) + timeout;
}

export function wasTerminated(state: OperationState | undefined): boolean {
  return state?.message === TERMINATED || state?.message === TIMED_OUT;
}

const WAITING: readonly LifecycleState["type"][] = ["Resumable", "Suspended", "AwaitingApproval", "RetryWait"];

export function classify(input: ReconcileInput): LifecycleState {
  const current = classifyInTime(input);
  if (!("state" in current) || !WAITING.includes(current.type)) return current;
  const hasExpired = input.now >= (getDeadline(input.resolved, current.state) ?? Number.POSITIVE_INFINITY);
  return hasExpired ? { type: "TimedOut", state: current.state } : current;
}

function classifyInTime(input: ReconcileInput): LifecycleState {
  const { request, run, resolved } = input;
  if (run) return classifyRun(input, run);
  const state = input.status.operationState;
  const isRequested = request !== undefined && isEquivalent(request, state?.operation);
  if (request && !isRequested) return { type: "Requested" };
  if (state && isRunning(state)) {
    return isRequested && state.phase === "Running" ? classifyOpen(input, state) : { type: "Terminated", state };
  }
  if (state && isRequested && hasFailed(state) && hasRetriesLeft(state.operation, state)) {
    return isForEarlierSpec(state.operation, resolved) ? { type: "Idle" } : { type: "RetryWait", state };
  }
  return { type: request ? "Requested" : "Idle" };
}

/** Classifies an operation that has a run on this replica. */
function classifyRun(input: ReconcileInput, run: RunnerState): LifecycleState {
  const stored = input.status.operationState;
  // Someone may have removed or replaced the stored state. What is running is still the truth.
  const open = stored && isRunning(stored) ? stored : startOperation(run.operation, input.now);
  const state = { ...open, message: run.message, syncResult: run.syncResult };
  if (run.result) return classifyEndedRun(input, state, run, run.result);
  const why = findInterruption(input, state, run) ?? (findSyncRestriction(input, run.operation, state) && "restarted");
  return why ? { type: "Stopping", state, why } : { type: "Running", state };
}

function classifyEndedRun(
  input: ReconcileInput,
  state: OperationState,
  run: RunnerState,
  result: RunResult,
): LifecycleState {
  const { request, isFresh, healths } = input;
  const isStillRequested = isEquivalent(request, run.operation);
  const why = findInterruption(input, state, run) ?? (result.type === "interrupted" ? result.why : undefined);
  const prunes = result.type === "ended" ? findUnconfirmedPrunes(input, run) : [];
  if (result.type === "ended") {
    const { phase, message } = result;
    if (phase !== "Succeeded" && !why) return { type: "Failed", state, phase, message };
    if (phase === "Succeeded" && prunes.length === 0) {
      if (!isFresh && input.resolved) return { type: "Verifying", state };
      return { type: "Succeeded", state, message, next: isStillRequested ? undefined : request };
    }
  }
  if (why === "terminated") return { type: "Terminated", state };
  if (why === "restarted") return isStillRequested ? classifyOpen(input, state) : { type: "Requested" };
  if (!isFresh) return { type: "AwaitingComparison", state, keepsRun: true };
  if (why === "superseded") return { type: "Superseded", state };
  if (result.type === "suspended") {
    const isHeld = result.holders.every((ref) => healths.get(toKey(ref))?.status === "Suspended");
    return isHeld ? { type: "Suspended", state } : classifyOpen(input, state);
  }
  return isApproved(input, state) ? classifyOpen(input, state) : { type: "AwaitingApproval", state, prunes };
}

/** Classifies an operation that is open, and needs a new run to go on. */
function classifyOpen({ problem, resolved, isFresh }: ReconcileInput, state: OperationState): LifecycleState {
  if (problem) return { type: "Failed", state, phase: "Error", message: problem };
  if (!isForEarlierSpec(state.operation, resolved)) return { type: "Resumable", state };
  return isFresh ? { type: "Superseded", state } : { type: "AwaitingComparison", state, keepsRun: false };
}

function findInterruption(input: ReconcileInput, state: OperationState, run: RunnerState): Interruption | undefined {
  const { request, resolved } = input;
  if (!request || state.phase === "Terminating") return "terminated";
  if (!isEquivalent(request, run.operation)) return "restarted";
  // What a run may write, and with whose rights, holds from the moment that it changes.
  if (resolved?.projectContext.digest !== run.resolved.projectContext.digest) return "restarted";
  return isOutdated(input, run) ? "superseded" : undefined;
}

/** Whether an automated app has moved on from what the run applies. */
function isOutdated({ resolved, comparison }: ReconcileInput, run: RunnerState): boolean {
  const { sync, initiatedBy } = run.operation;
  if (!resolved?.automated || !comparison || sync?.dryRun) return false;
  // A revision that was asked for by hand is never the latest, and is left to end.
  const isExplicit = sync?.revision || sync?.revisions?.length || sync?.source || sync?.sources?.length;
  return (
    (run.hasOtherManifests && (initiatedBy?.automated || !isExplicit)) || run.resolved.specHash !== resolved.specHash
  );
}

function findUnconfirmedPrunes({ deployed, comparison = deployed }: ReconcileInput, run: RunnerState): string[] {
  const { prune, dryRun } = run.operation.sync ?? {};
  if (!prune || dryRun || run.isApproved) return [];
  const isSelected = createResourceSelector(run.operation) ?? (() => true);
  const waiting = comparison?.objects.filter((each) => each.needsConfirmation && !each.kept && isSelected(each.ref));
  return (waiting ?? []).map(({ ref }) => formatRef(ref));
}

/** Whether the operation's prunes are approved. An approval is for the operation that was waiting, and no later one. */
export function isApproved({ approvedAt }: ReconcileInput, { startedAt }: OperationState): boolean {
  return approvedAt !== undefined && approvedAt >= Date.parse(startedAt);
}

export function startOperation(operation: Operation, now: number): OperationState {
  return { operation, phase: "Running", startedAt: formatTimestamp(now) };
}

export function endOperation(
  open: OperationState,
  phase: OperationPhase,
  message: string,
  now: number,
): OperationState {
  return { ...open, phase, message, finishedAt: formatTimestamp(now) };
}
