/** Manifests that `kubectl apply` deploys, and that a server-side apply alone refuses or gets wrong. */
import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { actionsOf, type TestApp, test } from "../support/app.ts";
import {
  annotated,
  configMap,
  deployment,
  grant,
  hook,
  job,
  object,
  rules,
  secret,
  widget,
  widgetDefinition,
} from "../support/objects.ts";

const podOf = async (app: TestApp) => (await app.get("Deployment/web")).spec.template.spec;
const diff = (app: TestApp, objects: object[]) =>
  app.client.diff({ name: app.name, namespace: app.namespace, manifests: manifestsOf(objects) });

function definition(group: string, properties: object) {
  const spec = { type: "object", properties };
  return widgetDefinition(group, { schema: { openAPIV3Schema: { type: "object", properties: { spec } } } });
}

describe.concurrent("a null", () => {
  test("in a built-in kind is not set", async ({ app }) => {
    const resources = { requests: { memory: "64Mi" }, limits: { memory: null } };
    const container = { resources, ports: [{ containerPort: 80, protocol: null }], env: null };
    const objects = [
      deployment("web", { container, nodeSelector: { disk: null }, imagePullSecrets: [null] }),
      configMap("blank", { key: null }),
    ];
    await app.sync(objects);
    const pod = await podOf(app);
    expect([pod.containers[0].resources, pod.nodeSelector]).toEqual([{ requests: { memory: "64Mi" } }, undefined]);
    expect((await app.get("ConfigMap/blank")).data).toEqual({ key: "" });
    expect(await diff(app, objects)).toEqual([]);
  });

  test("in a custom resource stays only where its schema allows it", async ({ app }) => {
    const crd = definition(app.group, {
      size: { type: "integer" },
      values: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
    });
    for (const name of ["a", "b"]) {
      await app.sync([crd, widget(app.group, "one", { size: null, values: { [name]: null } })]);
      expect((await app.get(`widgets.${app.group}/one`)).spec).toEqual({ values: { [name]: null } });
    }
  });
});

describe.concurrent("items with one key", () => {
  const variable = (value: string) => ({ name: "VOICE", value });
  const port = (name: string) => ({ name, containerPort: 80, protocol: "TCP" });

  test.for([
    ["env", [variable("quiet"), variable("$(VOICE) and loud")]],
    ["ports", [port("http"), port("metrics")]],
  ])("in %s come, stay and go as declared", async ([field, items], { app }) => {
    const web = (some: unknown[], tag = "v1") => [deployment("web", { tag, container: { [field]: some } })];
    for (const [some, tag] of [[items], [items, "v2"], [items.slice(1)], [items], [[]]]) {
      await app.sync(web(some, tag));
      expect((await podOf(app)).containers[0][field] ?? []).toEqual(some);
      await app.patch("Deployment/web", { metadata: { labels: { other: tag ?? "none" } } });
      const { generation } = (await app.get("Deployment/web")).metadata;
      expect(await diff(app, web(some, tag))).toEqual([]);
      await app.sync(web(some, tag));
      expect((await app.get("Deployment/web")).metadata).toMatchObject({
        generation,
        labels: { other: tag ?? "none" },
      });
    }
  });

  test("run in a hook and in a Job", async ({ app }) => {
    const container = { env: [variable("a"), variable("b")] };
    const objects = [hook("PreSync", job("migrate", { container })), job("seed", { container })];
    await app.sync(objects);
    await app.patch("Job/seed", { metadata: { labels: { seen: "yes" } } });
    expect(actionsOf(await app.sync(objects))).toMatchObject({ "Job/seed": "unchanged" });
  });
});

describe.concurrent("a custom resource", () => {
  test.for([
    ["a schema", { type: "object", properties: { open: { type: "boolean" } } }],
    ["none", { "x-kubernetes-preserve-unknown-fields": true }],
  ])("keeps an object that has lost its last field, with %s", async ([, vent], { app }) => {
    const crd = definition(app.group, { vent });
    await app.sync([crd, widget(app.group, "one", { vent: { open: true } })]);
    await app.sync([crd, widget(app.group, "one", { vent: {} })]);
    expect((await app.get(`widgets.${app.group}/one`)).spec).toEqual({ vent: {} });
  });

  test("moves to a version with a default, though its operator wrote at the old one", async ({ app }) => {
    const fields = { size: { type: "integer" }, old: { type: "string" } };
    const crd = definition(app.group, fields);
    await app.sync([crd, widget(app.group, "one", { size: 1, old: "yes" })]);
    await app.patch(`widgets.${app.group}/one`, { metadata: { labels: { seen: "yes" } } });
    const [second] = definition(app.group, { ...fields, mode: { type: "string", default: "safe" } }).spec.versions;
    const versions = [
      { ...crd.spec.versions[0], storage: false },
      { ...second, name: "v2" },
    ];
    for (const size of [2, 3]) {
      const moved = { ...widget(app.group, "one", { size }), apiVersion: `${app.group}/v2` };
      await app.sync([{ ...crd, spec: { ...crd.spec, versions } }, moved]);
      const live = await app.get(`widgets.${app.group}/one`);
      expect([live.spec.size, live.spec.old, live.metadata.labels.seen]).toEqual([size, undefined, "yes"]);
    }
  });
});

