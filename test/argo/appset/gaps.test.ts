import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { generateSet } from "../../../src/argo/appset/generate.ts";
import { createTreeFetcher } from "../../../src/check/applicationset.ts";
import { openWorkTree } from "../../../src/check/work-tree.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { repository } from "../../source/render/setup.ts";
import { git, setOf } from "./sets.ts";

const TEMPLATE = { metadata: { name: "{{.path.basename}}" }, spec: { project: "default" } };

function generateBeside(gap: string, options: object) {
  const tree = { files: ["apps/a/config.json"], gaps: [gap], read: async () => "{}" };
  const inputs = { hasStrictGlobs: false, clusters: () => [], tree: async () => tree };
  return generateSet(setOf([git(options)], { template: TEMPLATE }), inputs);
}

test.each([
  ["apps/b", { directories: [{ path: "apps/*" }] }],
  ["apps/b/chart", { directories: [{ path: "apps/*" }] }],
  ["teams", { directories: [{ path: "teams/*/prod" }] }],
  ["apps/b", { files: [{ path: "apps/*/config.json" }] }],
  ["vendor", { files: [{ path: "**/config.json" }] }],
])("a submodule at %s that was not fetched is an error for %j", async (gap, options) => {
  await expect(generateBeside(gap, options)).rejects.toThrow(`${gap}: this is a Git submodule that was not fetched`);
});

test.each([
  ["vendor", { directories: [{ path: "apps/*" }] }],
  ["apps/a/chart", { directories: [{ path: "apps/*" }] }],
  ["apps/b", { directories: [{ path: "apps/*" }, { path: "apps/b", exclude: true }] }],
  ["vendor", { files: [{ path: "apps/*/config.json" }] }],
  ["vendor", { files: [{ path: "**/config.json" }, { path: "vendor/**", exclude: true }] }],
])("one at %s does not matter to %j", async (gap, options) => {
  expect((await generateBeside(gap, options)).applications).toHaveLength(1);
});

test("a checkout and a clone both know of such a submodule", async () => {
  const { url, folder, first, git: run } = repository({ "apps/a/config.json": "{}" });
  run("update-index", "--add", "--cacheinfo", `160000,${first},apps/b`);
  run("commit", "--message=Add a submodule");
  mkdirSync(join(folder, "apps/b"));
  vi.stubEnv("XDG_CACHE_HOME", folderWith());
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await createTreeFetcher(undefined)({ repoURL: url, revision: "main" })).gaps).toEqual(["apps/b"]);
  expect((await openWorkTree(folder)).tree.gaps).toEqual(["apps/b"]);
});
