import { memoize } from "../../core/collections.ts";
import type { KubeObject } from "../../core/object.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import type { Cluster, ObjectAddress, ObjectCache } from "../../kube/cluster.ts";
import { SECRETS } from "../../kube/endpoints.ts";
import { HEAD_LABEL } from "../../record/store.ts";
import { reportAnswers } from "./answers.ts";
import { CollectionCache } from "./collection-cache.ts";

/** The heads of the Applications' records, with one watch for each namespace that has Applications. */
export class RecordCache implements ObjectCache {
  /** The cluster to write records through. */
  readonly cluster: Cluster;
  readonly #caches = new Map<string | undefined, CollectionCache>();
  readonly #open: (namespace: string | undefined) => CollectionCache;

  constructor(cluster: Cluster, retains: (head: KubeObject) => boolean, signal: AbortSignal) {
    this.#open = (namespace) =>
      new CollectionCache({
        cluster,
        collection: { api: SECRETS, namespace, labelSelector: HEAD_LABEL },
        retains,
        signal,
      });
    this.cluster = reportAnswers(cluster, ({ kind }, object) => {
      const { namespace, labels } = object.metadata;
      if (kind === SECRETS.kind && labels?.[HEAD_LABEL] !== undefined) this.#caches.get(namespace)?.record(object);
    });
  }

  async find(address: ObjectAddress): Promise<KubeObject | "absent" | undefined> {
    const cache = memoize(this.#caches, address.namespace, () => this.#open(address.namespace));
    await cache.waitUntilLoaded();
    if (!cache.isLive) return undefined;
    const entry = cache.read(toNamespacedName(address));
    return entry ? entry.json && JSON.parse(entry.json) : "absent";
  }

  trim(): void {
    for (const cache of this.#caches.values()) cache.trim();
  }
}
