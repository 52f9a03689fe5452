import { onAbort } from "../../core/abort.ts";
import { APP_LABEL } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import type { ApiCatalog } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { SECOND } from "../../core/units.ts";
import type { ChangeListener } from "../../kube/cache/indexed-cache.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR, fetchCapabilities } from "../../kube/discovery.ts";
import { HEAD_LABEL } from "../../record/store.ts";
import type { Capabilities } from "../../source/source.ts";
import { WorkLimiter, WorkPool } from "../runtime/work-limiter.ts";
import { ManagedObjectCache } from "./object-cache.ts";
import { RecordCache } from "./record-cache.ts";

const SWEEP_INTERVAL = 30 * SECOND;

interface ClusterCacheOptions {
  /** False for the cluster that has the Applications, whose outage no status could show. */
  readonly isRemote: boolean;
  readonly pool: WorkPool;
  /** Whether an object is of an app that this replica has. */
  retains(object: KubeObject): boolean;
}

/** What all the apps of one cluster share. */
export class ClusterCache {
  readonly limiter: WorkLimiter;
  readonly cluster: Cluster;
  readonly objects: ManagedObjectCache;
  /** Why the cluster cannot be used, while it does not answer. */
  outage: string | undefined;
  readonly #closed: AbortSignal;
  readonly #outageListeners = new Set<ChangeListener>();
  #observer: Observer | undefined;
  #capabilities: { readonly at: number; readonly value: Promise<Capabilities> } | undefined;

  constructor(cluster: Cluster, { isRemote, pool, retains }: ClusterCacheOptions, closed: AbortSignal) {
    this.limiter = new WorkLimiter(pool);
    this.cluster = cluster;
    this.objects = new ManagedObjectCache(cluster, retains, closed);
    this.#closed = closed;
    const setOutage = (outage: string | undefined): void => {
      this.outage = outage;
      for (const listener of this.#outageListeners) listener();
    };
    if (isRemote) cluster.followOutages(setOutage, closed);
    const sweeper = setInterval(() => {
      this.#observer?.sweep();
      this.objects.sweep();
    }, SWEEP_INTERVAL);
    onAbort(closed, () => {
      clearInterval(sweeper);
      this.#observer?.close();
    });
  }

  /** Calls `listener` when an outage begins or ends, until the returned function is called. */
  onOutage(listener: ChangeListener): () => void {
    this.#outageListeners.add(listener);
    return () => this.#outageListeners.delete(listener);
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
      this.#capabilities = { at: now, value: fetchCapabilities(this.cluster, { signal: this.#closed }) };
    }
    return this.#capabilities.value;
  }
}

/** The records, and the cache of each cluster for as long as some app deploys to it. */
export class ClusterCaches {
  readonly records: RecordCache;
  readonly #caches = new RefCounted<ClusterCache, Cluster>();
  readonly #pool = new WorkPool();
  readonly #own: Cluster;
  readonly #closing = new AbortController();
  /** The names of the apps that this replica has. Only their objects and records are kept whole. */
  readonly #apps = new Map<string, { count: number; destination?: Cluster }>();
  #trimming: NodeJS.Timeout | undefined;

  constructor(own: Cluster) {
    this.#own = own;
    const retains = ({ metadata }: KubeObject) => this.#apps.has(metadata.labels?.[HEAD_LABEL] ?? "");
    this.records = new RecordCache(own, retains, this.#closing.signal);
  }

  /** `app` is the name of the one that deploys there. Two destinations may be one cluster, which is then not kept twice. */
  acquire(cluster: Cluster, app: string): ClusterCache {
    const known = this.#apps.get(app);
    if (known) known.destination = cluster;
    const retains = ({ metadata }: KubeObject): boolean => {
      const owner = this.#apps.get(metadata.labels?.[APP_LABEL] ?? "");
      return owner !== undefined && (owner.destination ?? cluster) === cluster;
    };
    const options = { isRemote: cluster !== this.#own, pool: this.#pool, retains };
    return this.#caches.acquire(cluster, (closed) => new ClusterCache(cluster, options, closed));
  }

  release({ cluster }: ClusterCache): void {
    this.#caches.release(cluster);
  }

  /** Counts an app as this replica's, until the returned function is called. Apps of several namespaces may share a name. */
  addApp(name: string): () => void {
    const app = memoize(this.#apps, name, () => ({ count: 0 }));
    app.count++;
    return () => void (--app.count === 0 && this.#apps.delete(name));
  }

  /** Soon lets go of what belongs to apps that have gone to other replicas. */
  trimSoon(): void {
    this.#trimming ??= setTimeout(() => {
      this.#trimming = undefined;
      for (const cache of [this.records, ...this.#caches.values().map(({ objects }) => objects)]) cache.trim();
    }, SWEEP_INTERVAL).unref();
  }

  close(): void {
    clearTimeout(this.#trimming);
    this.#closing.abort();
  }
}
