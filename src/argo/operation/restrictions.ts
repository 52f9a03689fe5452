/** The conditions that an operation must meet to start, and to go on. A new condition is a new row of `RESTRICTIONS`. */

import type { Operation, OperationState } from "../api/application.ts";
import type { SyncWindowState } from "../settings/types.ts";
import type { ReconcileInput } from "./decision.ts";

/** What keeps an operation from starting. */
export interface SyncRestriction {
  /** The type of the condition that an automated app shows while it waits. */
  readonly reason: string;
  readonly message: string;
  /** When it may end by itself, in epoch milliseconds. */
  readonly until?: number;
}

/**
 * A condition for an operation. It gives undefined if it lets the operation through. `startedAt` is given for one that
 * has begun, which a restriction holds where it is.
 */
type RestrictionCheck = (
  input: ReconcileInput,
  operation: Operation,
  startedAt: number | undefined,
) => SyncRestriction | undefined;

/** The state of the project's sync windows. They do not apply to a dry run, which writes nothing. */
export function getWindowState(
  { resolved, now }: ReconcileInput,
  { sync, initiatedBy }: Operation,
  startedAt: number | undefined,
): SyncWindowState {
  if (!resolved || sync?.dryRun) return {};
  return resolved.projectContext.windowAt(now, initiatedBy?.automated ? "automated" : "manual", startedAt);
}

const checkSyncWindows: RestrictionCheck = (...question) => {
  const { closed, changesAt } = getWindowState(...question);
  return closed ? { reason: "SyncWindowWarning", message: closed, until: changesAt } : undefined;
};

const RESTRICTIONS: readonly RestrictionCheck[] = [checkSyncWindows];

/** The first restriction on an operation that is to start or, given its state, to go on. */
export function findSyncRestriction(
  input: ReconcileInput,
  operation: Operation,
  state?: OperationState,
): SyncRestriction | undefined {
  return RESTRICTIONS.map((check) => check(input, operation, state && Date.parse(state.startedAt))).find(Boolean);
}
