/** Which apps a change reaches, and what it is compared with. */
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { OWN, repositoryWith, yamlOf } from "../check/repositories.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { createRepository } from "../support/git.ts";
import { configMap } from "../support/objects.ts";
import { app, branchWith, chartOf, countRuns, findingsOf, outline, preview, previewFolder } from "./branch.ts";

const SHOWN = configMap("a", { value: "{{ .Values.value }}" });
const UPDATED = { "web changed": ["update ConfigMap/a"] };
const plain = (value: string) => configMap("a", { value });
const inOwn = (name: string) => ({ destination: { name: "in-cluster", namespace: name } });

test.each([
  ["a folder of its own", "envs/NAME/values.yaml"],
  ["the chart's folder", "chart/values-NAME.yaml"],
])("one app's values in %s cost its two renders, also for a new object", async (_, pattern) => {
  const names = ["one", "two", "three"];
  const fileOf = (name: string) => pattern.replace("NAME", name);
  const apps = names.map((name) =>
    app(name, { path: "chart", helm: { valueFiles: [`/${fileOf(name)}`] } }, inOwn(name)),
  );
  const base = {
    "apps.yaml": apps,
    ...chartOf("chart", { "a.yaml": configMap("{{ .Values.value }}") }),
    ...Object.fromEntries(names.map((name) => [fileOf(name), "value: a"])),
  };
  const { folder } = await branchWith(base, { [fileOf("two")]: "value: b", "chart/README.md": "Hello" });
  const { path, count } = countRuns("helm");
  expect(outline(await previewFolder(folder, {}, path))).toEqual({
    "two changed": ["create ConfigMap/b", "prune ConfigMap/a"],
  });
  expect(count()).toBe(2);
});

describe("an app is reached through", () => {
  const chart = chartOf("web", { "a.yaml": SHOWN }, "value: a");
  const withHelm = (helm: object) => ({ "apps.yaml": app("web", { path: "web", helm }), ...chart });
  const library = { "lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0, type: library}" };
  const defining = (value: string) => ({ "lib/templates/_a.tpl": `{{ define "value" }}${value}{{ end }}` });
  const lender = {
    source: undefined,
    sources: [
      { repoURL: OWN, path: "web", helm: { valueFiles: ["$own/env/a.yaml"] } },
      { repoURL: OWN, ref: "own" },
    ],
  };
  test.each([
    [
      "a value file that was missing",
      withHelm({ valueFiles: ["../env/a.yaml"], ignoreMissingValueFiles: true }),
      { "env/a.yaml": "value: b" },
    ],
    [
      "a glob of value files",
      { ...withHelm({ valueFiles: ["../env/*.yaml"] }), "env/a.yaml": "{}" },
      { "env/b.yaml": "value: b" },
    ],
    [
      "another source's file",
      { ...chart, "apps.yaml": app("web", undefined, lender), "env/a.yaml": "{}" },
      { "env/a.yaml": "value: b" },
    ],
    [
      "a file parameter",
      { ...withHelm({ fileParameters: [{ name: "value", path: "../value" }] }), value: "a" },
      { value: "b" },
    ],
    [
      "an override file",
      withHelm({}),
      { "web/.argocd-source-web.yaml": "helm: {parameters: [{name: value, value: b}]}" },
    ],
    [
      "a file that a template reads",
      { ...withHelm({}), "web/templates/a.yaml": yamlOf(plain('{{ .Files.Get "x" }}')), "web/x": "a" },
      { "web/x": null },
    ],
    [
      "a library chart",
      {
        ...withHelm({}),
        ...library,
        ...defining("a"),
        "web/Chart.yaml":
          "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
        "web/templates/a.yaml": yamlOf(plain('{{ include "value" . }}')),
      },
      defining("b"),
    ],
    [
      "a base",
      {
        "apps.yaml": app("web"),
        "web/kustomization.yaml": "resources: [../base]",
        "base/kustomization.yaml": "resources: [a.yaml]",
        "base/a.yaml": plain("a"),
      },
      { "base/a.yaml": plain("b") },
    ],
    [
      "a kustomization that is new",
      { "apps.yaml": app("web"), "web/a.yaml": plain("a") },
      { "web/kustomization.yaml": "{resources: [a.yaml], commonAnnotations: {a: b}}" },
    ],
    [
      "a Jsonnet library",
      {
        "apps.yaml": app("web"),
        "web/a.jsonnet": "import '../lib/a.libsonnet'",
        "lib/a.libsonnet": JSON.stringify(plain("a")),
      },
      { "lib/a.libsonnet": JSON.stringify(plain("b")) },
    ],
    [
      "the commit's name",
      withHelm({ parameters: [{ name: "value", value: "$ARGOCD_APP_REVISION" }] }),
      { "README.md": "Hello" },
    ],
  ])("%s", async (_, base, change) => {
    expect(outline(await preview(base, change))).toEqual(UPDATED);
  });

  test("a link", async () => {
    const repository = await repositoryWith({
      "apps.yaml": app("web"),
      "shared/a.yaml": plain("a"),
      "web/b.yaml": configMap("b"),
    });
    symlinkSync("../shared/a.yaml", join(repository.folder, "web/a.yaml"));
    await repository.commit({});
    writeFileSync(join(repository.folder, "shared/a.yaml"), yamlOf(plain("b")));
    expect(outline(await previewFolder(repository.folder))).toEqual(UPDATED);
  });

  test("a submodule", async () => {
    const inner = await createRepository();
    onTestFinished(inner.remove);
    await inner.commit({ "a.yaml": plain("a") });
    const repository = await repositoryWith({ "apps.yaml": app("web") });
    await repository.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", inner.url, "web");
    await repository.commit({});
    writeFileSync(join(repository.folder, "web/a.yaml"), yamlOf(plain("b")));
    await repository.git("-C", "web", "commit", "--quiet", "--all", "--message=Change");
    expect(outline(await previewFolder(repository.folder))).toEqual(UPDATED);
  });
});

