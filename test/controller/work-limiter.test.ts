import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WORK_LIMITS, WorkLimiter, WorkPool } from "../../src/controller/runtime/work-limiter.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const NEVER = 1e9;
const HOUR = 3_600_000;
const lasting = (time: number) => new Promise((resolve) => setTimeout(resolve, time));

const createPool = (load = 0) => new WorkPool(() => () => load);

/** A cluster that answers each request after this long. */
function destination(pool: WorkPool, latency: number) {
  const limiter = new WorkLimiter(pool);
  const cluster = { get: () => lasting(latency) };
  const counts = { started: 0, ended: 0 };
  const options = { priority: "bulk", signal: new AbortController().signal } as const;
  const start = (apps: number, thenWaits = 0) => {
    for (let index = 0; index < apps; index++) {
      void limiter.runOn({ cluster, recordCluster: cluster }, options, async (target) => {
        counts.started++;
        await target.cluster.get();
        await lasting(thenWaits);
        counts.ended++;
      });
    }
    return counts;
  };
  return { start };
}

test("a dead cluster with 1,000 apps has a bounded number in flight", async () => {
  const counts = destination(createPool(), NEVER).start(1000);
  await vi.advanceTimersByTimeAsync(WORK_LIMITS.slowAfter - 1);
  expect(counts.started).toBe(WORK_LIMITS.quick);
  await vi.advanceTimersByTimeAsync(HOUR);
  expect(counts.started).toBe(WORK_LIMITS.perCluster);
});

test.each([1, 5, 40])("%i dead clusters stay within the total, and leave room for a good one", async (clusters) => {
  const pool = createPool();
  for (let index = 0; index < clusters; index++) {
    destination(pool, NEVER).start(100);
    await vi.advanceTimersByTimeAsync(HOUR);
  }
  expect(pool.taken).toBeLessThanOrEqual(WORK_LIMITS.shared + clusters * WORK_LIMITS.guaranteed);
  const good = destination(pool, 10).start(100);
  await vi.advanceTimersByTimeAsync(1000);
  expect(good.ended).toBe(100);
});

test("slow clusters all finish, and give back every place", async () => {
  const pool = createPool();
  const all = Array.from({ length: 4 }, () => destination(pool, 30_000).start(70));
  await vi.advanceTimersByTimeAsync(HOUR);
  expect([all.map(({ ended }) => ended), pool.taken]).toEqual([Array(4).fill(70), 0]);
});

test("syncs that only wait hold no place", async () => {
  const pool = createPool();
  const cluster = destination(pool, 10);
  const counts = cluster.start(200, NEVER);
  await vi.advanceTimersByTimeAsync(10_000);
  expect([counts.started, pool.taken]).toEqual([200, 0]);
  cluster.start(1);
  await vi.advanceTimersByTimeAsync(20);
  expect(counts.ended).toBe(1);
});

test("in a process with no time to spare, work that makes no request keeps its place for a while", async () => {
  const counts = destination(createPool(1), 10).start(200, NEVER);
  await vi.advanceTimersByTimeAsync(WORK_LIMITS.slowAfter - 100);
  expect(counts.started).toBe(WORK_LIMITS.quick);
  await vi.advanceTimersByTimeAsync(HOUR);
  expect(counts.started).toBe(200);
});
