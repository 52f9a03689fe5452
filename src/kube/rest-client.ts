/** Takes a request through rate limiting, authentication and retries. */

import { raceAbort, sleep, withChildAbort } from "../core/abort.ts";
import { TimeoutError } from "../core/deadline.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { Limiter } from "../core/limiter.ts";
import { formatDuration, SECOND } from "../core/units.ts";
import { ServerConnection } from "./connection.ts";
import { ApiError, describeNetworkError, hasStatus, LoginError, NetworkError, parseResponseError } from "./errors.ts";
import { type HttpMethod, type HttpResponse, readText } from "./http/message.ts";
import { type Credential, CredentialCache, type RestConfig } from "./rest-config.ts";
import { type ClientTiming, getRetryDelay, getRetryWindow } from "./retry.ts";

const MAX_CONCURRENCY = 48;
const MIN_CONCURRENCY = 2;

/** Admits calls in order, to a width that halves when the server throttles and creeps back as it accepts. */
export class AdaptiveLimiter extends Limiter {
  #narrowedAt = Number.NEGATIVE_INFINITY;

  constructor() {
    super(MAX_CONCURRENCY);
  }

  noteThrottled(): void {
    // Calls that were in flight together are refused together, and that is one signal.
    if (performance.now() - this.#narrowedAt < SECOND) return;
    this.#narrowedAt = performance.now();
    this.concurrency = Math.max(MIN_CONCURRENCY, this.concurrency / 2);
  }

  noteAccepted(): void {
    this.concurrency = Math.min(MAX_CONCURRENCY, this.concurrency + 1 / this.concurrency);
  }
}

/** A Warning header: code 299, an agent, and quoted text. Node joins repeated headers with commas. */
const WARNING = /(?:^|,)\s*299 \S+ "((?:[^"\\]|\\.)*)"/g;
/** How many warnings are remembered. A controller runs for months, and a policy's warnings can name every object. */
const MOST_REMEMBERED = 10_000;

export type WarningListener = (message: string) => void;

function parseWarnings(header: string | undefined): string[] {
  if (!header) return [];
  // Node reads header bytes as Latin-1, and the server wrote UTF-8.
  const text = Buffer.from(header, "latin1").toString();
  return [...text.matchAll(WARNING)].map(([, quoted = ""]) => quoted.replace(/\\(.)/g, "$1"));
}

function dedupeWarnings(listener: WarningListener): WarningListener {
  const seen = new Set<string>();
  return (message) => {
    if (seen.has(message)) return;
    if (seen.size >= MOST_REMEMBERED) seen.clear();
    seen.add(message);
    listener(message);
  };
}

export interface ApiRequest {
  readonly method: HttpMethod;
  /** The path, already encoded, with its query. */
  readonly path: string;
  readonly accept?: string;
  /** The body, which is encoded only when sent, so that a long queue holds no second copy of its objects. */
  readonly body?: { readonly type: string; readonly encode: () => string };
  readonly signal?: AbortSignal;
  /** Whether it needs no place in the queue. */
  readonly urgent?: boolean;
  readonly onWarning?: WarningListener;
  /** When to retry. `if-unsent` is for a request that would do its work twice. Default `always`. */
  readonly retry?: "always" | "if-unsent" | "never";
  /** Whether the response is read as it arrives, so it must not be compressed. */
  readonly streaming?: boolean;
  /** The time limit of each try. */
  readonly timeout?: number;
}

/** Reads the body of a successful response. */
type BodyReader<T> = (response: HttpResponse) => Promise<T>;

type AttemptError = ApiError | NetworkError;
type AttemptResult<T> = { readonly value: T } | { readonly error: AttemptError; readonly retryAfter?: string };

/** Carries a call through the queue, authentication and retries, to an answer or an error that is fit to show. */
export class RestClient {
  readonly timing: ClientTiming;
  readonly connection: ServerConnection;
  readonly #config: RestConfig;
  readonly #closing = new AbortController();
  readonly #queue = new AdaptiveLimiter();
  readonly #credentials: CredentialCache;
  /** Takes each of the connection's warnings once. */
  readonly warn: WarningListener;
  #hasBeenAccepted = false;
  #probe: Promise<boolean> | undefined;

