import { describe, expect, it } from "vitest";
import type { Application } from "../../../src/argo/api/application.ts";
import { decideWait, type WaitLimits, type WaitMemory } from "../../../src/client/applications/wait.ts";
import {
  AUTOMATED,
  byFairlead,
  CAUSE,
  changed,
  condition,
  FAILED,
  HEALTHY,
  health,
  NEW_PATH,
  OLD,
  OUT_OF_SYNC,
  REFRESHING,
  resources,
  running,
  SOURCE,
  second,
  state,
} from "./samples.ts";

const argo = (...patches: object[]) => changed(HEALTHY, ...patches);
const fairlead = (...patches: object[]) => byFairlead(argo(...patches));

/** One reading a second. It says how the wait ended and at which reading, or what it still waits for. */
function watch(readings: readonly (Application | undefined)[], options: Partial<WaitLimits> & { id?: string } = {}) {
  const { id, ...limits } = options;
  let memory: WaitMemory = { application: readings[0] ?? HEALTHY, own: id ? { id } : undefined };
  let text = "";
  for (const [at, reading] of readings.entries()) {
    const decision = decideWait(memory, reading, at * 1000, { timeout: 0, failedPhaseRetryLimit: 0, ...limits });
    if (decision.result) return { at, text: `${decision.result.outcome}: ${decision.result.message}` };
    memory = decision.memory;
    text = `waiting for ${decision.progress.awaited}\n${decision.progress.cause ?? ""}`;
  }
  return { text };
}

const SUCCEEDED = /^succeeded: Application apps\/shop is Synced and Healthy.$/;
const SYNC_FAILED = `failed: Application apps/shop failed to sync.\n${CAUSE}`;
const STALE = "waiting for a status of its present spec";
const UNSYNCED = "waiting for it to be Synced and Healthy";
const UNCOMPARED = /^failed: .* cannot be compared with its source.\n\w+Error: no such path$/;
const PAUSED = { health: { status: "Suspended", message: "paused" } };

describe.each([
  ["Argo CD", argo],
  ["Fairlead", fairlead],
])("under %s", (_, made) => {
  const edited = (patch: object, ...before: object[]) => changed(made(...before), patch);
  it.each<[string, Application, string | RegExp]>([
    ["Synced and Healthy", made(), SUCCEEDED],
    ["the same, with no operation ever", made(state(null)), SUCCEEDED],
    ["Degraded after a sync that succeeded", made(health("Degraded")), "(it is Synced and Degraded)"],
    ["OutOfSync", made(OUT_OF_SYNC, resources({ status: "OutOfSync" })), "OutOfSync: Deployment/web"],
    ["a success of an earlier source", edited(NEW_PATH), STALE],
    ["a success of an earlier destination", edited({ spec: { destination: { namespace: "b" } } }), STALE],
    ["a success of earlier ignore rules", edited({ spec: { ignoreDifferences: [{ kind: "Job" }] } }), STALE],
    ["a success and a pending refresh", edited(REFRESHING), "waiting for the controller to refresh it"],
    ["a PostSync hook at work", made(running("waiting for Job/smoke")), "the operation to end\nwaiting for Job/smoke"],
    ["an operation that is terminating", made(running(), state({ phase: "Terminating" })), "operation to terminate"],
    ["a failure", made(OUT_OF_SYNC, FAILED), SYNC_FAILED],
    ["a failed PostSync hook, though Synced and Healthy", made(FAILED), SYNC_FAILED],
    ["the phase Error", made(state({ phase: "Error" })), /^failed: .*\(phase Error\)/],
    ["a failure at the branch's name", made(FAILED, state({ syncResult: { revision: "main" } })), SYNC_FAILED],
    ["a failure, before the new spec is seen", edited(NEW_PATH, FAILED), STALE],
    ["a failure and a pending refresh", edited(REFRESHING, FAILED), "the controller to refresh it"],
    ["a failure of an earlier revision", made(OUT_OF_SYNC, FAILED, state({ syncResult: { revision: OLD } })), UNSYNCED],
    [
      "a failure of an earlier source",
      made(OUT_OF_SYNC, FAILED, state({ syncResult: { source: { path: "old" } } })),
      UNSYNCED,
    ],
    ["a failure and a new request", made(FAILED, { operation: { sync: {} } }), "the controller to start the operation"],
    ["someone's failed dry run", made(FAILED, state({ operation: { sync: { dryRun: true } } })), SUCCEEDED],
    ["Suspended", made(health("Suspended"), resources(PAUSED)), /^suspended: .*\nDeployment\/web is Suspended: paused/],
    ["Suspended under an earlier spec", edited(NEW_PATH, health("Suspended")), STALE],
    ["a ComparisonError", made(condition("ComparisonError")), UNCOMPARED],
    ["an InvalidSpecError", made(condition("InvalidSpecError")), UNCOMPARED],
    ["a ComparisonError of an earlier spec", edited(NEW_PATH, condition("ComparisonError")), STALE],
    ["an InvalidSpecError of an earlier spec", edited(NEW_PATH, condition("InvalidSpecError")), STALE],
    ["a ComparisonError and a pending refresh", edited(REFRESHING, condition("ComparisonError")), "to refresh it"],
    ["a warning", made(condition("SharedResourceWarning")), SUCCEEDED],
    ["being deleted", edited({ metadata: { deletionTimestamp: second(30) } }), /^deleted: .* is being deleted/],
  ])("%s", (_, application, expected) => {
    expect(watch([application]).text).toMatch(expected);
  });
});

