/** Orders desired objects into layers of steps, and chains layers into one graph. */

import { groupBy } from "../../core/collections.ts";
import { isWorkload, RBAC_KINDS } from "../../core/kinds.ts";
import { compareStages, formatStage, type Stage } from "../../core/stage.ts";
import type { ClusterView } from "../../core/view.ts";
import { isJobOrPod } from "../desired/hooks.ts";
import type { Edge, Move, Step } from "../plan.ts";
import { type DependenciesByNode, findDependencies, indexProviders } from "./dependencies.ts";
import { compareText, type GetStage, type PlanNode, StepGraph, toDeadlockError } from "./graph.ts";
import { planMoves } from "./moves.ts";
import { findWebhooks, orderAroundWebhooks } from "./webhooks.ts";

/** Steps that start together, once the layer before is done. */
export interface StepLayer {
  readonly id: string;
  readonly stage: Stage;
  readonly steps: readonly Step[];
}

/** Layers in their order, and the objects that were moved out of their own stage to get it. */
export interface LayersAndMoves {
  readonly layers: readonly StepLayer[];
  readonly moves: readonly Move[];
}

/** The kinds that govern pods. No pod names them, and one that starts first has the wrong limits, rights or reach. */
const POLICIES = new Set(["LimitRange", "ResourceQuota", "networking.k8s.io/NetworkPolicy", ...RBAC_KINDS]);

const POLICY_GATE_LABEL = "its wave's RBAC, quotas, limit ranges and network policies are written";

const toStageId = ({ phase, wave }: Stage): string => `${phase}:${wave}`;

/** Makes each node wait for those of its stage that it depends on. */
function orderByDependencies(members: readonly PlanNode[], dependencies: DependenciesByNode, graph: StepGraph): void {
  const isMember = new Set(members);
  for (const node of members) {
    for (const { on, until, verb } of dependencies.get(node) ?? []) {
      if (isMember.has(on)) graph.add([node.id], [{ on: on.id, until, because: verb }]);
    }
  }
}

/** Makes a stage's workloads wait at a gate for its policies. */
function orderAfterPolicies(members: readonly PlanNode[], stage: Stage, graph: StepGraph): void {
  const policies = members.filter(({ kind }) => POLICIES.has(kind));
  const workloads = members.filter(({ declared }) => isWorkload(declared.object)).map(({ id }) => id);
  if (policies.length === 0 || workloads.length === 0) return;
  const gate = `policies:${toStageId(stage)}`;
  const written = policies.map(({ id }): Edge => ({ on: id, until: "written" }));
  graph.add([gate], written);
  graph.add(workloads, [{ on: gate, until: "written", because: "starts after" }]);
}

/**
 * Makes the Helm hooks of one stage, which share a weight, run one at a time by name. One that needs another of them
 * goes after it, where Helm would wait in vain.
 */
function orderHelmHooks(members: readonly PlanNode[], graph: StepGraph): void {
  const hooks = members.filter(({ declared }) => declared.placement.helmEvents);
  const byId = new Map(hooks.map((node) => [node.id, node]));
  const byName = hooks.toSorted((a, b) => compareText(a.declared.ref.name, b.declared.ref.name));
  const ordered = graph.sort(byName.map(({ id }) => id)).flatMap((id) => byId.get(id) ?? []);
  for (const [index, { id }] of ordered.entries()) {
    const before = ordered[index - 1];
    if (before) graph.add([id], [{ on: before.id, until: isJobOrPod(before.declared.ref) ? "ready" : "written" }]);
  }
}

function toLayer(members: readonly PlanNode[], stage: Stage, graph: StepGraph): StepLayer {
  const byId = new Map(members.map((node) => [node.id, node.declared]));
  const steps = graph.sort([...byId.keys()]).map((id): Step => {
    const [declared, after] = [byId.get(id), graph.getEdges(id)];
    if (!declared) return { type: "gate", id, stage, after, label: POLICY_GATE_LABEL };
    const { ref, origin, placement } = declared;
    return { type: "apply", id, stage, after, ref, origin, hook: placement.hook };
  });
  return { id: toStageId(stage), stage, steps };
}

