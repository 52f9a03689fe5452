/** Loopback stand-ins for the parts of GitHub Enterprise's and GitLab's APIs that comments need, as documented. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const TOKEN = "token-0123456789abcdef";
export const HEAD = "a".repeat(40);

export interface Reply {
  readonly status: number;
  readonly headers?: Record<string, string>;
  readonly body?: unknown;
}

export interface StandIn {
  readonly origin: string;
  /** The page of its one pull request. */
  readonly url: string;
  readonly comments: { id: number; author: string; body: string; system?: boolean }[];
  /** Each as in `GET /api/v4/user`. */
  readonly requests: string[];
  /** The quick actions that GitLab would have run. */
  readonly commands: string[];
  /** Whom the token stands for. On GitHub, a name that ends in `[bot]` is an app. */
  viewer: string;
  head: string;
  /** May answer in the host's place. `serve` does what the host would. */
  intercept?(request: string, serve: () => Reply): Reply | undefined | Promise<Reply | undefined>;
  add(author: string, body: string): number;
  /** The methods of the requests that changed a comment, or tried to. */
  listWrites(): string[];
}

/** Starts a server that ends with the test, and gives its origin. */
export async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const NOT_FOUND = { status: 404, body: { message: "Not Found" } };

const DIALECTS = {
  github: {
    page: "/acme/shop/pull/7",
    pull: "/api/v3/repos/acme/shop/pulls/7",
    list: "/api/v3/repos/acme/shop/issues/7/comments",
    item: "/api/v3/repos/acme/shop/issues/comments/",
    update: "PATCH",
    pageSize: 30,
    limit: 65_536,
    toPull: (sha: string) => ({ number: 7, base: { ref: "main" }, head: { sha } }),
    toComment: ({ id, author, body }: StandIn["comments"][0]) => ({ id, body, user: { login: author } }),
  },
  gitlab: {
    page: "/acme/team/shop/-/merge_requests/7",
    pull: "/api/v4/projects/acme%2Fteam%2Fshop/merge_requests/7",
    list: "/api/v4/projects/acme%2Fteam%2Fshop/merge_requests/7/notes",
    item: "/api/v4/projects/acme%2Fteam%2Fshop/merge_requests/7/notes/",
    update: "PUT",
    pageSize: 20,
    limit: 1_000_000,
    toPull: (sha: string) => ({ iid: 7, target_branch: "main", sha }),
    toComment: ({ author, ...note }: StandIn["comments"][0]) => ({
      system: false,
      ...note,
      author: { username: author },
    }),
  },
};

type Provider = keyof typeof DIALECTS;

function serveViewer({ viewer }: StandIn, provider: Provider, request: string): Reply | undefined {
  if (provider === "gitlab")
    return request === "GET /api/v4/user" ? { status: 200, body: { username: viewer } } : undefined;
  if (request === "POST /api/graphql") return { status: 200, body: { data: { viewer: { login: viewer } } } };
  if (request !== "GET /api/v3/user") return undefined;
  if (viewer.endsWith("[bot]")) return { status: 403, body: { message: "Resource not accessible by integration" } };
  return { status: 200, body: { login: viewer } };
}

function servePage(host: StandIn, provider: Provider, { pathname, searchParams: query }: URL): Reply {
  const { pageSize, toComment } = DIALECTS[provider];
  const [size, page] = [Math.min(Number(query.get("per_page") ?? pageSize), 100), Number(query.get("page") ?? 1)];
  const all = provider === "gitlab" && query.get("sort") !== "asc" ? host.comments.toReversed() : host.comments;
  const link = (to: number, rel: string) => {
    query.set("page", String(to));
    return `<${host.origin}${pathname}?${query}>; rel="${rel}"`;
  };
  const links = [link(1, "first"), ...(page * size < all.length ? [link(page + 1, "next")] : [])];
  const body = all.slice((page - 1) * size, page * size).map((comment) => toComment(comment));
  return { status: 200, headers: { link: links.join(", ") }, body };
}

function serve(
  host: StandIn,
  provider: Provider,
  { method, url: path, headers }: IncomingMessage,
  sent: string,
): Reply {
  const dialect = DIALECTS[provider];
  const url = new URL(path, host.origin);
  const request = `${method} ${url.pathname}`;
  if (!headers["user-agent"]) return { status: 403 };
  if (headers.authorization !== `Bearer ${TOKEN}`) return { status: 401, body: { message: "Bad credentials" } };
  if (request === `GET ${dialect.pull}`) return { status: 200, body: dialect.toPull(host.head) };
  if (request === `GET ${dialect.list}`) return servePage(host, provider, url);
  let body: string = JSON.parse(sent || "{}").body ?? "";
  if (body.length > dialect.limit) return { status: 422, body: { message: "Validation Failed" } };
  if (provider === "gitlab") {
    body = body.replaceAll("\r", "").trimEnd();
    host.commands.push(...(body.match(/^\/\w+/gm) ?? []));
  }
  if (request === `POST ${dialect.list}`) return { status: 201, body: { id: host.add(host.viewer, body) } };
  const index = host.comments.findIndex(({ id }) => url.pathname === dialect.item + id);
  if (index < 0) return serveViewer(host, provider, request) ?? NOT_FOUND;
  if (method === dialect.update)
    return { status: 200, body: dialect.toComment(Object.assign(host.comments[index], { body })) };
  if (method !== "DELETE") return NOT_FOUND;
  host.comments.splice(index, 1);
  return { status: 204 };
}

export async function startStandIn(provider: Provider): Promise<StandIn> {
  const origin = await listen(async (message, response) => {
    const sent = await text(message);
    const request = `${message.method} ${message.url}`;
    host.requests.push(request);
    const answer = () => serve(host, provider, message, sent);
    const { status, headers, body } = (await host.intercept?.(request, answer)) ?? answer();
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  let lastId = 0;
  const host: StandIn = {
    origin,
    url: origin + DIALECTS[provider].page,
    comments: [],
    requests: [],
    commands: [],
    viewer: provider === "github" ? "github-actions[bot]" : "project_1_bot",
    head: HEAD,
    add(author, body) {
      host.comments.push({ id: ++lastId, author, body });
      return lastId;
    },
    listWrites: () => host.requests.filter((each) => !/^GET|graphql$/.test(each)).map((each) => each.split(" ")[0]),
  };
  return host;
}
