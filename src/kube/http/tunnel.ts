import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { getHost, getPort } from "./message.ts";

/** Asks the HTTP proxy at the other end of `socket` to carry it on to the server, whose name the proxy resolves. */
export async function openHttpTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const target = `${server.hostname}:${getPort(server)}`;
  const login = Buffer.from(`${percentDecode(proxy.username)}:${percentDecode(proxy.password)}`).toString("base64");
  const headers: Record<string, string> = { host: target, connection: "keep-alive" };
  if (proxy.username) headers["proxy-authorization"] = `Basic ${login}`;
  const asking = request({ method: "CONNECT", path: target, headers, createConnection: () => socket }).end();
  const [answer] = (await once(asking, "connect")) as [IncomingMessage];
  if (answer.statusCode !== 200) throw new Error(`the tunnel was refused with status ${answer.statusCode}`);
}

/** Asks the SOCKS5 proxy at the other end of `socket` to carry it on to the server, whose name the proxy resolves. */
export async function openSocksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  // In a bundle, a CommonJS package that is loaded late has only its default export.
  const { SocksClient } = (await import("socks")).default;
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    destination: { host: getHost(server), port: getPort(server) },
    proxy: {
      type: 5,
      host: getHost(proxy),
      port: getPort(proxy),
      userId: percentDecode(proxy.username),
      password: percentDecode(proxy.password),
    },
  });
}
