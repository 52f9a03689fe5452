import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decide } from "../../src/argo/operation/decide.ts";
import { INITIAL_BACKOFF, type ReconcileInput } from "../../src/argo/operation/decision.ts";
import { buildAutomatedOperation } from "../../src/argo/operation/request.ts";
import { TERMINATED } from "../../src/argo/operation/state.ts";
import { toKey } from "../../src/core/identity.ts";

const NOW = Date.parse("2026-01-01T01:00:00Z");
const LONG_AGO = "2026-01-01T00:00:00Z";
const WEB = { group: "apps", kind: "Deployment", namespace: "shop", name: "web" };
const OPEN = { digest: "projectContext", windowAt: () => ({}) };
const CLOSED = {
  digest: "projectContext",
  windowAt: () => ({ closed: "A deny window is active.", changesAt: NOW + 1000 }),
};

const briefWith = (fields: object = {}) => ({
  ...{ key: "key", specHash: "specHash", spec: {}, sources: [{ repoURL: "r" }], projectContext: OPEN },
  automated: { prune: true, selfHeal: true },
  ...fields,
});
const sightWith = (state: string, fields: object = {}) => ({
  ...{
    basis: "basis",
    digest: "digest",
    desired: { manifests: [], revisions: ["abc"] },
    objects: [{ ref: WEB, state }],
  },
  recorded: { digest: "digest", basis: "basis", outcome: "succeeded" },
  ...fields,
});
const UNAPPLIED = { recorded: { digest: "digest", basis: "basis", outcome: "failed" } };
const NEW_COMMIT = sightWith("changed", {
  basis: "next",
  digest: "next",
  desired: { manifests: [], revisions: ["def"] },
});
const OPERATION = buildAutomatedOperation(briefWith(), sightWith("same"));
const RETRYING = { ...OPERATION, retry: { limit: 1 } };
const RUNNING = { operation: OPERATION, phase: "Running", startedAt: LONG_AGO };
const SUCCESS = { type: "ended", phase: "Succeeded", message: "Successfully synced." };
const FAILURE = { type: "ended", phase: "Failed", message: "ImageNotFound" };

const failedAt = (failed: object = {}, fields: object = {}) => ({
  ...{ ...RUNNING, phase: "Failed", finishedAt: LONG_AGO, message: "ImageNotFound" },
  syncResult: { resources: [{ ...WEB, status: "Synced", hookPhase: "Failed", ...failed }] },
  ...fields,
});
const manual = (sync: object, phase: string, fields: object = {}) => ({
  ...RUNNING,
  operation: { sync },
  phase,
  ...fields,
});
const DRY_RUN = manual({ dryRun: true }, "Succeeded", { syncResult: {} });
const BEGUN = { ...RUNNING, syncResult: { resources: [] } };
const EDITED = briefWith({ specHash: "edited", automated: undefined });
const webIs = (status: string) => new Map([[toKey(WEB), { status }]]);
const runWith = (fields: object = {}) => ({ operation: OPERATION, brief: briefWith(), ...fields });
const during = (run: object = {}) => ({ request: OPERATION, state: RUNNING, run: runWith(run) });
const after = (state: object) => ({ state, sight: sightWith("same", UNAPPLIED) });

function inputWith({ state, ...fields }: Record<string, unknown>): ReconcileInput {
  const resting = { now: NOW, brief: briefWith(), isFresh: true, sight: sightWith("same"), healths: new Map() };
  return { ...resting, memory: INITIAL_BACKOFF, status: { operationState: state }, ...fields };
}

/** As in `Running launch`. */
function summarize(fields: Record<string, unknown>) {
  const { state, deed, condition } = decide(inputWith(fields));
  return [state?.phase, deed?.type, deed?.why, condition?.type].filter(Boolean).join(" ");
}

