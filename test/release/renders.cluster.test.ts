import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { render } from "../../src/index.ts";
import { actionsOf } from "../support/app.ts";
import { configMap, deployment, object, rules, secret, task, widget, widgetDefinition } from "../support/objects.ts";
import { findProgram, putOnPath } from "../support/programs.ts";
import { helmHook, KEPT, RANDOM, test, when } from "./charts.ts";

await putOnPath("kustomize");

const CLOCK = configMap("clock", { now: "{{ now | unixEpoch }}" });
const SIZE = configMap("settings", { size: "{{ .Values.size }}" });
const FACTS = configMap("facts", { facts: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}" });
const lookingUp = (kind: string, name: string, ...path: string[]) =>
  configMap("seen", {
    value: `{{ dig \`${path.join("` `")}\` \`none\` (lookup \`v1\` \`${kind}\` .Release.Namespace \`${name}\`) }}`,
  });
const isUnchanged = (result) => Object.values(actionsOf(result)).every((action) => action === "unchanged");

test.concurrent("the same input draws nothing anew, however it is written", async ({ app, chart }) => {
  await chart.write([RANDOM, KEPT, CLOCK, SIZE]);
  await chart.sync({ size: 1, other: 2 });
  const { name, namespace } = app;
  expect(await app.client.diff({ name, namespace, manifests: await chart.render({ size: 1, other: 2 }) })).toEqual([]);

  const parameters = [{ name: "size", value: "1" }];
  for (const helm of [{ values: "# a comment\r\nother: 2\r\nsize: 1\r\n" }, { values: "other: 2", parameters }]) {
    expect(await chart.sync(undefined, {}, { helm })).toSatisfy(isUnchanged);
  }
  expect(await chart.helmHistory()).toEqual(["1 deployed"]);
});

test.concurrent("a file that Helm ignores is no input", async ({ chart }) => {
  await chart.write([RANDOM], { ".helmignore": "todo.txt" });
  await chart.sync();
  await chart.write([RANDOM], { "todo.txt": "more" });
  expect(await chart.sync()).toSatisfy(isUnchanged);
});

test.concurrent("a value's type is input, although Helm stores both alike", async ({ chart }) => {
  await chart.write([SIZE]);
  await chart.sync({ size: 12345678 });
  expect(await chart.data("ConfigMap/settings")).toEqual({ size: "1.2345678e+07" });
  await chart.sync(undefined, {}, { helm: { parameters: [{ name: "size", value: "12345678" }] } });
  expect(await chart.data("ConfigMap/settings")).toEqual({ size: "12345678" });
});

test.concurrent("a subchart is input", async ({ chart }) => {
  const subchart = (key: string) => ({
    "charts/db/Chart.yaml": { apiVersion: "v2", name: "db", version: "1.0.0" },
    "charts/db/templates/db.yaml": configMap("db", { key }),
  });
  await chart.write([SIZE], subchart("a"));
  await chart.sync();
  await chart.write([SIZE], subchart("b"));
  await chart.sync();
  expect(await chart.data("ConfigMap/db")).toEqual({ key: "b" });
});

test.concurrent("only a CRD that the chart asks about renders it anew", async ({ app, chart }) => {
  const certificate = secret("tls", { crt: "{{ (genCA `ca` 1).Cert | b64enc }}" });
  await chart.write([
    RANDOM,
    CLOCK,
    certificate,
    when(`.Capabilities.APIVersions.Has "${app.group}/v1/Widget"`, widget(app.group, "one")),
  ]);
  await chart.sync();
  await app.create(widgetDefinition(`other.${app.group}`));
  await app.list(`widgets.other.${app.group}`);
  expect(await chart.sync()).toSatisfy(isUnchanged);

  await app.create(widgetDefinition(app.group));
  await app.list(`widgets.${app.group}`);
  expect(actionsOf(await chart.sync())).toMatchObject({ "Widget/one": "created", "Secret/random": "updated" });
});

test.concurrent("a looked-up object is input, as far as the chart reads it", async ({ app, chart }) => {
  await chart.write([RANDOM, lookingUp("ConfigMap", "outside", "data", "value")]);
  await app.create(configMap("outside", { value: "one" }));
  await chart.sync();
  await app.patch("ConfigMap/outside", { metadata: { labels: { team: "a" } } });
  expect(await chart.sync()).toSatisfy(isUnchanged);
  await app.patch("ConfigMap/outside", { data: { value: "two" } });
  await chart.sync();
  expect(await chart.data("ConfigMap/seen")).toEqual({ value: "two" });
});

test.concurrent("a password that was changed by hand is kept, and one that was deleted comes back", async ({
  app,
  chart,
}) => {
  await chart.write([KEPT]);
  await chart.sync();
  const rotated = { password: btoa("rotated") };
  await app.patch("Secret/kept", { data: rotated });
  await chart.sync();
  expect(await chart.data("Secret/kept")).toEqual(rotated);
  await app.remove("Secret/kept");
  await chart.sync();
  expect(await chart.data("Secret/kept")).toEqual(rotated);
});

test.concurrent("a new draw is announced by key, in the plan, the diff and the sync", async ({ app, chart }) => {
  await chart.write([RANDOM, KEPT, SIZE]);
  await chart.sync({ size: 1 });
  const before = await chart.data("Secret/random");
  const message = "This replaces the value of token in Secret/random.";
  const order = { name: app.name, namespace: app.namespace, manifests: await chart.render({ size: 2 }) };
  expect((await app.client.plan(order)).hazards).toMatchObject([{ message, reason: "SecretReplaced" }]);
  const warnings: string[] = [];
  await (await app.connect({ onWarning: (text) => warnings.push(text) })).diff(order);
  expect(warnings).toEqual([message]);

  await chart.sync({ size: 1 }, {}, { rerender: true });
  expect(app.events.find(({ type }) => type === "started").plan.hazards).toMatchObject([{ message }]);
  expect(await chart.data("Secret/random")).not.toEqual(before);
});

test.concurrent("a patch is in the release, and draws nothing anew", async ({ chart }) => {
  await chart.write([RANDOM, SIZE]);
  await chart.sync({ size: 1 });
  const patches = [{ patch: JSON.stringify(configMap("settings", { size: "patched" })) }];
  const result = await chart.sync({ size: 1 }, {}, { patches });
  expect(actionsOf(result)).toEqual({ "Secret/random": "unchanged", "ConfigMap/settings": "updated" });
  expect(await chart.helm("get", "manifest", "shop")).toContain("size: patched");
  expect(await chart.sync({ size: 1 }, {}, { patches })).toSatisfy(isUnchanged);
});

test.concurrent("a render that another run has overtaken is made again", async ({ app, chart }) => {
  await chart.write([KEPT, SIZE, FACTS]);
  const late = await chart.render({ size: 2 });
  await chart.sync({ size: 1 });
  const password = await chart.data("Secret/kept");
  await expect(app.trySync([], { manifests: late.slice(0, 2) })).rejects.toMatchObject({ code: "locked" });
  await app.sync([], { manifests: late });
  expect(await chart.data("Secret/kept")).toEqual(password);
  expect(await chart.data("ConfigMap/facts")).toEqual({ facts: "2 true" });
});

test.concurrent("what was deployed without a release is upgraded, and keeps its random values", async ({
  app,
  chart,
}) => {
  await chart.write([RANDOM, KEPT, deployment("web")]);
  await app.sync((await chart.render({}, { capabilities: undefined })).map(({ object }) => object));
  const before = await app.list("Secret", "fairlead.dev/app");
  await chart.sync();
  expect((await app.list("Secret", "fairlead.dev/app")).map(({ data }) => data)).toEqual(
    before.map(({ data }) => data),
  );
  expect(await chart.helmHistory()).toEqual(["2 deployed"]);
});

test.concurrent.for([
  ["a workload of another tool's", deployment("web"), "2 true"],
  ["a Secret that was made by hand", secret("kept", { password: "by hand" }), "1 false"],
])("an install that finds %s", async ([, existing, facts], { app, chart }) => {
  await chart.write([KEPT, FACTS, deployment("web")]);
  await app.create(existing);
  await chart.sync();
  expect(await chart.data("ConfigMap/facts")).toEqual({ facts });
});

test.concurrent("a lookup has the user's rights, and its error shows no Secret", async ({ app, chart }) => {
  const elsewhere = configMap("seen", { count: "{{ len (lookup `v1` `Secret` `kube-system` `any`) }}" });
  await chart.write([elsewhere]);
  const client = await app.connect({ as: await app.user(rules(["*"], ["secrets", "configmaps"])) });
  await expect(chart.render({}, { client })).rejects.toMatchObject({
    code: "denied",
    message: expect.stringContaining("kube-system"),
  });

  await chart.sync();
  expect(await chart.data("ConfigMap/seen")).toEqual({ count: "0" });

  await app.create(secret("outside", { password: "hunter2-hunter2" }));
  await chart.write(["{{ fail ((lookup `v1` `Secret` .Release.Namespace `outside`).data.password | b64dec) }}"]);
  await expect(chart.render()).rejects.toThrow(/: \[redacted\]/);
});

test.concurrent.for(["helm", "helm3"] as const)(
  "with %s, a chart sees its CRDs before they are there",
  async (program, { app, chart }) => {
    chart.program = await findProgram(program);
    const asks = `{{ .Capabilities.APIVersions.Has \`${app.group}/v1/Widget\` }} {{ len (lookup \`${app.group}/v1\` \`Widget\` .Release.Namespace \`one\`) }}`;
    const dependencies = [{ name: "off", version: "1.0.0", condition: "off.enabled" }];
    await chart.write([configMap("seen", { asks }), widget(app.group, "two"), RANDOM], {
      "Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0", dependencies },
      "values.yaml": { off: { enabled: false } },
      "crds/widgets.yaml": widgetDefinition(app.group),
      "charts/off/Chart.yaml": { apiVersion: "v2", name: "off", version: "1.0.0" },
      "charts/off/crds/widgets.yaml": widgetDefinition(`off.${app.group}`),
    });
    const onWarning = (message: string) => expect.fail(message);
    const result = await chart.sync({}, {}, { onWarning });
    expect(result.objects.filter(({ ref }) => ref.kind === "CustomResourceDefinition")).toHaveLength(1);
    expect(await chart.data("ConfigMap/seen")).toEqual({ asks: "true 0" });
    expect(await chart.sync()).toSatisfy(isUnchanged);
  },
);

