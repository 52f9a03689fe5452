import { FairleadError } from "../resource/errors.ts";
import type { Path } from "../resource/json.ts";
import { formatPath } from "../source/objects.ts";

/** Something that Argo CD has, and Fairlead has not. */
export class UnsupportedError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

/** Why a set cannot be expanded, and which of its fields is at fault. */
export class SetError extends FairleadError {
  readonly path: Path;
  override readonly cause: FairleadError;

  constructor(path: Path, cause: FairleadError | string) {
    const inner = typeof cause === "string" ? new FairleadError("input", cause) : cause;
    super(inner.code, `${formatPath(path)}: ${inner.message}${/[.:]$|\n/.test(inner.message) ? "" : "."}`);
    this.path = path;
    this.cause = inner;
  }
}

export function blamed(path: Path, error: unknown): unknown {
  return error instanceof FairleadError && !(error instanceof SetError) ? new SetError(path, error) : error;
}

export function inField<T>(path: Path, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw blamed(path, error);
  }
}
