/** What people do by hand stays done, and what fails around the controller shows. */

import { readFileSync } from "node:fs";
import { rename } from "node:fs/promises";
import { describe, expect, inject } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { readRecord } from "../../../src/record/store.ts";
import { startFairlead } from "../../fronts/cli/program.ts";
import { eventually } from "../../support/app.ts";
import { annotated, configMap, deployment, GATED, hook, inWave, job, task } from "../../support/objects.ts";
import { startProxy } from "../../support/proxy.ts";
import { type GitOps, IN_CLUSTER, labelledSecret, test } from "./gitops.ts";

const NO_SELF_HEAL = { syncPolicy: { automated: { prune: true } } };
const IMPATIENT = { annotations: { "fairlead.dev/grace": "1s" } };
const SKIP = "argocd.argoproj.io/skip-reconcile";

/** Registers the cluster `far`, which is this one behind a proxy. */
async function registerProxy(gitops: GitOps) {
  const proxy = await startProxy(inject("kubeconfig"));
  gitops.home.afterwards(() => proxy.close());
  const bearerToken = JSON.parse(readFileSync(proxy.kubeconfig, "utf8")).users[0].user.token;
  const config = JSON.stringify({ bearerToken, tlsClientConfig: { insecure: true } });
  await gitops.home.create(labelledSecret("cluster", "far", { name: "far", server: proxy.url, config }));
  return proxy;
}

describe.concurrent("without selfHeal", () => {
  test("a rollout that someone undoes stays undone, even through an edit of the spec", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([deployment("web")], NO_SELF_HEAL, IMPATIENT));
    const { template } = (await app.get("Deployment/web")).spec;
    await gitops.commit([deployment("web", { tag: "missing" }), inWave(1, configMap("later"))]);
    await gitops.fails(/image/i);
    await app.patch("Deployment/web", { spec: { template } });
    await gitops.hasCondition("SyncError", /Deployment\/web has been changed since/);
    await gitops.edit({ spec: { info: [{ name: "incident", value: "42" }] } });
    await gitops.shows({ health: { status: "Healthy" } });
    expect((await gitops.refresh()).operation).toBeUndefined();
    expect((await app.get("Deployment/web")).spec.template).toEqual(template);
    expect(await app.get("ConfigMap/later")).toBeUndefined();

    await gitops.settles(await gitops.commit([deployment("web", { tag: "v2" })]));
  });

  test("a rollout that someone undoes after the controller is killed stays undone", async ({ gitops, app }) => {
    await installCrds(app.admin);
    const args = ["controller", "-n", gitops.home.namespace, "--allow-local-repos"];
    const doomed = startFairlead(args, { env: { KUBECONFIG: inject("kubeconfig") } });
    await gitops.commit([deployment("web", GATED), inWave(1, configMap("later"))]);
    await gitops.home.create(gitops.manifest(NO_SELF_HEAL));
    const record = { name: "shop", namespace: "", application: { name: "shop", namespace: gitops.home.namespace } };
    await eventually(async () =>
      expect((await readRecord(app.admin, record)).state.inventory.some(({ digest }) => digest)).toBe(true),
    );
    doomed.child.kill("SIGKILL");
    await app.patch("Deployment/web", { spec: { template: { spec: { schedulingGates: null } } } });
    await gitops.start();
    await gitops.hasCondition("SyncError", /Deployment\/web has been changed since/);
    expect((await app.get("Deployment/web")).spec.template.spec).not.toHaveProperty("schedulingGates");
    expect(await app.get("ConfigMap/later")).toBeUndefined();
  });

  test("a retry leaves a workload that someone has scaled to zero", async ({ gitops, app }) => {
    await gitops.deploy(
      [deployment("web", {}, { replicas: 1 }), hook("PostSync", task("smoke", { tag: "crash" }))],
      NO_SELF_HEAL,
    );
    await gitops.fails(/Retry 1/);
    await app.patch("Deployment/web", { spec: { replicas: 0 } });
    await gitops.fails(/Retry 2/);
    expect((await app.get("Deployment/web")).spec.replicas).toBe(0);
  });

  test("an operation that goes on after a restart leaves what someone has changed", async ({ gitops, app }) => {
    const objects = [configMap("settings", { a: "1" }), deployment("web", GATED), inWave(1, configMap("later"))];
    const [first] = await Promise.all([gitops.start(), gitops.commit(objects)]);
    await gitops.home.create(gitops.manifest(NO_SELF_HEAL));
    await gitops.shows({ operationState: { message: expect.stringMatching(/web/) } });
    await first.stop();
    await app.patch("ConfigMap/settings", { data: { a: "by hand" } });
    await Promise.all([gitops.start(), app.release("web")]);
    await gitops.shows({ sync: { status: "OutOfSync" }, operationState: { phase: "Succeeded" } });
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "by hand" });
  });
});

