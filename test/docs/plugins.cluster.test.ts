import { chmodSync, cpSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { readPlugins } from "../../src/index.ts";
import { CLI, fairlead, folderWith, start } from "../fronts/cli/program.ts";
import { findProgram } from "../support/programs.ts";
import { blocksIn, PAGES, ROOT } from "./pages.ts";

const EXAMPLE = join(ROOT, "examples/helmfile");

test("the guide to plugins deploys its example with helmfile", async () => {
  const blocks = blocksIn(PAGES.get("docs/guides/plugins.md"));
  const textsOf = (wanted: string) => blocks.filter(({ language }) => language === wanted).map(({ text }) => text);
  const cwd = folderWith();
  cpSync(EXAMPLE, cwd, { recursive: true });
  const bin = folderWith({ fairlead: `#!/bin/sh\n"${process.execPath}" "${CLI}" "$@"\necho "$1 gave $?" >&2\n` });
  chmodSync(join(bin, "fairlead"), 0o755);
  const sandbox = { FAIRLEAD_SANDBOX_BIN: inject("binaries"), FAIRLEAD_SANDBOX_STATE: folderWith() };
  onTestFinished(async () => void (await fairlead(["sandbox", "down"], { env: sandbox })));
  const programs = await Promise.all([findProgram("helmfile"), findProgram("helm")]);
  const PATH = [bin, ...programs.map((path) => dirname(path)), process.env.PATH].join(delimiter);
  const { stdout, stderr } = await start("sh", ["-c", textsOf("sh").join("")], { cwd, env: { ...sandbox, PATH } })
    .ended;

  const statuses = ["sandbox gave 0", "sync gave 0", "diff gave 1", "check gave 0", "install gave 0", "sandbox gave 0"];
  expect(stderr.match(/^\w+ gave \d+$/gm), stdout + stderr).toEqual(statuses);
  expect(textsOf("text")).toHaveLength(2);
  for (const text of textsOf("text")) expect(stdout).toContain(text.trim());
});

test("the API server takes the example's sidecar as a restricted pod", async () => {
  const namespace = "with-sidecar";
  const kubectl = (args: string[], input?: string) =>
    start(join(inject("binaries"), "kubectl"), args, { env: { KUBECONFIG: inject("kubeconfig") }, input }).ended;
  const printed = await fairlead([
    "install",
    "-n",
    namespace,
    "--sidecar",
    join(EXAMPLE, "sidecar.yaml"),
    "-o",
    "json",
  ]);
  const items = JSON.parse(printed.stdout).items.filter(({ kind }) => ["ConfigMap", "Deployment"].includes(kind));
  await kubectl(["create", "namespace", namespace]);
  await kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted"]);
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const { code, stdout, stderr } = await kubectl(["create", "--dry-run=server", "-o", "name", "-f", "-"], list);
  await kubectl(["delete", "namespace", namespace, "--wait=false"]);
  expect([code, stderr, stdout]).toEqual([0, "", "configmap/helmfile-plugin\ndeployment.apps/fairlead-controller\n"]);
});

test("the example's sidecar has the same plugin as its plugin.yaml", async () => {
  const read = (name: string) => readPlugins([join(EXAMPLE, name)]);
  expect(await read("sidecar.yaml")).toEqual(await read("plugin.yaml"));
});
