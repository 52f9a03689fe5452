import type { Operation, OperationState } from "../../application/application.ts";
import { isAlike } from "../../application/currency.ts";
import { ANNOTATIONS } from "../../application/names.ts";
import { hasFailed, isRunning } from "../../application/operation.ts";
import { earliest } from "../../health/finding.ts";
import { SECOND } from "../../resource/duration.ts";
import { firstFew } from "../../resource/errors.ts";
import { formatRef, keyOf } from "../../resource/identity.ts";
import { automate, mendQuietly } from "./automation.ts";
import type { Course, Ending, Facts, Interruption, RunState, Sighted } from "./facts.ts";
import { dueAt, RESUMPTIONS, retryPause, tallied, timestampOf } from "./pace.ts";
import { chooserOf, isAtBasis, isOfAnotherSpec } from "./request.ts";
import { begun, closedWindow, ended, isApproved, SUPERSEDED, TERMINATED } from "./state.ts";

/* The life of an operation. Each decision is made from the facts alone, so any replica would make the same one. */

const VERIFYING = "All is applied. Waiting for the cluster and the sources to be compared again.";

function sighted(facts: Facts): Sighted | undefined {
  const { brief, sight } = facts;
  return brief && sight && { ...facts, brief, sight };
}

/** Whether an automated app has moved on from what is being tried. */
function isOutdated({ brief, sight }: Facts, run: RunState): boolean {
  if (!brief?.automated || !sight || run.operation.sync?.dryRun) return false;
  // A revision that was asked for by hand is never the latest, and is left to end.
  const hasMovedOn = run.hasOtherManifests && (run.operation.initiatedBy?.automated || !isNamed(run.operation));
  return hasMovedOn || run.brief.intent !== brief.intent;
}

function isNamed({ sync }: Operation): boolean {
  return Boolean(sync?.revision || sync?.revisions?.length || sync?.source || sync?.sources?.length);
}

function interruptionOf(facts: Facts, state: OperationState, run: RunState): Interruption | undefined {
  const { request, brief } = facts;
  if (!request || state.phase === "Terminating") return "terminated";
  if (!isAlike(request, run.operation)) return "restarted";
  // What a run may write, and with whose rights, holds from the moment that it changes.
  if (brief?.charter.digest !== run.brief.charter.digest) return "restarted";
  return isOutdated(facts, run) ? "superseded" : undefined;
}

function hasTriesLeft({ operation, retryCount = 0 }: OperationState): boolean {
  const limit = operation.retry?.limit ?? 0;
  return limit < 0 || retryCount < limit;
}

/** A second is added, as the time of the failure has been cut to seconds. */
function retryAt({ operation, retryCount = 0, finishedAt = "" }: OperationState): number {
  return (Date.parse(finishedAt) || 0) + SECOND + retryPause(operation.retry ?? {}, retryCount);
}

/** A failure shows at once, even where the request stays for another try. */
function conclude(facts: Facts, state: OperationState, { phase, message }: Ending & { type: "ended" }): Course {
  const last = ended(state, phase, message, facts.now);
  if (phase === "Succeeded" || !hasTriesLeft(last)) return { state: last };
  const next = `Retry ${(state.retryCount ?? 0) + 1} is due at ${timestampOf(retryAt(last))}.`;
  return { request: facts.request, state: { ...last, message: `${message}\n${next}` } };
}

/** Goes on with an operation that is open and has no run: after a failover, a pause or a change of rights. */
function relaunch(facts: Facts, state: OperationState): Course {
  const { request, problem, now, memory, errand } = facts;
  if (problem) return conclude(facts, state, { type: "ended", phase: "Error", message: problem });
  if (isOfAnotherSpec(state.operation, facts.brief)) return supersede(facts, state) ?? { request, state };
  // A window decides only when an operation starts.
  const closed = state.syncResult ? undefined : closedWindow(facts, state.operation);
  if (closed) return { request, state: { ...state, message: closed.why }, wakeAt: closed.until };
  if (errand === "underway") return { request, state };
  const wakeAt = dueAt(memory.resumptions, RESUMPTIONS);
  if (wakeAt > now) return { request, state, wakeAt };
  const resumptions = tallied(memory.resumptions, RESUMPTIONS, now);
  return { request, state, deed: { type: "launch", isNew: false }, memory: { ...memory, resumptions } };
}

/** The operation waits for a person. Drift is mended meanwhile, as that may take days. */
function park(facts: Facts, state: OperationState, message: string | undefined): Course {
  const known = sighted(facts);
  return { ...(known && mendQuietly(known)), request: facts.request, state: { ...state, message }, keepsRun: true };
}

function unconfirmedIn({ sight }: Facts, run: RunState): string[] {
  const { prune, dryRun } = run.operation.sync ?? {};
  if (!prune || dryRun || run.isApproved) return [];
  const isChosen = chooserOf(run.operation) ?? (() => true);
  const waiting = sight?.objects.filter((each) => each.needsConfirmation && !each.kept && isChosen(each.ref));
  return (waiting ?? []).map(({ ref }) => formatRef(ref));
}

