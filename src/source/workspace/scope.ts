import { onAbort, raceAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";

/** The reason with which a lifetime ends. */
export const SOURCES_CLOSED = new FairleadError("failed", "The sources are no longer being read.");

/** Things that last as long as anyone holds them. A hold lasts until its signal aborts. */
export class RefCounted<T> {
  readonly #entries = new Map<string, { readonly value: T; readonly life: AbortController; holders: number }>();

  /** `create` gets a signal that aborts when the last holder has gone. */
  hold(key: string, until: AbortSignal, create: (life: AbortSignal) => T): T {
    until.throwIfAborted();
    const entry = this.#entries.get(key) ?? this.#add(key, create);
    entry.holders++;
    onAbort(until, () => {
      if (--entry.holders > 0) return;
      if (this.#entries.get(key) === entry) this.forget(key);
      entry.life.abort(SOURCES_CLOSED);
    });
    return entry.value;
  }

  /** Its holders keep it, and the next one gets another. */
  forget(key: string): void {
    this.#entries.delete(key);
  }

  values(): T[] {
    return Array.from(this.#entries.values(), ({ value }) => value);
  }

  #add(key: string, create: (life: AbortSignal) => T) {
    const life = new AbortController();
    const entry = { value: create(life.signal), life, holders: 0 };
    this.#entries.set(key, entry);
    return entry;
  }
}

/** A lifetime that also ends with any of its parents. */
export function createScope(...parents: readonly AbortSignal[]): AbortController {
  const life = new AbortController();
  const links = parents.map((parent) => onAbort(parent, (reason) => life.abort(reason)));
  onAbort(life.signal, () => {
    for (const unlink of links) unlink();
  });
  return life;
}

/** Runs `work` with a lifetime that ends when it does. */
export async function withScope<T>(parents: readonly AbortSignal[], work: (life: AbortController) => Promise<T>) {
  const life = createScope(...parents);
  try {
    life.signal.throwIfAborted();
    return await raceAbort(work(life), life.signal);
  } finally {
    life.abort(SOURCES_CLOSED);
  }
}
