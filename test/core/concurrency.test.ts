import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { computeDelay, computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../src/core/backoff.ts";
import { Limiter, type Priority } from "../../src/core/limiter.ts";
import { RefCounted } from "../../src/core/ref-count.ts";

describe("back-off", () => {
  const policy = { first: 10, longest: 50 };

  it.each([
    [{}, [0, 10, 20, 40, 50]],
    [{ free: 0 }, [10, 20, 40, 50, 50]],
    [{ free: 3, factor: 3 }, [0, 0, 0, 10, 30]],
  ])("grows up to its limit with %o", (options, delays) => {
    expect([0, 1, 2, 3, 4].map((tries) => computeDelay(tries, { ...policy, ...options }))).toEqual(delays);
  });

  it("counts from one again after two quiet minutes", () => {
    const second = recordAttempt(recordAttempt(NO_ATTEMPTS, policy, 1000), policy, 1010);
    expect(computeNextAttempt(second, policy)).toBe(1030);
    expect(recordAttempt(second, policy, 121_030).count).toBe(3);
    expect(recordAttempt(second, policy, 121_031).count).toBe(1);
  });
});

describe("a limiter", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  function setUp() {
    const limiter = new Limiter(1);
    const started: string[] = [];
    const run = (name: string, lasts: number, priority: Priority = "bulk", signal?: AbortSignal) =>
      limiter.run(priority, signal, () => {
        started.push(name);
        return new Promise((resolve) => setTimeout(resolve, lasts, name));
      });
    return { limiter, started, run };
  }

  it("starts urgent tasks first, and the rest in order", async () => {
    const { started, run } = setUp();
    void [run("a", 10), run("b", 10), run("c", 10, "urgent"), run("d", 10), run("e", 10, "urgent")];
    expect(started).toEqual([]);
    await vi.runAllTimersAsync();
    expect(started).toEqual(["a", "c", "e", "b", "d"]);
  });

  it("rejects a queued task as it is aborted, and lets a running one end", async () => {
    const { started, run } = setUp();
    const abort = new AbortController();
    const [running, queued] = [run("a", 10, "bulk", abort.signal), run("b", 10, "bulk", abort.signal)];
    abort.abort("stop");
    await expect(queued).rejects.toBe("stop");
    await vi.runAllTimersAsync();
    expect([await running, started]).toEqual(["a", ["a"]]);
  });

  it.each(["bulk", "urgent"] as const)("takes an aborted %s task out of the queue", async (priority) => {
    const { limiter, started, run } = setUp();
    const abort = new AbortController();
    const [, aborted] = [run("a", 10), run("b", 10, priority, abort.signal), run("c", 10)];
    expect(limiter.queued).toBe(2);
    abort.abort("stop");
    await expect(aborted).rejects.toBe("stop");
    await expect(run("late", 10, priority, abort.signal)).rejects.toBe("stop");
    expect(limiter.queued).toBe(1);
    await vi.runAllTimersAsync();
    expect(started).toEqual(["a", "c"]);
  });

  it("goes on after a task that throws", async () => {
    const { limiter } = setUp();
    const failing = limiter.add(() => {
      throw new Error("no");
    });
    await expect(failing).rejects.toThrow("no");
    expect(await limiter.add(async () => 1)).toBe(1);
  });
});

describe("a ref-counted value", () => {
  const create = (closed: AbortSignal) => closed;

  it("is shared until its last holder lets go", () => {
    const values = new RefCounted<AbortSignal>("closed");
    const holder = new AbortController();
    const value = values.acquire("a", create);
    expect(values.hold("a", holder.signal, create)).toBe(value);
    values.release("a");
    expect(value.aborted).toBe(false);
    holder.abort();
    expect([value.reason, values.values()]).toEqual(["closed", []]);
  });

  it("does not take its successor with it once it is forgotten", () => {
    const values = new RefCounted<AbortSignal>();
    const holder = new AbortController();
    const old = values.hold("a", holder.signal, create);
    values.forget("a");
    const next = values.acquire("a", create);
    holder.abort();
    expect([old.aborted, next.aborted, values.values().length]).toEqual([true, false, 1]);
  });
});
