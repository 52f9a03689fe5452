import { onAbort } from "../../core/abort.ts";
import { APP_LABEL } from "../../core/app.ts";
import { type ApiCatalog, type ApiKind, type ObjectRef, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { SECOND } from "../../core/units.ts";
import { type ChangeListener, IndexedCache, type IndexerHost } from "../../kube/cache/indexed-cache.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR, fetchCapabilities } from "../../kube/discovery.ts";
import type { Capabilities } from "../../source/source.ts";
import { WorkLimiter, WorkPool } from "./work-limiter.ts";

const SWEEP_INTERVAL = 30 * SECOND;

/**
 * One object, as the watch on its kind has it. An object with no app's label is `absent`, and it is `loading` for as
 * long as the watch is behind what has been read of it.
 */
export interface CachedObject {
  read(): KubeObject | "absent" | "loading" | "unreadable";
  stop(): void;
}

/** What all the apps of one cluster share. However many they are, it has one watch for each kind that they declare. */
export class ClusterCache {
  readonly limiter: WorkLimiter;
  readonly cluster: Cluster;
  readonly #host: IndexerHost;
  readonly #caches = new Map<string, IndexedCache>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL);
  readonly #outageListeners = new Set<ChangeListener>();
  #observer: Observer | undefined;
  #capabilities: { readonly at: number; readonly value: Promise<Capabilities> } | undefined;

  /** `isRemote` is false for the cluster that has the Applications, whose outage no status could show. */
  constructor(cluster: Cluster, isRemote: boolean, pool: WorkPool, closed: AbortSignal) {
    this.limiter = new WorkLimiter(pool);
    this.cluster = cluster;
    const setOutage = (outage: string | undefined): void => {
      this.outage = outage;
      for (const listener of this.#outageListeners) listener();
    };
    if (isRemote) cluster.followOutages(setOutage, closed);
    this.#host = {
      cluster,
      signal: closed,
      tick: () => performance.now(),
      onDeleted: () => {},
      getIndexes: ({ metadata }) => ["all", toNamespacedName(metadata)],
    };
    onAbort(closed, () => {
      clearInterval(this.#sweeper);
      this.#observer?.close();
    });
  }

  /** Why the cluster cannot be used, while it does not answer. */
  outage: string | undefined;

  /** Calls `listener` when an outage begins or ends, until the returned function is called. */
  onOutage(listener: ChangeListener): () => void {
    this.#outageListeners.add(listener);
    return () => this.#outageListeners.delete(listener);
  }

  /** Follows an object from `known`, which has just been read. */
  watchObject(api: ApiKind, ref: ObjectRef, known: KubeObject | undefined, onChange: ChangeListener): CachedObject {
    const [knownAt, knownVersion] = [performance.now(), Number(known?.metadata.resourceVersion ?? 0)];
    let hasCaughtUp = false;
    const name = toNamespacedName(ref);
    const wide = this.#getCache(api, undefined);
    const stops = [wide.listen(name, onChange)];
    let narrow: IndexedCache | undefined;
    return {
      read: () => {
        // Rights may be for some namespaces only.
        if (wide.state === "unreadable" && ref.namespace && !narrow) {
          narrow = this.#getCache(api, ref.namespace);
          stops.push(narrow.listen(name, onChange));
        }
        const cache = narrow ?? wide;
        if (cache.state !== "current") return cache.state;
        // A list that was asked for later is newer whatever its version, as after a restore of etcd.
        hasCaughtUp ||= cache.asOf > knownAt || !(cache.resourceVersion < knownVersion);
        return hasCaughtUp ? (cache.read(name)[0] ?? "absent") : "loading";
      },
      stop: () => {
        for (const stop of stops) stop();
      },
    };
  }

  /** For the pods, events and other things behind an object that is not well. */
  getObserver(catalog: ApiCatalog): Observer {
    this.#observer ??= new Observer(this.cluster, catalog);
    this.#observer.catalog = catalog;
    return this.#observer;
  }

  fetchCapabilities(): Promise<Capabilities> {
    const now = performance.now();
    if (!this.#capabilities || now - this.#capabilities.at > DISCOVERY_HOLDS_FOR) {
      this.#capabilities = { at: now, value: fetchCapabilities(this.cluster, { signal: this.#host.signal }) };
    }
    return this.#capabilities.value;
  }

  #getCache(api: ApiKind, namespace: string | undefined): IndexedCache {
    const key = `${toKindKey(api)} ${api.version} ${namespace ?? ""}`;
    const cache = this.#caches.get(key) ?? new IndexedCache(this.#host, { api, namespace, labelSelector: APP_LABEL });
    this.#caches.set(key, cache);
    return cache;
  }

  #sweep(): void {
    this.#observer?.sweep();
    for (const [key, cache] of this.#caches) {
      if (!cache.isIdle) continue;
      cache.close();
      this.#caches.delete(key);
    }
  }
}

/** The cache of each cluster, for as long as some app deploys to it. */
export class ClusterCaches {
  readonly #caches = new RefCounted<ClusterCache, Cluster>();
  readonly #pool = new WorkPool();
  readonly #own: Cluster;

  constructor(own: Cluster) {
    this.#own = own;
  }

  acquire(cluster: Cluster): ClusterCache {
    return this.#caches.acquire(
      cluster,
      (closed) => new ClusterCache(cluster, cluster !== this.#own, this.#pool, closed),
    );
  }

  release({ cluster }: ClusterCache): void {
    this.#caches.release(cluster);
  }
}
