import { describe, expect } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import { annotated, configMap, hook, task, withMetadata } from "../../support/objects.ts";
import { FINALIZER, hasRun, IN_CLUSTER, labelledSecret, project, test } from "./gitops.ts";

const CASCADING = { finalizers: [FINALIZER] };
const OPEN = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };

describe.concurrent("a deletion ends for", () => {
  test("a project, once no Application uses it", async ({ gitops }) => {
    const commit = await gitops.deploy([configMap("settings")], { project: "shop" }, CASCADING);
    await gitops.home.create(
      withMetadata(CASCADING, project("shop", OPEN)),
      withMetadata(CASCADING, project("idle", OPEN)),
    );
    await gitops.settles(commit);
    await Promise.all(["shop", "idle"].map((name) => gitops.home.remove(`AppProject/${name}`)));
    await eventually(async () => expect(await gitops.home.get("AppProject/idle")).toBeUndefined());
    expect(await gitops.home.get("AppProject/shop")).toBeDefined();
    await gitops.home.remove("Application/shop");
    await eventually(async () => expect(await gitops.home.get("AppProject/shop")).toBeUndefined());
  });

  test("an Application that declares itself and its project", async ({ gitops, app }) => {
    const here = { namespace: gitops.home.namespace, ...CASCADING };
    const own = [gitops.manifest({ project: "shop" }, here), withMetadata(here, project("shop", OPEN))];
    const [commit] = await Promise.all([gitops.commit([...own, configMap("settings")]), gitops.start()]);
    await gitops.home.create(...own);
    await gitops.settles(commit);
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
    await eventually(async () => expect(await gitops.home.get("AppProject/shop")).toBeUndefined());
  });

  test("an Application whose cluster's Secret has gone, and its objects stay", async ({ gitops, app }) => {
    await gitops.home.create(labelledSecret("cluster", "near", { name: "near", server: IN_CLUSTER }));
    const destination = { name: "near", namespace: app.namespace };
    await gitops.settles(await gitops.deploy([configMap("settings")], { destination }, CASCADING));
    await gitops.home.remove("Secret/near");
    await gitops.hasCondition("InvalidSpecError", /knows no cluster/);
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/settings")).toBeDefined();
  });
});

describe.concurrent("an Application that Argo CD has deployed", () => {
  /** Applies a ConfigMap as Argo CD would for the Application `owner`. */
  async function deployAsArgoCd(app: TestApp, name: string, owner = "shop") {
    const id = `${owner}:/ConfigMap:${app.namespace}/${name}`;
    const tracked = annotated({ "argocd.argoproj.io/tracking-id": id }, configMap(name, { a: "1" }));
    const api = (await app.admin.readCatalog()).findByName("ConfigMap");
    await app.admin.apply(api, withMetadata({ namespace: app.namespace }, tracked), {
      fieldManager: "argocd-controller",
    });
  }
  const declare = (a: string) => [hook("PreSync", task("migrate")), configMap("settings", { a })];

  test("is taken over with no hook if it is in sync", async ({ gitops, app }) => {
    await deployAsArgoCd(app, "settings");
    await gitops.settles(await gitops.deploy(declare("1")));
    expect((await gitops.refresh()).operation).toBeUndefined();
    expect(await app.get("Pod/migrate")).toBeUndefined();

    await gitops.settles(await gitops.commit(declare("2")));
    expect(await app.get("Pod/migrate")).toBeDefined();
  });

  test("runs its hooks if it is not", async ({ gitops, app }) => {
    await deployAsArgoCd(app, "settings");
    await gitops.settles(await gitops.deploy(declare("2")));
    expect(await app.get("Pod/migrate")).toBeDefined();
  });

  test("prunes what its sources drop before its first sync", async ({ gitops, app }) => {
    await Promise.all([deployAsArgoCd(app, "settings"), deployAsArgoCd(app, "dropped")]);
    await gitops.deploy([...declare("1"), configMap("dropped", { a: "1" })], { syncPolicy: undefined });
    await gitops.shows({ sync: { status: "Synced" } });
    await gitops.commit(declare("1"));
    await gitops.shows({ resources: [{ status: "Synced" }, { name: "dropped", requiresPruning: true }] });
    expect((await gitops.sync({ prune: true })).outcome).toBe("succeeded");
    expect(await app.get("ConfigMap/dropped")).toBeUndefined();
  });

  test("takes its objects with it before its first sync, and nobody else's", async ({ gitops, app }) => {
    await Promise.all([deployAsArgoCd(app, "settings"), deployAsArgoCd(app, "foreign", "blog")]);
    const objects = [...declare("1"), configMap("foreign", { a: "1" }), hook("PreDelete", task("farewell"))];
    await gitops.deploy(objects, { syncPolicy: undefined }, CASCADING);
    await gitops.shows({ resources: [{}, {}] });
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
    expect(await app.get("ConfigMap/foreign")).toBeDefined();
    await eventually(async () => expect(await hasRun(app, "farewell")).toBe(true));
  });
});
