import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { service, webhookOn } from "../support/admission.ts";
import { eventually, type TestApp, test, writesOf } from "../support/app.ts";
import {
  claim,
  configMap,
  deployment,
  hook,
  job,
  mounting,
  object,
  secret,
  task,
  withMetadata,
} from "../support/objects.ts";
import { RECORD } from "../support/record.ts";
import { changesOf, diffOf, editAs, frozen, statefulSet, withOptions } from "./life.ts";

/** With no record there is no shortcut, and every object is compared with its dry run. */
async function expectNoDifference(app: TestApp, objects: object[]) {
  expect(await diffOf(app, objects, { prune: true })).toEqual([]);
  await app.remove(RECORD);
  expect(await diffOf(app, objects, { prune: true })).toEqual([]);
}

describe.concurrent("there is no difference right after a sync", () => {
  const ports = [{ containerPort: 80 }];
  const env = [
    { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    { name: "E", value: "" },
  ];
  const resources = { requests: { cpu: 0.5, memory: "1024Mi" }, limits: { cpu: "1000m" } };

  test.for([
    ["defaults inside lists", [deployment("web", { container: { ports, env } }), service("web", { type: "NodePort" })]],
    ["quantities", [deployment("web", { container: { resources } }), claim("data", undefined, "1024Mi")]],
    ["claim templates", [statefulSet("db", "1024Mi")]],
    ["stringData", [secret("db", { password: "hunter2" })]],
    ["empty values", [withMetadata({ labels: {}, annotations: null }, deployment("web", { tolerations: [] }))]],
    ["hooks", [hook("PreSync", task("migrate"), "HookSucceeded"), configMap("settings")]],
  ])("with %s", async ([, objects], { app }) => {
    await app.sync(objects);
    await expectNoDifference(app, objects);
  });

  test("with replicas that an autoscaler has changed", async ({ app }) => {
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    const spec = { scaleTargetRef, minReplicas: 2, maxReplicas: 3 };
    const objects = [
      deployment("web", {}, { replicas: 1 }),
      object("autoscaling/v2", "HorizontalPodAutoscaler", "web", { spec }),
    ];
    await app.sync(objects);
    await app.patch("Deployment/web", { spec: { replicas: 3 } }, "scale");
    await expectNoDifference(app, objects);
  });

  test("with an injected CA bundle", async ({ app }) => {
    const declared = webhookOn(app, "podtemplates");
    declared.webhooks[0].clientConfig.caBundle = "Cg==";
    await app.sync([declared]);
    const id = `ValidatingWebhookConfiguration/${app.namespace}`;
    const { webhooks } = await app.get(id);
    webhooks[0].clientConfig.caBundle = btoa("injected");
    await app.patch(id, { webhooks });
    await expectNoDifference(app, [declared]);
  });

  test("with an aggregated role", async ({ app }) => {
    const role = (name, fields) => object("rbac.authorization.k8s.io/v1", "ClusterRole", name, fields);
    const labels = { [app.group]: "true" };
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    const objects = [
      role(app.namespace, { aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] }, rules: [] }),
      withMetadata({ labels }, role(`${app.namespace}-part`, { rules })),
    ];
    await app.sync(objects);
    await eventually(async () => expect((await app.get(`ClusterRole/${app.namespace}`)).rules).toEqual(rules));
    await expectNoDifference(app, objects);
  });
});

