import type { App } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import type { KubeObject } from "../../core/object.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import type { Cluster, ObjectAddress, ObjectCache } from "../../kube/cluster.ts";
import { SECRETS } from "../../kube/endpoints.ts";
import { toRecordAddress } from "../../record/parts.ts";
import { HEAD_LABEL } from "../../record/store.ts";
import { CollectionCache } from "./collection-cache.ts";
import { observeResponses } from "./responses.ts";
import type { ShardApps } from "./shard-apps.ts";

/** The heads of the Applications' records, with one watch for each namespace that has Applications. */
export class RecordCache implements ObjectCache {
  /** The cluster to write records through. */
  readonly cluster: Cluster;
  readonly #caches = new Map<string | undefined, CollectionCache>();
  readonly #open: (namespace: string | undefined) => CollectionCache;
  /** By `namespace/name`, the records that another replica may have written just before this time. */
  readonly #takenOver = new Map<string, number>();

  constructor(cluster: Cluster, apps: ShardApps, signal: AbortSignal) {
    const retains = ({ metadata }: KubeObject): boolean => apps.has(metadata.labels?.[HEAD_LABEL]);
    this.#open = (namespace) => {
      const collection = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
      return new CollectionCache({ cluster, collection, retains, signal });
    };
    this.cluster = observeResponses(cluster, {
      upsert: ({ kind }, object) => {
        if (kind !== SECRETS.kind || object.metadata.labels?.[HEAD_LABEL] === undefined) return;
        this.#caches.get(object.metadata.namespace)?.upsert(object);
        this.#takenOver.delete(toNamespacedName(object.metadata));
      },
      invalidate: (address) => {
        if (address.api.kind !== SECRETS.kind) return;
        this.#caches.get(address.namespace)?.invalidate(toNamespacedName(address));
        this.#takenOver.delete(toNamespacedName(address));
      },
    });
  }

  /** Has the next read of a record go to the server, unless a later list has it. To miss a sync's end would run its hooks again. */
  markTakenOver(address: ObjectAddress): void {
    if (this.#caches.has(address.namespace)) this.#takenOver.set(toNamespacedName(address), performance.now());
  }

  /** Calls `listener` when an app's record has gone, until the returned function is called. */
  onDeleted(app: App, listener: () => void): () => void {
    const address = toRecordAddress(app);
    const [cache, name] = [this.#getCache(address), toNamespacedName(address)];
    let exists = cache.read(name) !== undefined;
    const follower = {
      onChange: (): void => {
        const existed = exists;
        exists = cache.read(name) !== undefined;
        if (existed && !exists) listener();
      },
    };
    cache.listen(name, follower);
    return () => cache.unlisten(name, follower);
  }

  async find(address: ObjectAddress): Promise<KubeObject | "absent" | undefined> {
    const name = toNamespacedName(address);
    const cache = this.#getCache(address);
    await cache.waitUntilLoaded();
    return (this.#takenOver.get(name) ?? 0) < cache.reflector.asOf ? cache.find(name) : undefined;
  }

  async trim(): Promise<void> {
    for (const cache of this.#caches.values()) await cache.trim();
  }

  #getCache({ namespace }: ObjectAddress): CollectionCache {
    return memoize(this.#caches, namespace, () => this.#open(namespace));
  }
}
