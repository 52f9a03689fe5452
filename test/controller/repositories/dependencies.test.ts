import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeEach, expect, test } from "vitest";
import { canShareRun, type HelmRemote } from "../../../src/source/fetch/helm-repos.ts";
import { namesIn } from "../../source/render/controller.ts";
import { chartRepository, registry, serve } from "../../source/render/servers.ts";
import { chart, freshEnv, rendered, repository } from "../../source/render/setup.ts";
import { declare, LOGIN, openedOffline, repositorySecret } from "./declared.ts";

const login = "me:hunter2";
let db: RequestListener;
beforeEach(() => {
  db ??= chartRepository("db", ["1.0.0", "1.1.0"]);
});
const listed = (dependencies: readonly object[]) => ({ extra: `dependencies: ${JSON.stringify(dependencies)}` });

function umbrella(dependencies: readonly object[], files: Record<string, string> = {}) {
  const repo = repository({ ...chart("web", listed(dependencies)), ...files });
  return { ...repo, source: { repoURL: repo.url, path: "web" } };
}

test.each(["@private", "alias:private"])("finds %s by a Secret's name, and keeps to the lock", async (alias) => {
  const url = `http://${await serve(db, { login })}`;
  const { source, folder, commit } = umbrella([{ name: "db", version: "~1.0.0", repository: alias }]);
  const env = freshEnv();
  const helm = (...args: string[]) => promisify(execFile)("helm", args, { cwd: join(folder, "web"), env });
  await helm("repo", "add", "private", url, "--username=me", "--password=hunter2");
  await helm("dependency", "update");
  rmSync(join(folder, "web", "charts"), { recursive: true });
  commit();
  expect((await rendered(source, { env })).names).toContain("shop-db");
  const app = (await openedOffline()).follow(
    source,
    await declare([repositorySecret({ url, name: "private", ...LOGIN })]),
  );
  expect(namesIn(await app.read()).sort()).toEqual(["shop-db", "shop-web"]);
  const theirs = await declare([repositorySecret({ url, name: "private", ...LOGIN, project: "other" })]);
  await expect(app.read(undefined, theirs)).rejects.toThrow('has no repository Secret whose name field is "private"');
});

test("fetches a dependency that the project does not list with no credentials, and none that it denies", async () => {
  const seen = new Set<string | undefined>();
  const url = `http://${await serve((request, response) => {
    seen.add(request.headers.authorization);
    db(request, response);
  })}`;
  const { source } = umbrella([{ name: "db", version: "1.0.0", repository: url }]);
  const secrets = [repositorySecret({ url, ...LOGIN }), repositorySecret({ url: `${url}/`, ...LOGIN }, "repo-creds")];
  const app = (await openedOffline()).follow(source, await declare(secrets, [source.repoURL]));
  expect(namesIn(await app.read()).sort()).toEqual(["shop-db", "shop-web"]);
  expect([...seen]).toEqual([undefined]);
  await expect(app.read(undefined, await declare(secrets, ["*", `!${url}`]))).rejects.toThrow(
    `from ${url} cannot be used: the project shop denies`,
  );
});

test("gives each repository of one registry its own login, or none", async () => {
  const teams: Record<string, [RequestListener, string?]> = {
    a: [registry("one", "1.0.0", "a/one"), "a:hunter-a"],
    b: [registry("two", "2.0.0", "b/two"), "b:hunter-b"],
    open: [registry("three", "3.0.0", "open/three")],
    theirs: [registry("four", "4.0.0", "theirs/four"), "a:hunter-a"],
  };
  const sent = new Set<string>();
  const host = await serve((request, response) => {
    const team = request.url?.split("/")[2] ?? "";
    const [listener, wanted] = teams[team] ?? [];
    const given = request.headers.authorization && atob(request.headers.authorization.slice("Basic ".length));
    if (given) sent.add(`${team} ${given}`);
    if (listener && given === wanted) listener(request, response);
    else response.writeHead(401, { "WWW-Authenticate": 'Basic realm="test"' }).end();
  });
  const secrets = [
    repositorySecret({ url: `${host}/a`, name: "team-a", enableOCI: "true", username: "a", password: "hunter-a" }),
    repositorySecret({ url: `oci://${host}/b/two`, type: "oci", username: "b", password: "hunter-b" }),
  ];
  const dependencies = [
    { name: "one", version: "1.x", repository: "@team-a" },
    { name: "two", version: "2.0.0", repository: `oci://${host}/b` },
    { name: "three", version: "3.0.0", repository: `oci://${host}/open` },
    { name: "db", version: "1.x", repository: `http://${await serve(db)}` },
    { name: "local", version: "1.0.0", repository: "file://../local" },
    { name: "vendored", version: "1.0.0" },
  ];
  const locked = dependencies.map((each) => ({ ...each, version: each.version.replace("x", "0.0") }));
  const { source, commit } = umbrella(dependencies, {
    ...chart("local", { name: "local" }),
    ...chart("web/charts/vendored", { name: "vendored" }),
    "web/Chart.lock": listed(locked).extra,
  });
  const { once, refusal } = await openedOffline();
  const access = await declare(secrets);
  const { manifests } = await once(source, access);
  expect(Object.fromEntries(manifests.map(({ object }) => [object.metadata.name, object.data]))).toMatchObject({
    ...Object.fromEntries(locked.map(({ name, version }) => [`shop-${name}`, { chart: version }])),
  });
  commit({ "web/Chart.lock": listed(locked.slice(1)).extra });
  expect(await refusal(source, access)).toContain("the lock is out of date");

  const borrowing = umbrella([
    { name: "one", version: "1.0.0", repository: `oci://${host}/a` },
    { name: "four", version: "4.0.0", repository: `oci://${host}/theirs` },
  ]);
  expect(await refusal(borrowing.source, access)).toContain("could not fetch the dependencies");
  expect([...sent].sort()).toEqual(["a a:hunter-a", "b b:hunter-b"]);
});

