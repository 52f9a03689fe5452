import { groupBy } from "../../core/collections.ts";
import { makeRef, type ObjectRef, splitApiVersion, toKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getText, isEmpty } from "../../core/json.ts";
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
import { type ClusterView, findLive, matchesSelector } from "../../core/view.ts";
import type { DesiredObject } from "../desired/objects.ts";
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

/** The keys of the ServiceAccounts among a binding's subjects. */
export function getBoundAccounts({ object, ref }: DesiredObject): string[] {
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
    getBoundAccounts(node.declared).map((account) => ({ node, account })),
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
      return isEmpty(matchLabels) ? [] : nodes.filter(serves);
    },
  };
}

/** Picks the run of a hook that counts, of its several phases: the last that is not after `node`, else the first. */
function pickNearest(candidates: readonly PlanNode[], node: PlanNode): PlanNode[] {
  const others = candidates.filter((candidate) => candidate !== node);
  const chosen = others.findLast(({ stage }) => compareStages(stage, node.stage) <= 0) ?? others[0];
  return chosen ? [chosen] : [];
}

/** A dependency that is required, and lasts until the object is written, unless `extras` say otherwise. */
export function toDependency(on: PlanNode, verb: string, extras?: Partial<Dependency>): Dependency {
  return { on, verb, strength: "required", until: "written", met: on.live !== undefined, ...extras };
}

function findStructuralDependencies(node: PlanNode, providers: ProviderIndex): Dependency[] {
  const { ref, api, object } = node.declared;
  const { version } = splitApiVersion(object.apiVersion);
  const namespaces = ref.namespace ? providers.find(makeRef("Namespace", ref.namespace)) : [];
  const served = { until: "ready", met: api !== undefined } as const;
  const dependOn = (candidates: readonly PlanNode[], verb: string, extras: Partial<Dependency>): Dependency[] =>
    pickNearest(candidates, node).map((on) => toDependency(on, verb, extras));
  return [
    ...dependOn(namespaces, "is in", { structural: true }),
    ...dependOn(providers.findCrds(node.kind), "is defined by", { ...served, structural: true }),
    ...dependOn(providers.find(makeRef(API_SERVICE, `${version}.${ref.group}`)), "is served by", served),
  ];
}

function findReferenceDependencies(node: PlanNode, reference: Reference, providers: ProviderIndex, view: ClusterView) {
  const { to, keys, verb, strength } = reference;
  const live = findLive(view, to);
  const isLive = live !== undefined && !live.metadata.deletionTimestamp;
  // What has no pods to start cannot be held up by what they would need.
  const isIdle = isWorkload(node.declared.object) && node.kind !== "Pod" && !isWaitingForPods(node);
  const isBound = node.kind === CLAIM && getIn(node.live, "status", "phase") === "Bound";
  return pickNearest(providers.find(to), node).map((on) => {
    const isMade = on.declared.key !== toKey(to);
    const brings = (key: string): boolean => !isMade && hasKey(on.declared.object, key);
    // A maker that is live is at work whatever its wave.
    const isComing = isMade && on.live !== undefined && getProducedSecret(on.live)?.name === to.name;
    const met = isBound || isComing || (isLive && keys.every((key) => hasKey(live, key) || !brings(key)));
    const extras = { strength: isIdle ? "optional" : strength, met } as const;
    return toDependency(on, isMade ? `${verb} Secret/${to.name}, made by` : verb, extras);
  });
}

/** A claim's dependencies on volumes and classes. Without them Kubernetes would not fail, but make an empty disk. */
function findVolumeDependencies({ declared: { object, ref }, live }: PlanNode, providers: ProviderIndex): Dependency[] {
  const [className, volumeName] = [getIn(object, "spec", "storageClassName"), getIn(object, "spec", "volumeName")];
  const isReserved = ({ declared }: PlanNode): boolean =>
    getText(declared.object, "spec", "claimRef", "name") === ref.name &&
    getText(declared.object, "spec", "claimRef", "namespace") === ref.namespace;
  const fits = ({ declared: { object: volume } }: PlanNode): boolean =>
    !volumeName &&
    !getIn(volume, "spec", "claimRef") &&
    (getIn(volume, "spec", "storageClassName") ?? "") === className;
  const volumes = providers.findByKind(VOLUME);
  const classes = className == null && !volumeName ? providers.findByKind(STORAGE_CLASS) : [];
  const defaults = classes.filter(({ declared }) => isDefaultClass(declared.object));
  return [
    ...volumes.filter(isReserved).map((on) => toDependency(on, "binds to")),
    ...volumes.filter(fits).map((on) => toDependency(on, "may bind to", { strength: "wanted" })),
    ...defaults.map((on) => toDependency(on, "claims from the default")),
  ].map((dependency) => ({ ...dependency, met: dependency.met || live !== undefined }));
}

/** A StatefulSet's dependencies on the declared claims that it would make itself, empty, if it came first. */
function findClaimDependencies({ declared: { object, ref } }: PlanNode, providers: ProviderIndex): Dependency[] {
  const templates = getList(object, "spec", "volumeClaimTemplates");
  const prefixes = templates.map((each) => `${getText(each, "metadata", "name")}-${ref.name}-`);
  const isOwn = ({ declared: { ref: claim } }: PlanNode): boolean =>
    claim.namespace === ref.namespace &&
    prefixes.some((prefix) => claim.name.startsWith(prefix) && /^\d+$/.test(claim.name.slice(prefix.length)));
  const claims = providers.findByKind(CLAIM).filter(isOwn);
  return claims.map((on) => toDependency(on, "would otherwise make"));
}

/** An APIService's dependencies on its backend. A silent one breaks discovery and namespace deletion for everyone. */
function findBackendDependencies(references: readonly Reference[], providers: ProviderIndex): Dependency[] {
  const workloads = references.flatMap(({ to }) => providers.find(to)).flatMap(providers.findBackends);
  const met = workloads.some(({ live }) => live);
  const first = workloads.filter(({ stage }) => workloads[0] && compareStages(stage, workloads[0].stage) === 0);
  return first.map((on) => toDependency(on, "is served by", { until: "ready", met }));
}

export function findDependencies(node: PlanNode, providers: ProviderIndex, view: ClusterView): Dependency[] {
  const references = findReferences(node.declared.object);
  return [
    ...findStructuralDependencies(node, providers),
    ...references.flatMap((reference) => findReferenceDependencies(node, reference, providers, view)),
    ...(node.kind === CLAIM ? findVolumeDependencies(node, providers) : []),
    ...(node.kind === "apps/StatefulSet" ? findClaimDependencies(node, providers) : []),
    ...(node.kind === API_SERVICE ? findBackendDependencies(references, providers) : []),
  ];
}
