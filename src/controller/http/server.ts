import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import type { Log } from "../options.ts";
import type { PushEvent } from "../repo/types.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { answerWebhook, type HttpAnswer } from "./webhook.ts";

const MIB = 1024 * 1024;
const MAX_BODY_BYTES = 5 * MIB;
/** The limit on all bodies in memory. A signature covers the whole body, so anyone who can connect can have one held. */
const MAX_HELD_BYTES = 50 * MIB;
const TIME_LIMITS = {
  headersTimeout: 10 * SECOND,
  requestTimeout: 20 * SECOND,
  connectionsCheckingInterval: 5 * SECOND,
};

const OK: HttpAnswer = { status: 200, text: "ok" };
const NOT_READY: HttpAnswer = { status: 503, text: "The controller is not ready." };

export interface ControllerServerOptions {
  readonly log: Log;
  /** While it is false, `/readyz` and webhooks get 503, and the two below are not called. */
  isReady(): boolean;
  readonly webhookSecret: ControllerSettings["webhookSecret"];
  /** A push whose signature or token is right. */
  onPush(push: PushEvent): void;
}

export interface ControllerServer {
  readonly url: string;
  close(): Promise<void>;
}

type Reply = HttpAnswer & { readonly headers?: Readonly<Record<string, string>> };
type Route = { readonly methods: readonly string[]; answer(request: IncomingMessage): Reply | Promise<Reply> };

export async function serve(
  listen: string,
  options: ControllerServerOptions,
  metrics: Metrics,
): Promise<ControllerServer> {
  const routes = createRoutes(options, metrics);
  const onError = (error: unknown): Reply => {
    options.log({ level: "error", message: `Cannot answer a request: ${getMessage(error)}` });
    return { status: 500, text: "The controller's log says what went wrong." };
  };
  const server = createServer(TIME_LIMITS, async (request, response) => {
    send(response, await dispatch(routes, request).catch(onError));
  });
  await once(server.listen(parseListenAddress(listen)), "listening").catch((error) => {
    throw new FairleadError("failed", `Cannot listen on ${listen}: ${getMessage(error)}`);
  });
  server.on("error", onError);
  const { address, port } = server.address() as AddressInfo;
  return {
    url: `http://${address.includes(":") ? `[${address}]` : address}:${port}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

/** Parses `host:port`. No host means every address. */
export function parseListenAddress(listen: string): { host: string | undefined; port: number } {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([\w.-]*)):(\d{1,5})$/.exec(listen) ?? [];
  if (Number(port) <= 65535) return { host: bracketed ?? (plain || undefined), port: Number(port) };
  const advice = "write HOST:PORT, such as 127.0.0.1:8080, or :8080 for every address";
  throw new FairleadError("input", `Cannot listen on ${JSON.stringify(listen)}: ${advice}.`);
}

function createRoutes(
  { log, isReady, webhookSecret, onPush }: ControllerServerOptions,
  metrics: Metrics,
): Map<string, Route> {
  const { registry } = metrics;
  const readBody = createBodyReader();
  const get = (answer: Route["answer"]): Route => ({ methods: ["GET", "HEAD"], answer });
  const scrape = async () => ({
    status: 200,
    text: (await registry.metrics()).trimEnd(),
    headers: { "content-type": registry.contentType },
  });
  const webhook = async (request: IncomingMessage): Promise<Reply> => {
    const answer = isReady() ? await answerWebhook(request.headers, () => readBody(request), webhookSecret) : NOT_READY;
    metrics.countWebhook(answer.status);
    if (answer.status >= 400) log({ level: "warn", message: `Refused a webhook. ${answer.text}` });
    if (!answer.push) return answer;
    log({ level: "info", message: "A webhook tells of a change.", repository: answer.push.urls[0] });
    onPush(answer.push);
    return answer;
  };
  return new Map([
    ["/healthz", get(() => OK)],
    ["/readyz", get(() => (isReady() ? OK : NOT_READY))],
    ["/metrics", get(scrape)],
    ["/api/webhook", { methods: ["POST"], answer: webhook }],
  ]);
}

async function dispatch(routes: ReadonlyMap<string, Route>, request: IncomingMessage): Promise<Reply> {
  const route = routes.get(request.url?.split("?")[0] ?? "");
  if (!route) return { status: 404, text: "Not found." };
  if (route.methods.includes(request.method ?? "")) return route.answer(request);
  return { status: 405, text: "Method not allowed.", headers: { allow: route.methods.join(", ") } };
}

function send(response: ServerResponse, { status, text, headers }: Reply): void {
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8", ...headers }).end(`${text}\n`);
}

/** Reads bodies within the limits. The rest of a refused one is read and dropped, so that its sender sees the answer. */
function createBodyReader(): (request: IncomingMessage) => Promise<Buffer | HttpAnswer> {
  let held = 0;
  return async (request) => {
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        held += chunk.length;
        if (size > MAX_BODY_BYTES) return { status: 413, text: `The payload is over ${MAX_BODY_BYTES / MIB} MiB.` };
        if (held > MAX_HELD_BYTES) return { status: 503, text: "Too many webhooks are arriving at once." };
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    } catch {
      return { status: 400, text: "The request was cut off." };
    } finally {
      held -= size;
      request.resume();
    }
  };
}
