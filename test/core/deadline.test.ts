import { once } from "node:events";
import { beforeEach, expect, test, vi } from "vitest";
import { noteAwaited, withDeadline, withTimeout } from "../../src/core/deadline.ts";

beforeEach(() => {
  vi.useFakeTimers();
  return () => void vi.useRealTimers();
});

test("a call that is given the signal has the time that is left, unless it names another limit", async () => {
  const left = await withTimeout({ timeout: 60_000 }, async (signal) => {
    await vi.advanceTimersByTimeAsync(20_000);
    const leftOf = (timeout?: number) => withDeadline({ timeout, signal }, async (_, { left }) => left);
    return Promise.all([leftOf(), leftOf(60_000), leftOf(5000)]);
  });
  expect(left).toEqual([40_000, 40_000, 5000]);
});

test("work that ignores the signal is left behind, and the first to say what was awaited is quoted", async () => {
  const ending = withTimeout({ timeout: 10_000 }, async (signal) => {
    await once(signal, "abort");
    for (const awaited of ["the login", "the render"]) noteAwaited(signal.reason, awaited);
    await new Promise(() => {});
  }).catch((error) => error);
  await vi.runAllTimersAsync();
  expect(await ending).toMatchObject({ code: "timed-out", message: "Timed out after 10s, waiting for the login." });
});

test("work that watches the time itself is not aborted at the limit, and a restart gives it as long again", () =>
  withDeadline({}, async (signal, deadline) => {
    deadline.handOver(3_600_000);
    await vi.advanceTimersByTimeAsync(3_601_000);
    expect([signal.aborted, deadline.left]).toEqual([false, 0]);
    deadline.restart();
    await vi.advanceTimersByTimeAsync(3_000_000);
    expect([signal.aborted, deadline.left]).toEqual([false, 600_000]);
  }));
