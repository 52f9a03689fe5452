/** Paged lists, and watches that resume after a dropped connection or an expired version. */

import { sleep, withChildAbort } from "../core/abort.ts";
import { toApiVersion } from "../core/identity.ts";
import { getFields, getList, getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import type { Collection, ListCallOptions, ObjectList, WatchEvent, WatchOptions } from "./cluster.ts";
import { ApiError, hasStatus, parseStatusError } from "./errors.ts";
import { type HttpResponse, readLines } from "./http/message.ts";
import { toCollectionPath } from "./paths.ts";
import type { ApiRequest, RestClient } from "./rest-client.ts";
import { cannotResume, getRetryDelay, mayClear } from "./retry.ts";

/** Items in a page of a list. Pages are read one after another, so each costs a round trip. */
const PAGE_SIZE = 2000;

const acceptMetadata = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

interface ListPage extends Omit<ObjectList, "complete"> {
  readonly next?: string;
}

async function readPage(
  client: RestClient,
  collection: Collection,
  { signal, metadataOnly, limit }: ListCallOptions,
  from?: string,
): Promise<ListPage> {
  const accept = metadataOnly ? acceptMetadata("PartialObjectMetadataList") : undefined;
  const [apiVersion, kind] = [toApiVersion(collection.api), collection.api.kind];
  const path = toCollectionPath(collection, { limit, continue: from });
  const { body } = await client.fetchJson({ method: "GET", path, signal, accept });
  const items = (getList(body, "items") as readonly KubeObject[]).map((item) =>
    metadataOnly ? { apiVersion, kind, metadata: item.metadata } : { ...item, apiVersion, kind },
  );
  const resourceVersion = getText(body, "metadata", "resourceVersion") ?? "";
  return { items, resourceVersion, next: getText(body, "metadata", "continue") };
}

/** Takes the pages of one list. It is made anew if the list has to start again. */
type PageListener = (items: readonly KubeObject[]) => void;

/** Reads every page of a list, each of up to `limit` items, and gives the list's version. */
async function readPages(
  client: RestClient,
  collection: Collection,
  options: ListCallOptions,
  start: () => PageListener,
): Promise<string> {
  const readAll = async (limit: number | undefined): Promise<string> => {
    const onPage = start();
    for (let from: string | undefined; ; ) {
      const { items, resourceVersion, next } = await readPage(client, collection, { ...options, limit }, from);
      onPage(items);
      if (!next) return resourceVersion;
      from = next;
    }
  };
  // On a 410 the snapshot was compacted between pages. One unpaged read cannot meet that again.
  return readAll(options.limit).catch((error) => (hasStatus(error, 410) ? readAll(undefined) : Promise.reject(error)));
}

export async function listCollection(
  client: RestClient,
  collection: Collection,
  options: ListCallOptions = {},
  pageSize = PAGE_SIZE,
): Promise<ObjectList> {
  if (options.limit !== undefined) {
    const { items, resourceVersion, next } = await readPage(client, collection, options);
    return { items, resourceVersion, complete: !next };
  }
  let pages: (readonly KubeObject[])[] = [];
  const resourceVersion = await readPages(client, collection, { ...options, limit: pageSize }, () => {
    pages = [];
    return (items) => pages.push(items);
  });
  return { items: pages.flat(), resourceVersion, complete: true };
}

/** The server ends a watch request after one to two times this, which bounds how long a dead one can go unnoticed. */
const SHORTEST_REQUEST_SECONDS = 120;
/** How long a working request lasts at least, so its end is no reason to back off. */
const HEALTHY_DURATION = SECOND;

type WatchListener = (event: WatchEvent) => void;

export async function watchCollection(
  client: RestClient,
  collection: Collection,
  listener: WatchListener,
  signal: AbortSignal,
  options: WatchOptions = {},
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
      return listAndWatch(client, collection, deliver, controller.signal, options);
    });
  } catch (error) {
    if (!signal.aborted && !client.closed.aborted) throw error;
  }
}

