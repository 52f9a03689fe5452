import { type ApiCatalog, getKindKey, parseKindKey, toKey, toRef } from "../../core/identity.ts";
import { getNumber } from "../../core/json.ts";
import { AUTOSCALER, AUTOSCALERS } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { isAutoscaled, wasAutoscaled } from "../../plan/apply/controller-fields.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { PruneCandidate } from "../../plan/prune/order.ts";

export type AutoscalerCheck = (live: KubeObject) => Promise<boolean>;

/** Goes by the autoscalers after a run: those that it declares, and the live ones that it does not prune. */
export function createAutoscalerCheck(
  cluster: Cluster,
  catalog: ApiCatalog,
  desired: readonly DesiredObject[] = [],
  pruned: readonly PruneCandidate[] = [],
): AutoscalerCheck {
  const api = catalog.find(parseKindKey(AUTOSCALER));
  const declared = desired.map(({ object }) => object).filter((object) => AUTOSCALERS.includes(getKindKey(object)));
  const prunedKeys = new Set(pruned.map(({ ref }) => toKey(ref)));
  const lists = new Map<string, Promise<readonly KubeObject[] | undefined>>();

  // The autoscaler that KEDA makes goes with its ScaledObject.
  const isPruned = (autoscaler: KubeObject): boolean => {
    const { namespace, ownerReferences: owners = [] } = autoscaler.metadata;
    const refs = owners.map(({ apiVersion, kind, name }) => toRef({ apiVersion, kind, metadata: { name, namespace } }));
    return [toRef(autoscaler), ...refs].some((ref) => prunedKeys.has(toKey(ref)));
  };
  const listLive = async (namespace: string | undefined): Promise<readonly KubeObject[] | undefined> => {
    if (!api || !namespace) return [];
    const listed = lists.get(namespace) ?? ignoreForbidden(cluster.list({ api, namespace })).then((all) => all?.items);
    lists.set(namespace, listed);
    listed.catch(() => lists.delete(namespace));
    return listed;
  };
  return async (live) => {
    if (getNumber(live, "spec", "replicas") === undefined) return false;
    const found = await listLive(live.metadata.namespace);
    const staying = found?.filter((each) => !isPruned(each)) ?? [];
    return isAutoscaled(live, [...declared, ...staying]) || (!found && wasAutoscaled(live));
  };
}
