/** Lets a manual sync through the gates of a rollout, makes it wait at one, or refuses it. */
import { getRevisions, getSources, type Operation, type OperationState } from "../api/application.ts";
import { getRequestId, isForced, isRollback, isRunning } from "../api/operation.ts";
import { formatBlocker, isSameRevisions } from "../api/rollout.ts";
import type { Decision, ReconcileInput } from "./decision.ts";
import { healToDeployed } from "./heal.ts";
import { toRevisionFields, toSourceFields } from "./request.ts";
import { endOperation } from "./state.ts";

const ADVICE = "To sync it all the same, use fairlead app sync --force.";

export function mustPassGate(operation: Operation): boolean {
  return !operation.initiatedBy?.automated && !operation.sync?.dryRun && !isRollback(operation) && !isForced(operation);
}

/** For a manual sync that has yet to pass a gate, the request for a refresh by which it learns the latest revision. */
export function getGateRefresh(state: OperationState | undefined): string | undefined {
  if (!state || !isRunning(state) || state.syncResult || !mustPassGate(state.operation)) return undefined;
  return `normal ${state.startedAt} ${getRequestId(state.operation)}`;
}

/**
 * Decides on an operation that has not begun. Undefined if no gate concerns it. One that passes is pinned to the
 * revision that has passed, since the branch may move on before its run reads it.
 */
export function decideAtGate(input: ReconcileInput, state: OperationState): Decision | undefined {
  const { gate, request, resolved, task, now } = input;
  const refresh = getGateRefresh(state);
  if (!gate || !resolved || refresh === undefined) return undefined;
  const refuse = (why: string): Decision => ({ state: endOperation(state, "Failed", `${why}\n${ADVICE}`, now) });
  if (gate.refresh !== refresh)
    return { request, state: { ...state, message: "Waiting for the sources to be compared." } };
  const { blocker, latest } = gate;
  if (!latest) return refuse("It waits for other Applications, and its latest revision cannot be compared.");
  const asked = getRevisions(state.operation.sync);
  const named = asked.map((each, index) =>
    !each || each === (resolved.sources[index]?.targetRevision || "HEAD") ? (latest[index] ?? "") : each,
  );
  if (getSources(state.operation.sync).length > 0 || (asked.length > 0 && !isSameRevisions(named, latest)))
    return refuse("It waits for other Applications, which pass only the latest revision.");
  if (blocker && blocker.state !== "waiting") return refuse(`It waits for ${formatBlocker(blocker)}`);
  if (blocker)
    return { ...healToDeployed(input), request, state: { ...state, message: `Waiting for ${formatBlocker(blocker)}` } };
  if (task === "running") return { request, state };
  const syncResult = {
    revision: "",
    ...toRevisionFields(resolved, latest),
    ...toSourceFields(resolved, resolved.sources),
  };
  return { request, state: { ...state, message: undefined, syncResult }, effect: { type: "startRun", isNew: true } };
}
