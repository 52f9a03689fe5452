/** Where a request has its token, and the checks that a browser's request is the page's own. */
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";
import { HttpError } from "../errors.ts";
import type { RequestContext } from "../services.ts";
import type { Credentials } from "./authenticator.ts";

const TOKEN_COOKIE = "argocd.token";
/** A cookie may have 4 KiB, and the token of someone with many groups has more. */
const CHUNK_LENGTH = 3800;
const MAX_CHUNKS = 12;
/** Between the ID token and the access token. No JWT has it. */
const SEPARATOR = "~";

export const isLoopback = (url: URL): boolean => ["127.0.0.1", "localhost", "[::1]"].includes(url.hostname);

const toChunkName = (index: number): string => (index === 0 ? TOKEN_COOKIE : `${TOKEN_COOKIE}-${index}`);

/** A cookie goes over plain HTTP only to loopback. Behind an ingress the server itself sees none but plain HTTP. */
export function getCookieOptions({ req }: RequestContext): CookieOptions {
  const url = new URL(req.url);
  return { path: "/", httpOnly: true, sameSite: "Lax", secure: url.protocol === "https:" || !isLoopback(url) };
}

export function clearSession(context: RequestContext, kept = 0): void {
  for (let index = kept; index < MAX_CHUNKS; index++)
    if (getCookie(context, toChunkName(index))) deleteCookie(context, toChunkName(index), getCookieOptions(context));
}

/** As in Argo CD, the first of several chunks starts with their number. */
export function storeSession(context: RequestContext, token: string, accessToken?: string): void {
  const chunks =
    [token, accessToken ?? []]
      .flat()
      .join(SEPARATOR)
      .match(new RegExp(`.{1,${CHUNK_LENGTH}}`, "g")) ?? [];
  if (chunks.length > MAX_CHUNKS)
    throw new HttpError(413, "The provider's token is too large for cookies. Have it send fewer groups.");
  for (const [index, chunk] of chunks.entries()) {
    const value = index === 0 && chunks.length > 1 ? `${chunks.length}:${chunk}` : chunk;
    setCookie(context, toChunkName(index), value, getCookieOptions(context));
  }
  clearSession(context, chunks.length);
}

export function readCredentials(context: RequestContext): Credentials {
  const [, bearer] = /^Bearer +(\S+)/i.exec(context.req.header("authorization") ?? "") ?? [];
  // `argocd` sends its token in a header of its own, so that a proxy on the way can have the other.
  const explicit = context.req.header("token") || bearer;
  if (explicit) return { token: explicit, isExplicit: true };
  const cookies = getCookie(context);
  const [, count = "1", first] = /^(?:(\d\d?):)?(.*)/.exec(cookies[TOKEN_COOKIE] ?? "") ?? [];
  const chunks = Array.from({ length: Number(count) }, (_, index) =>
    index === 0 ? first : cookies[toChunkName(index)],
  );
  const [token, ...rest] = chunks.join("").split(SEPARATOR);
  return { token: token || undefined, accessToken: rest.join(SEPARATOR) || undefined };
}

/** Refuses a write that another site may have made a browser send. `urls` are those at which the page is served. */
export function refuseCrossSite(context: RequestContext, urls: readonly string[]): void {
  const { req } = context;
  if (["GET", "HEAD"].includes(req.method)) return;
  const [site, origin] = [req.header("sec-fetch-site"), req.header("origin")];
  const hosts = [req.url, ...urls].map((each) => new URL(each).host);
  const isOwn = site
    ? site === "same-origin"
    : !origin || (URL.canParse(origin) && hosts.includes(new URL(origin).host));
  if (!isOwn) throw new HttpError(403, "This server takes no request from another site.");
  // A form cannot send JSON or a header, which is what is left to go by in a browser that names no origin.
  const isForm = req.method === "POST" && !/^application\/(json|grpc)/.test(req.header("content-type") ?? "");
  if (isForm && !site && !origin && !readCredentials(context).isExplicit)
    throw new HttpError(415, "Send the body with Content-Type: application/json.");
}
