import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { eventually, type TestApp, test } from "../support/app.ts";
import {
  account,
  claim,
  configMap,
  deployment,
  GATED,
  hook,
  inWave,
  job,
  mounting,
  object,
  secret,
  storageClass,
  widget,
  widgetDefinition,
} from "../support/objects.ts";
import { diagnose, expectMendable, failure, SHORT, WEB } from "./diagnose.ts";

const READS_DB = { container: { env: [{ name: "P", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] } };
const DB = secret("db", { password: "hunter2" });
const MOUNTS_SETTINGS = mounting({ configMap: { name: "settings" } });
const MOUNTS_DATA = mounting({ persistentVolumeClaim: { claimName: "data" } });
const AS_RUNNER = { serviceAccountName: "runner" };

describe.concurrent("what a pod needs", () => {
  for (const [needed, options, via, line] of [
    [DB, READS_DB, "Pod", "name: db"],
    [configMap("settings"), MOUNTS_SETTINGS, "Pod", "name: settings"],
    [account("runner"), AS_RUNNER, "ReplicaSet", "serviceAccountName: runner"],
  ] as const) {
    const objects = [deployment("web", options)];

    test(`an absent ${needed.kind} fails`, async ({ app }) => {
      const found = await diagnose(app, WEB, objects, SHORT);
      expect(found).toMatchObject(failure("ObjectMissing", `Deployment > ${via} > ${needed.kind}`, line));
    });

    test(`a ${needed.kind} that comes late does not`, async ({ app }) => {
      await expectMendable(app, WEB, objects, "ObjectMissing", () => app.create(needed));
    });

    test(`a ${needed.kind} of a later wave is created early`, async ({ app }) => {
      await app.sync([hook("PreSync", job("migrate", options)), ...objects, inWave(2, needed)]);
      const moves = [{ ref: { kind: needed.kind }, from: { wave: 2 }, to: { phase: "PreSync" } }];
      expect(app.events[0]).toMatchObject({ plan: { moves } });
      expect(await app.get("Job/migrate")).toMatchObject({ status: { succeeded: 1 } });
    });
  }

  test("an absent key fails", async ({ app }) => {
    const found = await diagnose(app, WEB, [secret("db", { user: "shop" }), deployment("web", READS_DB)], SHORT);
    expect(found).toMatchObject(failure("KeyMissing", "Deployment > Pod > Secret", "key: password"));
  });

  test("a key that comes late does not", async ({ app }) => {
    await app.create(secret("db", { user: "shop" }));
    const mend = () => app.patch("Secret/db", { stringData: DB.stringData });
    await expectMendable(app, WEB, [deployment("web", READS_DB)], "KeyMissing", mend);
  });

  test("an absent class fails, and those that exist are listed", async ({ app }) => {
    await app.create(claim("data", "fast-sdd"));
    const found = await diagnose(app, WEB, [deployment("web", MOUNTS_DATA)], SHORT);
    const chain = "Deployment > Pod > PersistentVolumeClaim > StorageClass";
    expect(found).toMatchObject({ outcome: "failed", reason: "ObjectMissing", chain });
    expect(found.text).toMatch(/fast-sdd does not exist \(the cluster has: .*standard/);
  });

  test("an absent class of a declared claim points at the claim's line", async ({ app }) => {
    const found = await diagnose(app, "PersistentVolumeClaim/data", [claim("data", "fast-sdd")], SHORT);
    const chain = "PersistentVolumeClaim > StorageClass";
    expect(found).toMatchObject(failure("ObjectMissing", chain, "storageClassName: fast-sdd"));
  });

  test("a class that comes late does not fail", async ({ app }) => {
    const objects = [claim("data", app.namespace), deployment("web", MOUNTS_DATA)];
    await expectMendable(app, WEB, objects, "ObjectMissing", () => app.create(storageClass(app.namespace)));
  });
});

const picky = (app: TestApp, more = {}) => [deployment("web", { nodeSelector: { [app.namespace]: "yes" }, ...more })];
const addNode = (app: TestApp) => app.patch("Node/sandbox", { metadata: { labels: { [app.namespace]: "yes" } } });

async function autoscalerSays(app: TestApp, reason: string) {
  const { metadata } = await eventually(async () => (await app.list("Pod"))[0] ?? expect.fail("there is no pod"));
  const involvedObject = {
    apiVersion: "v1",
    kind: "Pod",
    name: metadata.name,
    namespace: app.namespace,
    uid: metadata.uid,
  };
  const fields = { involvedObject, reason, type: "Normal", source: { component: "cluster-autoscaler" } };
  await app.create(object("v1", "Event", reason.toLowerCase(), fields));
}

/** The gate keeps the pod from being refused before the autoscaler has spoken. */
async function promiseNode(app: TestApp) {
  await autoscalerSays(app, "TriggeredScaleUp");
  await app.release("web");
  await app.reaches(WEB, "NodeComing");
}

describe.concurrent("a pod that no node takes", () => {
  test("fails, at the request that is too large", async ({ app }) => {
    const greedy = deployment("web", { container: { resources: { requests: { cpu: "1000" } } } });
    const found = await diagnose(app, WEB, [greedy], SHORT);
    expect(found).toMatchObject(failure("Unschedulable", "Deployment > Pod", "cpu: '1000'"));
    expect(found.text).toContain("Insufficient cpu");
  });

  test("does not fail if a node comes in time", async ({ app }) => {
    await expectMendable(app, WEB, picky(app), "Unschedulable", () => addNode(app));
  });

  test("outlasts the grace when an autoscaler has promised a node", async ({ app }) => {
    const running = app.sync(picky(app, GATED), SHORT);
    await promiseNode(app);
    await sleep(2 * SHORT.grace);
    await addNode(app);
    await running;
  });

  test("fails when the autoscaler takes its promise back", async ({ app }) => {
    const running = diagnose(app, WEB, picky(app, GATED), SHORT);
    await promiseNode(app);
    await autoscalerSays(app, "NotTriggerScaleUp");
    expect(await running).toMatchObject(failure("Unschedulable", "Deployment > Pod", "nodeSelector:"));
  });
});

describe.concurrent("a kind that the cluster does not serve", () => {
  test("is named if no operator adds it", async ({ app }) => {
    const found = await diagnose(app, "Widget/one", [widget(app.group, "one")], SHORT);
    expect(found).toMatchObject(failure("KindMissing", "Widget", `apiVersion: ${app.group}/v1`));
  });

  test("is waited for while one does", async ({ app }) => {
    const mend = () => app.create(widgetDefinition(app.group));
    await expectMendable(app, "Widget/one", [widget(app.group, "one")], "KindMissing", mend);
  });
});
