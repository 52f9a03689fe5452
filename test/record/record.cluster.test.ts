import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { parseManifests } from "../../src/index.ts";
import { actionsOf, test, writesOf } from "../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, object, secret, task, withMetadata } from "../support/objects.ts";
import { LOCK, RECORD, recordOf } from "../support/record.ts";

const MAIN = configMap("main", { colour: "blue" });
const PARTS = "fairlead.dev/record-part";
const base64 = (text: string) => Buffer.from(text).toString("base64");
const containing = (text: string) => expect.stringContaining(text);

describe.concurrent("the record", () => {
  test("holds the intent before an object is written, and its UID after", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const before = [];
    proxy.intercept(async ({ method }) => {
      if (method === "PATCH") before.push(...(await recordOf(app)).inventory);
    });
    await app.sync([MAIN], { client });
    expect(before.map(({ ref, uid }) => [ref.name, uid])).toEqual([["main", undefined]]);
    expect((await recordOf(app)).inventory).toMatchObject([{ uid: (await app.get("ConfigMap/main")).metadata.uid }]);
  });

  test("counts a revision for each new set of manifests, in whatever order", async ({ app }) => {
    const other = configMap("other");
    const revisions = [];
    for (const objects of [[MAIN], [MAIN], [MAIN, other], [other, MAIN], [MAIN]]) {
      revisions.push((await app.sync(objects)).revision);
    }
    expect(revisions).toEqual([1, 1, 2, 2, 3]);
  });

  test("lets an unchanged sync write no declared object", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const service = object("v1", "Service", "web", { spec: { ports: [{ port: 80 }] } });
    const objects = [MAIN, secret("db", { key: "value" }), service, deployment("web")];
    await app.sync(objects);
    const result = await app.sync(objects, { client });
    expect(new Set(Object.values(actionsOf(result)))).toEqual(new Set(["unchanged"]));
    expect(writesOf(proxy).filter((write) => !/^POST leases$|\/fairlead\.shop$/.test(write))).toEqual([]);
  });

  test("does not hide drift, which the next sync undoes", async ({ app }) => {
    const objects = [MAIN, configMap("removed"), configMap("untouched")];
    await app.sync(objects);
    await app.patch("ConfigMap/main", { data: { colour: "red" } });
    await app.remove("ConfigMap/removed");
    expect(actionsOf(await app.sync(objects))).toEqual({
      "ConfigMap/main": "updated",
      "ConfigMap/removed": "created",
      "ConfigMap/untouched": "unchanged",
    });
    expect(await app.get("ConfigMap/main")).toMatchObject(MAIN);
  });

  test("does not hide drift that comes about while a hook runs", async ({ app }) => {
    await app.sync([MAIN]);
    const running = app.sync([MAIN, hook("PreSync", task("migrate", GATED))]);
    await app.reaches("Pod/migrate", "Scheduling");
    await app.remove("ConfigMap/main");
    await app.release("migrate");
    await running;
    expect(await app.get("ConfigMap/main")).toMatchObject(MAIN);
  });
});

describe.concurrent("list and status", () => {
  test("list gives each app of a namespace with its last outcome", async ({ app }) => {
    await app.sync([MAIN, configMap("other")], { source: "k8s/shop" });
    await app.trySync([task("broken", { tag: "crash" })], { name: "blog" });
    const listed = await app.client.list({ namespace: app.namespace });
    expect(listed).toMatchObject([
      { app: { name: "blog" }, outcome: "failed", message: containing("Pod/broken") },
      { app: { name: "shop" }, outcome: "succeeded", revision: 1, size: 2, source: "k8s/shop" },
    ]);
    expect(await app.client.list({ allNamespaces: true })).toEqual(expect.arrayContaining(listed));
  });

  test("status judges the objects as they are now, and writes nothing", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([MAIN, deployment("web")]);
    await app.remove("ConfigMap/main");
    const { outcome, objects } = await app.status(client);
    expect(outcome).toBe("succeeded");
    const reasons = Object.fromEntries(objects.map(({ ref, verdict }) => [ref.name, verdict.reason]));
    expect(reasons).toEqual({ main: "ObjectMissing", web: "Ready" });
    expect(writesOf(proxy)).toEqual([]);
  });

  test("status shows a run that is under way", async ({ app }) => {
    expect(await app.status()).toBeUndefined();
    void app.trySync([deployment("web", GATED), inWave(1, MAIN)]);
    await app.reaches("Deployment/web", "Scheduling");
    expect(await app.status()).toMatchObject({
      outcome: "running",
      objects: [{ verdict: { state: "progressing" } }, { verdict: { message: "has not been applied yet" } }],
    });
  });
});

