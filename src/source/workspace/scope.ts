import { onAbort, raceAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";

/** The reason with which a scope ends. */
export const SOURCES_CLOSED = new FairleadError("failed", "The sources are no longer being read.");

/** Creates a scope, which is an abort controller that also aborts with any of its parents. */
export function createScope(...parents: readonly AbortSignal[]): AbortController {
  const scope = new AbortController();
  const links = parents.map((parent) => onAbort(parent, (reason) => scope.abort(reason)));
  onAbort(scope.signal, () => {
    for (const unlink of links) unlink();
  });
  return scope;
}

/** Runs `work` in a scope that ends when it does. */
export async function withScope<T>(
  parents: readonly AbortSignal[],
  work: (scope: AbortController) => Promise<T>,
): Promise<T> {
  const scope = createScope(...parents);
  try {
    scope.signal.throwIfAborted();
    return await raceAbort(work(scope), scope.signal);
  } finally {
    scope.abort(SOURCES_CLOSED);
  }
}
