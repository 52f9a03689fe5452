/** Single requests to one server, and what their answers show about its health and its clock. */

import type { OutgoingHttpHeaders } from "node:http";
import { onAbort } from "../core/abort.ts";
import { SECOND } from "../core/units.ts";
import { NetworkError } from "./errors.ts";
import { dial } from "./http/dial.ts";
import type { HttpRequest, HttpResponse } from "./http/message.ts";
import { Transport } from "./http/transport.ts";
import { type Credential, type RestConfig, toImpersonationHeaders } from "./rest-config.ts";
import type { ClientTiming } from "./retry.ts";

/** The server's time. Each Date header bounds how far ahead its clock is, and the bounds narrow as more arrive. */
export class ServerClock {
  #atLeast = Number.NEGATIVE_INFINITY;
  #atMost = Number.POSITIVE_INFINITY;

  /** Narrows the bounds by one response. `sent` and `received` are by this machine's clock. */
  observe(dateHeader: string | undefined, sent: number, received: number): void {
    const stamped = Date.parse(dateHeader ?? "");
    if (Number.isNaN(stamped)) return;
    const atLeast = stamped - received;
    const atMost = stamped + SECOND - sent;
    const aClockWasSet = atLeast > this.#atMost || atMost < this.#atLeast;
    this.#atLeast = aClockWasSet ? atLeast : Math.max(this.#atLeast, atLeast);
    this.#atMost = aClockWasSet ? atMost : Math.min(this.#atMost, atMost);
  }

  now(): number {
    if (this.#atLeast <= 0 && this.#atMost >= 0) return Date.now();
    // A slow request widens the upper bound only, since the header is stamped as the answer leaves.
    const skew = Math.round(this.#atLeast + Math.min(this.#atMost - this.#atLeast, SECOND) / 2);
    return Date.now() + (Math.abs(skew) > SECOND ? skew : 0);
  }
}

/** How long a server may be away before that counts as an outage. One that restarts is often back sooner. */
const OUTAGE_DEBOUNCE = 2 * SECOND;

/** Tells its listeners when a server stops answering, and when it is back. Requests go on being retried meanwhile. */
class OutageTracker {
  readonly #listeners = new Set<(outage: string | undefined) => void>();
  #failingSince: number | undefined;
  #answeredAt = 0;
  #outage: string | undefined;

  follow(listener: (outage: string | undefined) => void, signal: AbortSignal): void {
    this.#listeners.add(listener);
    onAbort(signal, () => this.#listeners.delete(listener));
    if (this.#outage) listener(this.#outage);
  }

  /** Takes the fate of one request: why it had no answer, or undefined if it had one. */
  observe(failure: string | undefined, sentAt = performance.now()): void {
    if (failure === undefined) this.#answeredAt = performance.now();
    // The time that a request has waited in vain counts, unless others were answered meanwhile.
    const since = sentAt > this.#answeredAt ? sentAt : performance.now();
    this.#failingSince = failure === undefined ? undefined : (this.#failingSince ?? since);
    const isOut = this.#failingSince !== undefined && performance.now() - this.#failingSince >= OUTAGE_DEBOUNCE;
    if (isOut === (this.#outage !== undefined)) return;
    this.#outage = failure;
    for (const listener of this.#listeners) listener(failure);
  }
}

/** Sends single requests to one server as one identity, and keeps what their fates show about that server. */
export class ServerConnection {
  readonly clock = new ServerClock();
  readonly outages = new OutageTracker();
  readonly #config: RestConfig;
  readonly #timing: ClientTiming;
  readonly #closed: AbortSignal;
  readonly #pathPrefix: string;
  readonly #headers: OutgoingHttpHeaders;
  #transport: Transport | undefined;
  #clientCertificate: string | undefined;
  #hasAnswered = false;
  #down = false;
  #backAt = Number.NEGATIVE_INFINITY;

  constructor(config: RestConfig, timing: ClientTiming, closed: AbortSignal) {
    this.#config = config;
    this.#timing = timing;
    this.#closed = closed;
    this.#pathPrefix = new URL(config.server).pathname.replace(/\/+$/, "");
    this.#headers = { "user-agent": "fairlead", ...toImpersonationHeaders(config.impersonate) };
  }

  /** Whether the server has ever answered. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  /** Whether the server has only just come back from an outage. */
  get warmingUp(): boolean {
    return performance.now() - this.#backAt < this.#timing.warmUp;
  }

  /** Connects, and sends nothing. */
  open(credential: Credential): Promise<void> {
    return this.#getTransport(credential).open();
  }

  async send(request: HttpRequest, credential: Credential): Promise<HttpResponse> {
    const headers: OutgoingHttpHeaders = Object.assign({}, this.#headers, request.headers);
    if (credential.authorization) headers.authorization = credential.authorization;
    if (request.body) headers["content-length"] = request.body.length;
    const path = this.#pathPrefix + request.path;
    const [sent, sentAt] = [Date.now(), performance.now()];
    try {
      const response = await this.#getTransport(credential).send({ ...request, path, headers });
      this.clock.observe(response.headers.date, sent, Date.now());
      if (this.#down) this.#backAt = performance.now();
      this.#down = false;
      this.#hasAnswered = true;
      // A load balancer with no server behind it answers for itself, and has no ID for the request.
      const isGateway = [502, 503, 504].includes(response.status) && !("audit-id" in response.headers);
      if (isGateway) this.outages.observe(this.#describeOutage(`its gateway answers ${response.status}`));
      // What a denial shows is for the client to say, which knows of the login.
      else if (![401, 403].includes(response.status)) this.outages.observe(undefined);
      return response;
    } catch (error) {
      if (error instanceof NetworkError && error.stage === "connect") this.#down = this.#hasAnswered;
      // The server itself ends a call before this limit, so one that reaches it has met a server that is gone.
      const isOverdue = performance.now() - sentAt >= this.#timing.attempt - SECOND;
      const cause = request.signal.aborted ? isOverdue && request.signal.reason : error;
      if (cause instanceof NetworkError) this.outages.observe(this.#describeOutage(cause.message), sentAt);
      throw error;
    }
  }

  #describeOutage(why: string): string {
    return `The cluster at ${this.#config.server} does not answer: ${why}.`;
  }

  /** The transport for a credential. A client certificate belongs to a connection, so a new one needs new connections. */
  #getTransport(credential: Credential): Transport {
    if (this.#transport && this.#clientCertificate === credential.cert) return this.#transport;
    this.#transport?.retire();
    this.#clientCertificate = credential.cert;
    this.#transport = new Transport(this.#config.server, this.#timing.ping, (protocols) => {
      const stepTimeout = this.#hasAnswered ? this.#timing.reconnect : this.#timing.firstConnect;
      return dial({ route: this.#config, credential, protocols, stepTimeout, signal: this.#closed });
    });
    return this.#transport;
  }
}
