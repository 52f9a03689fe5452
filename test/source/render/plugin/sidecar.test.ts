import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { linkSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../../fronts/cli/program.ts";
import { namesIn, opened } from "../controller.ts";
import { configMap, refusal, repository } from "../setup.ts";
import { shell, showEnv, startSidecar } from "./plugins.ts";

const TOOL = { discover: { fileName: "tool.txt" }, generate: showEnv("made") };

/** A controller's sources with a folder for each of these sidecars, none of which has started. */
function setUp(sidecars = ["one"], files: Record<string, string> = {}) {
  const pluginSockets = folderWith();
  for (const name of sidecars) mkdirSync(join(pluginSockets, name));
  const plain = configMap("plain");
  const repo = repository({ "app/tool.txt": "", "app/a.yaml": plain, "plain/a.yaml": plain, ...files });
  const source = (path: string, options: object = {}) => ({ repoURL: repo.url, path, ...options });
  return { ...opened({ pluginSockets }), repo, source, pluginSockets, one: join(pluginSockets, "one") };
}

test("a sidecar gets the whole repository and the environment, and takes only what it discovers", async () => {
  const long = `base/${"deep/".repeat(30)}größe.yaml`;
  const large = randomBytes(2 ** 19).toString("hex");
  const { once, source, repo, one } = setUp(["one"], { [long]: configMap("linked"), large });
  symlinkSync(`../${long}`, join(repo.folder, "app/link"));
  const commit = repo.commit();
  const { command, args } = showEnv("made");
  const script = `test $(wc -c < ../large) = ${large.length} && cat link && echo --- && exec "$@"`;
  const generate = { command: ["sh", "-c", script, "-", ...command], args };
  await startSidecar(one, "tool", { ...TOOL, generate });

  const response = await once(source("app", { plugin: { env: [{ name: "A", value: "$ARGOCD_APP_NAMESPACE" }] } }));
  expect([namesIn(response), response.types]).toEqual([["linked", "made"], ["Plugin"]]);
  const variables = { ARGOCD_APP_REVISION: commit, KUBE_VERSION: "1.34.0", ARGOCD_ENV_A: "prod" };
  expect(response.manifests[1].object.data).toMatchObject(variables);
  expect((await once(source("app"))).types).toEqual(["Plugin"]);
  expect(namesIn(await once(source("plain")))).toEqual(["plain"]);
});

test("apps that are rendered together each get their own folder, and leave no archive behind", async () => {
  const names = Array.from({ length: 10 }, (_, index) => `app-${index}`);
  const files = Object.fromEntries(names.map((name) => [`${name}/tool.txt`, configMap(name)]));
  const { follow, source, one, folder } = setUp(["one"], files);
  await startSidecar(one, "tool", { ...TOOL, generate: shell("cat tool.txt") });
  const responses = await Promise.all(names.map((name) => follow(source(name), { name }).read()));
  expect(responses.flatMap(namesIn)).toEqual(names);
  const listArchives = () =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".tar.gz"));
  await expect.poll(listArchives, { timeout: 20_000 }).toEqual([]);
});

test("until every sidecar has started, only a source that names its tool is rendered", async () => {
  const { once, refusal, source, one, pluginSockets } = setUp(["one", "two"]);
  await startSidecar(join(pluginSockets, "two"), "other", { generate: showEnv("other") });
  for (const options of [{}, { plugin: {} }, { plugin: { name: "tool" } }]) {
    expect(await refusal(source("app", options))).toContain(`the sidecar of ${one} is not running`);
  }
  expect(namesIn(await once(source("app", { plugin: { name: "other" } })))).toEqual(["other"]);
  expect(namesIn(await once(source("app", { directory: { recurse: true } })))).toEqual(["plain"]);

  const sidecar = await startSidecar(one, "tool", TOOL);
  expect(namesIn(await once(source("app")))).toEqual(["made"]);
  await sidecar.stop();
  expect(await refusal(source("app"))).toContain("is not running");
});

test("the socket that a killed sidecar leaves is no answer", async () => {
  const { refusal, source, one } = setUp();
  const server = createServer().listen(join(one, "listening"));
  await once(server, "listening");
  linkSync(join(one, "listening"), join(one, "tool.sock"));
  await once(server.close(), "close");
  expect(await refusal(source("app"))).toContain("The plugin tool does not answer");
});

test("a sidecar that says nothing is given up at the time limit", async () => {
  const pluginSockets = folderWith();
  const server = createServer((socket) => socket.resume()).listen(join(pluginSockets, "tool.sock"));
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const message = await refusal({ path: folderWith({ a: "" }) }, { pluginSockets, pluginTimeout: 100 });
  expect(message).toContain("The plugin tool took more than");
});

test("one sidecar may have the folder itself, but with two there, discovery cannot be trusted", async () => {
  const { once, refusal, source, pluginSockets } = setUp([]);
  expect(await refusal(source("app"))).toContain("is not running");
  await startSidecar(pluginSockets, "tool", TOOL);
  expect(namesIn(await once(source("app")))).toEqual(["made"]);
  await startSidecar(pluginSockets, "other", TOOL);
  expect(await refusal(source("plain"))).toContain("Give each sidecar a subfolder of its own.");
  expect(namesIn(await once(source("app", { plugin: { name: "tool" } })))).toEqual(["made"]);
});

test("a discovery command may say no as grep does, but a crash is an error", async () => {
  const { once, refusal, source, one } = setUp(["one"], { "broken/a.yaml": configMap("a"), "broken/crash": "" });
  const find = shell("if [ -e crash ]; then echo cannot tell >&2; exit 1; fi; ls | grep tool");
  await startSidecar(one, "tool", { ...TOOL, discover: { find } });
  expect(namesIn(await once(source("app")))).toEqual(["made"]);
  expect(namesIn(await once(source("plain")))).toEqual(["plain"]);
  expect(await refusal(source("broken"))).toMatch(/^The discovery of the plugin tool failed:\n.*cannot tell$/);
});

test("a failure is redacted, reads the same each time, and tells that provideGitCreds has no effect", async () => {
  const { refusal, source, one } = setUp();
  const generate = shell('echo "no $ARGOCD_ENV_TOKEN in $(pwd)" >&2; exit 2');
  await startSidecar(one, "tool", { generate, provideGitCreds: true });
  const wanted = source("app", { plugin: { name: "tool", env: [{ name: "TOKEN", value: "hunter-two" }] } });
  const message = await refusal(wanted);
  expect(message).toMatch(/provideGitCreds, which is not supported, failed:\n.*exit status 2: no .* in app$/);
  expect(message).not.toContain("hunter-two");
  expect(await refusal(wanted)).toBe(message);
});

test("a sidecar that prints nothing fails the render", async () => {
  const { refusal, source, one } = setUp();
  await startSidecar(one, "tool", { ...TOOL, generate: shell("true") });
  expect(await refusal(source("app"))).toContain("The plugin tool printed no object for app.");
});

test("a commit outside the source's folder renders it again", async () => {
  const { follow, source, repo, one } = setUp(["one"], { "shared.yaml": configMap("old") });
  await startSidecar(one, "tool", { generate: shell("cat ../shared.yaml") });
  const app = follow(source("app", { plugin: { name: "tool" } }));
  expect(namesIn(await app.read())).toEqual(["old"]);
  repo.commit({ "shared.yaml": configMap("new") });
  expect(namesIn(await app.read("normal"))).toEqual(["new"]);
});
