import { describe, expect } from "vitest";
import { refusalOf, service, webhookOn } from "../support/admission.ts";
import { eventually, type TestApp, test } from "../support/app.ts";
import { configMap, deployment, hook, job, object, type PodOptions, pod } from "../support/objects.ts";
import { diagnose, expectMendable, failure, SHORT, WEB } from "./diagnose.ts";
import { daemonSet, statefulSet } from "./workloads.ts";

const PRIVILEGED = { container: { securityContext: { privileged: true } } };
const REQUESTING = { container: { resources: { requests: { cpu: "10m" } } } };
/** Longer than the sync's time limit, so only a certain failure can end it. */
const ENDLESS = { grace: 600_000 };

async function enforceQuota(app: TestApp, hard: object) {
  await app.create(object("v1", "ResourceQuota", "budget", { spec: { hard } }));
  // Until its controller has counted, the refusal is of another sort.
  await eventually(async () => expect(await refusalOf(app, pod("probe"))).toMatch(/exceeded quota|must specify/));
}

async function enforceBaseline(app: TestApp) {
  const labels = { "pod-security.kubernetes.io/enforce": "baseline" };
  await app.patch(`Namespace/${app.namespace}`, { metadata: { labels } });
  await refusalOf(app, pod("probe", PRIVILEGED));
}

describe.concurrent("admission", () => {
  for (const [kind, make, maker] of [
    ["Deployment", deployment, "Deployment > ReplicaSet"],
    ["StatefulSet", statefulSet, "StatefulSet"],
    ["DaemonSet", daemonSet, "DaemonSet"],
    // A Job's template cannot change, and a hook is made anew.
    ["Job", (name: string, options?: PodOptions) => hook("Sync", job(name, options)), "Job"],
  ] as const) {
    const id = `${kind}/web`;

    test(`a full quota fails a ${kind}`, async ({ app }) => {
      await enforceQuota(app, { pods: "0" });
      const found = await diagnose(app, id, [make("web")], SHORT);
      expect(found).toMatchObject(failure("QuotaExceeded", `${maker} > ResourceQuota`, "containers:"));
    });

    test(`a quota that is raised lets a ${kind} through`, async ({ app }) => {
      await enforceQuota(app, { pods: "0" });
      const mend = () => app.patch("ResourceQuota/budget", { spec: { hard: { pods: "5" } } });
      await expectMendable(app, id, [make("web")], "QuotaExceeded", mend);
    });

    test(`a quota that demands requests fails a ${kind}, until it sets them`, async ({ app }) => {
      await enforceQuota(app, { "requests.cpu": "1" });
      const found = await diagnose(app, id, [make("web")], ENDLESS);
      expect(found).toMatchObject(failure("QuotaNeedsResources", `${maker} > ResourceQuota`, "containers:"));
      await app.sync([make("web", REQUESTING)]);
    });

    test(`pod security fails a ${kind}, until it complies`, async ({ app }) => {
      await enforceBaseline(app);
      const found = await diagnose(app, id, [make("web", PRIVILEGED)], ENDLESS);
      expect(found).toMatchObject(failure("PodSecurity", maker, "securityContext:"));
      await app.sync([make("web")]);
    });
  }

  test("a webhook with no Service fails what it matches", async ({ app }) => {
    await app.create(webhookOn(app, "configmaps"));
    await refusalOf(app, configMap("probe"));
    const found = await diagnose(app, "ConfigMap/settings", [configMap("settings")], SHORT);
    expect(found).toMatchObject({ outcome: "failed", reason: "WebhookUnreachable", chain: "ConfigMap > Service" });
    expect(found.text).toMatch(/policy\.example\.com.*Service\/policy does not exist/s);
  });

  test("a webhook with no pods fails a workload whose pods it matches", async ({ app }) => {
    await app.create(service("policy"), webhookOn(app, "pods"));
    await refusalOf(app, pod("probe"));
    const found = await diagnose(app, WEB, [deployment("web")], SHORT);
    expect(found).toMatchObject(
      failure("WebhookUnreachable", "Deployment > ReplicaSet > Service", "apiVersion: apps/v1"),
    );
    expect(found.text).toContain("Service/policy selects no pod");
  });

  test.for([
    ["configmaps", "ConfigMap/settings", configMap("settings"), configMap("probe")],
    ["pods", WEB, deployment("web"), pod("probe")],
  ] as const)("a webhook on %s that stops refusing fails nothing", async ([resource, id, held, probe], { app }) => {
    await app.create(webhookOn(app, resource));
    await refusalOf(app, probe);
    const mend = () => app.remove(`ValidatingWebhookConfiguration/${app.namespace}`);
    await expectMendable(app, id, [held], "WebhookUnreachable", mend);
  });
});
