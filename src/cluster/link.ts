import type { OutgoingHttpHeaders } from "node:http";
import type { Access, Credential } from "./access.ts";
import { impersonationHeaders } from "./credentials.ts";
import type { HttpRequest, HttpResponse } from "./http/message.ts";
import { NoAnswer } from "./http/no-answer.ts";
import { Transport } from "./http/transport.ts";
import { ServerClock } from "./server-clock.ts";
import type { Timing } from "./timing.ts";

/** Sends single requests to one server as one identity, and keeps what their fates show about that server. */
export class Link {
  readonly clock = new ServerClock();
  readonly #access: Access;
  readonly #timing: Timing;
  readonly #closed: AbortSignal;
  readonly #pathPrefix: string;
  readonly #headers: OutgoingHttpHeaders;
  #transport: Transport | undefined;
  #hasAnswered = false;
  #down = false;
  #backAt = Number.NEGATIVE_INFINITY;

  constructor(access: Access, timing: Timing, closed: AbortSignal) {
    this.#access = access;
    this.#timing = timing;
    this.#closed = closed;
    this.#pathPrefix = new URL(access.server).pathname.replace(/\/+$/, "");
    this.#headers = { "user-agent": "fairlead", ...impersonationHeaders(access.impersonate) };
  }

  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  /** Whether the server has only just come back from an outage. */
  get warmingUp(): boolean {
    return performance.now() - this.#backAt < this.#timing.warmUp;
  }

  async send(request: HttpRequest, credential: Credential): Promise<HttpResponse> {
    const headers: OutgoingHttpHeaders = Object.assign({}, this.#headers, request.headers);
    if (credential.authorization) headers.authorization = credential.authorization;
    if (request.body) headers["content-length"] = request.body.length;
    const path = this.#pathPrefix + request.path;
    const sent = Date.now();
    try {
      const response = await this.#transportFor(credential).send({ ...request, path, headers });
      this.clock.observe(response.headers.date, sent, Date.now());
      if (this.#down) this.#backAt = performance.now();
      this.#down = false;
      this.#hasAnswered = true;
      return response;
    } catch (error) {
      if (error instanceof NoAnswer && error.stage === "connect") this.#down = this.#hasAnswered;
      throw error;
    }
  }

  /** A client certificate belongs to a connection, so a new one needs new connections. */
  #transportFor(credential: Credential): Transport {
    if (this.#transport && this.#transport.clientCertificate === credential.cert) return this.#transport;
    this.#transport?.retire();
    this.#transport = new Transport({
      route: this.#access,
      credential,
      pingPeriod: this.#timing.ping,
      connectTimeout: () => (this.#hasAnswered ? this.#timing.reconnect : this.#timing.firstConnect),
      closed: this.#closed,
    });
    return this.#transport;
  }
}
