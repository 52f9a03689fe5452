import { expect, test } from "vitest";
import { redactObject } from "../../../src/plan/diff/difference.ts";
import { toApplicationRow, toAppRow } from "../../../src/query/view/rows.ts";
import { byFairlead, changed, HEALTHY } from "../../client/applications/samples.ts";

const WEB = { ref: { kind: "Deployment", name: "web" }, message: "cannot be read by this user" };

test.each([
  ["all is ready", "succeeded", { state: "ready" }, "Healthy"],
  ["an object cannot be read", "succeeded", { state: "unverified", reason: "Unreadable" }, "Unknown"],
  ["an object was never applied", "interrupted", { state: "held" }, "Missing"],
  ["an object awaits its turn", "running", { state: "held" }, "Progressing"],
])("an app's health where %s", (_, outcome, node, health) => {
  const summary = { app: { name: "shop", namespace: "shop" }, outcome };
  expect(toAppRow(summary, "Synced", { troubles: [], nodes: [{ ...WEB, ...node }] }).health).toBe(health);
});

test.each([
  ["as it is", HEALTHY, { health: "Healthy", sync: "Synced", revision: "bbbbbbb" }],
  ["edited", changed(byFairlead(HEALTHY), { spec: { project: "other" } }), { sync: "Unknown" }],
  ["with no phase", changed(HEALTHY, { status: { operationState: { phase: null } } }), { health: "Unknown" }],
  [
    "with a null source",
    changed(HEALTHY, { spec: { sources: [null] } }),
    { cause: expect.stringMatching(/malformed/) },
  ],
  ["with an object for a word", changed(HEALTHY, { status: { health: { status: {} } } }), { health: "Unknown" }],
])("an Application %s", (_, application, row) => {
  expect(toApplicationRow(application)).toMatchObject({ name: "shop", ...row });
});

test("an Application is shown without its Helm values, and with its names", () => {
  const source = { chart: "shop", helm: { releaseName: "a", valuesObject: { password: "b" } } };
  expect(redactObject({ name: "shop", history: [{ source }] }, (text) => text.replace("shop", "?"))).toEqual({
    name: "shop",
    history: [{ source: { chart: "?", helm: { releaseName: "a", valuesObject: "***" } } }],
  });
});
