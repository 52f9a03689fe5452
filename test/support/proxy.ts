import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import * as http from "node:http";
import * as http2 from "node:http2";
import * as https from "node:https";
import type { AddressInfo, Server, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { TLSSocket } from "node:tls";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import type { Credential, RestConfig } from "../../src/kube/rest-config.ts";

export interface ProxyOptions {
  /** `plain` is HTTP/1.1 without TLS, as `kubectl proxy` serves. Default `h2`, which allows HTTP/1.1 too. */
  readonly protocol?: "h2" | "http/1.1" | "plain";
  /** The most streams on one HTTP/2 connection. */
  readonly maxStreams?: number;
  /** Serve the API under this path, as gateways to many clusters do. */
  readonly pathPrefix?: string;
  /** The name in the proxy's certificate. Default `127.0.0.1`. */
  readonly certificateName?: string;
}

export interface ProxiedRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  /** A hook may change these two before they are forwarded. */
  readonly query: URLSearchParams;
  readonly headers: http.OutgoingHttpHeaders;
  readonly body: string;
  readonly watch: boolean;
  readonly httpVersion: string;
  /** The common name in the client's certificate, which the proxy asks for and does not check. */
  readonly clientName: string | undefined;
  /** What the API server answered, once it has. */
  answer?: { readonly status: number; readonly headers: http.IncomingHttpHeaders };
}

export type Fault =
  /** Break the connection without forwarding. */
  | "reset"
  /** Let the API server do the work, then break the connection. */
  | "lose-reply"
  /** Answer in the server's place: with a Status that has this message, or with `body` as it is. */
  | { readonly status: number; readonly message?: string; readonly body?: string; readonly headers?: Headers }
  /** Forward after this many milliseconds, and put these headers on the real answer. */
  | { readonly delay?: number; readonly headers?: Headers };

type Headers = Readonly<Record<string, string | string[]>>;
/** Undefined forwards the request. A hook that awaits holds the request for that long. */
export type Hook = (request: ProxiedRequest) => Fault | undefined | Promise<Fault | undefined>;

type Incoming = http.IncomingMessage | http2.Http2ServerRequest;
type Outgoing = Writable & { writeHead(status: number, headers: http.OutgoingHttpHeaders): unknown };

const HOP_BY_HOP = /^(:.*|host|connection|keep-alive|transfer-encoding)$/;

/** A loopback proxy in front of a real API server, which logs requests and injects faults. Close it after use. */
export async function startProxy(kubeconfig: string, options: ProxyOptions = {}): Promise<FaultProxy> {
  const upstream = await loadRestConfig({ kubeconfig });
  const credential = (await upstream.credentials?.(new AbortController().signal)) ?? {};
  const identity = await createSelfSigned(options.certificateName ?? "127.0.0.1");
  const tls = { ...identity, requestCert: true, rejectUnauthorized: false };
  const settings = { maxConcurrentStreams: options.maxStreams ?? 250 };
  const server = {
    h2: () => http2.createSecureServer({ ...tls, allowHTTP1: true, settings, maxSessionMemory: 1024 }),
    "http/1.1": () => https.createServer(tls),
    plain: () => http.createServer(),
  }[options.protocol ?? "h2"]();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const folder = await mkdtemp(join(tmpdir(), "fairlead-proxy-"));
  const proxy = new FaultProxy(server, { upstream, credential, options, folder, ca: identity.cert });
  await writeFile(proxy.kubeconfig, kubeconfigFor(proxy, upstream, credential));
  return proxy;
}

function kubeconfigFor(proxy: FaultProxy, upstream: RestConfig, { authorization }: Credential): string {
  const cluster = {
    server: proxy.url,
    "certificate-authority-data": Buffer.from(proxy.ca).toString("base64"),
    extensions: upstream.rehearsal ? [{ name: "fairlead.dev/rehearsal", extension: {} }] : [],
  };
  const { user, groups } = upstream.impersonate ?? {};
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "proxy",
    contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy", namespace: upstream.namespace } }],
    clusters: [{ name: "proxy", cluster }],
    users: [{ name: "proxy", user: { token: authorization?.replace("Bearer ", ""), as: user, "as-groups": groups } }],
  });
}

interface Setup {
  readonly upstream: RestConfig;
  /** For requests that bring no token of their own. */
  readonly credential: Credential;
  readonly options: ProxyOptions;
  readonly folder: string;
  readonly ca: string;
}

export class FaultProxy {
  /** The path of a kubeconfig that leads through the proxy. */
  readonly kubeconfig: string;
  readonly url: string;
  readonly port: number;
  readonly ca: string;
  /** In order of arrival, faulted or not. */
  readonly requests: ProxiedRequest[] = [];
  /** How many connections clients have made. */
  connections = 0;
  readonly #server: Server;
  readonly #setup: Setup;
  readonly #agent = new https.Agent({ keepAlive: true });
  readonly #sockets = new Map<number | undefined, Socket>();
  readonly #sessions = new Set<http2.Http2Session>();
  readonly #watches = new Set<Outgoing>();
  #hook: Hook | undefined;

