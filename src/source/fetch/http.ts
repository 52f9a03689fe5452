/** Sends the few requests that no program sends for us, with a repository's proxy and certificates. */
import { withChildAbort } from "../../core/abort.ts";
import { formatDuration } from "../../core/units.ts";
import type { RepositoryCredentials } from "../source.ts";
import type { ProgramEnv } from "../workspace/program.ts";
import { readProxyEnv, selectProxy } from "./proxy.ts";

export interface HttpRequest {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
}

export interface HttpOptions {
  readonly credentials: RepositoryCredentials;
  /** Its proxy settings count if the credentials have none. */
  readonly env: ProgramEnv;
  readonly signal: AbortSignal | undefined;
}

export interface HttpAnswer {
  readonly status: number;
  readonly headers: Headers;
  readonly body: AsyncIterable<Buffer>;
}

const MAX_BODY_MIB = 8;

/** Sends one request, and reads the whole answer. It follows no redirect, so a login stays with its own host. */
export function sendRequest(url: URL, request: HttpRequest, options: HttpOptions): Promise<Response> {
  return streamRequest(url, request, options, async ({ status, headers, body }) => {
    const bytes = await readBody(body);
    return new Response(bytes.length > 0 ? new Uint8Array(bytes) : null, { status, headers });
  });
}

/** Sends one request, and follows no redirect. The connection lasts until `read` is done with the answer. */
export async function streamRequest<T>(
  url: URL,
  { method = "GET", headers, body }: HttpRequest,
  { credentials, env, signal }: HttpOptions,
  read: (answer: HttpAnswer) => Promise<T>,
): Promise<T> {
  // In the bundle, a CommonJS package has only a default export.
  const { Agent, ProxyAgent } = (await import("undici")).default;
  const { ca, tlsClientCert: cert, tlsClientKey: key, insecure } = credentials;
  const tls = { ca, cert, key, allowPartialTrustChain: ca !== undefined, rejectUnauthorized: !insecure };
  const proxy = selectProxy(credentials.proxy ? credentials : readProxyEnv(env, url), url);
  const agent = proxy
    ? new ProxyAgent({ uri: proxy.includes("://") ? proxy : `http://${proxy}`, requestTls: tls })
    : new Agent({ connect: tls });
  try {
    const path = url.pathname + url.search;
    const answer = await agent.request({ origin: url.origin, path, method, headers, body, signal });
    // A body that is left unread fails when the connection is closed, which is no error.
    answer.body.on("error", () => {});
    const fields = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
    return await read({ status: answer.statusCode, headers: new Headers(fields), body: answer.body });
  } finally {
    await agent.destroy();
  }
}

/** Gives a request `limit` milliseconds. Its failure has a message that says why. */
export function withTimeLimit<T>(
  limit: number,
  signal: AbortSignal | undefined,
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return withChildAbort([signal], async (controller) => {
    const timer = setTimeout(() => controller.abort(new Error(`no answer within ${formatDuration(limit)}`)), limit);
    try {
      return await request(controller.signal);
    } catch (error) {
      // A name with several addresses fails with an AggregateError, which has no message of its own.
      throw error instanceof AggregateError ? error.errors[0] : error;
    } finally {
      clearTimeout(timer);
    }
  });
}

/** Reads a body that is small enough to keep in memory. */
export async function readBody(body: HttpAnswer["body"]): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_BODY_MIB * 2 ** 20) throw new Error(`the answer is larger than ${MAX_BODY_MIB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