  constructor(config: RestConfig, timing: ClientTiming, onWarning: WarningListener) {
    this.timing = timing;
    this.#config = config;
    this.connection = new ServerConnection(config, timing, this.closed);
    this.#credentials = new CredentialCache(config.credentials, this.closed);
    this.warn = dedupeWarnings(onWarning);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort(new FairleadError("failed", `The connection to ${this.#config.server} has been closed.`));
  }

  /** Starts to connect ahead of the first call, unless that takes a login. A failure is left for that call to meet. */
  dialEarly(): void {
    if (!this.#config.credentials?.isStored) return;
    this.#credentials
      .load(this.closed)
      .then((credential) => this.connection.open(credential))
      .catch(() => {});
  }

  fetchJson(call: ApiRequest): Promise<{ readonly status: number; readonly body: unknown }> {
    return this.send(call, async (response) => {
      const text = await readText(response);
      const body = parseJson(text);
      if (body !== undefined) return { status: response.status, body };
      if (/^\s*(\{|$)/.test(text)) throw new NetworkError("exchange", "the answer was cut short");
      throw new FairleadError("unreachable", `${this.#config.server} does not answer as a Kubernetes API server.`);
    });
  }

  send<T>(call: ApiRequest, read: BodyReader<T>): Promise<T> {
    const onWarning = call.onWarning ? dedupeWarnings(call.onWarning) : this.warn;
    const sending = this.#sendWithRetries({ ...call, onWarning }, read, call.signal ?? this.closed);
    return this.explainTimeout(sending, call.signal);
  }

  /** Makes a timeout that cuts off this wait say whether the login or the server was awaited, and ends a hung login. */
  explainTimeout<T>(waiting: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    if (!signal || signal.aborted) return waiting;
    return waiting.catch((error: unknown) => {
      if (error instanceof TimeoutError) {
        this.#credentials.abortLoad(error);
        error.explain(`the cluster at ${this.#config.server} to answer`);
      }
      throw error;
    });
  }

  /**
   * The signal is not joined with `closed`, as a signal of its own is among the dearest parts of a call. Closing ends
   * the tries and the pauses, and so empties the queue.
   */
  async #sendWithRetries<T>(call: ApiRequest, read: BodyReader<T>, signal: AbortSignal): Promise<T> {
    let leaveQueue: (() => void) | undefined;
    let failingSince: number | undefined;
    try {
      for (let failures = 1; ; failures++) {
        if (!call.urgent) leaveQueue ??= await this.#queue.enter(signal);
        this.#throwIfEnded(call);
        const outcome = await this.#attempt(call, read, signal);
        if ("value" in outcome) {
          this.#hasBeenAccepted = true;
          this.#queue.noteAccepted();
          return outcome.value;
        }
        const { error, retryAfter } = outcome;
        failingSince ??= performance.now();
        if (performance.now() - failingSince >= this.#getRetryWindow(call, error)) throw this.#explain(error);
        if (hasStatus(error, 429)) this.#queue.noteThrottled();
        else if (error instanceof ApiError) {
          // Keeping its place spares a server that is busy or away, but one broken API must not hold up the others.
          leaveQueue?.();
          leaveQueue = undefined;
        }
        const delay = getRetryDelay(failures, this.timing, retryAfter);
        await withChildAbort([signal, this.closed], (pause) => sleep(delay, pause.signal));
      }
    } catch (error) {
      this.#throwIfEnded(call);
      throw error;
    } finally {
      leaveQueue?.();
    }
  }

  #throwIfEnded({ signal }: ApiRequest): void {
    signal?.throwIfAborted();
    this.closed.throwIfAborted();
  }

  get #doubtsDenials(): boolean {
    return this.#hasBeenAccepted && this.timing.retryDenied > 0;
  }

  /** One try of a call. A denial that is about the login, and not about this request, becomes a `LoginError`. */
  async #attempt<T>(call: ApiRequest, read: BodyReader<T>, signal: AbortSignal): Promise<AttemptResult<T>> {
    const outcome = await this.#sendAuthenticated(call, read, signal);
    if ("value" in outcome) return outcome;
    let { error } = outcome;
    if (hasStatus(error, 401, 403)) {
      const isLogin = this.#doubtsDenials && (error.status === 401 || (await this.#isDeniedEverything(signal)));
      if (isLogin) error = new LoginError(this.#config.server, error.message);
      else this.connection.outages.observe(undefined);
    }
    if (error instanceof LoginError) this.connection.outages.observe(error.message);
    return { ...outcome, error };
  }

