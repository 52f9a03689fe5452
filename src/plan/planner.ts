/** Makes the plan of a sync, of a release's tests and of a deletion. */
import type { App } from "../core/app.ts";
import { groupBy } from "../core/collections.ts";
import { formatRef, type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { BINDINGS, CLUSTER_ROLE, CRD, isBuiltInGroup, isWorkload, ROLE } from "../core/kinds.ts";
import { findReferences } from "../core/references.ts";
import { compareStages, type Phase, type Stage } from "../core/stage.ts";
import { type ClusterView, findObject } from "../core/view.ts";
import { orderHelmHooks } from "./desired/hooks.ts";
import type { DesiredObject } from "./desired/objects.ts";
import {
  findInjectionNotices,
  findOptionNotices,
  findReferenceWarnings,
  findSecretNotices,
  findTakeoverNotices,
} from "./hazards/notices.ts";
import { findClaimNotices } from "./hazards/unapplied.ts";
import { type Dependency, findDependencies, indexProviders } from "./order/dependencies.ts";
import { compareText, isStandby, type PlanNode, StepGraph, toDeadlockError, toNodes } from "./order/graph.ts";
import { chainLayers, type StepLayer } from "./order/layers.ts";
import { planMoves } from "./order/moves.ts";
import { findWebhooks, type GraphLayout, orderAroundWebhooks } from "./order/webhooks.ts";
import type { Move, Plan, SkipNotice, Step } from "./plan.ts";
import { type Displacement, insertEarlyPrunes, layOutRemovals, type PruneCandidate } from "./prune/order.ts";

export interface PlanInput {
  readonly app: App;
  readonly declared: readonly DesiredObject[];
  /** Knows the declared objects, their namespaces and what they refer to. */
  readonly view: ClusterView;
  /** What is to be pruned. */
  readonly leavers: readonly PruneCandidate[];
  /** Those of them that must go before a declared object is written. */
  readonly displacements?: readonly Displacement[];
  readonly strictOrder: boolean;
  readonly skipHooks?: boolean;
  readonly syncOptions?: readonly string[];
}

/** No pod names these, and one that starts before them runs with the wrong limits, rights or reach. */
const POLICIES = new Set([
  "LimitRange",
  "ResourceQuota",
  "networking.k8s.io/NetworkPolicy",
  ROLE,
  CLUSTER_ROLE,
  ...BINDINGS,
]);

const SYNC_PHASES: readonly Phase[] = ["PreSync", "Sync", "PostSync"];

const toStageId = ({ phase, wave }: Stage): string => `${phase}:${wave}`;
const toPolicyGateId = (stage: Stage): string => `policies:${toStageId(stage)}`;

function orderWithinStage(
  members: readonly PlanNode[],
  stage: Stage,
  needs: ReadonlyMap<PlanNode, readonly Dependency[]>,
  graph: StepGraph,
): void {
  const isMember = new Set(members);
  for (const node of members) {
    for (const { on, until, verb } of needs.get(node) ?? []) {
      if (isMember.has(on)) graph.add([node.id], [{ on: on.id, until, because: verb }]);
    }
  }
  const policies = members.filter(({ kind }) => POLICIES.has(kind));
  const workloads = members.filter(({ declared }) => isWorkload(declared.object));
  if (policies.length === 0 || workloads.length === 0) return;
  const gate = toPolicyGateId(stage);
  graph.add(
    [gate],
    policies.map(({ id }) => ({ on: id, until: "written" })),
  );
  graph.add(
    workloads.map(({ id }) => id),
    [{ on: gate, until: "written", because: "starts after" }],
  );
}

function toLayer(members: readonly PlanNode[], stage: Stage, graph: StepGraph): StepLayer {
  const byId = new Map(members.map((node) => [node.id, node.declared]));
  const steps = graph.sort([...byId.keys()]).map((id): Step => {
    const declared = byId.get(id);
    const base = { id, stage, after: graph.getEdges(id) };
    if (!declared)
      return { type: "gate", ...base, label: "its wave's RBAC, quotas, limit ranges and network policies are written" };
    return {
      type: "apply",
      id,
      stage,
      after: base.after,
      ref: declared.ref,
      origin: declared.origin,
      hook: declared.placement.hook,
    };
  });
  return { id: toStageId(stage), stage, steps };
}

/** Lays out phases that run in one go. A need on anything outside them makes no edge. */
export function layOut(
  nodes: readonly PlanNode[],
  view: ClusterView,
  strictOrder: boolean,
): { layers: StepLayer[]; moves: Move[] } {
  const providers = indexProviders(nodes);
  const needs = new Map(nodes.map((node) => [node, findDependencies(node, providers, view)]));
  const webhooks = findWebhooks(providers, view);
  const { moves, deadlocks } = planMoves({ nodes, needs, providers, webhooks, strict: strictOrder });

  const layout: GraphLayout = {
    nodes,
    providers,
    graph: new StepGraph(),
    stageOf: (node) => moves.get(node)?.to ?? node.stage,
  };
  const stages = [...groupBy(nodes, (node) => toStageId(layout.stageOf(node))).values()]
    .flatMap((members) => (members[0] ? { members, stage: layout.stageOf(members[0]) } : []))
    .sort((a, b) => compareStages(a.stage, b.stage));
  for (const { members, stage } of stages) orderWithinStage(members, stage, needs, layout.graph);
  const all = [...deadlocks, ...orderAroundWebhooks(webhooks, layout)];
  if (all.length > 0) throw toDeadlockError(all);
  for (const { members } of stages) orderHelmHooks(members, layout.graph);
  return {
    layers: stages.map(({ members, stage }) => toLayer(members, stage, layout.graph)),
    moves: [...moves.values()],
  };
}

function describeSkip({ placement, excludedBy, skipReason }: DesiredObject, skipHooks: boolean): string | undefined {
  const { phases, hook, helmEvents } = placement;
  if (excludedBy) return `is ruled out by ${excludedBy}`;
  if (skipReason) return `is left as it is: ${skipReason}`;
  if (!phases.some((phase) => phase === "SyncFail" || SYNC_PHASES.includes(phase))) {
    if (helmEvents) return "is a Helm hook that is not due";
    return phases.length === 0 ? "is marked Skip" : "is a hook that runs when the app is deleted";
  }
  return hook && skipHooks ? "is a hook, and hooks are switched off" : undefined;
}

function toSkipNotice(declared: DesiredObject, skipHooks: boolean): SkipNotice[] {
  const { ref, origin } = declared;
  const why = describeSkip(declared, skipHooks);
  return why ? [{ ref, origin, message: `${formatRef(ref)} ${why}.` }] : [];
}

/** Throws a `refused` error for a deadlock that it may not undo. */
export function planSync(input: PlanInput): Plan {
  const { app, view, leavers, strictOrder, skipHooks = false, syncOptions = [] } = input;
  const nodes = toNodes(input.declared, view).filter(({ declared }) => !(skipHooks && declared.placement.hook));
  const syncNodes = nodes.filter(({ stage }) => SYNC_PHASES.includes(stage.phase));
  const failureNodes = nodes.filter(({ stage }) => stage.phase === "SyncFail");
  const main = layOut(syncNodes, view, strictOrder);
  const failure = layOut(failureNodes, view, strictOrder);

  const afterPrune = (layer: StepLayer): boolean => layer.stage.phase === "PostSync";
  const early = insertEarlyPrunes(main.layers, input.displacements ?? []);
  const prunedEarly = new Set(early.moves.map(({ ref }) => toKey(ref)));
  const layers = [
    ...early.layers.filter((layer) => !afterPrune(layer)),
    ...layOutRemovals(
      leavers.filter(({ ref }) => !prunedEarly.has(toKey(ref))),
      "Prune",
    ),
    ...early.layers.filter(afterPrune),
  ];
  const standby = new Set(syncNodes.filter(isStandby).map(({ id }) => id));
  const applied = [...syncNodes, ...failureNodes];
  const objects = [...new Set(applied.map(({ declared }) => declared))];
  const idle = input.declared.filter(({ placement }) => placement.helmEvents && placement.phases.length === 0);
  const { hazards, assumptions } = findReferenceWarnings(objects, indexProviders(applied), view, app.namespace, idle);
  return {
    version: 1,
    app,
    steps: chainLayers(layers, standby),
    onFailure: chainLayers(failure.layers),
    moves: [...main.moves, ...early.moves, ...failure.moves],
    skipped: input.declared
      .flatMap((each) => toSkipNotice(each, skipHooks))
      .sort((a, b) => compareText(a.message, b.message)),
    hazards: [
      ...findOptionNotices(syncOptions, objects),
      ...findTakeoverNotices(applied),
      ...findSecretNotices(applied),
      ...findClaimNotices(objects, view),
      ...findInjectionNotices(applied),
      ...hazards,
    ],
    assumptions,
  };
}

/** The test hooks, which `selectHelmHooks` has put in the phase `Test`. */
export function planTests(app: App, declared: readonly DesiredObject[], view: ClusterView): Plan {
  const nodes = toNodes(declared, view).filter(({ stage }) => stage.phase === "Test");
  const { layers, moves } = layOut(nodes, view, false);
  return {
    version: 1,
    app,
    steps: chainLayers(layers),
    onFailure: [],
    moves,
    hazards: [],
    skipped: [],
    assumptions: [],
  };
}

export interface DeletionPlanInput {
  readonly app: App;
  /** The last revision's manifests. */
  readonly declared: readonly DesiredObject[];
  readonly view: ClusterView;
  readonly leavers: readonly PruneCandidate[];
  /** Whether the hook with this step's id is still to run. */
  isDue(id: string): boolean;
  nameOf(hook: DesiredObject, phase: Phase): ObjectRef;
}

/**
 * A finalizer would wait for ever for an operator of a later wave, which goes earlier. So where the app loses a CRD,
 * that group's resources with finalizers go ahead of every workload, in their own order.
 */
export function moveBeforeOperators(leavers: readonly PruneCandidate[], view: ClusterView): PruneCandidate[] {
  const groups = leavers.flatMap(({ ref }) => (toKindKey(ref) === CRD ? ref.name.replace(/^[^.]*\./, "") : []));
  const finalized = leavers.filter(({ ref }) => {
    const live = !isBuiltInGroup(ref.group) && groups.includes(ref.group) ? findObject(view, ref) : "absent";
    return typeof live !== "string" && live.metadata.finalizers?.length;
  });
  const wavesOf = (some: readonly PruneCandidate[]): number[] => [...new Set(some.map(({ wave }) => wave))];
  const workloads = leavers.filter(({ ref }) => ref.group === "apps");
  const shift = Math.max(...wavesOf(workloads)) - Math.min(...wavesOf(finalized));
  return leavers.map((each) => (shift > 0 && finalized.includes(each) ? { ...each, wave: each.wave + shift } : each));
}

/** The keys of what these hooks refer to, with their accounts' rights. */
function findHookDependencies(hooks: readonly PlanNode[], all: readonly PlanNode[]): Set<string> {
  const providers = indexProviders(all);
  const reached = new Set(hooks);
  for (const { declared } of reached) {
    const referred = findReferences(declared.object).flatMap(({ to }) => providers.find(to));
    for (const node of [...referred, ...providers.findBindings(declared.ref)]) reached.add(node);
  }
  return new Set([...reached].map(({ declared }) => declared.key));
}

/** PreDelete hooks, the app, PostDelete hooks, and last those hooks with what they needed. */
export function planDeletion({ app, declared, view, leavers, isDue, nameOf }: DeletionPlanInput): Plan {
  const all = toNodes(declared, view);
  const due = (phase: Phase): PlanNode[] => all.filter(({ id, stage }) => stage.phase === phase && isDue(id));
  const [before, after] = [due("PreDelete"), due("PostDelete")];
  const hooks = [...before, ...after].map(({ declared: hook, stage }) => ({
    ref: nameOf(hook, stage.phase),
    wave: stage.wave,
  }));
  const needed = findHookDependencies(after, all);
  const goesLast = ({ ref }: PruneCandidate): boolean =>
    after.length > 0 && (needed.has(toKey(ref)) || [CRD, "Namespace"].includes(toKindKey(ref)));
  const going = [...new Map([...hooks, ...leavers].map((leaver) => [toKey(leaver.ref), leaver])).values()];
  const postHooks = new Set(after.map(({ declared: hook }) => toKey(nameOf(hook, "PostDelete"))));
  const isLate = (leaver: PruneCandidate): boolean => goesLast(leaver) || postHooks.has(toKey(leaver.ref));

  const [first, second] = [before, after].map((nodes) => layOut(nodes, view, false));
  const layers: StepLayer[] = [
    ...(first?.layers ?? []),
    ...layOutRemovals(
      going.filter((leaver) => !isLate(leaver)),
      "Delete",
    ),
    ...(second?.layers ?? []),
    ...layOutRemovals(going.filter(isLate), "Delete").map((layer) => ({ ...layer, id: `last:${layer.id}` })),
  ];
  const moves = [...(first?.moves ?? []), ...(second?.moves ?? [])];
  return {
    version: 1,
    app,
    steps: chainLayers(layers),
    onFailure: [],
    moves,
    hazards: [],
    skipped: [],
    assumptions: [],
  };
}
