import { MINUTE } from "../../core/units.ts";

interface Entry<T> {
  readonly reading: Promise<T>;
  value?: T;
  freshUntil: number;
  evictionTimer?: NodeJS.Timeout;
}

const FORGET_AFTER = MINUTE;

/**
 * Shares each read between all who ask while it is under way or still fresh. An entry has two lifetimes, one while it is
 * fresh and a longer one as the last result, where `lru-cache` has one.
 */
export class ReadCache<T> {
  readonly #minAge: number;
  readonly #costFactor: number;
  readonly #entries = new Map<string, Entry<T>>();

  /** A result stays fresh for a multiple of its cost too, so a large app or a slow cluster is not read without pause. */
  constructor({ minAge, costFactor }: { minAge: number; costFactor: number }) {
    this.#minAge = minAge;
    this.#costFactor = costFactor;
  }

  /** The last result, even if it is no longer fresh. */
  last(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  read(key: string, read: (last: T | undefined) => Promise<T>): Promise<T> {
    const began = performance.now();
    const known = this.#entries.get(key);
    if (known && known.freshUntil > began) return known.reading;
    const entry: Entry<T> = { reading: read(known?.value), value: known?.value, freshUntil: Number.POSITIVE_INFINITY };
    clearTimeout(known?.evictionTimer);
    this.#entries.set(key, entry);
    const settle = (value: T | undefined, freshFor: number): void => {
      Object.assign(entry, { value, freshUntil: performance.now() + freshFor });
      entry.evictionTimer = setTimeout(() => this.#entries.delete(key), freshFor + FORGET_AFTER).unref();
    };
    const getLifetime = (cost: number): number => Math.min(MINUTE, Math.max(this.#minAge, cost * this.#costFactor));
    entry.reading.then(
      (value) => settle(value, getLifetime(performance.now() - began)),
      () => settle(undefined, 0),
    );
    return entry.reading;
  }
}
