import { formatRef, kindKey } from "../resource/identity.ts";
import { at } from "../resource/json.ts";
import { isWorkload } from "../resource/kinds.ts";
import { formatOrigin, type KubeObject } from "../resource/object.ts";
import { compareStages, formatStage, type Stage } from "../resource/stage.ts";
import { lookUp, type View } from "../resource/view.ts";
import { type Declared, stepId } from "./declared.ts";
import { HOOK, WAVE } from "./placement.ts";

/** A declared object in one of its phases. */
export interface Node {
  readonly id: string;
  /** Its kind's key. */
  readonly kind: string;
  readonly declared: Declared;
  /** The stage that its manifest asks for. */
  readonly stage: Stage;
  readonly live?: KubeObject;
}

/** The stage that a node has in the plan. */
export type StageOf = (node: Node) => Stage;

/** Argo CD's order. Within a stage it decides only what is sent first, and how plans read. */
const KIND_ORDER = `Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret ConfigMap
  StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role
  RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job
  CronJob IngressClass Ingress APIService`.split(/\s+/);

export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** In an order that does not depend on the input's. */
export function nodesOf(declared: readonly Declared[], view: View): Node[] {
  const ranks = new Map(KIND_ORDER.map((kind, rank) => [kind, rank]));
  const rank = (node: Node): number => ranks.get(node.declared.ref.kind) ?? ranks.size;
  const nodes = declared.flatMap((each) => {
    const found = each.object.metadata.name ? lookUp(view, each.ref) : "absent";
    const live = typeof found === "string" || found.metadata.deletionTimestamp ? undefined : found;
    const { phases, wave } = each.placement;
    return phases.map((phase) => ({
      id: stepId(each, phase),
      kind: kindKey(each.ref),
      declared: each,
      stage: { phase, wave },
      live,
    }));
  });
  return nodes.sort((a, b) => compareStages(a.stage, b.stage) || rank(a) - rank(b) || compareText(a.id, b.id));
}

/** Whether its wave stays shut until pods of its own run. */
export function waitsForPods({ kind, declared: { object, rules } }: Node): boolean {
  const idle = kind === "batch/CronJob" || at(object, "spec", "replicas") === 0;
  return isWorkload(object) && !idle && !rules.skip && !rules.waitFor;
}

/** Whether it is declared as suspended, to be started by hand one day, and so runs nothing of the last revision. */
export function isStandby({ declared: { object, placement } }: Node): boolean {
  return !placement.hook && at(object, "spec", "suspend") === true;
}

export function nameOf(node: Node): string {
  return formatRef(node.declared.ref);
}

/** `Secret/db (wave 1, k8s/db.yaml:9)` */
export function describe(node: Node, stage: Stage = node.stage): string {
  return `${nameOf(node)} (${formatStage(stage)}, ${formatOrigin(node.declared.origin)})`;
}

/** The edit that puts a node in a stage. */
export function adviseMove(node: Node, { phase, wave }: Stage): string {
  const hook = phase === node.stage.phase ? "" : `${HOOK}: ${phase} and `;
  return `set ${hook}${WAVE}: "${wave}" on ${nameOf(node)} (${formatOrigin(node.declared.origin)})`;
}
