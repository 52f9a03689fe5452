import { resolve } from "node:path";
import { describe, expect, inject } from "vitest";
import { deleteOrphanedRecords } from "../../../src/controller/application/orphaned-records.ts";
import { readManifests } from "../../../src/index.ts";
import { eventually, writesOf } from "../../support/app.ts";
import {
  annotated,
  configMap,
  deployment,
  hook,
  inWave,
  mounting,
  pod,
  secret,
  task,
  widgetDefinition,
} from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { startProxy } from "../../support/proxy.ts";
import { AUTOMATED, FINALIZER, test } from "./gitops.ts";

await putOnPath("helm");

describe.concurrent("an automated Application", () => {
  test("follows Git through drift, a bad commit, its fix and deletion", async ({ gitops, app }) => {
    const settings = configMap("settings", { colour: "blue" });
    const first = await gitops.deploy([settings, configMap("old"), deployment("web")], {}, { finalizers: [FINALIZER] });
    expect((await gitops.wait()).outcome).toBe("succeeded");
    expect(await gitops.settles(first)).toMatchObject({
      history: [{ id: 0, revision: first, initiatedBy: { automated: true } }],
      resources: expect.arrayContaining([
        expect.objectContaining({ kind: "Deployment", name: "web", status: "Synced", health: { status: "Healthy" } }),
      ]),
      summary: { images: ["sandbox.invalid/web:v1"] },
    });

    await app.patch("ConfigMap/settings", { data: { colour: "red" } });
    await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ colour: "blue" }));
    await app.remove("ConfigMap/old");
    await app.find("ConfigMap/old");
    expect((await gitops.settles(first)).history).toHaveLength(1);

    await gitops.commit([settings, configMap("old"), deployment("web", { tag: "missing" })]);
    await gitops.refresh();
    expect(await gitops.wait()).toMatchObject({ outcome: "failed", message: expect.stringMatching(/web:missing/) });
    await gitops.shows({ health: { status: "Degraded" }, operationState: { phase: "Failed" } });

    const fix = await gitops.commit([settings, deployment("web", { tag: "v2" })]);
    const status = await gitops.settles(fix);
    expect(status.history.map(({ revision }) => revision)).toEqual([first, expect.any(String), fix]);
    expect(status.conditions).toBeUndefined();
    expect(await app.get("ConfigMap/old")).toBeUndefined();
    const reasons = (await gitops.home.list("Event")).map(({ type, reason }) => `${type} ${reason}`);
    expect(reasons).toEqual(expect.arrayContaining(["Normal OperationStarted", "Warning OperationCompleted"]));

    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect([await app.get("Deployment/web"), await app.get("ConfigMap/settings")]).toEqual([undefined, undefined]);
    await eventually(async () => expect(await gitops.listRecords()).toEqual([]));
  });

  test("deploys a claim that waits for its pod, and a Lease whose holder it leaves alone", async ({ gitops, app }) => {
    const example = await readManifests([resolve(import.meta.dirname, "../../../examples/claim-and-lease")]);
    const own = JSON.stringify(example.map(({ object }) => object)).replaceAll("on-first-use", app.namespace);
    const commit = await gitops.deploy(JSON.parse(own));
    await gitops.settles(commit);
    expect((await app.get("PersistentVolumeClaim/data")).status.phase).toBe("Bound");

    await app.patch("Lease/web-leader", { spec: { holderIdentity: "web-1" } });
    expect((await gitops.refresh()).status.sync.status).toBe("Synced");
    expect((await app.get("Lease/web-leader")).spec.holderIdentity).toBe("web-1");
  });

  test("at rest sends nothing but watches and renewals of its Lease", async ({ gitops, app }) => {
    const proxy = await startProxy(inject("kubeconfig"));
    gitops.home.afterwards(() => proxy.close());
    const objects = [configMap("settings"), secret("key", { token: "hunter2" }), deployment("web")];
    await Promise.all([gitops.commit(objects), gitops.start({ kubeconfig: proxy.kubeconfig })]);
    await gitops.home.create(gitops.manifest());
    await gitops.settles();
    const renewals = () => writesOf(proxy).filter((each) => each.includes("leases/")).length;
    const untilRenewed = async () => {
      const before = renewals();
      await eventually(() => expect(renewals()).toBeGreaterThan(before));
    };
    await untilRenewed();
    proxy.requests.length = 0;

    await app.patch("Deployment/web", { status: { collisionCount: 1 } }, "status");
    await untilRenewed();
    const others = proxy.requests.filter(({ watch, path }) => !watch && !path.includes("/leases/"));
    expect(others.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
    expect(JSON.stringify([await gitops.application(), gitops.log])).not.toMatch(/hunter2|aHVudGVyMg/);
  });

  test("runs again for a change to a hook alone, and not for a commit that changes nothing", async ({
    gitops,
    app,
  }) => {
    const withHook = (tag: string) => [configMap("settings"), hook("PreSync", task("migrate", { tag }))];
    await gitops.settles(await gitops.deploy(withHook("v1")));
    const idle = await gitops.repository.commit({ "README.md": "Shop" });
    expect((await gitops.settles(idle)).history).toHaveLength(1);

    const commit = await gitops.commit(withHook("v2"));
    await gitops.shows({ history: [{ id: 0 }, { id: 1, revision: commit }] });
    expect((await app.get("Pod/migrate")).spec.containers[0].image).toBe("sandbox.invalid/migrate:v2");
  });

  test("without selfHeal or prune, only reports drift and what is left", async ({ gitops, app }) => {
    const settings = (colour: string) => configMap("settings", { colour });
    await gitops.settles(await gitops.deploy([settings("blue"), configMap("old")], { syncPolicy: { automated: {} } }));
    await app.patch("ConfigMap/settings", { data: { colour: "red" } });
    await gitops.shows({ sync: { status: "OutOfSync" } });
    await gitops.refresh();
    expect((await app.get("ConfigMap/settings")).data).toEqual({ colour: "red" });

    const revision = await gitops.commit([settings("green")]);
    const { resources } = await gitops.shows({ operationState: { phase: "Succeeded", syncResult: { revision } } });
    expect(resources).toContainEqual(expect.objectContaining({ name: "old", requiresPruning: true }));
    expect((await app.get("ConfigMap/settings")).data).toEqual({ colour: "green" });
    expect(await app.get("ConfigMap/old")).toBeDefined();
  });

  test("is Synced after a commit with an ignored field left as it is", async ({ gitops, app }) => {
    const web = (tag: string) => [deployment("web", { tag }, { replicas: 1 })];
    const ignoreDifferences = [{ group: "apps", kind: "Deployment", jsonPointers: ["/spec/replicas"] }];
    const syncPolicy = { ...AUTOMATED, syncOptions: ["RespectIgnoreDifferences=true"] };
    await gitops.settles(await gitops.deploy(web("v1"), { ignoreDifferences, syncPolicy }));
    await app.patch("Deployment/web", { spec: { replicas: 2 } }, "scale");
    await gitops.settles(await gitops.commit(web("v2")));
    expect((await app.get("Deployment/web")).spec.replicas).toBe(2);
  });

  test("prunes everything only with allowEmpty", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("settings")]));
    await gitops.commit([]);
    await gitops.hasCondition("SyncError", /allowEmpty/);
    expect(await app.get("ConfigMap/settings")).toBeDefined();

    await gitops.edit({ spec: { syncPolicy: { automated: { allowEmpty: true } } } });
    await eventually(async () => expect(await app.get("ConfigMap/settings")).toBeUndefined());
  });

  test("waits for confirmation to prune", async ({ gitops, app }) => {
    const precious = annotated({ "argocd.argoproj.io/sync-options": "Prune=confirm" }, configMap("precious"));
    await gitops.settles(await gitops.deploy([configMap("settings"), precious]));
    const commit = await gitops.commit([configMap("settings")]);
    await gitops.shows({ operationState: { phase: "Running", message: expect.stringMatching(/confirmation/) } });
    expect(await app.get("ConfigMap/precious")).toBeDefined();

    const annotations = { "argocd.argoproj.io/deletion-approved": new Date().toISOString() };
    await gitops.edit({ metadata: { annotations } });
    await gitops.settles(commit);
    expect(await app.get("ConfigMap/precious")).toBeUndefined();
  });

  test("holds later waves while a workload is paused", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([deployment("web")]));
    await app.patch("Deployment/web", { spec: { paused: true } });
    const commit = await gitops.commit([deployment("web", { tag: "v2" }), inWave(1, configMap("later"))]);
    await gitops.shows({ health: { status: "Suspended" }, operationState: { phase: "Running" } });
    expect((await gitops.wait()).outcome).toBe("suspended");
    expect(await app.get("ConfigMap/later")).toBeUndefined();

    await app.patch("Deployment/web", { spec: { paused: null } });
    await gitops.settles(commit);
    expect(await app.get("ConfigMap/later")).toBeDefined();
  });

  test("without the finalizer leaves its objects, for another to take", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("settings")]));
    const { uid } = (await app.get("ConfigMap/settings")).metadata;
    await gitops.home.remove("Application/shop");
    const source = { repoURL: gitops.repository.url, path: "shop" };
    await gitops.home.create(gitops.manifest({ source }, { name: "renamed" }));
    await gitops.settles(undefined, "renamed");
    expect((await app.get("ConfigMap/settings")).metadata.uid).toBe(uid);
  });

  test("inherits nothing from one of its name that went while no controller ran", async ({ gitops, app }) => {
    const [controller] = await Promise.all([gitops.start(), gitops.commit([configMap("old")])]);
    await gitops.home.create(gitops.manifest());
    await gitops.settles();
    await controller.stop();
    await gitops.home.remove("Application/shop");
    const { admin, namespace } = gitops.home;
    const later = { ...admin, now: () => admin.now() + 120_000 };
    await deleteOrphanedRecords({ cluster: admin, namespace }, () => []);
    await deleteOrphanedRecords({ cluster: later, namespace }, () => [gitops.manifest({}, { namespace })]);
    expect(await gitops.listRecords()).toHaveLength(1);

    await gitops.settles(await gitops.deploy([configMap("new")]));
    expect(await app.get("ConfigMap/old")).toBeDefined();
    await deleteOrphanedRecords({ cluster: later, namespace }, () => []);
    expect(await gitops.listRecords()).toEqual([]);
  });

  test("leaves what a pod still uses, and does not keep trying", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("settings"), configMap("old")]));
    await app.create(pod("reader", mounting({ configMap: { name: "old" } })));
    await gitops.commit([configMap("settings")]);
    await gitops.hasCondition("KeptResourceWarning", /Pod\/reader still uses it/);
    expect((await gitops.refresh()).operation).toBeUndefined();
  });

  test("keeps a CRD, does not keep trying to prune it, and still goes", async ({ gitops, app }) => {
    await gitops.deploy([configMap("main"), widgetDefinition(app.group)], {}, { finalizers: [FINALIZER] });
    const { operationState } = await gitops.settles();
    await gitops.commit([configMap("main")]);
    await gitops.hasCondition("KeptResourceWarning", /it is a CRD.*fairlead.dev\/prune-protected/);
    await gitops.refresh();
    await gitops.refresh();
    expect((await gitops.application())?.status).toMatchObject({ sync: { status: "OutOfSync" }, operationState });
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/main")).toBeUndefined();
    expect((await app.get(`crd/widgets.${app.group}`)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("takes its CRD with it under the annotation prune-protected", async ({ gitops, app }) => {
    const metadata = { finalizers: [FINALIZER], annotations: { "fairlead.dev/prune-protected": "true" } };
    await gitops.deploy([widgetDefinition(app.group)], {}, metadata);
    await gitops.settles();
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get(`crd/widgets.${app.group}`)).toBeUndefined();
  });

  test("can declare other Applications, and takes them with it", async ({ gitops, app }) => {
    const finalizers = [FINALIZER];
    await gitops.commit([configMap("settings")], "child");
    const child = gitops.manifest({}, { name: "child", namespace: gitops.home.namespace, finalizers });
    await gitops.settles(await gitops.deploy([child], {}, { finalizers }));
    await gitops.settles(undefined, "child");
    expect((await gitops.refresh()).status.sync.status).toBe("Synced");

    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect([await gitops.application("child"), await app.get("ConfigMap/settings")]).toEqual([undefined, undefined]);
  });

  test("takes a chart's values from another source", async ({ gitops, app }) => {
    await gitops.repository.commit({
      "chart/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
      "chart/templates/settings.yaml": configMap("settings", { colour: "{{ .Values.colour }}" }),
      "prod.yaml": { colour: "green" },
    });
    const repoURL = gitops.repository.url;
    const sources = [
      { repoURL, path: "chart", helm: { valueFiles: ["$values/prod.yaml"] } },
      { repoURL, ref: "values" },
    ];
    const commit = await gitops.deploy([], { source: undefined, sources });
    await gitops.shows({ sync: { status: "Synced", revisions: [commit, commit] }, sourceTypes: ["Helm", ""] });
    expect((await app.get("ConfigMap/settings")).data).toEqual({ colour: "green" });
  });
});
