import { SECOND } from "../resource/duration.ts";

/** The server's time. Each Date header bounds how far ahead its clock is, and the bounds narrow as more arrive. */
export class ServerClock {
  #atLeast = Number.NEGATIVE_INFINITY;
  #atMost = Number.POSITIVE_INFINITY;

  /** `sent` and `received` are by this machine's clock. */
  observe(dateHeader: string | undefined, sent: number, received: number): void {
    const stamped = Date.parse(dateHeader ?? "");
    if (Number.isNaN(stamped)) return;
    const atLeast = stamped - received;
    const atMost = stamped + SECOND - sent;
    const aClockWasSet = atLeast > this.#atMost || atMost < this.#atLeast;
    this.#atLeast = aClockWasSet ? atLeast : Math.max(this.#atLeast, atLeast);
    this.#atMost = aClockWasSet ? atMost : Math.min(this.#atMost, atMost);
  }

  now(): number {
    if (this.#atLeast <= 0 && this.#atMost >= 0) return Date.now();
    // A slow request widens the upper bound only, since the header is stamped as the answer leaves.
    const skew = Math.round(this.#atLeast + Math.min(this.#atMost - this.#atLeast, SECOND) / 2);
    return Date.now() + (Math.abs(skew) > SECOND ? skew : 0);
  }
}
