/**
 * Finds the objects that must be pruned before a declared one can work, as a Service that has been renamed needs the old
 * one's node port. Pruning them at the end, with the rest, would wait for ever.
 */
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf, kindKeyOf, type ObjectRef } from "../resource/identity.ts";
import { at, type Fields, fieldsAt, listAt, numberAt, textAt, textsAt } from "../resource/json.ts";
import { AUTOSCALERS, CLAIM, podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { referencesOf } from "../resource/references.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import type { Layer } from "./layers.ts";
import type { Move, Notice, Step } from "./plan.ts";
import { type Leaver, removalId } from "./removal.ts";

/** Something that only one object at a time can have. */
interface ExclusiveResource {
  readonly id: string;
  /** As in "the node port 30080". */
  readonly name: string;
  /** For a host port: the nodes on which it is held. */
  readonly nodeSelector?: Fields;
}

export interface Displacement {
  readonly holder: Leaver;
  readonly successor: Declared;
  /** What the successor needs of the holder, as in "the node port 30080". */
  readonly needs: string;
}

const exclusive = (name: string, scope = ""): ExclusiveResource => ({ id: `${scope}/${name}`, name });

function listServiceExclusives({ spec }: KubeObject): ExclusiveResource[] {
  const ports = [...listAt(spec, "ports").map((port) => at(port, "nodePort")), at(spec, "healthCheckNodePort")];
  const addresses = [at(spec, "clusterIP"), ...listAt(spec, "clusterIPs"), at(spec, "loadBalancerIP")];
  return [
    ...ports.filter(Boolean).map((port) => exclusive(`the node port ${port}`)),
    ...addresses.filter((each) => each && each !== "None").map((each) => exclusive(`the address ${each}`)),
  ];
}

/** The admission webhook of ingress-nginx refuses a second Ingress for a host and path. */
function listIngressExclusives({ spec, metadata }: KubeObject): ExclusiveResource[] {
  const { annotations = {} } = metadata;
  const className = textAt(spec, "ingressClassName") ?? annotations["kubernetes.io/ingress.class"];
  if (!className?.includes("nginx") || annotations["nginx.ingress.kubernetes.io/canary"] === "true") return [];
  return listAt(spec, "rules").flatMap((rule) =>
    listAt(rule, "http", "paths").map((path) =>
      exclusive(`the route ${textAt(rule, "host") ?? "*"}${textAt(path, "path") ?? "/"}`, className),
    ),
  );
}

function isSingleWriter(claim: KubeObject | string): boolean {
  const modes = textsAt(claim, "spec", "accessModes");
  return modes.length > 0 && modes.every((mode) => mode.startsWith("ReadWriteOnce"));
}

function listPodExclusives(workload: KubeObject, view: View): ExclusiveResource[] {
  const template = podTemplatePath(workload);
  if (!template || workload.apiVersion.startsWith("batch/") || at(workload, "spec", "replicas") === 0) return [];
  const pod = at(workload, ...template, "spec");
  const ports = listAt(pod, "containers").flatMap((container) => listAt(container, "ports"));
  const hostPorts = ports.flatMap((port) => {
    const number = numberAt(port, at(pod, "hostNetwork") ? "containerPort" : "hostPort");
    return number
      ? {
          ...exclusive(`the host port ${number}`, textAt(port, "protocol") ?? "TCP"),
          nodeSelector: fieldsAt(pod, "nodeSelector"),
        }
      : [];
  });
  const claims = referencesOf(workload).filter(({ to }) => to.kind === CLAIM && isSingleWriter(lookUp(view, to)));
  return [...hostPorts, ...claims.map(({ to }) => exclusive(formatRef(to), to.namespace))];
}

const replicasOf = ({ kind, name, namespace }: Omit<ObjectRef, "group">): ExclusiveResource => ({
  id: `replicas/${kind}/${namespace}/${name}`,
  name: "control of its replicas",
});

function listHeld(object: KubeObject, view: View): ExclusiveResource[] {
  const kind = kindKeyOf(object);
  if (kind === "Service") return listServiceExclusives(object);
  if (kind === "networking.k8s.io/Ingress") return listIngressExclusives(object);
  if (!AUTOSCALERS.includes(kind)) return listPodExclusives(object, view);
  const target = at(object, "spec", "scaleTargetRef");
  const { namespace } = object.metadata;
  return [replicasOf({ kind: textAt(target, "kind") ?? "Deployment", name: textAt(target, "name") ?? "", namespace })];
}

function listNeeded({ object, ref }: Declared, view: View, autoscaled: ReadonlySet<string>): ExclusiveResource[] {
  if (AUTOSCALERS.includes(kindKeyOf(object))) return [];
  const live = lookUp(view, ref);
  // Pods that run beside the holder's already do not need it to go.
  const shared = typeof live !== "string" && at(live, "status", "availableReplicas") ? listHeld(live, view) : [];
  const replicas = numberAt(object, "spec", "replicas") === undefined ? [] : [replicasOf(ref)];
  return [
    ...listHeld(object, view).filter(({ id }) => !shared.some((each) => each.id === id)),
    ...replicas.filter(({ id }) => !autoscaled.has(id)),
  ];
}

function mayShareNodes(
  { nodeSelector: one = {} }: ExclusiveResource,
  { nodeSelector: other = {} }: ExclusiveResource,
): boolean {
  return Object.entries(one).every(([label, value]) => (other[label] ?? value) === value);
}

export function findDisplacements(
  declared: readonly Declared[],
  leavers: readonly Leaver[],
  view: View,
): Displacement[] {
  const held = leavers.flatMap((holder) => {
    const live = lookUp(view, holder.ref);
    return typeof live === "string" ? [] : listHeld(live, view).map((resource) => ({ holder, resource }));
  });
  const holders = groupBy(held, ({ resource }) => resource.id);
  if (holders.size === 0) return [];
  const applied = declared.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  const autoscalers = applied.filter(({ object }) => AUTOSCALERS.includes(kindKeyOf(object)));
  const autoscaled = new Set(autoscalers.flatMap(({ object }) => listHeld(object, view).map(({ id }) => id)));
  return applied.flatMap((successor) => {
    const clashes = listNeeded(successor, view, autoscaled).flatMap((needed) =>
      (holders.get(needed.id) ?? []).filter(({ resource }) => mayShareNodes(resource, needed)),
    );
    const needs = new Map(clashes.map(({ holder, resource }) => [holder, resource.name]));
    return [...needs].map(([holder, name]) => ({ holder, successor, needs: name }));
  });
}

/** For a holder that is not going to be pruned. */
export function describeDisplacement({ holder, successor: { ref, origin }, needs }: Displacement): Notice {
  const message = `${formatRef(ref)} needs ${needs}, which ${formatRef(holder.ref)} holds. That is no longer declared, and must be pruned first.`;
  return { ref, origin, message };
}

/** The layers with each holder's removal just before the first object that needs it gone. */
export function removeEarly(
  layers: readonly Layer[],
  displacements: readonly Displacement[],
): { layers: Layer[]; moves: Move[] } {
  const bySuccessor = groupBy(displacements, ({ successor }) => successor.key);
  const moves = new Map<string, Move>();
  const withRemovals = (step: Step): Step[] => {
    const { stage } = step;
    const own = bySuccessor.get(step.id) ?? [];
    const removals = own.flatMap(({ holder: { ref, wave }, successor, needs }): Step[] => {
      if (moves.has(keyOf(ref))) return [];
      const because = `${formatRef(successor.ref)} needs ${needs}`;
      moves.set(keyOf(ref), { ref, from: { phase: "Prune", wave }, to: stage, because });
      return [{ type: "remove", id: removalId(ref), ref, stage, after: step.after }];
    });
    const edges = own.map(
      ({ holder }) => ({ on: removalId(holder.ref), until: "ready", because: "replaces" }) as const,
    );
    return own.length > 0 ? [...removals, { ...step, after: [...step.after, ...edges] }] : [step];
  };
  const extended = layers.map((layer) => ({ ...layer, steps: layer.steps.flatMap(withRemovals) }));
  return { layers: extended, moves: [...moves.values()] };
}
