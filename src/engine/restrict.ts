/** Clusters that refuse some writes before they are sent. */
import { FairleadError } from "../core/errors.ts";
import { formatRef } from "../core/identity.ts";
import { Limiter } from "../core/limiter.ts";
import type { KubeObject } from "../core/object.ts";
import type { Cluster, Endpoint, ObjectAddress, WriteOptions } from "../kube/cluster.ts";
import { ApiError } from "../kube/errors.ts";
import type { SyncTarget } from "./target.ts";

/** One app's calls at a time: a third of a connection, so that an app of ten thousand objects leaves room for others. */
const MAX_CONCURRENT_CALLS = 16;

/**
 * Wraps a cluster so that it refuses the writes that the project forbids. The engine checks what is declared and recorded
 * first, but no path can go round this check, such as that of a kind whose scope shows only once its CRD is there.
 */
export function restrictToProject(cluster: Cluster, forbids: NonNullable<SyncTarget["forbids"]>): Cluster {
  const limit = new Limiter(MAX_CONCURRENT_CALLS);
  const write = async <T>(
    { api: { group, kind }, namespace, name }: ObjectAddress,
    call: () => Promise<T>,
  ): Promise<T> => {
    const ref = { group, kind, namespace, name };
    const isQuestion =
      ["authorization.k8s.io", "authentication.k8s.io"].includes(group) && kind.startsWith("SelfSubject");
    const why = isQuestion ? undefined : forbids(ref);
    if (why) throw new ApiError(403, "Forbidden", `${formatRef(ref)} is not allowed: ${why}`);
    return limit.add(call);
  };
  const at = (api: Endpoint, { metadata: { namespace, name = "" } }: KubeObject): ObjectAddress => ({
    api,
    namespace,
    name,
  });
  return {
    ...cluster,
    get: (address, options) => limit.add(() => cluster.get(address, options)),
    list: (collection, options) => limit.add(() => cluster.list(collection, options)),
    apply: (api, object, options) => write(at(api, object), () => cluster.apply(api, object, options)),
    create: (api, object, options) => write(at(api, object), () => cluster.create(api, object, options)),
    update: (api, object, options) => write(at(api, object), () => cluster.update(api, object, options)),
    patch: (address, type, patch, options) => write(address, () => cluster.patch(address, type, patch, options)),
    delete: (address, options) => write(address, () => cluster.delete(address, options)),
  };
}

/** Wraps a cluster so that no write but a dry run leaves this process, whatever the code above it does. */
export function restrictToDryRuns(cluster: Cluster): Cluster {
  const dryRun = async <T>({ kind }: Endpoint, options: WriteOptions | undefined, call: () => Promise<T>) => {
    if (!options?.dryRun) throw new FairleadError("failed", `A call that only reads has tried to write a ${kind}.`);
    return call();
  };
  return {
    ...cluster,
    apply: (api, object, options) => dryRun(api, options, () => cluster.apply(api, object, options)),
    create: (api, object, options) => dryRun(api, options, () => cluster.create(api, object, options)),
    update: (api, object, options) => dryRun(api, options, () => cluster.update(api, object, options)),
    patch: (address, type, patch, options) =>
      dryRun(address.api, options, () => cluster.patch(address, type, patch, options)),
    delete: (address, options) => dryRun(address.api, options, () => cluster.delete(address, options)),
  };
}
