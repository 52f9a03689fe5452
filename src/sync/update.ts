import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster, WriteOptions } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import { updateFor } from "../plan/change.ts";
import type { Declared } from "../plan/declared.ts";
import type { Leaver } from "../plan/removal.ts";
import type { ApiKind, Catalog } from "../resource/api-kind.ts";
import { keyOf, kindKeyOf, parseKindKey, refOf } from "../resource/identity.ts";
import { numberAt, textAt } from "../resource/json.ts";
import { AUTOSCALER } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";

/** A busy Lease can change between the read and the write more than once. */
const MAX_CONFLICTS = 8;

function scales(autoscaler: KubeObject, { kind, metadata }: KubeObject): boolean {
  return (
    autoscaler.metadata.namespace === metadata.namespace &&
    textAt(autoscaler, "spec", "scaleTargetRef", "name") === metadata.name &&
    (textAt(autoscaler, "spec", "scaleTargetRef", "kind") ?? "Deployment") === kind
  );
}

/** Applies objects, for real or as a dry run, and leaves alone the fields that belong to a controller. */
export class Updater {
  private readonly cluster: Cluster;
  private readonly autoscalerApi: ApiKind | undefined;
  private readonly declaredAutoscalers: readonly KubeObject[];
  private readonly pruned: ReadonlySet<string>;
  private readonly autoscaled = new Set<string | undefined>();
  private readonly liveAutoscalers = new Map<string | undefined, Promise<readonly KubeObject[]>>();

  constructor(cluster: Cluster, catalog: Catalog, declared: readonly Declared[], pruned: readonly Leaver[]) {
    this.pruned = new Set(pruned.map(({ ref }) => keyOf(ref)));
    this.cluster = cluster;
    this.autoscalerApi = catalog.find(parseKindKey(AUTOSCALER));
    this.declaredAutoscalers = declared
      .map(({ object }) => object)
      .filter((object) => [AUTOSCALER, "keda.sh/ScaledObject"].includes(kindKeyOf(object)));
  }

  /** `over` is the live object as last read. The result's `before` is the one that the apply was based on. */
  async apply(
    api: ApiKind,
    object: KubeObject,
    over: KubeObject | undefined,
    options: WriteOptions,
  ): Promise<{ object: KubeObject; created: boolean; before?: KubeObject }> {
    const { signal } = options;
    for (let before = over, conflicts = 0; ; conflicts++) {
      const body = before ? updateFor(object, before, await this.isAutoscaled(before)) : object;
      try {
        return { ...(await this.cluster.apply(api, body, options)), before };
      } catch (error) {
        if (!body.metadata.resourceVersion || !hasStatus(error, 409) || conflicts >= MAX_CONFLICTS) throw error;
        const { namespace, name = "" } = object.metadata;
        before = await this.cluster.get({ api, namespace, name }, { signal });
      }
    }
  }

  /** Whether an apply has left this object's replicas to an autoscaler. */
  cededReplicas(live: KubeObject): boolean {
    return this.autoscaled.has(live.metadata.uid);
  }

  private async isAutoscaled(live: KubeObject): Promise<boolean> {
    const replicas = numberAt(live, "spec", "replicas");
    if (replicas === undefined) return false;
    const staying = (await this.autoscalersIn(live.metadata.namespace)).filter(
      (each) => !this.pruned.has(keyOf(refOf(each))),
    );
    const all = [...this.declaredAutoscalers, ...staying];
    // At zero a plain autoscaler is switched off, and only KEDA's would ever start the pods again.
    const wakes = (each: KubeObject): boolean =>
      [each, ...(each.metadata.ownerReferences ?? [])].some(({ kind }) => kind === "ScaledObject");
    const isScaled = all.some((each) => scales(each, live) && (replicas > 0 || wakes(each)));
    if (isScaled) this.autoscaled.add(live.metadata.uid);
    return isScaled;
  }

  private autoscalersIn(namespace: string | undefined): Promise<readonly KubeObject[]> {
    const api = this.autoscalerApi;
    if (!api || !namespace) return Promise.resolve([]);
    const listed =
      this.liveAutoscalers.get(namespace) ??
      ifAllowed(this.cluster.list({ api, namespace })).then((found) => found?.items ?? []);
    this.liveAutoscalers.set(namespace, listed);
    listed.catch(() => this.liveAutoscalers.delete(namespace));
    return listed;
  }
}
