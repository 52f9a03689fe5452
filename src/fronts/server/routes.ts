/** What the page's server answers: the page, its assets and its API. */

import { readFile } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { getApplication, syncApplication } from "../../client/applications/operations.ts";
import { withDeadline } from "../../core/deadline.ts";
import { getMessage } from "../../core/errors.ts";
import { ApplicationNotFoundError, type ErrorCode, FairleadError, withoutCredentials } from "../../index.ts";
import { ViewNotFoundError } from "../../query/view/app-detail.ts";
import type { AppTarget } from "../../query/view/model.ts";
import { READ_TIMEOUT, type Viewer } from "../../query/view/viewer.ts";

export interface PageReply {
  readonly status?: number;
  readonly type: string;
  readonly body: string | Uint8Array;
}

/** The page's assets and their types. The build puts them beside this program. */
const ASSETS: Readonly<Record<string, string>> = { "/ui.js": "text/javascript", "/ui.css": "text/css" };

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#2563eb" stroke-width="3"><circle cx="12" cy="12" r="6"/><path d="M1 19 23 5"/></svg>`;

/**
 * The headers of every reply. The page may use no script, style or request but its own, so that even markup that
 * slipped through could do nothing.
 */
export const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // The address holds the token. With `no-referrer`, a browser would hide the Origin of a POST too.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

export async function readPage(path: string, token: string, allowActions: boolean): Promise<PageReply | undefined> {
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

/**
 * A JSON replacer that removes control characters. Escape sequences would show as litter, and a change of direction
 * could make a name pass for another.
 */
function toPlainText(_key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return stripVTControlCharacters(value).replace(/(?![\n\t])[\p{Control}\p{Bidi_Control}]/gu, " ");
}

export function toJsonReply(value: unknown, status = 200): PageReply {
  return { status, type: "application/json", body: JSON.stringify(value, toPlainText) };
}

export function toErrorReply(error: unknown): PageReply {
  if (error instanceof Error && error.name === "TimeoutError")
    return toJsonReply({ message: "The cluster does not answer." }, 503);
  const isGone = error instanceof ViewNotFoundError || error instanceof ApplicationNotFoundError;
  const status = isGone ? 404 : error instanceof FairleadError ? STATUSES[error.code] : 500;
  return toJsonReply({ message: withoutCredentials(getMessage(error)) }, status);
}

async function requestRefresh({ cluster }: Viewer, { name, namespace }: AppTarget): Promise<void> {
  await withDeadline({ timeout: READ_TIMEOUT }, (signal, deadline) =>
    getApplication(cluster, { name, namespace, refresh: "normal", signal, deadline }),
  );
}

async function requestSync({ cluster }: Viewer, { name, namespace }: AppTarget, prune: boolean): Promise<void> {
  await syncApplication(cluster, { name, namespace, prune, signal: AbortSignal.timeout(READ_TIMEOUT) });
}

/** Answers a request to the page's API. Undefined if there is no such route. */
export function routeApiRequest(
  viewer: Viewer,
  method: string,
  url: URL,
  allowActions: boolean,
): Promise<unknown> | undefined {
  if (method === "GET" && url.pathname === "/api/apps") return viewer.readOverview();
  const [, type, namespace = "", name = "", part] = APP_PATH.exec(url.pathname) ?? [];
  if (!type) return undefined;
  const target = { type, namespace, name } as AppTarget;
  if (method === "GET" && part === undefined) return viewer.readApp(target);
  if (method === "GET" && part === "object") return viewer.readResource(target, url.searchParams.get("key") ?? "");
  if (method !== "POST" || type !== "application" || (part !== "refresh" && part !== "sync")) return undefined;
  if (!allowActions) throw new FairleadError("denied", "This page only reads. Start it with --allow-actions.");
  return part === "sync"
    ? requestSync(viewer, target, url.searchParams.get("prune") === "true")
    : requestRefresh(viewer, target);
}
