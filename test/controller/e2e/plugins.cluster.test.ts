import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { shell, startSidecar } from "../../source/render/plugin/plugins.ts";
import { configMap } from "../../support/objects.ts";
import { test } from "./gitops.ts";

test("a controller that starts before its sidecar prunes nothing, and goes on once that is there", async ({
  gitops,
  app,
}) => {
  const pluginSockets = folderWith();
  const folder = join(pluginSockets, "tool");
  mkdirSync(folder);
  const spec = { discover: { fileName: "made.txt" }, generate: shell("cat all.yaml; echo ---; cat made.txt") };
  // As a plain folder, it would have only the first of its two objects.
  const first = await gitops.repository.commit({
    "shop/all.yaml": configMap("plain"),
    "shop/made.txt": configMap("made"),
  });
  const sidecar = await startSidecar(folder, "tool", spec);
  const controller = await gitops.start({ pluginSockets });
  await gitops.home.create(gitops.manifest());
  expect(await gitops.settles(first)).toMatchObject({ sourceType: "Plugin" });
  const { metadata } = await app.get("ConfigMap/made");

  await controller.stop();
  await sidecar.stop();
  const second = await gitops.commit([configMap("plain", { changed: "yes" })]);
  await gitops.start({ pluginSockets });
  await gitops.hasCondition("ComparisonError", /sidecar of .*tool is not running/);

  await startSidecar(folder, "tool", spec);
  await gitops.settles(second);
  expect((await app.get("ConfigMap/made")).metadata.uid).toBe(metadata.uid);
});
