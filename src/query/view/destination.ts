/** Reads an Application's destination for a page, and no further than its project reaches. */
import type { KubeObject } from "../../core/object.ts";
import type { Cluster, WatchEvent } from "../../kube/cluster.ts";
import { ApiError } from "../../kube/errors.ts";
import type { Destination } from "../why/explanation.ts";
import type { QueryScope } from "./live-query.ts";

/**
 * The destination's cluster on the shared watches, with the namespaces that the project rules out closed. A chain of causes
 * goes wherever an Event's text points, and a tenant can write an Event.
 */
export function watchDestination({ cluster: whole, allowsNamespace }: Destination, scope: QueryScope): Cluster {
  const cluster = scope.watch(whole);
  if (!allowsNamespace) return cluster;
  const isOpen = ({ metadata: { namespace } }: KubeObject): boolean => !namespace || allowsNamespace(namespace);
  const guard = async <T>(namespace: string | undefined, read: () => Promise<T>): Promise<T> => {
    if (namespace && !allowsNamespace(namespace))
      throw new ApiError(403, "Forbidden", `Its project does not allow the namespace ${namespace}.`);
    return read();
  };
  return {
    ...cluster,
    get: (address, options) => guard(address.namespace, () => cluster.get(address, options)),
    async list(collection, options) {
      const listed = await guard(collection.namespace, () => cluster.list(collection, options));
      return { ...listed, items: listed.items.filter(isOpen) };
    },
    watch(collection, listener, signal, options) {
      const pass = (event: WatchEvent): void => {
        if (event.type === "listed") listener({ ...event, items: event.items.filter(isOpen) });
        else if (event.type === "listing" || isOpen(event.object)) listener(event);
      };
      return guard(collection.namespace, () => cluster.watch(collection, pass, signal, options));
    },
    readLogs: (namespace, ...rest) => guard(namespace, () => cluster.readLogs(namespace, ...rest)),
    streamLogs: (namespace, ...rest) => guard(namespace, () => cluster.streamLogs(namespace, ...rest)),
  };
}
