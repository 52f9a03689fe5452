import { mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { gitBackend, serve } from "./servers.ts";
import { configMap, filesOf, freshEnv, refusal, rendered, repository, spyingOn } from "./setup.ts";

const version = (name: string) => ({ "app/a.yaml": configMap(name) });
const cacheIn = ({ HOME }: { HOME: string }) => join(HOME, ".cache/fairlead/git");

test("finds a branch, a tag, a range of tags, and a full or short commit", async () => {
  const { folder, git, commit, first } = repository(version("first"));
  const second = commit(version("second"));
  git("tag", "--annotate", "--message=Release", "v1.2.0");
  const third = commit(version("third"));
  git("branch", "feature/x");
  const head = commit(version("head"));
  const repoURL = `http://${await serve(gitBackend(folder))}/shop.git`;
  for (const [targetRevision, name, revision] of [
    [undefined, "head", head],
    ["feature/x", "third", third],
    ["v1.2.0", "second", second],
    ["1.*", "second", second],
    [first, "first", first],
    [first.slice(0, 7), "first", first],
  ]) {
    expect(await rendered({ repoURL, path: "app", targetRevision })).toMatchObject({ names: [name], revision });
  }
  for (const targetRevision of ["absent", "9.x", "0000000"]) {
    expect(await refusal({ repoURL, targetRevision })).toBe(
      `${repoURL} has no branch, tag or commit ${targetRevision}.`,
    );
  }
});

test("names files within the repository, and passes over those with no object", async () => {
  const { url: repoURL, commit } = repository({ ...version("a"), "app/values.yaml": "replicas: 1" });
  expect(await rendered({ repoURL, path: "app" })).toMatchObject({
    manifests: [{ origin: { file: "app/a.yaml", line: 1 } }],
    warnings: ["Skipped app/values.yaml: it holds no Kubernetes object."],
  });
  commit({ "app/a.yaml": "kind: X" });
  expect(await refusal({ repoURL, path: "app" })).toBe("app/a.yaml:1: apiVersion is missing");
  expect(await refusal({ repoURL, path: "ap" })).toContain("has no ap at");
});

test("never takes a branch from the cache, and needs no server for a commit that is there", async () => {
  const { url: repoURL, folder, commit, first } = repository(version("first"));
  const context = { env: freshEnv() };
  expect((await rendered({ repoURL, path: "app" }, context)).names).toEqual(["first"]);
  commit(version("second"));
  expect((await rendered({ repoURL, path: "app" }, context)).names).toEqual(["second"]);
  rmSync(join(folder, ".git"), { recursive: true });
  expect((await rendered({ repoURL, path: "app", targetRevision: first }, context)).names).toEqual(["first"]);
  expect(await refusal({ repoURL, path: "app" }, context)).toContain("git could not fetch");
});

test("shares the cache between runs, and clears what a killed one left", async () => {
  const { url: repoURL, first } = repository(version("a"));
  const env = freshEnv();
  const leftover = join(cacheIn(env), "partial-killed");
  mkdirSync(leftover, { recursive: true });
  utimesSync(leftover, 0, 0);
  const runs = await Promise.all([1, 2, 3, 4].map(() => rendered({ repoURL, path: "app" }, { env })));
  expect(runs.flatMap(({ names }) => names)).toEqual(["a", "a", "a", "a"]);
  expect(readdirSync(cacheIn(env))).toEqual([expect.stringContaining(first)]);
});

test("stops at the signal while the server is silent", async () => {
  const stop = new AbortController();
  const host = await serve(() => stop.abort(new Error("enough")));
  await expect(rendered({ repoURL: `http://${host}/shop.git` }, { signal: stop.signal })).rejects.toThrow("enough");
});

test("uses the credentials of an HTTPS URL, and neither shows, stores nor asks for any", async () => {
  const tls = await createSelfSigned("127.0.0.1");
  const host = await serve(gitBackend(repository(version("a")).folder), { tls, login: "me:hunter/2" });
  const spy = spyingOn("git");
  const HOME = folderWith({ "ca.pem": tls.cert, ".gitconfig": "[credential]\nhelper = store\n" });
  writeFileSync(join(HOME, "ask"), "#!/bin/sh\nsleep 100\n", { mode: 0o755 });
  const env = { ...spy.env, HOME, GIT_SSL_CAINFO: join(HOME, "ca.pem"), GIT_ASKPASS: join(HOME, "ask") };
  const at = (login: string) => ({ repoURL: `https://${login}${host}/shop.git`, path: "app" });
  expect((await rendered(at("me:hunter%2F2@"), { env })).names).toEqual(["a"]);
  const denied = await refusal(at("me:hunter3@"), { env });
  expect(denied).toContain("Authentication failed");
  expect(await refusal(at(""), { env })).toContain("prompts disabled");
  const invalid = await refusal(at("me:hunter/2@"), { env });
  expect(denied + invalid + spy.argumentsSeen() + JSON.stringify(filesOf(HOME))).not.toContain("hunter");
});

test("fetches over SSH", async () => {
  const { folder } = repository(version("a"));
  const ssh = join(folderWith(), "ssh");
  writeFileSync(ssh, '#!/bin/sh\nfor command; do :; done\nexec sh -c "$command"\n', { mode: 0o755 });
  const env = { ...freshEnv(), GIT_SSH_COMMAND: ssh };
  for (const repoURL of [`git@localhost:${folder}`, `ssh://git@localhost:2222${folder}`]) {
    expect((await rendered({ repoURL, path: "app" }, { env })).names).toEqual(["a"]);
  }
});

test("brings submodules", async () => {
  const inner = repository(version("inner"));
  const host = await serve(gitBackend(inner.folder));
  const outer = repository({ ".gitmodules": `[submodule "inner"]\npath = inner\nurl = http://${host}/shop.git\n` });
  outer.git("update-index", "--add", "--cacheinfo", `160000,${inner.first},inner`);
  outer.git("commit", "--message=Add a submodule");
  expect((await rendered({ repoURL: outer.url, path: "inner/app" })).names).toEqual(["inner"]);
});

test.each([
  [{ repoURL: "ext::true" }, "A Git URL must"],
  [{ repoURL: "--upload-pack=true:x" }, "A Git URL must"],
  [{ repoURL: "ssh://-oProxyCommand=true/x" }, "A Git URL must"],
  [{ targetRevision: "--upload-pack=true" }, "is not a branch"],
  [{ targetRevision: "main:refs/heads/x" }, "is not a branch"],
  [{ path: "../.." }, "leads out of the repository"],
])("refuses %j", async (fields, message) => {
  expect(await refusal({ repoURL: repository(version("a")).url, ...fields })).toContain(message);
});

test("follows a link within the repository, and refuses one that leads out", async () => {
  const { url: repoURL, folder, commit } = repository(version("a"));
  symlinkSync("app", join(folder, "alias"));
  commit();
  expect((await rendered({ repoURL, path: "alias" })).names).toEqual(["a"]);
  symlinkSync(folderWith(), join(folder, "app/out"));
  commit();
  expect(await refusal({ repoURL, path: "app" })).toBe("The symbolic link app/out leads out of the repository.");
});
