import { groupBy } from "../resource/group.ts";
import { keyOf, type ObjectRef, refTo, splitApiVersion } from "../resource/identity.ts";
import { at, fieldsAt, listAt, textAt } from "../resource/json.ts";
import {
  API_SERVICE,
  BINDINGS,
  CLAIM,
  CRD,
  hasKey,
  isDefaultClass,
  isWorkload,
  podLabelsOf,
  STORAGE_CLASS,
  VOLUME,
} from "../resource/kinds.ts";
import { productOf, type Reference, referencesOf, type Strength } from "../resource/references.ts";
import { selects } from "../resource/selector.ts";
import { compareStages } from "../resource/stage.ts";
import { lookUp, type View } from "../resource/view.ts";
import { definedKind } from "./declared.ts";
import { type Node, waitsForPods } from "./node.ts";
import type { Milestone } from "./plan.ts";

/** What Kubernetes requires of the order of two declared objects. */
export interface Need {
  readonly on: Node;
  readonly verb: string;
  readonly strength: Strength;
  readonly until: Milestone;
  /** Whether the cluster already has what is needed, so that an earlier wave can do without the write. */
  readonly met: boolean;
  /** A namespace or a CRD, which Argo CD too moves up to its first user. */
  readonly structural?: boolean;
}

/** The declared objects, indexed by what they provide. */
export interface Providers {
  /** Those that are, or that make, this object. */
  of(ref: ObjectRef): readonly Node[];
  definitionsOf(kind: string): readonly Node[];
  bindingsOf(account: ObjectRef): readonly Node[];
  ofKind(kind: string): readonly Node[];
  /** The workloads whose pods a declared Service selects. */
  behind(service: Node): readonly Node[];
}

function accountsOf({ declared: { object, ref } }: Node): string[] {
  return listAt(object, "subjects")
    .filter((subject) => textAt(subject, "kind") === "ServiceAccount")
    .map((subject) =>
      keyOf(refTo("ServiceAccount", textAt(subject, "name") ?? "", textAt(subject, "namespace") || ref.namespace)),
    );
}

export function providersOf(nodes: readonly Node[]): Providers {
  const byKey = groupBy(nodes, ({ declared }) => declared.key);
  const byKind = groupBy(nodes, ({ kind }) => kind);
  const ofKind = (kind: string): Node[] => byKind.get(kind) ?? [];
  const byProduct = groupBy(nodes, ({ declared }) => {
    const product = productOf(declared.object);
    return product && keyOf(product);
  });
  const definitions = groupBy(ofKind(CRD), ({ declared }) => definedKind(declared.object));
  const grants = BINDINGS.flatMap(ofKind).flatMap((node) => accountsOf(node).map((account) => ({ node, account })));
  const byAccount = groupBy(grants, ({ account }) => account);
  return {
    of: (ref) => byKey.get(keyOf(ref)) ?? byProduct.get(keyOf(ref)) ?? [],
    definitionsOf: (kind) => definitions.get(kind) ?? [],
    bindingsOf: (account) => (byAccount.get(keyOf(account)) ?? []).map(({ node }) => node),
    ofKind,
    behind: ({ declared: service }) => {
      const matchLabels = fieldsAt(service.object, "spec", "selector");
      const serves = (node: Node): boolean =>
        node.declared.ref.namespace === service.ref.namespace &&
        !node.kind.startsWith("batch/") &&
        isWorkload(node.declared.object) &&
        selects({ matchLabels }, podLabelsOf(node.declared.object));
      return Object.keys(matchLabels).length > 0 ? nodes.filter(serves) : [];
    },
  };
}

/** A hook may run in several phases: the one that counts is the last that is not after `node`, else the first. */
function nearest(candidates: readonly Node[], node: Node): Node[] {
  const others = candidates.filter((candidate) => candidate !== node);
  const chosen = others.findLast(({ stage }) => compareStages(stage, node.stage) <= 0) ?? others[0];
  return chosen ? [chosen] : [];
}

function required(on: Node, verb: string, extras?: Partial<Need>): Need {
  return { on, verb, strength: "required", until: "written", met: on.live !== undefined, ...extras };
}

