import { expect, it } from "vitest";
import { getResultExitCode } from "../../../src/fronts/cli/exit-codes.ts";
import { renderTree } from "../../../src/fronts/cli/progress/live-display.ts";
import { PlainReporter } from "../../../src/fronts/cli/progress/plain-display.ts";
import { RunProgress } from "../../../src/fronts/cli/progress/run-state.ts";
import { renderResult } from "../../../src/fronts/cli/render/result.ts";
import { renderHistory } from "../../../src/fronts/cli/render/status.ts";
import type { SyncEvent } from "../../../src/index.ts";
import { applyStep, lackingSecret, plan, report, reports, result, textOf } from "./samples.ts";

const REHEARSED = { moves: [], hazards: [], assumptions: [], rehearsal: true };
const WEB = "Deployment/web";

it("lists the revisions", () => {
  const run = { size: 2, by: "ana@laptop", startedAt: "2030-01-01T00:00:00Z" };
  const revisions = [
    { ...run, revision: 1, outcome: "succeeded", source: "/k8s", finishedAt: "2030-01-01T00:00:20Z" },
    { ...run, revision: 2, outcome: "failed", message: "Job/a failed.\nMore." },
    { ...run, revision: 3, outcome: "running", rollbackOf: 1 },
  ] as const;
  expect(textOf(renderHistory(revisions, Date.parse("2030-01-01T00:00:30Z"))).split("\n")).toEqual([
    "REVISION   OUTCOME     OBJECTS   AGE   BY           SOURCE   NOTE",
    "1          succeeded   2         10s   ana@laptop   /k8s",
    "2          failed      2         30s   ana@laptop            Job/a failed.",
    "3          running     2         30s   ana@laptop            Rollback to 1.",
  ]);
});

it("shows a rollback under the failure, which decides the exit code", () => {
  const restored = [report(WEB, { action: "recreated" }), ...reports(3, "Secret", { action: "unchanged" })];
  const failed = result([lackingSecret(WEB, "failed")], {
    outcome: "failed",
    rollback: result(restored, { revision: 4 }),
  });
  const [failure, rollback] = textOf(renderResult("sync", failed, REHEARSED)).split(/✗ Sync of .* failed .*\n\n/);
  expect(failure).toContain("└ Secret/db does not exist");
  expect(rollback).toBe(`wave 0
  ✓ Deployment/web recreated
  ✓ 3 objects unchanged

✓ Rollback of prod/shop (revision 4) succeeded in 2.5s: 1 recreated, 3 unchanged
  This was a rehearsal in a sandbox: no container ran.`);
  expect(getResultExitCode(failed, 130)).toBe(1);
});

it("starts the progress afresh for the rollback", () => {
  const state = new RunProgress("sync", 0);
  const reporter = new PlainReporter(state);
  const tell = (event: SyncEvent) => {
    state.record(event, 0);
    return textOf(reporter.renderEvent(event));
  };
  const start = (revision: number, ...ids: string[]) =>
    tell({ type: "started", plan: plan(ids.map((id) => applyStep(id))), revision, resumed: false });
  const updated = { type: "object", object: report("Secret/a", { action: "updated" }) } as const;

  start(3, "Secret/a", WEB);
  tell(updated);
  tell({ type: "object", object: lackingSecret(WEB, "failed") });
  expect(start(4, "Secret/a")).toBe("Rollback of prod/shop (revision 4)");
  expect(tell(updated)).toBe("  ✓ Secret/a updated");
  expect(textOf(renderTree(state, 0, 10))).toBe(
    "Rollback of prod/shop (revision 4)  1/1  0s\n✓ wave 0  1/1\n  ✓ Secret/a updated",
  );
});
