import { expect, test } from "vitest";
import { fitState, parseNotificationState, toStoredState } from "../../../src/argo/notifications/state.ts";
import { SUPERSEDED } from "../../../src/argo/operation/state.ts";
import { A, application, B, failed, follow, SOURCE } from "./apps.ts";

const IS_FAILED = "app.status.operationState.phase == 'Failed'";
const own = (fields: object) => ({
  "trigger.on-x": JSON.stringify([{ when: IS_FAILED, send: ["app-sync-failed"], ...fields }]),
});
const running = (more = {}) => application({ phase: "Running", health: "Progressing", ...more });
const countAll = (step, apps) => apps.map((app) => step(app).length);

test("with no oncePer, it is sent each time that the condition turns true", () => {
  expect(countAll(follow(own({}), ["on-x"]), [failed(), failed(), application(), failed()])).toEqual([1, 0, 0, 1]);
});

test("with oncePer, it is sent once for each value", () => {
  const step = follow(own({ oncePer: "app.status.sync.revision" }), ["on-x"]);
  expect(countAll(step, [failed(), application(), failed(), failed({ revision: B })])).toEqual([1, 0, 0, 1]);
});

test("the retries of one operation arm nothing again", () => {
  const operation = { sync: {}, retry: { limit: 5 } };
  const tries = [failed({ operation }), running({ operation, retryCount: 1 }), failed({ operation, retryCount: 1 })];
  expect(countAll(follow(own({}), ["on-x"]), [...tries, running(), failed()])).toEqual([1, 0, 0, 0, 1]);
});

test("a hundred marks are kept, and always those that still hold", () => {
  const step = follow(own({ oncePer: "app.status.sync.revision" }), ["on-x", "on-created"]);
  const sent = Array.from({ length: 150 }, (_, index) => step(failed({ revision: `r${index}` }))).flat();
  expect(sent.filter((each) => each === "on-created")).toHaveLength(1);
  expect(Object.keys(step.marks)).toHaveLength(100);
});

test("only a trigger that reads the clock is looked at again", () => {
  const [plain, timed] = [own({}), own({ when: "time.Now().Hour() == 3" })].map((data) => follow(data, ["on-x"]));
  for (const step of [plain, timed]) step(application());
  expect([plain.wakeAt, timed.wakeAt]).toEqual([undefined, expect.any(Number)]);
});

test("a condition that throws counts as false", () => {
  const when = "now().Add(duration('99999999999h')).Format('2006') != ''";
  expect(follow(own({ when }), ["on-x"])(application())).toEqual([]);
});

test("a takeover is no news, but a recovery during one is", () => {
  const step = follow({}, ["on-deployed", "on-health-degraded", "on-recovered"]);
  step(application({ health: "Degraded" }));
  expect(step(application(), true)).toEqual(["on-recovered"]);
});

const BUILT_IN = ["on-deployed", "on-recovered", "on-health-degraded", "on-sync-failed", "on-sync-status-unknown"];
const degraded = application({ health: "Degraded" });
const newValues = { ...SOURCE, helm: { values: "tag: 2" } };
const unknown = application({ sync: "Unknown", conditions: [{ type: "ComparisonError", message: "no such path" }] });

test.for([
  [
    "a failure and its fix",
    [running({ revision: B }), failed({ revision: B }), application({ revision: "c" })],
    ["on-sync-failed", "on-health-degraded", "on-deployed", "on-recovered"],
  ],
  [
    "trouble that comes back at one revision",
    [degraded, application(), degraded],
    ["on-health-degraded", "on-recovered", "on-health-degraded"],
  ],
  [
    "a source that cannot be read for a while",
    [unknown, unknown, application()],
    ["on-sync-status-unknown", "on-recovered"],
  ],
  [
    "a rollback of what is Degraded",
    [degraded, running({ health: "Degraded", revision: B, startedAt: "2030-01-31T13:00:00Z" })],
    ["on-health-degraded"],
  ],
  ["new values at the same revision", [application({ source: newValues })], ["on-deployed"]],
  [
    "a heal",
    [application({ revision: B, operation: { sync: { resources: [{ kind: "Service", name: "web" }] } } })],
    [],
  ],
  ["a dry run that fails", [application({ phase: "Failed", operation: { sync: { dryRun: true } } })], []],
  ["a sync that a new commit has ended", [application({ phase: "Failed", message: SUPERSEDED })], []],
])("the built-in triggers on %s", ([, apps, triggers]) => {
  const step = follow({}, BUILT_IN);
  expect(step(application())).toEqual(["on-deployed"]);
  expect(apps.flatMap((app) => [...step(app), ...step(app)])).toEqual(triggers);
});

test("no recovery is told from a trouble that nobody heard of", () => {
  const step = follow({}, ["on-sync-failed", "on-recovered"]);
  expect([unknown, application()].flatMap(step)).toEqual([]);
});

test("a built-in trigger takes over the mark of the catalog's, once", () => {
  const step = follow({}, ["on-sync-failed"], { [`${A}:on-sync-failed:[0].H9WjsqG1dKYm6njOZ7yUQYOA1Wk:chat:`]: 1 });
  expect(countAll(step, [failed(), failed(), failed({ source: newValues })])).toEqual([0, 0, 1]);
});

test("a full outbox loses its oldest messages, and a copy of the Application has none", () => {
  const message = {
    type: "commitStatus",
    time: 1,
    repoURL: "r",
    sha: A,
    state: "failure",
    description: "x".repeat(500),
  };
  const outbox = Array.from({ length: 300 }, (_, index) => ({ ...message, id: String(index) }));
  const state = fitState({ uid: "1", outbox, snapshots: {} }, 1e6);
  const text = JSON.stringify(toStoredState(state));
  expect([text.length < 65_536, text.length > 55_000, state.outbox.at(-1).id]).toEqual([true, true, "299"]);
  const read = (uid: string) =>
    parseNotificationState({ metadata: { uid, annotations: { "fairlead.dev/notifications": text } } });
  expect([read("1").outbox, read("2").outbox]).toEqual([state.outbox, []]);
});
