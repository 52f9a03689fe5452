import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from "node:tls";
import { onAbort, raceAbort, withChildAbort } from "../../core/abort.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import { describeNetworkError, NetworkError } from "../errors.ts";
import type { Credential, ServerConfig } from "../rest-config.ts";
import { getHost, getPort } from "./message.ts";

/** The time limit of a DNS lookup. It is the longest, as a resolver takes 5 s to pass over a dead name server. */
const LOOKUP_TIMEOUT = 12 * SECOND;
const KEEP_ALIVE = 15 * SECOND;
/** The time limit for each address of a name. Node's default is less than a round trip to the other side of the world. */
const ADDRESS_TIMEOUT = SECOND;

export interface DialOptions {
  readonly route: ServerConfig;
  readonly credential: Credential;
  /** What to offer in the TLS handshake. */
  readonly protocols: readonly string[];
  readonly stepTimeout: number;
  readonly signal: AbortSignal;
}

/** A socket to the server, through its proxy and past the TLS handshake. Fails with a `NetworkError`. */
export async function dial(options: DialOptions): Promise<Socket> {
  const { route, credential, protocols } = options;
  const server = new URL(route.server);
  const socket = route.proxy
    ? await dialProxy(new URL(route.proxy), server, options)
    : await openSocket(server, options);
  if (server.protocol === "http:") return socket;
  const { cert, key } = credential;
  const tls = { ...toTrustOptions(route), cert, key, ALPNProtocols: [...protocols] };
  return startTls(socket, route.tlsServerName ?? getHost(server), tls, options);
}

/** The TLS options for trust. As in Go, any certificate of the bundle is an authority, and not only a self-signed one. */
function toTrustOptions({ ca, insecure }: ServerConfig): ConnectionOptions {
  return { ca, allowPartialTrustChain: ca !== undefined, rejectUnauthorized: !insecure };
}

async function openSocket(url: URL, options: DialOptions): Promise<Socket> {
  const [host, port] = [getHost(url), getPort(url)];
  const socket = connectTcp({ host, port, noDelay: true, autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT });
  socket.setKeepAlive(true, KEEP_ALIVE);
  const connected = once(socket, "connect");
  if (!isIP(host)) {
    const lookedUp = Promise.race([once(socket, "lookup"), connected]);
    await awaitStep(socket, "DNS did not answer", lookedUp, { ...options, stepTimeout: LOOKUP_TIMEOUT });
  }
  await awaitStep(socket, "nothing took the connection", connected, options);
  return socket;
}

async function startTls(socket: Socket, name: string, tls: ConnectionOptions, options: DialOptions): Promise<Socket> {
  try {
    const secured = connectTls({
      ...tls,
      socket,
      // An address may not be sent as a server name, but the certificate must still be for it.
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    });
    await awaitStep(secured, "no answer", once(secured, "secureConnect"), options);
    return secured;
  } catch (error) {
    socket.destroy();
    const cause = describeNetworkError(error).replace(/^TLS failed: /, "");
    throw new NetworkError("connect", `the TLS handshake failed: ${cause}`);
  }
}

async function dialProxy(proxy: URL, server: URL, options: DialOptions): Promise<Socket> {
  const { openHttpTunnel, openSocksTunnel } = await import("./tunnel.ts");
  const tunnel = proxy.protocol === "socks5:" ? openSocksTunnel : openHttpTunnel;
  try {
    const plain = await openSocket(proxy, options);
    // As in kubectl, the cluster's authority and its insecure flag hold for an https proxy too.
    const tls = toTrustOptions(options.route);
    const socket = proxy.protocol === "https:" ? await startTls(plain, getHost(proxy), tls, options) : plain;
    await awaitStep(socket, "no tunnel was opened", tunnel(socket, proxy, server), options);
    return socket;
  } catch (error) {
    throw new NetworkError("connect", `at the proxy ${proxy.host}, ${describeNetworkError(error)}`);
  }
}

/** Waits for one step, and destroys the socket if it fails. */
async function awaitStep(socket: Socket, silence: string, done: Promise<unknown>, options: DialOptions): Promise<void> {
  // Between steps nobody listens, and an error then shows in the next step or the first request.
  socket.on("error", () => {});
  done.catch(() => {});
  try {
    await withChildAbort([options.signal], async (controller) => {
      const expire = () => controller.abort(new Error(`${silence} within ${formatDuration(options.stepTimeout)}`));
      // Timers run before I/O, so after a busy spell the answer may be waiting unread. Look once more.
      const timer = setTimeout(() => setTimeout(expire, 50).unref(), options.stepTimeout);
      await raceAbort(done, controller.signal).finally(() => clearTimeout(timer));
    });
  } catch (error) {
    socket.destroy();
    throw new NetworkError("connect", describeNetworkError(error));
  }
  const unlink = onAbort(options.signal, () => socket.destroy());
  socket.once("close", unlink);
}
