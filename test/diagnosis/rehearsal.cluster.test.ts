import { readFile, writeFile } from "node:fs/promises";
import { describe, expect, inject } from "vitest";
import { findRootCause } from "../../src/health/verdict.ts";
import { test } from "../controller/e2e/gitops.ts";
import { eventually, reportOn, type TestApp } from "../support/app.ts";
import { annotated, configMap, deployment, inWave, mounting, task } from "../support/objects.ts";
import { startProxy } from "../support/proxy.ts";

const HELM_HOOK = {
  "helm.sh/hook": "pre-install,pre-upgrade",
  "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
};
const CERTGEN = annotated(HELM_HOOK, task("certgen", { container: { args: ["create", "--secret-name=tls"] } }));
const MOUNTS = mounting({ secret: { secretName: "tls" } });
const WEB = deployment("web", MOUNTS);
const EXCUSED = {
  state: "unverified",
  reason: "Rehearsal",
  subject: { kind: "Secret", name: "tls" },
  message: "may be made by the hook Pod/certgen, which a rehearsal does not really run",
};

const reading = (name: string) => ({ envFrom: [{ secretRef: { name } }] });
const causeIn = (result, id = "Deployment/web") => findRootCause(reportOn(result, id)?.verdict);

/** Has the app reach the tests' sandbox, which is no rehearsal, by a kubeconfig that says it is one. */
async function rehearse(app: TestApp): Promise<string> {
  const proxy = await startProxy(inject("kubeconfig"));
  app.afterwards(() => proxy.close());
  const config = JSON.parse(await readFile(proxy.kubeconfig, "utf8"));
  config.clusters[0].cluster.extensions = [{ name: "fairlead.dev/rehearsal", extension: {} }];
  await writeFile(proxy.kubeconfig, JSON.stringify(config));
  app.client = await app.connect({ kubeconfig: proxy.kubeconfig });
  return proxy.kubeconfig;
}

describe.concurrent("a Secret that a hook would make", () => {
  test.for([
    ["mounts", WEB],
    ["reads", deployment("web", { container: reading("tls") })],
  ])(
    "leaves a workload that %s it unverified in a rehearsal, in every sync and the status",
    async ([, web], { app }) => {
      await rehearse(app);
      for (const _ of [1, 2]) {
        const result = await app.sync([CERTGEN, web, inWave(1, configMap("later"))], { grace: 600_000 });
        expect(causeIn(result)).toMatchObject(EXCUSED);
        expect(await app.get("Pod/certgen")).toBeUndefined();
      }
      expect(await app.get("ConfigMap/later")).toBeDefined();
      expect(causeIn(await app.status())).toMatchObject(EXCUSED);
    },
  );

  test("does not hold the update of a StatefulSet, nor hide a mistake in it", async ({ app }) => {
    await rehearse(app);
    const set = (options = {}) => ({ ...deployment("db", { ...MOUNTS, ...options }), kind: "StatefulSet" });
    await app.sync([CERTGEN, set()]);
    expect(causeIn(await app.sync([CERTGEN, set({ tag: "v2" })]), "StatefulSet/db")).toMatchObject(EXCUSED);
    const result = await app.trySync([CERTGEN, set({ container: reading("typo") })], { grace: 500 });
    expect(causeIn(result, "StatefulSet/db")).toMatchObject({ state: "failed", subject: { name: "typo" } });
  });

  test("outlasts a progress deadline", async ({ app }) => {
    await rehearse(app);
    await app.sync([CERTGEN, deployment("web", MOUNTS, { progressDeadlineSeconds: 1 })]);
    await eventually(async () => expect(JSON.stringify(await app.get("Deployment/web"))).toContain("DeadlineExceeded"));
    expect(causeIn(await app.status())).toMatchObject(EXCUSED);
  });

  test("does not hide a misspelt one that the pod has yet to reach", async ({ app }) => {
    await rehearse(app);
    const web = deployment("web", { ...MOUNTS, container: { ...MOUNTS.container, ...reading("typo") } });
    const result = await app.trySync([CERTGEN, web], { grace: 500 });
    expect(causeIn(result)).toMatchObject({ state: "failed", reason: "ObjectMissing", subject: { name: "typo" } });
  });

  test("is not what a migration makes", async ({ app }) => {
    await rehearse(app);
    const result = await app.trySync([annotated(HELM_HOOK, task("migrate")), WEB], { grace: 500 });
    expect(causeIn(result)).toMatchObject({ state: "failed", reason: "ObjectMissing" });
  });

  test("must be there outside a rehearsal", async ({ app }) => {
    const result = await app.trySync([CERTGEN, WEB], { grace: 500 });
    expect(causeIn(result)).toMatchObject({ state: "failed", reason: "ObjectMissing" });
  });

  test("leaves an Application healthy in a rehearsal", async ({ gitops }) => {
    await gitops.commit([CERTGEN, WEB]);
    await gitops.start({ kubeconfig: await rehearse(gitops.home) });
    await gitops.home.create(gitops.manifest());
    await gitops.settles();
  });
});
