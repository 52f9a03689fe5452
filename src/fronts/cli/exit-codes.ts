/** The exit code of each outcome and each error. */
import type { ErrorCode, Outcome, SyncResult } from "../../index.ts";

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
} as const;

export const EXIT_ON_SIGNAL = { SIGINT: 130, SIGTERM: 143 } as const;

export const EXIT_ON_ERROR: Readonly<Record<ErrorCode, number>> = {
  input: EXIT.input,
  refused: EXIT.refused,
  unreachable: EXIT.noAccess,
  denied: EXIT.noAccess,
  locked: EXIT.locked,
  "timed-out": EXIT.timedOut,
  failed: EXIT.failed,
};

const EXIT_ON_OUTCOME: Readonly<Record<Exclude<Outcome, "interrupted">, number>> = {
  succeeded: EXIT.done,
  failed: EXIT.failed,
  "timed-out": EXIT.timedOut,
  suspended: EXIT.suspended,
};

/**
 * The exit code of an error with no code of its own. As with diff(1), 1 means that `diff` found differences, and
 * trouble is 2.
 */
export function getErrorExitCode(command: string | undefined): number {
  return command === "diff" ? EXIT.input : EXIT.failed;
}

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
