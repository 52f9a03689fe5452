import { randomBytes } from "node:crypto";
import { describe, expect } from "vitest";
import { parseManifests } from "../../src/index.ts";
import { actionsOf, eventually, type TestApp, test } from "../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, secret, task, widgetDefinition } from "../support/objects.ts";
import { RECORD } from "../support/record.ts";
import { namesOf, refusal, uidOf, warningsOf, withOptions } from "./life.ts";

const version = (number: number) => configMap("main", { version: String(number) });
const BROKEN = inWave(1, task("broken", { tag: "crash" }));
const named = ({ name, namespace }: TestApp) => ({ name, namespace });
const rollback = (app: TestApp, options = {}) =>
  app.client.rollback({ ...named(app), settle: 0, timeout: 60_000, ...options });
const liveVersion = async (app: TestApp) => Number((await app.get("ConfigMap/main")).data.version);

/** As in `["1 succeeded", "2 failed"]`. */
async function historyOf(app: TestApp) {
  return (await app.client.history(named(app)))?.map(({ revision, outcome }) => `${revision} ${outcome}`);
}

describe.concurrent("history", () => {
  test("has each different set of manifests once, with its source", async ({ app }) => {
    expect([await historyOf(app), await rollback(app)]).toEqual([undefined, undefined]);
    await app.sync([version(1)], { source: "one" });
    await app.sync([version(1)], { source: "one" });
    await app.trySync([version(2), BROKEN], { source: "two" });
    expect(await app.client.history(named(app))).toMatchObject([
      { revision: 1, source: "one", size: 1, outcome: "succeeded" },
      { revision: 2, source: "two", size: 2, outcome: "failed", message: expect.stringContaining("Pod/broken") },
    ]);
  });

  test("is bounded, and keeps the last good revision through any number of bad ones", async ({ app }) => {
    const options = { historyLimit: 2 };
    for (const number of [1, 2, 3]) await app.sync([version(number)], options);
    expect(await historyOf(app)).toEqual(["2 succeeded", "3 succeeded"]);
    for (const number of [4, 5, 6]) await app.trySync([version(number), BROKEN], options);
    expect(await historyOf(app)).toEqual(["3 succeeded", "5 failed", "6 failed"]);
    expect(await refusal(rollback(app, { revision: 2 }))).toMatchObject({
      code: "refused",
      message: expect.stringContaining("3, 5, 6"),
    });
    expect((await rollback(app))?.outcome).toBe("succeeded");
    expect(await liveVersion(app)).toBe(3);
  });

  test("holds large manifests in parts, which go with their revision", async ({ app }) => {
    const noise = randomBytes(500_000).toString("base64");
    const parts = () => app.list("Secret", "fairlead.dev/record-part");
    await app.sync([configMap("main", { noise })]);
    await app.sync([version(2)]);
    expect(await parts()).toHaveLength(1);
    await rollback(app);
    expect((await app.get("ConfigMap/main")).data.noise === noise).toBe(true);
    for (const number of [4, 5]) await app.sync([version(number)], { historyLimit: 1 });
    expect(await parts()).toEqual([]);
  });

  test("keeps big integers and number-like text exact", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.create(widgetDefinition(app.group));
    await app.list(`widgets.${app.group}`);
    const spec = '{ id: 9007199254740993, text: "010", word: "yes", ratio: 0.5 }';
    const text = (body) => `{ apiVersion: ${app.group}/v1, kind: Widget, metadata: { name: one }, spec: ${body} }`;
    for (const body of [spec, "{}"])
      await app.sync([], { manifests: parseManifests(`---\n${text(body)}`, "widget.yaml") });
    await client.rollback(named(app));
    const { body } = proxy.requests.findLast(({ method, path }) => method === "PATCH" && path.endsWith("/one"));
    for (const field of ['"id":9007199254740993', '"text":"010"', '"word":"yes"', '"ratio":0.5'])
      expect(body).toContain(field);
  });

  test("that is damaged costs the way back, and not the next sync", async ({ app }) => {
    await app.sync([version(1)]);
    await app.patch(RECORD, { data: { archive: btoa("damaged") } });
    await app.sync([version(2)]);
    expect(warningsOf(app)).toEqual([expect.stringContaining("no going back")]);
    expect((await refusal(rollback(app))).message).toContain("revision 1 are not in the record");
  });
});

