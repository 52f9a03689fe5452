import { expect } from "vitest";
import { actionsOf, eventually, reportOn } from "../support/app.ts";
import { account, annotated, configMap, deployment, GATED, secret, task } from "../support/objects.ts";
import { helmHook, test, when } from "./charts.ts";

const SIZE = configMap("settings", { size: "{{ .Values.size }}" });
const ranIn = (result) =>
  result.objects.filter(({ hook, action }) => hook && action !== "skipped").map(({ ref }) => ref.name);

test.concurrent("in plain manifests, each hook runs at its own event, and an Argo CD hook wins", async ({ app }) => {
  const events = ["pre-install", "post-upgrade", "pre-rollback", "pre-delete"];
  const both = annotated({ "argocd.argoproj.io/hook": "PostSync" }, helmHook("pre-install", configMap("z-argo")));
  const manifests = (size: string) => [
    configMap("settings", { size }),
    both,
    ...events.map((event) => helmHook(event, configMap(event))),
  ];
  expect(ranIn(await app.sync(manifests("1")))).toEqual(["pre-install", "z-argo"]);
  expect(ranIn(await app.sync(manifests("1")))).toEqual(["z-argo"]);
  expect(ranIn(await app.sync(manifests("2"), { prune: true }))).toEqual(["post-upgrade", "z-argo"]);
  expect(ranIn(await app.client.rollback({ name: app.name, namespace: app.namespace }))).toEqual([
    "pre-rollback",
    "z-argo",
  ]);
  expect(ranIn(await app.delete())).toEqual(["pre-delete"]);
  expect(ranIn(await app.sync(manifests("1")))).toEqual(["pre-install", "z-argo"]);
});

test.concurrent("hooks run one at a time, by weight and name, and after what they need", async ({ app }) => {
  const hooks = [
    helmHook("pre-install", task("c")),
    helmHook("pre-install", task("b", { ...GATED, serviceAccountName: "z" })),
    helmHook("pre-install", account("z")),
    helmHook("pre-install", task("d"), { weight: -1 }),
  ];
  const running = app.sync([configMap("settings"), ...hooks]);
  await app.find("Pod/b");
  expect((await app.get("Pod/d")).status.phase).toBe("Succeeded");
  expect(await app.get("Pod/c")).toBeUndefined();
  await app.release("b");
  expect(ranIn(await running)).toEqual(["d", "z", "b", "c"]);
});

test.concurrent("two hooks may share a name if they share no event", async ({ app }) => {
  const manifests = (size: string) => [
    configMap("settings", { size }),
    ...["pre-install", "pre-upgrade"].map((event) => helmHook(event, configMap("twin", { event }))),
  ];
  await app.sync(manifests("1"));
  expect((await app.get("ConfigMap/twin")).data).toEqual({ event: "pre-install" });
  await app.sync(manifests("2"));
  expect((await app.get("ConfigMap/twin")).data).toEqual({ event: "pre-upgrade" });
});

test.concurrent("hook-succeeded acts when the event's hooks have passed", async ({ app }) => {
  const running = app.sync([
    helmHook("pre-install", task("early"), { policy: "hook-succeeded" }),
    deployment("web", GATED),
  ]);
  await app.find("Deployment/web");
  expect(await app.get("Pod/early")).toBeUndefined();
  await app.release("web");
  await running;
});

test.concurrent.for([
  ["hook-succeeded", ["failing"]],
  ["hook-failed", ["a-passing"]],
])("after a failure, %s goes by each hook's own result", async ([policy, left], { app }) => {
  const hooks = [task("a-passing"), task("failing", { tag: "crash" })].map((each) =>
    helmHook("pre-install", each, { policy }),
  );
  expect((await app.trySync([configMap("settings"), ...hooks])).outcome).toBe("failed");
  expect((await app.list("Pod")).map(({ metadata }) => metadata.name)).toEqual(left);
});

test.concurrent("what an install hook made outlives upgrades, even where the chart no longer renders it", async ({
  chart,
}) => {
  const key = helmHook("pre-install", secret("key", { key: "{{ randAlphaNum 20 }}" }));
  await chart.write([SIZE, helmHook("pre-install", deployment("db")), when(".Release.IsInstall", key)]);
  await chart.sync({ size: 1 });
  const observe = () => Promise.all([chart.data("Secret/key"), chart.uid("Deployment/db")]);
  const before = await observe();
  await chart.sync({ size: 2 });
  await chart.rollback();
  expect(await observe()).toEqual(before);
  expect(before).not.toContain(undefined);
});

test.concurrent.for(["interrupted", "timed-out"])(
  "an install that is %s goes on as an install",
  async (outcome, { app, chart }) => {
    const facts = configMap("facts", {
      facts: "{{ .Release.IsInstall }} {{ len (lookup `apps/v1` `Deployment` .Release.Namespace `web`) }}",
    });
    await chart.write([
      facts,
      annotated(outcome === "timed-out" ? { "fairlead.dev/timeout": "3s" } : {}, deployment("web", GATED)),
      helmHook("pre-install", task("before")),
      helmHook("post-install", task("after")),
    ]);
    const stop = new AbortController();
    const running = chart.trySync(undefined, { signal: stop.signal });
    await app.find("Deployment/web");
    if (outcome === "interrupted") stop.abort();
    expect((await running).outcome).toBe(outcome);
    expect(await chart.helmHistory()).toEqual(["1 failed"]);

    await app.release("web");
    await eventually(async () => expect((await app.get("Deployment/web")).status.readyReplicas).toBe(1));
    expect(actionsOf(await chart.sync())).toMatchObject({ "Pod/before": "resumed", "Pod/after": "created" });
    expect(await chart.data("ConfigMap/facts")).toEqual({ facts: "true 0" });
    expect(await chart.helmHistory()).toEqual(["1 deployed"]);
  },
);

