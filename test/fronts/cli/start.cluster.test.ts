import { existsSync, readdirSync, readFileSync } from "node:fs";
import nodeModule from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, inject, it } from "vitest";
import { closedAfterTest, eventually, kubeconfigOf } from "../../kube/setup.ts";
import { startProxy } from "../../support/proxy.ts";
import { configMap, newTarget, shopOf, yamlOf } from "./app.ts";
import { fairlead, folderWith, startFairlead } from "./program.ts";

/* What brings a sync's first write early, as counts and order. The times are the benchmark's. */

/** A sync that has connected, and still waits for its standard input. */
async function startConnectedSync() {
  const proxy = closedAfterTest(await startProxy(inject("kubeconfig")));
  const flags = ["--kubeconfig", proxy.kubeconfig, "-n", newTarget().namespace, "--create-namespace"];
  const { child, ended } = startFairlead(["sync", "-", "--name", "shop", ...flags]);
  await eventually(() => expect(proxy.connections).toBe(1));
  return { proxy, child, ended };
}

it("connects while it reads its input, and uses that connection", async () => {
  const { proxy, child, ended } = await startConnectedSync();
  child.stdin.end(yamlOf(configMap("settings")));
  expect(await ended).toMatchObject({ code: 0 });
  expect(proxy.connections).toBe(1);
});

it("sends no request for bad input", async () => {
  const { proxy, child, ended } = await startConnectedSync();
  child.stdin.end("kind: [");
  expect(await ended).toMatchObject({ code: 2, stderr: expect.stringContaining("not valid YAML") });
  expect(proxy.requests).toEqual([]);
});

it("runs no credential plugin for bad input", async () => {
  const proxy = closedAfterTest(await startProxy(inject("kubeconfig")));
  const trace = join(folderWith(), "ran");
  const exec = { apiVersion: "client.authentication.k8s.io/v1beta1", command: "touch", args: [trace] };
  const cwd = folderWith({ config: JSON.stringify(kubeconfigOf({ server: proxy.url }, { exec })), "bad.yaml": "a: [" });
  const ended = await fairlead(["sync", "bad.yaml", "--kubeconfig", "config"], { cwd });
  expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining("not valid YAML") });
  expect([existsSync(trace), proxy.connections]).toEqual([false, 0]);
});

it("loads few files for plain manifests, and none of what other commands need", async () => {
  const coverage = folderWith();
  const args = newTarget().syncArgs(shopOf(configMap("settings")));
  expect(await fairlead(args, { env: { NODE_V8_COVERAGE: coverage } })).toMatchObject({ code: 0 });
  const scripts = readdirSync(coverage).flatMap(
    (name): { url: string }[] => JSON.parse(readFileSync(join(coverage, name), "utf8")).result,
  );
  const files = scripts.filter(({ url }) => url.startsWith("file:")).map(({ url }) => fileURLToPath(url));
  expect(files.length).toBeLessThanOrEqual(25);
  // The bundler heads each module with its path.
  const modules = files.flatMap((file) => readFileSync(file, "utf8").match(/(?<=^\/\/ )\S+\.[jt]s$/gm) ?? []);
  expect(modules).toContain("src/engine/sync.ts");
  expect(modules.filter((path) => /query\/why|argo\/(wait|appset)|source\/generate|\/semver\//.test(path))).toEqual([]);
});

it.runIf("enableCompileCache" in nodeModule)("keeps compiled code in the user's own cache", async () => {
  const cache = folderWith();
  expect(await fairlead(["--version"], { env: { XDG_CACHE_HOME: cache } })).toMatchObject({ code: 0 });
  expect(readdirSync(join(cache, "fairlead", "compiled"))).toHaveLength(1);
});
