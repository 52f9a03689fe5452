/** When programs may run, and when what failed is tried again. */
import { availableParallelism } from "node:os";
import type { BackoffPolicy } from "../../core/backoff.ts";
import { Limiter } from "../../core/limiter.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { parseRepoAddress, toRepoIdentity } from "../url.ts";

export interface ProcessLimits {
  /** How many run at once, not counting those that have run for longer than `slowAfter`. */
  readonly active: number;
  readonly slowAfter: number;
  /** How many run at once for one repository, for one host and in all. These count the slow ones too. */
  readonly perRepository: number;
  readonly perHost: number;
  readonly total: number;
}

export const FETCHING: ProcessLimits = { active: 8, slowAfter: 500, perRepository: 4, perHost: 32, total: 64 };
export const RENDERING: ProcessLimits = {
  active: Math.min(Math.max(availableParallelism(), 2), 4),
  slowAfter: 2000,
  perRepository: 8,
  perHost: 24,
  total: 24,
};

/** The pauses after a fetch, a render or a generator has failed. */
export const FAILURE_BACKOFF: BackoffPolicy = { first: SECOND, longest: 3 * MINUTE };

/** Creates a limiter of programs. A slow one gives its place to the next, and no repository can take all places. */
export function createProcessLimiter(limits: ProcessLimits) {
  const [byRepository, byHost] = [limitByKey(limits.perRepository), limitByKey(limits.perHost)];
  const [all, active] = [new Limiter(limits.total), new Limiter(limits.active, limits.slowAfter)];
  return <T>(url: string, launch: () => Promise<T>): Promise<T> =>
    byRepository(toRepoIdentity(url), () =>
      byHost(parseRepoAddress(url)?.host ?? "", () => all.add(() => active.add(launch))),
    );
}

function limitByKey(concurrency: number) {
  const limiters = new RefCounted<Limiter>();
  return <T>(key: string, task: () => Promise<T>): Promise<T> => {
    const limiter = limiters.acquire(key, () => new Limiter(concurrency));
    return limiter.add(task).finally(() => limiters.release(key));
  };
}
