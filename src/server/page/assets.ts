/** The page itself, and its script and style. */
import { readFile } from "node:fs/promises";
import { Hono } from "hono";
import { compress } from "hono/compress";
import { etag } from "hono/etag";
import { html } from "hono/html";
import type { ServerEnv } from "../services.ts";

/** The build puts them beside this program. */
const ASSETS = { "ui.js": "text/javascript", "ui.css": "text/css" };

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#2563eb" stroke-width="3"><circle cx="12" cy="12" r="6"/><path d="M1 19 23 5"/></svg>`;

/** A page of its own for a failure, with the way back. */
export async function formatNotice(title: string, message: string): Promise<string> {
  return String(
    await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="stylesheet" href="/ui.css">
<main><div class="sign-in card"><h1>${title}</h1><p>${message}</p><a class="button primary" href="/">Try again</a></div></main>
`,
  );
}

/** `query` is what the addresses of the assets end in. */
export function createAssetRoutes(query = ""): Hono<ServerEnv> {
  const routes = new Hono<ServerEnv>();
  routes.get("/", (context) =>
    context.html(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Fairlead</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<link rel="stylesheet" href="/ui.css${query}">
<script type="module" src="/ui.js${query}"></script>
<div id="root"></div>
<noscript>This page needs JavaScript.</noscript>
`),
  );
  for (const [name, type] of Object.entries(ASSETS)) {
    routes.get(`/${name}`, compress(), etag(), async (context) => {
      const headers = { "content-type": `${type}; charset=utf-8`, "cache-control": "no-cache" };
      return context.body(await readFile(new URL(`./${name}`, import.meta.url), "utf8"), 200, headers);
    });
  }
  return routes;
}