/** The server's record of when the spec and the status were last written. */
function written(spec: number, status: number) {
  const managedFields = [
    { manager: "kubectl", time: second(spec), fieldsV1: { "f:spec": {} } },
    { manager: "argocd", time: second(status), fieldsV1: { "f:spec": {}, "f:status": { "f:conditions": {} } } },
  ];
  return { metadata: { managedFields } };
}

describe("what only Argo CD writes", () => {
  const rejected = [condition("InvalidSpecError"), health("Unknown"), { status: { sync: { status: "Unknown" } } }];
  const neverCompared = { status: { sync: { comparedTo: { source: { repoURL: "" }, destination: {} } } } };
  const cleared = { status: { sync: { comparedTo: null } } };
  const beforeTheEnd = { status: { reconciledAt: second(7) } };
  const atOld = { status: { sync: { revision: OLD } } };
  const awaitsWeb = running("waiting for healthy state of apps/Deployment/web");
  const several = { spec: { source: null, sources: [SOURCE] } };
  const comparedSeveral = { status: { sync: { comparedTo: { source: null, sources: [SOURCE] } } } };
  it.each<[string, object[], string | RegExp]>([
    ["no status", [{ status: null }], "waiting for a controller to report on it"],
    ["a spec with values that Go drops", [{ spec: { source: { directory: { recurse: false } } } }], SUCCEEDED],
    ["a Helm value set to false", [{ spec: { source: { helm: { valuesObject: { on: false } } } } }], STALE],
    ["several sources", [several, comparedSeveral], SUCCEEDED],
    ["one source more", [several, comparedSeveral, { spec: { sources: [SOURCE, SOURCE] } }], STALE],
    ["a first spec that is invalid", [cleared, neverCompared, ...rejected, written(1, 2)], UNCOMPARED],
    ["an edit that is invalid", [NEW_PATH, ...rejected, written(30, 31)], UNCOMPARED],
    ["an edit after an invalid spec", [NEW_PATH, ...rejected, written(32, 31)], STALE],
    ["a new project after an invalid one", [...rejected, written(32, 31)], UNSYNCED],
    ["a success with the status from before it", [beforeTheEnd, atOld], "a status from after the operation"],
    ["a failure with the status from before it", [beforeTheEnd, atOld, FAILED], "a status from after the operation"],
    ["a success that the status has already shown", [beforeTheEnd], SUCCEEDED],
    ["an operation held by a suspended object", [health("Suspended"), awaitsWeb], /^suspended/],
    [
      "Suspended from before the awaited object was applied",
      [health("Suspended"), awaitsWeb, resources({ status: "OutOfSync" })],
      "the operation to end",
    ],
    ["Suspended while a hook runs", [health("Suspended"), running("waiting for completion of hook")], "to end"],
  ])("%s", (_, patches, expected) => {
    expect(watch([argo(...patches)]).text).toMatch(expected);
  });
});

describe("what only Fairlead's controller writes", () => {
  const retrying = (limit: number, retryCount: number) => {
    const operation = { sync: {}, retry: { limit } };
    return fairlead(OUT_OF_SYNC, FAILED, { operation }, state({ operation, retryCount }));
  };
  const held = [health("Suspended"), running("Deployment/web is paused")];
  const annotated = (name: string) => changed(fairlead(FAILED), { metadata: { annotations: { [name]: "Lease" } } });
  it.each<[string, Application, string | RegExp]>([
    ["a failure between tries", retrying(3, 1), SYNC_FAILED],
    ["a failure between endless tries", retrying(-1, 9), SYNC_FAILED],
    ["the same request again, after the last try", retrying(3, 3), "the controller to start the operation"],
    ["a change to the policy alone", changed(fairlead(), AUTOMATED), STALE],
    ["a failure from before an option was set", annotated("fairlead.dev/include"), STALE],
    ["a failure from before any other annotation", annotated("note"), SYNC_FAILED],
    ["an operation held by a suspended object", fairlead(...held, resources(PAUSED)), /^suspended/],
    ["an operation that may resume it", fairlead(...held, resources({ ...PAUSED, status: "OutOfSync" })), "to end"],
    [
      "an annotation left behind when Argo CD took over",
      changed(fairlead(), AUTOMATED, { status: { reconciledAt: second(40) } }),
      SUCCEEDED,
    ],
  ])("%s", (_, application, expected) => {
    expect(watch([application]).text).toMatch(expected);
  });
});

