import { describe, expect } from "vitest";
import { actionsOf, reportOn, test } from "../support/app.ts";
import { annotated, configMap, GATED, hook, inWave, job, task, withMetadata } from "../support/objects.ts";

const MAIN = configMap("main");
const BROKEN = inWave(1, task("broken", { tag: "crash" }));

const helmHook = (events: string, target, more = {}) => annotated({ "helm.sh/hook": events, ...more }, target);
const generated = (target) => withMetadata({ name: undefined, generateName: `${target.metadata.name}-` }, target);
const runsOf = ({ objects }) => objects.map(({ stage, ref, action }) => `${stage?.phase} ${ref.name} ${action}`);

describe.concurrent("phases", () => {
  test("each waits for the hooks of the one before", async ({ app }) => {
    const phases = { before: "PreSync", during: "Sync", after: "PostSync" };
    const running = app.sync([...Object.entries(phases).map(([name, phase]) => hook(phase, task(name, GATED))), MAIN]);
    await app.reaches("Pod/before", "Scheduling");
    expect([await app.get("ConfigMap/main"), await app.get("Pod/during")]).toEqual([undefined, undefined]);
    await app.release("before");
    await app.reaches("Pod/during", "Scheduling");
    await app.find("ConfigMap/main");
    expect(await app.get("Pod/after")).toBeUndefined();
    await app.release("during");
    await app.release("after");
    const hooks = (await running).objects.filter((report) => report.hook);
    expect(hooks.map(({ verdict }) => verdict?.reason)).toEqual(["Completed", "Completed", "Completed"]);
  });

  test("a failed PreSync Job keeps the app from being applied", async ({ app }) => {
    const result = await app.trySync([hook("PreSync", job("migrate", { tag: "crash" })), MAIN]);
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringContaining("Job/migrate") });
    expect(await app.get("ConfigMap/main")).toBeUndefined();
  });

  test("a failed PostSync hook fails the sync", async ({ app }) => {
    const result = await app.trySync([MAIN, hook("PostSync", task("smoke", { tag: "crash" }))]);
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringContaining("Pod/smoke") });
  });

  test("a hook of several phases runs in each", async ({ app }) => {
    const result = await app.sync([hook("PreSync, PostSync", task("both")), MAIN]);
    expect(runsOf(result)).toEqual(["PreSync both created", "Sync main created", "PostSync both created"]);
  });

  test("a Job hook runs anew in an unchanged sync, and its old pod goes", async ({ app }) => {
    const objects = [hook("PreSync", job("migrate")), MAIN];
    await app.sync(objects);
    const [first] = await app.list("Pod");
    await app.sync(objects);
    const pods = await app.list("Pod");
    expect(pods).toMatchObject([{ status: { phase: "Succeeded" } }]);
    expect(pods[0].metadata.uid).not.toBe(first.metadata.uid);
  });

  test("a Job hook that is deleted the moment it ends has succeeded", async ({ app }) => {
    const result = await app.sync([hook("PreSync", job("migrate", {}, { ttlSecondsAfterFinished: 0 })), MAIN]);
    expect(reportOn(result, "Job/migrate")?.verdict?.reason).toBe("Completed");
  });

  test.for(["Skip", "PreSync,Skip", "PreDelete"])("a sync leaves out %s, and says so", async (phases, { app }) => {
    const result = await app.sync([hook(phases, configMap("left")), MAIN]);
    expect(actionsOf(result)).toEqual({ "ConfigMap/main": "created", "ConfigMap/left": "skipped" });
    expect(await app.get("ConfigMap/left")).toBeUndefined();
  });
});

describe.concurrent("a SyncFail hook", () => {
  const ALERT = hook("SyncFail", task("alert"));

  test("runs after a failure, and the sync still fails", async ({ app }) => {
    const result = await app.trySync([BROKEN, ALERT]);
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringContaining("Pod/broken") });
    expect(await app.get("Pod/alert")).toMatchObject({ status: { phase: "Succeeded" } });
  });

  test("runs after each timeout", async ({ app }) => {
    const stuck = annotated({ "fairlead.dev/timeout": "1s" }, task("stuck", GATED));
    expect((await app.trySync([stuck, ALERT])).outcome).toBe("timed-out");
    expect(actionsOf(await app.trySync([stuck, ALERT]))["Pod/alert"]).toBe("created");
    expect(await app.get("Pod/alert")).toMatchObject({ status: { phase: "Succeeded" } });
  });

  test("does not run after a success", async ({ app }) => {
    await app.sync([MAIN, ALERT]);
    expect(await app.get("Pod/alert")).toBeUndefined();
  });

  test("that fails too is a warning, and does not hide the first failure", async ({ app }) => {
    const result = await app.trySync([BROKEN, hook("SyncFail", task("alert", { tag: "crash" }))]);
    expect(result.message).toContain("Pod/broken");
    expect(app.events).toContainEqual({ type: "warning", message: expect.stringContaining("Pod/alert") });
  });
});

