import { MINUTE, SECOND } from "../resource/duration.ts";

/** Every limit on waiting, in milliseconds. */
export interface Timing {
  /** For each step of connecting to a server that has never answered: TCP, the proxy's tunnel, TLS. */
  readonly firstConnect: number;
  /** The same, once it has. */
  readonly reconnect: number;
  /** For the first answer to a read, from a server that took the connection. */
  readonly firstAnswer: number;
  /** For one try of a call. The server gives up after a minute, and says why. */
  readonly attempt: number;
  /** A busy HTTP/2 connection is pinged after this much silence, and dropped after three times as much. */
  readonly ping: number;
  /** The first pause between tries. It doubles up to `longestPause`. */
  readonly firstPause: number;
  readonly longestPause: number;
  /** How long a call is retried when its connection breaks and the server has never answered. */
  readonly retryStranger: number;
  /** How long, when a server that has answered before does not. */
  readonly retryOutage: number;
  /** How long, on 429. */
  readonly retryThrottled: number;
  /** How long, on 502, 503 and 504. */
  readonly retryUnavailable: number;
  /** How long, on a 500 that may or may not be about the request. */
  readonly retryInternal: number;
  /** How long after an outage a 401 or 403 is doubted: a starting server listens before it has read its roles. */
  readonly warmUp: number;
}

export const DEFAULT_TIMING: Timing = {
  firstConnect: 3 * SECOND,
  reconnect: 10 * SECOND,
  firstAnswer: 10 * SECOND,
  attempt: 70 * SECOND,
  ping: 2 * SECOND,
  firstPause: 50,
  longestPause: 2 * SECOND,
  retryStranger: SECOND,
  retryOutage: MINUTE,
  retryThrottled: 2 * MINUTE,
  retryUnavailable: 30 * SECOND,
  retryInternal: 4 * SECOND,
  warmUp: 5 * SECOND,
};
