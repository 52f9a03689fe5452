import { SECOND } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import { at, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { sleep, withChildAbort } from "./abort.ts";
import { ApiError } from "./api-error.ts";
import type { Caller } from "./caller.ts";
import type { Collection, WatchEvent } from "./cluster.ts";
import { type HttpResponse, readLines } from "./http/message.ts";
import { list } from "./list.ts";
import { collectionPath } from "./paths.ts";
import { cannotResume, isFinalAnswer, pauseAfter } from "./retry.ts";
import { errorOfStatus } from "./status.ts";

/** The server ends each request after one to two times this, which bounds how long a dead one can go unnoticed. */
const SHORTEST_REQUEST_SECONDS = 120;
/** A request that lasted this long was working, so its end is no reason to back off. */
const HEALTHY_DURATION = SECOND;

export async function watch(
  caller: Caller,
  collection: Collection,
  listener: (event: WatchEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  try {
    await withChildAbort([signal, caller.closed], (controller) => {
      const deliver = (event: WatchEvent) => {
        if (controller.signal.aborted) return;
        try {
          listener(event);
        } catch (error) {
          // Thrown from here, it would pass for a broken connection and be retried.
          controller.abort(error);
        }
      };
      return new Watch(caller, collection, deliver, controller.signal).run();
    });
  } catch (error) {
    if (!signal.aborted && !caller.closed.aborted) throw error;
  }
}

class Watch {
  readonly #caller: Caller;
  readonly #collection: Collection;
  readonly #deliver: (event: WatchEvent) => void;
  readonly #signal: AbortSignal;
  /** Where to resume. Undefined when only a new list can tell what was missed. */
  #version: string | undefined;

  constructor(caller: Caller, collection: Collection, deliver: (event: WatchEvent) => void, signal: AbortSignal) {
    this.#caller = caller;
    this.#collection = collection;
    this.#deliver = deliver;
    this.#signal = signal;
  }

  async run(): Promise<never> {
    // The first list fails as any call does, or a caller would wait for ever on an API that never worked.
    await this.#list();
    for (let setbacks = 0; ; ) {
      const started = performance.now();
      try {
        if (this.#version === undefined) await this.#list();
        await this.#follow();
      } catch (error) {
        this.#signal.throwIfAborted();
        if (cannotResume(error)) this.#version = undefined;
        else if (!this.#mayClear(error)) throw error;
      }
      setbacks = performance.now() - started < HEALTHY_DURATION ? setbacks + 1 : 0;
      if (setbacks > 0) await sleep(pauseAfter(setbacks, this.#caller.timing), this.#signal);
    }
  }

  #mayClear(error: unknown): boolean {
    if (error instanceof ApiError) return !isFinalAnswer(error, this.#caller.timing);
    return error instanceof FairleadError && error.code === "unreachable";
  }

  async #list(): Promise<void> {
    this.#deliver({ type: "listing" });
    const { items, resourceVersion } = await list(this.#caller, this.#collection, { signal: this.#signal });
    this.#version = resourceVersion;
    this.#deliver({ type: "listed", items });
  }

  /** One watch request, to its end. */
  #follow(): Promise<void> {
    const timeoutSeconds = Math.round(SHORTEST_REQUEST_SECONDS * (1 + Math.random()));
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion: this.#version, timeoutSeconds };
    const path = collectionPath(this.#collection, query);
    const timeout = (timeoutSeconds + 10) * SECOND;
    // Urgent, since it would keep a place in the queue for minutes.
    const call = { method: "GET", path, signal: this.#signal, urgent: true, streaming: true, timeout } as const;
    return this.#caller.send(call, (response) => this.#read(response));
  }

  async #read(response: HttpResponse): Promise<void> {
    try {
      for await (const line of readLines(response)) this.#take(JSON.parse(line));
    } catch (error) {
      // A broken stream is not for the caller to retry: the next request must start from the latest version.
      if (error instanceof ApiError) throw error;
    }
  }

  #take(event: unknown): void {
    const type = textAt(event, "type");
    const object = at(event, "object") as KubeObject;
    if (type === "ERROR") throw errorOfStatus(object);
    this.#version = textAt(object, "metadata", "resourceVersion") ?? this.#version;
    if (type === "ADDED" || type === "MODIFIED") this.#deliver({ type: "changed", object });
    if (type === "DELETED") this.#deliver({ type: "deleted", object });
  }
}
