/** Sends JSON requests to one host's API. The token goes to that origin, and to no other. */
import { formatBasicAuth } from "../core/basic-auth.ts";
import { getMessage } from "../core/errors.ts";
import { parseJson, toDigest } from "../core/json.ts";
import { createValueRedactor, MASK } from "../core/redact.ts";
import { SECOND } from "../core/units.ts";
import { type HttpAnswer, streamRequest, withTimeLimit } from "../source/fetch/http.ts";
import type { RepositoryCredentials } from "../source/source.ts";
import type { ScmEnv, ScmToken } from "./environment.ts";
import { explainRefusal, ScmError } from "./errors.ts";
import type { EtagCache } from "./etag-cache.ts";

export interface ScmApiOptions {
  readonly apiUrl: string;
  /** Without one, the requests are anonymous. */
  readonly token?: ScmToken;
  /** The sentences that say which rights the token needs, for the message of a refusal. */
  readonly accessAdvice: string;
  /** The certificates and the proxy with which the host is reached. A login in them is not used. */
  readonly transport?: RepositoryCredentials;
  /** Its proxy settings count if `transport` has none. */
  readonly env: ScmEnv;
  readonly signal?: AbortSignal;
  /** The limit on each request, in milliseconds. */
  readonly requestTimeout?: number;
  /** Makes each GET conditional on the last answer, which hosts do not count against a rate limit. */
  readonly cache?: EtagCache;
}

export interface ScmAnswer {
  readonly json: unknown;
  readonly headers: Headers;
}

interface Answer {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

const REQUEST_TIMEOUT = 20 * SECOND;
const MOST_REDIRECTS = 3;
const MOST_PAGES = 1000;
/** Gitea gives all of a pull request's comments in one answer. */
const MAX_ANSWER_MIB = 64;
const REDIRECTS = new Set([301, 302, 307, 308]);

async function readAnswer({ status, headers, body }: HttpAnswer): Promise<Answer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_ANSWER_MIB * 2 ** 20) throw new Error(`the answer is larger than ${MAX_ANSWER_MIB} MiB`);
    chunks.push(chunk);
  }
  return { status, headers, text: Buffer.concat(chunks).toString() };
}

function toAuthorization({ value, username }: ScmToken): string {
  return username ? formatBasicAuth(username, value) : `Bearer ${value}`;
}

/** The query of the next page. The rest of the link is dropped: behind a proxy it names another origin. */
export function getNextQuery(query: string, headers: Headers): string | undefined {
  const linked = /<[^>?]*(\?[^>]*)>\s*;\s*rel="?next\b/.exec(headers.get("link") ?? "")?.[1];
  const page = headers.get("x-next-page");
  return linked ?? (page ? withPage(query, page) : undefined);
}

export function withPage(query: string, page: string): string {
  const parameters = new URLSearchParams(query);
  parameters.set("page", page);
  return `?${parameters}`;
}

/** A host's API. It tries each request once, and its errors say whether another try may help. */
export class ScmApi {
  readonly #options: ScmApiOptions;
  readonly #root: URL;
  readonly #redact: (text: string) => string;

  constructor(options: ScmApiOptions) {
    this.#options = options;
    this.#root = new URL(`${options.apiUrl}/`);
    const token = options.token?.value;
    const redactEncodings = createValueRedactor(
      options.token ? [toAuthorization(options.token), options.token.value] : [],
    );
    this.#redact = (text) => (token ? redactEncodings(text).replaceAll(token, MASK) : text);
  }

