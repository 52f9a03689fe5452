/** The HTTP server of `fairlead ui`: the page, its assets, its API, and the check that every request must pass. */

import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { stripVTControlCharacters } from "node:util";
import { getApplication, syncApplication } from "../../client/applications/writes.ts";
import { withDeadline } from "../../core/deadline.ts";
import { getMessage } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import { ApplicationNotFoundError, type ErrorCode, FairleadError, withoutCredentials } from "../../index.ts";
import { ViewNotFoundError } from "../../query/view/app-detail.ts";
import type { AppTarget } from "../../query/view/model.ts";
import { READ_TIMEOUT, Viewer, type ViewerOptions } from "../../query/view/viewer.ts";

interface PageReply {
  readonly status?: number;
  readonly type: string;
  readonly body: string | Uint8Array;
}

/** The page's assets and their types. The build puts them beside this program. */
const ASSETS: Readonly<Record<string, string>> = { "/ui.js": "text/javascript", "/ui.css": "text/css" };

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#2563eb" stroke-width="3"><circle cx="12" cy="12" r="6"/><path d="M1 19 23 5"/></svg>`;

/** The page may use no script, style or request but its own, so even markup that slipped through could do nothing. */
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // The address holds the token. With `no-referrer`, a browser would hide the Origin of a POST too.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

async function readPage(path: string, token: string, allowActions: boolean): Promise<PageReply | undefined> {
  const type = Object.hasOwn(ASSETS, path) ? ASSETS[path] : undefined;
  if (type) return { type, body: await readFile(new URL(`.${path}`, import.meta.url)) };
  if (path !== "/") return undefined;
  const body = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Fairlead</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<link rel="stylesheet" href="/ui.css?token=${token}">
<script type="module" src="/ui.js?token=${token}"></script>
<div id="root" data-actions="${allowActions}"></div>
<noscript>This page needs JavaScript.</noscript>
`;
  return { type: "text/html", body };
}

const APP_PATH = /^\/api\/(app|application)\/([a-z0-9.-]+)\/([a-z0-9.-]+)(?:\/(object|refresh|sync))?$/;

const STATUSES: Readonly<Record<ErrorCode, number>> = {
  input: 400,
  denied: 403,
  refused: 409,
  locked: 409,
  failed: 500,
  unreachable: 503,
  "timed-out": 504,
};

/** A JSON replacer for control characters: escapes show as litter, and a change of direction can disguise a name. */
function toPlainText(_key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return stripVTControlCharacters(value).replace(/(?![\n\t])[\p{Control}\p{Bidi_Control}]/gu, " ");
}

function toJsonReply(value: unknown, status = 200): PageReply {
  return { status, type: "application/json", body: JSON.stringify(value, toPlainText) };
}

function toErrorReply(error: unknown): PageReply {
  if (error instanceof Error && error.name === "TimeoutError")
    return toJsonReply({ message: "The cluster does not answer." }, 503);
  const isGone = error instanceof ViewNotFoundError || error instanceof ApplicationNotFoundError;
  const status = isGone ? 404 : error instanceof FairleadError ? STATUSES[error.code] : 500;
  return toJsonReply({ message: withoutCredentials(getMessage(error)) }, status);
}

/** Answers a request to the page's API. Undefined if there is no such route. */
function routeApi(viewer: Viewer, method: string, url: URL, allowActions: boolean): Promise<unknown> | undefined {
  if (method === "GET" && url.pathname === "/api/apps") return viewer.readOverview();
  const [, type, namespace = "", name = "", part] = APP_PATH.exec(url.pathname) ?? [];
  if (!type) return undefined;
  const target = { type, namespace, name } as AppTarget;
  if (method === "GET" && part === undefined) return viewer.readApp(target);
  if (method === "GET" && part === "object") return viewer.readResource(target, url.searchParams.get("key") ?? "");
  if (method !== "POST" || type !== "application" || (part !== "refresh" && part !== "sync")) return undefined;
  if (!allowActions) throw new FairleadError("denied", "This page only reads. Start it with --allow-actions.");
  const prune = url.searchParams.get("prune") === "true";
  const acting =
    part === "sync"
      ? syncApplication(viewer.cluster, { name, namespace, prune, signal: AbortSignal.timeout(READ_TIMEOUT) })
      : withDeadline({ timeout: READ_TIMEOUT }, (signal, deadline) =>
          getApplication(viewer.cluster, { name, namespace, refresh: "normal", signal, deadline }),
        );
  // The Application is not sent back, since its spec may hold secrets.
  return acting.then(() => ({}));
}

/** Any port will do, as it may be forwarded. Another host means that someone has pointed a name at loopback. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const hashToken = (text: string): Buffer => hash("sha256", text, "buffer");

/** Refuses a request that is not the page's own. The server has its user's rights, and any page can send it one. */
function findDenial({ method, headers }: IncomingMessage, url: URL, token: string): PageReply | undefined {
  const { host = "", origin } = headers;
  const deny = (status: number, message: string): PageReply => ({ status, type: "text/plain", body: `${message}\n` });
  if (!LOOPBACK.test(host)) return deny(403, "This server answers only to 127.0.0.1 and localhost.");
  const isOwnPage = origin === undefined ? method === "GET" || method === "HEAD" : origin === `http://${host}`;
  if (!isOwnPage) return deny(403, "This server answers only to its own page.");
  if (timingSafeEqual(hashToken(url.searchParams.get("token") ?? ""), hashToken(token))) return undefined;
  return deny(401, "Open the address that `fairlead ui` printed. Its token is new at each start.");
}

interface PageOptions extends ViewerOptions {
  /** The port to listen on. Default: a free one. */
  readonly port?: number;
  readonly allowActions?: boolean;
}

/** Starts the server. Its `url` is the page's address, with the token. */
export async function servePage({
  port = 0,
  allowActions = false,
  ...options
}: PageOptions): Promise<{ url: string; close: () => void }> {
  const viewer = await Viewer.open(options);
  const token = randomBytes(24).toString("base64url");
  const replyFor = async (request: IncomingMessage): Promise<PageReply> => {
    const { method = "", url: path = "" } = request;
    const url = new URL(path, "http://localhost");
    const denial = findDenial(request, url, token);
    if (denial) return denial;
    const answering = routeApi(viewer, method, url, allowActions);
    if (answering) return toJsonReply(await answering);
    const page = method === "GET" || method === "HEAD" ? await readPage(url.pathname, token, allowActions) : undefined;
    return page ?? toJsonReply({ message: "There is nothing at this address." }, 404);
  };
  const server = createServer(async (request, response) => {
    const { status = 200, type, body } = await replyFor(request).catch(toErrorReply);
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    viewer.close();
    const why = getText(error, "code") === "EADDRINUSE" ? "it is in use" : error.message;
    throw new FairleadError("failed", `Cannot listen on port ${port}: ${why}. Choose another, or leave out --port.`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    close: () => {
      server.close().closeAllConnections();
      viewer.close();
    },
  };
}
