import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { onAbort } from "../../core/abort.ts";
import { APP_LABEL, type App } from "../../core/app.ts";
import type { ApiCatalog } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { SECOND } from "../../core/units.ts";
import type { ChangeListener } from "../../kube/cache/indexed-cache.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR, fetchCapabilities } from "../../kube/discovery.ts";
import { toRecordAddress } from "../../record/parts.ts";
import type { Capabilities } from "../../source/source.ts";
import { WorkLimiter, WorkPool } from "../runtime/work-limiter.ts";
import { ManagedObjectCache } from "./object-cache.ts";
import { RecordCache } from "./record-cache.ts";
import { ShardApps } from "./shard-apps.ts";

const SWEEP_INTERVAL = 30 * SECOND;
/** A trim reads every object, so it is done once for all the apps that leave in this time. */
const TRIM_DELAY = 60 * SECOND;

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
  readonly #apps = new ShardApps();
  readonly #pool = new WorkPool();
  readonly #own: Cluster;
  readonly #closing = new AbortController();
  #trimming: NodeJS.Timeout | undefined;

  constructor(own: Cluster) {
    this.#own = own;
    this.records = new RecordCache(own, this.#apps, this.#closing.signal);
  }

  acquire(cluster: Cluster, { name }: App): ClusterCache {
    this.#apps.setDestination(name, cluster);
    return this.#caches.acquire(cluster, (closed) => {
      const retains = ({ metadata }: KubeObject): boolean => this.#apps.hasIn(metadata.labels?.[APP_LABEL], cluster);
      return new ClusterCache(cluster, { isRemote: cluster !== this.#own, pool: this.#pool, retains }, closed);
    });
  }

  release({ cluster }: ClusterCache): void {
    this.#caches.release(cluster);
  }

  /** Counts an Application as this replica's. */
  add(application: Application): void {
    const app = toApp(application);
    this.#apps.add(app.name);
    // A replica says that it starts an operation before it writes a record.
    if (application.status?.operationState) this.records.markTakenOver(toRecordAddress(app));
  }

  /** Soon lets go of what belongs to an Application that has gone, or has gone to another replica. */
  remove(application: Application): void {
    this.#apps.remove(toApp(application).name);
    this.#trimming ??= setTimeout(async () => {
      this.#trimming = undefined;
      for (const cache of [this.records, ...this.#caches.values().map(({ objects }) => objects)]) await cache.trim();
    }, TRIM_DELAY).unref();
  }

  close(): void {
    clearTimeout(this.#trimming);
    this.#closing.abort();
  }
}
