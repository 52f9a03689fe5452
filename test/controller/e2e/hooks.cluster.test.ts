import { describe, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, task, withMetadata } from "../../support/objects.ts";
import { FINALIZER, type GitOps, hasRun, project, test } from "./gitops.ts";

const IMPATIENT = { annotations: { "fairlead.dev/grace": "1s" } };
const version = (migration: object, a: string) => [hook("PreSync", migration), configMap("settings", { a })];
const generated = (pod: object) => withMetadata({ name: undefined, generateName: "migrate-" }, pod);
const waitsFor = (gitops: GitOps, message: RegExp) =>
  gitops.shows({ operationState: { phase: "Running", message: expect.stringMatching(message) } });

describe.concurrent("a hook that is at work", () => {
  test.for([
    ["has a name", (pod: object) => pod],
    ["has a generated name", generated],
  ])("and %s ends before a new commit is synced", async ([, name], { gitops, app }) => {
    await gitops.deploy(version(name(task("migrate", GATED)), "1"));
    await waitsFor(gitops, /migrate/);
    const running = await app.list("Pod");

    const commit = await gitops.commit(version(name(task("migrate", { tag: "v2" })), "2"));
    await waitsFor(gitops, /migrate.*an earlier operation/);
    expect((await app.list("Pod")).map(({ metadata }) => metadata.uid)).toEqual([running[0].metadata.uid]);
    expect(await app.get("ConfigMap/settings")).toBeUndefined();

    await app.release("migrate");
    await gitops.settles(commit);
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "2" });
  });

  test("is not pruned by a commit that drops it, even after a restart", async ({ gitops, app }) => {
    const [first] = await Promise.all([gitops.start(), gitops.commit(version(task("migrate", GATED), "1"))]);
    await gitops.home.create(gitops.manifest());
    await waitsFor(gitops, /migrate/);
    await first.stop();
    const [commit] = await Promise.all([gitops.commit([configMap("settings")]), gitops.start()]);
    await waitsFor(gitops, /an earlier operation/);
    await app.remove("Pod/migrate");
    await gitops.settles(commit);
  });

  test("outlasts the Application that another takes over from", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("settings")], {}, { finalizers: [FINALIZER] }));
    await gitops.commit(version(task("migrate", GATED), "1"));
    await waitsFor(gitops, /migrate/);
    await gitops.commit([configMap("settings")], "store");
    await gitops.home.create(gitops.manifest({}, { name: "store" }));
    await gitops.home.remove("Application/shop");
    await gitops.shows({ health: { message: expect.stringMatching(/migrate.*still at work/) } });
    await app.release("migrate");
    await gitops.gone();
    await gitops.settles(undefined, "store");
  });

  test("is replaced after someone has terminated its operation", async ({ gitops }) => {
    await gitops.deploy(version(task("migrate", GATED), "1"));
    await waitsFor(gitops, /migrate/);
    await gitops.edit({ status: { operationState: { phase: "Terminating" } } });
    await gitops.fails(/terminated/);
    await gitops.settles(await gitops.commit(version(task("migrate"), "2")));
  });

  test("is cut off by the administrator's time limit, with no retry", async ({ gitops }) => {
    await gitops.home.create(configMap("argocd-cmd-params-cm", { "controller.sync.timeout.seconds": "4" }));
    await gitops.deploy(version(task("migrate", { tag: "slow-600" }), "1"));
    await gitops.fails(/Timed out.*migrate/);
    expect((await gitops.refresh()).operation).toBeUndefined();
  });
});

test.concurrent("a hook that cannot start gives way to a new commit at once", async ({ gitops }) => {
  await gitops.deploy(version(task("migrate", { tag: "flaky-600" }), "1"));
  await waitsFor(gitops, /pull/);
  await gitops.settles(await gitops.commit(version(task("migrate"), "2")));
});

describe.concurrent("an automated sync with no retry policy", () => {
  test("tries a failed hook again", async ({ gitops }) => {
    await gitops.deploy(version(task("migrate", { tag: "crash" }), "1"));
    await gitops.shows({ operationState: { retryCount: 1, operation: { retry: { limit: 5 } } } });
  });

  test("does not try an unhealthy workload again", async ({ gitops }) => {
    await gitops.deploy([deployment("web", { tag: "missing" })], {}, IMPATIENT);
    expect((await gitops.fails(/image/i)).operationState.message).not.toMatch(/Retry/);
    expect((await gitops.application()).operation).toBeUndefined();
  });
});

test.concurrent("a sync window that closes stops the next wave until it opens", async ({ gitops, app }) => {
  const open = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
  const deny = { kind: "deny", schedule: "* * * * *", duration: "1h", applications: ["*"] };
  const commit = await gitops.deploy([deployment("web", GATED), inWave(1, configMap("later"))], { project: "shop" });
  await gitops.home.create(project("shop", open));
  await waitsFor(gitops, /web/);
  await gitops.home.patch("AppProject/shop", { spec: { syncWindows: [deny] } });
  await waitsFor(gitops, /sync window/);
  await app.release("web");
  await gitops.shows({
    resources: expect.arrayContaining([expect.objectContaining({ health: { status: "Healthy" } })]),
  });
  await gitops.refresh();
  expect(await app.get("ConfigMap/later")).toBeUndefined();

  await gitops.home.patch("AppProject/shop", { spec: { syncWindows: [] } });
  await gitops.settles(commit);
});

describe.concurrent("a delete hook", () => {
  const objects = [configMap("settings"), hook("PreDelete", task("farewell"))];

  test("runs with no finalizer of the user's, and the objects stay", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy(objects));
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    await eventually(async () => expect(await hasRun(app, "farewell")).toBe(true));
    expect(await app.get("ConfigMap/settings")).toBeDefined();
  });

  test("does not run for a deletion that is told not to cascade", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy(objects, {}, { finalizers: [FINALIZER] }));
    await gitops.home.client.deleteApplication({ name: "shop", namespace: gitops.home.namespace, cascade: false });
    await gitops.gone();
    expect(await hasRun(app, "farewell")).toBe(false);
  });

  test("that fails can be mended in Git", async ({ gitops, app }) => {
    const failing = [configMap("settings"), hook("PreDelete", task("farewell", { tag: "crash" }))];
    await gitops.settles(await gitops.deploy(failing, {}, { finalizers: [FINALIZER] }));
    await gitops.home.remove("Application/shop");
    await gitops.hasCondition("DeletionError", /farewell/);
    await gitops.commit(objects);
    await gitops.gone();
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
  });

  test("does not hold an Application whose namespace has gone", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy(objects, { syncPolicy: { automated: {} } }, { finalizers: [FINALIZER] }));
    await app.remove(`Namespace/${app.namespace}`);
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    const warning = expect.objectContaining({ message: expect.stringMatching(/hook does not run.*has gone/) });
    await eventually(() => expect(gitops.log).toContainEqual(warning));
  });
});
