/** The wait-for graph: its nodes, its edges, and the cycles that it refuses. */

import { groupBy } from "../../core/collections.ts";
import { RefusalError, truncateList } from "../../core/errors.ts";
import { formatRef, toKindKey } from "../../core/identity.ts";
import { getIn } from "../../core/json.ts";
import { isWorkload } from "../../core/kinds.ts";
import { formatOrigin, type KubeObject } from "../../core/object.ts";
import { compareStages, formatStage, type Stage } from "../../core/stage.ts";
import { type ClusterView, findLive } from "../../core/view.ts";
import { HOOK, WAVE } from "../desired/annotations.ts";
import { type DesiredObject, toStepId } from "../desired/objects.ts";
import type { Edge } from "../plan.ts";

/** A declared object in one of its phases. */
export interface PlanNode {
  readonly id: string;
  /** The key of the object's kind. */
  readonly kind: string;
  readonly declared: DesiredObject;
  /** The stage that its manifest asks for. */
  readonly stage: Stage;
  readonly live?: KubeObject;
}

/** The stage that a node has in the plan. */
export type GetStage = (node: PlanNode) => Stage;

/** Argo CD's order of kinds. Within a stage it decides only what is sent first, and how plans read. */
const KIND_ORDER = `Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret ConfigMap
  StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role
  RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job
  CronJob IngressClass Ingress APIService`.split(/\s+/);

export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** A node for each phase of each object, in an order that does not depend on the input's. */
export function toNodes(declared: readonly DesiredObject[], view: ClusterView): PlanNode[] {
  const ranks = new Map(KIND_ORDER.map((kind, rank) => [kind, rank]));
  const rank = (node: PlanNode): number => ranks.get(node.declared.ref.kind) ?? ranks.size;
  const nodes = declared.flatMap((each) => {
    const found = each.object.metadata.name ? findLive(view, each.ref) : undefined;
    const live = found?.metadata.deletionTimestamp ? undefined : found;
    const { phases, wave } = each.placement;
    const kind = toKindKey(each.ref);
    return phases.map((phase) => ({ id: toStepId(each, phase), kind, declared: each, stage: { phase, wave }, live }));
  });
  return nodes.sort((a, b) => compareStages(a.stage, b.stage) || rank(a) - rank(b) || compareText(a.id, b.id));
}

/** Whether its wave stays shut until pods of its own run. */
export function isWaitingForPods({ kind, declared: { object, rules } }: PlanNode): boolean {
  const idle = kind === "batch/CronJob" || getIn(object, "spec", "replicas") === 0;
  return isWorkload(object) && !idle && !rules.skip && !rules.waitFor;
}

/** Whether it is declared as suspended, to be started by hand one day, and so runs nothing of the last revision. */
export function isStandby({ declared: { object, placement } }: PlanNode): boolean {
  return !placement.hook && getIn(object, "spec", "suspend") === true;
}

export function formatNode(node: PlanNode): string {
  return formatRef(node.declared.ref);
}

/** A node's name with its stage and origin, as in `Secret/db (wave 1, k8s/db.yaml:9)`. */
export function describeNode(node: PlanNode, stage: Stage = node.stage): string {
  return `${formatNode(node)} (${formatStage(stage)}, ${formatOrigin(node.declared.origin)})`;
}

/** The edit that puts a node in a stage. */
export function adviseMove(node: PlanNode, { phase, wave }: Stage): string {
  const hook = phase === node.stage.phase ? "" : `${HOOK}: ${phase} and `;
  return `set ${hook}${WAVE}: "${wave}" on ${formatNode(node)} (${formatOrigin(node.declared.origin)})`;
}

/** The edges among the steps of one stage. It refuses any edge that would close a cycle, so it never has one. */
export class StepGraph {
  readonly #edges = new Map<string, Map<string, Edge>>();

  getEdges(id: string): Edge[] {
    return [...(this.#edges.get(id)?.values() ?? [])];
  }

  /** These steps and all that they wait for. */
  findUpstream(ids: readonly string[]): Set<string> {
    const reached = new Set(ids);
    for (const id of reached) for (const on of this.#edges.get(id)?.keys() ?? []) reached.add(on);
    return reached;
  }

  /** Makes each of `ids` wait for all of `edges`, except those that one of the edges' targets waits for. */
  add(ids: readonly string[], edges: readonly Edge[]): void {
    const upstream = this.findUpstream(edges.map(({ on }) => on));
    for (const id of ids.filter((each) => !upstream.has(each))) {
      const own = this.#edges.get(id) ?? new Map<string, Edge>();
      this.#edges.set(id, own);
      for (const edge of edges) if (!own.has(edge.on) || edge.until === "ready") own.set(edge.on, edge);
    }
  }

  /** These steps in their order, except that each comes after what it waits for. */
  sort(ids: readonly string[]): string[] {
    const done = new Set<string>();
    const visit = (id: string): void => {
      if (done.has(id)) return;
      for (const on of this.#edges.get(id)?.keys() ?? []) visit(on);
      done.add(id);
    };
    for (const id of ids) visit(id);
    return [...done];
  }
}

/** A cycle in the wait-for graph that the planner may not break. */
export interface Deadlock {
  /** The cycle's lines. Each says what one member waits for, and the last leads back to the first. */
  readonly cycle: readonly string[];
  /** Why Fairlead does not undo it. */
  readonly why: string;
  /** The step whose object the fix changes. */
  readonly stepToFix: string;
  readonly fix: string;
}

const MAX_SHOWN = 5;

export class DeadlockError extends RefusalError {
  /** Each cycle's text, with the step that its fix changes. */
  readonly cycles: readonly { readonly stepToFix: string; readonly message: string }[];

  constructor(cycles: DeadlockError["cycles"]) {
    const causes = truncateList(
      cycles.map(({ message }) => message),
      MAX_SHOWN,
    );
    super("refused", { summary: "The order has a deadlock, so nothing was written.", causes });
    this.cycles = cycles;
  }
}

export function toDeadlockError(deadlocks: readonly Deadlock[]): DeadlockError {
  // The first cycle through an object asks for the earliest stage, which mends the later ones too.
  const distinct = [...groupBy(deadlocks, ({ stepToFix }) => stepToFix).values()].map(([first]) => first);
  const indent = (line: string, depth: number): string => (depth > 0 ? `${"  ".repeat(depth - 1)}└ ${line}` : line);
  return new DeadlockError(
    distinct.map(({ cycle, why, fix, stepToFix }) => ({
      stepToFix,
      message: [...cycle.map(indent), why, `Fix: ${fix}`].join("\n"),
    })),
  );
}
