/** The time limit of a whole run, which fetching, rendering, logging in and deploying all share. */

import { onAbort } from "./abort.ts";
import { FairleadError } from "./errors.ts";
import { formatDuration, LONGEST_TIMER, MINUTE, SECOND } from "./units.ts";

export const DEFAULT_TIMEOUT = 10 * MINUTE;

/** The extra time for work that watches the deadline itself, to say what it was waiting for and to record that. */
const OVERTIME = 5 * SECOND;
/** The shortest effective limit, which leaves time for one read of the cluster. */
const MIN_TIMEOUT = 2 * SECOND;
/** How long work gets to clean up once it has been aborted. After that it is left behind. */
export const CLEAN_UP_TIME = 2 * SECOND;

/** The reason of a signal whose time has run out. */
export class TimeoutError extends FairleadError {
  #isExplained = false;

  constructor(timeout: number) {
    super("timed-out", `Timed out after ${formatDuration(timeout)}.`);
  }

  /** Adds what was awaited to the message. The first caller wins, as it is the nearest to the wait. */
  explain(awaited: string): void {
    if (!this.#isExplained) this.message = `${this.message.slice(0, -1)}, waiting for ${awaited}.`;
    this.#isExplained = true;
  }
}

/** Names what was awaited in the message of an abort's reason, if that is a timeout. */
export function noteAwaited(reason: unknown, awaited: string): void {
  if (reason instanceof TimeoutError) reason.explain(awaited);
}

/** Aborts a controller when a run's time is up. */
export class Deadline {
  /** The limit that was asked for. Without one, the work chooses its default. */
  readonly given: number | undefined;
  readonly #controller: AbortController;
  #timeout: number;
  #startedAt = performance.now();
  #overtime = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(given: number | undefined, controller: AbortController) {
    this.given = given;
    this.#timeout = validateDuration("timeout", given ?? DEFAULT_TIMEOUT);
    this.#controller = controller;
    this.#arm();
  }

  get elapsed(): number {
    return performance.now() - this.#startedAt;
  }

  get left(): number {
    return this.#timeout === 0 ? Number.POSITIVE_INFINITY : Math.max(0, this.#timeout - this.elapsed);
  }

  /** Hands the deadline to the work, which ends itself at `timeout`, with a result, and is aborted only if it hangs. */
  handOver(timeout: number): void {
    this.#timeout = timeout;
    this.#overtime = OVERTIME;
    this.#arm();
  }

  /** Gives what follows a failure as long again. */
  restart(): void {
    this.#startedAt = performance.now();
    this.#arm();
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #arm(): void {
    this.close();
    if (this.#timeout === 0) return;
    const delay = Math.max(this.#timeout + this.#overtime, MIN_TIMEOUT) - this.elapsed;
    const expire = (): void => this.#controller.abort(new TimeoutError(this.#timeout));
    this.#timer = setTimeout(expire, Math.min(Math.max(delay, 0), LONGEST_TIMER));
  }
}

export interface TimeoutOptions {
  /** In milliseconds. Default: 10 minutes. 0 is no limit. */
  readonly timeout?: number;
  readonly signal?: AbortSignal;
}

export function validateDuration(name: string, value: number): number {
  if (Number.isFinite(value) && value >= 0) return value;
  throw new FairleadError("input", `${name} must be a number of milliseconds, and is ${JSON.stringify(value)}.`);
}

/** The deadlines, by the signal that each aborts, for as long as its work lasts. */
const DEADLINES = new WeakMap<AbortSignal, Deadline>();

/** `withTimeout`, for work that needs the deadline too. */
export async function withDeadline<T>(
  { timeout, signal }: TimeoutOptions,
  work: (signal: AbortSignal, deadline: Deadline) => Promise<T>,
): Promise<T> {
  const shared = signal && DEADLINES.get(signal);
  if (shared && (timeout === undefined || timeout === shared.given)) return work(signal, shared);
  const controller = new AbortController();
  const deadline = new Deadline(timeout, controller);
  let timer: NodeJS.Timeout | undefined;
  const abandoned = new Promise<never>((_, reject) => {
    controller.signal.addEventListener("abort", () => {
      const { reason } = controller.signal;
      if (reason instanceof TimeoutError) timer = setTimeout(reject, CLEAN_UP_TIME + SECOND, reason);
    });
  });
  DEADLINES.set(controller.signal, deadline);
  const unlink = onAbort(signal, (reason) => controller.abort(reason));
  try {
    return await Promise.race([work(controller.signal, deadline), abandoned]);
  } catch (error) {
    // Node's own functions wrap the reason.
    throw error instanceof Error && error.cause instanceof TimeoutError ? error.cause : error;
  } finally {
    DEADLINES.delete(controller.signal);
    unlink();
    deadline.close();
    clearTimeout(timer);
  }
}

/**
 * Gives several calls one time limit. A call that is given the signal, and no other `timeout`, goes on with the time that
 * is left. When that runs out, a call that has no result to give rejects with the code `timed-out`.
 */
export function withTimeout<T>(options: TimeoutOptions, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return withDeadline(options, (signal) => work(signal));
}
