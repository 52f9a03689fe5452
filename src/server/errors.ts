/** What a failure is to an HTTP client. */
import type { Log } from "../controller/options.ts";
import { type ErrorCode, FairleadError, getMessage } from "../core/errors.ts";
import { ApplicationNotFoundError } from "../query/applications.ts";
import { ViewNotFoundError } from "../query/view/app-detail.ts";
import { withoutCredentials } from "../source/url.ts";

/** A refusal that has its own HTTP status. */
export class HttpError extends FairleadError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(status === 401 || status === 403 ? "denied" : "input", message);
    this.status = status;
  }
}

/** It is the same for an app that does not exist, so that nobody learns the names of other projects' apps. */
export const createDenial = (): HttpError => new HttpError(403, "permission denied");

const STATUSES: Readonly<Record<ErrorCode, number>> = {
  input: 400,
  denied: 403,
  refused: 409,
  locked: 409,
  failed: 500,
  unreachable: 503,
  "timed-out": 504,
};

/** The codes of gRPC, which Argo CD's REST answers carry too. */
const GRPC_CODES: Readonly<Record<number, number>> = {
  400: 3,
  401: 16,
  403: 7,
  404: 5,
  409: 9,
  413: 8,
  415: 3,
  429: 8,
  501: 12,
  503: 14,
  504: 4,
};

export interface Failure {
  readonly status: number;
  readonly code: number;
  readonly message: string;
}

export function toFailure(error: unknown): Failure {
  const isGone = error instanceof ViewNotFoundError || error instanceof ApplicationNotFoundError;
  const known = error instanceof FairleadError ? STATUSES[error.code] : 500;
  const status = error instanceof HttpError ? error.status : isGone ? 404 : known;
  return { status, code: GRPC_CODES[status] ?? 2, message: withoutCredentials(getMessage(error)) };
}

/** As `toFailure`, and it logs an error that nobody has foreseen. */
export function reportFailure(error: unknown, { method, path }: { method: string; path: string }, log: Log): Failure {
  const failure = toFailure(error);
  if (!(error instanceof FairleadError))
    log({ level: "error", message: `${method} ${path} has failed: ${failure.message}` });
  return failure;
}
