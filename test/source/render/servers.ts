/** Loopback servers for what a source can be fetched from. */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import type { PemKeyPair } from "../../../src/fronts/terraform/plugin/serve.ts";
import { packaged } from "./setup.ts";

interface Guard {
  /** As user:password. */
  readonly login?: string;
  readonly tls?: PemKeyPair;
  /** Clients must show a certificate from this authority. */
  readonly clientCa?: string;
}

/** Gives the host and port. */
export async function serve(listener: RequestListener, { login, tls, clientCa }: Guard = {}): Promise<string> {
  const guarded: RequestListener = (request, response) => {
    if (!login || request.headers.authorization === `Basic ${btoa(login)}`) return listener(request, response);
    response.writeHead(401, { "WWW-Authenticate": 'Basic realm="test"' }).end();
  };
  const options = { ...tls, ca: clientCa, requestCert: clientCa !== undefined };
  const server = (tls ? createTlsServer(options, guarded) : createServer(guarded)).listen(0, "127.0.0.1");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  await once(server, "listening");
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Serves the repository as /shop.git under any folder, through Git's own CGI program. */
export function gitBackend(folder: string): RequestListener {
  return async (request, response) => {
    const { pathname, search } = new URL(request.url ?? "", "http://localhost");
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: folder,
      GIT_HTTP_EXPORT_ALL: "1",
      PATH_INFO: pathname.replace(/^.*\/shop\.git/, "/.git"),
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
    };
    const child = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(child.stdin).on("error", () => {});
    const output = await buffer(child.stdout);
    const end = output.indexOf("\r\n\r\n");
    const header = (name: string) => new RegExp(`${name}: (\\S+)`).exec(output.subarray(0, end).toString())?.[1];
    response.writeHead(Number(header("Status") ?? 200), { "Content-Type": header("Content-Type") ?? "text/plain" });
    response.end(output.subarray(end + 4));
  };
}

function files(
  contents: ReadonlyMap<string, Buffer>,
  headersOf = (_path: string, _body: Buffer) => ({}),
): RequestListener {
  return ({ url = "" }, response) => {
    const path = url.replace(/\?.*/, "");
    const body = contents.get(path);
    if (body) response.writeHead(200, { "Content-Length": body.length, ...headersOf(path, body) }).end(body);
    else response.writeHead(404).end();
  };
}

const json = (value: unknown) => Buffer.from(JSON.stringify(value));
export const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

export function chartRepository(name: string, versions: readonly string[]): RequestListener {
  const entries = versions.map((version) => ({ apiVersion: "v2", name, version, urls: [`${name}-${version}.tgz`] }));
  const archives = versions.map(
    (version) => [`/${name}-${version}.tgz`, readFileSync(packaged(name, version))] as const,
  );
  return files(new Map([["/index.yaml", json({ apiVersion: "v1", entries: { [name]: entries } })], ...archives]));
}

/** Serves one chart as charts/NAME, or at `path`, under its version and the tag `stable`. */
export function registry(name: string, version: string, path = `charts/${name}`): RequestListener & { digest: string } {
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const describe = (type: string, bytes: Buffer) => ({
    mediaType: `application/vnd.cncf.helm.${type}`,
    digest: digestOf(bytes),
    size: bytes.length,
  });
  const archive = readFileSync(packaged(name, version));
  const config = json({ apiVersion: "v2", name, version });
  const layers = [describe("chart.content.v1.tar+gzip", archive)];
  const manifest = json({ schemaVersion: 2, mediaType, config: describe("config.v1+json", config), layers });
  const base = `/v2/${path}`;
  const contents = new Map([
    [`${base}/tags/list`, json({ tags: [version] })],
    [`${base}/manifests/${version}`, manifest],
    [`${base}/manifests/stable`, manifest],
    [`${base}/manifests/${digestOf(manifest)}`, manifest],
    [`${base}/blobs/${digestOf(config)}`, config],
    [`${base}/blobs/${digestOf(archive)}`, archive],
  ]);
  const listener = files(contents, (asked, body) => ({
    "Content-Type": asked.includes("/manifests/") ? mediaType : "application/octet-stream",
    "Docker-Content-Digest": digestOf(body),
  }));
  return Object.assign(listener, { digest: digestOf(manifest) });
}

export interface TestLayer {
  readonly bytes: Buffer;
  /** Default: a tar archive with gzip. */
  readonly mediaType?: string;
  readonly title?: string;
  /** What the manifest states. Default: the truth. */
  readonly size?: number;
}

/** Serves artifacts as team/shop, and notes each request from there on. */
export function artifactRegistry() {
  const base = "/v2/team/shop";
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const contents = new Map<string, Buffer>();
  const tags = new Set<string>();
  const requests: string[] = [];
  const answer = files(contents, (_path, body) => ({ "Docker-Content-Digest": digestOf(body) }));
  const listener: RequestListener = (request, response) => {
    requests.push(`${request.method} ${request.url?.replace(`${base}/`, "")}`);
    answer(request, response);
  };
  const store = ({ bytes, mediaType = "application/vnd.oci.image.layer.v1.tar+gzip", title, size }: TestLayer) => {
    contents.set(`${base}/blobs/${digestOf(bytes)}`, bytes);
    const annotations = title && { "org.opencontainers.image.title": title };
    return { mediaType, digest: digestOf(bytes), size: size ?? bytes.length, annotations };
  };
  /** Gives the manifest's digest. */
  const pushManifest = (tag: string, document: object): string => {
    const manifest = json({ schemaVersion: 2, mediaType, ...document });
    for (const reference of [tag, digestOf(manifest)]) contents.set(`${base}/manifests/${reference}`, manifest);
    contents.set(`${base}/tags/list`, json({ tags: [...tags.add(tag)] }));
    return digestOf(manifest);
  };
  const config = store({ bytes: json({}), mediaType: "application/vnd.oci.empty.v1+json" });
  const push = (tag: string, ...layers: TestLayer[]) => pushManifest(tag, { config, layers: layers.map(store) });
  return { listener, requests, push, pushManifest };
}
