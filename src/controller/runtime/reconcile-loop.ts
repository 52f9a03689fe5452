import { READ_BACKOFF } from "../../argo/operation/backoff.ts";
import { sleep } from "../../core/abort.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { Limiter } from "../../core/limiter.ts";
import { LONGEST_TIMER } from "../../core/units.ts";

/** The reconciles that start in one turn of the event loop. Thousands at once would keep the Leases from being renewed. */
const TURNS = new Limiter(32);

export interface ReconcileLoopOptions {
  /** Reconciles once, and says when to be called again if nothing happens. */
  reconcile(): Promise<number | undefined>;
  now(): number;
  /** Called when a reconcile throws. That is tried again, later each time. */
  onError(error: unknown): void;
  /** What the first reconcile waits for. */
  readonly after?: Promise<void>;
  /** The least time between two reconciles, in milliseconds. */
  getPause?(): number;
}

/** A work queue for one key. It reconciles once at a time: at first, when enqueued, and when the last one asked for. */
export class ReconcileLoop {
  readonly #options: ReconcileLoopOptions;
  readonly #closing = new AbortController();
  #working: Promise<void> | undefined;
  #isDue = true;
  #timer: NodeJS.Timeout | undefined;
  #delayed: NodeJS.Timeout | undefined;
  #failures = NO_ATTEMPTS;

  constructor(options: ReconcileLoopOptions) {
    this.#options = options;
    this.#working = this.#work(options.after);
  }

  /** Aborts when it is closed. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  readonly enqueue = (): void => {
    this.#isDue = true;
    if (!this.signal.aborted) this.#working ??= this.#work();
  };

  /** Asks for a reconcile after a delay, unless one starts sooner. */
  enqueueIn(delay: number): void {
    this.#delayed ??= setTimeout(this.enqueue, delay).unref();
  }

  /** Asks for a reconcile, and resolves when none is due any more. */
  async flush(): Promise<void> {
    this.enqueue();
    await this.#working;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#working;
    clearTimeout(this.#timer);
  }

  async #work(after?: Promise<void>): Promise<void> {
    const { now, getPause } = this.#options;
    await after;
    while (this.#isDue) {
      // What arrives together is decided together.
      await TURNS.add(() => new Promise(setImmediate));
      if (this.signal.aborted) break;
      this.#isDue = false;
      clearTimeout(this.#timer);
      clearTimeout(this.#delayed);
      this.#timer = this.#delayed = undefined;
      const delay = ((await this.#attempt()) ?? Number.POSITIVE_INFINITY) - now();
      if (Number.isFinite(delay)) this.#timer = setTimeout(this.enqueue, Math.min(delay + 1, LONGEST_TIMER));
      if (getPause) await sleep(getPause(), this.signal).catch(() => {});
    }
    this.#working = undefined;
  }

  async #attempt(): Promise<number | undefined> {
    const { reconcile, now, onError } = this.#options;
    try {
      const wakeAt = await reconcile();
      this.#failures = NO_ATTEMPTS;
      return wakeAt;
    } catch (error) {
      if (!this.signal.aborted) onError(error);
      this.#failures = recordAttempt(this.#failures, READ_BACKOFF, now());
      return computeNextAttempt(this.#failures, READ_BACKOFF);
    }
  }
}
