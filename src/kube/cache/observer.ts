import { onAbort } from "../../core/abort.ts";
import { type ApiCatalog, type ApiKind, makeRef, parseKindKey, toKey, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { type ClusterView, getObjectIndexes, getQueryIndex, type ObjectQuery } from "../../core/view.ts";
import type { Cluster, Collection, ObjectAddress } from "../cluster.ts";
import { type ChangeListener, IndexedCache, type IndexerHost } from "./indexed-cache.ts";
import type { Reflector } from "./reflector.ts";

/** The most watches with selectors for one kind. A few cost nothing in a busy namespace; past this, a wide one wins. */
const MAX_NARROW = 8;
/** Among a kind's caches, the key of the one with no selectors. */
const WIDE = "";

/** What one pure function made of the cluster. */
export interface TrackedRead<T> {
  readonly value: T;
  /** False while something that it asked for is loading. The value then means nothing. */
  readonly complete: boolean;
  /** Why that is still loading, if a try has failed. */
  readonly error?: unknown;
  stop(): void;
}

function toSelectors({ name, about, labelHint, fieldHint }: ObjectQuery): Omit<Collection, "api"> {
  const escaped = name?.replace(/[\\,=]/g, "\\$&");
  const fields = [escaped && `metadata.name=${escaped}`, about && `involvedObject.uid=${about}`, fieldHint];
  return { labelSelector: labelHint || undefined, fieldSelector: fields.filter(Boolean).join(",") || undefined };
}

/** A read-only view of the cluster, kept current. It watches what its readers ask for, and nothing else. */
export class Observer {
  /** Discovery, as last read. */
  catalog: ApiCatalog;

  readonly #host: IndexerHost;
  readonly #closing = new AbortController();
  /** The caches, by their kind and namespace, and then by their selectors. */
  readonly #kinds = new Map<string, Map<string, IndexedCache>>();
  readonly #writes = new Map<string, { object: KubeObject; at: number }>();
  readonly #deleted = new Map<string | undefined, KubeObject>();
  #ticks = 0;

  constructor(cluster: Cluster, catalog: ApiCatalog) {
    this.catalog = catalog;
    this.#host = {
      cluster,
      signal: this.#closing.signal,
      tick: () => ++this.#ticks,
      onDeleted: (last) => this.#deleted.set(last.metadata.uid, last),
      getIndexes: getObjectIndexes,
    };
  }

  /** Runs a pure function on the cluster, and calls `onChange` when any of what it read has changed, until `stop`. */
  read<T>(reader: (view: ClusterView) => T, onChange: ChangeListener): TrackedRead<T> {
    const stops: (() => void)[] = [];
    const loading: Reflector[] = [];
    const find = (query: ObjectQuery): KubeObject[] | undefined => {
      const kind = parseKindKey(query.kind);
      const api = this.catalog.find(kind, query.version);
      if (!api) return this.catalog.unavailable.has(kind.group) ? undefined : [];
      const cache = this.#getCache(query, api);
      stops.push(cache.listen(getQueryIndex(query), onChange));
      if (cache.reflector.state === "loading") loading.push(cache.reflector);
      return cache.reflector.state === "current" ? this.#answer(query, cache) : undefined;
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
    this.#writes.set(toKey(toRef(object)), { object, at: this.#host.tick() });
  }

  /** Reads an object past its watch. If that fails, the watch has the last word. */
  async refresh(address: ObjectAddress, signal: AbortSignal): Promise<void> {
    const live = await this.#host.cluster.get(address, { signal }).catch(() => undefined);
    if (live) this.recordWrite(live);
  }

  /** The last state of an object that a watch saw go. */
  getDeleted(uid: string | undefined): KubeObject | undefined {
    return this.#deleted.get(uid);
  }

  /** The last states of all the objects that a watch saw go. */
  getAllDeleted(): KubeObject[] {
    return [...this.#deleted.values()];
  }

  async refreshCatalog(signal?: AbortSignal): Promise<ApiCatalog> {
    this.catalog = await this.#host.cluster.readCatalog({ refresh: true, signal });
    return this.catalog;
  }

  /** Ends the watches that no reader listens to, and forgets what has gone. For an observer that outlives its readers. */
  sweep(): void {
    this.#deleted.clear();
    for (const [kindKey, caches] of this.#kinds) {
      for (const [key, cache] of caches) {
        if (!cache.isIdle) continue;
        cache.reflector.close();
        caches.delete(key);
      }
      if (caches.size === 0) this.#kinds.delete(kindKey);
    }
  }

  close(): void {
    this.#closing.abort();
  }

  #getCache(query: ObjectQuery, api: ApiKind): IndexedCache {
    const namespace = api.namespaced ? query.namespace : undefined;
    const kindKey = `${query.kind} ${api.version} ${namespace}`;
    const caches = this.#kinds.get(kindKey) ?? new Map<string, IndexedCache>();
    this.#kinds.set(kindKey, caches);
    const selectors = toSelectors(query);
    const key = `${selectors.labelSelector ?? ""}\n${selectors.fieldSelector ?? ""}`;
    const known = caches.get(key);
    if (known) return known;

    const needsWide = key === "\n" || caches.size >= MAX_NARROW;
    if (needsWide && !caches.has(WIDE)) caches.set(WIDE, new IndexedCache(this.#host, { api, namespace }));
    const wide = caches.get(WIDE);
    // A right may cover one name and not the collection.
    if (wide && (wide.reflector.state !== "unreadable" || query.name === undefined)) return wide;
    const cache = new IndexedCache(this.#host, { api, namespace, ...selectors }, query.name);
    caches.set(key, cache);
    return cache;
  }

  #answer(query: ObjectQuery, cache: IndexedCache): KubeObject[] {
    const seen = cache.read(getQueryIndex(query));
    const written = query.name && this.#writes.get(toKey(makeRef(query.kind, query.name, query.namespace)));
    if (!written || cache.reflector.asOf > written.at || this.#deleted.has(written.object.metadata.uid)) return seen;
    const getVersion = (object?: KubeObject): number => Number(object?.metadata.resourceVersion ?? 0);
    return getVersion(seen[0]) >= getVersion(written.object) ? seen : [written.object];
  }
}