  constructor(server: Server, setup: Setup) {
    this.#server = server;
    this.#setup = setup;
    this.ca = setup.ca;
    this.kubeconfig = join(setup.folder, "kubeconfig");
    this.port = (server.address() as AddressInfo).port;
    const { protocol, pathPrefix = "" } = setup.options;
    this.url = `${protocol === "plain" ? "http" : "https"}://127.0.0.1:${this.port}${pathPrefix}`;
    server.on("connection", (socket) => {
      const { remotePort } = socket;
      this.connections++;
      this.#sockets.set(
        remotePort,
        socket.once("close", () => this.#sockets.delete(remotePort)),
      );
    });
    server.on("session", (session: http2.Http2Session) => {
      this.#sessions.add(session.once("close", () => this.#sessions.delete(session)));
    });
    server.on("request", (incoming: Incoming, outgoing: Outgoing) => {
      outgoing.on("error", () => {});
      this.#serve(incoming, outgoing).catch((error) => outgoing.destroy(error));
    });
  }

  /** Watches that the API server has accepted and that are still running. */
  get openWatches(): number {
    return this.#watches.size;
  }

  get openConnections(): number {
    return this.#sockets.size;
  }

  /** Asks `hook` about every request from now on, in place of any earlier hook. */
  intercept(hook: Hook | undefined): void {
    this.#hook = hook;
  }

  dropWatches(): void {
    for (const watch of this.#watches) watch.destroy(new Error("dropped"));
    this.#watches.clear();
  }

  /** Tells HTTP/2 clients to take new requests elsewhere, and lets open ones finish. */
  goAway(): void {
    for (const session of this.#sessions) session.close();
  }

  breakConnections(): void {
    for (const socket of this.#sockets.values()) socket.destroy();
  }

  /** Breaks every connection and refuses new ones, until `comeBack`. */
  goDown(): void {
    this.#server.close();
    this.breakConnections();
  }

  async comeBack(): Promise<void> {
    await once(this.#server.listen(this.port, "127.0.0.1"), "listening");
  }

  async close(): Promise<void> {
    this.goDown();
    this.#agent.destroy();
    await rm(this.#setup.folder, { recursive: true, force: true });
  }

  async #serve(incoming: Incoming, outgoing: Outgoing): Promise<void> {
    const socket = this.#sockets.get(incoming.socket.remotePort);
    const reset = () => void socket?.destroy();
    const request = await readRequest(incoming);
    this.requests.push(request);
    const fault = (await this.#hook?.(request)) ?? {};
    if (fault === "reset") return reset();
    if (fault === "lose-reply") return void (await this.#forward(request, outgoing)).resume().once("end", reset);
    if ("status" in fault) {
      const status = { kind: "Status", apiVersion: "v1", code: fault.status, message: fault.message ?? "injected" };
      outgoing.writeHead(fault.status, { "content-type": "application/json", ...fault.headers });
      return void outgoing.end(fault.body ?? JSON.stringify(status));
    }
    if (fault.delay) await sleep(fault.delay);
    const answer = await this.#forward(request, outgoing);
    const headers = Object.entries(answer.headers).filter(([name]) => !HOP_BY_HOP.test(name));
    outgoing.writeHead(answer.statusCode ?? 502, { ...Object.fromEntries(headers), ...fault.headers });
    if (request.watch && answer.statusCode === 200) {
      if (outgoing instanceof http.ServerResponse) outgoing.flushHeaders();
      this.#watches.add(outgoing.once("close", () => this.#watches.delete(outgoing)));
    }
    answer.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
  }

  async #forward(request: ProxiedRequest, outgoing: Outgoing): Promise<http.IncomingMessage> {
    const { upstream, credential, options } = this.#setup;
    const { pathPrefix = "" } = options;
    if (!request.path.startsWith(`${pathPrefix}/`)) throw new Error(`${request.path} is outside ${pathPrefix}`);
    const { authorization, cert, key } = request.headers.authorization ? ({} as Credential) : credential;
    const url = `${upstream.server}${request.path.slice(pathPrefix.length)}?${request.query}`;
    const headers = { ...request.headers, ...(authorization && { authorization }) };
    const tls = { ca: upstream.ca, cert, key, servername: upstream.tlsServerName };
    const forwarded = https.request(url, { method: request.method, headers, agent: this.#agent, ...tls });
    if (request.watch) outgoing.once("close", () => forwarded.destroy());
    forwarded.on("error", () => {}).end(Buffer.from(request.body));
    const [answer] = (await once(forwarded, "response")) as [http.IncomingMessage];
    request.answer = { status: answer.statusCode ?? 0, headers: answer.headers };
    return answer;
  }
}

async function readRequest(incoming: Incoming): Promise<ProxiedRequest> {
  const clientName = (incoming.socket as Partial<TLSSocket>).getPeerCertificate?.()?.subject?.CN?.toString();
  const url = new URL(incoming.url ?? "/", "http://proxy");
  // `incoming.headers` joins repeated headers, which would turn two impersonated groups into one.
  const headers: Record<string, string | string[]> = {};
  for (let index = 0; index < incoming.rawHeaders.length; index += 2) {
    const [rawName = "", value = ""] = incoming.rawHeaders.slice(index, index + 2);
    const name = rawName.toLowerCase();
    if (!HOP_BY_HOP.test(name)) headers[name] = name in headers ? [headers[name] ?? [], value].flat() : value;
  }
  const chunks: Buffer[] = [];
  for await (const chunk of incoming) chunks.push(chunk);
  return {
    method: incoming.method ?? "",
    path: url.pathname,
    query: url.searchParams,
    headers,
    body: Buffer.concat(chunks).toString(),
    watch: url.searchParams.get("watch") === "true",
    httpVersion: incoming.httpVersion,
    clientName,
  };
}
