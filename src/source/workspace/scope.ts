import { createChildAbort, raceAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";

/** The reason with which a scope ends. A scope is an abort controller that holds things until it aborts. */
export const SOURCES_CLOSED = new FairleadError("failed", "The sources are no longer being read.");

/** Runs `work` in a scope that ends when it does. */
export async function withScope<T>(
  parents: readonly AbortSignal[],
  work: (scope: AbortController) => Promise<T>,
): Promise<T> {
  const scope = createChildAbort(...parents);
  try {
    scope.signal.throwIfAborted();
    return await raceAbort(work(scope), scope.signal);
  } finally {
    scope.abort(SOURCES_CLOSED);
  }
}
