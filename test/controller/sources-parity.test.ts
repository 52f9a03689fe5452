/** An Application's sources give the manifests that they give under Argo CD, and reach only what the project allows. */
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compilePermissions, findProject } from "../../src/argo/settings/projects.ts";
import { createRepoAccess } from "../../src/argo/settings/repositories.ts";
import { checkRepository } from "../../src/index.ts";
import type { ManifestResponse } from "../../src/source/generate.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { namesIn, opened } from "../source/render/controller.ts";
import { gitBackend, serve } from "../source/render/servers.ts";
import { chart, configMap, refusal as refusalOfUser, rendered, repository } from "../source/render/setup.ts";

const valuesIn = ({ manifests }: Pick<ManifestResponse, "manifests">) => JSON.parse(manifests[0].object.data.values);

const NO_RULES = findProject("shop", [{ name: "shop", labels: {}, data: {}, digest: "", spec: {} }], [], "argocd").spec;

function allowing(...sourceRepos: string[]) {
  const permissions = compilePermissions({ name: "shop", spec: { ...NO_RULES, sourceRepos } }, []);
  return { repositories: createRepoAccess("shop", [], { authorities: {} }, permissions) };
}

test("a range follows the tags with its prefix", async () => {
  const { url: repoURL, git, commit, first } = repository({ "a.yaml": configMap("a") });
  git("tag", "web/v1.0");
  const second = commit();
  git("tag", "v1.5.0");
  const source = { repoURL, path: ".", targetRevision: "1.x", tagPrefix: "web/" };
  const app = opened().follow(source);
  expect((await app.read()).revisions).toEqual([first]);
  expect((await rendered(source)).revision).toBe(first);
  git("tag", "--annotate", "--message=Release", "web/v1.1");
  expect((await app.read("normal")).revisions).toEqual([second]);
});

describe("globs of value files", () => {
  const names = ["env/a.yaml", "env/z.yaml", "env/nested/c.yaml"];
  const files = { ...chart("app"), ...Object.fromEntries(names.map((name) => [name, `last: ${name}`])) };

  test.each([
    [["/env/**/*.yaml"], "env/nested/c.yaml"],
    [["/env/z.yaml", "/env/*.yaml"], "env/a.yaml"],
    [["/env/*.yaml", "../env/a.yaml"], "env/a.yaml"],
    [["/env/*.yaml", "/env/a*"], "env/z.yaml"],
    [["/env/a.yaml", "/env/z.yaml", "/env/a.yaml"], "env/z.yaml"],
    [["$own/env/{z,a}*", "$own/none/*.yaml"], "env/z.yaml"],
  ])("%j end with %s", async (valueFiles, last) => {
    const { url: repoURL } = repository(files);
    const helm = { valueFiles, ignoreMissingValueFiles: true };
    const sources = [
      { repoURL, path: "app", helm },
      { repoURL, ref: "own" },
    ];
    expect(valuesIn(await opened().once(sources))).toEqual({ last });
  });

  test("must match", async () => {
    const source = { repoURL: repository(files).url, path: "app", helm: { valueFiles: ["x/*.yaml"] } };
    expect(await opened().refusal(source)).toBe("The value file app/x/*.yaml is a glob that matches no file.");
  });

  test("find a new file, even behind a link", async () => {
    const { url: repoURL, folder, commit } = repository({ ...files, "elsewhere/keep": "" });
    symlinkSync("../elsewhere", join(folder, "env/prod"));
    commit();
    const app = opened().follow({ repoURL, path: "app", helm: { valueFiles: ["/env/*/*.yaml"] } });
    expect(valuesIn(await app.read())).toEqual({ last: "env/nested/c.yaml" });
    commit({ "elsewhere/new.yaml": "last: new" });
    expect(valuesIn(await app.read("normal"))).toEqual({ last: "new" });
  });
});

