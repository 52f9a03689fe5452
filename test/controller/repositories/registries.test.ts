import { readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { isNamedTag } from "../../../src/source/fetch/oci/reference.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { namesIn } from "../../source/render/controller.ts";
import { registry, serve } from "../../source/render/servers.ts";
import { PATH, rendered } from "../../source/render/setup.ts";
import { declare, LOGIN, openedOffline, repositorySecret } from "./declared.ts";

const tls = await createSelfSigned("127.0.0.1");
let web: ReturnType<typeof registry>;
beforeEach(() => {
  web ??= registry("web", "1.2.0");
});

test("takes an oci:// URL as the chart's whole address, and looks under it only if no chart is there", async () => {
  const nested = registry("nested", "1.2.0", "charts/web/web");
  const host = await serve((request, response) =>
    (request.url?.startsWith("/v2/charts/web/web/") ? nested : web)(request, response),
  );
  const { once, refusal } = await openedOffline();
  for (const [repoURL, chart, targetRevision, name] of [
    [`oci://${host}/charts/web`, "web", "1.2.0", "shop-web"],
    [`oci://${host}/charts/web`, "anything", "1.x", "shop-web"],
    [`oci://${host}/charts`, "web", "1.x", "shop-web"],
    [`oci://${host}`, "charts/web", "1.2.0", "shop-web"],
    [`${host}/charts/web`, "web", "1.2.0", "shop-nested"],
  ]) {
    expect(namesIn(await once({ repoURL, chart, targetRevision })), `${repoURL} ${chart}`).toEqual([name]);
  }
  const missing = await refusal({ repoURL: `oci://${host}/charts`, chart: "db", targetRevision: "1.0.0" });
  expect(missing).toMatch(/charts:1\.0\.0: not found.*charts\/db:1\.0\.0: not found/s);
});

test("takes no other chart because the registry failed", async () => {
  const host = await serve((request, response) =>
    request.url?.startsWith("/v2/charts/web/") ? web(request, response) : request.socket.destroy(),
  );
  const { refusal } = await openedOffline();
  expect(await refusal({ repoURL: `oci://${host}/charts`, chart: "web", targetRevision: "1.2.0" })).toContain("EOF");
});

test("pulls a digest, and never polls it", async () => {
  let requests = 0;
  const host = await serve((request, response) => {
    requests++;
    web(request, response);
  });
  const { once, follow, refusal } = await openedOffline();
  const app = follow({ repoURL: `oci://${host}/charts/web`, path: ".", targetRevision: web.digest });
  expect((await app.read()).revisions).toEqual([web.digest]);
  const before = requests;
  await app.read("normal");
  expect(requests).toBe(before);
  const tagged = { repoURL: `${host}/charts`, chart: "web", targetRevision: `9.9.9@${web.digest}` };
  expect((await once(tagged)).revisions).toEqual([web.digest]);
  expect((await rendered({ ...tagged, repoURL: `oci://${host}/charts` })).revision).toBe(web.digest);
  expect(await refusal({ ...tagged, targetRevision: `sha256:${"0".repeat(64)}` })).toContain("not found");
  expect(await refusal({ ...tagged, targetRevision: "sha256:abc" })).toContain("targetRevision is not valid. A digest");
  expect(await refusal({ ...tagged, repoURL: `http://${host}` })).toContain("Only a chart in an OCI registry");
});

test("follows a tag that is no version, through a registry's token service", async () => {
  let current = web;
  const listener: RequestListener = (request, response) => {
    const { authorization, host } = request.headers;
    if (authorization === "Bearer granted") return current(request, response);
    const isKnown = request.url?.startsWith("/token?") && authorization === `Basic ${btoa("me:hunter2")}`;
    if (isKnown) return void response.end('{"token": "granted"}');
    const challenge = `Bearer realm="https://${host}/token",service="test",scope="repository:charts/web:pull"`;
    response.writeHead(401, { "WWW-Authenticate": challenge }).end();
  };
  const url = `oci://${await serve(listener, { tls })}/charts/web`;
  const source = { repoURL: url, path: ".", targetRevision: "stable" };
  const access = await declare([repositorySecret({ url, ...LOGIN })], ["*"], {
    authorities: { "127.0.0.1": tls.cert },
  });
  const { follow, refusal } = await openedOffline();
  const app = follow(source, access);
  expect((await app.read()).revisions).toEqual([web.digest]);
  current = registry("web", "1.3.0");
  expect((await app.read("normal")).revisions).toEqual([current.digest]);
  expect(await refusal(source, await declare([repositorySecret({ url, insecure: "true" })]))).toContain("or denied");
  expect(await refusal(source)).toMatch(/The tag stable of .* cannot be looked up: self.signed/);
});

test("reaches a registry without TLS", async () => {
  const url = `oci://${await serve(web, { login: "me:hunter2" })}/charts/web`;
  const { once } = await openedOffline();
  for (const insecureOCIForceHttp of ["true", "false"]) {
    const access = await declare([repositorySecret({ url, ...LOGIN, insecureOCIForceHttp })]);
    expect(namesIn(await once({ repoURL: url, path: ".", targetRevision: "stable" }, access))).toEqual(["shop-web"]);
  }
});

test.each([
  ["latest", true],
  ["main-abc123", true],
  ...["", "HEAD", "1.2.3", "v1.2", "1.x", "x", "1.2.3-rc.1", ">=1"].map((each) => [each, false] as const),
])("whether %j is a tag that Helm cannot look up", (revision, expected) => {
  expect(isNamedTag(revision)).toBe(expected);
});

const DOCKER_HUB = ["docker.io", "registry-1.docker.io", "index.docker.io"];

test.each(DOCKER_HUB)("gives Helm the login for %s under Docker Hub's key", async (host) => {
  // A script stands in for Helm, so that nothing is asked of Docker Hub.
  const bin = folderWith();
  writeFileSync(join(bin, "helm"), `#!/bin/sh\ncp "$HELM_REGISTRY_CONFIG" '${bin}/logins'\nexit 1`, { mode: 0o755 });
  const { refusal } = await openedOffline({ PATH: bin + delimiter + PATH });
  const access = await declare([repositorySecret({ url: "docker.io/shop", enableOCI: "true", ...LOGIN })]);
  await refusal({ repoURL: `${host}/shop`, chart: "web", targetRevision: "1.0.0" }, access);
  const auth = { auth: btoa("me:hunter2") };
  expect(JSON.parse(readFileSync(join(bin, "logins"), "utf8"))).toEqual({
    auths: { "https://index.docker.io/v1/": auth, [host]: auth },
  });
});

test.each(DOCKER_HUB)("a project's denial holds for %s", async (host) => {
  const template = repositorySecret({ url: "docker.io", ...LOGIN }, "repo-creds");
  const { repositories } = await declare([template], ["*", "!docker.io/private/*"]);
  expect(repositories.forbids(`oci://${host}/private/web`)).toContain("denies");
  expect(repositories.credentialsFor(`oci://${host}/private/web`)).toBeUndefined();
  expect(repositories.credentialsFor(`oci://${host}/shop/web`)).toEqual(LOGIN);
});