/**
 * Lays out phases that run in one go, with a layer for each stage. A dependency on anything outside them makes no edge.
 * Throws a `refused` error for a deadlock that it may not undo.
 */
export function layOutStages(nodes: readonly PlanNode[], view: ClusterView, strictOrder: boolean): LayersAndMoves {
  const providers = indexProviders(nodes);
  const dependencies = new Map(nodes.map((node) => [node, findDependencies(node, providers, view)]));
  const webhooks = findWebhooks(providers, view);
  const { moves, deadlocks } = planMoves({ nodes, dependencies, providers, webhooks, strict: strictOrder });
  const getStage: GetStage = (node) => moves.get(node)?.to ?? node.stage;
  const stages = [...groupBy(nodes, (node) => toStageId(getStage(node))).values()]
    .map((members) => ({ members, stage: getStage(members[0]) }))
    .sort((a, b) => compareStages(a.stage, b.stage));

  // The graph drops an edge that would close a cycle, so the edges that matter most are added first.
  const graph = new StepGraph();
  for (const { members, stage } of stages) {
    orderByDependencies(members, dependencies, graph);
    orderAfterPolicies(members, stage, graph);
  }
  deadlocks.push(...orderAroundWebhooks(webhooks, { nodes, providers, graph, getStage }));
  if (deadlocks.length > 0) throw toDeadlockError(deadlocks);
  for (const { members } of stages) orderHelmHooks(members, graph);
  return { layers: stages.map(({ members, stage }) => toLayer(members, stage, graph)), moves: [...moves.values()] };
}

/**
 * Whether a stage waits for the earlier ones to settle. Nothing is pruned, and no PostSync hook runs, on the word of a
 * container that has been up for a moment.
 */
function needsSettling(before: Stage, next: Stage): boolean {
  return before.phase !== next.phase && ["PreSync", "Sync"].includes(before.phase) && next.phase !== "Sync";
}

function createGate(layer: StepLayer, before: StepLayer, earlier: readonly Step[], standby: ReadonlySet<string>): Step {
  const base = { type: "gate", id: `before:${layer.id}`, stage: layer.stage } as const;
  const withoutGates = (steps: readonly Step[]): Step[] => steps.filter(({ type }) => type !== "gate");
  const isPrune = layer.stage.phase === "Prune";
  if (needsSettling(before.stage, layer.stage)) {
    const after = withoutGates(earlier).map(
      ({ id }): Edge => ({ on: id, until: isPrune && standby.has(id) ? "written" : "settled" }),
    );
    return { ...base, label: "this revision is running", after };
  }
  const isAfterRemoval = ["Prune", "Delete"].includes(before.stage.phase);
  // What the prune did not wait for still holds the PostSync hooks.
  const passed = isAfterRemoval && !isPrune ? [...standby] : [];
  const ids = [...withoutGates(before.steps).map(({ id }) => id), ...passed];
  const after = ids.map((id): Edge => ({ on: id, until: "ready" }));
  return { ...base, label: `${formatStage(before.stage)} is ${isAfterRemoval ? "done" : "ready"}`, after };
}

/** One graph, in which each layer waits at a gate for the one before. No prune waits for the `standby` steps to start. */
export function chainLayers(layers: readonly StepLayer[], standby: ReadonlySet<string> = new Set()): Step[] {
  const steps: Step[] = [];
  for (const [index, layer] of layers.entries()) {
    const before = layers[index - 1];
    const gate = before && createGate(layer, before, steps, standby);
    if (gate) steps.push(gate);
    for (const step of layer.steps)
      steps.push(gate ? { ...step, after: [{ on: gate.id, until: "ready" }, ...step.after] } : step);
  }
  return steps;
}
