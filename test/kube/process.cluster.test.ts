import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { base64, folderWith, kubeconfigOf, proxied } from "./setup.ts";
import { socksProxy } from "./tunnels.ts";

/** Leaves a watch open and calls in flight, in the queue and waiting to be retried. */
const PROGRAM = `
  import { connect } from "./connect.ts";
  const cluster = await connect({ kubeconfig: process.argv[2] });
  const api = (await cluster.readCatalog()).findByName("ns");
  const { signal } = new AbortController();
  await new Promise((resolve) => cluster.watch({ api }, ({ type }) => type === "listed" && resolve(), signal));
  for (let calls = 0; calls < 50; calls++) cluster.readVersion({ signal }).catch(() => {});
  console.log((await cluster.get({ api, name: "default" }, { urgent: true })).kind);
  cluster.close();
  setTimeout(() => console.log("still alive"), 10_000).unref();
`;

test.each(["h2", "http/1.1"] as const)("a bundled program ends by itself after close(), over %s", async (protocol) => {
  const [{ proxy }, socks] = [await proxied({ protocol }), await socksProxy()];
  const throttled = { status: 429, headers: { "retry-after": "30" } };
  proxy.intercept(({ path }) => {
    if (path !== "/version") return undefined;
    return proxy.requests.length % 2 ? throttled : new Promise(() => {});
  });
  // SOCKS is loaded on demand, and only a bundle shows whether that works.
  const route = { "certificate-authority-data": base64(proxy.ca), "proxy-url": `socks5://${socks.address}` };
  const folder = folderWith({
    config: kubeconfigOf({ server: proxy.url, ...route }),
    "package.json": { type: "module" },
  });
  await build({
    stdin: { contents: PROGRAM, resolveDir: join(import.meta.dirname, "../../src/kube") },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
    outdir: folder,
  });
  const output = await promisify(execFile)(process.execPath, ["stdin.js", "config"], { cwd: folder, timeout: 60_000 });
  expect(output).toEqual({ stdout: "Namespace\n", stderr: "" });
});
