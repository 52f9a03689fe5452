import { describe, expect } from "vitest";
import { service } from "../support/admission.ts";
import { actionsOf, eventually, reportOn, type TestApp, test } from "../support/app.ts";
import {
  annotated,
  configMap,
  deployment,
  GATED,
  hook,
  inWave,
  job,
  object,
  widget,
  widgetDefinition,
} from "../support/objects.ts";
import { diagnose, expectMendable, failure, SHORT, WEB } from "./diagnose.ts";
import { daemonSet, statefulSet } from "./workloads.ts";

const LATER = inWave(1, configMap("later"));
const DB = "StatefulSet/db";
const WIDGET = "Widget/one";
const PROBED = { container: { readinessProbe: { httpGet: { path: "/healthz", port: 8080 } } } };

/** That the sync goes past this object to the next wave, with this verdict on it. */
async function expectPassed(app: TestApp, id: string, objects: object[], state: string, reason: string) {
  const found = await diagnose(app, id, [...objects, LATER]);
  expect(found).toMatchObject({ outcome: "succeeded", state, reason });
  expect(await app.get("ConfigMap/later")).toBeDefined();
}

/** Starts a sync of a widget whose CRD declares a status, and then reports on it as its operator. */
async function operate(app: TestApp, condition: object) {
  await app.create(widgetDefinition(app.group, { subresources: { status: {} } }));
  const running = diagnose(app, WIDGET, [widget(app.group, "one")]);
  await report(app, 1, condition);
  return { running };
}

async function report(app: TestApp, observedGeneration: number | undefined, condition: object) {
  const id = `widgets.${app.group}/one`;
  await app.find(id);
  await app.patch(id, { status: { observedGeneration, conditions: [condition] } }, "status");
}

const READY = { type: "Ready", status: "True" };
const STALLED = { type: "Stalled", status: "True", reason: "BadSize", message: "size must be even" };