describe("decide", () => {
  test.each([
    ["at rest", {}, ""],
    ["a new commit", { sight: NEW_COMMIT }, "Running launch"],
    ["a new commit, manual", { sight: NEW_COMMIT, brief: briefWith({ automated: undefined }) }, ""],
    [
      "a new commit, window closed",
      { sight: NEW_COMMIT, brief: briefWith({ projectContext: CLOSED }) },
      "SyncWindowWarning",
    ],
    ["drift", { sight: sightWith("drifted") }, "Running launch"],
    ["drift, no selfHeal", { sight: sightWith("drifted"), brief: briefWith({ automated: {} }) }, ""],
    [
      "drift without end",
      {
        sight: sightWith("drifted"),
        memory: { ...INITIAL_BACKOFF, about: "digest key", heals: { count: 10, at: NOW } },
      },
      "SelfHealWarning",
    ],
    ["nothing declared", { sight: sightWith("left") }, "SyncError"],
    ["a request, window closed", { request: { sync: {} }, brief: briefWith({ projectContext: CLOSED }) }, "Failed"],
    ["a request, invalid spec", { request: { sync: {} }, brief: undefined, problem: "wrong" }, "Error"],
    ["another replica's operation", { request: OPERATION, state: RUNNING }, "Running launch"],
    ["a run", during(), "Running"],
    ["a run, request withdrawn", { ...during(), request: undefined }, "Running interrupt terminated"],
    ["a run, other manifests", during({ hasOtherManifests: true }), "Running interrupt superseded"],
    [
      "a run, other rights",
      during({ brief: briefWith({ projectContext: { digest: "old" } }) }),
      "Running interrupt restarted",
    ],
    ["a success", during({ result: SUCCESS }), "Succeeded"],
    ["a success, not yet compared", { ...during({ result: SUCCESS }), isFresh: false, sight: undefined }, "Running"],
    ["a failure, not yet compared", { ...during({ result: FAILURE }), isFresh: false, sight: undefined }, "Failed"],
    ["a cause that stands", { ...after(failedAt()), healths: webIs("Degraded") }, "Failed SyncError"],
    ["a cause that has gone", { ...after(failedAt()), healths: webIs("Healthy") }, "Running launch"],
    ["a refused write", after(failedAt({ status: "SyncFailed" })), "Failed probe SyncError"],
    ["a probe that passed", { ...after(failedAt({ status: "SyncFailed" })), errand: "passed" }, "Running launch"],
    [
      "a termination",
      { ...after(failedAt({}, { message: TERMINATED })), healths: webIs("Healthy") },
      "Failed SyncError",
    ],
    ["drift after a failure", { state: failedAt(), sight: sightWith("drifted", UNAPPLIED) }, "Failed mend SyncError"],
    ["an earlier spec's operation", { request: OPERATION, state: RUNNING, brief: EDITED }, "Failed"],
    [
      "an earlier spec's retry",
      { state: failedAt({}, { operation: RETRYING }), request: RETRYING, brief: EDITED },
      "Failed",
    ],
    [
      "a begun operation, window closed",
      { request: OPERATION, state: BEGUN, brief: briefWith({ projectContext: CLOSED }) },
      "Running launch",
    ],
    [
      "a new commit after an early termination",
      { state: manual({}, "Failed", { message: TERMINATED }), sight: NEW_COMMIT },
      "Running launch",
    ],
    [
      "a dry run after a failed hook",
      { state: DRY_RUN, sight: sightWith("same", { ...UNAPPLIED, hooks: "h" }) },
      "Succeeded SyncError",
    ],
    [
      "a dry run after a failure with no hook",
      { state: DRY_RUN, sight: sightWith("same", UNAPPLIED) },
      "Running launch",
    ],
    ["a retry that is due", { ...after(failedAt({}, { operation: RETRYING })), request: RETRYING }, "Running launch"],
  ])("%s", (_, fields, outcome) => {
    expect(summarize(fields)).toBe(outcome);
  });

  const maybe = (...values: unknown[]) => fc.constantFrom(undefined, ...values);
  const results = [SUCCESS, FAILURE, { type: "suspended", holders: [WEB] }, { type: "interrupted", why: "superseded" }];
  const anyInput = fc
    .record({
      brief: maybe(briefWith(), briefWith({ automated: undefined }), briefWith({ projectContext: CLOSED })),
      sight: maybe(NEW_COMMIT, sightWith("same"), sightWith("drifted"), sightWith("drifted", UNAPPLIED)),
      request: maybe(OPERATION, RETRYING, { sync: {} }),
      state: maybe(RUNNING, failedAt(), failedAt({}, { operation: RETRYING })),
      run: maybe(runWith(), ...results.map((result) => runWith({ result }))),
      errand: maybe("underway", "passed"),
      healths: fc.constantFrom(...["Healthy", "Degraded", "Suspended"].map(webIs)),
    })
    .map(({ brief, sight, ...rest }) =>
      inputWith({
        ...rest,
        brief,
        sight: brief && sight,
        isFresh: Boolean(brief && sight),
        problem: !brief && "wrong",
      }),
    );
  const always = (holds: (input: ReconcileInput, decision: ReturnType<typeof decide>) => void) =>
    fc.assert(
      fc.property(anyInput, (input) => void holds(input, decide(input))),
      { seed: 6, numRuns: 3000 },
    );

  test("never asks to be woken in the past, which would spin", () => {
    always((_, { wakeAt = Number.POSITIVE_INFINITY }) => expect(wakeAt).toBeGreaterThan(NOW));
  });

  test("never lets two write at once, or one write against the spec or a window", () => {
    always(({ run, errand, brief }, { deed }) => {
      const isBarred = (run && !run.result) || errand === "underway" || !brief || brief.projectContext === CLOSED;
      if (isBarred) expect(["launch", "mend"]).not.toContain(deed?.type);
    });
  });

  test("launches only what the Application will show as running", () => {
    always((_, { deed, request, state }) => {
      if (deed?.type === "launch") expect(state).toMatchObject({ phase: "Running", operation: request });
    });
  });
});