function structuralNeeds(node: Node, providers: Providers): Need[] {
  const { ref, api, object } = node.declared;
  const { version } = splitApiVersion(object.apiVersion);
  const namespaces = ref.namespace ? providers.of(refTo("Namespace", ref.namespace)) : [];
  const served = { until: "ready", met: api !== undefined } as const;
  return [
    ...nearest(namespaces, node).map((on) => required(on, "is in", { structural: true })),
    ...nearest(providers.definitionsOf(node.kind), node).map((on) =>
      required(on, "is defined by", { ...served, structural: true }),
    ),
    ...nearest(providers.of(refTo(API_SERVICE, `${version}.${ref.group}`)), node).map((on) =>
      required(on, "is served by", served),
    ),
  ];
}

function referenceNeeds(node: Node, reference: Reference, providers: Providers, view: View): Need[] {
  const { to, keys, verb } = reference;
  const live = lookUp(view, to);
  const isLive = typeof live !== "string" && !live.metadata.deletionTimestamp;
  // What has no pods to start cannot be held up by what they would need.
  const isIdle = isWorkload(node.declared.object) && node.kind !== "Pod" && !waitsForPods(node);
  const isBound = node.kind === CLAIM && at(node.live, "status", "phase") === "Bound";
  return nearest(providers.of(to), node).map((on) => {
    const isMade = on.declared.key !== keyOf(to);
    const brings = (key: string): boolean => !isMade && hasKey(on.declared.object, key);
    // A maker that is live is at work whatever its wave.
    const isComing = isMade && on.live !== undefined && productOf(on.live)?.name === to.name;
    const met = isBound || isComing || (isLive && keys.every((key) => hasKey(live, key) || !brings(key)));
    const strength = isIdle ? "optional" : reference.strength;
    return { on, verb: isMade ? `${verb} Secret/${to.name}, made by` : verb, strength, until: "written", met };
  });
}

/** Without these, Kubernetes would not fail: it would provision an empty disk. */
function storageNeeds(node: Node, providers: Providers): Need[] {
  const { object, ref } = node.declared;
  if (node.kind === CLAIM) {
    const isReserved = ({ declared }: Node): boolean =>
      textAt(declared.object, "spec", "claimRef", "name") === ref.name &&
      textAt(declared.object, "spec", "claimRef", "namespace") === ref.namespace;
    const className = at(object, "spec", "storageClassName");
    const fits = ({ declared: { object: volume } }: Node): boolean =>
      !at(object, "spec", "volumeName") &&
      !at(volume, "spec", "claimRef") &&
      (at(volume, "spec", "storageClassName") ?? "") === className;
    const classless = className == null && !at(object, "spec", "volumeName");
    const defaults = classless
      ? providers.ofKind(STORAGE_CLASS).filter(({ declared }) => isDefaultClass(declared.object))
      : [];
    return [
      ...providers
        .ofKind(VOLUME)
        .filter(isReserved)
        .map((on) => required(on, "binds to")),
      ...providers
        .ofKind(VOLUME)
        .filter(fits)
        .map((on) => required(on, "may bind to", { strength: "wanted" })),
      ...defaults.map((on) => required(on, "claims from the default")),
    ].map((need) => ({ ...need, met: need.met || node.live !== undefined }));
  }
  if (node.kind !== "apps/StatefulSet") return [];
  const prefixes = listAt(object, "spec", "volumeClaimTemplates").map(
    (each) => `${textAt(each, "metadata", "name")}-${ref.name}-`,
  );
  const isOwn = ({ declared: { ref: claim } }: Node): boolean =>
    claim.namespace === ref.namespace &&
    prefixes.some((prefix) => claim.name.startsWith(prefix) && /^\d+$/.test(claim.name.slice(prefix.length)));
  return providers
    .ofKind(CLAIM)
    .filter(isOwn)
    .map((on) => required(on, "would otherwise make"));
}

/** A registered API that does not answer breaks discovery and the deletion of namespaces for everyone. */
function backendNeeds(node: Node, references: readonly Reference[], providers: Providers): Need[] {
  if (node.kind !== API_SERVICE) return [];
  const workloads = references.flatMap(({ to }) => providers.of(to)).flatMap((service) => providers.behind(service));
  const met = workloads.some(({ live }) => live);
  const first = workloads.filter(({ stage }) => workloads[0] && compareStages(stage, workloads[0].stage) === 0);
  return first.map((on) => required(on, "is served by", { until: "ready", met }));
}

export function needsOf(node: Node, providers: Providers, view: View): Need[] {
  const references = referencesOf(node.declared.object);
  return [
    ...structuralNeeds(node, providers),
    ...references.flatMap((reference) => referenceNeeds(node, reference, providers, view)),
    ...storageNeeds(node, providers),
    ...backendNeeds(node, references, providers),
  ];
}