test.concurrent("an object may be of a kind that a template defines", async ({ app, chart }) => {
  await chart.write([widgetDefinition(app.group), object(`${app.group}/v1`, "Widget", "one"), RANDOM]);
  expect(actionsOf(await chart.sync())).toMatchObject({ "Widget/one": "created" });
  expect(await chart.sync()).toSatisfy(isUnchanged);
});

test.concurrent("a chart in a kustomization keeps its random values too", async ({ app, chart }) => {
  await chart.write([RANDOM, SIZE, secret("hash", { hash: "{{ htpasswd `user` .Values.password }}" })], {
    "values.yaml": {},
  });
  const sync = async (valuesInline: object) => {
    const kustomization = {
      helmGlobals: { chartHome: "." },
      helmCharts: [{ name: "chart", releaseName: "shop", valuesInline }],
    };
    await writeFile(join(chart.folder, "kustomization.yaml"), JSON.stringify(kustomization));
    const { name, namespace, client } = app;
    const context = { name, namespace, env: chart.env, kustomizeBuildOptions: ["--enable-helm"] };
    const { manifests } = await render(
      { path: chart.folder },
      { ...context, capabilities: () => client.capabilities() },
    );
    return app.sync([], { manifests });
  };
  await sync({ password: "one" });
  expect(await sync({ password: "one" })).toSatisfy(isUnchanged);
  expect(actionsOf(await sync({ password: "two" }))).toMatchObject({ "Secret/hash": "updated" });
  expect(await app.list("Secret", "owner=helm")).toEqual([]);
});

