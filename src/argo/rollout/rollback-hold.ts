/** Keeps what has been rolled back from being deployed again. */
import type { ApplicationStatus, OperationState } from "../api/application.ts";
import { hasFailed, isRefusedRollback, isRollback, isRunning } from "../api/operation.ts";
import { formatRevisions, type Revisions, type RolloutState } from "../api/rollout.ts";
import { isBegunSync } from "../operation/request.ts";
import { formatMessage } from "../status/wording.ts";
import { type GateResult, getRecordedRevisions, isRolledBack, listContentDigests } from "./gates.ts";

const MAX_CAUSE_LENGTH = 600;

export interface RollbackHoldInput {
  readonly before: RolloutState;
  readonly gates: GateResult;
  /** The operation before this reconcile, and the status after it. */
  readonly previous: OperationState | undefined;
  readonly status: ApplicationStatus;
  readonly now: number;
}

function summarizeFailure({ message = "" }: OperationState): string {
  return formatMessage(message.split("\n")[0], MAX_CAUSE_LENGTH);
}

function describeRollback(
  { operation }: OperationState,
  previous: OperationState | undefined,
  from?: Revisions,
): string {
  const { automated, username = "someone" } = operation.initiatedBy ?? {};
  const subject = from ? formatRevisions(from) : "it";
  return automated && previous
    ? `the sync of ${subject} failed: ${summarizeFailure(previous)}`
    : `${username} rolled ${subject} back.`;
}

/** A rollback holds from its start, until the sources give other manifests or someone syncs the app. */
export function advanceRollback({ before, gates, previous, status, now }: RollbackHoldInput): RolloutState["rollback"] {
  const state = status.operationState;
  const { target, deployed } = gates;
  if (!state || !isRollback(state.operation)) {
    return isBegunSync(state) || target ? undefined : before.rollback;
  }
  const isNew =
    isRunning(state) &&
    !(isRunning(previous) && previous?.startedAt === state.startedAt && isRollback(previous.operation));
  const undone = gates.comparison ?? deployed;
  if (isNew && undone) {
    const why = describeRollback(state, previous, getRecordedRevisions(undone));
    // A second rollback undoes what the sources do not ask for anyway.
    return { rejected: (!target && before.rollback?.rejected) || listContentDigests(undone), since: now, why };
  }
  if (!before.rollback || (target && !isRunning(state))) return undefined;
  // One that follows another leaves that one's hold as it was.
  if (isRefusedRollback(state)) return isRolledBack(deployed, before) ? undefined : before.rollback;
  return { ...before.rollback, failure: hasFailed(state) ? summarizeFailure(state) : undefined };
}
