import type { Cluster } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import { isAutoscaled, wasAutoscaled } from "../plan/change.ts";
import type { Declared } from "../plan/declared.ts";
import type { Leaver } from "../plan/removal.ts";
import type { ApiKind, Catalog } from "../resource/api-kind.ts";
import { keyOf, kindKeyOf, parseKindKey, refOf } from "../resource/identity.ts";
import { numberAt } from "../resource/json.ts";
import { AUTOSCALER, AUTOSCALERS } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";

/** The autoscalers that there will be after a run: those that it declares, and the live ones that it does not prune. */
export class Autoscalers {
  private readonly cluster: Cluster;
  private readonly api: ApiKind | undefined;
  private readonly declared: readonly KubeObject[];
  private readonly pruned: ReadonlySet<string>;
  private readonly lists = new Map<string, Promise<readonly KubeObject[] | undefined>>();

  constructor(cluster: Cluster, catalog: Catalog, declared: readonly Declared[], pruned: readonly Leaver[]) {
    this.cluster = cluster;
    this.api = catalog.find(parseKindKey(AUTOSCALER));
    this.declared = declared.map(({ object }) => object).filter((object) => AUTOSCALERS.includes(kindKeyOf(object)));
    this.pruned = new Set(pruned.map(({ ref }) => keyOf(ref)));
  }

  async scale(live: KubeObject): Promise<boolean> {
    if (numberAt(live, "spec", "replicas") === undefined) return false;
    const found = await this.liveIn(live.metadata.namespace);
    const staying = found?.filter((each) => !this.isPruned(each)) ?? [];
    return isAutoscaled(live, [...this.declared, ...staying]) || (!found && wasAutoscaled(live));
  }

  /** The autoscaler that KEDA makes goes with its ScaledObject. */
  private isPruned(autoscaler: KubeObject): boolean {
    const { namespace, ownerReferences = [] } = autoscaler.metadata;
    const owners = ownerReferences.map(({ apiVersion, kind, name }) => ({
      apiVersion,
      kind,
      metadata: { name, namespace },
    }));
    return [autoscaler, ...owners].some((each) => this.pruned.has(keyOf(refOf(each))));
  }

  private async liveIn(namespace: string | undefined): Promise<readonly KubeObject[] | undefined> {
    const { api } = this;
    if (!api || !namespace) return [];
    const listed =
      this.lists.get(namespace) ?? ifAllowed(this.cluster.list({ api, namespace })).then((found) => found?.items);
    this.lists.set(namespace, listed);
    listed.catch(() => this.lists.delete(namespace));
    return listed;
  }
}
