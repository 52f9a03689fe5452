import type { Cluster, Collection } from "../cluster/cluster.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { ifAllowed } from "./survey.ts";

/** These report on other objects, and hold nothing of their own. */
const isReport = (group: string, kind = ""): boolean =>
  ["Event", "Endpoints"].includes(kind) || group.endsWith("metrics.k8s.io");

function collectionsIn(holder: KubeObject, catalog: Catalog): Collection[] | undefined {
  if (holder.kind !== "Namespace") {
    const api = catalog.find({
      group: textAt(holder, "spec", "group") ?? "",
      kind: textAt(holder, "spec", "names", "kind") ?? "",
    });
    return api && [{ api }];
  }
  if ([...catalog.unavailable.keys()].some((group) => !isReport(group))) return undefined;
  return catalog.kinds
    .filter(
      (api) =>
        api.namespaced && api.verbs.includes("list") && api === catalog.find(api) && !isReport(api.group, api.kind),
    )
    .map((api) => ({ api, namespace: holder.metadata.name }));
}

/** The metadata of all that deleting this Namespace or CRD would delete. Undefined if any of it cannot be read. */
export async function contentsOf(
  holder: KubeObject,
  cluster: Cluster,
  signal?: AbortSignal,
): Promise<KubeObject[] | undefined> {
  const collections = collectionsIn(holder, await cluster.catalog({ refresh: true, signal }));
  if (!collections) return undefined;
  const listings = await Promise.all(
    collections.map((each) => ifAllowed(cluster.list(each, { signal, metadataOnly: true }))),
  );
  return listings.includes(undefined) ? undefined : listings.flatMap((listing) => listing?.items ?? []);
}
