/** What a host's refusal means, and whether another try may help. */
import { type ErrorCode, FairleadError } from "../core/errors.ts";
import { getIn, getText, parseJson } from "../core/json.ts";
import { formatDuration, MINUTE } from "../core/units.ts";
import { getRequestedWait } from "../source/fetch/retry-after.ts";

export interface ScmErrorDetails {
  /** The status of the host's answer, if there was one. */
  readonly status?: number;
  /** Set if the failure may clear: the least time to wait, in milliseconds. */
  readonly retryAfter?: number;
}

/** A request that failed. It has no `cause`, since a library's error may hold the request, and so the token. */
export class ScmError extends FairleadError {
  readonly status: number | undefined;
  readonly retryAfter: number | undefined;

  constructor(code: ErrorCode, message: string, { status, retryAfter }: ScmErrorDetails = {}) {
    super(code, message);
    this.status = status;
    this.retryAfter = retryAfter;
  }
}

export function hasStatus(error: unknown, status: number): error is ScmError {
  return error instanceof ScmError && error.status === status;
}

/** An answer that is no success, with the token taken out of its text. */
export interface Refusal {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

export interface RefusalContext {
  /** As in `GET /user`. */
  readonly request: string;
  readonly host: string;
  /** Where the token came from, if one was sent. */
  readonly tokenSource: string | undefined;
  /** The sentences that say which rights the token needs. */
  readonly accessAdvice: string;
  readonly now: number;
}

const LONGEST_QUOTE = 300;

/** The host's own reason, on one line. A proxy's page of HTML has none. */
function quoteReason(text: string): string {
  const body = parseJson(text);
  const parts = ["message", "error_description", "errors"].map((field) => getIn(body, field)).filter(Boolean);
  const reason = parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(" ");
  const line = (reason || getText(body, "error") || "").replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line && ` (${line.slice(0, LONGEST_QUOTE)})`;
}

export function explainRefusal({ status, headers, text }: Refusal, context: RefusalContext): ScmError {
  const { request, host, tokenSource, accessAdvice, now } = context;
  const answer = `${host} answered ${request} with ${status}${quoteReason(text)}.`;
  const wait = getRequestedWait(headers, now);
  // GitHub refuses with 403 both for a missing right and for a rate limit.
  if (status === 429 || (status === 403 && (wait !== undefined || /rate limit/i.test(text)))) {
    const retryAfter = wait ?? MINUTE;
    const message = `${answer} Its rate limit allows another try in ${formatDuration(retryAfter)}.`;
    return new ScmError("unreachable", message, { status: 429, retryAfter });
  }
  if (status >= 500 || status === 408) return new ScmError("unreachable", answer, { status, retryAfter: wait ?? 0 });
  if (tokenSource === undefined && [401, 403, 404].includes(status))
    return new ScmError("denied", `${answer} No token was sent. ${accessAdvice}`, { status });
  const advice = {
    401: `The token in ${tokenSource} is wrong or has expired.`,
    403: `The token in ${tokenSource} may not do that. ${accessAdvice}`,
    404: `It does not exist, or the token in ${tokenSource} may not see it. ${accessAdvice}`,
  }[status];
  return new ScmError(advice ? "denied" : "failed", advice ? `${answer} ${advice}` : answer, { status });
}