describe.concurrent("a hook with generateName", () => {
  const objects = [hook("PreSync", generated(task("migrate"))), MAIN];

  test("gets a new name in each sync, in Argo CD's form", async ({ app }) => {
    const names = [await app.sync(objects), await app.sync(objects)].map((result) => result.objects[0].ref.name);
    expect(names[0]).toMatch(/^migrate-[0-9a-f]{7}-presync-\d{10}$/);
    expect((await app.list("Pod")).map(({ metadata }) => metadata.name)).toEqual(names);
  });

  test("has its earlier runs pruned", async ({ app }) => {
    await app.sync(objects);
    const { name } = (await app.sync(objects, { prune: true })).objects[0].ref;
    expect(await app.list("Pod")).toMatchObject([{ metadata: { name } }]);
  });

  test("is cut short to make a valid Job name", async ({ app }) => {
    const result = await app.sync([hook("PostSync", generated(job("m".repeat(60))))]);
    expect(result.objects[0].ref.name).toHaveLength(63);
  });
});

describe.concurrent("delete policies", () => {
  test.for([
    ["BeforeHookCreation", "succeeded", "stays"],
    ["BeforeHookCreation", "failed", "stays"],
    ["HookSucceeded", "succeeded", "goes"],
    ["HookSucceeded", "failed", "stays"],
    ["HookFailed", "succeeded", "stays"],
    ["HookFailed", "failed", "goes"],
    ["HookSucceeded,HookFailed", "failed", "goes"],
  ])("under %s, a hook that has %s %s", async ([policy, outcome, fate], { app }) => {
    const tag = outcome === "failed" ? "crash" : "v1";
    expect((await app.trySync([hook("PreSync", task("migrate", { tag }), policy), MAIN])).outcome).toBe(outcome);
    expect((await app.get("Pod/migrate")) ? "stays" : "goes").toBe(fate);
  });

  test.for([undefined, "BeforeHookCreation"])(
    "with the policy %s, the next sync replaces it",
    async (policy, { app }) => {
      const objects = [hook("PreSync", configMap("input"), policy)];
      await app.sync(objects);
      const first = await app.get("ConfigMap/input");
      await app.sync(objects);
      expect((await app.find("ConfigMap/input")).metadata.uid).not.toBe(first.metadata.uid);
    },
  );

  test("HookSucceeded waits for the end of the operation, as later hooks may need the object", async ({ app }) => {
    const running = app.sync([
      hook("PreSync", configMap("input"), "HookSucceeded"),
      hook("PostSync", task("use", GATED)),
    ]);
    await app.reaches("Pod/use", "Scheduling");
    expect(await app.get("ConfigMap/input")).toBeDefined();
    await app.release("use");
    await running;
    expect(await app.get("ConfigMap/input")).toBeUndefined();
  });

  test("HookFailed spares a hook that is still running", async ({ app }) => {
    const slow = hook("Sync", inWave(1, task("slow", GATED)), "HookFailed");
    const running = app.trySync([slow, inWave(1, task("broken", { tag: "crash", ...GATED }))]);
    for (const name of ["slow", "broken"]) await app.reaches(`Pod/${name}`, "Scheduling");
    await app.release("broken");
    expect((await running).outcome).toBe("failed");
    expect(await app.get("Pod/slow")).toBeDefined();
  });
});

describe.concurrent("Helm hooks", () => {
  test("map to phases, in the order of their weights", async ({ app }) => {
    const objects = [
      helmHook("pre-install", configMap("a"), { "helm.sh/hook-weight": "5" }),
      helmHook("pre-install", configMap("b"), { "helm.sh/hook-weight": "-5" }),
      helmHook("crd-install", configMap("c")),
      helmHook("post-install,post-upgrade", configMap("d")),
    ];
    const expected = ["PreSync b created", "PreSync a created", "Sync c created", "PostSync d created"];
    expect(runsOf(await app.sync(objects))).toEqual(expected);
  });

  test.for(["test", "pre-rollback", "post-delete"])("%s is skipped", async (event, { app }) => {
    expect(actionsOf(await app.sync([helmHook(event, configMap("left")), MAIN]))["ConfigMap/left"]).toBe("skipped");
    expect(await app.get("ConfigMap/left")).toBeUndefined();
  });

  test("give way to an Argo CD hook on the same object", async ({ app }) => {
    const result = await app.sync([hook("PostSync", helmHook("pre-install", configMap("both")))]);
    expect(runsOf(result)).toEqual(["PostSync both created"]);
  });

  test("follow their delete policy", async ({ app }) => {
    const once = helmHook("pre-install", task("once"), { "helm.sh/hook-delete-policy": "hook-succeeded" });
    expect(reportOn(await app.sync([once]), "Pod/once")?.verdict?.reason).toBe("Completed");
    expect(await app.get("Pod/once")).toBeUndefined();
  });
});
