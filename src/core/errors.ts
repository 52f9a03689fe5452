/**
 * - `input`: a manifest or an option is wrong. Nothing was written.
 * - `refused`: the plan cannot be carried out. Nothing was written.
 * - `unreachable`: the cluster does not answer.
 * - `denied`: the cluster does not accept the credentials, or they lack a right.
 * - `locked`: another live run holds the app's lock.
 * - `timed-out`: the time limit ran out before there was a result.
 * - `failed`: anything else that the cluster or the machine would not do.
 */
export type ErrorCode = "input" | "refused" | "unreachable" | "denied" | "locked" | "timed-out" | "failed";

/** An expected failure, with a message that is fit to show as it is. */
export class FairleadError extends Error {
  override readonly name: string = "FairleadError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function getMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** As many of these as a message should hold, and a count of the rest. */
export function truncateList(items: readonly string[], most = 10): string[] {
  return items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];
}

/** Why a run stopped before its first write, in parts that each front arranges in its own way. */
export interface Problem {
  /** As in "A dry run failed, so nothing was written." */
  readonly summary: string;
  /** One for each object at fault. Its first line names it, and more lines may follow. */
  readonly causes: readonly string[];
  /** What the server said of the first cause. */
  readonly evidence?: string;
}

export class RefusalError extends FairleadError {
  readonly problem: Problem;

  constructor(code: ErrorCode, problem: Problem) {
    super(code, [problem.summary, ...problem.causes].join("\n"));
    this.problem = problem;
  }
}
