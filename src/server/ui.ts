/** The server of `fairlead ui`: the page for one person, on loopback and with their own rights. */
import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import type { HonoRequest } from "hono";
import { onAbort } from "../core/abort.ts";
import type { ConnectOptions } from "../kube/cluster.ts";
import { openCluster } from "../kube/connect.ts";
import { loadRestConfig } from "../kube/kubeconfig/resolve.ts";
import { QueryHost } from "../query/view/live-query.ts";
import type { PageSession } from "../query/view/protocol.ts";
import { createUserAccess } from "../query/view/user-access.ts";
import { Viewer } from "../query/view/viewer.ts";
import { createSoleCaller } from "./caller.ts";
import { HttpError } from "./errors.ts";
import { createApp } from "./http.ts";
import { listen } from "./listener.ts";
import { createPageRoutes } from "./page/api.ts";
import { createAssetRoutes } from "./page/assets.ts";
import { createServices } from "./services.ts";

export interface UiOptions extends ConnectOptions {
  /** The only namespace to list. Default: all, or for a user who may not, the usual ones. */
  readonly namespace?: string;
  /** The port to listen on. Default: a free one. */
  readonly port?: number;
  readonly allowActions?: boolean;
}

/** Any port will do, as it may be forwarded. Another host means that someone has pointed a name at loopback. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const SESSION: PageSession = { servedBy: "ui", allowsAnonymous: true, hasPasswords: false };

const hashToken = (text: string): Buffer => hash("sha256", text, "buffer");

/** Refuses a request that is not the page's own. The server has its user's rights, and any page can send it one. */
function checkRequest(request: HonoRequest, token: string): void {
  const [host = "", origin] = [request.header("host"), request.header("origin")];
  if (!LOOPBACK.test(host)) throw new HttpError(403, "This server answers only to 127.0.0.1 and localhost.");
  const isOwnPage = origin === undefined ? ["GET", "HEAD"].includes(request.method) : origin === `http://${host}`;
  if (!isOwnPage) throw new HttpError(403, "This server answers only to its own page.");
  if (!timingSafeEqual(hashToken(request.query("token") ?? ""), hashToken(token)))
    throw new HttpError(401, "Open the address that `fairlead ui` printed. Its token is new at each start.");
}

/** Starts the server. Its `url` is the page's address, with the token. */
export async function startUi(options: UiOptions): Promise<{ url: string; close: () => void }> {
  const { port = 0, allowActions = false, namespace } = options;
  const closing = new AbortController();
  const access = await loadRestConfig(options);
  const cluster = openCluster(access);
  onAbort(closing.signal, () => cluster.close());
  try {
    // So that wrong credentials are told in the terminal, and at once.
    await cluster.readCatalog();
    const host = new QueryHost(closing.signal);
    const userAccess = createUserAccess({ cluster, access, options, warn: () => {} }, host);
    const viewer = new Viewer({ cluster, host, access: userAccess, namespaces: namespace ? [namespace] : undefined });
    const [token, caller] = [randomBytes(24).toString("base64url"), createSoleCaller(allowActions)];
    const services = createServices(viewer, () => {});
    const app = createApp(services.log)
      .use(async (context, next) => {
        checkRequest(context.req, token);
        context.set("caller", caller);
        await next();
      })
      .route("/", createAssetRoutes(`?token=${token}`))
      .get("/api/page/session", (context) => context.json(SESSION))
      .route("/api/page", createPageRoutes(services));
    const listener = await listen(app, { host: "127.0.0.1", port });
    onAbort(closing.signal, listener.close);
    return { url: `${listener.url}/?token=${token}`, close: () => closing.abort() };
  } catch (error) {
    closing.abort();
    throw error;
  }
}
