import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, inject } from "vitest";
import type { KubeObject } from "../../../src/index.ts";
import { type TestApp, test } from "../../support/app.ts";
import { account, annotated, configMap, deployment, job, secret, withMetadata } from "../../support/objects.ts";
import { findProgram } from "../../support/programs.ts";
import { ask, askUntil, textOf } from "./asking.ts";

let program: string;
beforeAll(async () => {
  program = await findProgram("helm");
}, 300_000);

/** Runs `helm upgrade --install shop` on a chart with a template for each object. */
async function install(app: TestApp, objects: KubeObject[], flags: string[] = [], env: object = {}) {
  const home = await mkdtemp(join(tmpdir(), "fl-helm-"));
  app.afterwards(() => rm(home, { recursive: true, force: true }));
  const chart = join(home, "chart");
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: store\nversion: 1.2.3\n");
  for (const each of objects) {
    await writeFile(join(chart, "templates", `${each.metadata.name}.yaml`), JSON.stringify(each, undefined, 2));
  }
  const args = ["upgrade", "--install", "shop", chart, "-n", app.namespace, "--kubeconfig", inject("kubeconfig")];
  const running = promisify(execFile)(program, [...args, ...flags], { env: { HOME: home, ...env } });
  const kill = () => running.child.kill("SIGKILL");
  app.afterwards(kill);
  return { kill, ended: running.then(() => "succeeded", String) };
}

async function installed(...args: Parameters<typeof install>) {
  expect(await (await install(...args)).ended).toBe("succeeded");
}

const preInstall = (target: KubeObject, more = {}) => annotated({ "helm.sh/hook": "pre-install", ...more }, target);

describe.concurrent("a Helm release", () => {
  test.for(["secret", "configmap"])("in a %s is explained, with the template to mend", async (driver, { app }) => {
    const objects = [deployment("web", { tag: "missing" }), secret("db", { password: "{{ .Values.password }}" })];
    await installed(app, objects, ["--set", "password=hunter2"], { HELM_DRIVER: driver });
    const { text, ...explanation } = await askUntil(app, "shop", "the registry does not have it");
    const operation = { status: "deployed", revision: "1", source: "chart store 1.2.3" };
    expect(explanation).toMatchObject({ type: "release", state: "stalled", operation });
    expect(text).toContain("or correct its name or tag (store/templates/web.yaml)");
    expect(JSON.stringify(explanation)).not.toMatch(/hunter2|aHVudGVyMg/);
    expect(textOf(await ask(app, "deploy/web"))).toContain("fairlead why release/shop");
  });

  test("whose upgrade was killed is pending, with the way back", async ({ app }) => {
    await installed(app, [deployment("web")]);
    const upgrade = await install(app, [deployment("web", { tag: "unready" })], ["--wait"]);
    await askUntil(app, "release/shop", "which is not ready");
    upgrade.kill();
    await upgrade.ended;
    const explanation = await ask(app, "release/shop");
    expect(explanation.operation).toMatchObject({ status: "pending-upgrade", revision: "2" });
    expect(textOf(explanation)).toContain(`Fix: if no helm is running, helm rollback shop 1 -n ${app.namespace}`);
  });

  test("whose hook needs an account from its manifest is deadlocked", async ({ app }) => {
    await install(app, [preInstall(job("migrate", { serviceAccountName: "runner" })), account("runner")]);
    const { deadlocks, text } = await askUntil(app, "shop", "✗ Deadlock");
    expect(deadlocks).toMatchObject([{ fix: expect.stringContaining('hook-weight: "-1" on ServiceAccount/runner') }]);
    expect(text).toContain("- Not applied: ServiceAccount/runner");
  });

  test("tells of a failed hook that Helm has deleted", async ({ app }) => {
    const hook = preInstall(job("migrate", { tag: "crash" }), { "helm.sh/hook-delete-policy": "hook-failed" });
    await (await install(app, [hook, configMap("settings")])).ended;
    expect(await askUntil(app, "shop", "Job/migrate failed, and no longer exists")).toMatchObject({ deadlocks: [] });
  });

  test("does not repeat a value that Helm's error quotes", async ({ app }) => {
    const invalid = withMetadata({ labels: { key: "{{ .Values.token }}" } }, configMap("settings"));
    expect(await (await install(app, [invalid], ["--set", "token=s3cret!"])).ended).toContain("s3cret!");
    const explanation = await ask(app, "shop");
    expect(explanation.operation).toMatchObject({ status: "failed", message: expect.stringContaining("[redacted]") });
    expect(JSON.stringify(explanation)).not.toContain("s3cret!");
  });

  test("that is damaged is named", async ({ app }) => {
    const labels = { owner: "helm", name: "shop", version: "1" };
    await app.create(withMetadata({ labels }, secret("sh.helm.release.v1.shop.v1", { release: "nonsense" })));
    await expect(ask(app, "shop")).rejects.toThrow("Secret/sh.helm.release.v1.shop.v1 does not hold a readable");
  });
});
