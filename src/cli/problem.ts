import { EXIT, EXIT_ON_ERROR } from "./exit-codes.ts";

/** Why a command stops with no result. */
export interface Problem {
  readonly code: string;
  readonly message: string;
  readonly exitCode: number;
}

export async function problemOf(error: unknown): Promise<Problem> {
  const { FairleadError } = await import("../index.ts");
  if (error instanceof FairleadError) {
    return { code: error.code, message: error.message, exitCode: EXIT_ON_ERROR[error.code] };
  }
  const detail = (error instanceof Error && error.stack) || String(error);
  return { code: "internal", message: `Fairlead has a bug. Please report this:\n${detail}`, exitCode: EXIT.failed };
}
