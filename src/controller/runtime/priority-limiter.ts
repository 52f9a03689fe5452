import { onAbort } from "../../core/abort.ts";
import { SECOND } from "../../core/units.ts";

const CONCURRENCY = 16;
/** Work that lasts longer is waiting rather than working, and must not hold up the rest. */
const SLOW_AFTER = 2 * SECOND;

/** What someone may be waiting for goes ahead of the first look at a thousand apps. */
export type Priority = "urgent" | "bulk";

/** Lets a few apps at a time work on one cluster, so that a burst of them takes little memory and ends one by one. */
export class PriorityLimiter {
  readonly #waiting: Readonly<Record<Priority, Set<() => void>>> = { urgent: new Set(), bulk: new Set() };
  #inside = 0;

  async run<T>(lane: Priority, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    await this.#enter(lane, signal);
    let hasLeft = false;
    const leave = (): void => {
      if (hasLeft) return;
      hasLeft = true;
      clearTimeout(timer);
      this.#inside--;
      this.#admit();
    };
    const timer = setTimeout(leave, SLOW_AFTER);
    try {
      return await work();
    } finally {
      leave();
    }
  }

  #enter(lane: Priority, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const admit = (): void => {
        unlink();
        resolve();
      };
      const unlink = onAbort(signal, (reason) => {
        this.#waiting[lane].delete(admit);
        reject(reason);
      });
      this.#waiting[lane].add(admit);
      this.#admit();
    });
  }

  #admit(): void {
    for (const lane of [this.#waiting.urgent, this.#waiting.bulk]) {
      for (const admit of lane) {
        if (this.#inside >= CONCURRENCY) return;
        lane.delete(admit);
        this.#inside++;
        admit();
      }
    }
  }
}
