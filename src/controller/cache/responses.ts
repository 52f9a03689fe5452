import type { KubeObject } from "../../core/object.ts";
import type { Cluster, Endpoint, ObjectAddress, WriteOptions } from "../../kube/cluster.ts";

/** Takes what the server says of single objects. A cache needs that to read its own writes. */
export interface ResponseObserver {
  upsert(api: Endpoint, object: KubeObject): void;
  /** Called for an object that was not found, or has been deleted. */
  invalidate(address: ObjectAddress): void;
}

export function observeResponses(cluster: Cluster, observer: ResponseObserver): Cluster {
  const observe = (api: Endpoint, object: KubeObject, options?: WriteOptions): KubeObject => {
    if (!options?.dryRun && !options?.subresource) observer.upsert(api, object);
    return object;
  };
  return {
    ...cluster,
    async get(address, options) {
      const found = await cluster.get(address, options);
      if (!found) observer.invalidate(address);
      return found && observe(address.api, found);
    },
    async apply(api, object, options) {
      const applied = await cluster.apply(api, object, options);
      observe(api, applied.object, options);
      return applied;
    },
    create: async (api, object, options) => observe(api, await cluster.create(api, object, options), options),
    update: async (api, object, options) => observe(api, await cluster.update(api, object, options), options),
    patch: async (address, type, patch, options) =>
      observe(address.api, await cluster.patch(address, type, patch, options), options),
    delete: (address, options) => cluster.delete(address, options).finally(() => observer.invalidate(address)),
  };
}