async function listAndWatch(
  client: RestClient,
  collection: Collection,
  deliver: WatchListener,
  signal: AbortSignal,
  { metadataOnly, onPage, onConnection }: WatchOptions,
) {
  /** Where to resume. Undefined when only a new list can tell what was missed. */
  let resourceVersion: string | undefined;
  let hasWatched = false;
  const accept = metadataOnly ? acceptMetadata("PartialObjectMetadata") : undefined;
  let deniedSince: number | undefined;

  const list = async (): Promise<void> => {
    const pages: (readonly KubeObject[])[] = [];
    resourceVersion = await readPages(client, collection, { signal, metadataOnly, limit: PAGE_SIZE }, () => {
      deliver({ type: "listing" });
      pages.length = 0;
      return onPage ?? ((items) => pages.push(items));
    });
    onConnection?.(true);
    deliver({ type: "listed", items: pages.splice(0).flat(), resourceVersion });
  };

  const readEvents = async (response: HttpResponse): Promise<void> => {
    [hasWatched, deniedSince] = [true, undefined];
    onConnection?.(true);
    try {
      for await (const line of readLines(response)) {
        const { type, object } = getFields(JSON.parse(line)) as { type?: string; object: KubeObject };
        if (type === "ERROR") throw parseStatusError(object);
        resourceVersion = getText(object, "metadata", "resourceVersion") ?? resourceVersion;
        if (type === "ADDED" || type === "MODIFIED") deliver({ type: "changed", object });
        if (type === "DELETED") deliver({ type: "deleted", object });
      }
    } catch (error) {
      // A broken stream is not for the caller to retry: the next request must start from the latest version.
      if (error instanceof ApiError) throw error;
    }
  };

  /** Whether the server is behind the watch, as after a restore of etcd. It would take the watch, and send nothing. */
  const hasGoneBack = async (): Promise<boolean> => {
    const latest = await listCollection(client, collection, { signal, limit: 1, metadataOnly: true });
    return Number(latest.resourceVersion) < Number(resourceVersion);
  };

  /** Whether to wait for a right that the watch had, and has lost. A role that is being replaced is soon back. */
  const mayRegainRight = (error: unknown): boolean => {
    if (!hasWatched || !hasStatus(error, 403)) return false;
    deniedSince ??= performance.now();
    if (performance.now() - deniedSince >= client.timing.retryDenied) return false;
    client.warn(`A watch is waiting for a right that it has lost: ${error.message}`);
    return true;
  };

  // The first list fails as any call does, or a caller would wait for ever on an API that never worked.
  await list();
  for (let failures = 0, isResuming = false; ; ) {
    const started = performance.now();
    const timeoutSeconds = Math.round(SHORTEST_REQUEST_SECONDS * (1 + Math.random()));
    try {
      if (resourceVersion === undefined || (isResuming && (await hasGoneBack()))) await list();
      isResuming = true;
      await client.send(
        { ...buildWatchRequest(collection, resourceVersion, timeoutSeconds), accept, signal },
        readEvents,
      );
      // A request that has run its whole time was answered by one server throughout.
      isResuming = performance.now() - started < timeoutSeconds * SECOND;
    } catch (error) {
      signal.throwIfAborted();
      if (cannotResume(error)) resourceVersion = undefined;
      else if (!mayClear(error, client.timing) && !mayRegainRight(error)) throw error;
    } finally {
      onConnection?.(false);
    }
    failures = performance.now() - started < HEALTHY_DURATION ? failures + 1 : 0;
    if (failures > 0) await sleep(getRetryDelay(failures, client.timing), signal);
  }
}

function buildWatchRequest(
  collection: Collection,
  resourceVersion: string | undefined,
  timeoutSeconds: number,
): ApiRequest {
  const path = toCollectionPath(collection, {
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion,
    timeoutSeconds,
  });
  // Urgent, since it would keep a place in the queue for minutes.
  return { method: "GET", path, urgent: true, streaming: true, timeout: (timeoutSeconds + 10) * SECOND };
}
