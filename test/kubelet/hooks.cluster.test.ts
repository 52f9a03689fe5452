import { describe, expect } from "vitest";
import { actionsOf, reportOn } from "../support/app.ts";
import { configMap, deployment, hook, job, task } from "../support/objects.ts";
import { listPods, test, UNHURRIED } from "./fixture.ts";
import { container, server } from "./workloads.ts";

const running = (tag: string) => ({ containers: [container("main", `task:${tag}`)] });

describe.concurrent("hooks", () => {
  test("run to their end before and after the app's containers start", async ({ app }) => {
    const web = deployment("web", { containers: [server("v1")] });
    const hooks = [hook("PreSync", job("before", running("slow-2"))), hook("PostSync", task("after", running("v1")))];
    await app.sync([...hooks, web], UNHURRIED);
    const findState = async (name: string) =>
      (await listPods(app, `app=${name}`))[0].status?.containerStatuses?.[0].state;
    const [before, main, after] = await Promise.all(["before", "web", "after"].map(findState));
    const times = [before?.terminated?.finishedAt, main?.running?.startedAt, after?.terminated?.startedAt];
    expect(times).toEqual(times.filter(Boolean).toSorted());
    expect([before?.terminated?.exitCode, after?.terminated?.exitCode]).toEqual([0, 0]);
  });

  test("that fail hold the app back and run SyncFail, and a mended one runs anew", async ({ app }) => {
    const others = [configMap("main"), hook("SyncFail", task("alert", running("v1")))];
    const failed = await app.trySync([hook("PreSync", job("migrate", running("crash"))), ...others], UNHURRIED);
    expect(reportOn(failed, "Job/migrate")?.verdict?.reason).toBe("JobFailed");
    expect(reportOn(failed, "Pod/alert")?.verdict?.reason).toBe("Completed");
    expect(await app.get("ConfigMap/main")).toBeUndefined();

    const mended = await app.sync([hook("PreSync", job("migrate", running("v1"))), ...others], UNHURRIED);
    expect(actionsOf(mended)["ConfigMap/main"]).toBe("created");
  });

  test("that are pods fail as pods", async ({ app }) => {
    const result = await app.trySync([hook("Sync", task("check", running("crash")))], UNHURRIED);
    expect(reportOn(result, "Pod/check")?.verdict).toMatchObject({ state: "failed", reason: "PodFailed" });
  });

  test("go with their pods when their policy says so", async ({ app }) => {
    await app.sync([hook("PreSync", job("migrate", running("v1")), "HookSucceeded"), configMap("main")], UNHURRIED);
    expect([await app.get("Job/migrate"), await app.list("Pod")]).toEqual([undefined, []]);
  });
});