test.concurrent("what others wrote inside a field goes with it, where it could not stay alone", async ({ app }) => {
  const crd = widgetDefinition(app.group);
  const webhook = {
    conversionReviewVersions: ["v1"],
    clientConfig: { service: { name: "convert", namespace: "none" } },
  };
  await app.sync([{ ...crd, spec: { ...crd.spec, conversion: { strategy: "Webhook", webhook } } }]);
  const caBundle = btoa((await app.find("ConfigMap/kube-root-ca.crt")).data["ca.crt"]);
  const id = `CustomResourceDefinition/${crd.metadata.name}`;
  await app.patch(id, {
    metadata: { labels: { seen: "yes" } },
    spec: { conversion: { webhook: { clientConfig: { caBundle } } } },
  });
  await app.sync([crd]);
  const { spec, metadata } = await app.get(id);
  expect([spec.conversion, metadata.labels.seen]).toEqual([{ strategy: "None" }, "yes"]);
});

describe.concurrent("an immutable field", () => {
  const ruled = (group: string, rule: string, message: string) =>
    definition(group, { zone: { type: "string", "x-kubernetes-validations": [{ rule, message }] } });
  const forced = (group: string, zone: string) =>
    annotated({ "argocd.argoproj.io/sync-options": "Force=true" }, widget(group, "one", { zone }));

  test("is known whatever the server's words", async ({ app }) => {
    const crd = ruled(app.group, "self == oldSelf", "pick once");
    await app.sync([crd, widget(app.group, "one", { zone: "east" })]);
    await expect(app.trySync([crd, widget(app.group, "one", { zone: "west" })])).rejects.toThrow(
      /spec.zone, which is immutable/,
    );
    expect(actionsOf(await app.sync([crd, forced(app.group, "west")]))["Widget/one"]).toBe("recreated");
  });

  test("is not read into a message that only has the word", async ({ app }) => {
    const crd = ruled(app.group, "self != 'west'", "field is immutable");
    await app.sync([crd, widget(app.group, "one", { zone: "east" })]);
    const { message } = await app.trySync([crd, widget(app.group, "one", { zone: "west" })]).catch((error) => error);
    expect(message).toContain("correct the manifest");
    expect(message).not.toContain("--recreate");
  });

  test("does not cost the user who syncs their own binding", async ({ app }) => {
    const [role, binding] = grant("own", { kind: "Group", name: "system:authenticated" }, rules(["get"], ["pods"]));
    await app.sync([role, binding]);
    const viewing = { ...binding, roleRef: { ...binding.roleRef, kind: "ClusterRole", name: "view" } };
    await expect(app.trySync([role, viewing])).rejects.toThrow(/another name/);
  });

  test("does not cost a Secret the keys that others put there", async ({ app }) => {
    await app.sync([secret("db", { a: "1" })]);
    await app.patch("Secret/db", { stringData: { byHand: "2" } });
    const retyped = { ...secret("db", { a: "1" }), type: "example.com/other" };
    await expect(app.trySync([retyped], { recreate: true })).rejects.toThrow(/--prune-protected/);
  });

  test("of a binding makes it anew, so that the old right ends", async ({ app }) => {
    const [role, binding] = grant("team", { kind: "Group", name: "team" }, rules(["get"], ["pods"]));
    const viewing = object(binding.apiVersion, binding.kind, "team", {
      ...binding,
      roleRef: { ...binding.roleRef, kind: "ClusterRole", name: "view" },
    });
    await app.sync([role, binding]);
    expect(actionsOf(await app.sync([role, viewing]))["RoleBinding/team"]).toBe("recreated");
    expect((await app.get("RoleBinding/team")).roleRef.name).toBe("view");
  });
});
