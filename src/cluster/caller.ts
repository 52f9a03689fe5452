import { TimeoutError } from "../resource/deadline.ts";
import { formatDuration } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import { sleep, withChildAbort } from "./abort.ts";
import type { Access, Credential } from "./access.ts";
import { ApiError, hasStatus } from "./api-error.ts";
import { CredentialCache } from "./credentials.ts";
import { type HttpResponse, type Method, readText } from "./http/message.ts";
import { describeNetworkError, NoAnswer } from "./http/no-answer.ts";
import { Link } from "./link.ts";
import { CallQueue } from "./queue.ts";
import { patienceFor, pauseAfter } from "./retry.ts";
import { errorOfResponse, parseJson } from "./status.ts";
import type { Timing } from "./timing.ts";
import { onceEach, parseWarnings, type WarningListener } from "./warnings.ts";

export interface Call {
  readonly method: Method;
  /** Already encoded, with its query. */
  readonly path: string;
  readonly accept?: string;
  /** Encoded only when sent, so that a long queue holds no second copy of its objects. */
  readonly body?: { readonly type: string; readonly encode: () => string };
  readonly signal?: AbortSignal;
  readonly urgent?: boolean;
  readonly onWarning?: WarningListener;
  /** `if-unsent` is for a request that would do its work twice. Default `always`. */
  readonly retry?: "always" | "if-unsent" | "never";
  /** The body is read as it arrives, so it must not be compressed. */
  readonly streaming?: boolean;
  /** For each try. */
  readonly timeout?: number;
}

/** Reads the body of a successful response. */
type Reader<T> = (response: HttpResponse) => Promise<T>;

interface Failure {
  readonly error: ApiError | NoAnswer;
  readonly retryAfter?: string;
}

type Outcome<T> = { readonly value: T } | Failure;

/** Carries a call through the queue, authentication and retries, to an answer or an error that is fit to show. */
export class Caller {
  readonly timing: Timing;
  readonly #access: Access;
  readonly #closing = new AbortController();
  readonly #queue = new CallQueue();
  readonly #link: Link;
  readonly #credentials: CredentialCache;
  readonly #onWarning: WarningListener;

  constructor(access: Access, timing: Timing, onWarning: WarningListener) {
    this.timing = timing;
    this.#access = access;
    this.#link = new Link(access, timing, this.closed);
    this.#credentials = new CredentialCache(access.credentials, this.closed);
    this.#onWarning = onceEach(onWarning);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  now(): number {
    return this.#link.clock.now();
  }

  close(): void {
    this.#closing.abort(new FairleadError("failed", `The connection to ${this.#access.server} has been closed.`));
  }

