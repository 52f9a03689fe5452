import { describe, expect } from "vitest";
import { actionsOf, type TestApp, test, writesOf } from "../support/app.ts";
import { configMap, deployment, hook, rules, secret, task } from "../support/objects.ts";
import { LOCK, RECORD } from "../support/record.ts";
import { changesOf, frozen, refusal } from "./life.ts";

const WRITE = ["get", "create", "patch"];
const ALL = [...WRITE, "update", "delete"];
const ON_RECORD = rules(ALL, ["secrets", "leases.coordination.k8s.io"], ["fairlead.shop"]);
const MAIN = configMap("main");

async function limitedTo(app: TestApp, granted: object[]) {
  return app.proxied({ as: await app.user(granted) });
}

describe.concurrent("rights on named objects only", () => {
  test("are enough for an app's whole life", async ({ app }) => {
    const verbs = [...WRITE, "delete"];
    const { client } = await limitedTo(app, [
      ...ON_RECORD,
      ...rules(verbs, ["configmaps"], ["main", "old"]),
      ...rules(verbs, ["deployments.apps"], ["web"]),
      ...rules(verbs, ["pods"], ["migrate"]),
    ]);
    app.client = client;
    const migrate = hook("PreSync", task("migrate"));
    await app.sync([migrate, MAIN, configMap("old"), deployment("web")]);
    const next = [migrate, MAIN, deployment("web", { tag: "v2" })];
    expect(await changesOf(app, next, { prune: true })).toEqual(["prune ConfigMap/old", "update Deployment/web"]);
    expect(actionsOf(await app.sync(next, { prune: true }))).toMatchObject({
      "Deployment/web": "updated",
      "ConfigMap/old": "deleted",
    });
    const back = await client.rollback({ name: app.name, namespace: app.namespace, settle: 0, skipHooks: true });
    expect(back).toMatchObject({ outcome: "succeeded", revision: 3 });
    expect((await app.delete())?.outcome).toBe("succeeded");
    for (const id of ["Deployment/web", "ConfigMap/main", RECORD, LOCK]) expect(await app.get(id), id).toBeUndefined();
  });

  test("are enough to recreate an object", async ({ app }) => {
    const { client } = await limitedTo(app, [...ON_RECORD, ...rules(ALL, ["configmaps"], ["fixed"])]);
    await app.sync([frozen("fixed", { a: "1" })], { client });
    expect(actionsOf(await app.sync([frozen("fixed", { a: "2" })], { client, recreate: true }))).toEqual({
      "ConfigMap/fixed": "recreated",
    });
    const invalid = app.trySync([frozen("fixed", { "not a key": "3" })], { client, recreate: true });
    expect(await refusal(invalid)).toMatchObject({ code: "refused" });
  });

  test("need not include writing what does not change", async ({ app }) => {
    const { client } = await limitedTo(app, [...ON_RECORD, ...rules(["get"], ["configmaps"], ["main"])]);
    await app.sync([MAIN]);
    expect(actionsOf(await app.sync([MAIN], { client }))).toEqual({ "ConfigMap/main": "unchanged" });
  });
});

describe.concurrent("a missing right is named before any write", () => {
  async function expectDenied(app: TestApp, granted: object[], right: string, run: (client) => Promise<unknown>) {
    const { proxy, client } = await limitedTo(app, granted);
    expect(await refusal(run(client))).toMatchObject({
      code: "denied",
      message: expect.stringContaining(`cannot ${right}`),
    });
    expect(writesOf(proxy)).toEqual([]);
  }
  const NO_DELETE = [...ON_RECORD, ...rules(WRITE, ["configmaps", "pods"])];

  test("on a first install", async ({ app }) => {
    const granted = [...NO_DELETE, ...rules(["get", "patch"], ["deployments.apps"])];
    const right = `create deployments.apps "web" in the namespace ${app.namespace}`;
    await expectDenied(app, granted, right, (client) => app.trySync([MAIN, deployment("web")], { client }));
  });

  test("for an object beside the named ones", async ({ app }) => {
    const granted = [...NO_DELETE, ...rules(["get"], ["secrets"])];
    await expectDenied(app, granted, 'patch secrets "db"', (client) => app.trySync([MAIN, secret("db")], { client }));
  });

  test("for a prune", async ({ app }) => {
    await app.sync([MAIN, configMap("old")]);
    await expectDenied(app, NO_DELETE, 'delete configmaps "old"', (client) =>
      app.trySync([MAIN, configMap("new")], { client, prune: true }),
    );
  });

  test("for a prune that has been confirmed", async ({ app }) => {
    const options = { prune: true, confirmDeletion: true, syncOptions: ["Prune=confirm"] };
    await app.sync([MAIN, configMap("old")]);
    await expectDenied(app, NO_DELETE, 'delete configmaps "old"', (client) =>
      app.trySync([MAIN], { client, ...options }),
    );
  });

  test("for a hook that must be replaced", async ({ app }) => {
    const objects = [MAIN, hook("PostSync", task("smoke"))];
    await app.sync(objects);
    await expectDenied(app, NO_DELETE, 'delete pods "smoke"', (client) => app.trySync(objects, { client }));
  });

  test("for a delete", async ({ app }) => {
    await app.sync([MAIN]);
    await expectDenied(app, NO_DELETE, 'delete configmaps "main"', (client) => app.delete({ client }));
  });

  test("for the record, which a run must be able to finish", async ({ app }) => {
    const granted = [...rules(WRITE, ["configmaps", "secrets"]), ...rules(ALL, ["leases.coordination.k8s.io"])];
    await expectDenied(app, granted, 'update secrets "fairlead.shop"', (client) => app.trySync([MAIN], { client }));
  });
});
