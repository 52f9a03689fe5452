import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { actionsOf, eventually, test } from "../support/app.ts";
import * as make from "../support/objects.ts";

const { configMap, deployment, GATED, hook, object, secret } = make;

function diffOf(app, objects, options = {}) {
  return app.client.diff({ name: app.name, namespace: app.namespace, manifests: manifestsOf(objects), ...options });
}

async function editByHand(app, id, patch) {
  const [kind, name] = id.split("/");
  const api = (await app.admin.readCatalog()).findByName(kind);
  await app.admin.patch({ api, namespace: app.namespace, name }, "merge", patch, { fieldManager: "kubectl-patch" });
}

describe.concurrent("an edit by hand", () => {
  test("does not keep a key that then leaves the manifest, and keeps one that was never in it", async ({ app }) => {
    await app.sync([configMap("settings", { a: "1", b: "2" })]);
    await editByHand(app, "ConfigMap/settings", { data: { b: "edited", c: "added" } });
    const next = [configMap("settings", { a: "1" })];
    expect((await diffOf(app, next))[0].after.data).toEqual({ a: "1", c: "added" });
    await app.sync(next);
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1", c: "added" });
  });

  test("that clashes with the manifest shows in the diff, and is undone", async ({ app }) => {
    const service = [object("v1", "Service", "web", { spec: { ports: [{ name: "http", port: 80 }] } })];
    await app.sync(service);
    await editByHand(app, "Service/web", { spec: { ports: [{ name: "http", port: 81 }] } });
    expect((await diffOf(app, service))[0].after.spec.ports).toMatchObject([{ port: 80 }]);
    await app.sync(service);
    expect((await app.get("Service/web")).spec.ports).toMatchObject([{ port: 80 }]);
    expect(await diffOf(app, service)).toEqual([]);
  });

  test("shows as lost where the object is recreated", async ({ app }) => {
    await app.sync([secret("db", { a: "1" })]);
    await editByHand(app, "Secret/db", { stringData: { hand: "2" } });
    const [{ action, after }] = await diffOf(app, [{ ...secret("db", { a: "1" }), type: "example.com/x" }], {
      recreate: true,
      pruneProtected: true,
    });
    expect([action, after.metadata.name, Object.keys(after.data)]).toEqual(["recreate", "db", ["a"]]);
  });
});

describe.concurrent("a diff", () => {
  test("shows new values in a Secret that is a hook", async ({ app }) => {
    const key = (value) => [hook("PreSync", secret("key", { value })), configMap("main")];
    await app.sync(key("first"));
    expect(await diffOf(app, key("first"))).toEqual([]);
    expect(await diffOf(app, key("second"))).toMatchObject([{ after: { data: { value: "*** (after)" } } }]);
  });

  test("shows a change to the namespace's metadata", async ({ app }) => {
    const options = { managedNamespaceMetadata: { labels: { team: "a" } } };
    await app.sync([configMap("main")]);
    expect(await diffOf(app, [configMap("main")], options)).toMatchObject([{ ref: { kind: "Namespace" } }]);
    await app.sync([configMap("main")], options);
    expect(await diffOf(app, [configMap("main")], options)).toEqual([]);
  });

  test("hides another tool's copy of a Secret, and shows a stringData key of its own going", async ({ app }) => {
    const annotations = { "example.com/original": '{"stringData":{"old":"hunter2"}}' };
    const theirs = make.withMetadata(
      { namespace: app.namespace, annotations },
      secret("db", { old: "hunter2", kept: "x" }),
    );
    await app.admin.apply((await app.admin.readCatalog()).findByName("Secret"), theirs, {
      fieldManager: "argocd-controller",
    });
    const differences = await diffOf(app, [secret("db", { kept: "x" })]);
    expect(JSON.stringify(differences)).not.toContain("hunter2");
    expect(Object.keys(differences[0].after.data)).toEqual(["kept"]);
    await app.sync([secret("db", { kept: "x" })]);
    expect(Object.keys((await app.get("Secret/db")).data)).toEqual(["kept"]);
  });
});

describe.concurrent("nothing is lost", () => {
  const database = (serviceName) => {
    const { spec } = make.claim("data");
    const storage = {
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec }],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
    };
    return { ...deployment("db", {}, { serviceName, ...storage }), kind: "StatefulSet" };
  };

  test.for([
    ["recreated", [database("new")], { recreate: true }],
    ["pruned", [], { prune: true }],
  ])("when a StatefulSet that owns its claims is %s", async ([, next, options], { app }) => {
    const id = "PersistentVolumeClaim/data-db-0";
    await app.sync([configMap("main"), database("old")]);
    await eventually(async () => expect((await app.get(id)).metadata.ownerReferences).toHaveLength(1));
    const { uid } = (await app.get(id)).metadata;
    await app.sync([configMap("main"), ...next], options);
    const { metadata } = await app.get(id);
    expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
  });

  test("when a rollback follows a revision that took an object over", async ({ app }) => {
    await app.sync([configMap("main")]);
    await app.create(secret("by-hand", { key: "precious" }));
    const bad = [
      configMap("main"),
      secret("by-hand"),
      configMap("new"),
      make.inWave(1, make.task("boom", { tag: "crash" })),
    ];
    const { rollback } = await app.trySync(bad, { rollbackOnFailure: true });
    expect(actionsOf(rollback)).toMatchObject({ "Secret/by-hand": "kept", "ConfigMap/new": "deleted" });
  });

  test("when a rollback is run again after it was cut short", async ({ app }) => {
    const revision = (mode, options) => [configMap("main", { mode }), hook("PreSync", make.task("wait", options))];
    const first = app.sync(revision("good", GATED));
    await app.release("wait");
    await first;
    await app.sync(revision("bad", {}));
    const given = { name: app.name, namespace: app.namespace };
    expect((await app.client.rollback({ ...given, timeout: 6000 })).outcome).toBe("timed-out");
    await app.client.rollback({ ...given, skipHooks: true });
    expect((await app.get("ConfigMap/main")).data.mode).toBe("good");
  });

  test("when a declared CronJob still reads a Secret that left", async ({ app }) => {
    const { spec } = make.job("nightly", { container: { envFrom: [{ secretRef: { name: "db" } }] } });
    const cron = object("batch/v1", "CronJob", "nightly", { spec: { schedule: "0 0 1 1 *", jobTemplate: { spec } } });
    await app.sync([cron, secret("db")]);
    expect(actionsOf(await app.sync([cron], { prune: true }))["Secret/db"]).toBe("kept");
  });

  test("when a delete is repeated on a namespace that holds a kept object", async ({ app }) => {
    const kept = make.annotated({ "argocd.argoproj.io/sync-options": "delete=False" }, secret("db"));
    await app.sync([make.namespace(app.namespace), kept]);
    for (const _ of [1, 2]) {
      expect(Object.values(actionsOf(await app.delete({ pruneProtected: true })))).toEqual(["kept", "kept"]);
    }
  });
});