describe("the base", () => {
  const BASE = { "apps.yaml": app("web"), "web/a.yaml": plain("a") };

  test("is the merge base, and the work tree counts with what is not committed, but not with what is ignored", async () => {
    const repository = await repositoryWith({ ...BASE, ".gitignore": "ignored.yaml" });
    await repository.git("branch", "change");
    await repository.commit({ "web/later.yaml": configMap("later") });
    await repository.git("checkout", "--quiet", "change");
    for (const name of ["new", "ignored"])
      writeFileSync(join(repository.folder, `web/${name}.yaml`), yamlOf(configMap(name)));
    const before = await repository.git("status", "--porcelain", "--ignored");
    expect(outline(await previewFolder(repository.folder))).toEqual({ "web changed": ["create ConfigMap/new"] });
    expect(await repository.git("status", "--porcelain", "--ignored")).toBe(before);
  });

  test.each(["HEAD~1", "refs/heads/main", undefined])("may be %s", async (base) => {
    const { folder } = await branchWith(
      { ...BASE, "apps.yaml": app("web", { path: "web", targetRevision: "main" }) },
      { "web/a.yaml": plain("b") },
    );
    expect(outline(await previewFolder(folder, { base }))).toEqual(UPDATED);
  });

  test("may be a branch that nothing deploys, whose name is a word in the files", async () => {
    const repository = await repositoryWith(BASE);
    await repository.git("branch", "web");
    await repository.git("checkout", "--quiet", "-b", "change");
    await repository.commit({ "web/a.yaml": plain("b") });
    expect(outline(await previewFolder(repository.folder, { base: "web" }))).toEqual(UPDATED);
  });

  test("may be only the remote's branch, and is refused with advice in a shallow clone", async () => {
    const origin = await branchWith(BASE, { "web/a.yaml": plain("b") });
    const [whole, shallow] = [folderWith(), folderWith()];
    await origin.git("clone", "--quiet", origin.url, whole);
    await origin.git("clone", "--quiet", "--depth=1", "--no-single-branch", origin.url, shallow);
    expect(outline(await previewFolder(whole))).toEqual(UPDATED);
    await expect(previewFolder(shallow)).rejects.toThrow(/git fetch --unshallow/);
    await expect(previewFolder(whole, { base: "--all" })).rejects.toThrow(/has no branch, tag or commit --all/);
  });

  test("does not get a fetched chart that is out of date", async () => {
    const metadata = (version: string) =>
      `{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: ${version}, repository: 'https://charts.invalid'}]}`;
    const base = {
      "apps.yaml": app("web"),
      ".gitignore": "charts",
      ...chartOf("web", { "a.yaml": SHOWN }),
      "web/Chart.yaml": metadata("1.0.0"),
    };
    const repository = await repositoryWith(base);
    mkdirSync(join(repository.folder, "web/charts/db"), { recursive: true });
    writeFileSync(join(repository.folder, "web/charts/db/Chart.yaml"), "{apiVersion: v2, name: db, version: 1.0.0}");
    writeFileSync(join(repository.folder, "web/values.yaml"), "value: b");
    expect(outline(await previewFolder(repository.folder))).toEqual(UPDATED);
    writeFileSync(join(repository.folder, "web/Chart.yaml"), metadata("2.0.0"));
    expect(findingsOf(await previewFolder(repository.folder), "warning")).toEqual([
      expect.stringContaining("not-rendered"),
    ]);
  });
});

