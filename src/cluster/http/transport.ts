import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { unlessAborted } from "../abort.ts";
import type { Credential, Route } from "../access.ts";
import { dial } from "./dial.ts";
import type { Http1Pool } from "./http1-pool.ts";
import { Http2Connection } from "./http2-connection.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

export interface TransportOptions {
  readonly route: Route;
  /** Its client certificate is presented on every connection. */
  readonly credential: Credential;
  readonly pingPeriod: number;
  readonly connectTimeout: () => number;
  /** Destroys every socket. */
  readonly closed: AbortSignal;
}

/** The connections to one server: as few HTTP/2 ones as its stream limit allows, or HTTP/1.1 if it chooses that. */
export class Transport {
  readonly #options: TransportOptions;
  #http2: Http2Connection[] = [];
  #http1: Http1Pool | undefined;
  #connecting: Promise<void> | undefined;

  constructor(options: TransportOptions) {
    this.#options = options;
  }

  get clientCertificate(): string | undefined {
    return this.#options.credential.cert;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    for (;;) {
      request.signal.throwIfAborted();
      const carrier = this.#http1 ?? this.#http2.find((connection) => connection.hasRoom);
      if (carrier) return carrier.send(request);
      this.#connecting ??= this.#connect().finally(() => {
        this.#connecting = undefined;
      });
      await unlessAborted(this.#connecting, request.signal);
    }
  }

  /** Closes connections as their requests finish. Idle HTTP/1.1 sockets time out by themselves. */
  retire(): void {
    for (const connection of this.#http2) connection.retire();
  }

  async #connect(): Promise<void> {
    const { origin, host } = new URL(this.#options.route.server);
    const socket = await this.#dial(["h2", "http/1.1"]);
    if (socket instanceof TLSSocket && socket.alpnProtocol === "h2") {
      const connection = new Http2Connection(origin, socket, this.#options.pingPeriod);
      if (!connection.usable) throw new Error("the connection closed before the answer");
      this.#http2 = [...this.#http2.filter(({ usable }) => usable), connection];
    } else {
      const { Http1Pool } = await import("./http1-pool.ts");
      this.#http1 = new Http1Pool(host, socket, () => this.#dial(["http/1.1"]));
    }
  }

  #dial(protocols: readonly string[]): Promise<Socket> {
    const { route, credential, connectTimeout, closed } = this.#options;
    return dial({ route, credential, protocols, stepTimeout: connectTimeout(), signal: closed });
  }
}
