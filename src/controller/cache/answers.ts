import type { KubeObject } from "../../core/object.ts";
import type { Cluster, Endpoint, WriteOptions } from "../../kube/cluster.ts";

/** A cluster that tells of each object that a read or a write is answered with. A cache needs that to read its own writes. */
export function reportAnswers(cluster: Cluster, onAnswer: (api: Endpoint, object: KubeObject) => void): Cluster {
  const report = <T extends KubeObject | undefined>(api: Endpoint, object: T, options?: WriteOptions): T => {
    if (object && !options?.dryRun && !options?.subresource) onAnswer(api, object);
    return object;
  };
  return {
    ...cluster,
    get: async (address, options) => report(address.api, await cluster.get(address, options)),
    async apply(api, object, options) {
      const applied = await cluster.apply(api, object, options);
      report(api, applied.object, options);
      return applied;
    },
    create: async (api, object, options) => report(api, await cluster.create(api, object, options), options),
    update: async (api, object, options) => report(api, await cluster.update(api, object, options), options),
    patch: async (address, type, patch, options) =>
      report(address.api, await cluster.patch(address, type, patch, options), options),
  };
}
