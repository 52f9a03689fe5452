import { execFile, execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { getText } from "../../../src/core/json.ts";
import type { RenderContext, Source } from "../../../src/index.ts";
import { parseManifests } from "../../../src/source/parse/manifests.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { chartRepository, registry, serve } from "./servers.ts";
import { chart, configMap, filesOf, freshEnv, packaged, refusal, rendered, repository, spyingOn } from "./setup.ts";

async function valuesOf(source: Source, context?: Partial<RenderContext>): Promise<unknown> {
  return JSON.parse(getText((await rendered(source, context)).objects[0], "data", "values") ?? "");
}

describe("a local chart", () => {
  test("gets the cluster's version and APIs, unless its options give them", async () => {
    const path = folderWith(chart(".", { extra: "kubeVersion: '>=1.30.0'" }));
    const capabilities = async () => ({ kubeVersion: "v1.31.2-eks-1", apiVersions: ["example.com/v1/Widget"] });
    expect((await rendered({ path }, { capabilities })).objects).toMatchObject([
      { metadata: { name: "shop-web" }, data: { namespace: "prod", kube: "v1.31.2", widgets: "true" } },
    ]);
    const helm = { kubeVersion: "1.32.0", apiVersions: ["v1"] };
    expect((await rendered({ path, helm }, { capabilities })).objects[0]?.data).toMatchObject({ widgets: "false" });
  });

  test("gives each object its template, and includes CRDs", async () => {
    const path = folderWith({ ...chart("."), "crds/two.yaml": `${configMap("a")}---\n${configMap("b")}` });
    expect((await rendered({ path })).manifests.map(({ origin }) => origin)).toEqual(
      ["crds/two.yaml", "crds/two.yaml", "templates/shown.yaml"].map((name) => ({ file: join(path, name) })),
    );
    expect((await rendered({ path, helm: { skipCrds: true } })).names).toEqual(["shop-web"]);
  });

  test("takes value files, then values, then parameters", async () => {
    const path = folderWith({
      ...chart("."),
      "values.yaml": "gone: 1",
      "env/1,prod.yaml": "{a: 1, b: 1, c: 1, d: 1}",
      "env/2.yaml": "{b: 2, c: 2, d: 2}",
      "note.txt": "text\n",
    });
    const helm = {
      valueFiles: ["env/*.yaml", "absent.yaml"],
      ignoreMissingValueFiles: true,
      values: "replaced: true",
      valuesObject: { c: 3, d: 3, gone: null },
      parameters: [{ name: "d", value: "$ARGOCD_APP_NAMESPACE,$HOME,$$" }],
      fileParameters: [{ name: "e", path: "note.txt" }],
    };
    expect(await valuesOf({ path, helm })).toEqual({ a: 1, b: 2, c: 3, d: "prod,$HOME,$", e: "text\n" });
    expect(await refusal({ path, helm: { valueFiles: ["absent.yaml"] } })).toContain("absent.yaml does not exist");
  });

  test("reads parameters as helm --set does, with no text in the process list", async () => {
    const path = folderWith({ ...chart("."), "more.yaml": "list: [{a: 1}, {a: 2, b: 3}]" });
    const pairs = Object.entries({
      word: "hunter2",
      "list[1].a": "hunter2",
      "dotted\\.key": "a\\,b\\\\",
      mixed: "{1,hunter2,true}",
      texts: "{x,y}",
      none: "{}",
      number: "-12",
      padded: "007",
      huge: "99999999999999999999",
      float: "1.5",
      yes: "TRUE",
      nothing: "null",
      empty: "",
    }).concat([
      ["twice", "text"],
      ["twice", "2"],
    ]);
    const flags = ["-f", "more.yaml", ...pairs.map(([name, value]) => `--set=${name}=${value}`), "--set-string=s=1"];
    const direct = execFileSync("helm", ["template", ".", ...flags], { cwd: path, env: freshEnv() }).toString();
    const parameters = [
      { name: "s", value: "1", forceString: true },
      ...pairs.map(([name, value]) => ({ name, value })),
    ];
    const { env, argumentsSeen } = spyingOn("helm");
    expect(await valuesOf({ path, helm: { valueFiles: ["more.yaml"], parameters } }, { env })).toEqual(
      JSON.parse(getText(parseManifests(direct, "")[0]?.object, "data", "values") ?? ""),
    );
    expect(argumentsSeen()).not.toContain("hunter2");
  });

  test("keeps values out of its errors", async () => {
    const path = folderWith({
      ...chart("."),
      "templates/x.yaml": "{{ fail (toJson .Values) }}",
      "v.yaml": "a: first-secret",
    });
    const helm = {
      valueFiles: ["v.yaml"],
      values: "b: [second-secret]",
      parameters: [{ name: "c", value: "third-secret" }],
    };
    const message = await refusal({ path, helm });
    expect(message).toContain("templates/x.yaml");
    expect(message).not.toContain("secret");
  });

  test("takes no text for a flag or for a second parameter", async () => {
    const path = folderWith(chart("."));
    expect(await refusal({ path, helm: { releaseName: "--help" } })).toContain("release name");
    expect(await refusal({ path, helm: { parameters: [{ name: "a=Chart.yaml,b", value: "x" }] } })).toContain("name");
  });

  test("may be packaged", async () => {
    const { manifests } = await rendered({ path: packaged("web", "1.0.0") });
    expect(manifests).toMatchObject([{ origin: { file: "web/templates/shown.yaml" } }]);
  });

  test("gets its dependencies, and its folder stays as it was", async () => {
    const [charts, images] = [await serve(chartRepository("db", ["2.0.0"])), await serve(registry("cache", "3.0.0"))];
    const extra = `dependencies:
- {name: db, version: 2.x, repository: "http://${charts}"}
- {name: cache, version: 3.0.0, repository: "oci://${images}/charts"}
- {name: lib, version: 1.0.0, repository: "file://../lib"}`;
    const root = folderWith({ ...chart("web", { extra }), ...chart("lib", { name: "lib" }) });
    const before = filesOf(root);
    const { names } = await rendered({ path: join(root, "web") });
    expect(names.sort()).toEqual(["shop-cache", "shop-db", "shop-lib", "shop-web"]);
    expect(filesOf(root)).toEqual(before);
  });

  test("gets the dependencies that its lock names", async () => {
    const versions = { served: chartRepository("db", ["2.0.0"]) };
    const host = await serve((request, response) => versions.served(request, response));
    const path = folderWith(
      chart(".", { extra: `dependencies: [{name: db, version: 2.x, repository: "http://${host}"}]` }),
    );
    await promisify(execFile)("helm", ["dependency", "update"], { cwd: path, env: freshEnv() });
    rmSync(join(path, "charts"), { recursive: true });
    versions.served = chartRepository("db", ["2.0.0", "2.1.0"]);
    const { objects, revision } = await rendered({ path });
    expect(objects[0]).toMatchObject({ metadata: { name: "shop-db" }, data: { chart: "2.0.0" } });
    expect(revision).toBe("1.0.0");
  });
});

describe("a chart", () => {
  test("comes from a repository by version or range, or from its own URL", async () => {
    const repoURL = `http://${await serve(chartRepository("web", ["1.0.0", "1.2.0", "2.0.0"]))}`;
    const versionOf = async (targetRevision?: string) =>
      (await rendered({ repoURL, chart: "web", targetRevision })).revision;
    expect([await versionOf("1.0.0"), await versionOf("1.x"), await versionOf()]).toEqual(["1.0.0", "1.2.0", "2.0.0"]);
    expect(await rendered({ repoURL: `${repoURL}/web-1.2.0.tgz` })).toMatchObject({
      revision: "1.2.0",
      manifests: [{ origin: { file: "web/templates/shown.yaml" } }],
    });
    expect(await refusal({ repoURL, chart: "web", targetRevision: "9" })).toContain(
      `could not fetch web from ${repoURL}`,
    );
  });

  test("comes with the credentials of its URL, which are never shown", async () => {
    const login = "me:hunter2";
    const charts = await serve(chartRepository("web", ["1.0.0"]), { login });
    const images = await serve(registry("web", "1.0.0"), { login });
    const { env, argumentsSeen } = spyingOn("helm");
    for (const repoURL of [`http://${login}@${charts}`, `oci://${login}@${images}/charts`]) {
      expect((await rendered({ repoURL, chart: "web" }, { env })).names).toEqual(["shop-web"]);
      const message = await refusal({ repoURL: repoURL.replace("hunter2", "hunter3"), chart: "web" }, { env });
      expect(message).toContain("401");
      expect(message).not.toContain("hunter");
    }
    expect(argumentsSeen()).not.toContain("hunter");
  });

  test("comes with the credentials of helm repo add", async () => {
    const url = `http://${await serve(chartRepository("web", ["1.0.0"]), { login: "me:hunter2" })}`;
    const repositories = [{ name: "mine", url, username: "me", password: "hunter2" }];
    const config = join(folderWith({ "list.yaml": JSON.stringify({ repositories }) }), "list.yaml");
    const env = { ...freshEnv(), HELM_REPOSITORY_CONFIG: config };
    expect((await rendered({ repoURL: url, chart: "web" }, { env })).names).toEqual(["shop-web"]);
  });

  test("comes from a registry in each of Argo CD's spellings", async () => {
    const host = await serve(registry("web", "1.0.0"));
    for (const source of [
      { repoURL: `${host}/charts`, chart: "web" },
      { repoURL: `oci://${host}/charts/web`, path: "." },
    ]) {
      expect(await rendered({ ...source, targetRevision: "1.0.0" })).toMatchObject({
        names: ["shop-web"],
        revision: "1.0.0",
      });
    }
  });

  test("in Git takes values from its repository and from a ref, and from nowhere else", async () => {
    const outside = folderWith({ ...chart(".", { name: "lib" }) });
    const { url: repoURL, first } = repository({
      ...chart("web"),
      ...chart("leak", { extra: `dependencies: [{name: lib, version: 1.0.0, repository: "file://${outside}"}]` }),
      "a.yaml": "a: 1",
      "b.yaml": "b: 2",
    });
    const sources = [{ repoURL: repository({ "c.yaml": "c: 3" }).url, ref: "values" }];
    const parameters = [{ name: "tag", value: "v$ARGOCD_APP_REVISION_SHORT" }];
    const helm = { valueFiles: ["../a.yaml", "/b.yaml", "$values/c.yaml"], parameters };
    expect(await valuesOf({ repoURL, path: "web", helm }, { sources })).toEqual({
      a: 1,
      b: 2,
      c: 3,
      tag: `v${first.slice(0, 7)}`,
    });
    const up = `${"../".repeat(20)}${outside}/values.yaml`;
    for (const leak of [
      { valueFiles: [up] },
      { valueFiles: [`$values/${up}`] },
      { fileParameters: [{ name: "a", path: up }] },
    ]) {
      expect(await refusal({ repoURL, path: "web", helm: leak }, { sources })).toContain("leads out of the repository");
    }
    expect(await refusal({ repoURL, path: "leak" })).toContain("leads out of the repository");
  });
});
