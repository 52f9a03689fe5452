/** Which Application has which object, on each side and on each cluster. It has no I/O. */

import { IN_CLUSTER } from "../argo/api/names.ts";
import { groupBy } from "../core/collections.ts";
import { getKindKey, makeRef, type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { CLAIM, CRD, isWorkload } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { getProducedSecret } from "../core/references.ts";
import type { ClusterView } from "../core/view.ts";
import { type DesiredObject, getDefinedKind } from "../plan/desired/objects.ts";
import { indexUsage, type UsageIndex } from "../plan/prune/guards.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import type { MemberPair } from "./fleet.ts";
import type { RandomObject } from "./random.ts";

/** An Application that has been rendered, on each side that has it. */
export interface AppPair {
  readonly member: MemberPair;
  readonly name: string;
  readonly base?: AppSnapshot;
  readonly head?: AppSnapshot;
  /** Whether its sources or the files that they read differ between the sides. */
  readonly hasNewSources: boolean;
  /** Whether the Application itself, its owner, or what its project and the settings allow it differs. */
  readonly hasNewDefinition: boolean;
  /** The objects with a value that its chart draws at random, which is left out of the comparison. */
  readonly random: readonly RandomObject[];
  /** How each text that changes, and is partly random, is shown. */
  readonly maskedTexts: ReadonlyMap<string, string>;
}

export interface Declaration {
  readonly app: AppPair;
  readonly declared: DesiredObject;
}

/** What makes a snapshot's cluster the same as another's. */
export function getClusterKey({ member }: Pick<AppPair, "member">, { resolved, destination }: AppSnapshot): string {
  const server = resolved?.projectContext.target.server ?? destination.cluster;
  return server === IN_CLUSTER ? `${server} ${member.installation}` : server;
}

/** An object as a cluster has it once it is deployed. A claim has then been bound. */
export function toDeployed({ object }: DesiredObject): KubeObject {
  return getKindKey(object) === CLAIM ? { ...object, status: { phase: "Bound" } } : object;
}

/** Gives those of some objects that a namespace or a CRD holds. */
export type ContentIndex = (holder: KubeObject) => readonly ObjectRef[];

export function indexContents(refs: readonly ObjectRef[]): ContentIndex {
  const [byKind, byNamespace] = [groupBy(refs, toKindKey), groupBy(refs, ({ namespace }) => namespace)];
  return (holder) =>
    (getKindKey(holder) === CRD ? byKind.get(getDefinedKind(holder)) : byNamespace.get(holder.metadata.name ?? "")) ??
    [];
}

/** The objects that the known Applications declare for one cluster, on one side. */
export class ClusterObjects {
  readonly all: readonly Declaration[];
  readonly #byKey: ReadonlyMap<string, readonly Declaration[]>;
  readonly #byProduct: ReadonlyMap<string, readonly Declaration[]>;
  #usage: UsageIndex | undefined;
  #contents: ContentIndex | undefined;

  constructor(all: readonly Declaration[]) {
    this.all = all;
    this.#byKey = groupBy(all, ({ declared }) => declared.key);
    this.#byProduct = groupBy(all, ({ declared }) => {
      const product = getProducedSecret(declared.object);
      return product && toKey(product);
    });
  }

  /** The declarations of an object as a plain one. Apps may share the name of a hook. */
  findOwners(ref: ObjectRef): Declaration[] {
    return (this.#byKey.get(toKey(ref)) ?? []).filter(({ declared }) => !declared.placement.hook);
  }

  /** The declarations that are this object, or have an operator make it. */
  findProviders(ref: ObjectRef): readonly Declaration[] {
    return this.#byKey.get(toKey(ref)) ?? this.#byProduct.get(toKey(ref)) ?? [];
  }

  get contents(): ContentIndex {
    this.#contents ??= indexContents(this.all.flatMap(({ declared }) => (declared.placement.hook ? [] : declared.ref)));
    return this.#contents;
  }

  get usage(): UsageIndex {
    const lasting = () => this.all.filter(({ declared }) => !declared.placement.hook && isWorkload(declared.object));
    this.#usage ??= indexUsage(lasting().map(({ declared }) => declared.object));
    return this.#usage;
  }
}

const NOTHING = new ClusterObjects([]);

/** One cluster before and after the merge. */
export interface ClusterChange {
  readonly base: ClusterObjects;
  readonly head: ClusterObjects;
}

function indexSide(
  apps: readonly AppPair[],
  pick: (app: AppPair) => AppSnapshot | undefined,
): Map<string, ClusterObjects> {
  const byCluster = groupBy(apps, (app) => {
    const snapshot = pick(app);
    return snapshot && getClusterKey(app, snapshot);
  });
  const list = (app: AppPair): Declaration[] => (pick(app)?.objects ?? []).map((declared) => ({ app, declared }));
  return new Map(Array.from(byCluster, ([key, some]) => [key, new ClusterObjects(some.flatMap(list))]));
}

/** Gives the cluster of an app's snapshot. */
export type FindCluster = (app: AppPair, snapshot: AppSnapshot) => ClusterChange;

export function indexClusters(apps: readonly AppPair[]): FindCluster {
  const bases = indexSide(apps, ({ base }) => base);
  // An app that cannot be synced keeps what it has.
  const heads = indexSide(apps, ({ base, head }) => (head && !head.objects ? base : head));
  return (app, snapshot) => {
    const key = getClusterKey(app, snapshot);
    return { base: bases.get(key) ?? NOTHING, head: heads.get(key) ?? NOTHING };
  };
}

/** The cluster as the planner will find it: it has what the base declares, and lacks what only the work tree does. */
export function toClusterView({ base, head }: ClusterChange): ClusterView {
  return {
    find({ kind, namespace, name }) {
      if (name === undefined) return undefined;
      const ref = makeRef(kind, name, namespace);
      const [found] = base.findProviders(ref).filter(({ declared }) => declared.key === toKey(ref));
      if (found) return [toDeployed(found.declared)];
      return head.findProviders(ref).length > 0 && base.findProviders(ref).length === 0 ? [] : undefined;
    },
  };
}
