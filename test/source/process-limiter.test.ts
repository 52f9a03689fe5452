import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { sleep } from "../../src/core/abort.ts";
import { ProcessLimiter } from "../../src/source/workspace/limiter.ts";

const LIMITS = { quick: 2, slow: 2, overdue: 4, slowAfter: 100 };
const TIME_LIMIT = 9000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A limiter of programs that only take time. One that reaches the time limit fails. */
function simulate() {
  const limiter = new ProcessLimiter(LIMITS);
  const seen = { running: 0, most: 0, started: [] as string[] };
  const run = async (key: string, takes: number, group = "one", signal = new AbortController().signal) => {
    const since = performance.now();
    const program = async (stop: AbortSignal) => {
      seen.started.push(key);
      seen.most = Math.max(seen.most, ++seen.running);
      await sleep(takes, stop).finally(() => seen.running--);
      if (takes >= TIME_LIMIT) throw new Error("timed out");
    };
    const done = limiter.run({ key, group, signal }, (runLimited, stop) => runLimited(() => program(stop)));
    return done.then(() => performance.now() - since - takes, String);
  };
  const runMany = (name: string, takes: number, group?: string) =>
    Promise.all(Array.from({ length: 30 }, (_, index) => run(`${name}-${index}`, takes, group)));
  return { seen, run, runMany };
}

async function finish<T>(work: Promise<T>): Promise<T> {
  await vi.runAllTimersAsync();
  return work;
}

test.each([
  ["are new", undefined, LIMITS.slowAfter + 5],
  ["were slow", 500, 0],
  ["hung before", TIME_LIMIT, 0],
])("a quick app passes those of its repository that hang, if they %s", async (_, before, wait) => {
  const { seen, run, runMany } = simulate();
  await finish(Promise.all([run("good", 10), before && runMany("bad", before)]));
  const bad = runMany("bad", TIME_LIMIT);
  await vi.advanceTimersByTimeAsync(1);
  expect(await finish(run("good", 10))).toBeLessThanOrEqual(wait);
  expect(new Set(await bad)).toEqual(new Set(["Error: timed out"]));
  expect(seen.most).toBeLessThanOrEqual(LIMITS.quick + LIMITS.slow + LIMITS.overdue);
});

test("apps that were quick and hang together keep no place that is wanted", async () => {
  const { run, runMany } = simulate();
  await finish(runMany("bad", 10));
  void runMany("bad", TIME_LIMIT);
  await vi.advanceTimersByTimeAsync(2000);
  expect(await finish(run("new", 10))).toBeLessThanOrEqual(LIMITS.slowAfter);
});

test.each([
  ["is slow", 500, 500],
  ["has been mended", TIME_LIMIT, 10],
  ["is new and slow", undefined, 500],
])("an app that %s does not wait for those that are known to hang", async (_, before, takes) => {
  const { run, runMany } = simulate();
  await finish(Promise.all([before && run("app", before), runMany("bad", TIME_LIMIT)]));
  void runMany("bad", TIME_LIMIT);
  await vi.advanceTimersByTimeAsync(2000);
  expect(await finish(run("app", takes))).toBeLessThanOrEqual(LIMITS.slowAfter);
});

test("repositories take turns", async () => {
  const { run, runMany } = simulate();
  void runMany("bad", TIME_LIMIT);
  await vi.advanceTimersByTimeAsync(1);
  expect(await finish(run("new", 500, "other"))).toBeLessThanOrEqual(2 * LIMITS.slowAfter + 5);
});

test("work that is stopped to make room runs again, once, and succeeds", async () => {
  const { seen, runMany } = simulate();
  expect(await finish(runMany("slow", 500))).toEqual(Array(30).fill(expect.any(Number)));
  expect(seen.started.length).toBeGreaterThan(30);
  expect(seen.started.length).toBeLessThanOrEqual(60);
});

test("work that is given up leaves the queue", async () => {
  const { seen, run } = simulate();
  const stop = new AbortController();
  const all = Promise.all(["a", "b", "c"].map((key) => run(key, 50, "one", stop.signal)));
  await vi.advanceTimersByTimeAsync(1);
  stop.abort(new Error("enough"));
  expect(await finish(all)).toEqual(Array(3).fill("Error: enough"));
  expect(await finish(run("d", 50))).toBe(0);
  expect(seen.started).toEqual(["a", "b", "d"]);
});