  json(call: Call): Promise<{ readonly status: number; readonly body: unknown }> {
    return this.send(call, async (response) => {
      const text = await readText(response);
      const body = parseJson(text);
      if (body !== undefined) return { status: response.status, body };
      if (/^\s*(\{|$)/.test(text)) throw new NoAnswer("exchange", "the answer was cut short");
      throw new FairleadError("unreachable", `${this.#access.server} does not answer as a Kubernetes API server.`);
    });
  }

  send<T>(call: Call, read: Reader<T>): Promise<T> {
    const onWarning = call.onWarning ? onceEach(call.onWarning) : this.#onWarning;
    const sending = withChildAbort([call.signal, this.closed], ({ signal }) =>
      this.#persist({ ...call, signal, onWarning }, read),
    );
    return this.explainTimeout(sending, call.signal);
  }

  /** Has a timeout that cuts off this wait say whether the login or the server was awaited. It ends a login that hangs. */
  explainTimeout<T>(waiting: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    if (!signal || signal.aborted) return waiting;
    return waiting.catch((error: unknown) => {
      if (error instanceof TimeoutError) {
        this.#credentials.giveUp(error);
        error.explain(`the cluster at ${this.#access.server} to answer`);
      }
      throw error;
    });
  }

  async #persist<T>(call: Call & { readonly signal: AbortSignal }, read: Reader<T>): Promise<T> {
    const { signal } = call;
    let leaveQueue: (() => void) | undefined;
    let failingSince: number | undefined;
    try {
      for (let failures = 1; ; failures++) {
        leaveQueue ??= await this.#queue.enter(signal, call.urgent);
        const outcome = await this.#authenticated(call, read);
        if ("value" in outcome) {
          this.#queue.accepted();
          return outcome.value;
        }
        const { error, retryAfter } = outcome;
        failingSince ??= performance.now();
        if (performance.now() - failingSince >= this.#patience(call, error)) throw this.#explain(error);
        if (hasStatus(error, 429)) this.#queue.throttled();
        else if (error instanceof ApiError) {
          // Keeping its place spares a server that is busy or away, but one broken API must not hold up the others.
          leaveQueue();
          leaveQueue = undefined;
        }
        await sleep(pauseAfter(failures, this.timing, retryAfter), signal);
      }
    } finally {
      leaveQueue?.();
    }
  }

  async #authenticated<T>(call: Call & { readonly signal: AbortSignal }, read: Reader<T>): Promise<Outcome<T>> {
    const credential = await this.#credentials.current(call.signal);
    const outcome = await this.#attempt(call, credential, read);
    const refused = "error" in outcome && hasStatus(outcome.error, 401);
    if (!refused || !(await this.#credentials.replace(credential, call.signal))) return outcome;
    return this.#attempt(call, await this.#credentials.current(call.signal), read);
  }

  async #attempt<T>(call: Call, credential: Credential, read: Reader<T>): Promise<Outcome<T>> {
    const { method, path } = call;
    const body = call.body && Buffer.from(call.body.encode());
    const headers = this.#headersOf(call);
    try {
      return await withChildAbort([call.signal], async (controller): Promise<Outcome<T>> => {
        const timer = this.#abortWhenLate(call, controller);
        try {
          const response = await this.#link.send(
            { method, path, headers, body, signal: controller.signal },
            credential,
          );
          for (const warning of parseWarnings(response.headers.warning)) call.onWarning?.(warning);
          if (response.status < 300) return { value: await read(response) };
          const error = errorOfResponse(response.status, await readText(response), "audit-id" in response.headers);
          return { error, retryAfter: response.headers["retry-after"] };
        } finally {
          clearTimeout(timer);
        }
      });
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof FairleadError) throw error;
      return { error: error instanceof NoAnswer ? error : new NoAnswer("exchange", describeNetworkError(error)) };
    }
  }

  #headersOf({ method, accept = "application/json", body, streaming }: Call): Record<string, string> {
    const headers: Record<string, string> = { accept };
    if (body) headers["content-type"] = body.type;
    if (method === "GET" && !streaming && !this.#access.disableCompression) headers["accept-encoding"] = "gzip";
    return headers;
  }

  #abortWhenLate(call: Call, controller: AbortController): NodeJS.Timeout {
    // A write may be waiting for a slow webhook, so only a read's silence condemns a server.
    const probing = call.method === "GET" && !this.#link.hasAnswered;
    const timeout = call.timeout ?? (probing ? this.timing.firstAnswer : this.timing.attempt);
    const giveUp = () => controller.abort(new NoAnswer("exchange", `no answer within ${formatDuration(timeout)}`));
    return setTimeout(giveUp, timeout);
  }

  #patience({ retry = "always" }: Call, error: Failure["error"]): number {
    const unsent = error instanceof NoAnswer ? error.stage === "connect" : error.status < 500;
    if (retry === "never" || (retry === "if-unsent" && !unsent)) return 0;
    if (error instanceof NoAnswer) {
      if (this.#link.hasAnswered) return this.timing.retryOutage;
      return unsent ? 0 : this.timing.retryStranger;
    }
    if (hasStatus(error, 401, 403) && this.#link.warmingUp) return Number.POSITIVE_INFINITY;
    return patienceFor(error, this.timing);
  }

  #explain(error: Failure["error"]): FairleadError {
    if (error instanceof ApiError) return error;
    const what = this.#link.hasAnswered ? "Lost the connection to" : "Cannot reach";
    return new FairleadError("unreachable", `${what} the cluster at ${this.#access.server}: ${error.message}.`);
  }
}
