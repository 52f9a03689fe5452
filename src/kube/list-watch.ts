/** Paged lists, and watches that resume after a dropped connection or an expired version. */

import { sleep, withChildAbort } from "../core/abort.ts";
import { toApiVersion } from "../core/identity.ts";
import { getFields, getList, getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import type { Collection, ListCallOptions, ObjectList, WatchEvent } from "./cluster.ts";
import { ApiError, hasStatus, parseStatusError } from "./errors.ts";
import { type HttpResponse, readLines } from "./http/message.ts";
import { toCollectionPath } from "./paths.ts";
import type { ApiRequest, RestClient } from "./rest-client.ts";
import { cannotResume, getRetryDelay, mayClear } from "./retry.ts";

/** Items in a page of a list. Pages are read one after another, so each costs a round trip. */
const PAGE_SIZE = 2000;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

export async function listCollection(
  client: RestClient,
  collection: Collection,
  options: ListCallOptions = {},
  pageSize = PAGE_SIZE,
): Promise<ObjectList> {
  const { signal, metadataOnly } = options;
  const accept = metadataOnly ? METADATA_ONLY : undefined;
  const [apiVersion, kind] = [toApiVersion(collection.api), collection.api.kind];
  const readPage = async (limit?: number, from?: string) => {
    const path = toCollectionPath(collection, { limit, continue: from });
    const { body } = await client.fetchJson({ method: "GET", path, signal, accept });
    const items = (getList(body, "items") as readonly KubeObject[]).map((item) =>
      metadataOnly ? { apiVersion, kind, metadata: item.metadata } : { ...item, apiVersion, kind },
    );
    const resourceVersion = getText(body, "metadata", "resourceVersion") ?? "";
    return { items, resourceVersion, next: getText(body, "metadata", "continue") };
  };

  const first = await readPage(options.limit ?? pageSize);
  const { resourceVersion } = first;
  if (options.limit !== undefined) return { items: first.items, resourceVersion, complete: !first.next };
  const pages = [first];
  try {
    for (let page = first; page.next; pages.push(page)) page = await readPage(pageSize, page.next);
  } catch (error) {
    if (!hasStatus(error, 410)) throw error;
    // The snapshot was compacted between pages. One unpaged read cannot meet that again.
    const whole = await readPage();
    return { items: whole.items, resourceVersion: whole.resourceVersion, complete: true };
  }
  return { items: pages.flatMap(({ items }) => items), resourceVersion, complete: true };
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
      return runReflector(client, collection, deliver, controller.signal);
    });
  } catch (error) {
    if (!signal.aborted && !client.closed.aborted) throw error;
  }
}

async function runReflector(client: RestClient, collection: Collection, deliver: WatchListener, signal: AbortSignal) {
  /** Where to resume. Undefined when only a new list can tell what was missed. */
  let resourceVersion: string | undefined;
  let hasWatched = false;
  let deniedSince: number | undefined;

  const list = async (): Promise<void> => {
    deliver({ type: "listing" });
    const listed = await listCollection(client, collection, { signal });
    resourceVersion = listed.resourceVersion;
    deliver({ type: "listed", items: listed.items, resourceVersion });
  };

  const readEvents = async (response: HttpResponse): Promise<void> => {
    [hasWatched, deniedSince] = [true, undefined];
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
      await client.send({ ...buildWatchRequest(collection, resourceVersion, timeoutSeconds), signal }, readEvents);
      // A request that has run its whole time was answered by one server throughout.
      isResuming = performance.now() - started < timeoutSeconds * SECOND;
    } catch (error) {
      signal.throwIfAborted();
      if (cannotResume(error)) resourceVersion = undefined;
      else if (!mayClear(error, client.timing) && !mayRegainRight(error)) throw error;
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
