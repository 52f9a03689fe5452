import { readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { selectProxy } from "../../../src/source/fetch/proxy.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { namesIn } from "../../source/render/controller.ts";
import { chartRepository, gitBackend, serve } from "../../source/render/servers.ts";
import { chart, configMap, PATH, repository, spyingOn } from "../../source/render/setup.ts";
import { declare, LOGIN, openedOffline, repositorySecret, serveProxy } from "./declared.ts";

const APP = { "app/a.yaml": configMap("a") };

test.each([
  ["*", "https://git.invalid", false],
  ["other.invalid, GIT.invalid", "https://git.invalid", false],
  ["git.invalid", "https://eu.git.invalid", false],
  ["git.invalid", "https://legit.invalid", true],
  [".git.invalid", "https://git.invalid", true],
  ["*.git.invalid", "https://eu.git.invalid", false],
  ["git.invalid:443", "https://git.invalid", false],
  ["git.invalid:8443", "https://git.invalid", true],
  ["10.0.0.0/8", "https://10.1.2.3", false],
  ["10.0.0.0/8,x/y,10.0.0.0/99", "https://11.1.2.3", true],
  ["2.3", "https://10.1.2.3", true],
  ["fd00::/8", "https://[fd00::1]", false],
  ["fd00::1", "https://[fd00::1]", false],
  ["[fd00::1]:80", "http://[fd00::1]", false],
  ["", "https://git.invalid", true],
])("with noProxy %j, whether %s is proxied", (noProxy, url, expected) => {
  expect(selectProxy({ proxy: "proxy", noProxy }, new URL(url)) !== undefined).toBe(expected);
});

test("git takes the Secret's proxy and noProxy in place of the controller's", async () => {
  const backend = gitBackend(repository(APP).folder);
  const url = `http://${await serve(backend)}/shop.git`;
  const { once } = await openedOffline();
  for (const [noProxy, isProxied] of [
    ["other.invalid", true],
    ["other.invalid,127.0.0.0/8", false],
  ] as const) {
    const proxy = await serveProxy(backend);
    const access = await declare([repositorySecret({ url, proxy: proxy.url, noProxy })]);
    expect(namesIn(await once({ repoURL: url, path: "app" }, access))).toEqual(["a"]);
    expect(proxy.asked.length > 0).toBe(isProxied);
  }
});

test("Helm gets the proxy and noProxy of a chart's Secret, or of the source's for a dependency with none", async () => {
  // Go sends nothing for loopback through a proxy, so this looks at what Helm is told.
  const bin = folderWith();
  const note = `echo "$1 $HTTPS_PROXY $https_proxy $NO_PROXY $no_proxy" >> '${bin}/seen'`;
  writeFileSync(join(bin, "helm"), `#!/bin/sh\n${note}\nPATH='${PATH}' exec helm "$@"`, { mode: 0o755 });
  const charts = `http://${await serve(chartRepository("db", ["1.0.0"]))}`;
  const { url } = repository(
    chart("web", { extra: `dependencies: [{name: db, version: 1.0.0, repository: "${charts}"}]` }),
  );
  const { url: proxy } = await serveProxy();
  const { once } = await openedOffline({ PATH: bin + delimiter + PATH });
  await once(
    { repoURL: charts, chart: "db", targetRevision: "1.0.0" },
    await declare([repositorySecret({ url: charts, proxy, noProxy: "a" })]),
  );
  await once({ repoURL: url, path: "web" }, await declare([repositorySecret({ url, proxy, noProxy: "b" })]));
  expect(readFileSync(join(bin, "seen"), "utf8").split("\n")).toEqual(
    expect.arrayContaining([`pull ${proxy} ${proxy} a a`, `dependency ${proxy} ${proxy} b b`]),
  );
});

test("forceHttpBasicAuth logs in to a host that does not ask, and to no host that it redirects to", async () => {
  const backend = gitBackend(repository(APP).folder);
  let strayRequests = 0;
  const elsewhere = await serve((request, response) => {
    strayRequests++;
    backend(request, response);
  });
  const silent: RequestListener = (request, response) => {
    const { url = "", headers } = request;
    if (url.startsWith("/moved/")) response.writeHead(302, { Location: `http://${elsewhere}${url}` }).end();
    else if (headers.authorization === `Basic ${btoa("me:hunter2")}`) backend(request, response);
    else response.writeHead(404).end();
  };
  const url = `http://${await serve(silent)}`;
  const spy = spyingOn("git");
  const { once, refusal } = await openedOffline({ PATH: spy.env.PATH ?? "" });
  const forced = (forceHttpBasicAuth: string) =>
    declare([repositorySecret({ url, ...LOGIN, forceHttpBasicAuth }, "repo-creds")]);
  const source = { repoURL: `${url}/shop.git`, path: "app" };
  expect(await refusal(source, await forced("false"))).toContain("not found");
  expect(namesIn(await once(source, await forced("true")))).toEqual(["a"]);
  expect(await refusal({ ...source, repoURL: `${url}/moved/shop.git` }, await forced("true"))).toContain("302");
  expect(strayRequests).toBe(0);
  expect(spy.argumentsSeen()).not.toContain(btoa("me:hunter2"));
});
