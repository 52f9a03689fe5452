import { resolve } from "node:path";
import { expect, inject } from "vitest";
import { test } from "../controller/e2e/gitops.ts";
import { start } from "../fronts/cli/program.ts";
import { configMap } from "../support/objects.ts";

function example(name: string, ...args: string[]) {
  const path = resolve(import.meta.dirname, "../../examples/library", name);
  return start(process.execPath, [path, ...args], { env: { KUBECONFIG: inject("kubeconfig") } }).ended;
}

test("deploy.js plans, diffs and syncs plain objects, and says why they fail", async ({ app }) => {
  const { code, stdout } = await example("deploy.js", app.namespace, "sandbox.invalid/web:missing");
  expect(code).toBe(1);
  expect(stdout).toMatch(/To create: Deployment\/web.*Deployment\/web has.*has failed.*web:missing/s);
  expect(await example("deploy.js", app.namespace)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/succeeded/),
  });
});

test("application.js makes an Application and waits for it", async ({ app, gitops }) => {
  await Promise.all([gitops.commit([configMap("settings")]), gitops.start()]);
  const ended = await example("application.js", gitops.home.namespace, gitops.repository.url, "shop", app.namespace);
  expect(ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/is Synced and Healthy/) });
  expect(await app.get("ConfigMap/settings")).toBeDefined();
});
