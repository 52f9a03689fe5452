import type { Operation, OperationPhase, OperationState } from "../../application/application.ts";
import type { Facts } from "./facts.ts";
import { timestampOf } from "./pace.ts";

/** Argo CD's words. An operation that a person has ended is never resumed. */
export const TERMINATED = "Operation terminated";
export const SUPERSEDED = "Operation superseded by a change of the sources or the spec";

export function begun(operation: Operation, now: number): OperationState {
  return { operation, phase: "Running", startedAt: timestampOf(now) };
}

export function ended(state: OperationState, phase: OperationPhase, message: string, now: number): OperationState {
  return { ...state, phase, message, finishedAt: timestampOf(now) };
}

/** An approval is for the operation that was waiting when it was given, and for no later one. */
export function isApproved({ approvedAt }: Pick<Facts, "approvedAt">, { startedAt }: OperationState): boolean {
  return approvedAt !== undefined && approvedAt >= Date.parse(startedAt);
}

/** Undefined where the project's sync windows let this operation start. A dry run writes nothing. */
export function closedWindow(
  { brief, now }: Facts,
  { sync, initiatedBy }: Operation,
): { why: string; until?: number } | undefined {
  const window = sync?.dryRun
    ? undefined
    : brief?.charter.windowAt(now, initiatedBy?.automated ? "automated" : "manual");
  return window?.closed ? { why: window.closed, until: window.changesAt } : undefined;
}
