import PQueue from "p-queue";
import { onAbort } from "./abort.ts";

/** Work that someone may be waiting for is `urgent`, and starts before any `bulk` work that is queued. */
export type Priority = "urgent" | "bulk";

/** Runs a bounded number of tasks at once, in the order of their priority and then of their arrival. */
export class Limiter {
  readonly #queue: PQueue;

  /** A task that lasts longer than `slowAfter` is waiting rather than working. It goes on, and gives its place to the next. */
  constructor(concurrency: number, slowAfter?: number) {
    this.#queue = new PQueue({ concurrency, timeout: slowAfter, throwOnTimeout: false });
  }

  /** How many tasks have yet to start. */
  get queued(): number {
    return this.#queue.size;
  }

  add<T>(task: () => Promise<T>): Promise<T> {
    return this.run("bulk", undefined, task);
  }

  /** An abort rejects a queued task at once, where p-queue would wait for its turn. A task that has started ends by itself. */
  run<T>(priority: Priority, signal: AbortSignal | undefined, task: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const unlink = onAbort(signal, reject);
      const start = async (): Promise<void> => {
        unlink();
        // A task never starts within the call that queues it, whether or not there is room.
        if (!signal?.aborted) await Promise.resolve().then(task).then(resolve, reject);
      };
      void this.#queue.add(start, { priority: Number(priority === "urgent") });
    });
  }

  /** Drops the tasks that have yet to start. Their promises never settle. */
  clear(): void {
    this.#queue.clear();
  }
}
