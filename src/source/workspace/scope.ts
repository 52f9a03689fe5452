import { onAbort, raceAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";

/** The reason with which a lifetime ends. */
export const SOURCES_CLOSED = new FairleadError("failed", "The sources are no longer being read.");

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