test.concurrent("after a rollback, the old input is the same input", async ({ app, chart }) => {
  await chart.write([RANDOM, FACTS, SIZE, lookingUp("Service", "outside", "spec", "type")]);
  await app.create(object("v1", "Service", "outside", { spec: { clusterIP: "None" } }));
  await chart.sync({ size: 1 });
  await chart.sync({ size: 2 });
  await chart.rollback();
  await app.patch("Service/outside", { metadata: { labels: { team: "a" } } });
  expect(await chart.sync({ size: 1 })).toSatisfy(isUnchanged);
});

test.concurrent("a return to the values that last succeeded keeps their random values", async ({ chart }) => {
  await chart.write([RANDOM, helmHook("pre-upgrade", task("check", { tag: "{{ .Values.tag }}" }))]);
  await chart.sync({ tag: "v1" });
  expect((await chart.trySync({ tag: "crash" })).outcome).toBe("failed");
  expect(actionsOf(await chart.sync({ tag: "v1" }))).toMatchObject({ "Secret/random": "unchanged" });
});

test.concurrent.for([
  ["only asks whether it is there", "{{ empty $found }}", "unchanged"],
  ["hashes it", "{{ htpasswd `user` $found.data.password }}", "updated"],
])("when someone else's Secret changes, and the chart %s", async ([, text, action], { app, chart }) => {
  await app.create(secret("outside", { password: "one" }));
  await chart.write([
    secret("seen", { text: `{{ $found := lookup \`v1\` \`Secret\` .Release.Namespace \`outside\` }}${text}` }),
    RANDOM,
  ]);
  await chart.sync();
  await app.patch("Secret/outside", { stringData: { password: "two" } });
  expect(actionsOf(await chart.sync())).toEqual({ "Secret/seen": action, "Secret/random": action });
});

test.concurrent("a damaged archive draws nothing anew unasked", async ({ app, chart }) => {
  await chart.write([RANDOM]);
  await chart.sync();
  await app.patch("Secret/fairlead.shop", { data: { archive: btoa("damaged") } });
  await expect(chart.render()).rejects.toThrow(/lost the chart's random values.*--rerender/);
  expect(actionsOf(await chart.sync(undefined, {}, { rerender: true }))).toEqual({ "Secret/random": "updated" });
});

test.concurrent("an upgrade brings back a deleted Secret with its password", async ({ app, chart }) => {
  const once = when(
    "not (lookup `v1` `Secret` .Release.Namespace `once`)",
    secret("once", { key: "{{ randAlphaNum 9 }}" }),
  );
  await chart.write([KEPT, SIZE, once]);
  await chart.sync({ size: 1 });
  const password = await chart.data("Secret/kept");
  await app.remove("Secret/once");
  expect(actionsOf(await chart.sync({ size: 2 }))).toMatchObject({ "Secret/once": "created" });
  await app.remove("Secret/kept");
  await chart.sync({ size: 3 });
  expect(await chart.data("Secret/kept")).toEqual(password);
});
