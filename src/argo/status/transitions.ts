/** The changes between two statuses of an Application that are worth reporting. */
import {
  type ApplicationCondition,
  type ApplicationStatus,
  getRevisions,
  isEquivalent,
  type OperationState,
} from "../api/application.ts";
import { isRunning } from "../api/operation.ts";

export type StatusTransition =
  | { readonly type: "OperationStarted" | "OperationCompleted"; readonly state: OperationState }
  | {
      readonly type: "StatusChanged";
      readonly of: "sync" | "health";
      readonly from: string;
      readonly to?: string;
      readonly detail?: string;
    }
  | { readonly type: "ErrorRaised"; readonly condition: ApplicationCondition };

/** A transition as a Kubernetes Event tells it. The reasons are Argo CD's. */
interface TransitionEvent {
  readonly type: "Normal" | "Warning";
  readonly reason: "OperationStarted" | "OperationCompleted" | "ResourceUpdated" | "StatusRefreshed";
  readonly message: string;
}

export function findTransitions(before: ApplicationStatus, after: ApplicationStatus): StatusTransition[] {
  const errors = (after.conditions ?? [])
    .filter(({ type }) => type.endsWith("Error") && !before.conditions?.some((each) => each.type === type))
    .map((condition): StatusTransition => ({ type: "ErrorRaised", condition }));
  const operation = findOperationTransition(before.operationState, after.operationState);
  // An operation's start and end say what its own changes would.
  if (operation) return [operation, ...errors];
  const changes = (["sync", "health"] as const).flatMap((of): StatusTransition[] => {
    const [from, to] = [before[of]?.status, after[of]?.status];
    const detail = of === "health" ? after.health?.message : undefined;
    return from && from !== to ? [{ type: "StatusChanged", of, from, to, detail }] : [];
  });
  return [...changes, ...errors];
}

function findOperationTransition(before?: OperationState, after?: OperationState): StatusTransition | undefined {
  const isSame = isEquivalent([before?.operation, before?.startedAt], [after?.operation, after?.startedAt]);
  if (!after || (isSame && isRunning(before) === isRunning(after))) return undefined;
  return { type: isRunning(after) ? "OperationStarted" : "OperationCompleted", state: after };
}

export function describeTransition(transition: StatusTransition): TransitionEvent {
  if (transition.type === "ErrorRaised") {
    const { type, message } = transition.condition;
    return { type: "Warning", reason: "StatusRefreshed", message: `${type}: ${message}` };
  }
  if (transition.type === "StatusChanged") {
    const { of, from, to, detail } = transition;
    const message = `The ${of} status went from ${from} to ${to}.${detail ? ` ${detail}` : ""}`;
    return { type: to === "Degraded" ? "Warning" : "Normal", reason: "ResourceUpdated", message };
  }
  const { type: reason, state } = transition;
  const title = describeOperation(state);
  if (reason === "OperationStarted") return { type: "Normal", reason, message: `Started the ${title}.` };
  if (state.phase === "Succeeded") return { type: "Normal", reason, message: `The ${title} succeeded.` };
  return { type: "Warning", reason, message: `The ${title} failed: ${state.message?.split("\n")[0]}` };
}

function describeOperation({ operation, syncResult, retryCount }: OperationState): string {
  const { sync, initiatedBy } = operation;
  const revisions = [syncResult, sync].map((each) => getRevisions(each).join(", ")).find(Boolean);
  const kind = sync?.dryRun ? "dry run" : sync?.resources?.length ? "partial sync" : "sync";
  const origin = initiatedBy?.username ? ` for ${initiatedBy.username}` : "";
  const retry = retryCount ? ` (retry ${retryCount})` : "";
  return `${initiatedBy?.automated ? "automated " : ""}${kind}${revisions ? ` to ${revisions}` : ""}${origin}${retry}`;
}
