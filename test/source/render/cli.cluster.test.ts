import { randomUUID } from "node:crypto";
import { expect, inject, test } from "vitest";
import { fairlead, folderWith } from "../../fronts/cli/program.ts";
import { gitBackend, serve } from "./servers.ts";
import { chart, PATH, repository } from "./setup.ts";

test("a chart in Git syncs with the cluster's APIs, shows no diff, and is recorded by its commit", async () => {
  const { folder, first } = repository({ ...chart("charts/web"), "charts/web/theirs.yaml": "theirs: 1" });
  const host = await serve(gitBackend(folder), { login: "me:hunter2" });
  const launch = { cwd: folderWith({ "mine.yaml": "mine: 2" }), env: { PATH, KUBECONFIG: inject("kubeconfig") } };
  const run = (...args: string[]) => fairlead([...args, "-n", namespace], launch);
  const namespace = `source-${randomUUID().slice(0, 8)}`;
  const source = [`http://me:hunter2@${host}/shop.git`, "--path", "charts/web", "-f", "theirs.yaml", "-f", "mine.yaml"];

  expect(await run("sync", ...source, "--create-namespace")).toMatchObject({ code: 0 });
  expect(await run("diff", ...source)).toMatchObject({ code: 0 });
  const changed = await run("diff", ...source, "--set", "more=3");
  expect(changed.code).toBe(1);
  expect(changed.stdout).toMatch(/leases: ["']true["']/);
  expect(changed.stdout).toContain('{"mine":2,"more":3,"theirs":1}');
  const { stdout } = await run("status", "web", "-o", "json");
  expect(stdout).toContain(`http://${host}/shop.git charts/web at ${first}`);
  expect(stdout).not.toContain("hunter2");
});
