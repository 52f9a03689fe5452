import { chmodSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { parseRemoteBase } from "../../src/source/render/kustomize/remote-base.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { namesIn, opened, withCredentials } from "../source/render/controller.ts";
import { chartRepository, gitBackend, registry, serve } from "../source/render/servers.ts";
import { chart, configMap, PATH, repository, spyingOn } from "../source/render/setup.ts";

const APP = { "app/a.yaml": configMap("a") };
const LOGIN = { username: "me", password: "hunter/2" };
const login = "me:hunter/2";
const tls = await createSelfSigned("127.0.0.1");
const nowhere = "http://127.0.0.1:1/shop.git";
const served = async (folder: string) => `http://${await serve(gitBackend(folder))}/shop.git`;

test.each([
  [{ repoURL: nowhere, path: ".", plugin: { command: "x" } }, "The source: plugin.command is not a known field."],
  [{ repoURL: nowhere, path: ".", helm: { valueFiles: "a" } }, "helm.valueFiles must be of type array"],
  [{ repoURL: nowhere, path: ".", kustomize: { buildOptions: "--enable-exec" } }, "kustomize.buildOptions is not"],
  [{ path: "/srv" }, "repoURL is missing"],
  [{ repoURL: nowhere }, "path, chart or ref is needed"],
  [{ repoURL: nowhere, ref: "a" }, "needs a source with a path or a chart"],
  [{ repoURL: "../shop", path: "." }, "repoURL is not valid"],
  [{ repoURL: nowhere, path: ".", targetRevision: "--all" }, "targetRevision is not valid"],
  [{ repoURL: "/srv/shop", path: "." }, "needs --allow-local-repos"],
  [{ repoURL: "file:///srv/shop", path: "." }, "needs --allow-local-repos"],
  [{ repoURL: "file:///srv/charts", chart: "web" }, "A chart's URL must start with"],
  [{ repoURL: nowhere, chart: "web", ref: "a" }, "ref cannot go with a chart"],
  [[{ repoURL: nowhere, path: "." }, null], "Source 2: it must be of type object"],
  [[{ repoURL: nowhere, path: ".", ref: "a b" }], "ref may hold only"],
  [[1, 2].map(() => ({ repoURL: nowhere, path: ".", ref: "a" })), "More than one source has the ref a"],
  [[], "needs a source"],
])("refuses %j", async (source, message) => {
  expect(await opened({ allowLocalRepos: false }).refusal(source)).toContain(message);
});

test("logs in over HTTPS, shows no password, and lends another project nothing", async () => {
  const { folder, first } = repository(APP);
  const repoURL = `https://${await serve(gitBackend(folder), { tls, login })}/shop.git`;
  const spy = spyingOn("git");
  const { follow, refusal, logs } = opened({}, { PATH: spy.env.PATH ?? "" });
  const owner = follow({ repoURL, path: "app" }, withCredentials({ [repoURL]: { ...LOGIN, ca: tls.cert } }));
  expect(namesIn(await owner.read())).toEqual(["a"]);
  const source = { repoURL, path: "app", targetRevision: first };
  const errors = [
    await refusal(source, withCredentials({ [repoURL]: { insecure: true } })),
    await refusal(source, withCredentials({ [repoURL]: { ...LOGIN, password: "hunter3", insecure: true } })),
    await refusal(source, withCredentials({ [repoURL]: LOGIN })),
  ];
  expect(errors).toEqual(
    ["disabled", "Authentication failed", "certificate"].map((each) => expect.stringContaining(each)),
  );
  expect(JSON.stringify([errors, logs, spy.argumentsSeen()])).not.toContain("hunter");
});

test("uses a client certificate, a bearer token and a proxy", async () => {
  const backend = gitBackend(repository(APP).folder);
  const client = await createSelfSigned("client");
  const mutual = `https://${await serve(backend, { tls, clientCa: client.cert })}/shop.git`;
  const bearing: RequestListener = (request, response) =>
    request.headers.authorization === "Bearer hunter2" ? backend(request, response) : response.writeHead(403).end();
  const access = withCredentials({
    [mutual]: { ca: tls.cert, tlsClientCert: client.cert, tlsClientKey: client.key },
    [nowhere]: { bearerToken: "hunter2", proxy: `http://${await serve(bearing)}` },
  });
  const { once, refusal } = opened({}, { NO_PROXY: "", no_proxy: "" });
  for (const repoURL of [mutual, nowhere]) expect(namesIn(await once({ repoURL, path: "app" }, access))).toEqual(["a"]);
  const anonymous = withCredentials({ [mutual]: { ca: tls.cert } });
  expect(await refusal({ repoURL: mutual, path: "app" }, anonymous)).toContain("git could not fetch");
});

test("gives ssh the project's key and known hosts, and nothing of the controller's", async () => {
  const { folder } = repository(APP);
  // The real ssh says what it would use, and then the command runs here.
  const bin = folderWith();
  const script = `#!/bin/sh
PATH='${PATH}' ssh -G "$@" > '${bin}/settings'
sed -n 's/^\\(identityfile\\|userknownhostsfile\\) \\//\\//p' '${bin}/settings' | xargs cat > '${bin}/files'
env > '${bin}/env'
for command; do :; done; exec sh -c "$command"`;
  writeFileSync(join(bin, "ssh"), script);
  chmodSync(join(bin, "ssh"), 0o755);
  const seen = (name: string) => readFileSync(join(bin, name), "utf8");
  const { once } = opened({}, { PATH: bin + delimiter + PATH, SSH_AUTH_SOCK: "/hunter", CLOUD_TOKEN: "hunter" });
  const access = withCredentials({ "git@": { sshPrivateKey: "KEY\r\nEND", sshKnownHosts: "HOSTS" } });
  expect(namesIn(await once({ repoURL: `git@localhost:${folder}`, path: "app" }, access))).toEqual(["a"]);
  expect(seen("files")).toBe("KEY\nEND\nHOSTS\n");
  expect(seen("settings")).toContain("stricthostkeychecking true");
  expect(seen("env")).not.toContain("hunter");
  await once(
    { repoURL: `ssh://git@localhost:2222${folder}`, path: "app" },
    withCredentials({ ssh: { insecure: true } }),
  );
  expect(seen("settings")).toContain("stricthostkeychecking false");
  expect(seen("settings").match(/^identityfile .*/gm)).toEqual(["identityfile none"]);
});

test("uses none of the user's Git settings", async () => {
  const repoURL = await served(repository(APP).folder);
  const HOME = folderWith({ ".gitconfig": `[url "${nowhere}"]\ninsteadOf = ${repoURL}\n` });
  const { once } = opened({}, { HOME, GIT_CONFIG_GLOBAL: join(HOME, ".gitconfig") });
  expect(namesIn(await once({ repoURL, path: "app" }))).toEqual(["a"]);
});

test("logs in to chart repositories and registries, for dependencies too", async () => {
  const charts = `https://${await serve(chartRepository("db", ["1.0.0"]), { tls, login })}`;
  const oci = `${await serve(registry("cache", "2.0.0"), { tls, login })}/charts`;
  const credentials = { ...LOGIN, ca: tls.cert };
  const access = withCredentials({ [charts]: credentials, [oci]: credentials, [`oci://${oci}`]: credentials });
  const dependencies = [
    { name: "db", version: "1.0.0", repository: charts },
    { name: "cache", version: "2.0.0", repository: `oci://${oci}` },
  ];
  const { url } = repository(chart("web", { extra: `dependencies: ${JSON.stringify(dependencies)}` }));
  const spy = spyingOn("helm");
  const { once, follow, refusal } = opened({}, { PATH: spy.env.PATH ?? "" });
  const pulled = [
    { repoURL: charts, chart: "db", targetRevision: "1.0.0" },
    { repoURL: oci, chart: "cache", targetRevision: "2.*" },
  ];
  expect((await once(pulled, access)).revisions).toEqual(["1.0.0", "2.0.0"]);
  expect(await refusal(pulled[0], withCredentials({ [charts]: { insecure: true } }))).toContain("401");
  const app = follow({ repoURL: url, path: "web" }, access);
  expect(namesIn(await app.read()).sort()).toEqual(["shop-cache", "shop-db", "shop-web"]);
  expect(spy.argumentsSeen()).not.toContain("hunter");

  const without = (banned: string) => ({
    repositories: {
      ...access.repositories,
      forbids: (each: string) => (each === banned ? "it is not listed" : undefined),
    },
  });
  await expect(app.read(undefined, without(url))).rejects.toThrow("repoURL cannot be used: it is not listed.");
});

test("gives a remote base its own credentials, if the project permits it", async () => {
  const base = repository({ ...APP, "app/kustomization.yaml": "resources: [a.yaml]" });
  const remote = `http://${await serve(gitBackend(base.folder), { login })}/shop.git`;
  const { url: repoURL } = repository({ "kustomization.yaml": `resources: ["${remote}//app?ref=main"]` });
  const { once, refusal } = opened();
  const { repositories } = withCredentials({ [remote]: LOGIN });
  const desired = await once({ repoURL, path: "." }, { repositories });
  expect([namesIn(desired), desired.types]).toEqual([["a"], ["Kustomize"]]);
  const forbids = (url: string) => (url === remote ? "it is not listed" : undefined);
  expect(await refusal({ repoURL, path: "." }, { repositories: { ...repositories, forbids } })).toContain(
    "it is not listed",
  );
});

test.each([
  ["https://example.com/a/b/c.git/base?ref=v1", "https://example.com/a/b/c.git"],
  ["git::https://example.com/a/b/c//base", "https://example.com/a/b/c"],
  ["github.com/a/b/base?ref=v1", "https://github.com/a/b"],
  ["git@example.com:a/b/base", "git@example.com:a/b"],
  ["https://example.com/a/b/_git/c/base", "https://example.com/a/b/_git/c"],
  ["../base", undefined],
])("finds the repository of the base %s", (base, url) => {
  expect(parseRemoteBase(base)?.repository).toBe(url);
});

test("reads nothing of this machine through a repository's files", async () => {
  const other = repository({ ...APP, ...chart("db", { name: "db" }), "app/kustomization.yaml": "resources: [a.yaml]" });
  const up = `${"../".repeat(20)}${other.folder}`;
  const dependency = `dependencies: [{name: db, version: 1.0.0, repository: "file://${other.folder}/db"}]`;
  const own = repository({
    ...chart("web"),
    ...chart("umbrella", { extra: dependency }),
    "base/kustomization.yaml": `resources: ["${other.url}//app"]`,
    "import/main.jsonnet": `importstr "${other.folder}/app/a.yaml"`,
    "later/main.jsonnet": `importstr "${other.folder}/not-yet-there"`,
  });
  const repoURL = await served(own.folder);
  const { refusal, follow } = opened({ allowLocalRepos: false });
  await follow({ repoURL, path: "web" }).read();
  for (const source of [
    ...[up, "umbrella", "import", "later"].map((path) => ({ path })),
    { path: "web", helm: { valueFiles: [`${up}/db/values.yaml`] } },
    { path: "web", ref: "own", helm: { valueFiles: [`$own/${up}/db/values.yaml`] } },
    { path: "web", helm: { fileParameters: [{ name: "a", path: `${up}/db/values.yaml` }] } },
  ]) {
    expect(await refusal({ repoURL, ...source }), JSON.stringify(source)).toContain("leads out of the repository");
  }
  expect(await refusal({ repoURL, path: "base" })).toContain("transport 'file' not allowed");

  // By its text alone, this one stays inside.
  symlinkSync(".", join(own.folder, "here"));
  symlinkSync("here/../not-yet-there", join(own.folder, "out"));
  own.commit();
  expect(await refusal({ repoURL, path: "web" })).toBe("The symbolic link out leads out of the repository.");

  const outer = repository({ ".gitmodules": `[submodule "inner"]\npath = inner\nurl = ${other.url}\n` });
  outer.git("update-index", "--add", "--cacheinfo", `160000,${other.first},inner`);
  outer.git("commit", "--message=Add a submodule");
  expect(await refusal({ repoURL: await served(outer.folder), path: "inner/app" })).toContain("'file' not allowed");
});

test("refuses manifests and checkouts that are too large", async () => {
  const { url: repoURL, git } = repository({
    "app/a.yaml": "#".repeat(17 * 2 ** 20),
    ...chart("web"),
    "web/templates/large.yaml": `${configMap("a")}data: {a: {{ repeat 17000000 "a" }} }`,
  });
  const { refusal } = opened();
  for (const path of ["app", "web"]) expect(await refusal({ repoURL, path })).toContain("larger than 16 MiB");
  const blob = git("rev-parse", "HEAD:app/a.yaml");
  git(
    "update-index",
    "--add",
    ...Array.from({ length: 64 }, (_, name) => ["--cacheinfo", `100644,${blob},${name}`]).flat(),
  );
  git("commit", "--message=Copy");
  expect(await refusal({ repoURL, path: "web" })).toContain("more than 1 GiB");
});
