/** The ways in which a request fails: the server refuses it, or no complete answer arrives. */

import { FairleadError, getMessage } from "../core/errors.ts";
import { getList, getNumber, getText, parseJson } from "../core/json.ts";
import type { StatusCause } from "../core/object.ts";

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

const LONGEST_QUOTE = 200;

/** The error that a Status object describes. */
export function parseStatusError(status: unknown, code = getNumber(status, "code") ?? 500): ApiError {
  const causes = getList(status, "details", "causes").map((cause) => ({
    reason: getText(cause, "reason"),
    message: getText(cause, "message"),
    field: getText(cause, "field"),
  }));
  const message = getText(status, "message") || `the server answered with status ${code}`;
  return new ApiError(code, getText(status, "reason") ?? (code === 404 ? "NotFound" : ""), message, causes);
}

/**
 * Gateways, and the server itself at times, answer with plain text or a web page in place of a Status. `isAudited` says
 * that the answer has the header which the server puts on all of its own.
 */
export function parseResponseError(code: number, body: string, isAudited = false): ApiError {
  const status = parseJson(body);
  if (getText(status, "kind") === "Status") return parseStatusError(status, code);
  const text = body.trimStart().startsWith("<") ? "" : body.slice(0, LONGEST_QUOTE);
  const quote = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const reason = isAudited && code === 404 ? "NotFound" : "";
  return new ApiError(code, reason, `the server answered with status ${code}${quote && `: ${quote}`}`);
}

const NETWORK_ERROR_TEXTS: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was reset",
  EPIPE: "the connection was reset",
  ETIMEDOUT: "the connection timed out",
  EHOSTUNREACH: "there is no route to the host",
  ENETUNREACH: "there is no route to the network",
  ENOTFOUND: "DNS does not know the name",
  EAI_AGAIN: "DNS did not answer",
  ERR_STREAM_PREMATURE_CLOSE: "the connection closed before the answer was complete",
  ERR_SSL_WRONG_VERSION_NUMBER: "it does not speak TLS",
  ERR_SSL_PACKET_LENGTH_TOO_LONG: "it does not speak TLS",
};

/** A request got no complete answer. The message is the cause, as a clause. */
export class NetworkError extends Error {
  override readonly name: string = "NoAnswer";
  /** `connect`: the request was not sent. `exchange`: the server may have carried it out. */
  readonly stage: "connect" | "exchange";

  constructor(stage: NetworkError["stage"], message: string) {
    super(message);
    this.stage = stage;
  }
}

/** A login that has worked no longer does: it cannot be renewed, or the server denies it everything. */
export class LoginError extends NetworkError {
  constructor(server: string, why: string) {
    super("connect", `Cannot log in to the cluster at ${server}. ${why}`);
  }
}

export function describeNetworkError(error: unknown): string {
  const code = getText(error, "code") ?? "";
  // OpenSSL's `reason` is its message without the source file and line.
  const detail = getText(error, "library") ? getText(error, "reason") : undefined;
  return NETWORK_ERROR_TEXTS[code] ?? (detail ? `TLS failed: ${detail}` : getMessage(error).trim() || code);
}

/** Whether an error only says that a server does not answer, or is overloaded. */
export function isOutage(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 || error.status === 429;
  return error instanceof FairleadError && (error.code === "unreachable" || error.code === "timed-out");
}
