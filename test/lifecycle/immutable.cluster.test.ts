import { describe, expect } from "vitest";
import { service } from "../support/admission.ts";
import { actionsOf, test, writesOf } from "../support/app.ts";
import { claim, configMap, deployment, job, storageClass, widgetDefinition } from "../support/objects.ts";
import { diffOf, frozen, refusal, statefulSet, uidOf, withOptions } from "./life.ts";

function selecting(labels: object) {
  const { template } = deployment("web").spec;
  return deployment("web", {}, { selector: { matchLabels: labels }, template: { ...template, metadata: { labels } } });
}

const containing = (text: string) => expect.stringContaining(text);

describe.concurrent("an immutable field", () => {
  test.for([
    ["spec.selector", selecting({ app: "web" }), selecting({ app: "shop" })],
    ["spec.volumeClaimTemplates", statefulSet("db", "1Gi"), statefulSet("db", "2Gi", { replicas: 2 })],
    ["spec.template", job("seed"), job("seed", { tag: "v2" })],
    ["data", frozen("fixed", { a: "1" }), frozen("fixed", { a: "2" })],
    [
      "spec.accessModes",
      claim("data"),
      { ...claim("data"), spec: { ...claim("data").spec, accessModes: ["ReadWriteMany"] } },
    ],
    ["spec.clusterIPs[0]", service("web"), service("web", { clusterIP: "None" })],
  ])("%s is refused by name before any write, and recreated on request", async ([field, first, second], { app }) => {
    const { proxy, client } = await app.proxied();
    const id = `${first.kind}/${first.metadata.name}`;
    await app.sync([first]);
    const uid = await uidOf(app, id);
    const objects = [configMap("new"), second];

    const error = await refusal(app.trySync(objects, { client }));
    expect(error).toMatchObject({
      code: "refused",
      message: containing(`has a change to ${field}, which is immutable`),
    });
    expect(error.message).toContain("--recreate");
    expect(writesOf(proxy)).toEqual([]);

    expect(actionsOf(await app.sync(objects, { recreate: true }))).toEqual({
      "ConfigMap/new": "created",
      [id]: "recreated",
    });
    expect(await uidOf(app, id)).not.toBe(uid);
    expect(await diffOf(app, objects)).toEqual([]);
  });
});

describe.concurrent("recreation", () => {
  test("of a bound claim needs pruneProtected too", async ({ app }) => {
    await app.create(storageClass(app.namespace, { volumeBindingMode: "Immediate" }));
    await app.sync([claim("data", app.namespace)]);
    const moved = [claim("data", "standard")];
    expect((await refusal(app.trySync(moved, { recreate: true }))).message).toContain("--prune-protected");
    const result = await app.sync(moved, { recreate: true, pruneProtected: true });
    expect(actionsOf(result)).toEqual({ "PersistentVolumeClaim/data": "recreated" });
  });

  test.for(["Prune=false", "Delete=false"])("is forbidden by %s", async (option, { app }) => {
    await app.sync([withOptions(option, frozen("fixed", { a: "1" }))]);
    const run = app.trySync([withOptions(option, frozen("fixed", { a: "2" }))], {
      recreate: true,
      pruneProtected: true,
    });
    expect((await refusal(run)).message).toContain("it may not be deleted, as its sync options say");
  });

  test("is never done to a CRD", async ({ app }) => {
    const definition = widgetDefinition(app.group);
    await app.sync([definition]);
    const changed = { ...definition, spec: { ...definition.spec, scope: "Cluster" } };
    const { message } = await refusal(app.trySync([changed], { recreate: true, pruneProtected: true }));
    expect(message).toMatch(/spec\.scope[\s\S]*would delete all that it holds/);
  });

  test("deletes nothing that could not be made again", async ({ app }) => {
    await app.sync([frozen("fixed", { a: "1" })]);
    const error = await refusal(app.trySync([frozen("fixed", { "not a key": "2" })], { recreate: true }));
    expect(error).toMatchObject({ code: "refused", message: containing("not a key") });
    expect((await app.get("ConfigMap/fixed")).data).toEqual({ a: "1" });
  });

  test.for([
    ["Deployment", deployment("web", {}, { replicas: 0 }), "strategy", "Recreate"],
    ["StatefulSet", statefulSet("web", "1Gi", { replicas: 0 }), "updateStrategy", "OnDelete"],
  ])("is not needed for a %s to drop the default strategy", async ([kind, first, key, type], { app }) => {
    await app.sync([first]);
    const objects = [{ ...first, spec: { ...first.spec, [key]: { type } } }];
    expect((await diffOf(app, objects)).map(({ after }) => after.spec[key])).toEqual([{ type }]);
    expect(actionsOf(await app.sync(objects))).toEqual({ [`${kind}/web`]: "updated" });
    expect((await app.get(`${kind}/web`)).spec[key]).toEqual({ type });
  });

  test("leaves an object that a later prune still knows as its own", async ({ app }) => {
    await app.sync([configMap("main"), frozen("fixed", { a: "1" })]);
    await app.sync([configMap("main"), frozen("fixed", { a: "2" })], { recreate: true });
    expect(actionsOf(await app.sync([configMap("main")], { prune: true }))["ConfigMap/fixed"]).toBe("deleted");
  });
});
