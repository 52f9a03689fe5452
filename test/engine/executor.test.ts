import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Deadline } from "../../src/core/deadline.ts";
import { MINUTE } from "../../src/core/units.ts";
import { execute } from "../../src/engine/execute/executor.ts";
import { ResultCollector } from "../../src/engine/execute/results.ts";
import { toFinding } from "../../src/health/finding.ts";
import { Observer } from "../../src/kube/cache/observer.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Runs a hook that is `reason` for half an hour, and then a workload that is ready after `rollout`. */
async function play(reason: string, rollout: number, pausesTimeoutForHooks: boolean) {
  const start = Date.now();
  const toStep = (kind: string, hook: boolean, after: object[]) => ({
    ...{ type: "apply", id: kind, hook, after, stage: { phase: "Sync", wave: 0 } },
    ref: { group: hook ? "batch" : "apps", kind, name: "shop" },
  });
  const createTask = ({ ref, hook }) => {
    const recheckAt = start + 30 * MINUTE + (hook ? 0 : rollout);
    const read = (_view, now: number) =>
      now < recheckAt
        ? toFinding(hook ? reason : "RollingOut", ref, "is busy", { recheckAt })
        : toFinding("Ready", ref, "is ready");
    return { isWorkload: false, run: async () => read };
  };
  const controller = new AbortController();
  const deadline = new Deadline(undefined, controller);
  deadline.handOver(10 * MINUTE);
  const verdicts = { build: (finding) => finding, lacksLogs: () => false, readLogs: async () => {} };
  const running = execute([toStep("Job", true, []), toStep("Deployment", false, [{ on: "Job", until: "ready" }])], {
    ...{
      timeout: 10 * MINUTE,
      deadline,
      pausesTimeoutForHooks,
      signal: controller.signal,
      createTask,
      now: Date.now,
      emit: () => {},
    },
    observer: new Observer(undefined, undefined),
    results: new ResultCollector(verdicts, () => {}),
  });
  await vi.advanceTimersByTimeAsync(60 * MINUTE);
  const { outcome, message = "" } = await running;
  return `${outcome} ${message}`;
}

test.each([
  ["spares a hook that is at work, and begins anew after it", "Running", 9, true, /^succeeded/],
  ["still ends what follows such a hook", "Running", 11, true, /^timed-out.*Deployment/],
  ["ends a hook that never starts", "Scheduling", 0, true, /^timed-out.*Job/],
  ["ends any hook, where it is not told to spare them", "Running", 0, false, /^timed-out.*Job/],
])("the time limit %s", async (_, reason, minutes, pausesTimeoutForHooks, outcome) => {
  expect(await play(reason, minutes * MINUTE, pausesTimeoutForHooks)).toMatch(outcome);
});
