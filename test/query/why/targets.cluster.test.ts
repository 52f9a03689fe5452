import { describe, expect, inject, it } from "vitest";
import { newTarget, deployment as probed, shopOf } from "../../fronts/cli/app.ts";
import { fairlead } from "../../fronts/cli/program.ts";
import { service } from "../../support/admission.ts";
import { test, writesOf } from "../../support/app.ts";
import { annotated, configMap, deployment, GATED, inWave, job, object, rules, secret } from "../../support/objects.ts";
import { ask, askUntil, textOf } from "./asking.ts";

describe.concurrent("an object", () => {
  test("is followed to its root cause under any of kubectl's spellings, with no write", async ({ app }) => {
    await app.create(deployment("web", { container: { envFrom: [{ secretRef: { name: "db" } }] } }, { replicas: 3 }));
    const { text } = await askUntil(app, "deploy/web", "and 2 more like it");
    expect(text).toMatch(/^! Deployment\/web has 0 of 3 pods ready\n.*Secret\/db does not exist\n {2}Fix: declare/s);

    const { proxy, client } = await app.proxied();
    for (const target of ["web", "Deployment/web", "deployments.apps/web"]) {
      const objects = [{ ref: { kind: "Deployment" }, verdict: { reason: "ObjectMissing" } }];
      expect(await ask(app, target, client)).toMatchObject({ type: "object", state: "stalled", objects });
    }
    expect(writesOf(proxy)).toEqual([]);
  });

  test("is judged even if a sync would not wait for it", async ({ app }) => {
    await app.create(annotated({ "fairlead.dev/skip-await": "true" }, deployment("web", { tag: "missing" })));
    expect((await askUntil(app, "web", "the registry does not have it")).state).toBe("stalled");
  });

  test("may be cluster-scoped", async ({ app }) => {
    expect(textOf(await ask(app, "sc/standard"))).toBe("✓ StorageClass/standard exists");
  });

  test("is judged by the caller's health check", async ({ app }) => {
    await app.create(configMap("settings"));
    const healthCheck = () => ({ status: "Degraded", message: "out of date" }) as const;
    const explanation = await app.client.why({ target: "cm/settings", namespace: app.namespace, healthCheck });
    expect(textOf(explanation)).toContain("│ out of date");
  });

  test("keeps the Secrets that it reads out of its log", async ({ app }) => {
    const reading = { tag: "crash", container: { envFrom: [{ secretRef: { name: "db" } }] } };
    await app.create(secret("db", { password: "simulated" }), job("migrate", reading));
    const { text } = await askUntil(app, "job/migrate", /has failed.*log: /s);
    expect(text).toContain("[redacted]");
    expect(text).not.toContain("simulated");
  });

  test("that is a Service shows the pods behind it, or that there are none", async ({ app }) => {
    await app.create(service("web"));
    expect((await askUntil(app, "svc/web", "selects no pod with app in (web)")).state).toBe("stalled");
    await app.create(deployment("web", { tag: "unready" }));
    const { text } = await askUntil(app, "svc/web", "Readiness probe");
    expect(text).not.toContain("--timeout");
  });

  test("that is a CronJob shows its last Job", async ({ app }) => {
    const failing = job("nightly-1", { tag: "crash" });
    const spec = { schedule: "0 0 1 1 *", suspend: true, jobTemplate: { spec: failing.spec } };
    await app.create(object("batch/v1", "CronJob", "nightly", { spec }));
    const { apiVersion, kind, metadata } = await app.find("CronJob/nightly");
    const ownerReferences = [{ apiVersion, kind, name: "nightly", uid: metadata.uid, controller: true }];
    await app.create({ ...failing, metadata: { ...failing.metadata, ownerReferences } });
    expect((await askUntil(app, "cj/nightly", "Job/nightly-1 has failed")).state).toBe("failed");
  });
});

describe.concurrent("a Fairlead app", () => {
  test("says how its last sync ended and what that never applied", async ({ app }) => {
    await app.trySync([configMap("settings"), deployment("shop", { tag: "missing" }), inWave(1, configMap("later"))]);
    const { text, ...explanation } = await askUntil(app, "shop", "the registry does not have it");
    expect(explanation).toMatchObject({ type: "app", state: "stalled", operation: { status: "failed" } });
    expect(text).toContain("✓ Ready: ConfigMap/settings\n- Not applied (wave 1): ConfigMap/later");
    expect(textOf(await ask(app, "deploy/shop"))).toContain(`see "fairlead why shop -n ${app.namespace}"`);
  });

  test("says what to do about an object that was deleted by hand", async ({ app }) => {
    await app.sync([configMap("settings")]);
    await app.remove("ConfigMap/settings");
    expect(textOf(await ask(app, "shop"))).toContain("Fix: sync again");
  });

  test("can be asked about while it is being synced", async ({ app }) => {
    const running = app.sync([deployment("web", GATED), inWave(1, configMap("later"))]);
    expect(await askUntil(app, "shop", "scheduling gate")).toMatchObject({
      state: "progressing",
      operation: { status: "running" },
    });
    await app.release("web");
    await running;
    expect(await ask(app, "shop")).toMatchObject({ state: "ready", notes: [] });
  });
});

describe.concurrent("a target that matches nothing", () => {
  test.for([
    ["web", "failed", /Looked for a Fairlead app; a Helm release; an Argo CD Application.*; a Deployment/],
    ["deploy/web", "failed", /There is no Deployment\/web in namespace/],
    ["release/web", "failed", /Looked for a Helm release\.$/],
    ["gizmo/web", "failed", /serves no kind called gizmo/],
    ["a/b/c", "input", /neither NAME nor KIND\/NAME/],
    ["pod/..", "input", /neither NAME nor KIND\/NAME/],
  ] as const)("%s says what was looked for", async ([target, code, message], { app }) => {
    await expect(ask(app, target)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  });

  test("is an error of access for a user who may read none of it", async ({ app }) => {
    const client = await app.connect({ as: "nobody" });
    await expect(ask(app, "web", client)).rejects.toMatchObject({
      code: "denied",
      message: expect.stringMatching(/^This user may not read anything that could be named web/),
    });
  });

  test("says what the user could not read", async ({ app }) => {
    const client = await app.connect({ as: await app.user(rules(["get"], ["deployments.apps"])) });
    await expect(ask(app, "web", client)).rejects.toMatchObject({
      code: "failed",
      message: expect.stringContaining(`Could not read Secrets in ${app.namespace}, ConfigMaps in`),
    });
    await expect(ask(app, "release/web", client)).rejects.toMatchObject({ code: "denied" });
    await app.create(deployment("web"));
    expect(textOf(await ask(app, "web", client))).toContain("may also mean something that this user cannot read");
  });
});

it("exits with 0 whatever the health, and with 1 when there is no such thing", async () => {
  const { run, syncArgs } = newTarget();
  await fairlead(syncArgs(shopOf(probed({ image: "sandbox.invalid/web:missing" }))));
  expect(await run("why", "shop")).toMatchObject({ code: 0, stdout: expect.stringContaining("cannot pull") });
  expect(JSON.parse((await run("why", "deploy/web", "-o", "json")).stdout)).toMatchObject({
    type: "object",
    name: "web",
  });
  const absent = await fairlead(["why", "nothing", "--kubeconfig", inject("kubeconfig")]);
  expect(absent).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("Found nothing named nothing") });
});
