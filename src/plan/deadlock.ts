import { FairleadError, firstFew } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";

/** A cycle in the wait-for graph that the planner may not break. */
export interface Deadlock {
  /** Each line says what one member waits for, and the last leads back to the first. */
  readonly cycle: readonly string[];
  /** Why Fairlead does not undo it. */
  readonly why: string;
  /** The step whose object the fix changes. */
  readonly culprit: string;
  readonly fix: string;
}

const MAX_SHOWN = 5;

export function refuse(deadlocks: readonly Deadlock[]): FairleadError {
  // The first cycle through an object asks for the earliest stage, which mends the later ones too.
  const distinct = [...groupBy(deadlocks, ({ culprit }) => culprit).values()].flatMap(([first]) => first ?? []);
  const shown = distinct.map(({ cycle, why, fix }) =>
    [...cycle.map((line, depth) => (depth > 0 ? `${"  ".repeat(depth - 1)}└ ${line}` : line)), why, `Fix: ${fix}`].join(
      "\n",
    ),
  );
  return new FairleadError(
    "refused",
    ["The order has a deadlock, so nothing was written.", ...firstFew(shown, MAX_SHOWN)].join("\n"),
  );
}