it.each<[string, object[], string]>([
  ["does not count where a new sync must be asked for", [OUT_OF_SYNC], UNSYNCED],
  ["counts where the controller has given up", [OUT_OF_SYNC, AUTOMATED], SYNC_FAILED],
  ["never turns into a success", [], SYNC_FAILED],
])("a failure from before an edit that leaves the source alone %s", (_, patches, expected) => {
  expect(watch([argo(FAILED, written(15, 20), ...patches)]).text).toMatch(expected);
});

describe("the limit", () => {
  const READINGS = { F: argo(FAILED), C: argo(condition("ComparisonError")), r: argo(running()), h: HEALTHY };
  const readingsOf = (letters: string) => [...letters].map((letter) => READINGS[letter as keyof typeof READINGS]);
  it.each([
    [0, "rFFF", "failed", 1],
    [1, "FFF", "failed", 1],
    [3, "rFFFFFF", "failed", 4],
    [3, "FFFh", "succeeded", 3],
    [2, "FFrFFrFFF", "failed", 8],
    [2, "FCF", "failed", 2],
    [-1, "FFFFFFFFh", "succeeded", 8],
  ])("%i with the readings %s has %s at reading %i", (failedPhaseRetryLimit, letters, outcome, at) => {
    const text = expect.stringMatching(`^${outcome}:`);
    expect(watch(readingsOf(letters), { failedPhaseRetryLimit })).toEqual({ at, text });
  });

  it.each([
    ["FFFF", `waiting for it to recover (it failed to sync).\n${CAUSE}`],
    ["Frrr", `waiting for the operation to end.\napplying\nIts last failure: ${CAUSE}`],
  ])("leaves the cause in a timeout, with the readings %s", (letters, ending) => {
    expect(watch(readingsOf(letters), { failedPhaseRetryLimit: -1, timeout: 2000 })).toEqual({
      at: 2,
      text: `timed-out: Application apps/shop timed out after 2s, ${ending}`,
    });
  });
});

it.each([
  ["gone", undefined],
  ["made again", argo({ metadata: { uid: "another" } })],
])("an Application that is %s was deleted", (_, later) => {
  expect(watch([argo(running()), later])).toEqual({ at: 1, text: "deleted: Application apps/shop was deleted." });
});

it("keeps a URL's credentials out of progress and results", () => {
  const message = "cannot fetch https://me:hunter2@git.example.com/shop.git";
  for (const application of [argo(running(message)), argo(condition("ComparisonError", message))]) {
    expect(watch([application]).text).toContain("cannot fetch https://git.example.com/shop.git");
  }
});

describe("a wait for one's own operation", () => {
  const request = (sync: object = {}) => ({ sync, info: [{ name: "fairlead.dev/request", value: "mine" }] });
  const ended = (sync: object, ...patches: object[]) => argo(state({ operation: request(sync) }), ...patches);
  const web = { resources: [{ group: "apps", kind: "Deployment", name: "web" }] };
  const sickApi = resources({ health: { status: "Healthy" } }, { name: "api", health: { status: "Degraded" } });
  const extra = resources({ status: "OutOfSync", requiresPruning: true });
  it.each<[string, Application[], string | RegExp]>([
    ["passes over an earlier success", [argo({ operation: request() })], "the controller to start the operation"],
    ["passes over an earlier failure", [argo(FAILED, { operation: request() }), ended({})], SUCCEEDED],
    ["sees it fail", [argo(running("", request())), ended({}, FAILED)], SYNC_FAILED],
    ["sees it fail between tries", [byFairlead(ended({}, FAILED, { operation: request() }))], SYNC_FAILED],
    ["sees it replaced", [argo(running("", request())), argo(running())], /^failed: .* no longer has this sync/],
    ["outlasts a self-heal that follows it", [ended({}, health("Progressing")), argo(running()), HEALTHY], SUCCEEDED],
    ["needs no more of a dry run", [ended({ dryRun: true }, OUT_OF_SYNC)], /^succeeded: .* passed the dry run/],
    ["judges only chosen resources", [ended(web, OUT_OF_SYNC, health("Degraded"), sickApi)], /^succeeded: .* chosen/],
    ["waits for those", [ended(web, resources({ health: { status: "Progressing" } }))], "what was synced to be"],
    [
      "lets another revision differ from a broken source",
      [ended({ revision: OLD }, OUT_OF_SYNC, condition("ComparisonError"))],
      /^succeeded: .* has synced that revision/,
    ],
    [
      "does not wait for a prune that nobody asked for",
      [ended({}, OUT_OF_SYNC, extra)],
      /^failed: .*Sync with pruning/s,
    ],
  ])("%s", (_, readings, expected) => {
    expect(watch(readings, { id: "mine" }).text).toMatch(expected);
  });

  it.each([
    [{}, SUCCEEDED],
    [{ revision: OLD }, SYNC_FAILED],
    [{ dryRun: true }, SYNC_FAILED],
  ])("lets a later sync make up only for a whole one that failed: %j", (sync, expected) => {
    expect(watch([ended(sync, FAILED), HEALTHY], { id: "mine", failedPhaseRetryLimit: -1 }).text).toMatch(expected);
  });
});
