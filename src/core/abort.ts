type AbortListener = (reason: unknown) => void;

const LISTENERS = new WeakMap<AbortSignal, Set<AbortListener>>();

/**
 * Calls `listener` when the signal aborts, or now if it has, and returns a function that cancels this. Thousands of
 * queued calls share one signal, on which `addEventListener` would take quadratic time and warn of a leak.
 */
export function onAbort(signal: AbortSignal | undefined, listener: AbortListener): () => void {
  if (signal?.aborted) listener(signal.reason);
  if (!signal || signal.aborted) return () => {};
  const listeners = LISTENERS.get(signal) ?? subscribe(signal);
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function subscribe(signal: AbortSignal): Set<AbortListener> {
  const listeners = new Set<AbortListener>();
  LISTENERS.set(signal, listeners);
  signal.addEventListener("abort", () => {
    for (const listener of listeners) listener(signal.reason);
  });
  return listeners;
}

/**
 * Creates a controller that also aborts with any of the parents, which hold on to it until it has aborted. It stands in
 * for `AbortSignal.any`, whose signal Node 20 keeps for ever once someone listens to it, with all that its reason holds.
 */
export function createChildAbort(...parents: readonly (AbortSignal | undefined)[]): AbortController {
  const child = new AbortController();
  const links = parents.map((parent) => onAbort(parent, (reason) => child.abort(reason)));
  onAbort(child.signal, () => {
    for (const unlink of links) unlink();
  });
  return child;
}

/** Runs `work` with a controller that also aborts with any of the parents, for as long as the work lasts. */
export async function withChildAbort<T>(
  parents: readonly (AbortSignal | undefined)[],
  work: (controller: AbortController) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const links = parents.map((parent) => onAbort(parent, (reason) => controller.abort(reason)));
  try {
    controller.signal.throwIfAborted();
    return await work(controller);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    for (const unlink of links) unlink();
  }
}

/** Stops waiting for work that others share, and lets the work go on. */
export function raceAbort<T>(shared: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const unlink = onAbort(signal, reject);
    shared.then(resolve, reject).finally(unlink);
  });
}

/** Waits for a time. An abort rejects with the signal's own reason, which `sleep` in `node:timers/promises` wraps. */
export async function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  await raceAbort(elapsed, signal).finally(() => clearTimeout(timer));
}
