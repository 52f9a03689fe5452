import { sleep } from "../cluster/abort.ts";
import { LONGEST_TIMER } from "../sync/monitor.ts";
import { dueAt, LOOKS, NEVER, tallied } from "./app/pace.ts";

export interface Stepping {
  /** Says when to be called again if nothing happens. */
  step(): Promise<number | undefined>;
  now(): number;
  /** A step that threw is tried again, later each time. */
  onError(error: unknown): void;
  /** The first step waits for this. */
  readonly after?: Promise<void>;
  /** The least time between two steps, in milliseconds. */
  readonly pause?: number;
}

/** Runs steps one at a time: at first, whenever it is woken, and when the last one asked for. */
export class Stepper {
  readonly #stepping: Stepping;
  readonly #closing = new AbortController();
  #working: Promise<void> | undefined;
  #isDue = true;
  #timer: NodeJS.Timeout | undefined;
  #failures = NEVER;

  constructor(stepping: Stepping) {
    this.#stepping = stepping;
    this.#working = this.#work(stepping.after);
  }

  /** Aborts when it is closed. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  readonly wake = (): void => {
    this.#isDue = true;
    if (!this.signal.aborted) this.#working ??= this.#work();
  };

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#working;
    clearTimeout(this.#timer);
  }

  async #work(after?: Promise<void>): Promise<void> {
    const { now, pause } = this.#stepping;
    await after;
    while (this.#isDue) {
      // What arrives together is decided together.
      await new Promise(setImmediate);
      if (this.signal.aborted) break;
      this.#isDue = false;
      clearTimeout(this.#timer);
      const delay = ((await this.#attempt()) ?? Number.POSITIVE_INFINITY) - now();
      if (Number.isFinite(delay)) this.#timer = setTimeout(this.wake, Math.min(delay + 1, LONGEST_TIMER));
      if (pause) await sleep(pause, this.signal).catch(() => {});
    }
    this.#working = undefined;
  }

  async #attempt(): Promise<number | undefined> {
    const { step, now, onError } = this.#stepping;
    try {
      const wakeAt = await step();
      this.#failures = NEVER;
      return wakeAt;
    } catch (error) {
      if (!this.signal.aborted) onError(error);
      this.#failures = tallied(this.#failures, LOOKS, now());
      return dueAt(this.#failures, LOOKS);
    }
  }
}
