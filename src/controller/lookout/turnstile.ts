import { onAbort } from "../../cluster/abort.ts";
import { SECOND } from "../../resource/duration.ts";

const PLACES = 16;
/** Work that lasts longer is waiting rather than working, and must not hold up the rest. */
const LONGEST_STAY = 2 * SECOND;

/** What someone may be waiting for goes ahead of the first look at a thousand apps. */
export type Lane = "urgent" | "bulk";

/** Lets a few apps at a time work on one cluster, so that a burst of them takes little memory and ends one by one. */
export class Turnstile {
  readonly #waiting: Readonly<Record<Lane, Set<() => void>>> = { urgent: new Set(), bulk: new Set() };
  #inside = 0;

  async pass<T>(lane: Lane, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    await this.#enter(lane, signal);
    let hasLeft = false;
    const leave = (): void => {
      if (hasLeft) return;
      hasLeft = true;
      clearTimeout(timer);
      this.#inside--;
      this.#admit();
    };
    const timer = setTimeout(leave, LONGEST_STAY);
    try {
      return await work();
    } finally {
      leave();
    }
  }

  #enter(lane: Lane, signal: AbortSignal): Promise<void> {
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
        if (this.#inside >= PLACES) return;
        lane.delete(admit);
        this.#inside++;
        admit();
      }
    }
  }
}
