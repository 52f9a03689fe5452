import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { actionsOf, eventually, reportOn } from "../support/app.ts";
import { annotated, configMap, deployment, rules, secret, task, widgetDefinition } from "../support/objects.ts";
import { helmHook, KEPT, RANDOM, test, when } from "./charts.ts";

const SIZE = configMap("settings", { size: "{{ .Values.size }}", colour: "{{ .Values.colour }}" });
const EXTRA = when(".Values.extra", configMap("extra"));
const FIRST = "Secret/sh.helm.release.v1.shop.v1";

test.concurrent("a takeover of the same chart and values changes no value and restarts nothing", async ({
  app,
  chart,
}) => {
  // As with a checksum of the Secret, the pods differ between an install and an upgrade.
  const args = ["{{ randAlphaNum 8 }}", KEPT.stringData.password];
  await chart.write([RANDOM, KEPT, SIZE, deployment("web", { container: { args } })]);
  await chart.helmUpgrade({ size: 1 }, "--labels=team=shop");
  const observe = async () => [
    await chart.data("Secret/random"),
    await chart.data("Secret/kept"),
    (await app.get("Deployment/web")).spec,
  ];
  const before = await observe();
  await chart.sync({ size: 1 });
  expect(app.events.find(({ type }) => type === "started").plan.hazards).toEqual([]);
  expect(await observe()).toEqual(before);
  expect(await chart.helm("list", "--short", "--selector=team=shop")).toBe("shop\n");
  expect(await app.client.history(app)).toMatchObject([{ revision: 1, by: "helm" }, { revision: 2 }]);
});

test.concurrent("a takeover does not drop the release's values unasked", async ({ chart }) => {
  await chart.write([SIZE, RANDOM]);
  await chart.helmUpgrade({ size: 1 });
  const refusal = { code: "refused", message: expect.stringMatching(/--reuse-values.*--reset-values/) };
  await expect(chart.render()).rejects.toMatchObject(refusal);
  await expect(chart.render(undefined, { helm: { values: "{}" } })).rejects.toMatchObject(refusal);

  await chart.sync({ colour: "red" }, {}, { reuseValues: true });
  expect(await chart.helmValues()).toEqual({ size: 1, colour: "red" });
  expect((await chart.sync({ colour: "red" }, {}, { reuseValues: true })).revision).toBe(2);
  await expect(chart.render()).rejects.toMatchObject(refusal);
  await chart.sync(undefined, {}, { resetValues: true });
  expect(await chart.data("ConfigMap/settings")).toEqual({ size: "", colour: "" });
});

test.concurrent("what the chart dropped is pruned later too, unless it is kept or has passed on", async ({
  app,
  chart,
}) => {
  const kept = annotated({ "helm.sh/resource-policy": "keep" }, configMap("kept"));
  await chart.write([SIZE, EXTRA, when(".Values.extra", kept), when(".Values.extra", configMap("moved"))]);
  await chart.helmUpgrade({ extra: true });
  await app.patch("ConfigMap/moved", { metadata: { annotations: { "meta.helm.sh/release-name": "other" } } });
  expect(actionsOf(await chart.sync({ extra: false }, { prune: false }))).toMatchObject({ "ConfigMap/extra": "kept" });
  const actions = actionsOf(await chart.sync({ extra: false }));
  expect(actions).toMatchObject({ "ConfigMap/extra": "deleted", "ConfigMap/kept": "kept", "ConfigMap/moved": "kept" });
});

test.concurrent("a revision that Helm left pending is mended", async ({ app, chart }) => {
  await chart.write([SIZE]);
  await chart.helmUpgrade({ size: 1 });
  await chart.helmUpgrade({ size: 2 });
  await app.patch(FIRST, { metadata: { labels: { status: "deployed" } } });
  await app.patch("Secret/sh.helm.release.v1.shop.v2", { metadata: { labels: { status: "pending-upgrade" } } });
  await chart.sync({ size: 3 });
  expect(chart.warnings).toEqual([expect.stringMatching(/Helm left revision 2 of .* pending-upgrade/)]);
  await chart.helmUpgrade({ size: 4 });
  expect(await chart.helmHistory()).toEqual(["1 superseded", "2 failed", "3 superseded", "4 deployed"]);
});

