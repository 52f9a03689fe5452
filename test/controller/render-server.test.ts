import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explainNoConfinement } from "../../src/source/workspace/confine.ts";
import { runInRenderServer } from "../../src/source/workspace/render-server.ts";
import { fairlead, folderWith, startFairlead } from "../fronts/cli/program.ts";
import { makeRequest, namesIn, opened } from "../source/render/controller.ts";
import { chartRepository, gitBackend, serve } from "../source/render/servers.ts";
import { chart, configMap, PATH, repository } from "../source/render/setup.ts";

const DOWN = /^The render server in .* does not answer\./;
const PLAIN = { "app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": configMap("a") };

async function startServer(folder = folderWith()) {
  const server = startFairlead(["render-server", folder], { env: { PATH } });
  await server.shows("The render server has started.");
  return { ...server, folder };
}

/** A repository whose base never answers, and the first request for that base. */
async function hangingSource() {
  let onRequest = (_: IncomingMessage): void => {};
  const requested = new Promise<IncomingMessage>((resolve) => {
    onRequest = resolve;
  });
  const base = `http://${await serve((request) => onRequest(request))}/base.yaml`;
  const { url: repoURL } = repository({ "app/kustomization.yaml": `resources: ["${base}"]` });
  return { source: { repoURL, path: "app" }, requested };
}

test("renders every type of source, with what each fetches on the way", async () => {
  const { folder } = await startServer();
  const base = `http://${await serve(gitBackend(repository(PLAIN).folder))}/shop.git`;
  const charts = `http://${await serve(chartRepository("db", ["1.0.0"]))}`;
  const extra = `dependencies: [{name: db, version: 1.0.0, repository: "${charts}"}]`;
  const { url: repoURL } = repository({
    ...chart("chart", { extra }),
    "overlay/kustomization.yaml": `resources: ["${base}//app"]`,
    "code/main.jsonnet": '{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "code"}}',
  });
  const { once: render } = opened({ renderServer: folder });
  const sources = [
    { repoURL, path: "overlay", kustomize: { namePrefix: "x-" } },
    { repoURL, path: "chart" },
    { repoURL, path: "code" },
  ];
  expect(namesIn(await render(sources)).sort()).toEqual(["code", "shop-db", "shop-web", "x-a"]);
});

test.skipIf(await explainNoConfinement())("a program reads the files of its own render, and no others", async () => {
  const { folder, child } = await startServer(folderWith({ "own/file": "mine", "other/file": "theirs" }));
  const cwd = join(folder, "own");
  const read = (path: string) => {
    const args = ["-e", `importstr ${JSON.stringify(path)}`];
    return runInRenderServer(folder, { program: "jsonnet", args, cwd, env: {}, folders: [cwd] }, undefined);
  };
  expect(await read(join(cwd, "file"))).toMatchObject({ ok: true, stdout: '"mine"\n' });
  for (const path of [join(folder, "other/file"), join(folder, "render.key"), `/proc/${child.pid}/cmdline`]) {
    expect(await read(path)).toMatchObject({ ok: false, stderr: expect.stringMatching(/couldn't open import/) });
  }
});

test("a server that is down is named, and the render is tried again by itself", async () => {
  const { folder, child, ended } = await startServer();
  child.kill("SIGKILL");
  await ended;
  const app = opened({ renderServer: folder }).follow({ repoURL: repository(PLAIN).url, path: "app" });
  await expect(app.read()).rejects.toThrow(DOWN);
  await startServer(folder);
  await app.changed();
  expect(namesIn(await app.read())).toEqual(["a"]);
});

test.each(["SIGKILL", "SIGTERM"] as const)("a render fails if the server gets %s half way", async (signal) => {
  const [{ folder, child }, { source, requested }] = await Promise.all([startServer(), hangingSource()]);
  const refusal = opened({ renderServer: folder }).refusal(source);
  await requested;
  child.kill(signal);
  expect(await refusal).toMatch(DOWN);
});

test("a render that is given up ends its program", async () => {
  const [{ folder }, { source, requested }] = await Promise.all([startServer(), hangingSource()]);
  const stop = new AbortController();
  const read = opened({ renderServer: folder }).sources.readOnce(makeRequest(source), stop.signal);
  const closed = once((await requested).socket, "close");
  stop.abort(new Error("enough"));
  await expect(read).rejects.toThrow("enough");
  await closed;
});

test("refuses a folder that is not there", async () => {
  const { code, stderr } = await fairlead(["render-server", join(folderWith(), "absent")]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("The render server cannot listen in")]);
});
