/** Reads and writes single objects that no app owns, such as the projects and settings Secrets of a Terraform state. */
import { isSameJson } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, redactError } from "../core/redact.ts";
import type { CallOptions, Cluster, Endpoint } from "../kube/cluster.ts";
import { toObjectAddress } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";

export type { Endpoint } from "../kube/cluster.ts";
export { SECRETS } from "../kube/endpoints.ts";

/** How often a write is tried again. A controller may write the status between a read and a write. */
export const MAX_CONFLICTS = 30;
/** The field manager of what an author declares. */
export const AUTHOR_MANAGER = "fairlead-author";

export interface ObjectChange extends CallOptions {
  readonly api: Endpoint;
  /** Reads the latest version. */
  read(): Promise<KubeObject | undefined>;
  /** What is to be in its place. Undefined deletes it. */
  decide(live: KubeObject | undefined): KubeObject | undefined;
}

export interface ObjectCalls extends Pick<Cluster, "get" | "list"> {
  /** Makes a change on condition that what it read is still the latest, and tries again if it is not. */
  compareAndSwap(change: ObjectChange): Promise<KubeObject | undefined>;
}

async function compareAndSwap(cluster: Cluster, { api, read, decide, signal }: ObjectChange) {
  const options = { signal, fieldManager: AUTHOR_MANAGER };
  for (let conflicts = 0; ; conflicts++) {
    const live = await read();
    const next = decide(live);
    if (isSameJson(live, next)) return live;
    try {
      if (next) return await (live ? cluster.update(api, next, options) : cluster.create(api, next, options));
      const { uid, resourceVersion } = live?.metadata ?? {};
      if (live) await cluster.delete(toObjectAddress(api, live), { signal, uid, resourceVersion });
      return undefined;
    } catch (error) {
      const isOutdated = hasStatus(error, 409) || (live !== undefined && hasStatus(error, 404));
      // An admission policy may quote the object that it refuses.
      if (!isOutdated || conflicts >= MAX_CONFLICTS)
        throw redactError(error, createRedactor([live ?? [], next ?? []].flat()));
    }
  }
}

export function bindObjectCalls(cluster: Cluster): ObjectCalls {
  return {
    get: (address, options) => cluster.get(address, options),
    list: (collection, options) => cluster.list(collection, options),
    compareAndSwap: (change) => compareAndSwap(cluster, change),
  };
}
