import { onAbort } from "../../core/abort.ts";
import type { ApiCatalog, ApiKind } from "../../core/identity.ts";
import { makeRef, parseKindKey, toKey, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { type ClusterView, getObjectIndexes, getQueryIndex, type ObjectQuery } from "../../core/view.ts";
import type { Cluster, ObjectAddress } from "../cluster.ts";
import { type ChangeListener, IndexedCache, type IndexerHost } from "./indexed-cache.ts";

/** A few narrow watches cost nothing in a busy namespace. Past this many of a kind, one wide watch costs less. */
const MAX_NARROW = 8;

/** The feeds of one kind in one namespace. */
interface KindCaches {
  readonly narrow: Map<string, IndexedCache>;
  wide?: IndexedCache;
}

/** What one pure function made of the cluster. It is told when any of what it read has changed. */
export interface TrackedRead<T> {
  readonly value: T;
  /** False while something that it asked for is loading. The value then means nothing. */
  readonly complete: boolean;
  /** Why that is still loading, if a try has failed. */
  readonly error?: unknown;
  stop(): void;
}

function toSelectors({ name, about, labelHint, fieldHint }: ObjectQuery): {
  labelSelector?: string;
  fieldSelector?: string;
} {
  const escaped = name?.replace(/[\\,=]/g, "\\$&");
  const fields = [escaped && `metadata.name=${escaped}`, about && `involvedObject.uid=${about}`, fieldHint];
  return { labelSelector: labelHint || undefined, fieldSelector: fields.filter(Boolean).join(",") || undefined };
}

/** Read-only. It watches what its readers ask for, and nothing else. */
export class Observer {
  /** Discovery, as last read. */
  catalog: ApiCatalog;

  readonly #host: IndexerHost;
  readonly #closing = new AbortController();
  readonly #shelves = new Map<string, KindCaches>();
  readonly #answers = new Map<string, { object: KubeObject; at: number }>();
  readonly #departed = new Map<string | undefined, KubeObject>();
  #ticks = 0;

  constructor(cluster: Cluster, catalog: ApiCatalog) {
    this.catalog = catalog;
    this.#host = {
      cluster,
      signal: this.#closing.signal,
      tick: () => ++this.#ticks,
      onDeleted: (last) => this.#departed.set(last.metadata.uid, last),
      getIndexes: getObjectIndexes,
    };
  }

  read<T>(reader: (view: ClusterView) => T, onChange: ChangeListener): TrackedRead<T> {
    const stops: (() => void)[] = [];
    const loading: IndexedCache[] = [];
    const find = (query: ObjectQuery): KubeObject[] | undefined => {
      const kind = parseKindKey(query.kind);
      const api = this.catalog.find(kind, query.version);
      if (!api) return this.catalog.unavailable.has(kind.group) ? undefined : [];
      const feed = this.#feedFor(query, api);
      stops.push(feed.listen(getQueryIndex(query), onChange));
      if (feed.state === "loading") loading.push(feed);
      return feed.state === "current" ? this.#answer(query, feed) : undefined;
    };
    const value = reader({ find });
    const stop = (): void => {
      for (const each of stops) each();
    };
    return { value, complete: loading.length === 0, error: loading.find(({ error }) => error)?.error, stop };
  }

  /** The first value other than undefined that `reader` gives with all that it asks for loaded. */
  async waitFor<T>(reader: (view: ClusterView) => T | undefined, signal?: AbortSignal): Promise<T> {
    for (;;) {
      signal?.throwIfAborted();
      let wake: ChangeListener = () => undefined;
      const changed = new Promise<void>((resolve) => {
        wake = () => setImmediate(resolve);
      });
      const { value, complete, error, stop } = this.read(reader, wake);
      const unlink = onAbort(signal, wake);
      try {
        if (complete && value !== undefined) return value;
        if (error) throw error;
        await changed;
      } finally {
        stop();
        unlink();
      }
    }
  }

  /** Takes in what the server has just answered, so that no reader sees an older state while a watch catches up. */
  recordWrite(object: KubeObject): void {
    this.#answers.set(toKey(toRef(object)), { object, at: this.#host.tick() });
  }

  /** Reads an object past its watch. If that fails, the watch has the last word. */
  async refresh(address: ObjectAddress, signal: AbortSignal): Promise<void> {
    const live = await this.#host.cluster.get(address, { signal }).catch(() => undefined);
    if (live) this.recordWrite(live);
  }

  /** The last state of an object that a watch saw go. */
  getDeleted(uid: string | undefined): KubeObject | undefined {
    return this.#departed.get(uid);
  }

  /** The last states of all the objects that a watch saw go. */
  getAllDeleted(): KubeObject[] {
    return [...this.#departed.values()];
  }

  async refreshCatalog(signal?: AbortSignal): Promise<ApiCatalog> {
    this.catalog = await this.#host.cluster.readCatalog({ refresh: true, signal });
    return this.catalog;
  }

  /** For an observer that outlives its readers: ends the watches that none listens to, and forgets what has gone. */
  sweep(): void {
    this.#departed.clear();
    for (const [shelfKey, shelf] of this.#shelves) {
      for (const [key, feed] of shelf.narrow) {
        if (!feed.isIdle) continue;
        feed.close();
        shelf.narrow.delete(key);
      }
      if (shelf.wide?.isIdle) {
        shelf.wide.close();
        shelf.wide = undefined;
      }
      if (!shelf.wide && shelf.narrow.size === 0) this.#shelves.delete(shelfKey);
    }
  }

  close(): void {
    this.#closing.abort();
  }

  #feedFor(query: ObjectQuery, api: ApiKind): IndexedCache {
    const namespace = api.namespaced ? query.namespace : undefined;
    const shelfKey = `${query.kind} ${api.version} ${namespace}`;
    const shelf: KindCaches = this.#shelves.get(shelfKey) ?? { narrow: new Map() };
    this.#shelves.set(shelfKey, shelf);
    const selectors = toSelectors(query);
    const key = `${selectors.labelSelector ?? ""}\n${selectors.fieldSelector ?? ""}`;
    const known = shelf.narrow.get(key);
    if (known) return known;

    if (key === "\n" || shelf.narrow.size >= MAX_NARROW)
      shelf.wide ??= new IndexedCache(this.#host, { api, namespace });
    // A right may cover one name and not the collection.
    if (shelf.wide && (shelf.wide.state !== "unreadable" || query.name === undefined)) return shelf.wide;
    const feed = new IndexedCache(this.#host, { api, namespace, ...selectors }, query.name);
    shelf.narrow.set(key, feed);
    return feed;
  }

  #answer(query: ObjectQuery, feed: IndexedCache): KubeObject[] {
    const seen = feed.read(getQueryIndex(query));
    const learnt = query.name && this.#answers.get(toKey(makeRef(query.kind, query.name, query.namespace)));
    if (!learnt || feed.asOf > learnt.at || this.#departed.has(learnt.object.metadata.uid)) return seen;
    const versionOf = (object?: KubeObject): number => Number(object?.metadata.resourceVersion ?? 0);
    return versionOf(seen[0]) >= versionOf(learnt.object) ? seen : [learnt.object];
  }
}
