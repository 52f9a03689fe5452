/** The conditions that an operation must meet before it starts. A new condition is a new row of `GATES`. */
import type { Operation } from "../api/application.ts";
import type { ReconcileInput } from "./decision.ts";

/** What keeps an operation from starting. */
export interface ClosedGate {
  /** The type of the condition that an automated app shows while it waits. */
  readonly reason: string;
  readonly message: string;
  /** When the gate may open by itself, in epoch milliseconds. */
  readonly until?: number;
}

/** A condition for starting. It gives undefined if it lets the operation through. */
type Gate = (input: ReconcileInput, operation: Operation) => ClosedGate | undefined;

/** The project's sync windows. They do not apply to a dry run, which writes nothing. */
const checkSyncWindows: Gate = ({ resolved, now }, { sync, initiatedBy }) => {
  if (sync?.dryRun) return undefined;
  const window = resolved?.projectContext.windowAt(now, initiatedBy?.automated ? "automated" : "manual");
  return window?.closed ? { reason: "SyncWindowWarning", message: window.closed, until: window.changesAt } : undefined;
};

const GATES: readonly Gate[] = [checkSyncWindows];

/** The first gate that is closed to this operation. Gates never stop an operation that has begun to apply. */
export function findClosedGate(input: ReconcileInput, operation: Operation): ClosedGate | undefined {
  return GATES.map((gate) => gate(input, operation)).find(Boolean);
}
