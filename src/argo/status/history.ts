/** Adds the syncs that end to an Application's history. */
import type { OperationState } from "../api/application.ts";
import { findLastSucceeded, type HistoryEntry, isSameDeployment } from "../api/history.ts";
import { getInfoItem, isRunning, ROLLBACK_TO } from "../api/operation.ts";
import { isFullSync } from "../operation/request.ts";
import { SUPERSEDED } from "../operation/state.ts";
import { formatMessage } from "./wording.ts";

const DEFAULT_LIMIT = 10;
const MAX_FAILURE_LENGTH = 300;

function toEntry(state: OperationState, id: number): HistoryEntry {
  const { resources: _resources, revision, ...synced } = state.syncResult ?? {};
  const rollbackTo = Number.parseInt(getInfoItem(state.operation, ROLLBACK_TO) ?? "", 10);
  const cause = state.message?.split("\n")[0] ?? "";
  return {
    ...synced,
    revision: revision || undefined,
    id,
    deployStartedAt: state.startedAt,
    deployedAt: state.finishedAt ?? state.startedAt,
    initiatedBy: state.operation.initiatedBy,
    failure: state.phase === "Succeeded" ? undefined : formatMessage(cause, MAX_FAILURE_LENGTH),
    rollbackTo: Number.isNaN(rollbackTo) ? undefined : rollbackTo,
  };
}

/** The history once the operation has gone from `before` to `state`. The last sync that succeeded outlives any failures. */
export function advanceHistory(
  history: readonly HistoryEntry[],
  before: OperationState | undefined,
  state: OperationState | undefined,
  limit = DEFAULT_LIMIT,
): readonly HistoryEntry[] {
  const hasJustEnded = isRunning(before) && state !== undefined && !isRunning(state);
  if (!hasJustEnded || !isFullSync(state.operation) || !state.syncResult || state.message === SUPERSEDED)
    return history;
  const last = history.at(-1);
  const entry = toEntry(state, (last?.id ?? -1) + 1);
  const isRetry = entry.failure !== undefined && last?.failure !== undefined && isSameDeployment(last, entry);
  const all = isRetry ? [...history.slice(0, -1), { ...entry, id: last.id }] : [...history, entry];
  const good = limit > 0 ? findLastSucceeded(all) : undefined;
  return all.filter((each, index) => each === good || index >= all.length - limit);
}
