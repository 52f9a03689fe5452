/** What both servers do for every request. */
import { Hono } from "hono";
import type { Log } from "../controller/options.ts";
import { HttpError, reportFailure } from "./errors.ts";
import type { ServerEnv } from "./services.ts";

/** The page may use no script, style or request but its own, so even markup that slipped through could do nothing. */
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // The address of `ui` holds its token. With `no-referrer`, a browser would hide the Origin of a POST too.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
};

export function createApp(log: Log): Hono<ServerEnv> {
  const app = new Hono<ServerEnv>();
  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(HEADERS)) context.res.headers.set(name, value);
    if (!context.res.headers.has("cache-control")) context.res.headers.set("cache-control", "no-store");
  });
  app.onError((error, { req }) => {
    const { status, code, message } = reportFailure(error, req, req.raw.signal.aborted ? () => {} : log);
    return Response.json({ error: message, code, message }, { status });
  });
  app.notFound(() => {
    throw new HttpError(404, "There is nothing at this address.");
  });
  return app;
}
