import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { namesIn, opened } from "../source/render/controller.ts";
import { chart, configMap, spyingOn } from "../source/render/setup.ts";
import { createRepository } from "../support/git.ts";

async function repositoryWith(files: Record<string, string>) {
  const repository = await createRepository();
  onTestFinished(repository.remove);
  await repository.commit({ "other/a.yaml": configMap("other"), ...files });
  return repository;
}

test("a commit to a repository of 100 apps is fetched once, and renders only the app that it changes", async () => {
  const names = Array.from({ length: 100 }, (_, index) => `app-${index}`);
  // Every tenth is a kustomization, since each run of the program takes a while.
  const filesOf = (name: string) => ({
    [`${name}/a.yaml`]: configMap(name),
    ...(name.endsWith("7") && { [`${name}/kustomization.yaml`]: "resources: [a.yaml]" }),
  });
  const { url, commit } = await repositoryWith(Object.assign({}, ...names.map(filesOf)));
  const [git, kustomize] = [spyingOn("git"), spyingOn("kustomize")];
  const { follow } = opened({}, { PATH: `${git.env.PATH.split(":")[0]}:${kustomize.env.PATH}` });
  const runs = () => [
    git.argumentsSeen().match(/^fetch /gm).length,
    kustomize.argumentsSeen().match(/^build /gm).length,
  ];
  const apps = names.map((path) => follow({ repoURL: url, path }, { name: path }));
  const before = await Promise.all(apps.map((app) => app.read()));
  expect(runs()).toEqual([1, 10]);

  const revision = await commit({ "app-17/a.yaml": configMap("changed") });
  await apps[0].read("normal");
  const after = await Promise.all(apps.map((app) => app.read()));
  expect(runs()).toEqual([2, 11]);
  expect(after.flatMap(({ revisions }) => revisions)).toEqual(names.map(() => revision));
  expect(after.filter(({ manifests }, index) => manifests !== before[index].manifests).flatMap(namesIn)).toEqual([
    "changed",
  ]);
});

const PLAIN = { "app/a.yaml": configMap("a") };
const OVERLAY = {
  "app/kustomization.yaml": "resources: [../base]",
  "base/kustomization.yaml": "resources: [a.yaml]",
  "base/a.yaml": configMap("a"),
};
const CHART = { ...chart("app"), "env/prod.yaml": "a: 1" };
const UMBRELLA = {
  ...chart("app", { extra: "dependencies: [{ name: lib, version: 1.0.0, repository: file://../lib }]" }),
  ...chart("lib", { name: "lib" }),
};
const JSONNET = { "app/a.jsonnet": "import '../lib/a.libsonnet'", "lib/a.libsonnet": "[]" };
const valued = (...valueFiles: string[]) => ({ source: { helm: { valueFiles, ignoreMissingValueFiles: true } } });
const vouching = (generatePaths: string) => ({ recipe: { generatePaths } });

test.each([
  ["a folder", "app/b.yaml", true, PLAIN, {}],
  ["a folder", "other/b.yaml", false, PLAIN, {}],
  ["a folder", "app-2/b.yaml", false, PLAIN, {}],
  ["the root", "other/b.yaml", true, PLAIN, { source: { path: ".", directory: { recurse: true } } }],
  ["an overlay", "base/a.yaml", true, OVERLAY, {}],
  ["an overlay", "other/b.yaml", false, OVERLAY, {}],
  ["an overlay whose annotation forgets its base", "base/a.yaml", true, OVERLAY, vouching(".")],
  ["a chart", "env/prod.yaml", true, CHART, valued("/env/prod.yaml")],
  ["a chart", "env/dev.yaml", false, CHART, valued("/env/prod.yaml")],
  ["a chart with a value file that is missing", "env/dev.yaml", true, CHART, valued("../env/dev.yaml")],
  ["a chart with a glob", "env/dev.yaml", true, CHART, valued("/env/*.yaml")],
  ["an umbrella chart", "lib/values.yaml", true, UMBRELLA, {}],
  [
    "a chart that is told the commit",
    "other/b.yaml",
    true,
    CHART,
    { source: { helm: { parameters: [{ name: "a", value: "$ARGOCD_APP_REVISION" }] } } },
  ],
  ["Jsonnet", "other/b.yaml", true, JSONNET, {}],
  ["Jsonnet that is vouched for", "other/b.yaml", false, JSONNET, vouching(".; ../lib")],
  ["Jsonnet that is vouched for", "lib/b.yaml", true, JSONNET, vouching(".; ../lib")],
  ["a folder with a glob in its annotation", "other/b.yaml", true, PLAIN, vouching("/other/*.yaml")],
  ["a folder with a glob in its annotation", "other/b.yaml", false, PLAIN, vouching("/other/*.json")],
])("%s, after a change of %s, is rendered: %s", async (_, changed, renders, files, { source, recipe }) => {
  const { url, commit } = await repositoryWith(files);
  const app = opened().follow({ repoURL: url, path: "app", ...source }, recipe);
  const before = await app.read();
  const revision = await commit({ [changed]: configMap("changed") });
  const after = await app.read("normal");
  expect([after.revisions, after.manifests !== before.manifests]).toEqual([[revision], renders]);
});

test("a component that was missing counts once it is there", async () => {
  const { url, commit } = await repositoryWith(OVERLAY);
  const kustomize = { components: ["../extra"], ignoreMissingComponents: true };
  const app = opened().follow({ repoURL: url, path: "app", kustomize });
  await app.read();
  await commit({ "extra/kustomization.yaml": "kind: Component\nnamePrefix: extra-" });
  expect(namesIn(await app.read("normal"))).toEqual(["extra-a"]);
});

test.each([
  ["in its folder", "app", PLAIN, {}],
  ["that its annotation forgets", "app", PLAIN, vouching(".")],
  ["that a glob of value files matches", "env", CHART, valued("/env/*.yaml")],
])("what a symbolic link %s leads to counts", async (_, home, files, { source, recipe }) => {
  const { url, commit, folder } = await repositoryWith(files);
  symlinkSync("../other/a.yaml", join(folder, home, "link.yaml"));
  await commit({});
  const app = opened().follow({ repoURL: url, path: "app", ...source }, recipe);
  const before = await app.read();
  await commit({ "other/a.yaml": configMap("changed") });
  expect((await app.read("normal")).manifests).not.toBe(before.manifests);
});