describe("an app that follows another revision", () => {
  const pinned = (targetRevision: string) => ({ "apps.yaml": app("web", { path: "web", targetRevision }) });

  async function releaseTwice() {
    const repository = await repositoryWith({ ...pinned("v1.0.0"), "web/a.yaml": plain("a") });
    await repository.git("tag", "v1.0.0");
    await repository.commit({ "web/a.yaml": plain("b") });
    await repository.git("tag", "--annotate", "--message=Two", "v2.0.0");
    await repository.git("checkout", "--quiet", "-b", "change");
    return repository;
  }

  test("does not get the branch's files, and is named for that", async () => {
    const repository = await releaseTwice();
    await repository.commit({ "web/a.yaml": plain("c") });
    const report = await previewFolder(repository.folder);
    expect([outline(report), findingsOf(report, "note")]).toEqual([{}, [expect.stringContaining("web (v1.0.0)")]]);
  });

  test.each(["v2.0.0", "2.x"])("is rendered from the clone when it is promoted to %s", async (revision) => {
    const repository = await releaseTwice();
    await repository.commit({ ...pinned(revision), "web/a.yaml": plain("c") });
    const { applications } = await previewFolder(repository.folder);
    expect(applications[0].objects).toMatchObject([{ fields: [{ before: "a", after: "b" }] }]);
  });

  test("gets the files if that is the base", async () => {
    const repository = await repositoryWith({
      "apps.yaml": [app("web", { path: "web", targetRevision: "prod" }), app("dev", { path: "web" }, inOwn("dev"))],
      "web/a.yaml": plain("a"),
    });
    await repository.git("checkout", "--quiet", "-b", "prod");
    await repository.git("checkout", "--quiet", "-b", "change");
    await repository.commit({ "web/a.yaml": plain("b") });
    expect(outline(await previewFolder(repository.folder, { base: "prod" }))).toEqual(UPDATED);
  });
});

test("a changed manifest that no app reads is named", async () => {
  const change = { "other/a.yaml": plain("a"), ".github/ci.yaml": "on: push" };
  const report = await preview({ "apps.yaml": app("web"), "web/a.yaml": plain("a") }, change);
  expect([outline(report), findingsOf(report, "note")]).toEqual([
    {},
    [expect.stringMatching(/files: other\/a.yaml\.$/)],
  ]);
});
