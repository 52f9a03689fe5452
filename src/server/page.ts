import { readFile } from "node:fs/promises";

export interface Reply {
  readonly status?: number;
  readonly type: string;
  readonly body: string | Uint8Array;
}

/** The build puts these beside this program. */
const ASSETS: Readonly<Record<string, string>> = { "/ui.js": "text/javascript", "/ui.css": "text/css" };

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#2563eb" stroke-width="3"><circle cx="12" cy="12" r="6"/><path d="M1 19 23 5"/></svg>`;

/** No script, style or request but its own, so that even markup that slipped through could do nothing. */
export const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // The address holds the token. With `no-referrer`, a browser would hide the Origin of a POST too.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

export async function pageAt(path: string, token: string, allowActions: boolean): Promise<Reply | undefined> {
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
