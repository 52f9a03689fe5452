import { describe, expect } from "vitest";
import { actionsOf, eventually, reportOn, type TestApp, test, writesOf } from "../support/app.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  GATED,
  inWave,
  job,
  mounting,
  namespace,
  pod,
  storageClass,
  task,
  widget,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";

const MAIN = configMap("main");
const OLD = configMap("old");
const USES_OLD = mounting({ configMap: { name: "old" } });

/** Gives the object a live one's label and stamp, as a copy made with kubectl has. */
const copying = ({ metadata: { labels, annotations } }, target) => withMetadata({ labels, annotations }, target);

async function expectKept(app: TestApp, id: string, why: string, options = {}) {
  const result = await app.sync([MAIN], { prune: true, ...options });
  expect(reportOn(result, id)).toMatchObject({ action: "kept", note: expect.stringContaining(why) });
  expect((await app.get(id)).metadata.deletionTimestamp).toBeUndefined();
}

async function expectPruned(app: TestApp, id: string, options = {}) {
  expect(actionsOf(await app.sync([MAIN], { prune: true, ...options }))[id]).toBe("deleted");
  expect(await app.get(id)).toBeUndefined();
}

describe.concurrent("an object that is no longer declared", () => {
  test("is kept and reported without prune, and a later prune still finds it", async ({ app }) => {
    await app.sync([MAIN, OLD]);
    await expectKept(app, "ConfigMap/old", "--prune", { prune: false });
    await expectPruned(app, "ConfigMap/old");
    expect(actionsOf(await app.sync([MAIN], { prune: true }))).toEqual({ "ConfigMap/main": "unchanged" });
  });

  test("goes after the new objects are applied, the last wave first", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([configMap("a"), inWave(2, configMap("b")), inWave(1, configMap("c"))]);
    await app.sync([inWave(5, MAIN)], { client, prune: true });
    expect(writesOf(proxy).filter((write) => write.includes("configmaps"))).toEqual([
      "PATCH configmaps/main",
      "DELETE configmaps/b",
      "DELETE configmaps/c",
      "DELETE configmaps/a",
    ]);
  });

  test("stays when the sync fails", async ({ app }) => {
    await app.sync([OLD]);
    const result = await app.trySync([task("broken", { tag: "crash" })], { prune: true });
    expect(actionsOf(result)["ConfigMap/old"]).toBe("held");
    expect(await app.get("ConfigMap/old")).toBeDefined();
  });

  test("is awaited until its finalizer lets it go", async ({ app }) => {
    await app.sync([withMetadata({ finalizers: ["example.com/hold"] }, OLD)]);
    const running = app.sync([MAIN], { prune: true });
    await app.reaches("ConfigMap/old", "FinalizerPending");
    await app.patch("ConfigMap/old", { metadata: { finalizers: null } });
    expect(actionsOf(await running)["ConfigMap/old"]).toBe("deleted");
  });

  test("goes with all the rest when the app may be empty", async ({ app }) => {
    await app.sync([OLD]);
    expect(actionsOf(await app.sync([], { prune: true, allowEmpty: true }))).toEqual({ "ConfigMap/old": "deleted" });
  });

  test("is pruned even if the sync that made it failed", async ({ app }) => {
    await app.trySync([OLD, inWave(1, task("broken", { tag: "crash" }))]);
    await expectPruned(app, "ConfigMap/old");
  });
});

