/** Sends the few requests that no program sends for us, with a repository's proxy and certificates. */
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

const MAX_RESPONSE_BYTES = 8 * 1024 * 1024;

/** Sends one request, and reads the whole answer. It follows no redirect, so a login stays with its own host. */
export async function sendRequest(url: URL, request: HttpRequest, options: HttpOptions): Promise<Response> {
  // In the bundle, a CommonJS package has only a default export.
  const { Agent, ProxyAgent } = (await import("undici")).default;
  const { credentials, env, signal } = options;
  const { ca, tlsClientCert: cert, tlsClientKey: key, insecure } = credentials;
  const tls = { ca, cert, key, allowPartialTrustChain: ca !== undefined, rejectUnauthorized: !insecure };
  const proxy = selectProxy(credentials.proxy ? credentials : readProxyEnv(env, url), url);
  const limits = { maxResponseSize: MAX_RESPONSE_BYTES };
  const agent = proxy
    ? new ProxyAgent({ ...limits, uri: proxy.includes("://") ? proxy : `http://${proxy}`, requestTls: tls })
    : new Agent({ ...limits, connect: tls });
  try {
    const { method = "GET", headers, body } = request;
    const path = url.pathname + url.search;
    const answer = await agent.request({ origin: url.origin, path, method, headers, body, signal });
    const bytes = await answer.body.arrayBuffer();
    const fields = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(bytes.byteLength > 0 ? bytes : null, { status: answer.statusCode, headers: fields });
  } finally {
    await agent.destroy();
  }
}
