/** Bounds the comparisons, syncs and dry runs that are in flight, for each cluster and for all together. */
import { Limiter, type Priority } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { Cluster, ObjectCache } from "../../kube/cluster.ts";

export const WORK_LIMITS = {
  /** The places of one cluster for work that is not slow, so that a burst takes little memory and ends one by one. */
  quick: 16,
  slowAfter: 2 * SECOND,
  /** The places of one cluster, for slow work too. */
  perCluster: 64,
  /** The places that all clusters draw on. */
  shared: 192,
  /** The places that a cluster has even when those are taken. */
  guaranteed: 2,
  /** Work that has had no request in flight for this long is only waiting. */
  idleAfter: 0.1 * SECOND,
};

/** The share of its time from which the event loop counts as having none to spare. */
const BUSY = 0.9;

/** Starts to measure. What it returns gives the share of the time since then in which the process was at work. */
type LoadMeter = () => () => number;

const measureEventLoop: LoadMeter = () => {
  const start = performance.eventLoopUtilization();
  return () => performance.eventLoopUtilization(start).utilization;
};

/** What the limiters of all clusters have in common. */
export class WorkPool {
  readonly measureLoad: LoadMeter;
  taken = 0;
  /** For each limiter that has work queued, the function that has it look for room. */
  readonly waiting = new Set<() => void>();

  constructor(measureLoad = measureEventLoop) {
    this.measureLoad = measureLoad;
  }
}

type WorkTarget = Pick<SyncTarget, "cluster" | "recordCluster" | "caches">;

export interface WorkOptions {
  readonly priority: Priority;
  readonly signal: AbortSignal;
  /** What the place is kept for after the work, as for the start of the sync that a comparison leads to. */
  readonly keepsPlaceUntil?: Promise<void>;
}

/** The places of one cluster. It never holds more than it leaves free, so a slow one cannot crowd the others out. */
export class WorkLimiter extends Limiter {
  readonly #pool: WorkPool;
  readonly #admit = (): void => this.admitWaiting();
  #quick = 0;

  constructor(pool: WorkPool) {
    super(WORK_LIMITS.perCluster);
    this.#pool = pool;
  }

  /**
   * Runs work, which must make its requests through the target that it is given. Once it only waits, as for a rollout, a
   * lock or another app, it gives up its place for good: what it waits for may need that place.
   */
  async runOn<T extends WorkTarget, R>(
    target: T,
    { priority, signal, keepsPlaceUntil }: WorkOptions,
    work: (target: T) => Promise<R>,
  ): Promise<R> {
    const leave = await this.enter(signal, priority);
    let requests = 0;
    let [readLoad, checks] = [this.#pool.measureLoad(), 0];
    const restart = (): void => {
      readLoad = this.#pool.measureLoad();
      idle.refresh();
    };
    const idle = setTimeout(() => {
      if (requests > 0) return;
      // In a process with no time to spare, work may only be waiting for its turn.
      if (readLoad() > BUSY && ++checks * WORK_LIMITS.idleAfter < WORK_LIMITS.slowAfter) restart();
      else leave();
    }, WORK_LIMITS.idleAfter);
    const count = async <V>(request: () => Promise<V>): Promise<V> => {
      requests++;
      try {
        return await request();
      } finally {
        if (--requests === 0) restart();
      }
    };
    try {
      const [cluster, recordCluster] = [wrapCalls(target.cluster, count), wrapCalls(target.recordCluster, count)];
      const { objects, records } = target.caches ?? {};
      const caches = records && { records: wrapFind(records, count), objects: objects && wrapFind(objects, count) };
      return await work({ ...target, cluster, recordCluster, caches });
    } finally {
      const end = (): void => {
        clearTimeout(idle);
        leave();
      };
      if (keepsPlaceUntil) void keepsPlaceUntil.then(end);
      else end();
    }
  }

  protected override hasRoom(running: number): boolean {
    const { quick, shared, guaranteed } = WORK_LIMITS;
    const hasShare = running < guaranteed || running < shared - this.#pool.taken;
    if (!hasShare) this.#pool.waiting.add(this.#admit);
    return hasShare && this.#quick < quick && super.hasRoom(running);
  }

  protected override occupy(): () => void {
    const pool = this.#pool;
    pool.taken++;
    this.#quick++;
    let isQuick = true;
    const timer = setTimeout(() => {
      isQuick = false;
      this.#quick--;
      this.admitWaiting();
    }, WORK_LIMITS.slowAfter);
    return () => {
      clearTimeout(timer);
      pool.taken--;
      if (isQuick) this.#quick--;
      for (const admit of [...pool.waiting]) {
        pool.waiting.delete(admit);
        admit();
      }
    };
  }
}

type Around = <V>(request: () => Promise<V>) => Promise<V>;

/** A cache may be waiting for its first list, which counts as a request. */
function wrapFind(cache: ObjectCache, around: Around): ObjectCache {
  return { find: (address) => around(() => cache.find(address)) };
}

/** A cluster whose calls go through `around`. A watch is a wait, and does not. */
function wrapCalls(cluster: Cluster, around: Around): Cluster {
  const wrap =
    <A extends unknown[], V>(call: (...args: A) => Promise<V>) =>
    (...args: A) =>
      around(() => call(...args));
  return {
    ...cluster,
    readVersion: wrap(cluster.readVersion),
    readCatalog: wrap(cluster.readCatalog),
    get: wrap(cluster.get),
    list: wrap(cluster.list),
    apply: wrap(cluster.apply),
    create: wrap(cluster.create),
    update: wrap(cluster.update),
    patch: wrap(cluster.patch),
    delete: wrap(cluster.delete),
  };
}
