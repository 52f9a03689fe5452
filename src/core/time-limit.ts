/** Limits on the processor time of code that users choose. */
import { type Context, createContext, Script } from "node:vm";
import { getIn } from "./json.ts";

export const TIMED_OUT = Symbol("timed out");

let watchdog: { readonly script: Script; readonly context: Context } | undefined;

/** Starts a stopwatch of processor time, in milliseconds. It stands still while the machine runs other programs. */
export function startStopwatch(): () => number {
  const [startedAt, before] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(before);
    // The usage is that of all threads, of which one cannot have had more than has passed.
    return Math.min(performance.now() - startedAt, (user + system) / 1000);
  };
}

/** Runs a task, and stops it after this long by the clock. That stops WebAssembly and regular expressions too. */
function runUntil<T>(milliseconds: number, task: () => T): T | typeof TIMED_OUT {
  watchdog ??= { script: new Script("task()"), context: createContext() };
  const { script, context } = watchdog;
  context.task = task;
  try {
    return script.runInContext(context, { timeout: Math.ceil(milliseconds) });
  } catch (error) {
    if (getIn(error, "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT") return TIMED_OUT;
    throw error;
  } finally {
    context.task = undefined;
  }
}

/** The share of its limit that a stopped task must have had, or else the machine was busy and the task is not to blame. */
const FAIR_SHARE = 0.75;
const MOST_STRETCH = 10;

/** One try of a task. If the machine was too busy to tell, it gives how long the next try should be allowed. */
export function tryWithin<T>(
  limit: number,
  allowed: number,
  task: () => T,
): { readonly result: T | typeof TIMED_OUT } | { readonly retryFor: number } {
  const readUsed = startStopwatch();
  const result = runUntil(allowed, task);
  const used = result === TIMED_OUT ? readUsed() : limit;
  // The next try is long enough for a share somewhat smaller than this one had.
  return used >= limit * FAIR_SHARE ? { result } : { retryFor: allowed * Math.min(limit / used, MOST_STRETCH) };
}

/** Runs a task within `limit` milliseconds of processor time. It may be stopped anywhere, and started again. */
export function runWithin<T>(limit: number, task: () => T): T | typeof TIMED_OUT {
  let tried = tryWithin(limit, limit, task);
  while ("retryFor" in tried) tried = tryWithin(limit, tried.retryFor, task);
  return tried.result;
}
