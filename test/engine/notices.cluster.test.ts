/** What a sync leaves as it is, and says so. */
import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { actionsOf, eventually, type TestApp, test } from "../support/app.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  GATED,
  job,
  mounting,
  namespace,
  object,
  secret,
  withMetadata,
} from "../support/objects.ts";

const hazardsOf = (app: TestApp) => app.plan.hazards.map(({ message }) => message);
const homeOf = ({ name, namespace }: TestApp) => ({ name, namespace });

describe.concurrent("changed settings", () => {
  const envFrom = { container: { envFrom: [{ configMapRef: { name: "settings" } }] } };
  const reading = (key: string) => ({
    container: { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "settings", key } } }] },
  });
  const mounted = mounting({ configMap: { name: "settings" } });
  const file = { ...mounted, container: { volumeMounts: [{ name: "volume", mountPath: "/a", subPath: "a" }] } };
  const settings = (a: string) => [configMap("settings", { a, b: "same" }), secret("settings", { a, b: "same" })];

  test("are named with each workload whose pods do not get them", async ({ app }) => {
    const workloads = (tag: string) => [
      deployment("all", envFrom),
      deployment("key", reading("a")),
      deployment("file", file),
      deployment("other-key", reading("b")),
      deployment("volume", mounted),
      deployment("rolled", { ...envFrom, tag }),
      annotated({ "reloader.stakater.com/auto": "true" }, deployment("reloaded", envFrom)),
    ];
    await app.sync([...settings("1"), ...workloads("v1")]);
    await app.sync([...settings("2"), ...workloads("v2")]);
    expect(hazardsOf(app).map((message) => message.split(" until they restart")[0])).toEqual([
      "The pods of Deployment/all keep the old values of ConfigMap/settings",
      "The pods of Deployment/key keep the old values of Secret/settings",
      "The pods of Deployment/file keep the old values of ConfigMap/settings",
    ]);
    await app.sync([...settings("2"), ...workloads("v2")]);
    expect(hazardsOf(app)).toEqual([]);
  });
});

test.concurrent("claims that stay smaller than their template are named on every sync", async ({ app }) => {
  const database = (size: string) => ({
    ...deployment("db", {}, { serviceName: "db", volumeClaimTemplates: [claim("data", undefined, size)] }),
    kind: "StatefulSet",
  });
  await app.sync([database("1Gi")]);
  expect(hazardsOf(app)).toEqual([]);
  for (const recreate of [true, false]) {
    await app.sync([database("5Gi")], { recreate });
    expect(hazardsOf(app)).toEqual([expect.stringContaining("claims of 5Gi, and these stay at 1Gi: data-db-0.")]);
  }
});

test.concurrent.for([
  ["injector", "aW5qZWN0ZWQ="],
  ["kubectl-edit", "ZHVtbXk="],
])("a CA bundle that %s wrote ends as %s", async ([fieldManager, expected], { app, admin }) => {
  const clientConfig = { caBundle: "ZHVtbXk=", service: { name: "none", namespace: app.namespace } };
  const webhooks = [{ name: "none.example.com", admissionReviewVersions: ["v1"], sideEffects: "None", clientConfig }];
  const declared = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", app.namespace, {
    webhooks,
  });
  await app.sync([declared]);
  const address = { api: (await admin.readCatalog()).findByName(declared.kind), name: app.namespace };
  const patch = [{ op: "replace", path: "/webhooks/0/clientConfig/caBundle", value: "aW5qZWN0ZWQ=" }];
  await admin.patch(address, "json", patch, { fieldManager });
  for (const _run of [1, 2]) {
    await app.sync([declared]);
    expect((await admin.get(address)).webhooks[0].clientConfig.caBundle).toBe(expected);
    expect(hazardsOf(app).some((message) => message.includes(fieldManager))).toBe(fieldManager === "injector");
  }
});