describe.concurrent("pruning spares", () => {
  test("a stranger that has copied the app's label and stamp", async ({ app }) => {
    await app.sync([MAIN]);
    await app.create(copying(await app.get("ConfigMap/main"), configMap("copy")));
    expect(actionsOf(await app.sync([MAIN], { prune: true }))).toEqual({ "ConfigMap/main": "unchanged" });
    expect(await app.get("ConfigMap/copy")).toBeDefined();
  });

  test("a stranger with a copied stamp, under a name that the app meant to use", async ({ app }) => {
    await app.trySync([MAIN, deployment("paused", {}, { paused: true }), inWave(1, OLD)]);
    await app.create(copying(await app.get("ConfigMap/main"), OLD));
    await expectKept(app, "ConfigMap/old", "stamp");
  });

  test("an object that someone has made anew, stamp and all", async ({ app }) => {
    await app.sync([OLD]);
    const original = await app.get("ConfigMap/old");
    await app.remove("ConfigMap/old");
    await app.create(copying(original, OLD));
    await expectKept(app, "ConfigMap/old", "anew");
  });

  test("an object that is made anew between the check and the delete", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([OLD]);
    proxy.intercept(async ({ method, path }) => {
      if (method !== "DELETE" || !path.endsWith("/old")) return;
      await app.remove("ConfigMap/old");
      await app.create(configMap("old", { theirs: "yes" }));
    });
    await app.sync([MAIN], { client, prune: true });
    expect((await app.get("ConfigMap/old")).data).toEqual({ theirs: "yes" });
  });

  test("an object marked Prune=false, even with pruneProtected", async ({ app }) => {
    await app.sync([annotated({ "argocd.argoproj.io/sync-options": "Prune=false" }, OLD)]);
    await expectKept(app, "ConfigMap/old", "Prune=false", { pruneProtected: true });
  });

  test("a bound claim, until pruneProtected", async ({ app }) => {
    await app.create(storageClass(app.namespace, { volumeBindingMode: "Immediate" }));
    await app.sync([claim("data", app.namespace), claim("unbound")]);
    await expectKept(app, "PersistentVolumeClaim/data", "--prune-protected");
    expect(await app.get("PersistentVolumeClaim/unbound")).toBeUndefined();
    await expectPruned(app, "PersistentVolumeClaim/data", { pruneProtected: true });
  });

  test("what a pod uses, even with pruneProtected, until that pod has ended", async ({ app }) => {
    await app.sync([OLD]);
    await app.create(task("stranger", { ...USES_OLD, ...GATED }));
    await expectKept(app, "ConfigMap/old", "Pod/stranger", { pruneProtected: true });
    await app.release("stranger");
    await eventually(async () => expect((await app.get("Pod/stranger")).status.phase).toBe("Succeeded"));
    await expectPruned(app, "ConfigMap/old");
  });

  test("nothing for the sake of pods that are pruned too", async ({ app }) => {
    await app.sync([OLD, deployment("web", USES_OLD), pod("bare", USES_OLD)]);
    await expectPruned(app, "ConfigMap/old");
    expect(await app.list("Pod")).toEqual([]);
  });

  test("nothing for the sake of pods that this sync replaces", async ({ app }) => {
    await app.sync([OLD, deployment("web", USES_OLD)]);
    const result = await app.sync([MAIN, deployment("web", mounting({ configMap: { name: "main" } }))], {
      prune: true,
    });
    expect(actionsOf(result)["ConfigMap/old"]).toBe("deleted");
  });

  test("a namespace that holds a stranger, until pruneProtected", async ({ app }) => {
    const other = `${app.namespace}-other`;
    await app.sync([namespace(other)]);
    await app.create(withMetadata({ namespace: other }, configMap("stranger")));
    await expectKept(app, `Namespace/${other}`, "ConfigMap/stranger");
    await expectPruned(app, `Namespace/${other}`, { pruneProtected: true });
  });

  test("the namespace that holds the app's record", async ({ app }) => {
    await app.sync([namespace(app.namespace)]);
    await expectKept(app, `Namespace/${app.namespace}`, "record", { pruneProtected: true });
  });

  test("a CRD with a stranger's resource, until pruneProtected", async ({ app }) => {
    const definition = `CustomResourceDefinition/widgets.${app.group}`;
    await app.sync([widgetDefinition(app.group)]);
    await app.create(widget(app.group, "stranger"));
    await expectKept(app, definition, "every object of its kind");
    await expectPruned(app, definition, { pruneProtected: true });
  });
});

describe.concurrent("another app's object", () => {
  test("is refused, with its owner's name", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([OLD], { name: "blog" });
    const message = expect.stringContaining(`belongs to the app ${app.namespace}/blog`);
    await expect(app.trySync([MAIN, OLD], { client })).rejects.toMatchObject({ code: "refused", message });
    expect(writesOf(proxy)).toEqual([]);
  });

  test("can be adopted, and its first owner then does not prune it", async ({ app }) => {
    await app.sync([OLD]);
    await app.sync([OLD], { name: "blog", adopt: true });
    await app.sync([MAIN], { prune: true });
    expect(await app.get("ConfigMap/old")).toBeDefined();
    expect(actionsOf(await app.delete({ name: "blog" }))).toEqual({ "ConfigMap/old": "deleted" });
  });

  test("is not the same as one that no app owns, which is taken over", async ({ app }) => {
    await app.create(OLD);
    expect(actionsOf(await app.sync([OLD]))).toEqual({ "ConfigMap/old": "updated" });
    await expectPruned(app, "ConfigMap/old");
  });
});

test.concurrent("what an unfinished Job needs is kept while it has no pod", async ({ app }) => {
  await app.sync([configMap("stays"), configMap("needed")]);
  await app.create(
    job("report", { container: { envFrom: [{ configMapRef: { name: "needed" } }] } }, { suspend: true }),
  );
  const prune = async () => reportOn(await app.sync([configMap("stays")], { prune: true }), "ConfigMap/needed");
  expect(await prune()).toMatchObject({ action: "kept", note: "Job/report still uses it" });
  await app.patch("Job/report", { spec: { suspend: false } });
  await eventually(async () => expect((await app.get("Job/report")).status.completionTime).toBeDefined());
  expect(await prune()).toMatchObject({ action: "deleted" });
});