describe.concurrent("waits", () => {
  test("a LoadBalancer that nothing takes up is unverified", async ({ app }) => {
    const balancer = service("web", { type: "LoadBalancer", loadBalancerClass: "example.com/absent" });
    await expectPassed(app, "Service/web", [balancer], "unverified", "NoAddress");
  });

  test.for([
    ["absent", "unverified", "NoAddress"],
    ["nginx", "ready", "Ready"],
  ])("an Ingress of the class %s is %s", async ([ingressClassName, state, reason], { app }) => {
    const spec = { ingressClassName, defaultBackend: { service: { name: "web", port: { number: 80 } } } };
    await expectPassed(app, "Ingress/web", [object("networking.k8s.io/v1", "Ingress", "web", { spec })], state, reason);
  });

  test("a custom resource with no status is unverified", async ({ app }) => {
    const objects = [widgetDefinition(app.group, { subresources: { status: {} } }), widget(app.group, "one")];
    await expectPassed(app, WIDGET, objects, "unverified", "NoStatus");
  });

  test("a status that may be old, with no generation to tell by, is unverified", async ({ app }) => {
    await app.create(widgetDefinition(app.group, { subresources: { status: {} } }), widget(app.group, "one"));
    await report(app, undefined, READY);
    await expectPassed(app, WIDGET, [widget(app.group, "one", { size: 2 })], "unverified", "NoStatus");
  });

  test("a custom resource that is not Ready is waited for", async ({ app }) => {
    const { running } = await operate(app, { type: "Ready", status: "False", reason: "Creating" });
    await app.reaches(WIDGET, "Reconciling");
    await report(app, 1, READY);
    expect(await running).toMatchObject({ outcome: "succeeded", reason: "Ready" });
  });

  test("one that stalls fails, and its stale status does not decide the next sync", async ({ app }) => {
    const found = await (await operate(app, STALLED)).running;
    expect(found).toMatchObject(failure("Stalled", "Widget", `apiVersion: ${app.group}/v1`));
    expect(found.text).toContain("BadSize: size must be even");

    const rerun = app.sync([widget(app.group, "one", { size: 2 })], SHORT);
    await app.reaches(WIDGET, "NotObserved");
    await report(app, 2, READY);
    await rerun;
  });

  test("a progress deadline fails, and one left from before does not", async ({ app }) => {
    const found = await diagnose(app, WEB, [
      deployment("web", { tag: "unready", ...PROBED }, { progressDeadlineSeconds: 3 }),
    ]);
    expect(found).toMatchObject({ outcome: "failed", reason: "ProgressDeadlineExceeded", chain: "Deployment > Pod" });
    await app.sync([deployment("web", { tag: "slow-2", ...PROBED })], SHORT);
  });

  test("a timeout names the probe and what was held", async ({ app }) => {
    const objects = [deployment("web", { tag: "unready", ...PROBED }), LATER];
    // The pod runs before the clock starts, so that a slow machine cannot change the diagnosis.
    await app.sync([annotated({ "fairlead.dev/skip-await": "true" }, objects[0])]);
    await eventually(async () => expect(await app.list("Pod")).toMatchObject([{ status: { phase: "Running" } }]));
    const found = await diagnose(app, WEB, objects, { timeout: 8000, ...SHORT });
    expect(found).toMatchObject({ outcome: "timed-out", reason: "NotReady", line: "readinessProbe:" });
    expect(found.text).toContain("Readiness probe");
    expect(reportOn(found.result, "ConfigMap/later")).toMatchObject({ action: "held", note: `behind ${WEB}` });
  });

  test("a probe that passes late outlasts the grace", async ({ app }) => {
    await app.sync([deployment("web", { tag: "slow-4", ...PROBED })], SHORT);
    expect(app.told(WEB).map(({ verdict }) => verdict?.state)).not.toContain("stalled");
  });

  test("a partition is ready with its old pods", async ({ app }) => {
    const spec = { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } };
    await app.sync([statefulSet("db", {}, spec)]);
    await expectPassed(app, DB, [statefulSet("db", { tag: "v2" }, spec)], "ready", "ReadyWithOldPods");
    const images = (await app.list("Pod")).map((pod) => pod.spec.containers[0].image);
    expect(images).toEqual(["sandbox.invalid/db:v1", "sandbox.invalid/db:v2"]);
  });

  test.for([
    [DB, statefulSet],
    ["DaemonSet/db", daemonSet],
  ] as const)("%s with OnDelete is ready with its old pod", async ([id, make], { app }) => {
    const spec = { updateStrategy: { type: "OnDelete" } };
    await app.sync([make("db", {}, spec)]);
    await expectPassed(app, id, [make("db", { tag: "v2" }, spec)], "ready", "ReadyWithOldPods");
  });

  test.for([
    [DB, statefulSet("db", { tag: "missing" }, { replicas: 0 })],
    [WEB, deployment("web", { tag: "missing" }, { replicas: 0 })],
  ] as const)("%s with no replicas is ready", async ([id, workload], { app }) => {
    await expectPassed(app, id, [workload], "ready", "Ready");
  });

  test("a paused rollout ends the sync, which succeeds if it holds nothing back", async ({ app }) => {
    const paused = deployment("web", {}, { paused: true });
    const verdict = { state: "suspended", reason: "Paused", line: "paused: true" };
    expect(await diagnose(app, WEB, [paused])).toMatchObject({ outcome: "succeeded", ...verdict });
    const found = await diagnose(app, WEB, [paused, LATER]);
    expect(found).toMatchObject({ outcome: "suspended", ...verdict });
    expect(actionsOf(found.result)["ConfigMap/later"]).toBe("held");
    await expectPassed(app, WEB, [deployment("web")], "ready", "Ready");
  });

  test.for([
    ["v1", "succeeded", "Completed"],
    ["crash", "failed", "JobFailed"],
  ])("a hook of %s that is deleted as it ends has %s", async ([tag, outcome, reason], { app }) => {
    const fleeting = hook("PreSync", job("migrate", { tag }, { ttlSecondsAfterFinished: 0 }));
    expect(await diagnose(app, "Job/migrate", [fleeting, LATER])).toMatchObject({ outcome, reason });
    await eventually(async () => expect(await app.get("Job/migrate")).toBeUndefined());
  });

  test("a pod of a bad revision that holds a StatefulSet is named, and deleting it helps", async ({ app }) => {
    expect(await diagnose(app, DB, [statefulSet("db", { tag: "missing" })])).toMatchObject({ reason: "ImageNotFound" });
    const found = await diagnose(app, DB, [statefulSet("db")], SHORT);
    expect(found).toMatchObject({ outcome: "failed", reason: "OldPodBlocksRollout", chain: "StatefulSet > Pod" });
    expect(found.text).toContain(`kubectl delete pod db-0 -n ${app.namespace}`);
    await expectMendable(app, DB, [statefulSet("db")], "OldPodBlocksRollout", () => app.remove("Pod/db-0"));
  });

  test("an autoscaler with no metrics is unverified", async ({ app }) => {
    const spec = { maxReplicas: 3, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } };
    const objects = [deployment("web"), object("autoscaling/v2", "HorizontalPodAutoscaler", "web", { spec })];
    await expectPassed(app, "HorizontalPodAutoscaler/web", objects, "unverified", "NoMetrics");
  });

  test.for(["fairlead.dev/skip-await", "pulumi.com/skipAwait"])("%s passes a broken object", async (name, { app }) => {
    const broken = annotated({ [name]: "true" }, deployment("web", { tag: "missing" }));
    await expectPassed(app, WEB, [broken], "unverified", "WaitSkipped");
  });

  test.for([
    ["fairlead.dev/timeout", "2s"],
    ["pulumi.com/timeoutSeconds", "2"],
  ])("%s times the sync out for its object", async ([name, value], { app }) => {
    const found = await diagnose(app, WEB, [annotated({ [name]: value }, deployment("web", GATED))]);
    expect(found.result).toMatchObject({ outcome: "timed-out", message: expect.stringMatching(/2s.*web|web.*2s/) });
  });

  test("pulumi.com/waitFor holds an object until its field is set", async ({ app }) => {
    const running = app.sync([annotated({ "pulumi.com/waitFor": "jsonpath={.data.done}=yes" }, configMap("flag"))]);
    await app.reaches("ConfigMap/flag", "WaitFor");
    await app.patch("ConfigMap/flag", { data: { done: "yes" } });
    await running;
  });

  test("fairlead.dev/grace shortens the wait for its object", async ({ app }) => {
    const hasty = annotated({ "fairlead.dev/grace": "1s" }, deployment("web", { tag: "denied" }));
    expect(await diagnose(app, WEB, [hasty], { grace: 600_000 })).toMatchObject({ outcome: "failed" });
  });

  test("fairlead.dev/grace lengthens it", async ({ app }) => {
    const patient = annotated({ "fairlead.dev/grace": "50s" }, deployment("web", { tag: "flaky-6" }));
    expect(await diagnose(app, WEB, [patient], SHORT)).toMatchObject({ outcome: "succeeded" });
  });
});
