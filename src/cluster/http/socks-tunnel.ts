import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { SocksClient } from "socks";
import { hostOf, portOf } from "./host.ts";

/** Asks the SOCKS5 proxy at the other end of `socket` to carry it on to the server, whose name the proxy resolves. */
export async function tunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    destination: { host: hostOf(server), port: portOf(server) },
    proxy: {
      type: 5,
      host: hostOf(proxy),
      port: portOf(proxy),
      userId: percentDecode(proxy.username),
      password: percentDecode(proxy.password),
    },
  });
}
