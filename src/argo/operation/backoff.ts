import { type BackoffPolicy, computeDelay } from "../../core/backoff.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { RetryStrategy } from "../api/application.ts";
import { parseRetryDuration } from "../api/schema.ts";

/** For self-heals. A person may undo a few heals in a row. Only another controller keeps it up. */
export const SELF_HEAL_BACKOFF: BackoffPolicy = { free: 10, first: 2 * SECOND, longest: 5 * MINUTE };
export const RESUME_BACKOFF: BackoffPolicy = { free: 2, first: 5 * SECOND, longest: 3 * MINUTE };
/** For work that only reads. */
export const READ_BACKOFF: BackoffPolicy = { first: SECOND, longest: MINUTE };

/** The pause before a failed sync is retried, by the Application's own strategy and with Argo CD's defaults. */
export function computeRetryDelay({ backoff }: RetryStrategy, retryCount: number): number {
  const first = parseRetryDuration(backoff?.duration ?? "") ?? 5 * SECOND;
  const longest = parseRetryDuration(backoff?.maxDuration ?? "") ?? 3 * MINUTE;
  return first && computeDelay(retryCount, { first, longest, free: 0, factor: Math.max(1, backoff?.factor ?? 2) });
}
