import { expect, onTestFinished, test, vi } from "vitest";
import { runWithin, TIMED_OUT } from "../../src/core/time-limit.ts";
import { loadScriptCheck } from "../../src/engine/threads/health-scripts.ts";
import { CheckFollower } from "../../src/engine/watch/check-follower.ts";
import { WIDGET } from "./lua-scripts.ts";

const TEXT = 'while obj.spec do end return { status = "Healthy" }';
const HEALTHY = { status: "Healthy", message: "" };

test("endless runs, however many, do not come before another app's, and fail by name", async () => {
  const { background } = await loadScriptCheck([[{ pattern: "*", text: TEXT, useOpenLibs: false, name: "my.lua" }]]);
  const abort = new AbortController();
  onTestFinished(() => abort.abort());
  const [bad, good] = [{}, {}];
  const endless = Array.from({ length: 10_000 }, () => background.run({ ...WIDGET, spec: {} }, bad, abort.signal));
  const judged = Array.from({ length: 50 }, () => background.run(WIDGET, good, abort.signal));
  expect(await Promise.all(judged)).toEqual(Array(50).fill(HEALTHY));
  expect(await endless[0]).toEqual({ status: "Unknown", message: "my.lua ran for more than 1s" });
});

test("time in which a task gets no processor does not count against it", () => {
  const usage = vi.spyOn(process, "cpuUsage").mockReturnValue({ user: 0, system: 0 });
  onTestFinished(() => usage.mockRestore());
  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  expect(runWithin(10, stall)).not.toBe(TIMED_OUT);
});

test("an object that changes faster than its script runs has one run at a time, and is still judged", async () => {
  const runs: ((health: object) => void)[] = [];
  const background = { covers: () => true, run: () => new Promise((resolve) => runs.push(resolve)) };
  const check = Object.assign(() => undefined, { background });
  const follower = new CheckFollower({}, () => {});
  const look = (version: number, generation = 1) => {
    const metadata = { uid: "one", generation, resourceVersion: String(version) };
    const health = follower.look((follow) => follow(check)({ ...WIDGET, metadata }));
    return follower.isWaiting ? "waiting" : health;
  };
  expect([look(1), look(2), look(3), runs.length]).toEqual(["waiting", "waiting", "waiting", 1]);
  await runs[0](HEALTHY);
  expect([look(4), look(4), runs.length]).toEqual([HEALTHY, "waiting", 2]);
  await runs[1](HEALTHY);
  // What was said of an earlier spec says nothing of this one.
  expect(look(5, 2)).toBe("waiting");
});
