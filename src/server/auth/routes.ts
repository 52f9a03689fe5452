/** The routes with which a browser signs in and out, and learns how to. They need no login. */
import { Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as z from "zod/mini";
import { hasPasswords } from "../../argo/auth/accounts.ts";
import type { Log } from "../../controller/options.ts";
import { parseJson } from "../../core/json.ts";
import type { PageSession } from "../../query/view/protocol.ts";
import { HttpError, toFailure } from "../errors.ts";
import { formatNotice } from "../page/assets.ts";
import type { RequestContext, ServerEnv } from "../services.ts";
import type { Authenticator } from "./authenticator.ts";
import { clearSession, getCookieOptions, isLoopback, readCredentials, storeSession } from "./cookies.ts";

const PENDING = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), returnTo: z.string() });
const PENDING_COOKIE = "argocd.oauthstate";
const PENDING_SECONDS = 600;

/** The address at which the browser has reached the server. A Host header alone is trusted only for loopback. */
function findBaseUrl({ req }: RequestContext, urls: readonly string[]): string {
  const own = new URL(req.url);
  const base = urls.find((each) => new URL(each).host === own.host) ?? urls[0] ?? (isLoopback(own) && own.origin);
  if (!base) throw new HttpError(400, "To sign in through a provider, set url in argocd-cm to this server's address.");
  return base;
}

/** Only a place on this server will do, or a link to the login could lead anywhere. */
function toOwnPath(wanted: string | undefined, base: string): string {
  const url = URL.canParse(wanted ?? "", base) ? new URL(wanted ?? "", base) : undefined;
  const isOwn = url?.origin === new URL(base).origin && !url.pathname.startsWith("//") && url.href.length < 2000;
  return isOwn ? url.pathname + url.search + url.hash : "/";
}

export function createAuthRoutes(auth: Authenticator, log: Log): Hono<ServerEnv> {
  const routes = new Hono<ServerEnv>();
  const requireProvider = () => {
    if (!auth.provider) throw new HttpError(404, "No provider is set up in oidc.config.");
    return auth.provider;
  };

  // A person's browser is at these two, and needs a way back.
  routes.on("GET", ["/auth/login", "/auth/callback"], async (context, next) => {
    await next();
    if (!context.error) return;
    const { status, message } = toFailure(context.error);
    log({ level: "warn", message: `A login was refused: ${message}` });
    context.res = new Response(await formatNotice("You are not signed in", message), { status });
    context.res.headers.set("content-type", "text/html; charset=utf-8");
  });

  routes.get("/auth/login", async (context) => {
    const [provider, base] = [requireProvider(), findBaseUrl(context, auth.settings.urls)];
    const { url, pending } = await provider.beginLogin(`${base}/auth/callback`);
    const value = JSON.stringify({ ...pending, returnTo: toOwnPath(context.req.query("return_url"), base) });
    setCookie(context, PENDING_COOKIE, value, { ...getCookieOptions(context), maxAge: PENDING_SECONDS });
    return context.redirect(url, 303);
  });

  routes.get("/auth/callback", async (context) => {
    const [provider, base] = [requireProvider(), findBaseUrl(context, auth.settings.urls)];
    const { data: pending } = PENDING.safeParse(parseJson(getCookie(context, PENDING_COOKIE) ?? ""));
    if (!pending)
      throw new HttpError(400, "This login was not begun in this browser, or has taken too long. Begin again.");
    const tokens = await provider.finishLogin(
      new URL(`${base}/auth/callback${new URL(context.req.url).search}`),
      pending,
    );
    const accessToken = provider.config.enableUserInfoGroups ? tokens.accessToken : undefined;
    const identity = await auth.identify({ token: tokens.idToken, accessToken });
    if (!identity)
      throw new HttpError(401, "The provider's token is not signed with a public key, or is not for allowedAudiences.");
    log({ level: "info", message: `${identity.name} has signed in.`, user: identity.name });
    deleteCookie(context, PENDING_COOKIE, getCookieOptions(context));
    storeSession(context, tokens.idToken, accessToken);
    return context.redirect(toOwnPath(pending.returnTo, base), 303);
  });

  routes.post("/auth/logout", async (context) => {
    const credentials = readCredentials(context);
    const isExternal = (await auth.identify(credentials).catch(() => undefined))?.isExternal;
    clearSession(context);
    const url = (isExternal ? auth.provider?.config.logoutURL : undefined)
      ?.replace("{{token}}", credentials.token ?? "")
      .replace("{{logoutRedirectURL}}", () => encodeURIComponent(findBaseUrl(context, auth.settings.urls)));
    return context.json({ url: url && /^https?:\/\//.test(url) ? url : undefined });
  });

  routes.get("/api/page/session", async (context) => {
    // With the provider down, the way in by password must still show.
    const identity = await auth.identify(readCredentials(context)).catch(() => undefined);
    const { allowsAnonymous, oidc } = auth.settings;
    const user = identity && { name: identity.name, groups: identity.groups };
    return context.json({
      servedBy: "server",
      user,
      allowsAnonymous,
      provider: oidc?.name,
      isProviderBroken: auth.settings.isProviderBroken || undefined,
      hasPasswords: hasPasswords(auth.settings.accounts),
    } satisfies PageSession);
  });
  return routes;
}