describe.concurrent("the controller", () => {
  test("leaves a cluster alone while its Secret says skip-reconcile", async ({ gitops, app }) => {
    const own = labelledSecret("cluster", "own", { name: "in-cluster", server: IN_CLUSTER });
    await gitops.home.create(annotated({ [SKIP]: "true" }, own));
    await registerProxy(gitops);
    const commit = await gitops.deploy([configMap("settings")]);
    await gitops.commit([configMap("other")], "other");
    await gitops.home.create(
      gitops.manifest({ destination: { name: "far", namespace: app.namespace } }, { name: "other" }),
    );
    await gitops.settles(undefined, "other");
    expect((await gitops.application()).status).toBeUndefined();

    await gitops.home.patch("Secret/own", { metadata: { annotations: { [SKIP]: null } } });
    expect((await gitops.settles()).sync.revision).not.toBe(commit);
  });

  test("heals drift while Git is down, even after a restart", async ({ gitops, app }) => {
    const [first, commit] = await Promise.all([gitops.start(), gitops.commit([configMap("settings", { a: "1" })])]);
    await gitops.home.create(gitops.manifest());
    await gitops.settles(commit);
    const { folder: path } = gitops.repository;
    await rename(path, `${path}-away`);
    const healsDrift = async () => {
      await gitops.hasCondition("ComparisonError", /./);
      await app.patch("ConfigMap/settings", { data: { a: "2" } });
      await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1" }));
    };
    await healsDrift();
    await first.stop();
    await gitops.start();
    await healsDrift();
    await rename(`${path}-away`, path);
    await gitops.settles(commit);
  });

  test("shows a destination that stops answering, and its return", async ({ gitops, app }) => {
    const proxy = await registerProxy(gitops);
    const commit = await gitops.deploy([configMap("settings")], {
      destination: { name: "far", namespace: app.namespace },
    });
    await gitops.settles(commit);
    proxy.goDown();
    expect((await gitops.hasCondition("ComparisonError", /does not answer/)).health.status).toBe("Unknown");
    await proxy.comeBack();
    expect((await gitops.settles(commit)).conditions).toBeUndefined();
  });

  test("takes no object for missing while its watch is late", async ({ gitops, app }) => {
    const proxy = await registerProxy(gitops);
    await gitops.settles(
      await gitops.deploy([configMap("first")], { destination: { name: "far", namespace: app.namespace } }),
    );
    proxy.intercept(({ watch }) => (watch ? { delay: 3000 } : undefined));
    proxy.dropWatches();
    await gitops.settles(await gitops.commit([configMap("first"), configMap("second")]));
    const reads = () => proxy.requests.filter(({ path }) => path.endsWith("/configmaps/second")).length;
    const before = reads();
    await eventually(() => expect(proxy.openWatches).toBeGreaterThan(0));
    expect(reads()).toBe(before);

    await app.remove("ConfigMap/second");
    await app.find("ConfigMap/second");
  });

  test("does not run a Job again that its time to live has removed", async ({ gitops, app }) => {
    await gitops.settles(
      await gitops.deploy([job("seed", {}, { ttlSecondsAfterFinished: 0 }), configMap("settings", { a: "1" })]),
    );
    await eventually(async () => expect(await app.get("Job/seed")).toBeUndefined());
    await app.patch("ConfigMap/settings", { data: { a: "2" } });
    await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1" }));
    await gitops.refresh();
    await gitops.settles();
    const runs = (await app.list("Event")).filter(({ reason }) => reason === "SuccessfulCreate");
    expect(runs).toHaveLength(1);
  });

  test("names the manager that it fights with over a field", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("settings", { a: "1" })]));
    await eventually(async () => {
      await app.patch("ConfigMap/settings", { data: { a: "2" } });
      expect(JSON.stringify((await gitops.application()).status.conditions)).toMatch(/field manager someone-else/);
    });
  });

  test("leaves out a field that the cluster does not know, and says so", async ({ gitops, app }) => {
    const objects = [hook("PreSync", task("migrate", { future: true })), deployment("web", {}, { future: true })];
    await gitops.settles(await gitops.deploy(objects));
    await gitops.hasCondition("UnknownFieldWarning", /Deployment\/web has \.spec\.future/);
    expect((await app.get("Deployment/web")).spec).not.toHaveProperty("future");
    expect((await gitops.settles(await gitops.commit([deployment("web")]))).conditions).toBeUndefined();
  });
});

test.concurrent("why names an object that only a health script finds Degraded", async ({ gitops }) => {
  const script = 'return { status = "Degraded", message = "the feed is stale" }';
  await gitops.home.create(configMap("argocd-cm", { "resource.customizations.health.ConfigMap": script }));
  await gitops.deploy([configMap("feed")], {}, IMPATIENT);
  await gitops.shows({ resources: [{ health: { status: "Degraded" } }] });
  const { objects } = await gitops.home.client.why({ target: "application/shop", namespace: gitops.home.namespace });
  expect(objects[0].verdict).toMatchObject({
    reason: "Degraded",
    evidence: [expect.stringMatching(/by its health check/)],
  });
});
