import { describe, expect } from "vitest";
import { APPLICATIONS } from "../../../src/argo/api/names.ts";
import { refusalOf, service, webhookOn } from "../../support/admission.ts";
import { test, writesOf } from "../../support/app.ts";
import {
  account,
  claim,
  configMap,
  deployment,
  GATED,
  grant,
  hook,
  inWave,
  job,
  mounting,
  namespace,
  rules,
  secret,
  storageClass,
  task,
} from "../../support/objects.ts";
import { awaited, createIfAbsent, done, pending, refused, syncAsArgo } from "./argo.ts";
import { ask, askUntil, textOf } from "./asking.ts";

const USES_DATA = mounting({ persistentVolumeClaim: { claimName: "data" } });
const READS_DB = { container: { envFrom: [{ secretRef: { name: "db" } }] } };
const wave = (number: number, on: string) => `argocd.argoproj.io/sync-wave: "${number}" on ${on}`;

describe.concurrent("a claim that waits for its first consumer", () => {
  test("is a probable deadlock with a workload of a later wave, found with no write", async ({ app }) => {
    await syncAsArgo(app, [done(configMap("settings")), awaited(claim("data")), pending(inWave(1, deployment("web")))]);
    const { text } = await askUntil(app, "shop", "Probable deadlock");
    expect(text).toContain(
      [
        "  PersistentVolumeClaim/data (wave 0) is Pending until a pod uses it (WaitForFirstConsumer)",
        "  └ that pod would come from Deployment/web (wave 1)",
        "    └ Deployment/web (wave 1) is not applied until PersistentVolumeClaim/data is healthy",
        "  This assumes that Deployment/web mounts the claim: Argo CD does not show a manifest before it applies it.",
        `  Fix: set ${wave(1, "PersistentVolumeClaim/data")}`,
      ].join("\n"),
    );
    const { proxy, client } = await app.proxied();
    expect(await ask(app, "applications.argoproj.io/shop", client)).toMatchObject({ type: "application" });
    expect(writesOf(proxy)).toEqual([]);
  });

  test("is a certain one when that workload is seen to mount it", async ({ app }) => {
    const web = inWave(2, deployment("web", USES_DATA, { replicas: 0 }));
    await app.create(web);
    await syncAsArgo(app, [awaited(claim("data")), pending(inWave(1, deployment("other"))), pending(web)]);
    const { deadlocks } = await ask(app, "application/shop");
    expect(deadlocks).toEqual([{ cycle: expect.any(Array), fix: `set ${wave(2, "PersistentVolumeClaim/data")}` }]);
  });

  test("is none when a pod already wants it", async ({ app }) => {
    const web = deployment("web", { ...USES_DATA, ...GATED });
    await syncAsArgo(app, [awaited(claim("data")), awaited(web), pending(inWave(1, deployment("other")))]);
    expect((await askUntil(app, "shop", "scheduling gate")).deadlocks).toEqual([]);
  });

  test("is none when no later wave has a workload, though the wait is named", async ({ app }) => {
    await syncAsArgo(app, [awaited(claim("data")), pending(inWave(1, configMap("later")))]);
    expect(await askUntil(app, "shop", "goes no further until")).toMatchObject({ state: "stalled", deadlocks: [] });
  });

  test("is none once the operation has succeeded", async ({ app }) => {
    const items = [awaited(claim("data")), pending(inWave(1, deployment("web")))];
    await syncAsArgo(app, items, { operation: { phase: "Succeeded", message: "successfully synced (all tasks run)" } });
    expect((await ask(app, "shop")).deadlocks).toEqual([]);
  });
});

