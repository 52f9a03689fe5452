import { expect, it } from "vitest";
import { getResultExitCode } from "../../../src/fronts/cli/exit-codes.ts";
import { renderResult } from "../../../src/fronts/cli/render/result.ts";
import type { ObjectReport, Outcome, SyncResult } from "../../../src/index.ts";
import { lackingSecret, progressing, ref, report, reports, result, textOf, verdict, wave } from "./samples.ts";

const NO_REMARKS = { moves: [], hazards: [], assumptions: [], rehearsal: false };
const HELD = { action: "held", note: "behind wave 0", stage: wave(1), verdict: undefined } as const;

function shown(run: SyncResult, notes: Partial<Parameters<typeof renderResult>[2]> = {}): string {
  return textOf(renderResult("sync", run, { ...NO_REMARKS, ...notes }));
}

it("lists a small app by stage, with its moves and hazards", () => {
  const objects = [
    report("Job/migrate", { hook: true, stage: { phase: "PreSync", wave: 0 } }),
    report("ConfigMap/settings", { action: "unchanged" }),
    report("Role/reader", { ref: { ...ref("Role/reader"), namespace: "other" }, action: "updated" }),
  ];
  const moves = [{ ref: ref("Secret/db"), from: wave(2), to: wave(0), because: "Job/migrate mounts it" }];
  const hazards = [{ ref: ref("Job/migrate"), message: "Nothing makes Secret/tls.", origin: { file: "a.yaml" } }];
  expect(shown(result(objects), { moves, hazards, rehearsal: true })).toBe(`PreSync
  ✓ Job/migrate (hook) created
wave 0
  ✓ ConfigMap/settings unchanged
  ✓ Role/reader in other updated

Moved
  ~ Secret/db moved from wave 2 to wave 0: Job/migrate mounts it

Hazards
  ! Job/migrate: Nothing makes Secret/tls. (a.yaml)

✓ Sync of prod/shop (revision 3) succeeded in 2.5s: 1 created, 1 unchanged, 1 updated
  This was a rehearsal in a sandbox: no container ran.`);
});

it.each<[Partial<ObjectReport>, string]>([
  [{ verdict: verdict("Pod/a", "deferred", "waits for a pod") }, "~ Pod/a created, deferred: waits for a pod"],
  [
    { verdict: lackingSecret("Pod/a", "unverified").verdict },
    "~ Pod/a created, unverified: has 0 of 1 pods ready: Secret/db does not exist",
  ],
  [{ verdict: verdict("Pod/a", "suspended", "is paused") }, "~ Pod/a created, suspended: is paused"],
  [
    { action: "unchanged", verdict: verdict("Pod/a", "unverified", "has no status") },
    "~ Pod/a unchanged, unverified: has no status",
  ],
  [{ action: "kept", note: "a pod uses it", verdict: undefined }, "- Pod/a kept: a pod uses it"],
  [{ action: "skipped", note: "it is a test", stage: undefined }, "- Pod/a skipped: it is a test"],
  [HELD, "- Pod/a held behind wave 0"],
  [{ action: "deleted", verdict: undefined }, "✓ Pod/a deleted"],
])("names the exception among a thousand unchanged objects: %#", (exception, line) => {
  const text = shown(result([...reports(1000, "ConfigMap", { action: "unchanged" }), report("Pod/a", exception)]));
  expect(text).toContain(line);
  expect(text).toContain("✓ 1000 objects unchanged");
  expect(text.split("\n").length).toBeLessThan(7);
});

it("counts many new objects by kind, and names the first held ones under their shared reason", () => {
  const text = shown(result([...reports(30, "ConfigMap"), report("Lease/leader"), ...reports(40, "Job", HELD)]));
  expect(text).toContain("✓ 31 objects created\n      30 ConfigMap, 1 Lease\n");
  expect(text).toContain("- 40 objects held behind wave 0\n");
  expect(text.match(/Job\/n\d+/g)).toHaveLength(20);
  expect(text).toContain("and 20 more");
});

it("ends a failure with its chain and fix", () => {
  const objects = [lackingSecret("Deployment/web", "failed"), progressing("Deployment/api")];
  expect(shown(result(objects, { outcome: "failed" }))).toBe(`wave 0
  ✗ Deployment/web created, failed
  … Deployment/api created, progressing: has 0 of 1 pods ready

✗ Deployment/web failed after 31s
  └ Pod/web-1 cannot start
    └ Secret/db does not exist
  Fix: create it (web.yaml:9)

✗ Sync of prod/shop (revision 3) failed after 2.5s: 2 created`);
});

it("keeps the message and evidence of an object that is its own cause", () => {
  const rejected = verdict("Service/web", "failed", "was rejected", { evidence: ["port: invalid"] });
  const objects = [report("Service/web", { action: "pending", verdict: rejected, elapsed: 100 })];
  expect(shown(result(objects, { outcome: "failed" }))).toContain(`✗ Service/web failed after 0.1s
  └ Service/web was rejected
    │ port: invalid`);
});

it("says on a timeout what was awaited and what was held", () => {
  const objects = [progressing("Deployment/api"), lackingSecret("Deployment/web", "stalled"), report("Job/x", HELD)];
  const text = shown(result(objects, { outcome: "timed-out" }));
  expect(text).toContain("- Job/x held behind wave 0");
  expect(text).toContain(`Still waiting for
  ! Deployment/web has 0 of 1 pods ready
    └ Pod/web-1 cannot start
      └ Secret/db does not exist
    Fix: create it (web.yaml:9)
  … Deployment/api has 0 of 1 pods ready`);
});

it("gives the run's own message when no object explains the failure", () => {
  expect(shown(result([], { outcome: "failed", message: "The lock was lost." }))).toMatch(/\n {2}The lock was lost\.$/);
});

it.each<[Outcome, string | undefined, number]>([
  ["succeeded", undefined, 0],
  ["failed", undefined, 1],
  ["failed", "JobFailed", 1],
  ["failed", "Forbidden", 5],
  ["failed", "ClusterUnreachable", 5],
  ["timed-out", "Forbidden", 4],
  ["suspended", undefined, 7],
  ["interrupted", undefined, 143],
])("exits from %s with the failure %s as %i", (outcome, reason, code) => {
  const objects = reason ? [report("Job/a", { verdict: verdict("Job/a", "failed", "failed", { reason }) })] : [];
  expect(getResultExitCode(result(objects, { outcome }), 143)).toBe(code);
});