  /** Sends a request to a path that is relative to the API's root, and gives the answer's JSON. */
  async send(method: string, path: string, body?: object): Promise<unknown> {
    return (await this.#fetchJson(method, new URL(path, this.#root), body)).json;
  }

  /** Reads a path, and gives the answer's headers too. */
  get(path: string): Promise<ScmAnswer> {
    return this.#fetchJson("GET", new URL(path, this.#root));
  }

  /** Every item of every page. It throws rather than give a part of the list. */
  async list(path: string): Promise<unknown[]> {
    const url = new URL(path, this.#root);
    const pages: unknown[][] = [];
    while (pages.length < MOST_PAGES) {
      const { json, headers } = await this.#fetchJson("GET", url);
      if (!Array.isArray(json)) throw this.toOddAnswerError(`list at ${url.pathname}`);
      pages.push(json);
      const next = getNextQuery(url.search, headers);
      if (next === undefined) return pages.flat();
      if (next === url.search) break;
      url.search = next;
    }
    throw new ScmError("failed", `The pages of ${url.pathname} on ${url.host} do not end.`);
  }

  /** The error for a success that lacks what the API promises. */
  toOddAnswerError(missing: string): ScmError {
    const message = `The answer of ${this.#root.host} has no ${missing}. Is ${this.#options.apiUrl} its API?`;
    return new ScmError("failed", message);
  }

  /** Follows redirects within the origin, with which hosts answer for a repository that was renamed. */
  async #fetchJson(method: string, first: URL, body?: object): Promise<ScmAnswer> {
    const { token, accessAdvice } = this.#options;
    const { host, origin } = this.#root;
    const request = `${method} ${first.pathname}`;
    let url = first;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      if (url.origin !== origin) {
        const message = `${host} redirected ${request} to ${url.origin}, and the token is only for ${origin}.`;
        throw new ScmError("failed", this.#redact(`${message} If the host has moved, use its new address.`));
      }
      const { status, headers, text } = await this.#fetchOrRecall(method, url, body);
      if (status >= 200 && status < 300) return { json: parseJson(text), headers };
      const location = REDIRECTS.has(status) && headers.get("location");
      if (!location || !URL.canParse(location, url.href)) {
        const context = { request, host, tokenSource: token?.source, accessAdvice, now: Date.now() };
        throw explainRefusal({ status, headers, text: this.#redact(text) }, context);
      }
      url = new URL(location, url);
    }
    throw new ScmError("failed", `${host} redirected ${request} more than ${MOST_REDIRECTS} times.`);
  }

  async #fetchOrRecall(method: string, url: URL, body: object | undefined): Promise<Answer> {
    const { cache, token } = this.#options;
    if (!cache || method !== "GET") return this.#fetch(method, url, body);
    const key = toDigest([url.href, token?.value]);
    const known = cache.get(key);
    const answer = await this.#fetch(method, url, body, known?.etag);
    if (answer.status === 200) cache.set(key, answer);
    if (answer.status !== 304 || !known) return answer;
    const headers = new Headers({ ...known.paging, ...Object.fromEntries(answer.headers) });
    return { status: 200, headers, text: known.text };
  }

  async #fetch(method: string, url: URL, body: object | undefined, etag?: string): Promise<Answer> {
    const { token, transport = {}, env, signal, requestTimeout = REQUEST_TIMEOUT } = this.#options;
    const headers = {
      accept: "application/json",
      ...(token && { authorization: toAuthorization(token) }),
      ...(etag && { "if-none-match": etag }),
      "user-agent": "fairlead",
      ...(body && { "content-type": "application/json" }),
    };
    const request = { method, headers, body: body && JSON.stringify(body) };
    try {
      return await withTimeLimit(requestTimeout, signal, (limited) =>
        streamRequest(url, request, { credentials: transport, env, signal: limited }, readAnswer),
      );
    } catch (error) {
      signal?.throwIfAborted();
      const cause = getMessage(error);
      const isUntrusted = /certificate/i.test(cause);
      const advice = isUntrusted ? " If a private authority signed it, name that in NODE_EXTRA_CA_CERTS." : "";
      const message = this.#redact(`${url.host} cannot be reached: ${cause}.${advice}`);
      throw new ScmError("unreachable", message, { retryAfter: isUntrusted ? undefined : 0 });
    }
  }
}
