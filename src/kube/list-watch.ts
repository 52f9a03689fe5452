/** Paged lists, and watches that resume after a dropped connection or an expired version. */

import { sleep, withChildAbort } from "../core/abort.ts";
import { FairleadError } from "../core/errors.ts";
import { toApiVersion } from "../core/identity.ts";
import { getIn, getList, getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import type { Collection, ListCallOptions, ObjectList, WatchEvent } from "./cluster.ts";
import { ApiError, hasStatus, parseStatusError } from "./errors.ts";
import { type HttpResponse, readLines } from "./http/message.ts";
import { toCollectionPath } from "./requests.ts";
import type { RestClient } from "./rest-client.ts";
import { cannotResume, getRetryDelay, isFinalAnswer } from "./retry.ts";

/** Items in a page of a list. Pages are read one after another, so each costs a round trip. */
const PAGE_SIZE = 2000;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

export async function listCollection(
  client: RestClient,
  collection: Collection,
  options: ListCallOptions = {},
  pageSize = PAGE_SIZE,
): Promise<ObjectList> {
  const first = await readPage(client, collection, options, options.limit ?? pageSize);
  const { resourceVersion } = first;
  if (options.limit !== undefined) return { items: first.items, resourceVersion, complete: !first.next };
  const pages = [first];
  try {
    for (let page = first; page.next; pages.push(page)) {
      page = await readPage(client, collection, options, pageSize, page.next);
    }
  } catch (error) {
    if (!hasStatus(error, 410)) throw error;
    // The snapshot was compacted between pages. One unpaged read cannot meet that again.
    const whole = await readPage(client, collection, options);
    return { items: whole.items, resourceVersion: whole.resourceVersion, complete: true };
  }
  return { items: pages.flatMap(({ items }) => items), resourceVersion, complete: true };
}

async function readPage(
  client: RestClient,
  collection: Collection,
  options: ListCallOptions,
  limit?: number,
  from?: string,
) {
  const { signal, metadataOnly } = options;
  const path = toCollectionPath(collection, { limit, continue: from });
  const { body } = await client.fetchJson({
    method: "GET",
    path,
    signal,
    accept: metadataOnly ? METADATA_ONLY : undefined,
  });
  const apiVersion = toApiVersion(collection.api);
  const { kind } = collection.api;
  const items = (getList(body, "items") as readonly KubeObject[]).map((item): KubeObject => {
    return metadataOnly ? { apiVersion, kind, metadata: item.metadata } : { ...item, apiVersion, kind };
  });
  const resourceVersion = getText(body, "metadata", "resourceVersion") ?? "";
  return { items, resourceVersion, next: getText(body, "metadata", "continue") };
}

/**
 * The least length of a watch request. The server ends it after one to two times this, which bounds how long a dead one
 * can go unnoticed.
 */
const SHORTEST_REQUEST_SECONDS = 120;
/** How long a working request lasts at least, so its end is no reason to back off. */
const HEALTHY_DURATION = SECOND;

export async function watchCollection(
  client: RestClient,
  collection: Collection,
  listener: (event: WatchEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  try {
    await withChildAbort([signal, client.closed], (controller) => {
      const deliver = (event: WatchEvent) => {
        if (controller.signal.aborted) return;
        try {
          listener(event);
        } catch (error) {
          // Thrown from here, it would pass for a broken connection and be retried.
          controller.abort(error);
        }
      };
      return new Reflector(client, collection, deliver, controller.signal).run();
    });
  } catch (error) {
    if (!signal.aborted && !client.closed.aborted) throw error;
  }
}

class Reflector {
  readonly #client: RestClient;
  readonly #collection: Collection;
  readonly #deliver: (event: WatchEvent) => void;
  readonly #signal: AbortSignal;
  /** Where to resume. Undefined when only a new list can tell what was missed. */
  #version: string | undefined;

  constructor(client: RestClient, collection: Collection, deliver: (event: WatchEvent) => void, signal: AbortSignal) {
    this.#client = client;
    this.#collection = collection;
    this.#deliver = deliver;
    this.#signal = signal;
  }

  async run(): Promise<never> {
    // The first list fails as any call does, or a caller would wait for ever on an API that never worked.
    await this.#list();
    for (let failures = 0; ; ) {
      const started = performance.now();
      try {
        if (this.#version === undefined) await this.#list();
        await this.#watchOnce();
      } catch (error) {
        this.#signal.throwIfAborted();
        if (cannotResume(error)) this.#version = undefined;
        else if (!this.#mayClear(error)) throw error;
      }
      failures = performance.now() - started < HEALTHY_DURATION ? failures + 1 : 0;
      if (failures > 0) await sleep(getRetryDelay(failures, this.#client.timing), this.#signal);
    }
  }

  #mayClear(error: unknown): boolean {
    if (error instanceof ApiError) return !isFinalAnswer(error, this.#client.timing);
    return error instanceof FairleadError && error.code === "unreachable";
  }

  async #list(): Promise<void> {
    this.#deliver({ type: "listing" });
    const { items, resourceVersion } = await listCollection(this.#client, this.#collection, { signal: this.#signal });
    this.#version = resourceVersion;
    this.#deliver({ type: "listed", items });
  }

  /** One watch request, to its end. */
  #watchOnce(): Promise<void> {
    const timeoutSeconds = Math.round(SHORTEST_REQUEST_SECONDS * (1 + Math.random()));
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion: this.#version, timeoutSeconds };
    const path = toCollectionPath(this.#collection, query);
    const timeout = (timeoutSeconds + 10) * SECOND;
    // Urgent, since it would keep a place in the queue for minutes.
    const call = { method: "GET", path, signal: this.#signal, urgent: true, streaming: true, timeout } as const;
    return this.#client.send(call, (response) => this.#read(response));
  }

  async #read(response: HttpResponse): Promise<void> {
    try {
      for await (const line of readLines(response)) this.#handleEvent(JSON.parse(line));
    } catch (error) {
      // A broken stream is not for the caller to retry: the next request must start from the latest version.
      if (error instanceof ApiError) throw error;
    }
  }

  #handleEvent(event: unknown): void {
    const type = getText(event, "type");
    const object = getIn(event, "object") as KubeObject;
    if (type === "ERROR") throw parseStatusError(object);
    this.#version = getText(object, "metadata", "resourceVersion") ?? this.#version;
    if (type === "ADDED" || type === "MODIFIED") this.#deliver({ type: "changed", object });
    if (type === "DELETED") this.#deliver({ type: "deleted", object });
  }
}
