/** The client's time limits, and which failures it retries for how long. */

import { computeDelay } from "../core/backoff.ts";
import { FairleadError } from "../core/errors.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import { ApiError } from "./errors.ts";

/** Every limit on waiting, in milliseconds. */
export const DEFAULT_TIMING = {
  /** The limit for each step of connecting to a server that has never answered: TCP, the proxy's tunnel, TLS. */
  firstConnect: 3 * SECOND,
  /** The same, once it has. */
  reconnect: 10 * SECOND,
  /** The limit for the first answer to a read, from a server that took the connection. */
  firstAnswer: 10 * SECOND,
  /** The limit for one try of a call. The server gives up after a minute, and says why. */
  attempt: 70 * SECOND,
  /** A busy HTTP/2 connection is pinged after this much silence, and dropped after three times as much. */
  ping: 2 * SECOND,
  /** The first pause between tries. It doubles up to `longestPause`. */
  firstPause: 50,
  longestPause: 2 * SECOND,
  /** How long a call is retried when its connection breaks and the server has never answered. */
  retryStranger: SECOND,
  /** How long it is retried when a server that has answered before does not. */
  retryOutage: MINUTE,
  /** How long it is retried on 429. */
  retryThrottled: 2 * MINUTE,
  /** How long it is retried on 502, 503 and 504. */
  retryUnavailable: 30 * SECOND,
  /** How long it is retried on a 500 that may or may not be about the request. */
  retryInternal: 4 * SECOND,
  /** How long after an outage a 401 or 403 is doubted: a starting server listens before it has read its roles. */
  warmUp: 5 * SECOND,
  /**
   * How long a denial is doubted once the server has accepted the client. Zero believes it at once, for a person who can
   * log in again. Otherwise a login that stops working counts as an outage.
   */
  retryDenied: 0,
};

export type ClientTiming = Readonly<typeof DEFAULT_TIMING>;

/** For a process that nobody attends, and that must outlast a failing login. */
export const UNATTENDED_TIMING: Partial<ClientTiming> = { retryDenied: MINUTE };

const LONGEST_RETRY_AFTER = 30 * SECOND;

/** Phrases of final answers. They are about the request and not the server's health, yet have the status 500. */
const FINAL_PHRASES = [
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
export function getRetryWindow(error: ApiError, timing: ClientTiming): number {
  if (error.status === 429) return timing.retryThrottled;
  if (error.status < 500 || error.status === 501 || cannotResume(error)) return 0;
  if (FINAL_PHRASES.some((phrase) => error.message.includes(phrase))) return 0;
  const storageIsAway = error.reason === "ServerTimeout" || error.message.includes("etcdserver:");
  return [502, 503, 504].includes(error.status) || storageIsAway ? timing.retryUnavailable : timing.retryInternal;
}

/** Whether a watch's version is older than the server remembers, or newer than it knows, as after a restore from backup. */
export function cannotResume(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.status === 410 || error.causes.some(({ reason }) => reason === "ResourceVersionTooLarge");
}

/** Whether a failure may pass by itself. */
export function mayClear(error: unknown, timing: ClientTiming): boolean {
  if (error instanceof ApiError) return getRetryWindow(error, timing) !== 0;
  return error instanceof FairleadError && error.code === "unreachable";
}

/** The pause after this many failures in a row. Jitter keeps calls that failed together from returning together. */
export function getRetryDelay(failures: number, timing: ClientTiming, retryAfterHeader?: string): number {
  const backOff = computeDelay(failures, { first: timing.firstPause, longest: timing.longestPause });
  return Math.min(parseRetryAfter(retryAfterHeader), LONGEST_RETRY_AFTER) + backOff * (0.5 + Math.random() / 2);
}

function parseRetryAfter(header = ""): number {
  const wait = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return Math.max(wait || 0, 0);
}