test("a folder is walked as Argo CD walks it", async () => {
  const {
    url: repoURL,
    folder,
    commit,
  } = repository({
    "app/.hidden.yaml": configMap("hidden"),
    "app/.deep/x.yaml": configMap("deep"),
    "app/sub/Chart.yaml": "apiVersion: v2\nname: notes",
    "app/sub/x.yaml": configMap("sub"),
    "app/upper.YAML": configMap("upper"),
    "app/x.yaml": configMap("top"),
    "other/file.yaml": configMap("linked"),
    "other/more.yaml": configMap("more"),
  });
  symlinkSync("../other/file.yaml", join(folder, "app/link.yaml"));
  symlinkSync("../other", join(folder, "app/folder"));
  commit();
  const { once } = opened();
  const read = async (more: object) =>
    namesIn(await once({ repoURL, path: "app", directory: { recurse: true, ...more } }));
  expect((await once({ repoURL, path: "app", directory: { recurse: true } })).skipped).toEqual([
    "app/folder is left out, since it is a link to a folder.",
    "app/upper.YAML is left out, since its extension is not in lower case.",
  ]);
  expect(await read({})).toEqual(["deep", "hidden", "linked", "sub", "top"]);
  expect(await read({ include: "**/x.yaml" })).toEqual(["deep", "sub"]);
  expect(await read({ exclude: "**/*.yaml" })).toEqual(["hidden", "linked", "top"]);
  expect(await read({ include: "{sub/**/x.yaml,link.yaml}" })).toEqual(["linked", "sub"]);
});

test("an Application in another namespace has it in its name, but not in its release's", async () => {
  const { url: repoURL } = repository({
    ...chart("app"),
    "app/.argocd-source-team_shop.yaml": "helm: {parameters: [{name: app, value: $ARGOCD_APP_NAME}]}",
  });
  const response = await opened().once({ repoURL, path: "app" }, { instanceName: "team_shop" });
  expect([namesIn(response), valuesIn(response)]).toEqual([["shop-web"], { app: "team_shop" }]);
});

test("check names an Application and restricts its bases as the controller does", async () => {
  const repoURL = "https://git.example.invalid/team/deploy.git";
  const object = (kind: string, name: string, namespace: string, spec: object) =>
    JSON.stringify({ apiVersion: "argoproj.io/v1alpha1", kind, metadata: { name, namespace }, spec });
  const destination = { server: "https://kubernetes.default.svc", namespace: "prod" };
  const app = (name: string, source: object) =>
    object("Application", name, "team", { project: "shop", destination, source: { repoURL, path: name, ...source } });
  const project = { sourceRepos: [repoURL], sourceNamespaces: ["team"], destinations: [destination] };
  const { folder } = repository({
    ...chart("named"),
    "named/team_named.yaml": "{}",
    "based/kustomization.yaml": "resources: [https://git.example.invalid/other/base//app]",
    "apps/project.yaml": object("AppProject", "shop", "argocd", project),
    "apps/named.yaml": app("named", { helm: { valueFiles: ["$ARGOCD_APP_NAME.yaml"] } }),
    "apps/based.yaml": app("based", {}),
  });
  opened();
  const { applications } = await checkRepository(folder, { repoURLs: [repoURL] });
  expect(applications).toMatchObject([
    { name: "based", findings: [{ message: expect.stringContaining("the project shop does not allow") }] },
    { name: "named", verdict: "works" },
  ]);
});

