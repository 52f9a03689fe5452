import { formatTimestamp } from "../../core/units.ts";
import type { Operation, OperationPhase, OperationState } from "../api/application.ts";
import type { ReconcileInput } from "./decision.ts";

/** Argo CD's words. An operation that a person has ended is never resumed. */
export const TERMINATED = "Operation terminated";
export const SUPERSEDED = "Operation superseded by a change of the sources or the spec";

export function startOperation(operation: Operation, now: number): OperationState {
  return { operation, phase: "Running", startedAt: formatTimestamp(now) };
}

export function endOperation(
  state: OperationState,
  phase: OperationPhase,
  message: string,
  now: number,
): OperationState {
  return { ...state, phase, message, finishedAt: formatTimestamp(now) };
}

/** An approval is for the operation that was waiting when it was given, and for no later one. */
export function isApproved({ approvedAt }: Pick<ReconcileInput, "approvedAt">, { startedAt }: OperationState): boolean {
  return approvedAt !== undefined && approvedAt >= Date.parse(startedAt);
}

/** Undefined where the project's sync windows let this operation start. A dry run writes nothing. */
export function findClosedGate(
  { brief, now }: ReconcileInput,
  { sync, initiatedBy }: Operation,
): { why: string; until?: number } | undefined {
  const window = sync?.dryRun
    ? undefined
    : brief?.charter.windowAt(now, initiatedBy?.automated ? "automated" : "manual");
  return window?.closed ? { why: window.closed, until: window.changesAt } : undefined;
}
