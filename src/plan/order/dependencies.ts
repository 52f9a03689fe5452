import { groupBy } from "../../core/collections.ts";
import { makeRef, type ObjectRef, splitApiVersion, toKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getText } from "../../core/json.ts";
import {
  API_SERVICE,
  BINDINGS,
  CLAIM,
  CRD,
  getPodLabels,
  hasKey,
  isDefaultClass,
  isWorkload,
  STORAGE_CLASS,
  VOLUME,
} from "../../core/kinds.ts";
import { findReferences, getProducedSecret, type Reference, type ReferenceStrength } from "../../core/references.ts";
import { compareStages } from "../../core/stage.ts";
import { type ClusterView, findObject, matchesSelector } from "../../core/view.ts";
import { getDefinedKind } from "../desired/objects.ts";
import type { Milestone } from "../plan.ts";
import { isWaitingForPods, type PlanNode } from "./graph.ts";

/** What Kubernetes requires of the order of two declared objects. */
export interface Dependency {
  readonly on: PlanNode;
  readonly verb: string;
  readonly strength: ReferenceStrength;
  readonly until: Milestone;
  /** Whether the cluster already has what is needed, so that an earlier wave can do without the write. */
  readonly met: boolean;
  /** Whether it is on a namespace or a CRD, which Argo CD too moves up to its first user. */
  readonly structural?: boolean;
}

export type DependenciesByNode = ReadonlyMap<PlanNode, readonly Dependency[]>;

/** The declared objects, indexed by what they provide. */
export interface ProviderIndex {
  /** The nodes that are, or that make, this object. */
  find(ref: ObjectRef): readonly PlanNode[];
  findCrds(kind: string): readonly PlanNode[];
  findBindings(account: ObjectRef): readonly PlanNode[];
  findByKind(kind: string): readonly PlanNode[];
  /** The workloads whose pods a declared Service selects. */
  findBackends(service: PlanNode): readonly PlanNode[];
}

function getBoundAccounts({ declared: { object, ref } }: PlanNode): string[] {
  return getList(object, "subjects")
    .filter((subject) => getText(subject, "kind") === "ServiceAccount")
    .map((subject) =>
      toKey(makeRef("ServiceAccount", getText(subject, "name") ?? "", getText(subject, "namespace") || ref.namespace)),
    );
}

export function indexProviders(nodes: readonly PlanNode[]): ProviderIndex {
  const byKey = groupBy(nodes, ({ declared }) => declared.key);
  const byKind = groupBy(nodes, ({ kind }) => kind);
  const ofKind = (kind: string): PlanNode[] => byKind.get(kind) ?? [];
  const byProduct = groupBy(nodes, ({ declared }) => {
    const product = getProducedSecret(declared.object);
    return product && toKey(product);
  });
  const definitions = groupBy(ofKind(CRD), ({ declared }) => getDefinedKind(declared.object));
  const grants = BINDINGS.flatMap(ofKind).flatMap((node) =>
    getBoundAccounts(node).map((account) => ({ node, account })),
  );
  const byAccount = groupBy(grants, ({ account }) => account);
  return {
    find: (ref) => byKey.get(toKey(ref)) ?? byProduct.get(toKey(ref)) ?? [],
    findCrds: (kind) => definitions.get(kind) ?? [],
    findBindings: (account) => (byAccount.get(toKey(account)) ?? []).map(({ node }) => node),
    findByKind: ofKind,
    findBackends: ({ declared: service }) => {
      const matchLabels = getFields(service.object, "spec", "selector");
      const serves = (node: PlanNode): boolean =>
        node.declared.ref.namespace === service.ref.namespace &&
        !node.kind.startsWith("batch/") &&
        isWorkload(node.declared.object) &&
        matchesSelector({ matchLabels }, getPodLabels(node.declared.object));
      return Object.keys(matchLabels).length > 0 ? nodes.filter(serves) : [];
    },
  };
}

/** Picks the run of a hook that counts, of its several phases: the last that is not after `node`, else the first. */
function pickNearest(candidates: readonly PlanNode[], node: PlanNode): PlanNode[] {
  const others = candidates.filter((candidate) => candidate !== node);
  const chosen = others.findLast(({ stage }) => compareStages(stage, node.stage) <= 0) ?? others[0];
  return chosen ? [chosen] : [];
}

function toRequired(on: PlanNode, verb: string, extras?: Partial<Dependency>): Dependency {
  return { on, verb, strength: "required", until: "written", met: on.live !== undefined, ...extras };
}

