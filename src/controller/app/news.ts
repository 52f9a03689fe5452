import type { ApplicationStatus, OperationState } from "../../application/application.ts";
import { isAlike, revisionsIn } from "../../application/currency.ts";
import { isRunning } from "../../application/operation.ts";

/** A change of status that is worth an Event and a line in the log. The reasons are Argo CD's. */
export interface News {
  readonly type: "Normal" | "Warning";
  readonly reason: "OperationStarted" | "OperationCompleted" | "ResourceUpdated" | "StatusRefreshed";
  readonly message: string;
}

function titleOf({ operation, syncResult, retryCount }: OperationState): string {
  const { sync, initiatedBy } = operation;
  const revisions = [syncResult, sync].map((each) => revisionsIn(each).join(", ")).find(Boolean);
  const kind = sync?.dryRun ? "dry run" : sync?.resources?.length ? "partial sync" : "sync";
  const origin = initiatedBy?.username ? ` for ${initiatedBy.username}` : "";
  const retry = retryCount ? ` (retry ${retryCount})` : "";
  return `${initiatedBy?.automated ? "automated " : ""}${kind}${revisions ? ` to ${revisions}` : ""}${origin}${retry}`;
}

function operationNews(before: OperationState | undefined, after: OperationState | undefined): News[] {
  const isSame = isAlike([before?.operation, before?.startedAt], [after?.operation, after?.startedAt]);
  if (!after || (isSame && isRunning(before) === isRunning(after))) return [];
  if (isRunning(after))
    return [{ type: "Normal", reason: "OperationStarted", message: `Started the ${titleOf(after)}.` }];
  const hasSucceeded = after.phase === "Succeeded";
  const message = `The ${titleOf(after)} ${hasSucceeded ? "succeeded." : `failed: ${after.message?.split("\n")[0]}`}`;
  return [{ type: hasSucceeded ? "Normal" : "Warning", reason: "OperationCompleted", message }];
}

function changeOf(what: string, before: string | undefined, after: string | undefined, detail?: string): News[] {
  if (!before || before === after) return [];
  const message = `The ${what} status went from ${before} to ${after}.${detail ? ` ${detail}` : ""}`;
  return [{ type: after === "Degraded" ? "Warning" : "Normal", reason: "ResourceUpdated", message }];
}

export function newsOf(before: ApplicationStatus, after: ApplicationStatus): News[] {
  const operation = operationNews(before.operationState, after.operationState);
  const errors = (after.conditions ?? [])
    .filter(({ type }) => type.endsWith("Error") && !before.conditions?.some((each) => each.type === type))
    .map(({ type, message }): News => ({ type: "Warning", reason: "StatusRefreshed", message: `${type}: ${message}` }));
  // An operation's start and end say what its own changes would.
  if (operation.length > 0) return [...operation, ...errors];
  return [
    ...changeOf("sync", before.sync?.status, after.sync?.status),
    ...changeOf("health", before.health?.status, after.health?.status, after.health?.message),
    ...errors,
  ];
}
