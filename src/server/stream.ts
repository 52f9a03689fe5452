/** Answers that stay open. Each sends what is newest when its reader is ready, so a slow one piles nothing up. */
import { pipeline, Readable } from "node:stream";
import { constants, createGzip } from "node:zlib";
import { createChildAbort, onAbort } from "../core/abort.ts";
import { SECOND } from "../core/units.ts";
import type { Caller, Principal } from "./caller.ts";
import { type Failure, HttpError, toFailure } from "./errors.ts";

/** Gives the events that are due, each as JSON. `"end"` ends the stream, and so does an `HttpError`. */
export type TakeEvents = (principal: Principal) => readonly string[] | "end";

export interface StreamOptions {
  readonly request: Request;
  readonly caller: Caller;
  /** Server-sent events, or else one JSON document a line. */
  readonly isEventStream: boolean;
  formatFailure(failure: Failure): string;
  /** Starts the source, which calls `wake` when it has something new. */
  open(wake: () => void, signal: AbortSignal): TakeEvents;
}

/** Proxies cut a connection that is silent for long. It is also how late an expired login is noticed. */
const HEARTBEAT = 15 * SECOND;
const MAX_STREAMS = { each: 200, all: 5000 };

async function* generateChunks(options: StreamOptions, signal: AbortSignal): AsyncGenerator<string> {
  const { caller, isEventStream, formatFailure } = options;
  const frame = (json: string): string => (isEventStream ? `data: ${json}\n\n` : `${json}\n`);
  let [isDue, resume] = [true, (): void => {}];
  const wake = (): void => {
    isDue = true;
    resume();
  };
  caller.follow(wake, signal);
  onAbort(signal, wake);
  const take = options.open(wake, signal);
  while (!signal.aborted) {
    if (!isDue) {
      const timer = setTimeout(() => resume(), HEARTBEAT);
      await new Promise<void>((resolve) => {
        resume = resolve;
      });
      clearTimeout(timer);
      if (!isDue && isEventStream) yield ":\n\n";
    }
    isDue = false;
    try {
      const events = take(await caller.identify());
      if (events === "end") return;
      if (events.length > 0) yield events.map(frame).join("");
    } catch (error) {
      yield frame(formatFailure(toFailure(error)));
      return;
    }
  }
}

/** Opens the streams of one server, within its limits. */
export class Streams {
  readonly #signal: AbortSignal;
  readonly #counts = new Map<string | undefined, number>();
  #total = 0;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async open(options: StreamOptions): Promise<Response> {
    const { request, caller, isEventStream } = options;
    const owner = (await caller.identify()).identity?.subject;
    const count = (change: number): void => {
      this.#total += change;
      this.#counts.set(owner, (this.#counts.get(owner) ?? 0) + change);
      if (this.#counts.get(owner) === 0) this.#counts.delete(owner);
    };
    if (this.#total >= MAX_STREAMS.all || (owner !== undefined && (this.#counts.get(owner) ?? 0) >= MAX_STREAMS.each))
      throw new HttpError(429, "Too many streams are open.");
    const life = createChildAbort(this.#signal, request.signal);
    count(1);
    onAbort(life.signal, () => count(-1));
    const chunks = Readable.from(generateChunks(options, life.signal), { objectMode: false, highWaterMark: 1 });
    chunks.on("close", () => life.abort());
    const isCompressed = /\bgzip\b/.test(request.headers.get("accept-encoding") ?? "");
    const body = isCompressed
      ? pipeline(chunks, createGzip({ flush: constants.Z_SYNC_FLUSH, level: constants.Z_BEST_SPEED }), () =>
          life.abort(),
        )
      : chunks;
    const headers = {
      "content-type": isEventStream ? "text/event-stream" : "application/json",
      ...(isCompressed && { "content-encoding": "gzip" }),
      // For nginx, which would otherwise hold events back.
      "x-accel-buffering": "no",
    };
    return new Response(Readable.toWeb(body) as ReadableStream, { headers });
  }
}
