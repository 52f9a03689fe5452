import { expect, onTestFinished, test, vi } from "vitest";
import { TimelineRecorder } from "../../src/engine/execute/results.ts";

test("a deferred claim's wait for its consumer counts for the consumer's stage", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const tracer = new TimelineRecorder({ moves: [] }, 1, 0);
  const report = (kind: string, wave: number, state: string, after: number) => {
    vi.advanceTimersByTime(after);
    const ref = { group: "", kind, name: "data" };
    const verdict = { state, subject: ref, message: "" };
    tracer.record({ id: kind, ref, stage: { phase: "Sync", wave }, action: "created", verdict, elapsed: 0 });
  };
  report("PersistentVolumeClaim", 0, "progressing", 0);
  report("PersistentVolumeClaim", 0, "deferred", 10);
  report("Pod", 1, "progressing", 0);
  report("PersistentVolumeClaim", 0, "ready", 500);
  report("Pod", 1, "ready", 5);
  const { stages, objects } = tracer.trace();
  expect(stages.map(({ from, to }) => to - from)).toEqual([10, 505]);
  expect(objects.map(({ from, to }) => to - from)).toEqual([510, 505]);
});
