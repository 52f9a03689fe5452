import { describe, expect } from "vitest";
import { actionsOf, type TestApp, test, writesOf } from "../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, task, withMetadata } from "../support/objects.ts";
import { LOCK } from "../support/record.ts";

const MAIN = configMap("main");

async function interruptAt(app: TestApp, id: string, objects: object[]) {
  const stop = new AbortController();
  const running = app.trySync(objects, { signal: stop.signal });
  await app.reaches(id, "Scheduling");
  stop.abort();
  return running;
}

describe.concurrent("an aborted signal", () => {
  test("is recorded as an interruption, and the rerun finishes", async ({ app }) => {
    const objects = [deployment("web", GATED), inWave(1, MAIN), hook("SyncFail", configMap("alert"))];
    const first = await interruptAt(app, "Deployment/web", objects);
    expect(first.outcome).toBe("interrupted");
    expect(actionsOf(first)).toEqual({ "Deployment/web": "created", "ConfigMap/main": "held" });
    expect(await app.status()).toMatchObject({ outcome: "interrupted", size: 1 });
    expect(await app.get(LOCK)).toBeUndefined();

    await app.release("web");
    expect(actionsOf(await app.sync(objects))).toEqual({ "Deployment/web": "unchanged", "ConfigMap/main": "created" });
    expect(app.events[0]).toMatchObject({ type: "started", resumed: true, revision: 1 });
  });

  test("before the start rejects with its reason, and writes nothing", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await expect(app.trySync([MAIN], { client, signal: AbortSignal.abort(new Error("no")) })).rejects.toThrow("no");
    expect(writesOf(proxy)).toEqual([]);
  });

  test("loses no object whose write was never answered", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const stop = new AbortController();
    proxy.intercept(async ({ method, body }) => {
      if (method !== "PATCH") return;
      await app.create(JSON.parse(body));
      stop.abort();
      return new Promise(() => {});
    });
    expect((await app.trySync([configMap("old")], { client, signal: stop.signal })).outcome).toBe("interrupted");
    expect(actionsOf(await app.sync([MAIN], { prune: true }))["ConfigMap/old"]).toBe("deleted");
  });
});

describe.concurrent("the rerun of an interrupted sync", () => {
  const BACKUP = hook("PreSync", task("backup"));
  const WEB = deployment("web", GATED);

  test("reattaches to a running hook, even one with a generated name", async ({ app }) => {
    const objects = [hook("PreSync", withMetadata({ name: undefined, generateName: "m-" }, task("migrate", GATED)))];
    const stop = new AbortController();
    const onEvent = ({ object }) => object?.action === "created" && stop.abort();
    await app.trySync(objects, { signal: stop.signal, onEvent });
    const [{ metadata }] = await app.list("Pod");

    const rerun = app.sync(objects);
    await app.reaches(`Pod/${metadata.name}`, "Scheduling");
    await app.release("migrate");
    expect(actionsOf(await rerun)).toEqual({ [`Pod/${metadata.name}`]: "resumed" });
    expect(await app.list("Pod")).toMatchObject([{ metadata: { uid: metadata.uid } }]);
  });

  test("does not repeat a hook that succeeded, even if it has gone since", async ({ app }) => {
    await interruptAt(app, "Deployment/web", [BACKUP, WEB]);
    await app.remove("Pod/backup");
    await app.release("web");
    expect(actionsOf(await app.sync([BACKUP, WEB]))["Pod/backup"]).toBe("resumed");
    expect(await app.get("Pod/backup")).toBeUndefined();
  });

  test("still follows the delete policy of a hook that it did not repeat", async ({ app }) => {
    const objects = [hook("PreSync", task("backup"), "HookSucceeded"), WEB];
    await interruptAt(app, "Deployment/web", objects);
    expect(await app.get("Pod/backup")).toBeDefined();
    await app.release("web");
    await app.sync(objects);
    expect(await app.get("Pod/backup")).toBeUndefined();
  });

  test("runs every hook again if the manifests have changed", async ({ app }) => {
    await interruptAt(app, "Deployment/web", [BACKUP, WEB]);
    expect(actionsOf(await app.sync([BACKUP, deployment("web")]))["Pod/backup"]).toBe("created");
    expect(app.events[0]).toMatchObject({ resumed: false, revision: 2 });
  });
});

describe.concurrent("a lost reply", () => {
  test.for([
    ["taking the lock", "POST", "/leases"],
    ["the first record", "POST", "/secrets"],
    ["an apply", "PATCH", "/configmaps/main"],
    ["a hook's apply", "PATCH", "/pods/migrate"],
    ["a later record", "PUT", "/secrets/fairlead.shop"],
    ["a prune", "DELETE", "/configmaps/old"],
    ["releasing the lock", "DELETE", "/leases/fairlead.shop"],
  ])("to %s changes no result", async ([, method, path], { app }) => {
    const { proxy, client } = await app.proxied();
    const faults = ["lose-reply"];
    proxy.intercept((request) =>
      request.method === method && request.path.endsWith(path) ? faults.shift() : undefined,
    );
    const first = await app.sync([hook("PreSync", task("migrate")), MAIN, configMap("old")], { client });
    expect(new Set(Object.values(actionsOf(first)))).toEqual(new Set(["created"]));
    expect(await app.get(LOCK)).toBeUndefined();

    const second = await app.sync([MAIN], { client, prune: true });
    expect(actionsOf(second)).toEqual({
      "ConfigMap/main": "unchanged",
      "ConfigMap/old": "deleted",
      "Pod/migrate": "deleted",
    });
    expect(await app.status()).toMatchObject({ outcome: "succeeded", revision: 2, size: 1 });
    expect(faults).toEqual([]);
  });
});
