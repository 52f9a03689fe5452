/** When programs may run, and when what failed is tried again. */
import { availableParallelism } from "node:os";
import pLimit, { type LimitFunction } from "p-limit";
import { parseRepoAddress, toRepoIdentity } from "../url.ts";

/** Runs a program for this repository, once it may. */
export type ProcessLimiter = <T>(url: string, launch: () => Promise<T>) => Promise<T>;

export interface ProcessLimits {
  /** How many run at once, not counting those that have run for longer than `patience`. */
  readonly brisk: number;
  readonly patience: number;
  /** These count the slow ones too. */
  readonly perRepository: number;
  readonly perHost: number;
  readonly total: number;
}

export const FETCHING: ProcessLimits = { brisk: 8, patience: 500, perRepository: 4, perHost: 32, total: 64 };
export const RENDERING: ProcessLimits = {
  brisk: Math.min(Math.max(availableParallelism(), 2), 4),
  patience: 2000,
  perRepository: 8,
  perHost: 24,
  total: 24,
};

/** A slow program gives its place to the next, and no repository can take all the places for slow ones. */
export function createProcessLimiter({
  brisk,
  patience,
  perRepository,
  perHost,
  total,
}: ProcessLimits): ProcessLimiter {
  const [ofRepository, ofHost] = [limitByKey(perRepository), limitByKey(perHost)];
  const [ofAll, ofBrisk] = [pLimit(total), pLimit(brisk)];
  const briskly = <T>(launch: () => Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      const start = (giveWay: (value?: unknown) => void) => {
        const timer = setTimeout(giveWay, patience);
        launch()
          .then(resolve, reject)
          .finally(() => giveWay(clearTimeout(timer)));
      };
      ofBrisk(() => new Promise(start)).catch(reject);
    });
  return (url, launch) =>
    ofRepository(toRepoIdentity(url), () =>
      ofHost(parseRepoAddress(url)?.host ?? "", () => ofAll(() => briskly(launch))),
    );
}

function limitByKey(concurrency: number) {
  const limits = new Map<string, { readonly limit: LimitFunction; users: number }>();
  return <T>(key: string, work: () => Promise<T>): Promise<T> => {
    const entry = limits.get(key) ?? { limit: pLimit(concurrency), users: 0 };
    limits.set(key, entry);
    entry.users++;
    return entry.limit(work).finally(() => {
      if (--entry.users === 0) limits.delete(key);
    });
  };
}

/** How long to wait after this many failures in a row. */
export function backOff(failures: number): number {
  return failures === 0 ? 0 : Math.min(1000 * 2 ** (failures - 1), 180_000);
}
