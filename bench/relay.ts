/** Loopback ports that stand for the network between a client and its server. */
import { once } from "node:events";
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net";

export interface Relay {
  readonly port: number;
  close(): void;
}

async function listen(onConnection: (socket: Socket) => void): Promise<Relay> {
  const server = createServer({ noDelay: true }, onConnection);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, close: () => server.close() };
}

/** Opens a way to `port` that holds every chunk for half the round trip, each way. */
export function openRelay(port: number, roundTrip: number): Promise<Relay> {
  const later = (act: () => void): unknown => (roundTrip > 0 ? setTimeout(act, roundTrip / 2) : act());
  const forward = (from: Socket, to: Socket): void => {
    from.on("data", (chunk) => later(() => to.write(chunk)));
    from.on("close", () => later(() => to.destroy()));
    from.on("error", () => to.destroy());
  };
  return listen((near) => {
    const far = createConnection({ port, host: "127.0.0.1", noDelay: true });
    forward(near, far);
    forward(far, near);
  });
}

/** Opens a port that accepts connections and never answers. */
export function openSilentPort(): Promise<Relay> {
  return listen((socket) => socket.on("error", () => {}).resume());
}

/** Holds a port that refuses connections. It is the near end of one, as a closed port could go to another program. */
export async function openRefusingPort(): Promise<Relay> {
  const far = await openSilentPort();
  const socket = createConnection({ port: far.port, host: "127.0.0.1", localAddress: "127.0.0.1" });
  await once(socket, "connect");
  const close = (): void => {
    socket.destroy();
    far.close();
  };
  return { port: (socket.address() as AddressInfo).port, close };
}
