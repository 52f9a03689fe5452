import { describe, expect } from "vitest";
import { manifestsOf, parseManifests } from "../../src/index.ts";
import { type TestApp, test, writesOf } from "../support/app.ts";
import {
  account,
  annotated,
  configMap,
  deployment,
  hook,
  inWave,
  mounting,
  namespace,
  object,
  rules,
  secret,
  task,
  widget,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";

const FINE = configMap("fine");

async function expectRefusal(app: TestApp, objects: object[], code: string, text: string, { as, ...options } = {}) {
  const { proxy, client } = await app.proxied({ as });
  const refused = app.trySync(objects, { client, ...options });
  await expect(refused).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
  expect(writesOf(proxy)).toEqual([]);
}

describe.concurrent("bad input writes nothing, not even the lock", () => {
  test("a duplicate is named with both of its places", async ({ app }) => {
    const yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: twin\n";
    const manifests = [
      ...parseManifests(yaml, "a.yaml"),
      ...parseManifests(`${yaml}  namespace: ${app.namespace}`, "b.yaml"),
    ];
    await expectRefusal(app, [], "input", "b.yaml:1: ConfigMap/twin is already declared at a.yaml:1", { manifests });
  });

  test.for([
    ["argocd.argoproj.io/sync-wave", "first"],
    ["argocd.argoproj.io/hook", "Presync"],
    ["fairlead.dev/grace", "soon"],
    ["fairlead.dev/skip-await", "maybe"],
  ])("%s: %s is named with its line", async ([name, value], { app }) => {
    const yaml = `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: bad\n  annotations:\n    ${name}: ${value}\n`;
    const manifests = [...manifestsOf([FINE]), ...parseManifests(yaml, "bad.yaml")];
    await expectRefusal(app, [], "input", `bad.yaml:6: ConfigMap/bad: `, { manifests });
  });

  test("an unknown delete policy", async ({ app }) => {
    await expectRefusal(app, [FINE, hook("PreSync", configMap("bad"), "Always")], "input", "hook-delete-policy");
  });

  test("generateName on what is no hook", async ({ app }) => {
    await expectRefusal(app, [withMetadata({ name: undefined, generateName: "a-" }, FINE)], "input", "generateName");
  });

  test("no objects at all", async ({ app }) => {
    await app.sync([FINE]);
    await expectRefusal(app, [], "input", "--allow-empty", { prune: true });
  });

  test("the namespace is not created either", async ({ app }) => {
    const options = { namespace: `${app.namespace}-new`, createNamespace: true };
    await expectRefusal(app, [FINE, FINE], "input", "already declared", options);
  });
});

describe.concurrent("a refused plan writes nothing, not even the lock", () => {
  test("a namespace that does not exist", async ({ app }) => {
    await expectRefusal(app, [FINE], "refused", "--create-namespace", { namespace: `${app.namespace}-absent` });
  });

  test("an API version that is no longer served", async ({ app }) => {
    await expectRefusal(
      app,
      [FINE, object("batch/v1beta1", "CronJob", "old")],
      "refused",
      "It serves batch/v1 CronJob",
    );
  });

  test("an object with the name of the app's record", async ({ app }) => {
    await expectRefusal(app, [secret("fairlead.shop")], "refused", "own record");
  });

  test("a prerequisite in a later wave, under strict order", async ({ app }) => {
    const objects = [deployment("web", mounting({ configMap: { name: "fine" } })), inWave(1, FINE)];
    await expectRefusal(app, objects, "refused", "ConfigMap/fine", { strictOrder: true });
  });
});

describe.concurrent("a failed dry run writes nothing, not even the lock", () => {
  const CHANGED = configMap("fine", { changed: "yes" });

  test.for([
    ["an invalid value", deployment("web", {}, { replicas: -1 }), "spec.replicas"],
    ["an unknown field", deployment("web", {}, { replica: 2 }), "replica"],
    ["a value of the wrong type", configMap("bad", { port: 80 }), "port"],
    ["an invalid hook", hook("PostSync", configMap("Not_A_Name")), "Not_A_Name"],
  ])("%s in a later wave", async ([, bad, text], { app }) => {
    await app.sync([FINE]);
    await expectRefusal(app, [CHANGED, inWave(1, bad)], "refused", text);
  });

  test("a change to an immutable field", async ({ app }) => {
    const frozen = (value: string) => inWave(1, { ...configMap("frozen", { value }), immutable: true });
    await app.sync([FINE, frozen("old")]);
    await expectRefusal(app, [CHANGED, frozen("new")], "refused", "immutable");
  });

  test("a kind that the user may read and not write", async ({ app }) => {
    const own = rules(["*"], ["configmaps", "secrets", "leases.coordination.k8s.io"]);
    const as = await app.user([...own, ...rules(["get"], ["deployments.apps"])]);
    await app.sync([FINE]);
    await expectRefusal(app, [CHANGED, inWave(1, deployment("web"))], "denied", 'create deployments.apps "web"', {
      as,
    });
  });
});

describe.concurrent("a dry run's rejection is not final when this sync brings", () => {
  test("the object's namespace", async ({ app }) => {
    const other = `${app.namespace}-other`;
    await app.sync([FINE]);
    await app.sync([FINE, namespace(other), withMetadata({ namespace: other }, configMap("new"))]);
    expect(await app.get("ConfigMap/new", other)).toBeDefined();
  });

  test("the pod's account", async ({ app }) => {
    await app.sync([FINE]);
    await app.sync([FINE, account("runner"), hook("PostSync", task("smoke", { serviceAccountName: "runner" }))]);
    expect(await app.get("Pod/smoke")).toMatchObject({ status: { phase: "Succeeded" } });
  });

  test("the schema that has the new field", async ({ app }) => {
    const withField = (field: string) => {
      const spec = { type: "object", properties: { [field]: { type: "string" } } };
      const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
      return [widgetDefinition(app.group, { schema }), widget(app.group, "one", { [field]: "set" })];
    };
    await app.sync(withField("old"));
    await app.sync(withField("new"));
    expect((await app.get(`widgets.${app.group}/one`)).spec).toEqual({ new: "set" });
  });
});

test.concurrent("a plan writes nothing, where the sync that follows does", async ({ app }) => {
  const { proxy, client } = await app.proxied();
  await app.sync([FINE, configMap("old")]);
  const objects = [annotated({ changed: "yes" }, FINE)];
  const { name, namespace } = app;
  const plan = await client.plan({ name, namespace, manifests: manifestsOf(objects), prune: true });
  expect(writesOf(proxy)).toEqual([]);

  await app.sync(objects, { client, prune: true });
  expect(app.events[0].plan).toEqual(plan);
  expect(writesOf(proxy)).toEqual(
    expect.arrayContaining(["POST leases", "PATCH configmaps/fine", "DELETE configmaps/old"]),
  );
});
