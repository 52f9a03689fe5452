/** What both servers do for every request, and how they listen. */
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { Log } from "../controller/options.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { getText } from "../core/json.ts";
import { HttpError, toFailure } from "./errors.ts";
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

/** The token of someone with many groups is over the usual limit. */
const maxHeaderSize = 64 * 1024;

export function createApp(log: Log): Hono<ServerEnv> {
  const app = new Hono<ServerEnv>();
  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(HEADERS)) context.res.headers.set(name, value);
    if (!context.res.headers.has("cache-control")) context.res.headers.set("cache-control", "no-store");
  });
  app.onError((error, { req }) => {
    const { status, code, message } = toFailure(error);
    if (!(error instanceof FairleadError) && !req.raw.signal.aborted)
      log({ level: "error", message: `${req.method} ${req.path} has failed: ${message}` });
    return Response.json({ error: message, code, message }, { status });
  });
  app.notFound(() => {
    throw new HttpError(404, "There is nothing at this address.");
  });
  return app;
}

export interface ListenOptions {
  /** Default: every address. */
  readonly host?: string;
  readonly port: number;
  /** A certificate and its key, in PEM. */
  readonly tls?: { readonly cert: string; readonly key: string };
}

export interface Listener {
  readonly url: string;
  /** Takes a renewed certificate, for the connections from now on. */
  setTls(tls: NonNullable<ListenOptions["tls"]>): void;
  close(): void;
}

export async function listen(app: Hono<ServerEnv>, { host, port, tls }: ListenOptions): Promise<Listener> {
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  try {
    const secure = tls && createTlsServer({ ...tls, maxHeaderSize }, handle);
    const server: Server = secure ?? createServer({ maxHeaderSize }, handle);
    await once(server.listen(port, host), "listening");
    const name = host?.includes(":") ? `[${host}]` : (host ?? "localhost");
    return {
      url: `${tls ? "https" : "http"}://${name}:${(server.address() as AddressInfo).port}`,
      setTls: (renewed) => secure?.setSecureContext(renewed),
      close: () => server.close().closeAllConnections(),
    };
  } catch (error) {
    const why = getText(error, "code") === "EADDRINUSE" ? "it is in use. Choose another" : getMessage(error);
    throw new FairleadError("failed", `Cannot listen on port ${port}: ${why}.`);
  }
}
