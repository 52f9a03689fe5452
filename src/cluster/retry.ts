import { SECOND } from "../resource/duration.ts";
import { ApiError } from "./api-error.ts";
import type { Timing } from "./timing.ts";

const LONGEST_RETRY_AFTER = 30 * SECOND;

/** The server has no better status than 500 for these, though they are about the request and not about its health. */
const VERDICT_PHRASES = [
  "failed calling webhook",
  "admission webhook",
  "conversion webhook for",
  "failed to create typed patch object",
  "failed to create typed live object",
  "failed to create manager for existing fields",
  "failed to convert new object",
  "failed to convert live object",
  "failed to merge config",
  "failed to prune fields",
  "cannot unmarshal",
  "unrecognized type",
  "quantities must match",
  "unable to parse quantity",
  "illegal base64 data",
  "resourceVersion should not be set",
  "strconv.ParseUint",
  "request is too large",
  "message larger than max",
  "failed to allocate a",
  "without impersonating a user",
];

/** For how long a request that got this answer is worth repeating. Zero when the answer is final. */
export function patienceFor(error: ApiError, timing: Timing): number {
  if (error.status === 429) return timing.retryThrottled;
  if (error.status < 500 || error.status === 501 || cannotResume(error)) return 0;
  if (VERDICT_PHRASES.some((phrase) => error.message.includes(phrase))) return 0;
  const storageIsAway = error.reason === "ServerTimeout" || error.message.includes("etcdserver:");
  return [502, 503, 504].includes(error.status) || storageIsAway ? timing.retryUnavailable : timing.retryInternal;
}

/** A watch's version is older than the server remembers, or newer than it knows, as after a restore from backup. */
export function cannotResume(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.status === 410 || error.causes.some(({ reason }) => reason === "ResourceVersionTooLarge");
}

export function isFinalAnswer(error: unknown, timing: Timing): boolean {
  return error instanceof ApiError && patienceFor(error, timing) === 0;
}

/** The pause after this many failures in a row. Jitter keeps calls that failed together from returning together. */
export function pauseAfter(failures: number, timing: Timing, retryAfterHeader?: string): number {
  const backOff = Math.min(timing.firstPause * 2 ** (failures - 1), timing.longestPause);
  return Math.min(parseRetryAfter(retryAfterHeader), LONGEST_RETRY_AFTER) + backOff * (0.5 + Math.random() / 2);
}

function parseRetryAfter(header = ""): number {
  const wait = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return Math.max(wait || 0, 0);
}
