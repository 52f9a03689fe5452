import { FairleadError } from "../resource/errors.ts";
import type { StatusCause } from "../resource/object.ts";

const UNAUTHORIZED =
  "Unauthorized: the cluster does not accept these credentials. They may have expired, or be another's.";

/** The server's answer to a request that it did not carry out. The message is the server's own, unless that is one word. */
export class ApiError extends FairleadError {
  override readonly name: string = "ApiError";
  readonly status: number;
  /** Such as `NotFound`, `Conflict`, `AlreadyExists` or `Invalid`; empty when the server gave none. */
  readonly reason: string;
  readonly causes: readonly StatusCause[];

  constructor(status: number, reason: string, message: string, causes: readonly StatusCause[] = []) {
    super(status === 401 || status === 403 ? "denied" : "failed", message === "Unauthorized" ? UNAUTHORIZED : message);
    this.status = status;
    this.reason = reason;
    this.causes = causes;
  }
}

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}
