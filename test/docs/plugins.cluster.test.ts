import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { readPlugins } from "../../src/index.ts";
import { fairlead, start } from "../fronts/cli/program.ts";
import { findProgram } from "../support/programs.ts";
import { followGuide } from "./guide.ts";
import { blocksIn, PAGES, ROOT } from "./pages.ts";

const EXAMPLE = join(ROOT, "examples/helmfile");

test("the guide to plugins deploys its example with helmfile", async () => {
  const blocks = blocksIn(PAGES.get("docs/guides/plugins.md"));
  const programs = await Promise.all([findProgram("helmfile"), findProgram("helm")]);
  const statuses = ["sandbox gave 0", "sync gave 0", "diff gave 1", "check gave 0", "install gave 0", "sandbox gave 0"];
  expect(await followGuide(blocks, "helmfile", programs)).toEqual(statuses);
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
  const created = [
    "configmap/helmfile-plugin",
    "deployment.apps/fairlead-controller",
    "deployment.apps/fairlead-server",
  ];
  expect([code, stderr, stdout.trim().split("\n")]).toEqual([0, "", created]);
});

test("the example's sidecar has the same plugin as its plugin.yaml", async () => {
  const read = (name: string) => readPlugins([join(EXAMPLE, name)]);
  expect(await read("sidecar.yaml")).toEqual(await read("plugin.yaml"));
});
