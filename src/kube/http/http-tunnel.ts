import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { getPort } from "./message.ts";

/** Asks the HTTP proxy at the other end of `socket` to carry it on to the server, whose name the proxy resolves. */
export async function tunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const target = `${server.hostname}:${getPort(server)}`;
  const login = Buffer.from(`${percentDecode(proxy.username)}:${percentDecode(proxy.password)}`).toString("base64");
  const headers = {
    host: target,
    connection: "keep-alive",
    ...(proxy.username ? { "proxy-authorization": `Basic ${login}` } : {}),
  };
  const asking = request({ method: "CONNECT", path: target, headers, createConnection: () => socket }).end();
  const [answer] = (await once(asking, "connect")) as [IncomingMessage];
  if (answer.statusCode !== 200) throw new Error(`the tunnel was refused with status ${answer.statusCode}`);
}
