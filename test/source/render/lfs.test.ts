import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { findProgram } from "../../support/programs.ts";
import { namesIn, opened, withCredentials } from "./controller.ts";
import { gitBackend, serve } from "./servers.ts";
import { configMap, freshEnv, PATH, refusal, rendered, repository } from "./setup.ts";

const WITH_LFS = dirname(await findProgram("git-lfs")) + delimiter + PATH;
const LARGE = configMap("large");
const [oid, size] = [hash("sha256", LARGE), LARGE.length];
const pointerTo = (bytes: number) => `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${bytes}\n`;
const LOGIN = { username: "me", password: "hunter2" };

/** A PATH on which git-lfs fails, whether or not this machine has it. */
function hideLfs(): string {
  const folder = folderWith();
  writeFileSync(join(folder, "git-lfs"), "#!/bin/sh\nexit 127\n", { mode: 0o755 });
  return folder + delimiter + PATH;
}

/** Serves a repository that has app/large.yaml in LFS. */
async function serveLfs({ files = {}, login = "", isLost = false } = {}) {
  const { folder, first } = repository({
    ".gitattributes": "large.yaml filter=lfs diff=lfs merge=lfs -text\n",
    "app/large.yaml": pointerTo(size),
    "app/small.yaml": configMap("small"),
    ...files,
  });
  const listener: RequestListener = (request, response) => {
    if (request.url === "/object") return void response.end(LARGE);
    if (!request.url?.endsWith("/objects/batch")) return gitBackend(folder)(request, response);
    const download = { href: `http://${request.headers.host}/object` };
    const answer = isLost ? { error: { code: 404, message: "No such object" } } : { actions: { download } };
    response.writeHead(200, { "Content-Type": "application/vnd.git-lfs+json" });
    response.end(JSON.stringify({ objects: [{ oid, size, ...answer }] }));
  };
  return { source: { repoURL: `http://${await serve(listener, { login })}/shop.git`, path: "app" }, first };
}

test("is fetched once git-lfs is there, though the commit was cached without it", async () => {
  const { source } = await serveLfs();
  const env = { ...freshEnv(), PATH: WITH_LFS };
  for (const lacking of [{ PATH: hideLfs() }, { GIT_LFS_SKIP_SMUDGE: "1" }]) {
    expect(await refusal(source, { env: { ...env, ...lacking } })).toContain(
      "app/large.yaml: this is a Git LFS pointer",
    );
  }
  expect(await rendered(source, { env })).toMatchObject({ names: ["large", "small"], warnings: [] });
});

test("is fetched in a submodule", async () => {
  const { source, first } = await serveLfs();
  const outer = repository({ ".gitmodules": `[submodule "inner"]\npath = in ner\nurl = ${source.repoURL}\n` });
  outer.git("update-index", "--add", "--cacheinfo", `160000,${first},in ner`);
  outer.git("commit", "--message=Add a submodule");
  const env = { ...freshEnv(), PATH: WITH_LFS };
  expect((await rendered({ repoURL: outer.url, path: "in ner/app" }, { env })).names).toEqual(["large", "small"]);
});

test("that the server has lost is an error", async () => {
  const { source } = await serveLfs({ isLost: true });
  expect(await refusal(source, { env: { ...freshEnv(), PATH: WITH_LFS } })).toMatch(
    /git-lfs could not.*No such object/s,
  );
});

test("is fetched by the controller only with enableLfs, by the repository's login", async () => {
  const { source } = await serveLfs({ login: "me:hunter2" });
  const { once, refusal } = opened({ allowLocalRepos: false }, { PATH: WITH_LFS });
  expect(await refusal(source, withCredentials({ http: LOGIN }))).toContain("set enableLfs");
  const desired = await once(source, withCredentials({ http: { ...LOGIN, enableLfs: true } }));
  expect(namesIn(desired)).toEqual(["large", "small"]);
});

test.each([
  ["with no git-lfs", {}, hideLfs, "needs git-lfs on the controller's PATH"],
  ["past the limit", { "app/large.yaml": pointerTo(2 ** 31) }, () => WITH_LFS, "take more than 1 GiB"],
  ["from its own machine", { ".lfsconfig": "[lfs]\nurl = file:///nowhere\n" }, () => WITH_LFS, "must be reached by"],
])("is refused by the controller %s", async (_, files, path, message) => {
  const { source } = await serveLfs({ files });
  const { refusal } = opened({ allowLocalRepos: false }, { PATH: path() });
  expect(await refusal(source, withCredentials({ http: { enableLfs: true } }))).toContain(message);
});
