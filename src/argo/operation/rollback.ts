/** The operation that takes an Application back to an earlier sync, and when the controller asks for one itself. */
import { getRevisions, getSources, type Operation, type OperationState } from "../api/application.ts";
import { findLastSucceeded, type HistoryEntry } from "../api/history.ts";
import { hasFailed, isRollback, ROLLBACK_TO } from "../api/operation.ts";
import type { Decision, ReconcileInput } from "./decision.ts";
import { isForCurrentInputs, isFullSync } from "./request.ts";
import { findSyncRestriction } from "./restrictions.ts";
import { SUPERSEDED, startOperation, wasTerminated } from "./state.ts";

/** As in Argo CD, a rollback is a sync of the sources and the revisions of an entry in the history. */
export function buildRollbackOperation(
  entry: Omit<HistoryEntry, "deployedAt">,
  options: { readonly prune?: boolean; readonly syncOptions?: readonly string[] },
): Operation {
  const [sources, revisions] = [getSources(entry), getRevisions(entry)];
  const what = entry.sources?.length ? { sources, revisions } : { source: sources[0], revision: revisions[0] };
  return {
    sync: { ...what, prune: options.prune || undefined, syncOptions: options.syncOptions },
    info: [{ name: ROLLBACK_TO, value: String(entry.id) }],
  };
}

/** Whether a full sync has failed by its own doing. A rollback that fails is not rolled back, so there is no loop. */
function isFailedSync(state: OperationState | undefined): state is OperationState {
  if (!state?.syncResult || !hasFailed(state) || wasTerminated(state) || state.message === SUPERSEDED) return false;
  return isFullSync(state.operation) && !isRollback(state.operation);
}

/** Starts a rollback, if the app asks for one after a failure and its failed sync has written anything. */
export function decideRollback(input: ReconcileInput): Decision | undefined {
  const { resolved, comparison, deployed, history, task, now } = input;
  const failed = input.status.operationState;
  const { outcome, lastSucceeded } = (comparison ?? deployed)?.recorded ?? {};
  if (!resolved?.rollsBackOnFailure || !isFailedSync(failed) || !lastSucceeded) return undefined;
  if (outcome !== "failed" && outcome !== "timed-out") return undefined;
  // To go on to newer manifests is better than to go back.
  if (resolved.automated && comparison && !isForCurrentInputs(failed, resolved, comparison)) return undefined;
  const revisions = lastSucceeded.source?.split(", ") ?? [];
  const entry = findLastSucceeded(history) ?? { id: -1, sources: resolved.sources, revisions };
  const options = { prune: failed.operation.sync?.prune, syncOptions: resolved.spec.syncPolicy?.syncOptions };
  const request = { ...buildRollbackOperation(entry, options), initiatedBy: { automated: true } };
  const closed = findSyncRestriction(input, request);
  if (closed)
    return { state: failed, condition: { type: closed.reason, message: closed.message }, wakeAt: closed.until };
  if (task === "running") return { state: failed };
  return { request, state: startOperation(request, now), effect: { type: "startRun", isNew: true } };
}
