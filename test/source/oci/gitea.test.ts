/** Artifacts that the real `oras` and `helm` have pushed to a real registry. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { declare, openedOffline, repositorySecret } from "../../controller/repositories/declared.ts";
import { fairlead, folderWith } from "../../fronts/cli/program.ts";
import { type Gitea, startGitea } from "../../support/gitea.ts";
import { findProgram } from "../../support/programs.ts";
import { namesIn } from "../render/controller.ts";
import { chart, configMap, freshEnv, PATH, packaged, refusal, rendered, repository } from "../render/setup.ts";

const oras = await findProgram("oras");
let gitea: Gitea;

beforeAll(async () => {
  gitea = await startGitea();
  await gitea.api("POST", "/orgs", { username: "open" });
  await gitea.api("POST", "/orgs", { username: "closed", visibility: "private" });
}, 120_000);
afterAll(() => gitea?.stop());

const run = (program: string, args: string[], cwd?: string, env = freshEnv()) =>
  promisify(execFile)(program, args, { cwd, env });
const loginFlags = () => ["--plain-http", "--username", gitea.username, "--password", gitea.password];
const urlOf = (name: string) => `oci://${gitea.host}/${name}`;

/** Gives the digest. */
async function push(reference: string, cwd: string, ...args: string[]): Promise<string> {
  const command = ["push", ...loginFlags(), "--format=json", `${gitea.host}/${reference}`, ...args];
  return JSON.parse((await run(oras, command, cwd)).stdout).digest;
}

const FILES = { "a.yaml": configMap("a"), "more/b.yaml": configMap("b") };
const FLUX = [
  ...["--config", "config.json:application/vnd.cncf.flux.config.v1+json"],
  "all.tgz:application/vnd.cncf.flux.content.v1.tar+gzip",
];

test.each([
  ["the current folder", ["."], ["a", "b"]],
  ["a folder", ["more"], ["b"]],
  ["a tarball with its type", ["all.tgz:application/vnd.oci.image.layer.v1.tar+gzip"], ["a", "b"]],
  ["a tarball with no type", ["all.tgz"], ["a", "b"]],
  ["a tarball with Flux's types", FLUX, ["a", "b"]],
  ["a file", ["a.yaml"], ["a"]],
  ["files of different types", ["a.yaml", "more/b.yaml:application/yaml"], ["a", "b"]],
  ["a file and a folder", ["a.yaml", "more"], ["a", "b"]],
])("reads what oras makes of %s", async (what, args, names) => {
  const folder = folderWith(FILES);
  await run("tar", ["-czf", "all.tgz", "a.yaml", "more"], folder);
  writeFileSync(join(folder, "config.json"), "{}");
  const tag = what.replace(/\W/g, "-");
  const revision = await push(`open/shapes:${tag}`, folder, ...args);
  const source = { repoURL: urlOf("open/shapes"), targetRevision: tag, directory: { recurse: true } };
  expect(await rendered(source)).toMatchObject({ names, revision });
});

test("refuses what oras makes of nothing", async () => {
  await push("open/nothing:v1", folderWith(), ".");
  expect(await refusal({ repoURL: urlOf("open/nothing:v1") })).toMatch(/cannot be used\. It is empty\.$/);
});

test("the controller follows a range and a tag that moves, with a Secret's login", async () => {
  const release = (tags: string, name: string) =>
    push(`closed/shop:${tags}`, folderWith({ "app/a.yaml": configMap(name) }), ".");
  const first = await release("1.9.0", "one");
  await release("2.0.0,1.11.0-rc.1", "other");
  const repoURL = urlOf("closed/shop");
  const access = await declare([
    repositorySecret({ url: repoURL, username: gitea.username, password: gitea.password }),
  ]);
  const { follow, once, refusal } = await openedOffline();
  const source = { repoURL, path: "app", targetRevision: "1.x" };
  const [range, version] = [follow(source, access), follow({ ...source, targetRevision: "1.9.0" }, access)];
  for (const app of [range, version]) expect((await app.read()).revisions).toEqual([first]);

  const second = await release("v1.10.0,1.9.0", "two");
  for (const app of [range, version]) {
    const response = await app.read("normal");
    expect([response.revisions, namesIn(response)]).toEqual([[second], ["two"]]);
  }
  const rolledBack = await release("old", "three");
  expect(namesIn(await once({ ...source, targetRevision: rolledBack }, access))).toEqual(["three"]);
  expect(await refusal(source)).toContain("or denied: the registry answered 401");
});

test("an artifact may hold a kustomization and a chart, and a pushed chart keeps its version", async () => {
  const folder = folderWith({
    ...chart("web"),
    "prod.yaml": "size: 3",
    "base/a.yaml": configMap("a"),
    "base/kustomization.yaml": "resources: [a.yaml]",
    "overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
  });
  const digest = await push("open/mixed:latest", folder, ".");
  await run("helm", ["push", ...loginFlags(), packaged("cache", "2.0.0"), urlOf("open")]);
  const { once } = await openedOffline();
  const response = await once([
    { repoURL: urlOf("open/mixed"), path: "overlay" },
    { repoURL: urlOf("open/mixed"), path: "web", helm: { valueFiles: ["/prod.yaml"] } },
    { repoURL: urlOf("open/cache"), path: ".", targetRevision: "2.x" },
  ]);
  expect(response).toMatchObject({ revisions: [digest, digest, "2.0.0"], types: ["Kustomize", "Helm", "Helm"] });
  expect(namesIn(response)).toEqual(["prod-a", "shop-web", "shop-cache"]);
  expect(response.manifests[1]?.object).toMatchObject({ data: { values: '{"size":3}' } });
});

test("the command line and check --fetch use the login of helm registry login", async () => {
  await push(
    "closed/site:v1",
    folderWith({ "apps/web/a.yaml": configMap("a"), "apps/web/more/b.yaml": configMap("b") }),
    ".",
  );
  const env = freshEnv();
  await run("helm", ["registry", "login", ...loginFlags(), gitea.host], undefined, env);
  const repoURL = urlOf("closed/site");
  const spec = {
    project: "default",
    source: { repoURL, targetRevision: "v1", path: "apps/web" },
    destination: { server: "https://kubernetes.default.svc", namespace: "prod" },
  };
  const application = { apiVersion: "argoproj.io/v1alpha1", kind: "Application", metadata: { name: "site" }, spec };
  const { folder } = repository({ "site.json": JSON.stringify(application) });
  const [byTag, byFlags, checked, denied] = await Promise.all([
    fairlead(["plan", "--offline", `${repoURL}:v1`, "-R"], { env }),
    fairlead(["plan", "--offline", repoURL, "--revision", "v1", "--path", "apps/web"], { env }),
    fairlead(["check", folder, "--fetch"], { env }),
    fairlead(["check", folder, "--fetch"], { env: { PATH } }),
  ]);
  expect(byTag).toMatchObject({ code: 0, stdout: expect.stringMatching(/ConfigMap\/b +apps\/web\/more\/b.yaml/) });
  expect(byFlags).toMatchObject({ code: 0, stdout: expect.stringMatching(/ConfigMap\/a +apps\/web\/a.yaml/) });
  expect(byFlags.stdout).not.toContain("ConfigMap/b");
  expect(checked).toMatchObject({ code: 0, stdout: expect.stringContaining("works as is") });
  expect(denied).toMatchObject({ code: 1, stdout: expect.stringContaining("or denied") });
});
