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

const resolvedWith = (fields: object = {}) => ({
  ...{ key: "key", specHash: "specHash", spec: {}, sources: [{ repoURL: "r" }], projectContext: OPEN },
  automated: { prune: true, selfHeal: true },
  ...fields,
});
const comparisonWith = (state: string, fields: object = {}) => ({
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
const NEW_COMMIT = comparisonWith("changed", {
  basis: "next",
  digest: "next",
  desired: { manifests: [], revisions: ["def"] },
});
const OPERATION = buildAutomatedOperation(resolvedWith(), comparisonWith("same"));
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
const EDITED = resolvedWith({ specHash: "edited", automated: undefined });
const webIs = (status: string) => new Map([[toKey(WEB), { status }]]);
const runWith = (fields: object = {}) => ({ operation: OPERATION, resolved: resolvedWith(), ...fields });
const during = (run: object = {}) => ({ request: OPERATION, state: RUNNING, run: runWith(run) });
const held = (state: string, fields?: object) => ({ comparison: undefined, deployed: comparisonWith(state, fields) });
const after = (state: object) => ({ state, comparison: comparisonWith("same", UNAPPLIED) });

function inputWith({ state, ...fields }: Record<string, unknown>): ReconcileInput {
  const resting = {
    now: NOW,
    resolved: resolvedWith(),
    isFresh: true,
    comparison: comparisonWith("same"),
    healths: new Map(),
  };
  return { ...resting, backoff: INITIAL_BACKOFF, status: { operationState: state }, ...fields };
}

/** As in `Running startRun`. */
function summarize(fields: Record<string, unknown>) {
  const { state, effect, condition } = decide(inputWith(fields));
  return [state?.phase, effect?.type, effect?.why, condition?.type].filter(Boolean).join(" ");
}

describe("decide", () => {
  test.each([
    ["at rest", {}, ""],
    ["a new commit", { comparison: NEW_COMMIT }, "Running startRun"],
    ["a new commit, manual", { comparison: NEW_COMMIT, resolved: resolvedWith({ automated: undefined }) }, ""],
    [
      "a new commit, window closed",
      { comparison: NEW_COMMIT, resolved: resolvedWith({ projectContext: CLOSED }) },
      "SyncWindowWarning",
    ],
    ["drift", { comparison: comparisonWith("drifted") }, "Running startRun"],
    ["drift, no selfHeal", { comparison: comparisonWith("drifted"), resolved: resolvedWith({ automated: {} }) }, ""],
    [
      "drift without end",
      {
        comparison: comparisonWith("drifted"),
        backoff: { ...INITIAL_BACKOFF, inputs: "digest key", heals: { count: 10, at: NOW } },
      },
      "SelfHealWarning",
    ],
    ["nothing declared", { comparison: comparisonWith("left") }, "SyncError"],
    [
      "a request, window closed",
      { request: { sync: {} }, resolved: resolvedWith({ projectContext: CLOSED }) },
      "Failed",
    ],
    ["a request, invalid spec", { request: { sync: {} }, resolved: undefined, problem: "wrong" }, "Error"],
    ["another replica's operation", { request: OPERATION, state: RUNNING }, "Running startRun"],
    ["a run", during(), "Running"],
    ["a run, request withdrawn", { ...during(), request: undefined }, "Running interrupt terminated"],
    ["a run, other manifests", during({ hasOtherManifests: true }), "Running interrupt superseded"],
    [
      "a run, other rights",
      during({ resolved: resolvedWith({ projectContext: { digest: "old" } }) }),
      "Running interrupt restarted",
    ],
    ["a success", during({ result: SUCCESS }), "Succeeded"],
    [
      "a success, not yet compared",
      { ...during({ result: SUCCESS }), isFresh: false, comparison: undefined },
      "Running",
    ],
    [
      "a failure, not yet compared",
      { ...during({ result: FAILURE }), isFresh: false, comparison: undefined },
      "Failed",
    ],
    ["a cause that stands", { ...after(failedAt()), healths: webIs("Degraded") }, "Failed SyncError"],
    ["a cause that has gone", { ...after(failedAt()), healths: webIs("Healthy") }, "Running startRun"],
    ["a refused write", after(failedAt({ status: "SyncFailed" })), "Failed dryRunRetry SyncError"],
    ["a dry run that passed", { ...after(failedAt({ status: "SyncFailed" })), task: "passed" }, "Running startRun"],
    [
      "a termination",
      { ...after(failedAt({}, { message: TERMINATED })), healths: webIs("Healthy") },
      "Failed SyncError",
    ],
    [
      "drift after a failure",
      { state: failedAt(), comparison: comparisonWith("drifted", UNAPPLIED) },
      "Failed correctDrift SyncError",
    ],
    ["an earlier spec's operation", { request: OPERATION, state: RUNNING, resolved: EDITED }, "Failed"],
    [
      "an earlier spec's retry",
      { state: failedAt({}, { operation: RETRYING }), request: RETRYING, resolved: EDITED },
      "Failed",
    ],
    [
      "a begun operation, window closed",
      { request: OPERATION, state: BEGUN, resolved: resolvedWith({ projectContext: CLOSED }) },
      "Running",
    ],
    [
      "a new commit after an early termination",
      { state: manual({}, "Failed", { message: TERMINATED }), comparison: NEW_COMMIT },
      "Running startRun",
    ],
    [
      "a dry run after a failed hook",
      { state: DRY_RUN, comparison: comparisonWith("same", { ...UNAPPLIED, hooks: "h" }) },
      "Succeeded SyncError",
    ],
    [
      "a dry run after a failure with no hook",
      { state: DRY_RUN, comparison: comparisonWith("same", UNAPPLIED) },
      "Running startRun",
    ],
    [
      "a run, window closed",
      { ...during(), resolved: resolvedWith({ projectContext: CLOSED }) },
      "Running interrupt restarted",
    ],
    [
      "an open operation past the administrator's limit",
      { request: OPERATION, state: BEGUN, resolved: resolvedWith({ projectContext: { ...OPEN, syncTimeout: 1000 } }) },
      "Failed",
    ],
    ["drift, held at the deployed revision", held("drifted"), "correctDrift"],
    ["what is not applied yet, held", held("changed"), ""],
    ["what could be pruned, held", held("left"), ""],
    ["drift, held, no selfHeal", { ...held("drifted"), resolved: resolvedWith({ automated: {} }) }, ""],
    [
      "drift, held, window closed",
      { ...held("drifted"), resolved: resolvedWith({ projectContext: CLOSED }) },
      "SyncWindowWarning",
    ],
    [
      "drift, held, after a termination",
      { ...held("drifted"), state: failedAt({}, { message: TERMINATED }) },
      "Failed",
    ],
    [
      "drift without end, held",
      { ...held("drifted"), backoff: { ...INITIAL_BACKOFF, heals: { count: 10, at: NOW } } },
      "SelfHealWarning",
    ],
    [
      "drift, held, while a prune awaits confirmation",
      {
        ...during({ result: SUCCESS }),
        ...held("drifted", {
          objects: [
            { ref: WEB, state: "drifted" },
            { ref: { ...WEB, name: "old" }, state: "left", needsConfirmation: true },
          ],
        }),
      },
      "Running correctDrift",
    ],
    [
      "a failure that someone has undone, no selfHeal",
      {
        state: failedAt(),
        comparison: comparisonWith("drifted", UNAPPLIED),
        healths: webIs("Healthy"),
        resolved: resolvedWith({ automated: {} }),
      },
      "Failed SyncError",
    ],
    [
      "a failure that looks cleared before its drift is compared, no selfHeal",
      {
        ...after(failedAt()),
        healths: webIs("Healthy"),
        mayHaveDrifted: true,
        resolved: resolvedWith({ automated: {} }),
      },
      "Failed SyncError",
    ],
    ["a retry that is due", { ...after(failedAt({}, { operation: RETRYING })), request: RETRYING }, "Running startRun"],
  ])("%s", (_, fields, outcome) => {
    expect(summarize(fields)).toBe(outcome);
  });

  const maybe = (...values: unknown[]) => fc.constantFrom(undefined, ...values);
  const results = [SUCCESS, FAILURE, { type: "suspended", holders: [WEB] }, { type: "interrupted", why: "superseded" }];
  const anyInput = fc
    .record({
      resolved: maybe(resolvedWith(), resolvedWith({ automated: undefined }), resolvedWith({ projectContext: CLOSED })),
      comparison: maybe(
        NEW_COMMIT,
        comparisonWith("same"),
        comparisonWith("drifted"),
        comparisonWith("drifted", UNAPPLIED),
      ),
      request: maybe(OPERATION, RETRYING, { sync: {} }),
      state: maybe(RUNNING, failedAt(), failedAt({}, { operation: RETRYING })),
      run: maybe(runWith(), ...results.map((result) => runWith({ result }))),
      task: maybe("running", "passed"),
      healths: fc.constantFrom(...["Healthy", "Degraded", "Suspended"].map(webIs)),
    })
    .map(({ resolved, comparison, ...rest }) =>
      inputWith({
        ...rest,
        resolved,
        comparison: resolved && comparison,
        isFresh: Boolean(resolved && comparison),
        problem: !resolved && "wrong",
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
    always(({ run, task, resolved }, { effect }) => {
      const isBarred = (run && !run.result) || task === "running" || !resolved || resolved.projectContext === CLOSED;
      if (isBarred) expect(["startRun", "correctDrift"]).not.toContain(effect?.type);
    });
  });

  test("launches only what the Application will show as running", () => {
    always((_, { effect, request, state }) => {
      if (effect?.type === "startRun") expect(state).toMatchObject({ phase: "Running", operation: request });
    });
  });
});
