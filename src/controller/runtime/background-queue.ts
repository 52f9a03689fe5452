import { PacedLimiter, type Priority } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";

const CONCURRENCY = 4;
/** A job that takes longer is waiting for something, and must not hold up the rest. */
const LONGEST_TURN = SECOND;
/** Under lasting load, the queue stands still and runs by turns of this length. */
const LONGEST_PAUSE = SECOND;
/** How long a pause outlasts its cause, so that the sync that follows a comparison is ahead too. */
const RESUME_DELAY = 0.15 * SECOND;

/** Work for Applications that nobody waits for, such as to note a commit that has not touched them. It gives way to the rest. */
export class BackgroundQueue {
  readonly #limiter = new PacedLimiter(CONCURRENCY, LONGEST_TURN);
  readonly #jobs = new Map<string, () => Promise<void>>();
  #pauses = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Queues an Application's job, in place of any that it has waiting. The job must not reject. */
  enqueue(key: string, priority: Priority, job: () => Promise<void>): void {
    const isQueued = this.#jobs.has(key) && priority === "bulk";
    this.#jobs.set(key, job);
    if (!isQueued) void this.#limiter.run(priority, undefined, () => this.expedite(key));
  }

  cancel(key: string): void {
    this.#jobs.delete(key);
  }

  /** Runs an Application's job now, if it has one. */
  async expedite(key: string): Promise<void> {
    const job = this.#jobs.get(key);
    this.cancel(key);
    await job?.();
  }

  /** Pauses the queue for other work, until the returned function is called. */
  pause(): () => void {
    if (this.#pauses++ === 0) this.#setPaused(true);
    return () => void setTimeout(() => --this.#pauses === 0 && this.#setPaused(false), RESUME_DELAY).unref();
  }

  #setPaused(isPaused: boolean): void {
    clearTimeout(this.#timer);
    if (this.#pauses > 0) this.#timer = setTimeout(() => this.#setPaused(!isPaused), LONGEST_PAUSE).unref();
    this.#limiter.resize(isPaused ? 0 : CONCURRENCY);
  }
}
