import { type ApiCatalog, type ApiKind, getKindKey, parseKindKey, toKey, toRef } from "../../core/identity.ts";
import { getNumber } from "../../core/json.ts";
import { AUTOSCALER, AUTOSCALERS } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { isAutoscaled, wasAutoscaled } from "../../plan/apply/controller-fields.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { PruneCandidate } from "../../plan/prune/order.ts";

/** The autoscalers that there will be after a run: those that it declares, and the live ones that it does not prune. */
export class Autoscalers {
  readonly #cluster: Cluster;
  readonly #api: ApiKind | undefined;
  readonly #declared: readonly KubeObject[];
  readonly #pruned: ReadonlySet<string>;
  readonly #lists = new Map<string, Promise<readonly KubeObject[] | undefined>>();

  constructor(
    cluster: Cluster,
    catalog: ApiCatalog,
    declared: readonly DesiredObject[],
    pruned: readonly PruneCandidate[],
  ) {
    this.#cluster = cluster;
    this.#api = catalog.find(parseKindKey(AUTOSCALER));
    this.#declared = declared.map(({ object }) => object).filter((object) => AUTOSCALERS.includes(getKindKey(object)));
    this.#pruned = new Set(pruned.map(({ ref }) => toKey(ref)));
  }

  async isAutoscaled(live: KubeObject): Promise<boolean> {
    if (getNumber(live, "spec", "replicas") === undefined) return false;
    const found = await this.#listLive(live.metadata.namespace);
    const staying = found?.filter((each) => !this.#isPruned(each)) ?? [];
    return isAutoscaled(live, [...this.#declared, ...staying]) || (!found && wasAutoscaled(live));
  }

  /** The autoscaler that KEDA makes goes with its ScaledObject. */
  #isPruned(autoscaler: KubeObject): boolean {
    const { namespace, ownerReferences = [] } = autoscaler.metadata;
    const owners = ownerReferences.map(({ apiVersion, kind, name }) => ({
      apiVersion,
      kind,
      metadata: { name, namespace },
    }));
    return [autoscaler, ...owners].some((each) => this.#pruned.has(toKey(toRef(each))));
  }

  async #listLive(namespace: string | undefined): Promise<readonly KubeObject[] | undefined> {
    const api = this.#api;
    if (!api || !namespace) return [];
    const listed =
      this.#lists.get(namespace) ??
      ignoreForbidden(this.#cluster.list({ api, namespace })).then((found) => found?.items);
    this.#lists.set(namespace, listed);
    listed.catch(() => this.#lists.delete(namespace));
    return listed;
  }
}
