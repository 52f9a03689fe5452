import { MINUTE } from "../../core/units.ts";

/** How long a reading stays good. Counting its cost keeps a large app or a slow cluster from being read without pause. */
export interface Freshness {
  readonly least: number;
  readonly timesItsCost: number;
}

interface Entry<T> {
  readonly reading: Promise<T>;
  value?: T;
  goodUntil: number;
  forgetting?: NodeJS.Timeout;
}

const FORGET_AFTER = MINUTE;

/** Shares each reading between all who ask while it is under way or still good. */
export class ReadCache<T> {
  readonly #freshness: Freshness;
  readonly #entries = new Map<string, Entry<T>>();

  constructor(freshness: Freshness) {
    this.#freshness = freshness;
  }

  /** However old. */
  last(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  read(key: string, read: (last: T | undefined) => Promise<T>): Promise<T> {
    const began = performance.now();
    const known = this.#entries.get(key);
    if (known && known.goodUntil > began) return known.reading;
    const entry: Entry<T> = { reading: read(known?.value), value: known?.value, goodUntil: Number.POSITIVE_INFINITY };
    clearTimeout(known?.forgetting);
    this.#entries.set(key, entry);
    const settle = (value: T | undefined, holdsFor: number): void => {
      Object.assign(entry, { value, goodUntil: performance.now() + holdsFor });
      entry.forgetting = setTimeout(() => this.#entries.delete(key), holdsFor + FORGET_AFTER).unref();
    };
    const { least, timesItsCost } = this.#freshness;
    entry.reading.then(
      (value) => settle(value, Math.min(MINUTE, Math.max(least, (performance.now() - began) * timesItsCost))),
      () => settle(undefined, 0),
    );
    return entry.reading;
  }
}
