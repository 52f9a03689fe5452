/** The exit code of each outcome and each error. */
import type { ApplicationOutcome, ErrorCode, Outcome, SyncResult } from "../../index.ts";

export const EXIT = {
  done: 0,
  failed: 1,
  different: 1,
  input: 2,
  refused: 3,
  timedOut: 4,
  noAccess: 5,
  locked: 6,
  suspended: 7,
  notCommented: 8,
} as const;

export const EXIT_ON_SIGNAL = { SIGINT: 130, SIGTERM: 143 } as const;

const EXIT_ON_ERROR: Readonly<Record<ErrorCode, number>> = {
  input: EXIT.input,
  refused: EXIT.refused,
  unreachable: EXIT.noAccess,
  denied: EXIT.noAccess,
  locked: EXIT.locked,
  "timed-out": EXIT.timedOut,
  failed: EXIT.failed,
};

export const EXIT_ON_OUTCOME: Readonly<Record<Exclude<Outcome, "interrupted"> | ApplicationOutcome, number>> = {
  succeeded: EXIT.done,
  failed: EXIT.failed,
  deleted: EXIT.failed,
  "timed-out": EXIT.timedOut,
  suspended: EXIT.suspended,
};

const NO_ACCESS_REASONS = new Set(["Forbidden", "ClusterUnreachable"]);

export function getResultExitCode({ outcome, objects }: SyncResult, onInterrupt: number): number {
  if (outcome === "interrupted") return onInterrupt;
  const lackedAccess = objects.some(
    ({ verdict }) => verdict?.state === "failed" && NO_ACCESS_REASONS.has(verdict.reason),
  );
  return outcome === "failed" && lackedAccess ? EXIT.noAccess : EXIT_ON_OUTCOME[outcome];
}

/** Why a command stops with no result. */
export interface CommandFailure {
  readonly code: string;
  readonly message: string;
  readonly exitCode: number;
}

export async function toCommandFailure(error: unknown): Promise<CommandFailure> {
  const { FairleadError } = await import("../../index.ts");
  if (error instanceof FairleadError) {
    return { code: error.code, message: error.message, exitCode: EXIT_ON_ERROR[error.code] };
  }
  const detail = (error instanceof Error && error.stack) || String(error);
  return { code: "internal", message: `Fairlead has a bug. Please report this:\n${detail}`, exitCode: EXIT.failed };
}
