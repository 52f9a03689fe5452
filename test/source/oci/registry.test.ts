/** How an artifact is found and fetched, with a stand-in for the registry that has faults. */
import { chmodSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { resolveAppName, resolveLocation } from "../../../src/fronts/cli/input/location.ts";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { openedOffline, serveProxy } from "../../controller/repositories/declared.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { namesIn, withCredentials } from "../render/controller.ts";
import { artifactRegistry, registry as chartRegistry, digestOf, serve } from "../render/servers.ts";
import { configMap, freshEnv, PATH, refusal, rendered } from "../render/setup.ts";
import { layer, layerWith } from "./archives.ts";

const [tls, client] = await Promise.all([createSelfSigned("127.0.0.1"), createSelfSigned("client")]);
const LAYER = await layerWith("a");

/** A registry with the tag v1. `fault` answers the requests whose path has `part` in it. */
async function publish(part = "", fault?: RequestListener, guard?: Parameters<typeof serve>[1]) {
  const registry = artifactRegistry();
  const digest = registry.push("v1", LAYER);
  const listener: RequestListener = (request, response) =>
    (fault && request.url?.includes(part) ? fault : registry.listener)(request, response);
  const host = await serve(listener, guard);
  const source = { repoURL: `oci://${host}/team/shop`, targetRevision: "v1", path: "." };
  return { ...registry, digest, host, source };
}

test("a revision means what it does in Argo CD", async () => {
  const { source, push, digest } = await publish();
  const expectTag = async (targetRevision: string | undefined, name: string) =>
    expect((await rendered({ ...source, targetRevision })).names, targetRevision).toEqual([name]);
  for (const tag of ["1.2", "1.2.5", "1.10.0_b7", "2.0.0-rc.1", "3.x"]) push(tag, await layerWith(tag));
  await expectTag("1.2", "1.2");
  await expectTag("~1.2", "1.2.5");
  await expectTag("1.10.0+b7", "1.10.0_b7");
  await expectTag(">=1.2, <3", "1.10.0_b7");
  await expectTag("^2.0.0-0", "2.0.0-rc.1");
  await expectTag("3.x", "3.x");
  await expectTag(`9.9.9@${digest}`, "a");
  await expectTag(undefined, "1.10.0_b7");
  push("latest", await layerWith("newest"));
  await expectTag(undefined, "newest");
  expect(await refusal({ ...source, targetRevision: "4.x" })).toMatch(/team\/shop has no tag in the range 4\.x\.$/);
  expect(await refusal({ ...source, targetRevision: "1.3" })).toMatch(/team\/shop:1\.3: not found\.$/);
  expect(await refusal({ ...source, targetRevision: "../x" })).toContain(
    "is not a tag, a range of versions or a digest",
  );
});

test("a URL may end in a tag or a digest, but not in an Application", async () => {
  const { source, digest } = await publish();
  for (const end of [":v1", `@${digest}`, `:gone@${digest}`]) {
    expect((await rendered({ repoURL: source.repoURL + end })).revision).toBe(digest);
  }
  const repoURL = `${source.repoURL}:v1`;
  expect((await rendered({ repoURL, targetRevision: digest })).revision).toBe(digest);
  expect(await refusal({ repoURL, targetRevision: "v2" })).toBe(
    "The URL names v1, so it cannot go with the revision v2.",
  );
  const controller = await openedOffline();
  expect(await controller.refusal({ repoURL, path: "." })).toContain("Move repoURL's tag or digest to targetRevision");
  expect(await controller.refusal({ ...source, ref: "values" })).toContain("only Git repositories lend value files");
});

test("the command line names the app without the tag, and takes one flag for it", async () => {
  const url = "oci://example.invalid:5000/team/shop:v1.json";
  const name = (flags: object) => resolveAppName([url], undefined, resolveLocation([url], flags));
  expect([await name({}), await name({ path: "." }), await name({ path: "apps/web" })]).toEqual([
    "shop",
    "shop",
    "web",
  ]);
  expect(() => resolveLocation([url], { path: ".", chartVersion: "1" })).toThrow("Give the tag with --revision.");
});

test("a poll pulls no layer, and apps with different paths share the poll and the pull", async () => {
  const { source, push, requests } = await publish();
  const both = await layer({ "a/a.yaml": configMap("a"), "b/b.yaml": configMap("b") });
  const digest = push("1.1.0", both);
  const { follow } = await openedOffline();
  const [a, b] = ["a", "b"].map((path) => follow({ ...source, targetRevision: "^1", path }));
  const responses = await Promise.all([a?.read(), b?.read()]);
  expect(responses.map((response) => response && namesIn(response))).toEqual([["a"], ["b"]]);
  const pull = [`GET manifests/${digest}`, `GET blobs/${digestOf(both.bytes)}`];
  expect(requests.splice(0)).toEqual(["GET tags/list", "GET manifests/1.1.0", ...pull]);
  expect(await a?.read("normal")).toBe(responses[0]);
  expect(requests).toEqual(["GET tags/list", "HEAD manifests/1.1.0"]);
});

test("a chart keeps its version for a revision, is not polled at that version, and has no paths", async () => {
  const web = chartRegistry("web", "1.2.0");
  let requests = 0;
  const host = await serve((request, response) => {
    requests++;
    web(request, response);
  });
  const repoURL = `oci://${host}/charts/web`;
  const controller = await openedOffline();
  const app = controller.follow({ repoURL, path: ".", targetRevision: "1.2.0" });
  expect((await app.read()).revisions).toEqual(["1.2.0"]);
  const before = requests;
  await app.read("normal");
  expect(requests).toBe(before);
  expect(await controller.refusal({ repoURL, path: "x", targetRevision: "1.2.0" })).toContain("A path cannot go with");
  expect(await controller.refusal({ repoURL: `${repoURL}:stable` })).toContain("Move repoURL's tag");
  for (const [end, revision] of Object.entries({ "": "1.2.0", ":1.2.0": "1.2.0", ":stable": web.digest })) {
    expect((await rendered({ repoURL: repoURL + end })).revision).toBe(revision);
  }
});

test("a chart is left to Helm if the registry shows its manifest to nobody else", async () => {
  const web = chartRegistry("web", "1.2.0");
  const host = await serve((request, response) =>
    /helm/i.test(request.headers["user-agent"] ?? "") ? web(request, response) : response.writeHead(403).end(),
  );
  const { once } = await openedOffline();
  expect((await once({ repoURL: `oci://${host}/charts/web`, targetRevision: "1.x" })).revisions).toEqual(["1.2.0"]);
});

test("reads every page of tags, and takes no older version because a page failed", async () => {
  let last: RequestListener = (_request, response) => response.end('{"tags": ["1.1.0"]}');
  const { source, push } = await publish("tags/list", (request, response) => {
    if (request.url?.endsWith("?last=v1")) return last(request, response);
    response.writeHead(200, { Link: '</v2/team/shop/tags/list?last=v1>; rel="next"' }).end('{"tags": ["v1"]}');
  });
  const digest = push("1.1.0", await layerWith("b"));
  const ranged = { ...source, targetRevision: "^1" };
  expect((await rendered(ranged)).revision).toBe(digest);
  last = (_request, response) => response.writeHead(404).end();
  expect(await refusal(ranged)).toContain("cannot be listed: the answer was 404");
  last = (_request, response) => response.end("<html>");
  expect(await refusal(ranged)).toContain("the answer is not a list of tags");
  last = (_request, response) => response.writeHead(200, { Link: '<?last=v1>; rel="next"' }).end('{"tags": []}');
  expect(await refusal(ranged)).toContain("the list has no end");
});

test.each<[string, RequestListener, string]>([
  ["other bytes", (_, response) => response.end(Buffer.alloc(LAYER.bytes.length)), "does not match that digest"],
  ["too few bytes", (_, response) => response.end(LAYER.bytes.subarray(0, 20)), "it is cut off after 20 of"],
  ["too many bytes", (_, response) => response.write(Buffer.alloc(9000)), "it is longer than the"],
  ["a broken connection", (_, response) => response.write("x", () => response.destroy()), "cannot be fetched"],
  ["an error", (_, response) => response.writeHead(503).end(), "the answer was 503"],
  ["a loop", ({ url }, response) => response.writeHead(307, { Location: url }).end(), "redirects more than 10 times"],
])("refuses a layer that comes as %s", async (_what, fault, message) => {
  expect(await refusal((await publish("blobs/", fault)).source)).toContain(message);
});

test("refuses a manifest that does not match its digest, and an index", async () => {
  const other = digestOf(Buffer.from("other"));
  const { source } = await publish("manifests/", ({ url }, response) =>
    response.writeHead(200, url?.endsWith("v1") ? { "Docker-Content-Digest": other } : {}).end("{}"),
  );
  for (const targetRevision of ["v1", other]) {
    expect(await refusal({ ...source, targetRevision })).toContain(`does not match ${other}.`);
  }
  const index = await publish();
  index.pushManifest("v1", { mediaType: "application/vnd.oci.image.index.v1+json", manifests: [] });
  expect(await refusal(index.source)).toContain("is an index of manifests");
});

test("follows a layer to another host, which gets no login even if it asks", async () => {
  const seen: unknown[] = [];
  let status = 200;
  const storage = await serve(({ headers }, response) => {
    seen.push(headers.authorization);
    response.writeHead(status, { "WWW-Authenticate": "Basic" }).end(LAYER.bytes);
  });
  const redirect: RequestListener = (_request, response) =>
    response.writeHead(307, { Location: `http://${storage}/blob?X-Amz=hunter3` }).end();
  const { host } = await publish("blobs/", redirect, { login: "me:hunter2" });
  const source = { repoURL: `oci://me:hunter2@${host}/team/shop:v1` };
  expect((await rendered(source)).names).toEqual(["a"]);
  status = 401;
  expect(await refusal(source)).toMatch(/^(?!.*hunter).*the answer was 401/);
  expect(seen).toEqual([undefined, undefined]);

  const secure = await publish("blobs/", redirect, { tls });
  const env = { ...freshEnv(), SSL_CERT_FILE: join(folderWith({ "ca.pem": tls.cert }), "ca.pem") };
  expect(await refusal(secure.source, { env })).toMatch(/^(?!.*hunter).*does not use TLS/);
});

test("uses a repository's authority, client certificate and proxy", async () => {
  const { source, host } = await publish("", undefined, { tls, clientCa: client.cert });
  const proxy = await serveProxy();
  const { once, refusal } = await openedOffline();
  const identity = { tlsClientCert: client.cert, tlsClientKey: client.key };
  const access = withCredentials({ "oci://": { ...identity, ca: tls.cert, proxy: proxy.url } });
  expect(namesIn(await once(source, access))).toEqual(["a"]);
  expect(proxy.asked).toEqual([host, host, host]);
  expect(await refusal(source, withCredentials({ "oci://": identity }))).toMatch(/self.signed/);
  expect(await refusal(source, withCredentials({ "oci://": { ca: tls.cert } }))).toContain("cannot be looked up");
});

test("uses Docker's logins and credential helpers for the user, and never for the controller", async () => {
  const { source, host } = await publish("", undefined, { login: "me:hunter2" });
  const helper = `#!/bin/sh\n[ "$(cat)" = ${host} ] && echo '{"Username": "me", "Secret": "hunter2"}'`;
  const bin = folderWith({
    "docker-credential-test": helper,
    "docker-credential-bad": "#!/bin/sh\necho hunter2; exit 1",
  });
  for (const name of ["test", "bad"]) chmodSync(join(bin, `docker-credential-${name}`), 0o755);
  const withConfig = (config: unknown) => {
    const HOME = folderWith({ ".docker/config.json": typeof config === "string" ? config : JSON.stringify(config) });
    return { env: { HOME, PATH: bin + delimiter + PATH } };
  };
  const auths = { [`https://${host}/v2/`]: { auth: btoa("me:hunter2") } };
  for (const config of [{ auths }, { credsStore: "test" }, { credsStore: "bad", credHelpers: { [host]: "test" } }]) {
    expect((await rendered(source, withConfig(config))).names).toEqual(["a"]);
  }
  expect(await refusal(source, withConfig({ credsStore: "bad" }))).toMatch(/: docker-credential-bad failed\.$/);
  expect(await refusal(source, withConfig('{"hunter2'))).toMatch(/config\.json is not valid JSON\.$/);
  const controller = await openedOffline(withConfig({ auths }).env);
  expect(await controller.refusal(source)).toContain("the registry answered 401");
});

test("trades an identity token for a new token whenever one has run out", async () => {
  const registry = artifactRegistry();
  registry.push("v1", LAYER);
  let issued = 0;
  let valid: string | undefined;
  const host = await serve(async (request, response) => {
    const form = new URLSearchParams(await text(request));
    if (form.get("refresh_token") === "hunter2" && form.get("scope") === "repository:team/shop:pull") {
      valid = `Bearer token-${++issued}`;
      return void response.end(`{"access_token": "token-${issued}"}`);
    }
    const isValid = valid !== undefined && request.headers.authorization === valid;
    valid = undefined;
    if (isValid) return registry.listener(request, response);
    response.writeHead(401, { "WWW-Authenticate": `Bearer realm="http://${request.headers.host}/token"` }).end();
  });
  const DOCKER_CONFIG = folderWith({
    "config.json": JSON.stringify({ auths: { [host]: { identitytoken: "hunter2" } } }),
  });
  const env = { ...freshEnv(), DOCKER_CONFIG };
  expect((await rendered({ repoURL: `oci://${host}/team/shop:v1` }, { env })).names).toEqual(["a"]);
  expect(issued).toBe(2);
});