function findStructuralDependencies(node: PlanNode, providers: ProviderIndex): Dependency[] {
  const { ref, api, object } = node.declared;
  const { version } = splitApiVersion(object.apiVersion);
  const namespaces = ref.namespace ? providers.find(makeRef("Namespace", ref.namespace)) : [];
  const served = { until: "ready", met: api !== undefined } as const;
  return [
    ...pickNearest(namespaces, node).map((on) => toRequired(on, "is in", { structural: true })),
    ...pickNearest(providers.findCrds(node.kind), node).map((on) =>
      toRequired(on, "is defined by", { ...served, structural: true }),
    ),
    ...pickNearest(providers.find(makeRef(API_SERVICE, `${version}.${ref.group}`)), node).map((on) =>
      toRequired(on, "is served by", served),
    ),
  ];
}

function findReferenceDependencies(
  node: PlanNode,
  reference: Reference,
  providers: ProviderIndex,
  view: ClusterView,
): Dependency[] {
  const { to, keys, verb } = reference;
  const live = findObject(view, to);
  const isLive = typeof live !== "string" && !live.metadata.deletionTimestamp;
  // What has no pods to start cannot be held up by what they would need.
  const isIdle = isWorkload(node.declared.object) && node.kind !== "Pod" && !isWaitingForPods(node);
  const isBound = node.kind === CLAIM && getIn(node.live, "status", "phase") === "Bound";
  return pickNearest(providers.find(to), node).map((on) => {
    const isMade = on.declared.key !== toKey(to);
    const brings = (key: string): boolean => !isMade && hasKey(on.declared.object, key);
    // A maker that is live is at work whatever its wave.
    const isComing = isMade && on.live !== undefined && getProducedSecret(on.live)?.name === to.name;
    const met = isBound || isComing || (isLive && keys.every((key) => hasKey(live, key) || !brings(key)));
    const strength = isIdle ? "optional" : reference.strength;
    return { on, verb: isMade ? `${verb} Secret/${to.name}, made by` : verb, strength, until: "written", met };
  });
}

/** The dependencies on volumes, classes and claims. Without them Kubernetes would not fail, but make an empty disk. */
function findStorageDependencies(node: PlanNode, providers: ProviderIndex): Dependency[] {
  const { object, ref } = node.declared;
  if (node.kind === CLAIM) {
    const isReserved = ({ declared }: PlanNode): boolean =>
      getText(declared.object, "spec", "claimRef", "name") === ref.name &&
      getText(declared.object, "spec", "claimRef", "namespace") === ref.namespace;
    const className = getIn(object, "spec", "storageClassName");
    const fits = ({ declared: { object: volume } }: PlanNode): boolean =>
      !getIn(object, "spec", "volumeName") &&
      !getIn(volume, "spec", "claimRef") &&
      (getIn(volume, "spec", "storageClassName") ?? "") === className;
    const classless = className == null && !getIn(object, "spec", "volumeName");
    const defaults = classless
      ? providers.findByKind(STORAGE_CLASS).filter(({ declared }) => isDefaultClass(declared.object))
      : [];
    return [
      ...providers
        .findByKind(VOLUME)
        .filter(isReserved)
        .map((on) => toRequired(on, "binds to")),
      ...providers
        .findByKind(VOLUME)
        .filter(fits)
        .map((on) => toRequired(on, "may bind to", { strength: "wanted" })),
      ...defaults.map((on) => toRequired(on, "claims from the default")),
    ].map((dependency) => ({ ...dependency, met: dependency.met || node.live !== undefined }));
  }
  if (node.kind !== "apps/StatefulSet") return [];
  const prefixes = getList(object, "spec", "volumeClaimTemplates").map(
    (each) => `${getText(each, "metadata", "name")}-${ref.name}-`,
  );
  const isOwn = ({ declared: { ref: claim } }: PlanNode): boolean =>
    claim.namespace === ref.namespace &&
    prefixes.some((prefix) => claim.name.startsWith(prefix) && /^\d+$/.test(claim.name.slice(prefix.length)));
  return providers
    .findByKind(CLAIM)
    .filter(isOwn)
    .map((on) => toRequired(on, "would otherwise make"));
}

/** An APIService's dependencies on its backend. A silent one breaks discovery and namespace deletion for everyone. */
function findBackendDependencies(
  node: PlanNode,
  references: readonly Reference[],
  providers: ProviderIndex,
): Dependency[] {
  if (node.kind !== API_SERVICE) return [];
  const workloads = references
    .flatMap(({ to }) => providers.find(to))
    .flatMap((service) => providers.findBackends(service));
  const met = workloads.some(({ live }) => live);
  const first = workloads.filter(({ stage }) => workloads[0] && compareStages(stage, workloads[0].stage) === 0);
  return first.map((on) => toRequired(on, "is served by", { until: "ready", met }));
}

export function findDependencies(node: PlanNode, providers: ProviderIndex, view: ClusterView): Dependency[] {
  const references = findReferences(node.declared.object);
  return [
    ...findStructuralDependencies(node, providers),
    ...references.flatMap((reference) => findReferenceDependencies(node, reference, providers, view)),
    ...findStorageDependencies(node, providers),
    ...findBackendDependencies(node, references, providers),
  ];
}