test.concurrent.for(["kubectl-edit", "some-dashboard"])(
  "a field that %s added is left, and named",
  async (fieldManager, { app, admin }) => {
    await app.sync([deployment("web")]);
    const address = {
      api: (await admin.readCatalog()).findByName("Deployment"),
      namespace: app.namespace,
      name: "web",
    };
    const containers = [{ name: "main", command: ["sleep", "infinity"] }];
    await admin.patch(address, "strategic", { spec: { template: { spec: { containers } } } }, { fieldManager });
    const sentence = `In Deployment/web, ${fieldManager} has set spec.template.spec.containers[main].command.`;

    const warnings: string[] = [];
    const client = await app.connect({ onWarning: (message) => warnings.push(message) });
    expect(await client.diff({ ...homeOf(app), manifests: manifestsOf([deployment("web")]) })).toEqual([]);
    expect(warnings).toEqual([expect.stringContaining(sentence)]);
    expect((await app.status()).notes).toEqual([sentence]);
    for (const target of ["shop", "deployment/web"])
      expect((await client.why({ target, namespace: app.namespace })).notes).toContainEqual({
        problem: false,
        message: sentence,
      });
    await app.sync([deployment("web")]);
    expect((await app.get("Deployment/web")).spec.template.spec.containers[0].command).toEqual(["sleep", "infinity"]);
  },
);

describe.concurrent("a Job that its time to live has removed", () => {
  const seed = (tag: string) => [configMap("settings"), job("seed", { tag }, { ttlSecondsAfterFinished: 0 })];
  const expire = (app: TestApp) => eventually(async () => expect(await app.get("Job/seed")).toBeUndefined());

  test("is done, until its manifest changes", async ({ app }) => {
    await app.sync(seed("v1"));
    await expire(app);
    expect(await app.client.diff({ ...homeOf(app), manifests: manifestsOf(seed("v1")) })).toEqual([]);
    for (const _run of [1, 2]) expect(actionsOf(await app.sync(seed("v1")))["Job/seed"]).toBe("skipped");
    expect((await app.status()).objects.map(({ verdict }) => verdict.state)).toEqual(["ready"]);
    expect((await app.client.why({ target: "shop", namespace: app.namespace })).state).toBe("ready");
    expect(actionsOf(await app.sync(seed("v2")))["Job/seed"]).toBe("created");
  });

  test("after its sync was cut short is not run again", async ({ app }) => {
    const objects = [configMap("settings"), job("seed", { ...GATED, tag: "slow-1" }, { ttlSecondsAfterFinished: 0 })];
    const stop = new AbortController();
    const running = app.trySync(objects, { signal: stop.signal });
    await app.find("Job/seed");
    stop.abort();
    await running;
    await app.release("seed");
    await expire(app);
    await eventually(async () => expect((await app.list("Event")).map(({ reason }) => reason)).toContain("Completed"));
    for (const _run of [1, 2]) expect(actionsOf(await app.sync(objects))["Job/seed"]).toBe("skipped");
  });

  test("runs again in a namespace that has been made anew", async ({ app }) => {
    const other = `${app.namespace}-other`;
    const objects = [namespace(other), withMetadata({ namespace: other }, seed("v1")[1])];
    await app.sync(objects);
    await app.remove(`Namespace/${other}`);
    await eventually(async () => expect(await app.get(`Namespace/${other}`)).toBeUndefined());
    expect(actionsOf(await app.sync(objects))["Job/seed"]).toBe("created");
  });

  test("runs again if it failed", async ({ app }) => {
    for (const _run of [1, 2]) {
      expect((await app.trySync(seed("crash"))).outcome).toBe("failed");
      await expire(app);
    }
  });
});

test.concurrent("a workload that was scaled to 0 by hand is named", async ({ app }) => {
  await app.sync([deployment("web")]);
  await app.patch("Deployment/web", { spec: { replicas: 0 } }, "scale");
  expect((await app.status()).notes).toEqual([expect.stringContaining("spec.replicas")]);
});

test.concurrent("a diff hides a password of an earlier revision, and one in Go's JSON", async ({ app }) => {
  const settings = (password: string) => configMap("settings", { json: password.replace("&", "\\u0026") });
  await app.sync([secret("db", { password: "old&pass" }), settings("old&pass")]);
  await app.sync([secret("db", { password: "new&word" }), settings("old&pass")]);
  const manifests = manifestsOf([secret("db", { password: "new&word" }), settings("new&word")]);
  const differences = await app.client.diff({ ...homeOf(app), manifests });
  expect(differences).toHaveLength(1);
  expect(JSON.stringify(differences)).not.toMatch(/u0026/);
});