  /** Whether the server also denies discovery, which every user may read. Callers share a request. */
  #isDeniedEverything(signal: AbortSignal): Promise<boolean> {
    const probe = { method: "GET", path: "/api", signal: this.closed } as const;
    this.#probe ??= this.#sendAuthenticated(probe, readText, this.closed)
      .then((outcome) => "error" in outcome && hasStatus(outcome.error, 401, 403))
      .finally(() => {
        this.#probe = undefined;
      });
    return raceAbort(this.#probe, signal);
  }

  async #sendAuthenticated<T>(call: ApiRequest, read: BodyReader<T>, signal: AbortSignal): Promise<AttemptResult<T>> {
    const failLogin = (error: unknown): LoginError => {
      if (signal.aborted || this.closed.aborted || !this.#doubtsDenials) throw error;
      return new LoginError(this.#config.server, getMessage(error));
    };
    const credential = await this.#credentials.load(signal).catch(failLogin);
    if (credential instanceof LoginError) return { error: credential };
    const outcome = await this.#sendOnce(call, credential, read);
    if ("value" in outcome || !hasStatus(outcome.error, 401)) return outcome;
    const next = await this.#credentials.replace(credential, signal).catch(failLogin);
    if (next instanceof LoginError) return { error: next };
    return next ? this.#sendOnce(call, next, read) : outcome;
  }

  async #sendOnce<T>(call: ApiRequest, credential: Credential, read: BodyReader<T>): Promise<AttemptResult<T>> {
    const { method, path, accept = "application/json", streaming } = call;
    const body = call.body && Buffer.from(call.body.encode());
    const headers: Record<string, string> = { accept };
    if (call.body) headers["content-type"] = call.body.type;
    if (method === "GET" && !streaming && !this.#config.disableCompression) headers["accept-encoding"] = "gzip";
    let timer: NodeJS.Timeout | undefined;
    try {
      return await withChildAbort([call.signal, this.closed], async (controller): Promise<AttemptResult<T>> => {
        timer = this.#abortWhenLate(call, controller);
        const request = { method, path, headers, body, streaming, signal: controller.signal };
        const response = await this.connection.send(request, credential);
        for (const warning of parseWarnings(response.headers.warning)) call.onWarning?.(warning);
        if (response.status < 300) return { value: await read(response) };
        const error = parseResponseError(response.status, await readText(response), "audit-id" in response.headers);
        return { error, retryAfter: response.headers["retry-after"] };
      });
    } catch (error) {
      this.#throwIfEnded(call);
      if (error instanceof FairleadError) throw error;
      if (error instanceof NetworkError) return { error };
      return { error: new NetworkError("exchange", describeNetworkError(error)) };
    } finally {
      clearTimeout(timer);
    }
  }

  #abortWhenLate(call: ApiRequest, controller: AbortController): NodeJS.Timeout {
    // A write may be waiting for a slow webhook, so only a read's silence condemns a server.
    const probing = call.method === "GET" && !this.connection.hasAnswered;
    const timeout = call.timeout ?? (probing ? this.timing.firstAnswer : this.timing.attempt);
    const giveUp = () => controller.abort(new NetworkError("exchange", `no answer within ${formatDuration(timeout)}`));
    return setTimeout(giveUp, timeout);
  }

  #getRetryWindow({ retry = "always" }: ApiRequest, error: AttemptError): number {
    const unsent = error instanceof NetworkError ? error.stage === "connect" : error.status < 500;
    if (retry === "never" || (retry === "if-unsent" && !unsent)) return 0;
    if (error instanceof LoginError) return this.timing.retryDenied;
    if (error instanceof NetworkError) {
      if (this.connection.hasAnswered) return this.timing.retryOutage;
      return unsent ? 0 : this.timing.retryStranger;
    }
    if (hasStatus(error, 401, 403) && this.connection.warmingUp) return Number.POSITIVE_INFINITY;
    return getRetryWindow(error, this.timing);
  }

  #explain(error: AttemptError): FairleadError {
    if (error instanceof ApiError) return error;
    if (error instanceof LoginError) return new FairleadError("unreachable", error.message);
    const what = this.connection.hasAnswered ? "Lost the connection to" : "Cannot reach";
    return new FairleadError("unreachable", `${what} the cluster at ${this.#config.server}: ${error.message}.`);
  }
}
