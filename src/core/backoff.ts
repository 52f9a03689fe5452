/** Exponential back-off. Each caller brings its own numbers, and its own clock. */
import { MINUTE } from "./units.ts";

/** How the pauses between tries grow, in milliseconds. */
export interface BackoffPolicy {
  readonly first: number;
  readonly longest: number;
  /** How many tries need no pause before them. Default 1. */
  readonly free?: number;
  /** What each pause is multiplied by. Default 2. */
  readonly factor?: number;
}

/** How often something has been tried in a row, and when last. */
export interface Attempts {
  readonly count: number;
  readonly at: number;
}

export const NO_ATTEMPTS: Attempts = { count: 0, at: 0 };

/** A try that comes this long after it was allowed starts the count again. */
const RESET_AFTER = 2 * MINUTE;

/** The pause after this many tries in a row. */
export function computeDelay(tries: number, { first, longest, free = 1, factor = 2 }: BackoffPolicy): number {
  return tries < free ? 0 : Math.min(longest, first * factor ** (tries - free));
}

/** The time at which the next try is allowed. */
export function computeNextAttempt({ count, at }: Attempts, policy: BackoffPolicy): number {
  return at + computeDelay(count, policy);
}

export function recordAttempt(attempts: Attempts, policy: BackoffPolicy, now: number): Attempts {
  const isReset = now > computeNextAttempt(attempts, policy) + RESET_AFTER;
  return { count: isReset ? 1 : attempts.count + 1, at: now };
}
