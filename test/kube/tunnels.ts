import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import type { PemKeyPair } from "../../src/fronts/terraform/plugin/serve.ts";

/** Listens on loopback until the test ends. */
export async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** Whatever host was asked for, a tunnel leads to loopback. */
function relay(client: Socket, port: number): Socket {
  const upstream = connect(port, "127.0.0.1").on("error", () => client.destroy());
  client.on("error", () => {}).once("close", () => upstream.destroy());
  client.pipe(upstream).pipe(client);
  return upstream;
}

export async function connectProxy(options: { readonly login?: string; readonly tls?: PemKeyPair } = {}) {
  const targets: string[] = [];
  const upstreams: Socket[] = [];
  const server = options.tls ? https.createServer(options.tls) : http.createServer();
  server.on("connect", ({ url = "", headers }: http.IncomingMessage, client: Socket) => {
    const expected = options.login && `Basic ${Buffer.from(options.login).toString("base64")}`;
    if (headers["proxy-authorization"] !== expected) return void client.end("HTTP/1.1 407 Who?\r\n\r\n");
    targets.push(url);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    upstreams.push(relay(client, Number(url.split(":").at(-1))));
  });
  /** Open tunnels stay open and deliver nothing more, as when a firewall forgets them. */
  const freeze = () => {
    for (const upstream of upstreams) upstream.unpipe();
  };
  return { address: `127.0.0.1:${await listen(server)}`, targets, freeze };
}

/** SOCKS5 with no login, for a target given by name. */
export async function socksProxy() {
  const targets: string[] = [];
  const serve = async (client: Socket) => {
    await once(client, "data");
    client.write(Buffer.from([5, 0]));
    const [request] = (await once(client, "data")) as [Buffer];
    const port = request.readUInt16BE(request.length - 2);
    targets.push(`${request.subarray(5, -2)}:${port}`);
    client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    relay(client, port);
  };
  // A client may hang up in the middle of the handshake.
  const server = createServer((client) => serve(client).catch(() => client.destroy()));
  return { address: `127.0.0.1:${await listen(server)}`, targets };
}