describe.concurrent("a diff", () => {
  test("shows an edit to the manifest and one made by hand, and writes nothing", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([configMap("a", { colour: "red" }), configMap("b", { colour: "red" }), configMap("c")]);
    await app.patch("ConfigMap/b", { data: { colour: "green" } });
    const manifests = manifestsOf([
      configMap("a", { colour: "blue" }),
      configMap("b", { colour: "red" }),
      configMap("c"),
    ]);
    const side = (name, colour) => withMetadata({ namespace: app.namespace }, configMap(name, { colour }));
    const differences = await client.diff({ name: app.name, namespace: app.namespace, manifests });
    expect(differences.map(({ action, before, after }) => [action, before, after])).toEqual([
      ["update", side("a", "red"), side("a", "blue")],
      ["update", side("b", "green"), side("b", "red")],
    ]);
    expect(writesOf(proxy)).toEqual([]);
  });

  test("shows a dropped key and a dropped field, which then leave", async ({ app }) => {
    await app.sync([configMap("a", { x: "1", y: "2" }), deployment("web", {}, { replicas: 0, minReadySeconds: 5 })]);
    const objects = [configMap("a", { x: "1" }), deployment("web", {}, { replicas: 0 })];
    const [map, web] = await diffOf(app, objects);
    expect([map.before.data, map.after.data]).toEqual([{ x: "1", y: "2" }, { x: "1" }]);
    expect([web.before.spec.minReadySeconds, web.after.spec.minReadySeconds]).toEqual([5, undefined]);
    await app.sync(objects);
    expect((await app.get("ConfigMap/a")).data).toEqual({ x: "1" });
    expect((await app.get("Deployment/web")).spec.minReadySeconds).toBeUndefined();
    expect(await diffOf(app, objects)).toEqual([]);
  });

  test("masks a Secret's values, and still shows which have changed", async ({ app }) => {
    await app.sync([
      secret("db", { same: "hunter1", changed: "hunter2", gone: "hunter3" }),
      secret("old", { a: "hunter4" }),
    ]);
    const objects = [secret("db", { same: "hunter1", changed: "hunter5" }), secret("new", { a: "hunter6" })];
    const differences = await diffOf(app, objects, { prune: true });
    expect(differences.map(({ before, after }) => [before?.data, after?.data])).toEqual([
      [
        { same: "***", changed: "*** (before)", gone: "***" },
        { same: "***", changed: "*** (after)" },
      ],
      [undefined, { a: "***" }],
      [{ a: "***" }, undefined],
    ]);
    expect(JSON.stringify(differences)).not.toMatch(/hunter|aHVudGVy/);
  });

  test("shows creates, recreations and the prunes that the guards allow", async ({ app }) => {
    const web = deployment("web", mounting({ configMap: { name: "used" } }));
    const pruneCandidates = [configMap("old"), configMap("used"), withOptions("Prune=false", configMap("kept"))];
    await app.sync([frozen("fixed", { a: "1" }), web, ...pruneCandidates]);
    const objects = [frozen("fixed", { a: "2" }), web, configMap("new")];
    expect(await changesOf(app, objects, { recreate: true })).toEqual([
      "create ConfigMap/new",
      "recreate ConfigMap/fixed",
    ]);
    expect(await changesOf(app, objects, { recreate: true, prune: true })).toEqual([
      "create ConfigMap/new",
      "prune ConfigMap/old",
      "recreate ConfigMap/fixed",
    ]);
  });

  test("of a recreation shows only what the new object would change", async ({ app }) => {
    await app.sync([frozen("fixed", { a: "1", dropped: "1" })]);
    const [{ after }] = await diffOf(app, [frozen("fixed", { a: "1" })], { recreate: true });
    expect(after.data).toEqual({ a: "1" });
  });

  test("of a recreation keeps the defaults that the new object will get too", async ({ app }) => {
    const seed = (tag) => job("seed", { tag, container: { ports: [{ containerPort: 80 }], args: [tag] } });
    await app.sync([seed("v1")]);
    const [{ before, after }] = await diffOf(app, [seed("v2")], { recreate: true });
    const [container] = before.spec.template.spec.containers;
    expect(after.spec.template.spec).toEqual({
      ...before.spec.template.spec,
      containers: [{ ...container, image: "sandbox.invalid/seed:v2", args: ["v2"] }],
    });
  });

  test("of a first install into a namespace that is yet to be made is all creates", async ({ app }) => {
    const options = { namespace: `${app.namespace}-new`, createNamespace: true };
    expect(await changesOf(app, [configMap("a")], options)).toEqual(["create ConfigMap/a"]);
    expect(await app.get(`Namespace/${options.namespace}`)).toBeUndefined();
  });
});

describe.concurrent("ignoreDifferences", () => {
  const settings = (other: string) => configMap("settings", { tuned: "declared", other });

  test.for([
    { jsonPointers: ["/data/tuned"] },
    { jqPathExpressions: [".data.tuned"] },
    { managedFieldsManagers: ["tuner"] },
  ])("%j hides a field, which a sync resets unless it is told to respect that", async (rule, { app }) => {
    const ignoreDifferences = [{ kind: "ConfigMap", ...rule }];
    const respectful = { ignoreDifferences, syncOptions: ["RespectIgnoreDifferences=true"] };
    const data = async () => (await app.get("ConfigMap/settings")).data;
    await app.sync([settings("1")], respectful);
    expect(await data()).toEqual({ tuned: "declared", other: "1" });

    await editAs(app, "tuner", "ConfigMap/settings", { data: { tuned: "live" } });
    expect(await changesOf(app, [settings("1")])).toEqual(["update ConfigMap/settings"]);
    expect(await changesOf(app, [settings("1")], { ignoreDifferences })).toEqual([]);
    expect(await changesOf(app, [settings("2")], { ignoreDifferences })).toEqual(["update ConfigMap/settings"]);

    await app.sync([settings("2")], respectful);
    expect(await data()).toEqual({ tuned: "live", other: "2" });
    await app.sync([settings("2")], { ignoreDifferences });
    expect(await data()).toEqual({ tuned: "declared", other: "2" });
  });
});

test.concurrent("an ignore rule that computes a value is blamed, and not the manifest", async ({ app }) => {
  await app.sync([configMap("settings", { colour: "red" })]);
  const { name, namespace, client } = app;
  const manifests = manifestsOf([configMap("settings", { colour: "blue" })]);
  const ignoreDifferences = [{ kind: "ConfigMap", jqPathExpressions: ["1+1"] }];
  await expect(client.diff({ name, namespace, manifests, ignoreDifferences })).rejects.toMatchObject({
    code: "input",
    message: expect.stringMatching(/^ignoreDifferences for ConfigMap: the expression '1\+1'/),
  });
});
