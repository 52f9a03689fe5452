import { SECOND } from "../resource/duration.ts";
import { onAbort } from "./abort.ts";

const WIDEST = 48;
const NARROWEST = 2;

/** Admits calls in order, to a width that halves when the server throttles and creeps back as it accepts. */
export class CallQueue {
  #width = WIDEST;
  #running = 0;
  #narrowedAt = Number.NEGATIVE_INFINITY;
  readonly #waiting = new Set<() => void>();

  /** Resolves with the function that gives the place back. An urgent call needs no place. */
  enter(signal: AbortSignal, urgent = false): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (urgent) return resolve(() => {});
      const unlink = onAbort(signal, (reason) => {
        this.#waiting.delete(admit);
        reject(reason);
      });
      const admit = () => {
        unlink();
        this.#running++;
        resolve(() => this.#leave());
      };
      if (this.#waiting.size === 0 && this.#hasRoom()) admit();
      else this.#waiting.add(admit);
    });
  }

  throttled(): void {
    // Calls that were in flight together are refused together, and that is one signal.
    if (performance.now() - this.#narrowedAt < SECOND) return;
    this.#narrowedAt = performance.now();
    this.#width = Math.max(NARROWEST, this.#width / 2);
  }

  accepted(): void {
    this.#width = Math.min(WIDEST, this.#width + 1 / this.#width);
  }

  #hasRoom(): boolean {
    return this.#running + 1 <= this.#width;
  }

  #leave(): void {
    this.#running--;
    for (const admit of this.#waiting) {
      if (!this.#hasRoom()) return;
      this.#waiting.delete(admit);
      admit();
    }
  }
}
