import { describe, expect } from "vitest";
import { eventually, reportOn, test } from "../support/app.ts";
import { deployment, GATED, hook, job } from "../support/objects.ts";
import { diagnose, expectRecovered, failure, PATIENT, SHORT, WEB } from "./diagnose.ts";

const POD = "Deployment > Pod";
const web = (tag: string, options = {}, spec = {}) => deployment("web", { tag, ...options }, spec);
const imageLine = (tag: string) => `image: sandbox.invalid/web:${tag}`;
const PULL_SECRET = { imagePullSecrets: [{ name: "registry" }] };
const NON_ROOT = { securityContext: { runAsNonRoot: true } };
const LIMITED = { container: { resources: { limits: { memory: "16Mi" } } } };

describe.concurrent("containers", () => {
  test("an image that the registry lacks fails, in one line for all of its pods", async ({ app }) => {
    const found = await diagnose(app, WEB, [web("missing", {}, { replicas: 3 })]);
    expect(found).toMatchObject(failure("ImageNotFound", POD, imageLine("missing")));
    expect(found.text.match(/Fix: push the image/g)).toHaveLength(1);
    await app.sync([web("v2", {}, { replicas: 3 })]);
  });

  test("an image that is pushed late is waited for, if a grace is set", async ({ app }) => {
    expectRecovered(app, await app.sync([web("late-5")], PATIENT), WEB, "ImageNotFound");
  });

  test("a registry outage that lasts fails", async ({ app }) => {
    const found = await diagnose(app, WEB, [web("flaky-600")], SHORT);
    expect(found).toMatchObject(failure("ImagePullFailed", POD, imageLine("flaky-600")));
    expect(found.text).toContain("503");
  });

  test("a registry outage that ends does not", async ({ app }) => {
    expectRecovered(app, await app.sync([web("flaky-5")]), WEB, "ImagePullFailed");
  });

  test("a denied pull fails, and a rerun with an open image is not blamed for it", async ({ app }) => {
    const found = await diagnose(app, WEB, [web("denied")], SHORT);
    expect(found).toMatchObject(failure("ImagePullDenied", POD, imageLine("denied")));
    await app.sync([web("v2")], SHORT);
  });

  test("a denied pull with an absent pull secret names the secret", async ({ app }) => {
    const found = await diagnose(app, WEB, [web("denied", PULL_SECRET)], SHORT);
    expect(found).toMatchObject(failure("ImagePullDenied", POD, "name: registry"));
    expect(found.text).toContain("Fix: create Secret/registry");
  });

  test("an absent pull secret makes a missing image less than certain, and fails nothing", async ({ app }) => {
    expectRecovered(app, await app.sync([web("late-5", PULL_SECRET)]), WEB, "ImageNotFound");
  });

  test.for([
    ["InvalidImageName", "Not Valid", {}, imageLine("Not Valid")],
    ["RunsAsRoot", "root", NON_ROOT, "runAsNonRoot: true"],
  ] as const)(
    "%s is certain whatever the grace, until it is corrected",
    async ([reason, tag, options, line], { app }) => {
      expect(await diagnose(app, WEB, [web(tag, options)], { grace: 600_000 })).toMatchObject(
        failure(reason, POD, line),
      );
      await app.sync([web("v2", { securityContext: { runAsNonRoot: true, runAsUser: 1000 } })]);
    },
  );

  test("a crash loop fails, with its exit code and log", async ({ app }) => {
    const found = await diagnose(app, WEB, [web("crash")], SHORT);
    expect(found).toMatchObject(failure("CrashLoopBackOff", POD, "name: main"));
    expect(found.text).toMatch(/Exit code 1.*│ log: /s);
  });

  test("a crash loop that ends does not", async ({ app }) => {
    expectRecovered(app, await app.sync([web("crash-6")]), WEB, "CrashLoopBackOff");
  });

  test.for([
    ["CrashLoopBackOff", "brief", {}, "name: main"],
    ["OutOfMemory", "oom", LIMITED, "memory: 16Mi"],
  ] as const)(
    "%s of the image %s fails, and the next revision succeeds",
    async ([reason, tag, options, line], { app }) => {
      const found = await diagnose(app, WEB, [web(tag, options)], { ...SHORT, settle: 10_000 });
      expect(found).toMatchObject(failure(reason, POD, line));
      await app.sync([web("v2")], SHORT);
    },
  );

  test("crashes outlast the grace while another object is on its way", async ({ app }) => {
    const running = app.sync([web("crash-6"), deployment("db", GATED)], { grace: 3000 });
    await Promise.race([running, app.reaches(WEB, "CrashLoopBackOff").then(() => app.reaches(WEB, "ready"))]);
    await app.release("db");
    expectRecovered(app, await running, WEB, "CrashLoopBackOff");
  });

  test("crashes that go on once the other object is ready fail", async ({ app }) => {
    const running = diagnose(app, WEB, [web("crash"), deployment("db", GATED)], SHORT);
    await eventually(async () => {
      const [pod] = await app.list("Pod", "app=web");
      expect(pod.status.containerStatuses[0].restartCount).toBeGreaterThanOrEqual(3);
    });
    await app.release("db");
    const found = await running;
    expect(found).toMatchObject(failure("CrashLoopBackOff", POD, "name: main"));
    expect(reportOn(found.result, "Deployment/db")?.verdict?.state).toBe("ready");
  });

  test("a failed Job gives its log's tail, and a mended hook runs anew", async ({ app }) => {
    const found = await diagnose(app, "Job/migrate", [hook("Sync", job("migrate", { tag: "crash" }))]);
    expect(found).toMatchObject(failure("JobFailed", "Job > Pod", "name: main"));
    expect(found.text).toMatch(/BackoffLimitExceeded.*Exit code 1.*│ log: .*\[simulated\]/s);
    await app.sync([hook("Sync", job("migrate"))]);
  });

  test("a Job gets all the tries that it asks for", async ({ app }) => {
    const retried = job("migrate", { tag: "crash-5", restartPolicy: "OnFailure" }, { backoffLimit: 20 });
    expectRecovered(app, await app.sync([retried], SHORT), "Job/migrate", "CrashLoopBackOff");
  });
});
