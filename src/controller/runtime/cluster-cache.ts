import { APP_LABEL } from "../../core/app.ts";
import type { ApiCatalog, ApiKind } from "../../core/identity.ts";
import { type ObjectRef, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { type ChangeListener, IndexedCache, type IndexerHost, toNamespacedName } from "../../kube/cache/informer.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { fetchCapabilities } from "../../kube/discovery.ts";
import type { Capabilities } from "../../source/source.ts";
import { PriorityLimiter } from "./priority-limiter.ts";

/** How long what a cluster serves is taken to stay the same. */
export const DISCOVERY_HOLDS_FOR = 10 * SECOND;
const SWEEP_INTERVAL = 30 * SECOND;

/** One object, as the watch on its kind has it. An object with no app's label is `absent`. */
export interface CachedObject {
  read(): KubeObject | "absent" | "loading" | "unreadable";
  stop(): void;
}

/** What all the apps of one cluster share. However many they are, it has one watch for each kind that they declare. */
export class ClusterCache {
  readonly limiter = new PriorityLimiter();
  readonly cluster: Cluster;
  readonly #closing = new AbortController();
  readonly #host: IndexerHost;
  readonly #feeds = new Map<string, IndexedCache>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL);
  #observer: Observer | undefined;
  #capabilities: { readonly at: number; readonly value: Promise<Capabilities> } | undefined;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
    this.#host = {
      cluster,
      signal: this.#closing.signal,
      tick: () => 0,
      onDeleted: () => {},
      getIndexes: ({ metadata }) => ["all", toNamespacedName(metadata)],
    };
  }

  watchObject(api: ApiKind, ref: ObjectRef, onChange: ChangeListener): CachedObject {
    const place = toNamespacedName(ref);
    const wide = this.#getInformer(api, undefined);
    const stops = [wide.listen(place, onChange)];
    let narrow: IndexedCache | undefined;
    return {
      read: () => {
        // Rights may be for some namespaces only.
        if (wide.state === "unreadable" && ref.namespace && !narrow) {
          narrow = this.#getInformer(api, ref.namespace);
          stops.push(narrow.listen(place, onChange));
        }
        const feed = narrow ?? wide;
        return feed.state === "current" ? (feed.read(place)[0] ?? "absent") : feed.state;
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
      this.#capabilities = { at: now, value: fetchCapabilities(this.cluster, { signal: this.#closing.signal }) };
    }
    return this.#capabilities.value;
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#closing.abort();
    this.#observer?.close();
  }

  #getInformer(api: ApiKind, namespace: string | undefined): IndexedCache {
    const key = `${toKindKey(api)} ${api.version} ${namespace ?? ""}`;
    const feed = this.#feeds.get(key) ?? new IndexedCache(this.#host, { api, namespace, labelSelector: APP_LABEL });
    this.#feeds.set(key, feed);
    return feed;
  }

  #sweep(): void {
    this.#observer?.sweep();
    for (const [key, feed] of this.#feeds) {
      if (!feed.isIdle) continue;
      feed.close();
      this.#feeds.delete(key);
    }
  }
}

/** A cluster has a lookout for as long as some app deploys to it. */
export class ClusterCaches {
  readonly #open = new Map<Cluster, { readonly lookout: ClusterCache; holders: number }>();

  acquire(cluster: Cluster): ClusterCache {
    const held = this.#open.get(cluster) ?? { lookout: new ClusterCache(cluster), holders: 0 };
    held.holders++;
    this.#open.set(cluster, held);
    return held.lookout;
  }

  release({ cluster }: ClusterCache): void {
    const held = this.#open.get(cluster);
    if (!held || --held.holders > 0) return;
    held.lookout.close();
    this.#open.delete(cluster);
  }
}
