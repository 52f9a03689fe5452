import { computeNextAttempt, recordAttempt } from "../../core/backoff.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, toKey } from "../../core/identity.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { findEarliest } from "../../health/finding.ts";
import type { Operation, OperationState } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { hasFailed, isRunning } from "../api/operation.ts";
import { isEquivalent } from "../status/staleness.ts";
import { decideAutomatedSync, decideDriftCorrection } from "./automation.ts";
import { computeRetryDelay, RESUME_BACKOFF } from "./backoff.ts";
import type { ComparedInput, Decision, Interruption, ReconcileInput, RunnerState, RunResult } from "./decision.ts";
import { createResourceSelector, isForCurrentInputs, isForEarlierSpec } from "./request.ts";
import { endOperation, findClosedGate, isApproved, SUPERSEDED, startOperation, TERMINATED } from "./state.ts";

/* The life of an operation. Each decision is made from the facts alone, so any replica would make the same one. */

const VERIFYING = "All is applied. Waiting for the cluster and the sources to be compared again.";

function toComparedInput(facts: ReconcileInput): ComparedInput | undefined {
  const { brief, sight } = facts;
  return brief && sight && { ...facts, brief, sight };
}

/** Whether an automated app has moved on from what is being tried. */
function isOutdated({ brief, sight }: ReconcileInput, run: RunnerState): boolean {
  if (!brief?.automated || !sight || run.operation.sync?.dryRun) return false;
  // A revision that was asked for by hand is never the latest, and is left to end.
  const hasMovedOn =
    run.hasOtherManifests && (run.operation.initiatedBy?.automated || !hasExplicitSource(run.operation));
  return hasMovedOn || run.brief.intent !== brief.intent;
}

function hasExplicitSource({ sync }: Operation): boolean {
  return Boolean(sync?.revision || sync?.revisions?.length || sync?.source || sync?.sources?.length);
}

function findInterruption(facts: ReconcileInput, state: OperationState, run: RunnerState): Interruption | undefined {
  const { request, brief } = facts;
  if (!request || state.phase === "Terminating") return "terminated";
  if (!isEquivalent(request, run.operation)) return "restarted";
  // What a run may write, and with whose rights, holds from the moment that it changes.
  if (brief?.charter.digest !== run.brief.charter.digest) return "restarted";
  return isOutdated(facts, run) ? "superseded" : undefined;
}

function hasTriesLeft({ operation, retryCount = 0 }: OperationState): boolean {
  const limit = operation.retry?.limit ?? 0;
  return limit < 0 || retryCount < limit;
}

/** A second is added, as the time of the failure has been cut to seconds. */
function computeRetryTime({ operation, retryCount = 0, finishedAt = "" }: OperationState): number {
  return (Date.parse(finishedAt) || 0) + SECOND + computeRetryDelay(operation.retry ?? {}, retryCount);
}

/** A failure shows at once, even where the request stays for another try. */
function conclude(
  facts: ReconcileInput,
  state: OperationState,
  { phase, message }: RunResult & { type: "ended" },
): Decision {
  const last = endOperation(state, phase, message, facts.now);
  if (phase === "Succeeded" || !hasTriesLeft(last)) return { state: last };
  const next = `Retry ${(state.retryCount ?? 0) + 1} is due at ${formatTimestamp(computeRetryTime(last))}.`;
  return { request: facts.request, state: { ...last, message: `${message}\n${next}` } };
}

/** Goes on with an operation that is open and has no run: after a failover, a pause or a change of rights. */
function relaunch(facts: ReconcileInput, state: OperationState): Decision {
  const { request, problem, now, memory, errand } = facts;
  if (problem) return conclude(facts, state, { type: "ended", phase: "Error", message: problem });
  if (isForEarlierSpec(state.operation, facts.brief)) return supersede(facts, state) ?? { request, state };
  // A window decides only when an operation starts.
  const closed = state.syncResult ? undefined : findClosedGate(facts, state.operation);
  if (closed) return { request, state: { ...state, message: closed.why }, wakeAt: closed.until };
  if (errand === "underway") return { request, state };
  const wakeAt = computeNextAttempt(memory.resumptions, RESUME_BACKOFF);
  if (wakeAt > now) return { request, state, wakeAt };
  const resumptions = recordAttempt(memory.resumptions, RESUME_BACKOFF, now);
  return { request, state, deed: { type: "launch", isNew: false }, memory: { ...memory, resumptions } };
}

/** The operation waits for a person. Drift is mended meanwhile, as that may take days. */
function awaitUser(facts: ReconcileInput, state: OperationState, message: string | undefined): Decision {
  const known = toComparedInput(facts);
  return {
    ...(known && decideDriftCorrection(known)),
    request: facts.request,
    state: { ...state, message },
    keepsRun: true,
  };
}

function findUnconfirmedPrunes({ sight }: ReconcileInput, run: RunnerState): string[] {
  const { prune, dryRun } = run.operation.sync ?? {};
  if (!prune || dryRun || run.isApproved) return [];
  const isChosen = createResourceSelector(run.operation) ?? (() => true);
  const waiting = sight?.objects.filter((each) => each.needsConfirmation && !each.kept && isChosen(each.ref));
  return (waiting ?? []).map(({ ref }) => formatRef(ref));
}

