import { apiVersionOf } from "../resource/identity.ts";
import { listAt, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { hasStatus } from "./api-error.ts";
import type { Caller } from "./caller.ts";
import type { Collection, Listing, ListOptions } from "./cluster.ts";
import { collectionPath } from "./paths.ts";

/** Pages are read one after another, so each costs a round trip. */
const PAGE_SIZE = 2000;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

export async function list(
  caller: Caller,
  collection: Collection,
  options: ListOptions = {},
  pageSize = PAGE_SIZE,
): Promise<Listing> {
  const first = await readPage(caller, collection, options, options.limit ?? pageSize);
  const { resourceVersion } = first;
  if (options.limit !== undefined) return { items: first.items, resourceVersion, complete: !first.next };
  const pages = [first];
  try {
    for (let page = first; page.next; pages.push(page)) {
      page = await readPage(caller, collection, options, pageSize, page.next);
    }
  } catch (error) {
    if (!hasStatus(error, 410)) throw error;
    // The snapshot was compacted between pages. One unpaged read cannot meet that again.
    const whole = await readPage(caller, collection, options);
    return { items: whole.items, resourceVersion: whole.resourceVersion, complete: true };
  }
  return { items: pages.flatMap(({ items }) => items), resourceVersion, complete: true };
}

async function readPage(caller: Caller, collection: Collection, options: ListOptions, limit?: number, from?: string) {
  const { signal, metadataOnly } = options;
  const path = collectionPath(collection, { limit, continue: from });
  const { body } = await caller.json({ method: "GET", path, signal, accept: metadataOnly ? METADATA_ONLY : undefined });
  const apiVersion = apiVersionOf(collection.api);
  const { kind } = collection.api;
  const items = (listAt(body, "items") as readonly KubeObject[]).map((item): KubeObject => {
    return metadataOnly ? { apiVersion, kind, metadata: item.metadata } : { ...item, apiVersion, kind };
  });
  const resourceVersion = textAt(body, "metadata", "resourceVersion") ?? "";
  return { items, resourceVersion, next: textAt(body, "metadata", "continue") };
}
