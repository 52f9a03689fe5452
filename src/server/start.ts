/** The server of `fairlead server`: the page and Argo CD's API for a team. It keeps no state, so any replica can answer. */
import { readFile } from "node:fs/promises";
import type { Hono } from "hono";
import { parseListenAddress } from "../controller/http/server.ts";
import type { ControllerOptions, Log } from "../controller/options.ts";
import { openRepoService } from "../controller/repo/service.ts";
import { openUnattended, shareLogin } from "../controller/settings/login.ts";
import { openSettings } from "../controller/settings/settings.ts";
import { parseNamespaces } from "../controller/start.ts";
import { createChildAbort, onAbort } from "../core/abort.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { MINUTE } from "../core/units.ts";
import { loadRestConfig } from "../kube/kubeconfig/resolve.ts";
import { QueryHost, type QueryScope } from "../query/view/live-query.ts";
import { Viewer } from "../query/view/viewer.ts";
import type { ApiServices } from "./api/call.ts";
import { RecentDeletions } from "./api/deletions.ts";
import { Authenticator } from "./auth/authenticator.ts";
import { readCredentials, refuseCrossSite } from "./auth/cookies.ts";
import { createAuthRoutes } from "./auth/routes.ts";
import { createControllerAccess } from "./controller-access.ts";
import { createGrpcRoutes } from "./grpc/routes.ts";
import { createApp } from "./http.ts";
import { type ListenOptions, listen } from "./listener.ts";
import { createPageRoutes } from "./page/api.ts";
import { createAssetRoutes } from "./page/assets.ts";
import { createRestRoutes } from "./rest.ts";
import { createServices, type ServerEnv } from "./services.ts";

export interface ServerOptions extends Omit<ControllerOptions, "installCrds" | "pollEvery"> {
  /** The files of a certificate and of its key. They are read again every minute. */
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

export interface RunningServer {
  readonly url: string;
  /** Resolves once `signal` has stopped it, and rejects if it had to stop by itself, as when it has lost a right. */
  readonly stopped: Promise<void>;
}

const DEFAULT_ADDRESS = "127.0.0.1:8080";

/** A call of the API needs a login unless it is defined as public, so a new one cannot be left open by mistake. */
export function createServerApp(services: ApiServices): Hono<ServerEnv> {
  const { auth, namespaces, log } = services;
  return (
    createApp(log)
      .get("/healthz", (context) => context.text("ok\n"))
      .route("/", createAssetRoutes())
      // Where Argo CD has an Application's page, and so where notifications and commit statuses lead.
      .get("/applications", (context) => context.redirect("/"))
      .get("/applications/:path{[a-z0-9.-]+(?:/[a-z0-9.-]+)?}", (context) => {
        const path = context.req.param("path");
        return context.redirect(`/#/application/${path.includes("/") ? path : `${namespaces[0]}/${path}`}`);
      })
      .use(async (context, next) => {
        refuseCrossSite(context, auth.settings.urls);
        await next();
      })
      .route("/", createGrpcRoutes(services))
      .route("/", createAuthRoutes(auth, log))
      .route("/api", createRestRoutes(services))
      .use("/api/*", async (context, next) => {
        const caller = auth.createCaller(readCredentials(context));
        await caller.identify();
        context.set("caller", caller);
        await next();
      })
      .route("/api/page", createPageRoutes(services))
  );
}

async function readTls({ tlsCert, tlsKey }: ServerOptions): Promise<ListenOptions["tls"]> {
  if (!tlsCert && !tlsKey) return undefined;
  if (!tlsCert || !tlsKey) throw new FairleadError("input", "Give both --tls-cert and --tls-key, or neither.");
  const read = (path: string) =>
    readFile(path, "utf8").catch((error: unknown) => Promise.reject(new FairleadError("input", getMessage(error))));
  return { cert: await read(tlsCert), key: await read(tlsKey) };
}

async function startComponents(options: ServerOptions, life: AbortController): Promise<string> {
  const { signal } = life;
  const log: Log = options.onLog ?? (() => {});
  const keep = <T extends { close(): unknown }>(part: T): T => {
    onAbort(signal, () => part.close());
    return part;
  };
  const namespaces = parseNamespaces(options);
  const address = { ...parseListenAddress(options.listen ?? DEFAULT_ADDRESS), tls: await readTls(options) };
  const access = shareLogin(await loadRestConfig(options));
  const [cluster, host] = [keep(openUnattended(access, log)), new QueryHost(signal)];
  const readers = new Set<QueryScope>();
  const onChange = (): void => {
    for (const scope of readers) scope.repeatAfter(0);
  };
  const followSettings = (scope: QueryScope): void => {
    if (readers.has(scope)) return;
    readers.add(scope);
    onAbort(scope.signal, () => readers.delete(scope));
  };
  const onFatal = (error: unknown): void => life.abort(error);
  const settings = keep(
    await openSettings({ access, cluster, namespace: namespaces[0], log, isReadOnly: true, onChange, onFatal, signal }),
  );
  const sources = keep(openRepoService({ ...options, pollEvery: 0, log }));
  const viewer = new Viewer({
    ...{ cluster, host, namespaces },
    access: createControllerAccess({ cluster, host, namespaces, settings, sources, followSettings }),
  });
  // The list is kept for as long as the server runs, so that nobody waits for it.
  const [auth] = await Promise.all([
    Authenticator.open({ cluster, host, namespaces, log }),
    host.createScope(signal).use(viewer.overview),
  ]);
  const services = {
    ...createServices(viewer, log),
    auth,
    namespaces,
    settings,
    deletions: new RecentDeletions(viewer),
  };
  const listener = keep(await listen(createServerApp(services), address));
  const renew = () =>
    readTls(options)
      .then((tls) => tls && listener.setTls(tls))
      .catch((error: unknown) =>
        log({ level: "warn", message: `The certificate was not renewed: ${getMessage(error)}` }),
      );
  const timer = setInterval(renew, MINUTE);
  onAbort(signal, () => clearInterval(timer));
  log({ level: "info", message: "The server has started.", url: listener.url, namespaces: namespaces.join(",") });
  return listener.url;
}

/** Starts a server, and resolves once it has listed the settings and the Applications. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const life = createChildAbort(options.signal);
  const url = await startComponents(options, life).catch((error: unknown) => {
    life.abort();
    throw error;
  });
  const stopped = new Promise<void>((resolve, reject) =>
    onAbort(life.signal, (reason) => (options.signal?.aborted ? resolve() : reject(reason))),
  );
  return { url, stopped };
}
