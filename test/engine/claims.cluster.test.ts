import { describe, expect } from "vitest";
import { actionsOf, eventually, reportOn, type TestApp, test } from "../support/app.ts";
import { claim, deployment, GATED, inWave, mounting, pod, rules, storageClass } from "../support/objects.ts";

const DATA = "PersistentVolumeClaim/data";
const USES_DATA = mounting({ persistentVolumeClaim: { claimName: "data" } });
const CONSUMER = inWave(1, deployment("web", USES_DATA));

async function expectDeferredThenBound(app: TestApp, objects: object[], options = {}) {
  const result = await app.sync(objects, options);
  expect(app.told(DATA).map(({ verdict }) => verdict?.state)).toContain("deferred");
  expect(reportOn(result, DATA)?.verdict).toMatchObject({ state: "ready", message: "is bound" });
  expect(await app.get(DATA)).toMatchObject({ status: { phase: "Bound" } });
  expect(await app.get("Deployment/web")).toMatchObject({ status: { readyReplicas: 1 } });
}

describe.concurrent("a claim that waits for its first consumer, a wave before it", () => {
  test("binds when its class is live", async ({ app }) => {
    await app.create(storageClass(app.namespace));
    await expectDeferredThenBound(app, [claim("data", app.namespace), CONSUMER]);
  });

  test("binds when its class is the default", async ({ app }) => {
    await expectDeferredThenBound(app, [claim("data"), CONSUMER]);
  });

  test("binds when its class is in the same wave", async ({ app }) => {
    await expectDeferredThenBound(app, [claim("data", app.namespace), storageClass(app.namespace), CONSUMER]);
  });

  test("binds when its class is in a later wave, which the plan moves up", async ({ app }) => {
    const objects = [claim("data", app.namespace), CONSUMER, inWave(2, storageClass(app.namespace))];
    await expectDeferredThenBound(app, objects);
    expect(app.events[0].plan.moves).toMatchObject([
      { ref: { kind: "StorageClass" }, from: { wave: 2 }, to: { wave: 0 } },
    ]);
  });

  test("binds when the user may not read its class", async ({ app }) => {
    const { proxy, client } = await app.proxied({ as: await app.user(rules(["*"], ["*.*"])) });
    await expectDeferredThenBound(app, [claim("data", "standard"), CONSUMER], { client });
    const asked = proxy.requests.filter(({ path }) => path.includes("/storageclasses"));
    expect(new Set(asked.map(({ answer }) => answer?.status))).toEqual(new Set([403]));
  });

  test("fails the sync when no provisioner answers for the consumer", async ({ app }) => {
    await app.create(storageClass(app.namespace, { provisioner: "absent" }));
    const result = await app.trySync([claim("data", app.namespace), CONSUMER], { grace: 1000 });
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringMatching(/data .*provisioner absent/) });
    expect(actionsOf(result)["Deployment/web"]).toBe("created");
  });

  test("is awaited while a pod that uses it has yet to be scheduled", async ({ app }) => {
    await app.create(pod("stranger", { ...USES_DATA, ...GATED }));
    const running = app.sync([claim("data")]);
    await app.reaches(DATA, "deferred");
    await app.release("stranger");
    expect(reportOn(await running, DATA)?.verdict?.state).toBe("ready");
  });
});

describe.concurrent("a claim with no consumer", () => {
  test("succeeds, and says that it is deferred", async ({ app }) => {
    const deferred = { state: "deferred", reason: "WaitForFirstConsumer" };
    expect(reportOn(await app.sync([claim("data")]), DATA)?.verdict).toMatchObject(deferred);
    expect((await app.status())?.objects).toMatchObject([{ verdict: deferred }]);
  });

  test("stays deferred when only a template with no pods names it", async ({ app }) => {
    const result = await app.sync([claim("data"), inWave(1, deployment("web", USES_DATA, { replicas: 0 }))]);
    expect(reportOn(result, DATA)?.verdict?.state).toBe("deferred");
  });

  test("must bind if its class binds at once", async ({ app }) => {
    await app.create(storageClass(app.namespace, { volumeBindingMode: "Immediate", provisioner: "absent" }));
    const result = await app.trySync([claim("data", app.namespace), CONSUMER], { grace: 1000 });
    expect(result.outcome).toBe("failed");
    expect(reportOn(result, DATA)?.verdict?.reason).toBe("NoProvisioner");
    expect(actionsOf(result)["Deployment/web"]).toBe("held");
  });
});

describe.concurrent("a bound claim", () => {
  test("passes unchanged", async ({ app }) => {
    await app.sync([claim("data"), CONSUMER]);
    const result = await app.sync([claim("data"), CONSUMER]);
    expect(reportOn(result, DATA)).toMatchObject({ action: "unchanged", verdict: { state: "ready" } });
  });

  test("passes when it is resized", async ({ app }) => {
    await app.sync([claim("data"), CONSUMER]);
    const result = await app.sync([claim("data", undefined, "2Gi"), CONSUMER]);
    expect(reportOn(result, DATA)).toMatchObject({ action: "updated", verdict: { state: "ready" } });
    await eventually(async () => expect((await app.get(DATA)).status.capacity).toEqual({ storage: "2Gi" }));
  });
});