function afterRun(facts: Facts, state: OperationState, run: RunState, ending: Ending): Course {
  const { request, isFresh, healths, now } = facts;
  const why = interruptionOf(facts, state, run) ?? (ending.type === "interrupted" ? ending.why : undefined);
  const hold = { request, state, keepsRun: true };
  if (ending.type === "ended" && ending.phase !== "Succeeded" && !why) return conclude(facts, state, ending);
  const unconfirmed = ending.type === "ended" ? unconfirmedIn(facts, run) : [];
  if (ending.type === "ended" && ending.phase === "Succeeded" && unconfirmed.length === 0) {
    // Success is told together with what it did to the sync and health statuses.
    if (!isFresh && facts.brief) return { ...hold, state: { ...state, message: VERIFYING } };
    const last = conclude(facts, state, ending);
    return isAlike(request, run.operation) ? last : { ...last, request };
  }
  if (why === "terminated") return { state: ended(state, "Failed", TERMINATED, now) };
  if (why === "superseded") return supersede(facts, state) ?? hold;
  if (why) return isAlike(request, run.operation) ? relaunch(facts, state) : begin(facts);
  if (!isFresh) return hold;
  if (ending.type === "suspended") {
    const isHeld = ending.holders.every((ref) => healths.get(keyOf(ref))?.status === "Suspended");
    return isHeld ? park(facts, state, state.message) : relaunch(facts, state);
  }
  const advice = `Set the annotation ${ANNOTATIONS.deletionApproved} to the present time.`;
  const message = `Waiting for confirmation to prune ${firstFew(unconfirmed).join(", ")}. ${advice}`;
  return isApproved(facts, state) ? relaunch(facts, state) : park(facts, state, message);
}

/** The next operation takes its place in the same write, so that nobody who waits sees a failure between the two. */
function supersede(facts: Facts, state: OperationState): Course | undefined {
  if (!facts.isFresh) return undefined;
  const operationState = ended(state, "Failed", SUPERSEDED, facts.now);
  return decide({ ...facts, request: undefined, run: undefined, status: { ...facts.status, operationState } });
}

function duringRun(facts: Facts, stored: OperationState | undefined, run: RunState): Course {
  const { request, now } = facts;
  // Someone may have removed or replaced the state. What is running is still the truth.
  const open = stored && isRunning(stored) ? stored : begun(run.operation, now);
  const state = { ...open, message: run.message, syncResult: run.syncResult };
  if (run.ending) return afterRun(facts, state, run, run.ending);
  const why = interruptionOf(facts, state, run);
  return { request, state, keepsRun: true, deed: why && { type: "interrupt", why } };
}

function begin(facts: Facts): Course {
  const { request = {}, problem, now, errand, status } = facts;
  if (errand === "underway") return { request, state: status.operationState };
  const state = begun(request, now);
  if (problem) return { state: ended(state, "Error", problem, now) };
  const closed = closedWindow(facts, request);
  if (closed) return { state: ended(state, "Failed", closed.why, now) };
  return { request, state, deed: { type: "launch", isNew: true } };
}

function awaitRetry(facts: Facts, state: OperationState): Course {
  const { request, now, problem, errand } = facts;
  if (isOfAnotherSpec(state.operation, facts.brief)) return decide({ ...facts, request: undefined });
  const known = sighted(facts);
  if (known?.brief.automated && !isAtBasis(state, known.brief, known.sight)) return automate(known);
  const wakeAt = retryAt(state);
  const closed = closedWindow(facts, state.operation);
  if (wakeAt > now || closed || problem || errand === "underway") {
    const meanwhile = known?.brief.automated && !closed ? automate(known) : {};
    const next = earliest([wakeAt > now ? wakeAt : closed?.until, meanwhile.wakeAt]);
    // Where the cause clears first, the operation that resumes takes the place of the retry.
    return meanwhile.request ? meanwhile : { ...meanwhile, request, state, wakeAt: next };
  }
  const syncResult = state.operation.retry?.refresh ? undefined : state.syncResult;
  const again = { ...begun(state.operation, now), startedAt: state.startedAt, retryCount: (state.retryCount ?? 0) + 1 };
  return { request, state: { ...again, syncResult }, deed: { type: "launch", isNew: true } };
}

export function decide(facts: Facts): Course {
  const { request, run, now, status } = facts;
  const state = status.operationState;
  if (run) return duringRun(facts, state, run);
  const isItsState = request !== undefined && isAlike(request, state?.operation);
  if (state && isRunning(state)) {
    if (request && !isItsState) return begin(facts);
    const isOpen = isItsState && state.phase === "Running";
    return isOpen ? relaunch(facts, state) : { state: ended(state, "Failed", TERMINATED, now) };
  }
  if (state && isItsState && hasFailed(state) && hasTriesLeft(state)) return awaitRetry(facts, state);
  if (request) return begin(facts);
  const known = sighted(facts);
  return known?.brief.automated ? automate(known) : { state };
}
