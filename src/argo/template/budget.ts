/** The limits on the work of one set or one message. It runs on the thread that all apps share. */
import { FairleadError } from "../../core/errors.ts";
import { runWithin, startStopwatch, TIMED_OUT } from "../../core/time-limit.ts";
import { SECOND } from "../../core/units.ts";
import { checkLength } from "./values.ts";

const MOST_STEPS = 5_000_000;
const CHARACTERS_A_STEP = 16;
/** In processor time, for what steps do not measure. A row's templates usually take well under a millisecond. */
const TIME_LIMITS = { rendering: 0.5 * SECOND, set: 20 * SECOND };
const SPENDS_A_TIME_CHECK = 64;
/** How long a set works before others get a turn. */
const SLICE = 20;

function refuseTime(): never {
  const limit = TIME_LIMITS.rendering / SECOND;
  throw new FairleadError("input", `the template takes more than ${limit}s for one row, which is the limit`);
}

/** Counts steps and processor time, and not time by the clock, so a busy machine fails no set. */
export class StepBudget {
  #left = MOST_STEPS;
  #spends = 0;
  #timeLeft = TIME_LIMITS.set;
  #rendering: { readonly startedAt: number; readonly readUsed: () => number } | undefined;
  #pausedAt = performance.now();
  #usedSincePause = 0;
  readonly #subject: string;

  /** `subject` is what errors call the work, as in "the set". */
  constructor(subject: string) {
    this.#subject = subject;
  }

  spend(steps: number): void {
    this.#left -= steps;
    if (++this.#spends % SPENDS_A_TIME_CHECK === 0) this.checkTime();
    if (this.#left >= 0) return;
    throw new FairleadError(
      "input",
      `${this.#subject} takes more than ${MOST_STEPS / 1e6} million steps, which is the limit`,
    );
  }

  /** Pays for a value at every depth, since one that holds another twice doubles at no other cost. */
  payFor<T>(value: T): T {
    if (typeof value === "string") this.spend(checkLength(value.length) / CHARACTERS_A_STEP);
    else if (typeof value === "object") for (const item of Object.values(value ?? {})) this.payFor(item);
    this.spend(1);
    return value;
  }

  /** Times one rendering. It is stopped at a step, or within `guard`. */
  time<T>(render: () => T): T {
    const readUsed = startStopwatch();
    this.#rendering = { startedAt: performance.now(), readUsed };
    try {
      return render();
    } finally {
      this.#rendering = undefined;
      const used = readUsed();
      this.#timeLeft -= used;
      this.#usedSincePause += used;
    }
  }

  checkTime(): void {
    if (this.#timeLeft < 0) {
      throw new FairleadError(
        "input",
        `${this.#subject} takes more than ${TIME_LIMITS.set / SECOND}s, which is the limit`,
      );
    }
    if (!this.#rendering || performance.now() - this.#rendering.startedAt < TIME_LIMITS.rendering) return;
    if (this.#rendering.readUsed() > TIME_LIMITS.rendering) refuseTime();
  }

  /** Runs one call that may itself take long. */
  guard<T>(call: () => T): T {
    const result = runWithin(TIME_LIMITS.rendering, call);
    return result === TIMED_OUT ? refuseTime() : result;
  }

  /** Lets other work run, if the set has had its turn. After a long turn, the others get as long. */
  async pause(): Promise<void> {
    if (performance.now() - this.#pausedAt < SLICE) return;
    await new Promise((resolve) => setTimeout(resolve, Math.max(0, this.#usedSincePause - SLICE)));
    this.#usedSincePause = 0;
    this.#pausedAt = performance.now();
  }
}

/** Turns a stack overflow into an input error. A template may call itself, and a map may be made to hold itself. */
export function catchOverflow<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof RangeError ? new FairleadError("input", "the template is too deep or too large") : error;
  }
}
