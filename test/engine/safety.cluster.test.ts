import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { actionsOf, eventually, reportOn, test } from "../support/app.ts";
import * as make from "../support/objects.ts";

const { claim, configMap, deployment, GATED, hook, inWave, mounting, object, task, withMetadata } = make;

describe.concurrent("hooks", () => {
  test("whose long generated names differ only at the end both run", async ({ app }) => {
    const generated = (end) =>
      withMetadata({ name: undefined, generateName: `prod-eu-payments-service-database-hook-${end}-` }, task("job"));
    const hooks = ["backup", "migrate"].map((end, wave) => inWave(wave, hook("PreSync", generated(end))));
    const result = await app.sync(JSON.parse(JSON.stringify(hooks)));
    expect(Object.values(actionsOf(result))).toEqual(["created", "created"]);
  });

  test("run again after a timeout whose SyncFail hook may have undone them", async ({ app }) => {
    const objects = [
      hook("PreSync", configMap("migrate")),
      deployment("web", GATED),
      hook("SyncFail", configMap("undo")),
    ];
    expect((await app.trySync(objects, { timeout: 6000 })).outcome).toBe("timed-out");
    await app.release("web");
    expect(actionsOf(await app.sync(objects))["ConfigMap/migrate"]).toBe("created");
  });

  test("that are at work are not killed because something else has changed", async ({ app }) => {
    const migrate = hook("PreSync", task("migrate", { tag: "slow-8" }));
    const stop = new AbortController();
    const first = app.trySync([migrate], { signal: stop.signal });
    await eventually(async () => expect((await app.get("Pod/migrate"))?.status.phase).toBe("Running"));
    stop.abort();
    await first;
    expect(actionsOf(await app.sync([migrate, configMap("new")]))["Pod/migrate"]).toBe("resumed");
  });
});

describe.concurrent("no data is lost", () => {
  test("when a namespace leaves the manifests and an object in it does not", async ({ app }) => {
    const other = `${app.namespace}-other`;
    const inside = withMetadata({ namespace: other }, configMap("inside"));
    await app.sync([make.namespace(other), inside]);
    const result = await app.sync([inside], { prune: true, pruneProtected: true });
    expect(reportOn(result, `Namespace/${other}`)).toMatchObject({
      action: "kept",
      note: expect.stringContaining("ConfigMap/inside"),
    });
  });

  test.for([
    ["only hooks are declared", [hook("PreSync", configMap("check"))], {}],
    ["the name is a guess and nothing is shared", [configMap("other")], { requireOverlap: true }],
  ])("when %s", async ([, objects, options], { app }) => {
    await app.sync([configMap("precious")]);
    await expect(app.trySync(objects, { prune: true, ...options })).rejects.toMatchObject({ code: "refused" });
    expect(await app.get("ConfigMap/precious")).toBeDefined();
  });

  test("when another app takes an object while a hook runs", async ({ app }) => {
    const running = app.trySync([hook("PreSync", task("wait", GATED)), configMap("shared", { by: "shop" })]);
    await app.find("Pod/wait");
    await app.sync([configMap("shared", { by: "blog" })], { name: "blog" });
    await app.release("wait");
    expect(reportOn(await running, "ConfigMap/shared")?.verdict?.reason).toBe("OwnedElsewhere");
    expect((await app.get("ConfigMap/shared")).data).toEqual({ by: "blog" });
  });
});

describe.concurrent("a rerun has nothing left to repair, or repairs it", () => {
  test("after a delete that kept a bound claim", async ({ app }) => {
    const uses = mounting({ persistentVolumeClaim: { claimName: "data" } });
    await app.sync([inWave(1, claim("data")), deployment("web", uses)]);
    expect(reportOn(await app.delete(), "PersistentVolumeClaim/data")?.note).toContain("--prune-protected");
    expect(actionsOf(await app.delete({ pruneProtected: true }))).toEqual({ "PersistentVolumeClaim/data": "deleted" });
    expect(await app.status()).toBeUndefined();
  });

  test("after an autoscaler is removed", async ({ app }) => {
    const spec = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 5 };
    await app.sync([deployment("web")]);
    await app.create(object("autoscaling/v2", "HorizontalPodAutoscaler", "web", { spec }));
    const fixed = [deployment("web", {}, { replicas: 3 })];
    await app.sync(fixed);
    expect((await app.get("Deployment/web")).spec.replicas).toBe(1);
    await app.remove("HorizontalPodAutoscaler/web");
    await app.sync(fixed);
    expect((await app.get("Deployment/web")).spec.replicas).toBe(3);
  });

  test("after a tool labels the record during a run", async ({ app }) => {
    const running = app.sync([deployment("web", GATED)]);
    await app.find("Deployment/web");
    await app.patch("Secret/fairlead.shop", { metadata: { labels: { backup: "yes" } } });
    await app.release("web");
    await running;
    expect((await app.status())?.outcome).toBe("succeeded");
  });

  test("after a listener throws", async ({ app }) => {
    const onEvent = ({ type }) => type === "object" && expect.fail("listener broke");
    await expect(app.trySync([deployment("web", GATED)], { onEvent })).rejects.toThrow("listener broke");
    expect((await app.status())?.outcome).toBe("interrupted");
  });
});

test.concurrent("a list that keeps failing is named, and not mistaken for a slow controller", async ({ app }) => {
  const { proxy, client } = await app.proxied();
  proxy.intercept(({ path }) => (path.endsWith("/replicasets") ? { status: 500, message: "etcd is sad" } : undefined));
  const result = await app.trySync([deployment("web")], { client, grace: 0 });
  expect(reportOn(result, "Deployment/web")?.verdict).toMatchObject({
    reason: "ServerError",
    evidence: ["etcd is sad"],
  });
});

test.concurrent("a plan dry-runs a first install", async ({ app }) => {
  const manifests = manifestsOf([deployment("web", { container: { imagePulPolicy: "Always" } })]);
  await expect(app.client.plan({ name: "shop", namespace: app.namespace, manifests })).rejects.toThrow(
    /imagePulPolicy/,
  );
});

test.concurrent.for([{ timeout: "5m" }, { grace: -1 }, { manifests: [configMap("plain")] }])(
  "the option %j is refused",
  async (options, { app }) => {
    await expect(app.trySync([configMap("a")], options)).rejects.toMatchObject({ code: "input" });
  },
);

test.concurrent("an object that is deleted during a long dry run is made again", async ({ app }) => {
  await app.sync([configMap("same"), configMap("changed", { a: "1" })]);
  const { proxy, client } = await app.proxied();
  proxy.intercept(async ({ query }) => {
    if (!query.has("dryRun")) return undefined;
    await app.remove("ConfigMap/same");
    return { delay: 2100 };
  });
  const result = await app.sync([configMap("same"), configMap("changed", { a: "2" })], { client });
  expect(actionsOf(result)).toEqual({ "ConfigMap/same": "created", "ConfigMap/changed": "updated" });
});
