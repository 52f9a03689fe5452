import { onAbort } from "./abort.ts";

interface Entry<V> {
  readonly value: V;
  readonly closing: AbortController;
  holders: number;
}

/** Makes a shared value. The signal aborts when its last holder has let go. */
type Create<V> = (closed: AbortSignal) => V;

/** Values by key, each of which is made for its first holder and closed after its last. */
export class RefCounted<V, K = string> {
  readonly #entries = new Map<K, Entry<V>>();
  readonly #reason: unknown;

  /** `reason` is what a value's signal aborts with. */
  constructor(reason?: unknown) {
    this.#reason = reason;
  }

  /** Holds a value until a matching `release`. */
  acquire(key: K, create: Create<V>): V {
    return this.#retain(key, create).value;
  }

  release(key: K): void {
    const entry = this.#entries.get(key);
    if (entry) this.#drop(key, entry);
  }

  /** Holds a value until the signal aborts. */
  hold(key: K, until: AbortSignal, create: Create<V>): V {
    until.throwIfAborted();
    const entry = this.#retain(key, create);
    onAbort(until, () => this.#drop(key, entry));
    return entry.value;
  }

  /** Stops sharing a value that `hold` gave. Its holders keep it, and the next one gets another. */
  forget(key: K): void {
    this.#entries.delete(key);
  }

  /** A value that someone holds. */
  get(key: K): V | undefined {
    return this.#entries.get(key)?.value;
  }

  values(): V[] {
    return Array.from(this.#entries.values(), ({ value }) => value);
  }

  #retain(key: K, create: Create<V>): Entry<V> {
    let entry = this.#entries.get(key);
    if (!entry) {
      const closing = new AbortController();
      entry = { value: create(closing.signal), closing, holders: 0 };
      this.#entries.set(key, entry);
    }
    entry.holders++;
    return entry;
  }

  #drop(key: K, entry: Entry<V>): void {
    if (--entry.holders > 0) return;
    if (this.#entries.get(key) === entry) this.forget(key);
    entry.closing.abort(this.#reason);
  }
}
