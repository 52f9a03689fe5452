import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ServerClock } from "../../src/kube/connection.ts";

const NOW = Date.UTC(2030, 0, 1, 12);

beforeEach(() => void vi.useFakeTimers({ now: NOW }));
afterEach(() => void vi.useRealTimers());

/** Shows the clock answers from a server that is `skew` ahead, at every phase of a second, and returns its guess. */
function guess(clock: ServerClock, skew: number, latency = 10): number {
  for (let at = NOW; at < NOW + 1000; at += 50) clock.observe(new Date(at + skew).toUTCString(), at - latency, at);
  return clock.now() - NOW;
}

test.each([0, 900, -900])("leaves a skew of %i ms alone", (skew) => {
  expect(guess(new ServerClock(), skew)).toBe(0);
});

test.each([1500, -90_250])("corrects a skew of %i ms", (skew) => {
  expect(Math.abs(guess(new ServerClock(), skew) - skew)).toBeLessThan(50);
});

test("does not take slow answers for skew", () => {
  expect(guess(new ServerClock(), 0, 30_000)).toBe(0);
});

test("follows when a clock is set", () => {
  const clock = new ServerClock();
  guess(clock, 60_000);
  expect(guess(clock, 0)).toBe(0);
});
