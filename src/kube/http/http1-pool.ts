import { Agent, type ClientRequestArgs, request } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { onAbort } from "../../core/abort.ts";
import { SECOND } from "../../core/units.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

/** How long a socket may idle. HTTP/1.1 has no ping, so it is dropped before a firewall is likely to have forgotten it. */
const IDLE_TIMEOUT = 30 * SECOND;

/** Kept-alive HTTP/1.1 connections, one for each request in flight. */
export class Http1Pool extends Agent {
  readonly #host: string;
  readonly #dial: () => Promise<Socket>;
  /** The socket on which the server chose HTTP/1.1, until a request takes it. */
  #spare: Socket | undefined;

  constructor(host: string, first: Socket, dial: () => Promise<Socket>) {
    super({ keepAlive: true, timeout: IDLE_TIMEOUT });
    this.#host = host;
    this.#spare = first.unref();
    this.#dial = dial;
  }

  override createConnection(_options: ClientRequestArgs, done: (error: Error | null, socket: Duplex) => void) {
    const spare = this.#spare;
    this.#spare = undefined;
    if (spare && !spare.destroyed) return spare.ref();
    this.#dial().then((socket) => done(null, socket), done as (error: Error) => void);
    return undefined;
  }

  send({ method, path, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const outgoing = request({ agent: this, method, path, headers: { ...headers, host: this.#host } });
      const unlink = onAbort(signal, (reason) => {
        // A request that is still waiting for its socket would report nothing until it had one.
        reject(reason);
        outgoing.destroy();
      });
      outgoing.on("error", reject).once("close", unlink);
      outgoing.once("response", (answer) => {
        resolve({ status: answer.statusCode ?? 0, headers: answer.headers, body: answer });
      });
      outgoing.end(body);
    });
  }
}