const REGISTRY = "registry.invalid";
test.for<[string, string, object]>([
  [`oci://${REGISTRY}/shop`, "db", { credentials: { password: "shop" } }],
  [`oci://${REGISTRY}/shop/more`, "db", { credentials: { password: "shop" } }],
  [`oci://${REGISTRY}/shop`, "closed", { refusal: expect.stringContaining("denies") }],
  [`oci://${REGISTRY}/shop`, "../other/db", { refusal: expect.stringContaining("/../") }],
  [`oci://${REGISTRY}/shopping`, "db", { credentials: undefined }],
  [`oci://${REGISTRY}/other`, "db", { credentials: undefined }],
  [`https://${REGISTRY}/shop`, "db", { credentials: undefined }],
  ["@shop", "db", { url: `oci://${REGISTRY}/shop`, credentials: { password: "shop" } }],
  ["@bare", "db", { url: "https://charts.invalid/bare", credentials: { password: "template" } }],
  ["@other", "db", { refusal: expect.stringContaining("no repository Secret") }],
  ["@", "db", { refusal: expect.stringContaining("no repository Secret") }],
])("resolves the dependency %s %s", async ([repository, name, expected]) => {
  const { repositories } = await declare(
    [
      repositorySecret({ url: `${REGISTRY}/shop`, name: "shop", enableOCI: "true", password: "shop" }),
      repositorySecret({ url: `${REGISTRY}/other`, name: "other", enableOCI: "true", password: "x", project: "other" }),
      repositorySecret({ url: "https://charts.invalid/bare", name: "bare" }),
      repositorySecret({ url: "https://charts.invalid", password: "template" }, "repo-creds"),
    ],
    ["*", `!${REGISTRY}/shop/closed`],
  );
  expect(repositories.resolveDependency?.({ repository, name })).toMatchObject(expected);
});

const remote = (location: string, credentials = {}): HelmRemote => ({ location, credentials });
test.for<[HelmRemote, HelmRemote, boolean]>([
  [remote("https://a.invalid/x", LOGIN), remote("https://a.invalid/y", { insecure: true }), true],
  [remote("oci://a.invalid/x", LOGIN), remote("oci://a.invalid/y", LOGIN), true],
  [remote("oci://a.invalid/x", LOGIN), remote("oci://b.invalid/y"), true],
  [remote("oci://a.invalid/x", LOGIN), remote("oci://A.invalid:443/y"), false],
  [remote("oci://docker.io/x", LOGIN), remote("oci://registry-1.docker.io/y"), false],
  [{ location: "https://a.invalid", alias: "a" }, { location: "https://a.invalid/", alias: "b" }, false],
  [remote("oci://a.invalid/x", { insecure: true }), remote("oci://b.invalid/y"), false],
  [remote("oci://a.invalid/x", { tlsClientCert: "pem" }), remote("oci://b.invalid/y"), false],
  [remote("https://a.invalid/x", { proxy: "http://proxy.invalid" }), remote("https://b.invalid/y"), false],
])("whether one run of Helm can reach %j and %j", ([one, other, expected]) => {
  expect(canShareRun([one, other])).toBe(expected);
});