describe.concurrent("a prerequisite that comes later", () => {
  test.for([
    ["Secret/db", READS_DB, secret("db")],
    ["ConfigMap/settings", mounting({ configMap: { name: "settings" } }), configMap("settings")],
    ["ServiceAccount/runner", { serviceAccountName: "runner" }, account("runner")],
    ["PersistentVolumeClaim/data", USES_DATA, claim("data")],
  ] as const)("is a deadlock: %s", async ([name, options, needed], { app }) => {
    await syncAsArgo(app, [awaited(inWave(-1, deployment("web", options))), pending(needed)]);
    const cycle = [
      `Deployment/web (wave -1) needs ${name}, which does not exist`,
      `${name} (wave 0) is not applied until Deployment/web is healthy`,
    ];
    const { deadlocks, state } = await askUntil(app, "shop", "✗ Deadlock");
    expect({ deadlocks, state }).toEqual({ deadlocks: [{ cycle, fix: `set ${wave(-1, name)}` }], state: "failed" });
  });

  test("is a deadlock: a claim's class", async ({ app }) => {
    await syncAsArgo(app, [awaited(claim("data", app.namespace)), pending(inWave(1, storageClass(app.namespace)))]);
    expect((await ask(app, "shop")).deadlocks).toMatchObject([
      { fix: `set ${wave(0, `StorageClass/${app.namespace}`)}` },
    ]);
  });

  test("must become a hook for a PreSync hook", async ({ app }) => {
    await syncAsArgo(app, [awaited(hook("PreSync", job("migrate", READS_DB))), pending(secret("db"))]);
    const { text } = await askUntil(app, "shop", "✗ Deadlock");
    expect(text).toContain(`Fix: set argocd.argoproj.io/hook: PreSync and ${wave(0, "Secret/db")}`);
    expect(text).not.toContain("declare or create it");
    expect(text).toContain(`argocd app terminate-op ${app.namespace}/shop`);
  });

  test("is never to become a hook if it is a claim, which that would delete", async ({ app }) => {
    await syncAsArgo(app, [awaited(hook("PreSync", job("migrate", USES_DATA))), pending(claim("data"))]);
    const { deadlocks } = await askUntil(app, "shop", "✗ Deadlock");
    expect(deadlocks).toMatchObject([{ fix: `set argocd.argoproj.io/hook: Sync and ${wave(0, "Job/migrate")}` }]);
  });

  test("is found from the refusal of a bare pod", async ({ app }) => {
    const pod = hook("PreSync", task("check", { serviceAccountName: "runner" }));
    const items = [refused(pod, await refusalOf(app, pod)), pending(account("runner"))];
    await syncAsArgo(app, items, { operation: { phase: "Failed" } });
    expect(textOf(await ask(app, "shop"))).toContain("Pod/check (PreSync) needs ServiceAccount/runner");
  });

  test.for([
    ["is not in the Application", [pending(inWave(1, secret("other")))], {}],
    ["is in the same wave", [pending(secret("db"))], {}],
    ["is marked to be skipped", [pending(inWave(1, secret("db")), { status: undefined })], {}],
    [
      "is left out of a selective sync",
      [pending(inWave(1, secret("db")))],
      { operation: { sync: { resources: [{ group: "apps", kind: "Deployment", name: "web" }] } } },
    ],
  ] as const)("is no deadlock if it %s", async ([_, others, operation], { app }) => {
    await syncAsArgo(app, [awaited(deployment("web", READS_DB)), ...others], { operation });
    expect((await askUntil(app, "shop", "└ Secret/db ")).deadlocks).toEqual([]);
  });
});

describe.concurrent("a webhook that fails closed", () => {
  test.for([
    ["Service", "✗ Deadlock", "Service/policy and the workload behind it"],
    ["workload", "✗ Probable deadlock", "Deployment/policy"],
  ])("is a deadlock when its %s comes later", async ([late, heading, moved], { app }) => {
    const configuration = inWave(-1, webhookOn(app, "configmaps"));
    const early = [configuration, ...(late === "Service" ? [] : [service("policy")])];
    const later = [deployment("policy"), ...(late === "Service" ? [service("policy")] : [])];
    await app.create(...early);
    const items = [
      ...early.map((each) => pending(each, { status: "Synced" })),
      refused(configMap("settings"), await refusalOf(app, configMap("settings"))),
      ...later.map((each) => pending(inWave(1, each))),
    ];
    await syncAsArgo(app, items, { operation: { phase: "Failed", message: "one or more objects failed to apply" } });
    const { text } = await askUntil(app, "shop", heading);
    expect(text).toContain(
      "ConfigMap/settings (wave 0) is refused while the webhook policy.example.com does not answer",
    );
    expect(text).toContain(`Fix: set ${wave(-2, moved)}`);
  });

  test("is none when its backend has pods", async ({ app }) => {
    await app.create(service("policy"), deployment("policy"), webhookOn(app, "configmaps"));
    await askUntil(app, "deploy/policy", "1 of 1");
    const refusal = refused(configMap("settings"), await refusalOf(app, configMap("settings")));
    await syncAsArgo(app, [refusal, pending(inWave(1, deployment("web")))], { operation: { phase: "Failed" } });
    expect((await askUntil(app, "shop", "could not be applied by Argo CD")).deadlocks).toEqual([]);
  });
});

