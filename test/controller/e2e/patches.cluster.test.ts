import { expect } from "vitest";
import { hashSpec } from "../../../src/argo/status/staleness.ts";
import { toDigest } from "../../../src/core/json.ts";
import type { Application } from "../../../src/index.ts";
import { eventually } from "../../support/app.ts";
import { configMap } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { FINALIZER, test } from "./gitops.ts";

await putOnPath("helm");
await putOnPath("kustomize");

const chartWith = (name: string) => ({
  [`${name}/Chart.yaml`]: { apiVersion: "v2", name, version: "1.0.0" },
  [`${name}/templates/settings.yaml`]: configMap(name, { colour: "blue" }),
});
const patched = (yaml: string | null) => ({ annotations: { "fairlead.dev/patches": yaml } });
const painted = (name: string, colour: string) => patched(JSON.stringify(configMap(name, { colour })));

test.concurrent("an Application follows its patches, and can be deleted with bad ones", async ({ gitops, app }) => {
  const becomes = (colour: string) =>
    eventually(async () => expect((await app.get("ConfigMap/web"))?.data).toEqual({ colour }));
  await gitops.repository.commit(chartWith("web"));
  // With no self-healing, only a new basis starts a sync.
  const spec = { source: { repoURL: gitops.repository.url, path: "web" }, syncPolicy: { automated: {} } };
  await gitops.deploy([], spec, { ...painted("web", "red"), finalizers: [FINALIZER] });
  await becomes("red");
  await gitops.edit({ metadata: painted("web", "green") });
  await becomes("green");
  await gitops.edit({ metadata: patched(null) });
  await becomes("blue");

  await gitops.edit({ metadata: painted("wed", "red") });
  await gitops.hasCondition("ComparisonError", /fairlead.dev\/patches, patch 1: the chart has no v1 ConfigMap\/wed/);
  await gitops.edit({ metadata: patched("- path: web/Chart.yaml") });
  await gitops.hasCondition("ComparisonError", /patch 1: path can be used only in a patch file/);
  await gitops.home.remove("Application/shop");
  await gitops.gone();
  expect(await app.get("ConfigMap/web")).toBeUndefined();
});

test.concurrent("a patch may be meant for one of several charts", async ({ gitops, app }) => {
  await gitops.repository.commit({ ...chartWith("web"), ...chartWith("db") });
  const sources = ["web", "db"].map((path) => ({ repoURL: gitops.repository.url, path }));
  await gitops.deploy([], { source: undefined, sources }, painted("db", "red"));
  await gitops.settles();
  expect((await app.get("ConfigMap/web")).data).toEqual({ colour: "blue" });
  expect((await app.get("ConfigMap/db")).data).toEqual({ colour: "red" });
});

test("an Application with no patches keeps the spec hash that clusters hold", () => {
  const application = { metadata: patched(" "), spec: { project: "default" } } as unknown as Application;
  expect(hashSpec(application)).toBe(toDigest([application.spec, Array(7).fill(null)]).slice(0, 16));
});
