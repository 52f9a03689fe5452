import { MINUTE, SECOND } from "../../core/units.ts";
import type { RetryStrategy } from "../api/application.ts";
import { parseRetryDuration } from "../api/schema.ts";

/** How often something has been tried in a row, and when last. */
export interface Attempts {
  readonly count: number;
  readonly at: number;
}

export interface BackoffPolicy {
  /** How many tries need no pause before them. */
  readonly free: number;
  /** The first pause. It doubles up to `longest`. */
  readonly first: number;
  readonly longest: number;
}

export const NO_ATTEMPTS: Attempts = { count: 0, at: 0 };

/** A person may undo a few heals in a row. Only another controller keeps it up. */
export const SELF_HEAL_BACKOFF: BackoffPolicy = { free: 10, first: 2 * SECOND, longest: 5 * MINUTE };
export const RESUME_BACKOFF: BackoffPolicy = { free: 2, first: 5 * SECOND, longest: 3 * MINUTE };
/** For what only reads. */
export const READ_BACKOFF: BackoffPolicy = { free: 1, first: SECOND, longest: MINUTE };

function computeDelay(count: number, { free, first, longest }: BackoffPolicy): number {
  return count < free ? 0 : Math.min(longest, first * 2 ** (count - free));
}

export function computeNextAttempt({ count, at }: Attempts, pace: BackoffPolicy): number {
  return at + computeDelay(count, pace);
}

/** The count starts again after a calm: a try that came well after it was allowed. */
export function recordAttempt(tally: Attempts, pace: BackoffPolicy, now: number): Attempts {
  const wasCalm = now > computeNextAttempt(tally, pace) + 2 * MINUTE;
  return { count: wasCalm ? 1 : tally.count + 1, at: now };
}

/** With Argo CD's defaults. */
export function computeRetryDelay({ backoff }: RetryStrategy, retryCount: number): number {
  const first = parseRetryDuration(backoff?.duration ?? "") ?? 5 * SECOND;
  const longest = parseRetryDuration(backoff?.maxDuration ?? "") ?? 3 * MINUTE;
  return first && Math.min(longest, first * Math.max(1, backoff?.factor ?? 2) ** retryCount);
}

/** As Kubernetes writes it, cut to seconds. */
export function formatTimestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}
