import { describe, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, secret, task, withMetadata } from "../../support/objects.ts";
import { AUTOMATED, test } from "./gitops.ts";

const MANUAL = { syncPolicy: undefined };
const needingKey = deployment("web", { container: { envFrom: [{ secretRef: { name: "key" } }] } });
const IMPATIENT = { annotations: { "fairlead.dev/grace": "1s" } };

describe.concurrent("a failed operation", () => {
  test("goes on with no commit once the Secret is there, and repeats no hook", async ({ gitops, app }) => {
    const objects = [hook("PreSync", task("migrate")), needingKey, inWave(1, configMap("later"))];
    const commit = await gitops.deploy(objects, {}, IMPATIENT);
    await gitops.fails(/Secret\/key/);
    const { uid } = (await app.get("Pod/migrate")).metadata;

    await app.create(secret("key"));
    await gitops.settles(commit);
    expect(await app.get("ConfigMap/later")).toBeDefined();
    expect((await app.get("Pod/migrate")).metadata.uid).toBe(uid);
  });

  test("goes on once the image is pushed", async ({ gitops, app }) => {
    const objects = [deployment("web", { tag: "late-8" }), inWave(1, configMap("later"))];
    await gitops.settles(await gitops.deploy(objects, {}, IMPATIENT));
    expect(await app.get("ConfigMap/later")).toBeDefined();
  });

  test("goes on once what refused a write has changed", async ({ gitops, app }) => {
    const namespace = `${app.namespace}-later`;
    const commit = await gitops.deploy([withMetadata({ namespace }, configMap("settings"))]);
    await gitops.shows({
      operationState: { finishedAt: expect.any(String), message: expect.stringMatching(namespace) },
    });
    await app.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    await gitops.settles(commit);
  });

  test("is not resumed where a hook failed, and drift is healed meanwhile", async ({ gitops, app }) => {
    const objects = [configMap("settings", { a: "1" }), hook("PostSync", task("smoke", { tag: "crash" }))];
    await gitops.deploy(objects, { syncPolicy: { ...AUTOMATED, retry: { limit: 0 } } });
    const { operationState } = await gitops.fails(/smoke/);
    const { uid } = (await app.get("Pod/smoke")).metadata;
    await app.patch("ConfigMap/settings", { data: { a: "2" } });
    await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1" }));
    await gitops.repository.commit({ "README.md": "Nothing of this app" });
    expect((await gitops.refresh()).status.operationState).toEqual(operationState);
    expect((await app.get("Pod/smoke")).metadata.uid).toBe(uid);
    expect((await gitops.wait()).outcome).toBe("failed");
  });

  test("has the server's own words in its first line, for a new object and a changed one", async ({ gitops }) => {
    await gitops.deploy([deployment("web", {}, { replicas: -1 })]);
    await gitops.hasCondition("SyncError", /spec\.replicas/);
    await gitops.settles(await gitops.commit([deployment("web")]));
    await gitops.commit([deployment("web", {}, { minReadySeconds: -1 })]);
    await gitops.hasCondition("SyncError", /spec\.minReadySeconds/);
  });

  test("is retried as often as retry asks", async ({ gitops }) => {
    const retry = { limit: 2, backoff: { duration: "100ms" } };
    await gitops.deploy([hook("PreSync", task("migrate", { tag: "crash" }))], { syncPolicy: { ...AUTOMATED, retry } });
    await gitops.shows({ operationState: { phase: "Failed", retryCount: 2 } });
    expect((await gitops.refresh()).operation).toBeUndefined();
  });

  test("that awaits its retry shows as failed, and gives way to a new commit", async ({ gitops }) => {
    const retry = { limit: -1, backoff: { duration: "3m" } };
    await gitops.deploy([hook("PreSync", task("migrate", { tag: "crash" }))], { syncPolicy: { ...AUTOMATED, retry } });
    await gitops.fails(/Retry 1 is due/);
    await gitops.settles(await gitops.commit([hook("PreSync", task("migrate"))]));
  });
});