describe.concurrent("a record's parts", () => {
  const orphan = withMetadata({ labels: { [PARTS]: "shop" } }, secret("fairlead.shop.orphan"));

  test("hold what one Secret cannot, and go with any orphans when the record shrinks", async ({ app }) => {
    // Random names do not compress. Behind a paused rollout they are recorded as intent, and never written.
    const many = Array.from({ length: 4500 }, () => inWave(1, configMap(randomBytes(125).toString("hex"))));
    expect((await app.trySync([deployment("web", {}, { paused: true }), ...many])).outcome).toBe("suspended");
    expect((await app.list("Secret", PARTS)).length).toBeGreaterThan(0);
    expect((await app.status())?.objects).toHaveLength(many.length + 1);
    expect(await app.client.list({ namespace: app.namespace })).toHaveLength(1);

    await app.create(orphan);
    expect(actionsOf(await app.sync([MAIN], { prune: true, historyLimit: 1 }))["Deployment/web"]).toBe("deleted");
    expect(await app.list("Secret", PARTS)).toEqual([]);
  });

  test("that are orphans go with their app, and another app's stay", async ({ app }) => {
    await app.sync([MAIN]);
    await app.create(orphan, withMetadata({ labels: { [PARTS]: "blog" } }, secret("fairlead.blog.part")));
    await app.delete();
    expect(await app.list("Secret")).toMatchObject([{ metadata: { name: "fairlead.blog.part" } }]);
  });
});

describe.concurrent("a stored record", () => {
  test("of a later format is refused by sync, delete and status, and left as it is", async ({ app }) => {
    await app.sync([MAIN]);
    const later = await app.patch(RECORD, { data: { format: base64("999") } });
    for (const call of [() => app.trySync([MAIN]), () => app.delete(), () => app.status()]) {
      await expect(call()).rejects.toMatchObject({ code: "refused", message: containing("format 999") });
    }
    expect([await app.get(RECORD), await app.get(LOCK)]).toEqual([later, undefined]);
  });

  test.for([
    ["a broken body", { body: base64("not gzip") }],
    ["a broken head", { head: base64("{") }],
    ["a missing part", { head: base64('{"parts":["fairlead.shop.absent"]}') }],
  ])("with %s is refused, and the remedy that it names works", async ([, data], { app }) => {
    await app.sync([MAIN]);
    await app.patch(RECORD, { data });
    await expect(app.trySync([MAIN])).rejects.toMatchObject({ message: containing(`Deleting ${RECORD}`) });
    await app.remove(RECORD);
    await app.sync([MAIN]);
    expect(await app.status()).toMatchObject({ size: 1 });
  });

  test("that cannot be read is a warning in a list, which shows the others", async ({ app }) => {
    const warnings = [];
    const client = await app.connect({ onWarning: (message) => warnings.push(message) });
    await app.sync([MAIN]);
    await app.sync([configMap("theirs")], { name: "blog" });
    await app.patch(RECORD, { data: { format: base64("999") } });
    expect(await client.list({ namespace: app.namespace })).toMatchObject([{ app: { name: "blog" } }]);
    expect(warnings).toEqual([containing("format 999")]);
  });

  test("is not written over someone's Secret of that name", async ({ app }) => {
    await app.create(secret("fairlead.shop", { theirs: "yes" }));
    await expect(app.trySync([MAIN])).rejects.toMatchObject({ code: "refused" });
    expect((await app.get(RECORD)).data).toEqual({ theirs: base64("yes") });
  });

  test("of format 1 still opens, and still proves what the app owns", async ({ app }) => {
    const fixture = readFileSync(join(import.meta.dirname, "fixtures/format-1.yaml"), "utf8");
    const objects = parseManifests(fixture, "format-1.yaml").map((manifest) => manifest.object);
    const home = { name: "shop", namespace: "format-1" };
    // The namespace is part of the stored bytes, so this test cannot have a fresh one.
    await app.create(...objects);
    app.afterwards(() => app.remove("Namespace/format-1"));
    expect(await app.client.status(home)).toMatchObject({
      revision: 2,
      source: "k8s/shop",
      outcome: "interrupted",
      by: "ci@runner (pid 7)",
      objects: [{ ref: { name: "recreated" } }, { ref: { name: "intended" } }],
    });
    const result = await app.sync([MAIN], { ...home, prune: true });
    expect(result.revision).toBe(3);
    expect(actionsOf(result)).toMatchObject({ "ConfigMap/intended": "deleted", "ConfigMap/recreated": "kept" });
  });
});