test.concurrent("another try of a failed install leaves the hooks that passed", async ({ app, chart }) => {
  const needy = deployment("web", { container: { envFrom: [{ configMapRef: { name: "late" } }] } });
  await chart.write([needy, helmHook("pre-install", deployment("db")), helmHook("post-install", task("seed"))]);
  expect((await chart.trySync({}, { grace: 0 })).outcome).toBe("failed");
  const database = await chart.uid("Deployment/db");
  await app.create(configMap("late"));
  expect(actionsOf(await chart.sync())).toMatchObject({ "Pod/seed": "created" });
  expect(await chart.uid("Deployment/db")).toBe(database);
});

test.concurrent("an install that failed before its first object is an install again, with other values", async ({
  chart,
}) => {
  await chart.write([SIZE, helmHook("pre-install", task("check", { tag: "{{ .Values.tag }}" }))]);
  expect((await chart.trySync({ tag: "crash" })).outcome).toBe("failed");
  expect(ranIn(await chart.sync({ tag: "v1" }))).toEqual(["check"]);
  expect(await chart.helmHistory()).toEqual(["1 failed", "2 deployed"]);
});

test.concurrent("a test reports its cause and its log, and changes no revision", async ({ app, chart }) => {
  const { name, namespace, client } = app;
  expect(await client.test({ name, namespace })).toBeUndefined();
  await chart.write([SIZE]);
  await chart.sync();
  await expect(client.test({ name, namespace })).rejects.toThrow(/no object with the annotation helm.sh\/hook: test/);

  await chart.write([SIZE, helmHook("test", task("probe", { tag: "{{ .Values.tag }}" }))]);
  expect(ranIn(await chart.sync({ tag: "crash" }))).toEqual([]);
  const failed = await client.test({ name, namespace });
  expect(failed).toMatchObject({ outcome: "failed", message: expect.stringContaining("Pod/probe") });
  expect(reportOn(failed, "Pod/probe").log).not.toEqual([]);
  expect(await app.status()).toMatchObject({ revision: 2, outcome: "succeeded" });

  await chart.helmUpgrade({ tag: "v1" });
  expect(await client.test({ name, namespace })).toMatchObject({ outcome: "succeeded" });
});

test.concurrent("notes go to their own listener, once", async ({ app, chart }) => {
  await chart.write([SIZE], { "templates/NOTES.txt": "The password is {{ .Values.size }}." });
  const notes: string[] = [];
  const options = { onNotes: (text: string) => notes.push(text) };
  const result = await chart.sync({ size: 1 }, options);
  expect(JSON.stringify([result, app.events, await app.status()])).not.toContain("The password");
  await chart.sync({ size: 1 }, options);
  expect(notes).toEqual(["The password is 1."]);
  expect(await chart.helm("get", "notes", "shop")).toContain("The password is 1.");
});

test.concurrent("an install stays one when what it looks up appears", async ({ app, chart }) => {
  const seen = configMap("seen", { count: "{{ len (lookup `v1` `ConfigMap` .Release.Namespace `late`) }}" });
  const needy = deployment("web", { container: { envFrom: [{ configMapRef: { name: "late" } }] } });
  await chart.write([seen, needy, helmHook("pre-install", task("before")), helmHook("post-install", task("after"))]);
  expect((await chart.trySync({}, { grace: 0 })).outcome).toBe("failed");
  await app.create(configMap("late"));
  expect(actionsOf(await chart.sync({}))).toMatchObject({
    "ConfigMap/seen": "updated",
    "Pod/before": "resumed",
    "Pod/after": "created",
  });
});

test.concurrent("a chart that has lost all its objects is installed again, with its old key", async ({
  app,
  chart,
}) => {
  await chart.write([SIZE, helmHook("pre-install", secret("key", { key: "{{ randAlphaNum 20 }}" }))]);
  await chart.sync();
  const key = await chart.data("Secret/key");
  await app.remove("ConfigMap/settings");
  expect(ranIn(await chart.sync())).toEqual([]);
  await Promise.all([app.remove("ConfigMap/settings"), app.remove("Secret/key")]);
  expect(ranIn(await chart.sync())).toEqual(["key"]);
  expect(await chart.data("Secret/key")).toEqual(key);
});

test.concurrent("an upgrade of an install that failed names the hooks that never ran", async ({ chart }) => {
  await chart.write([deployment("web", { tag: "{{ .Values.tag }}" }), helmHook("post-install", task("seed"))]);
  expect((await chart.trySync({ tag: "missing" }, { grace: 0 })).outcome).toBe("failed");
  const warnings: string[] = [];
  for (const tag of ["v1", "v2"]) await chart.sync({ tag }, {}, { onWarning: (text: string) => warnings.push(text) });
  expect(warnings).toEqual([expect.stringMatching(/never succeeded.*does not run Pod\/seed/)]);
});

test.concurrent("a hook that has gone is named as one", async ({ app, chart }) => {
  const needy = deployment("web", { container: { envFrom: [{ secretRef: { name: "key" } }] } });
  await chart.write([needy, helmHook("pre-install", secret("key", { key: "one" }))]);
  await chart.sync();
  await app.remove("Secret/key");
  const { hazards } = await app.client.plan({
    name: app.name,
    namespace: app.namespace,
    manifests: await chart.render(),
  });
  expect(hazards).toMatchObject([
    { message: expect.stringContaining("Secret/key, which has gone, and is a Helm hook") },
  ]);
});