describe.concurrent("an excluded Lease", () => {
  const message = "Resource coordination.k8s.io/Lease leader is excluded in the settings";
  const conditions = [{ type: "ExcludedResourceWarning", message }];

  test("is tied to an unready workload that may use only that one", async ({ app }) => {
    const role = grant(
      "leader",
      { kind: "ServiceAccount", name: "default" },
      rules(["update"], ["leases.coordination.k8s.io"], ["leader"]),
    );
    await syncAsArgo(app, [...role.map(done), awaited(deployment("web", { tag: "unready" }))], { conditions });
    const { text } = await askUntil(app, "shop", "Probable deadlock");
    expect(text).toContain("Role/leader lets it use that one by name");
    expect(text).toContain("Fix: create Lease/leader outside Argo CD, or let Deployment/web create it");
  });

  test("is named, and not blamed for a workload with no tie to it", async ({ app }) => {
    await syncAsArgo(app, [awaited(deployment("web", { tag: "unready" }))], { conditions });
    const { text, deadlocks } = await askUntil(app, "shop", "which is not ready");
    expect(text).toContain("Lease/leader does not exist, and Argo CD excludes it from every sync");
    expect(deadlocks).toEqual([]);
  });
});

describe.concurrent("an Application", () => {
  test("is also looked for in argocd", async ({ app }) => {
    await createIfAbsent(app, namespace("argocd"));
    const metadata = { name: app.namespace, namespace: "argocd" };
    await syncAsArgo(app, [done(configMap("settings"))], { metadata, operation: { phase: "Succeeded" } });
    expect(await ask(app, app.namespace)).toMatchObject({ namespace: "argocd", state: "ready", notes: [] });
  });

  test("of another cluster says so, and judges nothing here", async ({ app }) => {
    const items = [awaited(claim("data")), pending(inWave(1, deployment("web")))];
    await syncAsArgo(app, items, { destination: { name: "production" } });
    expect(await askUntil(app, "shop", "another cluster, production")).toMatchObject({ objects: [], deadlocks: [] });
  });

  test("tells of its errors, and of a failed hook that has gone", async ({ app }) => {
    const failed = { hookPhase: "Failed", message: "Job has reached the specified backoff limit" };
    const conditions = [{ type: "SyncError", message: "Failed sync attempt to 4f2a9c1" }];
    const items = [{ object: hook("PreSync", job("migrate"), "HookFailed"), result: failed }];
    await syncAsArgo(app, items, { conditions, operation: { phase: "Failed" } });
    await app.remove("Job/migrate");
    const { text } = await askUntil(app, "shop", `Job/migrate failed, and no longer exists\n  │ ${failed.message}`);
    expect(text).toContain("! Argo CD reports SyncError: Failed sync attempt to 4f2a9c1");
  });
});

describe.concurrent("an Application that Fairlead's controller runs", () => {
  test("has none of Argo CD's deadlocks", async ({ app }) => {
    await syncAsArgo(app, [awaited(claim("data")), pending(inWave(1, deployment("web")))], { asFairlead: true });
    const { text, ...explanation } = await askUntil(app, "shop", "binds when a pod uses it");
    expect(explanation).toMatchObject({ controller: "fairlead", state: "progressing", deadlocks: [], notes: [] });
    expect(text).not.toContain("Argo CD");
  });

  test("leads with the controller's message and conditions, and says when they are old", async ({ app }) => {
    await createIfAbsent(app, namespace("fairlead"));
    const operation = { phase: "Failed", message: "Rejected: ConfigMap/settings is too long" };
    const conditions = [{ type: "SyncError", message: "cannot sync https://me:hunter2@git.example.com" }];
    const metadata = { name: app.namespace, namespace: "fairlead" };
    const items = [done(configMap("other")), refused(configMap("settings"), "too long")];
    await syncAsArgo(app, items, { asFairlead: true, metadata, operation, conditions });
    const text = textOf(await ask(app, app.namespace));
    expect(text).toMatch(new RegExp(`^Application fairlead/${app.namespace}\n`));
    expect(text).toContain(
      `${operation.message}\n\n! Fairlead reports SyncError: cannot sync https://git.example.com\n`,
    );
    expect(text).toContain("ConfigMap/settings could not be applied by Fairlead");

    await app.admin.patch({ api: APPLICATIONS, ...metadata }, "merge", { spec: { project: "other" } });
    expect(textOf(await ask(app, app.namespace))).toContain("! Its spec has changed since this status was written.");
  });
});