describe.concurrent("a rollback", () => {
  test.for(["after a failed sync", "during a sync"])(
    "leaves a Secret that was made by hand %s",
    async (moment, { app }) => {
      await app.sync([version(1)]);
      const gate = (options) => hook("PreSync", task("gate", options));
      const byHand = () => app.create(secret("keys", { key: "only copy" }));
      if (moment === "after a failed sync") {
        await app.trySync([version(2), secret("keys"), gate({ tag: "crash" })]);
        await byHand();
      }
      const running = app.sync([version(2), secret("keys"), gate(GATED)]);
      await eventually(async () => expect((await app.get("Pod/gate"))?.spec.schedulingGates).toBeDefined());
      if (moment === "during a sync") await byHand();
      await app.release("gate");
      await running;
      expect(actionsOf(await rollback(app))["Secret/keys"]).toBe("kept");
    },
  );

  test("leaves what a later revision only declared again", async ({ app }) => {
    await app.sync([version(1), configMap("old")]);
    await app.sync([version(2)]);
    await app.sync([version(3), configMap("old")]);
    expect(actionsOf(await rollback(app))["ConfigMap/old"]).toBe("kept");
  });

  test("restores the manifests as a new revision, and removes only what came after them", async ({ app }) => {
    await app.sync([version(1), configMap("leftover")]);
    await app.sync([version(2), secret("db", { password: "two" })], { source: "two" });
    await app.sync([version(3), configMap("added"), withOptions("Prune=false", configMap("precious"))], {
      prune: false,
    });
    await app.remove("Secret/db");
    expect(actionsOf(await rollback(app))).toEqual({
      "ConfigMap/main": "updated",
      "Secret/db": "created",
      "ConfigMap/added": "deleted",
      "ConfigMap/precious": "kept",
      "ConfigMap/leftover": "kept",
    });
    expect([await liveVersion(app), (await app.get("Secret/db")).data]).toEqual([2, { password: btoa("two") }]);
    expect((await app.client.history(named(app)))?.at(-1)).toMatchObject({ revision: 4, rollbackOf: 2, source: "two" });
    // The same manifests from their source are the revision that is live.
    expect((await app.sync([version(2), secret("db", { password: "two" })])).revision).toBe(4);
  });

  test("goes to a named revision, with the options that it had", async ({ app }) => {
    await app.sync([{ ...version(1), unknown: true }], { syncOptions: ["Validate=false"] });
    for (const number of [2, 3]) await app.sync([version(number)]);
    expect((await rollback(app, { revision: 1 }))?.outcome).toBe("succeeded");
    expect(await liveVersion(app)).toBe(1);
  });

  test.for([false, true])("with skipHooks %s", async (skipHooks, { app }) => {
    await app.sync([version(1), hook("PreSync", task("migrate"))]);
    const first = await uidOf(app, "Pod/migrate");
    await app.sync([version(2)]);
    await rollback(app, { skipHooks });
    expect((await uidOf(app, "Pod/migrate")) === first).toBe(skipHooks);
  });

  test("with nowhere to go is refused", async ({ app }) => {
    await app.sync([version(1)]);
    expect(await refusal(rollback(app))).toMatchObject({
      code: "refused",
      message: expect.stringContaining("no other revision"),
    });
  });
});

describe.concurrent("rollbackOnFailure", () => {
  const rollbackOnFailure = true;

  test("goes back after the SyncFail hooks, and still reports the failure", async ({ app }) => {
    await app.sync([version(1), deployment("web")]);
    const bad = [
      version(2),
      deployment("web", { tag: "NOT A TAG" }),
      configMap("added"),
      hook("SyncFail", task("alert")),
    ];
    const result = await app.trySync(bad, { rollbackOnFailure });
    expect(result).toMatchObject({ outcome: "failed", revision: 2, rollback: { outcome: "succeeded", revision: 3 } });
    expect(actionsOf(result)["Pod/alert"]).toBe("created");
    expect([await liveVersion(app), await namesOf(app, "ConfigMap")]).toEqual([1, ["main"]]);
    expect((await app.get("Deployment/web")).spec.template.spec.containers[0].image).toMatch(/:v1$/);
    expect(await historyOf(app)).toEqual(["1 succeeded", "2 failed", "3 succeeded"]);
  });

  test("goes back after a timeout", async ({ app }) => {
    await app.sync([version(1)]);
    const result = await app.trySync([version(2), deployment("web", { tag: "unready" })], {
      rollbackOnFailure,
      timeout: 6000,
    });
    // The rollback gets the same short time, so on a busy machine it may not see the Deployment go.
    expect(result).toMatchObject({ outcome: "timed-out", rollback: { revision: 3 } });
    expect((await app.client.history(named(app)))?.at(-1)?.rollbackOf).toBe(1);
  });

  test("says that a first install has nothing to go back to", async ({ app }) => {
    expect((await app.trySync([version(1), BROKEN], { rollbackOnFailure })).rollback).toBeUndefined();
    expect(warningsOf(app)).toEqual(["There was no rollback: no revision has succeeded yet."]);
  });

  test("says when the manifests that failed are the last good ones", async ({ app }) => {
    const objects = [version(1), hook("PreSync", task("migrate", { serviceAccountName: "runner" }))];
    await app.create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "runner" } });
    await app.sync(objects);
    await app.remove("ServiceAccount/runner");
    expect((await app.trySync(objects, { rollbackOnFailure, grace: 0 })).rollback).toBeUndefined();
    expect(warningsOf(app)).toContain("There was no rollback: these are the manifests that last succeeded.");
  });
});

test.concurrent("an unchanged sync mends a damaged archive, and says so", async ({ app }) => {
  await app.sync([version(1)]);
  await app.patch("Secret/fairlead.shop", { data: { archive: "AAAA" } });
  await app.sync([version(1)]);
  expect(app.events).toContainEqual({ type: "warning", message: expect.stringContaining("cannot be read") });
  expect(await app.delete()).toMatchObject({ outcome: "succeeded" });
});
