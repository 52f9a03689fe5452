import type { Cluster, Collection } from "../cluster/cluster.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { KubeObject } from "../resource/object.ts";
import { ifAllowed } from "./survey.ts";

/** These report on other objects, and hold nothing of their own. */
const isReport = (group: string, kind = ""): boolean =>
  ["Event", "Endpoints"].includes(kind) || group.endsWith("metrics.k8s.io");

function collectionsIn(namespace: string, catalog: Catalog): Collection[] | undefined {
  if ([...catalog.unavailable.keys()].some((group) => !isReport(group))) return undefined;
  return catalog.kinds
    .filter(
      (api) =>
        api.namespaced && api.verbs.includes("list") && api === catalog.find(api) && !isReport(api.group, api.kind),
    )
    .map((api) => ({ api, namespace }));
}

/** The metadata of all that deleting this namespace would delete. Undefined if any of it cannot be read. */
export async function contentsOf(
  namespace: string,
  cluster: Cluster,
  signal?: AbortSignal,
): Promise<KubeObject[] | undefined> {
  const collections = collectionsIn(namespace, await cluster.catalog({ refresh: true, signal }));
  if (!collections) return undefined;
  const listings = await Promise.all(
    collections.map((each) => ifAllowed(cluster.list(each, { signal, metadataOnly: true }))),
  );
  return listings.includes(undefined) ? undefined : listings.flatMap((listing) => listing?.items ?? []);
}
