import type { Retry } from "../../application/application.ts";
import { MINUTE, SECOND } from "../../resource/duration.ts";
import { parseSpan } from "./spec.ts";

/** How often something has been tried in a row, and when last. */
export interface Tally {
  readonly count: number;
  readonly at: number;
}

export interface Pace {
  /** How many tries need no pause before them. */
  readonly free: number;
  /** The first pause. It doubles up to `longest`. */
  readonly first: number;
  readonly longest: number;
}

export const NEVER: Tally = { count: 0, at: 0 };

/** A person may undo a few heals in a row. Only another controller keeps it up. */
export const HEALS: Pace = { free: 10, first: 2 * SECOND, longest: 5 * MINUTE };
export const RESUMPTIONS: Pace = { free: 2, first: 5 * SECOND, longest: 3 * MINUTE };
/** For what only reads. */
export const LOOKS: Pace = { free: 1, first: SECOND, longest: MINUTE };

function pauseAfter(count: number, { free, first, longest }: Pace): number {
  return count < free ? 0 : Math.min(longest, first * 2 ** (count - free));
}

export function dueAt({ count, at }: Tally, pace: Pace): number {
  return at + pauseAfter(count, pace);
}

/** The count starts again after a calm: a try that came well after it was allowed. */
export function tallied(tally: Tally, pace: Pace, now: number): Tally {
  const wasCalm = now > dueAt(tally, pace) + 2 * MINUTE;
  return { count: wasCalm ? 1 : tally.count + 1, at: now };
}

/** With Argo CD's defaults. */
export function retryPause({ backoff }: Retry, retryCount: number): number {
  const first = parseSpan(backoff?.duration ?? "") ?? 5 * SECOND;
  const longest = parseSpan(backoff?.maxDuration ?? "") ?? 3 * MINUTE;
  return first && Math.min(longest, first * Math.max(1, backoff?.factor ?? 2) ** retryCount);
}

/** As Kubernetes writes it, cut to seconds. */
export function timestampOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}