test.concurrent("a failed takeover is rolled back to Helm's revision", async ({ app, chart }) => {
  await chart.write([deployment("web", { tag: "{{ .Values.tag }}" }), EXTRA]);
  await chart.helmUpgrade({ tag: "v1" });
  const result = await chart.trySync({ tag: "missing", extra: true }, { rollbackOnFailure: true, grace: 0 });
  expect(result).toMatchObject({ outcome: "failed", rollback: { outcome: "succeeded" } });
  expect(await app.get("ConfigMap/extra")).toBeUndefined();
  expect(await chart.helmHistory()).toEqual(["1 superseded", "2 failed", "3 deployed"]);
  expect(await chart.helmValues()).toEqual({ tag: "v1" });
});

test.concurrent("after helm uninstall a sync installs, and after the loss of Helm's Secrets it only writes them again", async ({
  app,
  chart,
}) => {
  await chart.write([RANDOM, helmHook("post-install", task("seed"))]);
  await chart.sync();
  await app.remove(FIRST);
  expect(actionsOf(await chart.sync())).toEqual({ "Secret/random": "unchanged", "Pod/seed": "skipped" });
  await chart.helm("uninstall", "shop");
  expect(await app.get("Secret/random")).toBeUndefined();
  expect(actionsOf(await chart.sync())).toEqual({ "Secret/random": "created", "Pod/seed": "created" });
});

test.concurrent("Helm's history keeps ten revisions", async ({ chart }) => {
  await chart.write([SIZE]);
  for (let size = 1; size <= 11; size++) await chart.sync({ size });
  const history = await chart.helmHistory();
  expect([history.length, history[0], history.at(-1)]).toEqual([10, "2 superseded", "11 deployed"]);
});

