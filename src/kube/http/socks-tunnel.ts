import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { SocksClient } from "socks";
import { getHost, getPort } from "./message.ts";

/** Asks the SOCKS5 proxy at the other end of `socket` to carry it on to the server, whose name the proxy resolves. */
export async function tunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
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
