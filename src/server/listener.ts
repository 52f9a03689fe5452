/** Listens on one port for HTTP/1.1 and for HTTP/2, which gRPC needs, with TLS or without. */
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { FairleadError, getMessage } from "../core/errors.ts";
import { getText } from "../core/json.ts";
import { MINUTE } from "../core/units.ts";
import type { ServerEnv } from "./services.ts";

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

/** The token of someone with many groups is over the usual limit. */
const maxHeaderSize = 64 * 1024;
/** The answers that wait for a reader count towards the memory, in MB, and a fleet's list is over the usual limit. */
const HTTP2_OPTIONS = { maxSessionMemory: 256, settings: { maxConcurrentStreams: 250 } };
const HTTP2_PREFACE = "PRI ";
/** How long a connection may be idle, and a request take to arrive. */
const SILENCE_TIMEOUT = MINUTE;

/** Hands each connection that begins as HTTP/2 does to a server for that. Node has no server that takes both without TLS. */
function addHttp2(server: Server, event: string, handle: ReturnType<typeof getRequestListener>): ReadonlySet<Socket> {
  const [sockets, http1Listeners] = [new Set<Socket>(), server.listeners(event)];
  const http2 = createHttp2Server(HTTP2_OPTIONS, handle);
  // It lets the streams that are open finish.
  http2.on("session", (session) => session.setTimeout(SILENCE_TIMEOUT, () => session.close()));
  http2.on("stream", (stream) => {
    const endUnfinished = () => stream.state.remoteClose || stream.destroy();
    const timer = setTimeout(endUnfinished, SILENCE_TIMEOUT).unref();
    stream.on("close", () => clearTimeout(timer));
  });
  const serveHttp2 = (socket: Socket): void => {
    // A client that has exited, or vanished, must not keep its streams open.
    socket.setKeepAlive(true, SILENCE_TIMEOUT).allowHalfOpen = false;
    http2.emit("connection", socket);
  };
  server.removeAllListeners(event).on(event, (socket: Socket) => {
    const drop = (): void => void socket.destroy();
    const timer = setTimeout(drop, SILENCE_TIMEOUT).unref();
    const route = (): void => {
      const start: Buffer | null = socket.read(HTTP2_PREFACE.length);
      if (!start) return;
      clearTimeout(timer);
      socket.off("readable", route).off("end", drop).unshift(start);
      if (start.toString() === HTTP2_PREFACE) serveHttp2(socket);
      else for (const listener of http1Listeners) listener.call(server, socket);
    };
    sockets.add(socket);
    socket.on("readable", route).on("end", drop).on("error", drop);
    socket.on("close", () => sockets.delete(socket) && clearTimeout(timer));
  });
  return sockets;
}

export async function listen(app: Hono<ServerEnv>, { host, port, tls }: ListenOptions): Promise<Listener> {
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  try {
    const secure = tls && createTlsServer({ ...tls, maxHeaderSize, ALPNProtocols: ["http/1.1", "h2"] }, handle);
    const server: Server = secure ?? createServer({ maxHeaderSize }, handle);
    const sockets = addHttp2(server, secure ? "secureConnection" : "connection", handle);
    await once(server.listen(port, host), "listening");
    const name = host?.includes(":") ? `[${host}]` : (host ?? "localhost");
    return {
      url: `${tls ? "https" : "http"}://${name}:${(server.address() as AddressInfo).port}`,
      setTls: (renewed) => secure?.setSecureContext(renewed),
      close: () => {
        server.close();
        for (const socket of sockets) socket.destroy();
      },
    };
  } catch (error) {
    const why = getText(error, "code") === "EADDRINUSE" ? "it is in use. Choose another" : getMessage(error);
    throw new FairleadError("failed", `Cannot listen on port ${port}: ${why}.`);
  }
}