describe.concurrent("a stuck operation", () => {
  test("says what it waits for, and gives way to a new commit", async ({ gitops }) => {
    await gitops.deploy([deployment("web", GATED)]);
    await gitops.shows({ operationState: { phase: "Running", message: expect.stringMatching(/Deployment\/web/) } });
    const waiting = gitops.wait();
    await gitops.settles(await gitops.commit([deployment("web")]));
    expect((await waiting).outcome).toBe("succeeded");
  });

  test("is not Healthy before its last object is there", async ({ gitops, app }) => {
    await gitops.deploy([
      configMap("settings"),
      inWave(1, hook("Sync", task("migrate", GATED))),
      inWave(2, secret("key")),
    ]);
    await app.find("Pod/migrate");
    expect((await gitops.refresh()).status.health.status).toBe("Progressing");
  });

  test("can be terminated, and then stays ended", async ({ gitops, app }) => {
    await gitops.deploy([deployment("web", GATED), inWave(1, configMap("later"))]);
    await app.find("Deployment/web");
    await gitops.home.client.terminateOperation({ name: "shop", namespace: gitops.home.namespace });
    await gitops.fails(/terminated/);
    await app.release("web");
    await gitops.shows({ health: { status: "Healthy" } });
    expect((await gitops.refresh()).status.operationState.phase).toBe("Failed");
    expect(await app.get("ConfigMap/later")).toBeUndefined();
  });

  test("holds up no other Application, and nor does a bad repository", async ({ gitops }) => {
    await gitops.commit([configMap("settings")], "other");
    await gitops.deploy([deployment("web", GATED)]);
    const source = { repoURL: `${gitops.repository.url}-absent`, path: "." };
    await gitops.home.create(gitops.manifest({ source }, { name: "lost" }), gitops.manifest({}, { name: "other" }));
    await gitops.settles(undefined, "other");
    await gitops.hasCondition("ComparisonError", /absent/, "lost");
    expect(await gitops.wait({ name: "lost" })).toMatchObject({ outcome: "failed" });
  });
});

describe.concurrent("a manual Application", () => {
  test("changes only when it is asked to, and only as far", async ({ gitops, app }) => {
    const first = await gitops.deploy([configMap("a", { v: "1" }), configMap("b")], MANUAL);
    await gitops.shows({ sync: { status: "OutOfSync", revision: first }, health: { status: "Missing" } });
    expect((await gitops.sync({ dryRun: true })).outcome).toBe("succeeded");
    expect(await app.get("ConfigMap/a")).toBeUndefined();

    const typo = await gitops.sync({ resources: [{ kind: "ConfigMap", name: "c" }] });
    expect(typo).toMatchObject({ outcome: "failed", message: expect.stringMatching(/no resource :ConfigMap:c/) });
    await gitops.sync({ resources: [{ kind: "ConfigMap", name: "a" }] });
    expect([await app.get("ConfigMap/a"), await app.get("ConfigMap/b")]).toEqual([expect.anything(), undefined]);
    expect((await gitops.sync()).outcome).toBe("succeeded");

    await gitops.commit([configMap("a", { v: "2" })]);
    expect((await gitops.sync({ prune: true })).outcome).toBe("succeeded");
    expect(await app.get("ConfigMap/b")).toBeUndefined();

    await gitops.edit({ operation: { sync: { revision: first } } });
    await gitops.shows({ operationState: { phase: "Succeeded", syncResult: { revision: first } } });
    expect((await app.get("ConfigMap/a")).data).toEqual({ v: "1" });
  });

  test("refuses an operation with a misspelt field", async ({ gitops, app }) => {
    await gitops.deploy([configMap("settings")], MANUAL);
    await gitops.edit({ operation: { sync: { dryrun: true } } });
    await gitops.shows({ operationState: { phase: "Error", message: expect.stringMatching(/dryrun/) } });
    expect((await gitops.refresh()).operation).toBeUndefined();
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
  });

  test("names a field that has no effect, and one that is wrong", async ({ gitops }) => {
    await gitops.deploy([configMap("settings")], { ...MANUAL, future: {} });
    await gitops.hasCondition("UnsupportedFieldWarning", /spec\.future/);
    await gitops.edit({ spec: { syncPolicy: { automated: { prune: "yes" } } } });
    await gitops.hasCondition("InvalidSpecError", /spec\.syncPolicy\.automated\.prune/);
    expect((await gitops.wait()).outcome).toBe("failed");
  });
});
