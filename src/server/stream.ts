/** Answers that stay open. Each sends what is newest when its reader is ready, so a slow one piles nothing up. */
import { pipeline, Readable } from "node:stream";
import { constants, createGzip } from "node:zlib";
import { createChildAbort, onAbort } from "../core/abort.ts";
import { SECOND } from "../core/units.ts";
import type { Caller, Principal } from "./caller.ts";
import { type Failure, HttpError, toFailure } from "./errors.ts";

/** Gives the events that are due. `"end"` ends the stream, and so does an error. */
export type TakeEvents<T = string> = (principal: Principal) => readonly T[] | "end";

/** Starts a source of events, which calls `wake` when it has something new. */
export type StreamSource<T = string> = (wake: () => void, signal: AbortSignal) => TakeEvents<T>;

export interface StreamOptions<T> {
  readonly request: Request;
  readonly caller: Caller;
  readonly source: StreamSource<T>;
  /** Server-sent events, or else one JSON document a line. */
  readonly isEventStream: boolean;
  formatEvent(event: T): string;
  formatFailure(failure: Failure): string;
}

/** Proxies cut a connection that is silent for long. It is also how late an expired login is noticed. */
const HEARTBEAT = 15 * SECOND;
const MAX_STREAMS = { each: 200, all: 5000 };

async function* generateBatches<T>(caller: Caller, source: StreamSource<T>, signal: AbortSignal) {
  let [isDue, resume] = [true, (): void => {}];
  const wake = (): void => {
    isDue = true;
    resume();
  };
  caller.follow(wake, signal);
  onAbort(signal, wake);
  const take = source(wake, signal);
  while (!signal.aborted) {
    if (!isDue) {
      const timer = setTimeout(() => resume(), HEARTBEAT);
      await new Promise<void>((resolve) => {
        resume = resolve;
      });
      clearTimeout(timer);
      if (!isDue) yield [];
    }
    isDue = false;
    const events = take(await caller.identify());
    if (events === "end") return;
    if (events.length > 0) yield events;
  }
}

async function* generateChunks<T>(batches: AsyncIterable<readonly T[]>, options: StreamOptions<T>) {
  const { isEventStream, formatEvent, formatFailure } = options;
  const frame = (json: string): string => (isEventStream ? `data: ${json}\n\n` : `${json}\n`);
  try {
    for await (const batch of batches) {
      if (batch.length > 0) yield batch.map((each) => frame(formatEvent(each))).join("");
      else if (isEventStream) yield ":\n\n";
    }
  } catch (error) {
    yield frame(formatFailure(toFailure(error)));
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

  /** Gives a source's events in batches, and an empty one after each silence. It counts as open until `signal` aborts. */
  async follow<T>(caller: Caller, source: StreamSource<T>, signal: AbortSignal): Promise<AsyncIterable<readonly T[]>> {
    const owner = (await caller.identify()).identity?.subject;
    const count = (change: number): void => {
      this.#total += change;
      this.#counts.set(owner, (this.#counts.get(owner) ?? 0) + change);
      if (this.#counts.get(owner) === 0) this.#counts.delete(owner);
    };
    if (this.#total >= MAX_STREAMS.all || (owner !== undefined && (this.#counts.get(owner) ?? 0) >= MAX_STREAMS.each))
      throw new HttpError(429, "Too many streams are open.");
    count(1);
    onAbort(signal, () => count(-1));
    return generateBatches(caller, source, signal);
  }

  /** Answers a request with a source's events as JSON. */
  async respond<T>(options: StreamOptions<T>): Promise<Response> {
    const { request, caller, source, isEventStream } = options;
    const life = createChildAbort(this.#signal, request.signal);
    const batches = await this.follow(caller, source, life.signal).catch((error: unknown) => {
      life.abort();
      throw error;
    });
    const chunks = Readable.from(generateChunks(batches, options), { objectMode: false, highWaterMark: 1 });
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
