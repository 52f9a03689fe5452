import { expect, inject } from "vitest";
import { labelledSecret, test } from "../../controller/e2e/gitops.ts";
import { LOGIN, serveGuardProxy } from "../../controller/repositories/declared.ts";
import { folderWith, startFairlead } from "../../fronts/cli/program.ts";
import { artifactRegistry, serve } from "../render/servers.ts";
import { configMap, PATH } from "../render/setup.ts";
import { layer } from "./archives.ts";

const release = (name: string) =>
  layer({ "web/kustomization.yaml": "resources: [a.yaml]", "web/a.yaml": configMap(name) });

test("the built controller deploys an artifact, and then the next one in its range", async ({ gitops, app }) => {
  const registry = artifactRegistry();
  const first = registry.push("1.0.0", await release("one"));
  const repoURL = `oci://${await serve(registry.listener, { login: "me:hunter2" })}/team/shop`;
  await gitops.home.create(labelledSecret("repository", "shop", { url: repoURL, type: "oci", ...LOGIN }));
  const shared = folderWith();
  const env = { PATH, TMPDIR: folderWith(), ...(await serveGuardProxy()) };
  const flags = ["--install-crds", "--kubeconfig", inject("kubeconfig"), "-n", gitops.home.namespace, "--poll", "1s"];
  startFairlead(["render-server", shared], { env });
  const controller = startFairlead(["controller", ...flags, "--render-server", shared], { env });
  await controller.shows("The controller has started.");
  await gitops.home.create(gitops.manifest({ source: { repoURL, path: "web", targetRevision: "1.x" } }));
  await gitops.shows({ sync: { status: "Synced", revision: first } });
  expect(await app.get("ConfigMap/one")).toBeDefined();

  const second = registry.push("1.1.0", await release("two"));
  const status = await gitops.shows({ sync: { status: "Synced", revision: second } });
  expect(await app.get("ConfigMap/two")).toBeDefined();
  controller.child.kill();
  expect(JSON.stringify([status, await controller.ended])).not.toContain("hunter");
});
