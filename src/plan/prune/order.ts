/** The order of a prune: the last wave first, and earlier where a desired object needs what an old one holds. */

import { groupBy } from "../../core/collections.ts";
import { formatRef, getKindKey, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { type Fields, getFields, getIn, getList, getNumber, getText, getTexts } from "../../core/json.ts";
import {
  API_SERVICE,
  AUTOSCALERS,
  CLAIM,
  CRD,
  findPodTemplatePath,
  isBuiltInGroup,
  VOLUME,
  WEBHOOK_CONFIGURATIONS,
} from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { findReferences } from "../../core/references.ts";
import { type ClusterView, findLive } from "../../core/view.ts";
import type { ResolvedSyncOptions } from "../desired/annotations.ts";
import type { DesiredObject } from "../desired/objects.ts";
import { compareText } from "../order/graph.ts";
import type { LayersAndMoves, StepLayer } from "../order/layers.ts";
import type { Edge, Move, Notice, Step } from "../plan.ts";
import { canBeInUse } from "./guards.ts";

/** An object that the app owns and is to lose, with the wave that it was applied in. */
export interface PruneCandidate {
  readonly ref: ObjectRef;
  readonly wave: number;
}

const RUNS_PODS = /^(Pod|ReplicationController|(apps|batch)\/.*)$/;

/** The order within a wave. Each tier goes before what it needs in order to go, as a finalizer needs its operator. */
const TIERS: readonly ((kind: string, ref: ObjectRef) => boolean)[] = [
  (_, ref) => !isBuiltInGroup(ref.group),
  (kind) => kind === API_SERVICE || WEBHOOK_CONFIGURATIONS.includes(kind),
  (kind) => RUNS_PODS.test(kind),
  (kind) => ![VOLUME, CRD, "Namespace"].includes(kind),
  (kind) => kind !== "Namespace",
  () => true,
];

/** The first tier whose objects hold others, and so go after every wave. */
const HOLDERS = 4;

export function toRemovalId(ref: ObjectRef): string {
  return `remove:${toKey(ref)}`;
}

export type Propagation = "Foreground" | "Background" | "Orphan";

/**
 * Chooses a deletion's propagation policy. By default a custom resource is not held for its dependents: the garbage
 * collector learns of new kinds only every 30 s.
 */
export function choosePropagation(ref: ObjectRef, { PrunePropagationPolicy: asked }: ResolvedSyncOptions): Propagation {
  if (asked === "orphan") return "Orphan";
  const hasPods = RUNS_PODS.test(toKindKey(ref)) && ref.kind !== "Pod";
  return asked === "foreground" || (hasPods && asked !== "background") ? "Foreground" : "Background";
}

/** Lays out the removal of these objects, the last wave first. */
export function layOutRemovals(candidates: readonly PruneCandidate[], phase: "Prune" | "Delete"): StepLayer[] {
  const findLowestWave = (some: readonly PruneCandidate[]): number =>
    some.reduce((least, { wave }) => Math.min(least, wave), Number.POSITIVE_INFINITY);
  const lowest = findLowestWave(candidates);
  const lastWorkload = findLowestWave(candidates.filter(({ ref }) => RUNS_PODS.test(toKindKey(ref))));
  const ranked = candidates
    .map(({ ref, wave }) => {
      const tier = TIERS.findIndex((holds) => holds(toKindKey(ref), ref));
      // A pod may use what a later wave declares, and its guard would then keep that.
      const latest = tier >= HOLDERS ? lowest : canBeInUse(ref) ? lastWorkload : wave;
      return { ref, tier, id: toRemovalId(ref), stage: { phase, wave: Math.min(wave, latest) } };
    })
    .sort((a, b) => b.stage.wave - a.stage.wave || a.tier - b.tier || compareText(a.id, b.id));
  return [...groupBy(ranked, ({ stage, tier }) => `${phase}:${stage.wave}:${tier}`)].map(([id, members]) => ({
    id,
    stage: members[0].stage,
    steps: members.map(({ id: stepId, ref, stage }) => ({ type: "remove", id: stepId, ref, stage, after: [] })),
  }));
}

/** Something that only one object at a time can have. */
interface ExclusiveResource {
  readonly id: string;
  /** How messages name it, as in "the node port 30080". */
  readonly name: string;
  /** The nodes on which a host port is held. */
  readonly nodeSelector?: Fields;
}

export interface Displacement {
  readonly holder: PruneCandidate;
  readonly successor: DesiredObject;
  /** What the successor needs of the holder, as in "the node port 30080". */
  readonly needs: string;
}

const toExclusive = (name: string, scope = ""): ExclusiveResource => ({ id: `${scope}/${name}`, name });

function findServiceExclusives({ spec }: KubeObject): ExclusiveResource[] {
  const ports = [...getList(spec, "ports").map((port) => getIn(port, "nodePort")), getIn(spec, "healthCheckNodePort")];
  const addresses = [getIn(spec, "clusterIP"), ...getList(spec, "clusterIPs"), getIn(spec, "loadBalancerIP")];
  return [
    ...ports.filter(Boolean).map((port) => toExclusive(`the node port ${port}`)),
    ...addresses.filter((each) => each && each !== "None").map((each) => toExclusive(`the address ${each}`)),
  ];
}

/** The routes of an Ingress. The admission webhook of ingress-nginx refuses a second one for a host and path. */
function findIngressExclusives({ spec, metadata }: KubeObject): ExclusiveResource[] {
  const { annotations = {} } = metadata;
  const className = getText(spec, "ingressClassName") ?? annotations["kubernetes.io/ingress.class"];
  if (!className?.includes("nginx") || annotations["nginx.ingress.kubernetes.io/canary"] === "true") return [];
  return getList(spec, "rules").flatMap((rule) =>
    getList(rule, "http", "paths").map((path) =>
      toExclusive(`the route ${getText(rule, "host") ?? "*"}${getText(path, "path") ?? "/"}`, className),
    ),
  );
}

function isSingleWriter(claim: KubeObject | undefined): boolean {
  const modes = getTexts(claim, "spec", "accessModes");
  return modes.length > 0 && modes.every((mode) => mode.startsWith("ReadWriteOnce"));
}

function findPodExclusives(workload: KubeObject, view: ClusterView): ExclusiveResource[] {
  const template = findPodTemplatePath(workload);
  if (!template || workload.apiVersion.startsWith("batch/") || getIn(workload, "spec", "replicas") === 0) return [];
  const pod = getIn(workload, ...template, "spec");
  const ports = getList(pod, "containers").flatMap((container) => getList(container, "ports"));
  const nodeSelector = getFields(pod, "nodeSelector");
  const hostPorts = ports.flatMap((port) => {
    const number = getNumber(port, getIn(pod, "hostNetwork") ? "containerPort" : "hostPort");
    const scope = getText(port, "protocol") ?? "TCP";
    return number ? { ...toExclusive(`the host port ${number}`, scope), nodeSelector } : [];
  });
  const claims = findReferences(workload).filter(({ to }) => to.kind === CLAIM && isSingleWriter(findLive(view, to)));
  return [...hostPorts, ...claims.map(({ to }) => toExclusive(formatRef(to), to.namespace))];
}

const toReplicaControl = ({ kind, name, namespace }: Omit<ObjectRef, "group">): ExclusiveResource => ({
  id: `replicas/${kind}/${namespace}/${name}`,
  name: "control of its replicas",
});

function findHeld(object: KubeObject, view: ClusterView): ExclusiveResource[] {
  const kind = getKindKey(object);
  if (kind === "Service") return findServiceExclusives(object);
  if (kind === "networking.k8s.io/Ingress") return findIngressExclusives(object);
  if (!AUTOSCALERS.includes(kind)) return findPodExclusives(object, view);
  const target = getIn(object, "spec", "scaleTargetRef");
  const scaled = { kind: getText(target, "kind") ?? "Deployment", name: getText(target, "name") ?? "" };
  return [toReplicaControl({ ...scaled, namespace: object.metadata.namespace })];
}

function findNeeded({ object, ref }: DesiredObject, view: ClusterView, autoscaled: ReadonlySet<string>) {
  if (AUTOSCALERS.includes(getKindKey(object))) return [];
  const live = findLive(view, ref);
  // Pods that run beside the holder's already do not need it to go.
  const shared = live && getIn(live, "status", "availableReplicas") ? findHeld(live, view) : [];
  const replicas = getNumber(object, "spec", "replicas") === undefined ? [] : [toReplicaControl(ref)];
  return [
    ...findHeld(object, view).filter(({ id }) => !shared.some((each) => each.id === id)),
    ...replicas.filter(({ id }) => !autoscaled.has(id)),
  ];
}

function canShareNodes(one: Fields = {}, other: Fields = {}): boolean {
  return Object.entries(one).every(([label, value]) => (other[label] ?? value) === value);
}

/**
 * Finds the objects that must be pruned before a declared one can work, as a Service that has been renamed needs the
 * old one's node port. Pruning them at the end, with the rest, would wait for ever.
 */
export function findDisplacements(
  declared: readonly DesiredObject[],
  candidates: readonly PruneCandidate[],
  view: ClusterView,
): Displacement[] {
  const held = candidates.flatMap((holder) => {
    const live = findLive(view, holder.ref);
    return live ? findHeld(live, view).map((resource) => ({ holder, resource })) : [];
  });
  const holders = groupBy(held, ({ resource }) => resource.id);
  if (holders.size === 0) return [];
  const applied = declared.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  const autoscalers = applied.filter(({ object }) => AUTOSCALERS.includes(getKindKey(object)));
  const autoscaled = new Set(autoscalers.flatMap(({ object }) => findHeld(object, view).map(({ id }) => id)));
  return applied.flatMap((successor) => {
    const clashes = findNeeded(successor, view, autoscaled).flatMap((needed) =>
      (holders.get(needed.id) ?? []).filter(({ resource }) =>
        canShareNodes(resource.nodeSelector, needed.nodeSelector),
      ),
    );
    const needs = new Map(clashes.map(({ holder, resource }) => [holder, resource.name]));
    return [...needs].map(([holder, name]) => ({ holder, successor, needs: name }));
  });
}

/** The notice on a holder that is not going to be pruned. */
export function describeDisplacement({ holder, successor: { ref, origin }, needs }: Displacement): Notice {
  const message = `${formatRef(ref)} needs ${needs}, which ${formatRef(holder.ref)} holds. That is no longer declared, and must be pruned first.`;
  return { ref, origin, message };
}

/** Adds a sync's prunes: a holder just before the first object that needs it gone, the rest before PostSync. */
export function insertPrunes(
  layers: readonly StepLayer[],
  candidates: readonly PruneCandidate[],
  displacements: readonly Displacement[],
): LayersAndMoves {
  const bySuccessor = groupBy(displacements, ({ successor }) => successor.key);
  const moves = new Map<string, Move>();
  const withRemovals = (step: Step): Step[] => {
    const { stage } = step;
    const own = bySuccessor.get(step.id) ?? [];
    const removals = own.flatMap(({ holder: { ref, wave }, successor, needs }): Step[] => {
      if (moves.has(toKey(ref))) return [];
      const because = `${formatRef(successor.ref)} needs ${needs}`;
      moves.set(toKey(ref), { ref, from: { phase: "Prune", wave }, to: stage, because });
      return [{ type: "remove", id: toRemovalId(ref), ref, stage, after: step.after }];
    });
    const edges = own.map(({ holder }): Edge => ({ on: toRemovalId(holder.ref), until: "ready", because: "replaces" }));
    return own.length > 0 ? [...removals, { ...step, after: [...step.after, ...edges] }] : [step];
  };
  const extended = layers.map((layer) => ({ ...layer, steps: layer.steps.flatMap(withRemovals) }));
  const rest = candidates.filter(({ ref }) => !moves.has(toKey(ref)));
  const before = extended.filter(({ stage }) => stage.phase !== "PostSync");
  const after = extended.filter(({ stage }) => stage.phase === "PostSync");
  return { layers: [...before, ...layOutRemovals(rest, "Prune"), ...after], moves: [...moves.values()] };
}

/**
 * Moves custom resources that have finalizers ahead of every workload, in their own order, where the app loses a CRD of
 * their group. A finalizer would otherwise wait for ever for an operator of a later wave, which goes earlier.
 */
export function moveBeforeOperators(candidates: readonly PruneCandidate[], view: ClusterView): PruneCandidate[] {
  const groups = candidates.flatMap(({ ref }) => (toKindKey(ref) === CRD ? ref.name.replace(/^[^.]*\./, "") : []));
  const custom = candidates.filter(({ ref }) => !isBuiltInGroup(ref.group) && groups.includes(ref.group));
  const finalized = custom.filter(({ ref }) => findLive(view, ref)?.metadata.finalizers?.length);
  const getWaves = (some: readonly PruneCandidate[]): number[] => [...new Set(some.map(({ wave }) => wave))];
  const workloads = candidates.filter(({ ref }) => ref.group === "apps");
  const shift = Math.max(...getWaves(workloads)) - Math.min(...getWaves(finalized));
  return candidates.map((each) =>
    shift > 0 && finalized.includes(each) ? { ...each, wave: each.wave + shift } : each,
  );
}