test.concurrent.for([
  ["its files", [SIZE], /without the chart's files/, 1],
  [
    "its objects",
    [0, 1].map((n) => configMap(`big-${n}`, { text: `{{ .Files.Get \`big-${n}\` }}` })),
    /Helm will not know/,
    0,
  ],
])("a release that is too large by %s still deploys", async ([, templates, warning, stored], { app, chart }) => {
  const big = () => randomBytes(500_000).toString("base64");
  await chart.write([...templates, RANDOM], { "big-0": big(), "big-1": big() });
  await chart.sync();
  expect(chart.warnings).toEqual([expect.stringMatching(warning)]);
  expect(await app.list("Secret", "owner=helm,status=deployed")).toHaveLength(stored);
  expect(actionsOf(await chart.sync())).toMatchObject({ "Secret/random": "unchanged" });
});

test.concurrent("a user with rights only on named Secrets deploys, with a warning", async ({ app, chart }) => {
  await chart.write([configMap("random", { value: "{{ randAlphaNum 20 }}" })]);
  const rights = [
    ...rules(["*"], ["configmaps"]),
    ...rules(["*"], ["secrets", "leases.coordination.k8s.io"], ["fairlead.shop"]),
  ];
  const client = await app.connect({ as: await app.user(rights) });
  await chart.sync({}, { client }, { client });
  expect(chart.warnings).toEqual([expect.stringMatching(/Helm will not know .* may not list Secrets/)]);
  expect(actionsOf(await chart.sync({}, { client }, { client }))).toEqual({ "ConfigMap/random": "unchanged" });
});

test.concurrent("a CRD in crds is written by one release, and a rollback leaves it", async ({ app, chart }) => {
  const id = `CustomResourceDefinition/widgets.${app.group}`;
  const writeVersion = (version: string) =>
    chart.write([configMap("{{ .Release.Name }}")], {
      "crds/widgets.yaml": annotated({ version }, widgetDefinition(app.group)),
    });
  const liveVersion = async () => (await app.get(id)).metadata.annotations.version;
  await writeVersion("1");
  await chart.sync();
  await writeVersion("2");
  await chart.sync();
  await chart.rollback();
  expect(await liveVersion()).toBe("2");

  await writeVersion("1");
  const other = await chart.sync({}, { name: "other" }, { name: "other" });
  expect(reportOn(other, id)).toMatchObject({
    action: "skipped",
    hook: false,
    note: expect.stringContaining("shared with the app"),
  });
  await app.delete({ name: "other", pruneProtected: true });
  await app.delete();
  expect(await liveVersion()).toBe("2");
  expect(await app.list("Secret", "owner=helm")).toEqual([]);
});

test.concurrent("a rollback to Helm's revision keeps the app's other manifests", async ({ app, chart }) => {
  await chart.write([SIZE]);
  const sync = async (size: number) =>
    app.sync([], { manifests: [...(await chart.render({ size })), ...manifestsOf([configMap("inline")])] });
  await sync(1);
  await chart.helmUpgrade({ size: 2 });
  await sync(3);
  expect(actionsOf(await chart.rollback())).toEqual({
    "ConfigMap/settings": "updated",
    "ConfigMap/inline": "unchanged",
  });
  expect(await chart.helmValues()).toEqual({ size: 2 });
});

test.concurrent("a release that was left behind long ago is not the app's latest revision", async ({ app, chart }) => {
  await chart.write([SIZE]);
  await chart.helmUpgrade({ size: 1 });
  const leftAt = Date.parse((await app.get(FIRST)).metadata.creationTimestamp);
  await eventually(() => expect(app.admin.now()).toBeGreaterThan(leftAt + 2000));
  await app.sync([configMap("settings", { size: "2" })]);
  await chart.sync();
  await chart.rollback();
  expect(await chart.data("ConfigMap/settings")).toEqual({ size: "2" });
});

test.concurrent("two apps with one release name do not take turns", async ({ chart }) => {
  await chart.write([configMap("{{ .Values.name }}", { value: "{{ randAlphaNum 20 }}" })]);
  const sync = (name: string) => chart.sync({ name }, { name }, { name, helm: { releaseName: "shop" } });
  for (const name of ["one", "two"]) await sync(name);
  const observe = () => Promise.all([chart.data("ConfigMap/one"), chart.data("ConfigMap/two"), chart.helmHistory()]);
  const before = await observe();
  for (const name of ["one", "two"]) await sync(name);
  expect(await observe()).toEqual(before);
});

test.concurrent("a user who cannot read the release drops no value unasked, and Helm can go on", async ({
  app,
  chart,
}) => {
  await chart.write([
    SIZE,
    when(".Values.size", secret("db", { password: "one", user: "two" })),
    when("not .Values.size", secret("db", { user: "two" })),
  ]);
  await chart.helmUpgrade({ size: 1 });
  const rights = rules(
    ["get", "create", "update", "patch", "delete"],
    ["secrets", "configmaps", "leases.coordination.k8s.io"],
  );
  const client = await app.connect({ as: await app.user(rights) });
  await expect(chart.render(undefined, { client })).rejects.toThrow(/may have values, which cannot be read/);
  await chart.sync(undefined, { client }, { client, resetValues: true });
  const { hazards } = app.events.find(({ type }) => type === "started").plan;
  expect(hazards).toMatchObject([{ message: "This removes the value of password in Secret/db." }]);
  await chart.helmUpgrade({ size: 2 });
  expect(await chart.data("ConfigMap/settings")).toMatchObject({ size: "2" });
});

test.concurrent("a deletion after helm uninstall does not run the delete hooks again", async ({ app, chart }) => {
  await chart.write([SIZE, helmHook("pre-delete", configMap("farewell"))]);
  await chart.sync();
  await chart.helm("uninstall", "shop", "--keep-history");
  expect(actionsOf(await app.delete())).toEqual({});
});

test.concurrent("history, status and why show what Helm has deployed since the last sync", async ({ app, chart }) => {
  await chart.write([SIZE, EXTRA, when("not .Values.extra", configMap("plain"))]);
  await chart.sync({ size: 1 });
  await chart.helmUpgrade({ size: 2, extra: true });
  const { name, namespace, client } = app;
  const namesOf = ({ objects }) => objects.map(({ ref, verdict }) => `${ref.name} ${verdict.state}`).sort();
  const status = await client.status({ name, namespace });
  const explanation = await client.why({ target: name, namespace });
  expect(status).toMatchObject({ revision: 2, by: "helm", outcome: "succeeded" });
  expect(explanation).toMatchObject({ type: "app", state: "ready", operation: { revision: "2" } });
  for (const each of [status, explanation]) expect(namesOf(each)).toEqual(["extra ready", "settings ready"]);

  await app.patch("Secret/sh.helm.release.v1.shop.v2", { metadata: { labels: { status: "failed" } } });
  expect(await client.history(app)).toMatchObject([{ revision: 1 }, { revision: 2, by: "helm", outcome: "failed" }]);
  expect(await client.status({ name, namespace })).toMatchObject({ revision: 2, outcome: "failed" });
  expect(await client.why({ target: name, namespace })).toMatchObject({ state: "stalled" });
});

test.concurrent.for(["fairlead", "helm"])(
  "a rollback skips the revision that %s has rolled back to",
  async (tool, { chart }) => {
    await chart.write([SIZE]);
    for (const size of [1, 2]) await chart.sync({ size });
    await (tool === "helm" ? chart.helm("rollback", "shop", "2") : chart.rollback(2));
    await chart.rollback();
    expect(await chart.data("ConfigMap/settings")).toMatchObject({ size: "1" });
  },
);