function afterRun(facts: ReconcileInput, state: OperationState, run: RunnerState, ending: RunResult): Decision {
  const { request, isFresh, healths, now } = facts;
  const why = findInterruption(facts, state, run) ?? (ending.type === "interrupted" ? ending.why : undefined);
  const hold = { request, state, keepsRun: true };
  if (ending.type === "ended" && ending.phase !== "Succeeded" && !why) return conclude(facts, state, ending);
  const unconfirmed = ending.type === "ended" ? findUnconfirmedPrunes(facts, run) : [];
  if (ending.type === "ended" && ending.phase === "Succeeded" && unconfirmed.length === 0) {
    // Success is told together with what it did to the sync and health statuses.
    if (!isFresh && facts.brief) return { ...hold, state: { ...state, message: VERIFYING } };
    const last = conclude(facts, state, ending);
    return isEquivalent(request, run.operation) ? last : { ...last, request };
  }
  if (why === "terminated") return { state: endOperation(state, "Failed", TERMINATED, now) };
  if (why === "superseded") return supersede(facts, state) ?? hold;
  if (why) return isEquivalent(request, run.operation) ? relaunch(facts, state) : begin(facts);
  if (!isFresh) return hold;
  if (ending.type === "suspended") {
    const isHeld = ending.holders.every((ref) => healths.get(toKey(ref))?.status === "Suspended");
    return isHeld ? awaitUser(facts, state, state.message) : relaunch(facts, state);
  }
  const advice = `Set the annotation ${ANNOTATIONS.deletionApproved} to the present time.`;
  const message = `Waiting for confirmation to prune ${truncateList(unconfirmed).join(", ")}. ${advice}`;
  return isApproved(facts, state) ? relaunch(facts, state) : awaitUser(facts, state, message);
}

/** The next operation takes its place in the same write, so that nobody who waits sees a failure between the two. */
function supersede(facts: ReconcileInput, state: OperationState): Decision | undefined {
  if (!facts.isFresh) return undefined;
  const operationState = endOperation(state, "Failed", SUPERSEDED, facts.now);
  return decide({ ...facts, request: undefined, run: undefined, status: { ...facts.status, operationState } });
}

function duringRun(facts: ReconcileInput, stored: OperationState | undefined, run: RunnerState): Decision {
  const { request, now } = facts;
  // Someone may have removed or replaced the state. What is running is still the truth.
  const open = stored && isRunning(stored) ? stored : startOperation(run.operation, now);
  const state = { ...open, message: run.message, syncResult: run.syncResult };
  if (run.ending) return afterRun(facts, state, run, run.ending);
  const why = findInterruption(facts, state, run);
  return { request, state, keepsRun: true, deed: why && { type: "interrupt", why } };
}

function begin(facts: ReconcileInput): Decision {
  const { request = {}, problem, now, errand, status } = facts;
  if (errand === "underway") return { request, state: status.operationState };
  const state = startOperation(request, now);
  if (problem) return { state: endOperation(state, "Error", problem, now) };
  const closed = findClosedGate(facts, request);
  if (closed) return { state: endOperation(state, "Failed", closed.why, now) };
  return { request, state, deed: { type: "launch", isNew: true } };
}

function awaitRetry(facts: ReconcileInput, state: OperationState): Decision {
  const { request, now, problem, errand } = facts;
  if (isForEarlierSpec(state.operation, facts.brief)) return decide({ ...facts, request: undefined });
  const known = toComparedInput(facts);
  if (known?.brief.automated && !isForCurrentInputs(state, known.brief, known.sight)) return decideAutomatedSync(known);
  const wakeAt = computeRetryTime(state);
  const closed = findClosedGate(facts, state.operation);
  if (wakeAt > now || closed || problem || errand === "underway") {
    const meanwhile = known?.brief.automated && !closed ? decideAutomatedSync(known) : {};
    const next = findEarliest([wakeAt > now ? wakeAt : closed?.until, meanwhile.wakeAt]);
    // Where the cause clears first, the operation that resumes takes the place of the retry.
    return meanwhile.request ? meanwhile : { ...meanwhile, request, state, wakeAt: next };
  }
  const syncResult = state.operation.retry?.refresh ? undefined : state.syncResult;
  const again = {
    ...startOperation(state.operation, now),
    startedAt: state.startedAt,
    retryCount: (state.retryCount ?? 0) + 1,
  };
  return { request, state: { ...again, syncResult }, deed: { type: "launch", isNew: true } };
}

export function decide(facts: ReconcileInput): Decision {
  const { request, run, now, status } = facts;
  const state = status.operationState;
  if (run) return duringRun(facts, state, run);
  const isItsState = request !== undefined && isEquivalent(request, state?.operation);
  if (state && isRunning(state)) {
    if (request && !isItsState) return begin(facts);
    const isOpen = isItsState && state.phase === "Running";
    return isOpen ? relaunch(facts, state) : { state: endOperation(state, "Failed", TERMINATED, now) };
  }
  if (state && isItsState && hasFailed(state) && hasTriesLeft(state)) return awaitRetry(facts, state);
  if (request) return begin(facts);
  const known = toComparedInput(facts);
  return known?.brief.automated ? decideAutomatedSync(known) : { state };
}
