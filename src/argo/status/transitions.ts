import type { ApplicationStatus, OperationState } from "../api/application.ts";
import { isRunning } from "../api/operation.ts";
import { getRevisions, isEquivalent } from "./staleness.ts";

/** A change of status that is worth an Event and a line in the log. The reasons are Argo CD's. */
export interface StatusTransition {
  readonly type: "Normal" | "Warning";
  readonly reason: "OperationStarted" | "OperationCompleted" | "ResourceUpdated" | "StatusRefreshed";
  readonly message: string;
}

function describeOperation({ operation, syncResult, retryCount }: OperationState): string {
  const { sync, initiatedBy } = operation;
  const revisions = [syncResult, sync].map((each) => getRevisions(each).join(", ")).find(Boolean);
  const kind = sync?.dryRun ? "dry run" : sync?.resources?.length ? "partial sync" : "sync";
  const origin = initiatedBy?.username ? ` for ${initiatedBy.username}` : "";
  const retry = retryCount ? ` (retry ${retryCount})` : "";
  return `${initiatedBy?.automated ? "automated " : ""}${kind}${revisions ? ` to ${revisions}` : ""}${origin}${retry}`;
}

function findOperationTransitions(
  before: OperationState | undefined,
  after: OperationState | undefined,
): StatusTransition[] {
  const isSame = isEquivalent([before?.operation, before?.startedAt], [after?.operation, after?.startedAt]);
  if (!after || (isSame && isRunning(before) === isRunning(after))) return [];
  if (isRunning(after))
    return [{ type: "Normal", reason: "OperationStarted", message: `Started the ${describeOperation(after)}.` }];
  const hasSucceeded = after.phase === "Succeeded";
  const message = `The ${describeOperation(after)} ${hasSucceeded ? "succeeded." : `failed: ${after.message?.split("\n")[0]}`}`;
  return [{ type: hasSucceeded ? "Normal" : "Warning", reason: "OperationCompleted", message }];
}

function findStatusChange(
  what: string,
  before: string | undefined,
  after: string | undefined,
  detail?: string,
): StatusTransition[] {
  if (!before || before === after) return [];
  const message = `The ${what} status went from ${before} to ${after}.${detail ? ` ${detail}` : ""}`;
  return [{ type: after === "Degraded" ? "Warning" : "Normal", reason: "ResourceUpdated", message }];
}

export function findTransitions(before: ApplicationStatus, after: ApplicationStatus): StatusTransition[] {
  const operation = findOperationTransitions(before.operationState, after.operationState);
  const errors = (after.conditions ?? [])
    .filter(({ type }) => type.endsWith("Error") && !before.conditions?.some((each) => each.type === type))
    .map(
      ({ type, message }): StatusTransition => ({
        type: "Warning",
        reason: "StatusRefreshed",
        message: `${type}: ${message}`,
      }),
    );
  // An operation's start and end say what its own changes would.
  if (operation.length > 0) return [...operation, ...errors];
  return [
    ...findStatusChange("sync", before.sync?.status, after.sync?.status),
    ...findStatusChange("health", before.health?.status, after.health?.status, after.health?.message),
    ...errors,
  ];
}
