/** When programs may run, and when what failed is tried again. */
import { availableParallelism } from "node:os";
import { withChildAbort } from "../../core/abort.ts";
import type { BackoffPolicy } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { Limiter, type Priority } from "../../core/limiter.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { MINUTE, SECOND } from "../../core/units.ts";

/** How many programs run at once in each of three queues. Their sum is the bound on all. */
export interface ProcessLimits {
  /** For work that is new, or was quick the last time. */
  readonly quick: number;
  /** For work that was slow or did not end the last time. */
  readonly slow: number;
  /** For programs that have run for longer than was expected of them. One group gets at most half. */
  readonly overdue: number;
  /** How long a quick program may take, in milliseconds. */
  readonly slowAfter: number;
}

const PROCESSORS = Math.min(Math.max(availableParallelism(), 2), 4);

export const FETCHING: ProcessLimits = { quick: 8, slow: 16, overdue: 32, slowAfter: 500 };
export const RENDERING: ProcessLimits = { quick: PROCESSORS, slow: 8, overdue: 12, slowAfter: 2000 };

/** The pauses after a fetch, a render or a generator has failed. */
export const FAILURE_BACKOFF: BackoffPolicy = { first: SECOND, longest: 3 * MINUTE };

/** A fetch or a render. */
export interface LimitedWork {
  /** The same each time that this work is done, at whichever commit. */
  readonly key: string;
  /** What it may hang together with, such as its host. Groups take turns. */
  readonly group: string;
  readonly signal: AbortSignal;
}

/** Starts a program once the limits allow it. */
export type RunLimited = <T>(launch: () => Promise<T>) => Promise<T>;

/** The time that a work's longest program took, or that the work was slow and then failed or was given up. */
type LastRun = number | "hung";

const EVICTED = new FairleadError("failed", "It was stopped to make room for others.");
/** The group of all work that hung the last time, among the overdue. */
const HUNG = "\0hung";
const MAX_REMEMBERED = 50_000;

/**
 * Bounds programs so that those that hang hold up no others. An overdue program moves to a queue of its own. If that is
 * full and its place is wanted, it is stopped, and its work starts again in that queue.
 */
export class ProcessLimiter {
  readonly #slowAfter: number;
  readonly #queues: Readonly<Record<"quick" | "slow" | "overdue", FairQueue>>;
  readonly #history = new Map<string, LastRun>();

  constructor({ quick, slow, overdue, slowAfter }: ProcessLimits) {
    this.#slowAfter = slowAfter;
    this.#queues = {
      quick: new FairQueue(quick, quick),
      slow: new FairQueue(slow, slow),
      overdue: new FairQueue(overdue, Math.ceil(overdue / 2)),
    };
  }

  /** Runs `attempt`, whose programs must end when its signal aborts. It may be run a second time, from its start. */
  async run<T>(work: LimitedWork, attempt: (runLimited: RunLimited, signal: AbortSignal) => Promise<T>): Promise<T> {
    const last = this.#history.get(work.key);
    const overdueGroup = last === "hung" ? HUNG : work.group;
    const programs: Promise<unknown>[] = [];
    let longest: number | undefined;
    const runIn = (limit: <R>(launch: () => Promise<R>, scope: AbortController) => Promise<R>) =>
      withChildAbort([work.signal], async (scope) => {
        const runLimited: RunLimited = (launch) => {
          const program = limit(async () => {
            const since = performance.now();
            return launch().finally(() => {
              longest = Math.max(longest ?? 0, performance.now() - since);
            });
          }, scope);
          programs.push(program);
          return program;
        };
        // The next attempt must not meet this one's programs, nor take a result that lacks one of them.
        const result = await attempt(runLimited, scope.signal).finally(() => Promise.allSettled(programs));
        scope.signal.throwIfAborted();
        return result;
      });
    try {
      const result = await runIn((launch, scope) => this.#runUntilOverdue(work, last, launch, scope)).catch((error) => {
        if (error !== EVICTED) throw error;
        return runIn(async (launch, { signal }) => {
          const leave = await this.#queues.overdue.enter(overdueGroup, "bulk", signal);
          return launch().finally(leave);
        });
      });
      if (longest !== undefined) this.#remember(work.key, longest);
      return result;
    } catch (error) {
      if (longest !== undefined && longest >= this.#slowAfter) this.#remember(work.key, "hung");
      throw error;
    }
  }

  async #runUntilOverdue<T>(
    { group }: LimitedWork,
    last: LastRun | undefined,
    launch: () => Promise<T>,
    scope: AbortController,
  ): Promise<T> {
    const { queue: name, priority, patience } = choosePlace(last, this.#slowAfter);
    const queue = this.#queues[name];
    let leave = await queue.enter(group, priority, scope.signal);
    const ended = new AbortController();
    const evictIfWanted = (): void => {
      if (queue.waiting > 0) scope.abort(EVICTED);
      else timer = setTimeout(evictIfWanted, this.#slowAfter / 4);
    };
    const move = (leaveOverdue: () => void): void => {
      clearTimeout(timer);
      leave();
      leave = leaveOverdue;
      if (ended.signal.aborted) leave();
    };
    let timer = setTimeout(() => {
      // A free place is given before this timer is due.
      timer = setTimeout(evictIfWanted, 0);
      this.#queues.overdue.enter(last === "hung" ? HUNG : group, "bulk", ended.signal).then(move, () => {});
    }, patience);
    try {
      return await launch();
    } finally {
      clearTimeout(timer);
      ended.abort(EVICTED);
      leave();
    }
  }

  #remember(key: string, run: LastRun): void {
    this.#history.delete(key);
    this.#history.set(key, run);
    const [oldest = key] = this.#history.keys();
    if (this.#history.size > MAX_REMEMBERED) this.#history.delete(oldest);
  }
}

/** Where a program starts, and when it is overdue. What hung gets a short try, since it may have been mended. */
function choosePlace(last: LastRun | undefined, slowAfter: number) {
  if (last === undefined) return { queue: "quick", priority: "bulk", patience: slowAfter } as const;
  if (last === "hung") return { queue: "slow", priority: "bulk", patience: slowAfter } as const;
  if (last < slowAfter) return { queue: "quick", priority: "urgent", patience: slowAfter } as const;
  return { queue: "slow", priority: "urgent", patience: Math.min(2 * last, 5 * slowAfter) } as const;
}

/** A number of places. Only a few of each group stand in line at once, so a large group keeps no other waiting. */
class FairQueue {
  waiting = 0;
  readonly #places: Limiter;
  readonly #perGroup: number;
  readonly #groups = new RefCounted<Limiter>();

  constructor(places: number, perGroup: number) {
    this.#places = new Limiter(places);
    this.#perGroup = perGroup;
  }

  /** Waits for a place, and resolves with the function that gives it back. */
  async enter(group: string, priority: Priority, signal: AbortSignal): Promise<() => void> {
    const limiters = [this.#groups.acquire(group, () => new Limiter(this.#perGroup)), this.#places];
    const held = [() => this.#groups.release(group)];
    const leave = (): void => {
      for (const release of held.splice(0).reverse()) release();
    };
    this.waiting++;
    try {
      for (const limiter of limiters) held.push(await limiter.enter(signal, priority));
      return leave;
    } catch (error) {
      leave();
      throw error;
    } finally {
      this.waiting--;
    }
  }
}
