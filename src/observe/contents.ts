import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster, Collection } from "../cluster/cluster.ts";
import type { ApiKind, Catalog } from "../resource/api-kind.ts";
import type { KubeObject } from "../resource/object.ts";
import { ifAllowed } from "./survey.ts";

/** These report on other objects, and hold nothing of their own. */
const isReport = (group: string, kind = ""): boolean =>
  ["Event", "Endpoints"].includes(kind) || group.endsWith("metrics.k8s.io");

function listKinds(catalog: Catalog): ApiKind[] {
  return catalog.kinds.filter(
    (api) => api.verbs.includes("list") && api === catalog.find(api) && !isReport(api.group, api.kind),
  );
}

function collectionsIn(namespace: string, catalog: Catalog): Collection[] | undefined {
  if ([...catalog.unavailable.keys()].some((group) => !isReport(group))) return undefined;
  return listKinds(catalog)
    .filter(({ namespaced }) => namespaced)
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

/** The metadata of all objects with these labels. For a user who may not list a kind everywhere, those in `namespaces`. */
export async function listLabelled(
  cluster: Cluster,
  labelSelector: string,
  namespaces: readonly string[],
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  const list = async (api: ApiKind, namespace?: string): Promise<readonly KubeObject[] | undefined> => {
    try {
      return (await cluster.list({ api, namespace, labelSelector }, { signal, metadataOnly: true })).items;
    } catch (error) {
      if (hasStatus(error, 403, 404, 405)) return undefined;
      throw error;
    }
  };
  const listKind = async (api: ApiKind): Promise<readonly KubeObject[]> =>
    (await list(api)) ??
    (await Promise.all((api.namespaced ? namespaces : []).map((each) => list(api, each)))).flatMap(
      (items) => items ?? [],
    );
  return (await Promise.all(listKinds(await cluster.catalog({ signal })).map(listKind))).flat();
}