describe("the project", () => {
  async function serveBase(files: Record<string, string>) {
    const backend = gitBackend(repository(files).folder);
    const requests: unknown[] = [];
    const host = await serve((request, response) => {
      requests.push(request.url);
      backend(request, response);
    });
    return { url: `http://${host}/shop.git`, requests };
  }
  const using = (text: string) => ({ repoURL: repository({ "kustomization.yaml": text }).url, path: "." });

  test("must allow a base, and the bases of that", async () => {
    const inner = await serveBase({ "app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": configMap("a") });
    const outer = await serveBase({ "app/kustomization.yaml": `resources: ["${inner.url}//app"]` });
    const source = using(`resources: ["${outer.url}//app?ref=main"]`);
    const { once, refusal } = opened();
    expect(await refusal(source, allowing(source.repoURL))).toBe(
      `The remote base ${outer.url}//app?ref=main cannot be used: the project shop does not allow the repository ${outer.url} in its sourceRepos.`,
    );
    expect(outer.requests).toEqual([]);
    expect(await refusal(source, allowing(source.repoURL, outer.url))).toContain(`allow the repository ${inner.url}`);
    expect(await refusal(source, allowing("*", `!${inner.url}`))).toContain(`denies the repository ${inner.url}`);
    expect(inner.requests).toEqual([]);
    expect(namesIn(await once(source, allowing(source.repoURL, outer.url, inner.url)))).toEqual(["a"]);
  });

  test("that allows only files of a repository lets none of it be cloned", async () => {
    const base = await serveBase({ "x.yaml/kustomization.yaml": "resources: [a]", "x.yaml/a": configMap("a") });
    const source = using(`resources: ["${base.url}/x.yaml"]`);
    expect(await opened().refusal(source, allowing(source.repoURL, `${base.url}/*`))).toContain("unchecked-base");
    expect(base.requests).toEqual(["/shop.git/x.yaml"]);
  });

  test.each([
    "resources: [URL]",
    "patches: [{path: URL}]",
    "configMapGenerator: [{name: a, files: [key=URL]}]",
    'transformers: ["{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: URL}"]',
  ])("must allow the file in %s", async (text) => {
    const url = `http://${await serve((_, response) => response.end(configMap("a")))}/a.yaml`;
    const source = using(text.replace("URL", url));
    expect(await opened().refusal(source, allowing(source.repoURL))).toContain(`${url} cannot be used`);
  });

  test("must allow a value file's URL, or a repository that it is under", async () => {
    const origin = `http://${await serve((_, response) => response.end("a: 1"))}`;
    const helm = { valueFiles: [`${origin}/team/values/raw/main/prod.yaml?token=hunter2`] };
    const source = { repoURL: repository(chart("app")).url, path: "app", helm };
    const { once, refusal } = opened();
    expect(await refusal(source, allowing(source.repoURL))).toMatch(/^The value file (?!.*hunter2).* does not allow/);
    expect(await refusal(source, allowing("*", `!${origin}/team/values`))).toContain("denies");
    for (const rule of [`${origin}/team/values.git`, `${origin}/**`]) {
      expect(valuesIn(await once(source, allowing(source.repoURL, rule)))).toEqual({ a: 1 });
    }
  });

  test("is not shown a patch in a config that was downloaded", async () => {
    const config = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, patch: 'data: {a: Hunter2'}";
    const url = `http://${await serve((_, response) => response.end(`# config\n${config}`))}/a.yaml`;
    expect(await opened().refusal(using(`transformers: [${url}]`))).toMatch(/^(?!.*Hunter2).*\[redacted\]/s);
  });

  test.each([
    'patches: [{patch: "kind: Secret\\nstringData: {a: Hunter2Sekret9"}]',
    'patchesStrategicMerge: ["kind: Secret\\nstringData: {a: Hunter2Sekret9}"]',
  ])("and a user are not shown the value in a remote base's %s", async (text) => {
    const inner = await serveBase({ "app/kustomization.yaml": text });
    const outer = await serveBase({ "kustomization.yaml": `resources: ["${inner.url}//app"]` });
    const own = `resources: ["${outer.url}"]`;
    const path = folderWith({ "kustomization.yaml": own });
    for (const message of [await opened().refusal(using(own)), await refusalOfUser({ path })]) {
      expect(message).toMatch(/^kustomize could not render.*\[redacted\]/s);
      expect(message).not.toContain("Hunter2");
    }
  });
});
