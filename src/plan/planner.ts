import type { App } from "../resource/app.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf } from "../resource/identity.ts";
import { BINDINGS, CLUSTER_ROLE, isWorkload, ROLE } from "../resource/kinds.ts";
import { compareStages, type Phase, type Stage } from "../resource/stage.ts";
import type { View } from "../resource/view.ts";
import { type Layout, orderAroundWebhooks } from "./admission.ts";
import { refuse } from "./deadlock.ts";
import type { Declared } from "./declared.ts";
import { type Displacement, removeEarly } from "./displacement.ts";
import { Graph } from "./graph.ts";
import { findInjectionNotices, optionNotices, outlookOf, secretNotices, takeoverNotices } from "./hazards.ts";
import { orderHelmHooks } from "./helm-hooks.ts";
import { chain, type Layer } from "./layers.ts";
import { planMoves } from "./moves.ts";
import { type Need, needsOf, providersOf } from "./needs.ts";
import { compareText, isStandby, type Node, nodesOf } from "./node.ts";
import type { Move, Plan, SkipNotice, Step } from "./plan.ts";
import { type Leaver, removalLayers } from "./removal.ts";
import { findClaimNotices } from "./unapplied.ts";
import { webhooksOf } from "./webhook.ts";

export interface PlanInput {
  readonly app: App;
  readonly declared: readonly Declared[];
  /** Knows the declared objects, their namespaces and what they refer to. */
  readonly view: View;
  /** What is to be pruned. */
  readonly leavers: readonly Leaver[];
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

const stageId = ({ phase, wave }: Stage): string => `${phase}:${wave}`;
const policyGateId = (stage: Stage): string => `policies:${stageId(stage)}`;

function orderWithinStage(
  members: readonly Node[],
  stage: Stage,
  needs: ReadonlyMap<Node, readonly Need[]>,
  graph: Graph,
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
  const gate = policyGateId(stage);
  graph.add(
    [gate],
    policies.map(({ id }) => ({ on: id, until: "written" })),
  );
  graph.add(
    workloads.map(({ id }) => id),
    [{ on: gate, until: "written", because: "starts after" }],
  );
}

function layerOf(members: readonly Node[], stage: Stage, graph: Graph): Layer {
  const byId = new Map(members.map((node) => [node.id, node.declared]));
  const steps = graph.sorted([...byId.keys()]).map((id): Step => {
    const declared = byId.get(id);
    const base = { id, stage, after: graph.after(id) };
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
  return { id: stageId(stage), stage, steps };
}

/** Lays out phases that run in one go. A need on anything outside them makes no edge. */
export function layOut(nodes: readonly Node[], view: View, strictOrder: boolean): { layers: Layer[]; moves: Move[] } {
  const providers = providersOf(nodes);
  const needs = new Map(nodes.map((node) => [node, needsOf(node, providers, view)]));
  const webhooks = webhooksOf(providers, view);
  const { moves, deadlocks } = planMoves({ nodes, needs, providers, webhooks, strict: strictOrder });

  const layout: Layout = { nodes, providers, graph: new Graph(), stageOf: (node) => moves.get(node)?.to ?? node.stage };
  const stages = [...groupBy(nodes, (node) => stageId(layout.stageOf(node))).values()]
    .flatMap((members) => (members[0] ? { members, stage: layout.stageOf(members[0]) } : []))
    .sort((a, b) => compareStages(a.stage, b.stage));
  for (const { members, stage } of stages) orderWithinStage(members, stage, needs, layout.graph);
  const all = [...deadlocks, ...orderAroundWebhooks(webhooks, layout)];
  if (all.length > 0) throw refuse(all);
  for (const { members } of stages) orderHelmHooks(members, layout.graph);
  return {
    layers: stages.map(({ members, stage }) => layerOf(members, stage, layout.graph)),
    moves: [...moves.values()],
  };
}

function whySkipped({ placement, excludedBy, skipReason }: Declared, skipHooks: boolean): string | undefined {
  const { phases, hook, helmEvents } = placement;
  if (excludedBy) return `is ruled out by ${excludedBy}`;
  if (skipReason) return `is left as it is: ${skipReason}`;
  if (!phases.some((phase) => phase === "SyncFail" || SYNC_PHASES.includes(phase))) {
    if (helmEvents) return "is a Helm hook that is not due";
    return phases.length === 0 ? "is marked Skip" : "is a hook that runs when the app is deleted";
  }
  return hook && skipHooks ? "is a hook, and hooks are switched off" : undefined;
}

function skipNotice(declared: Declared, skipHooks: boolean): SkipNotice[] {
  const { ref, origin } = declared;
  const why = whySkipped(declared, skipHooks);
  return why ? [{ ref, origin, message: `${formatRef(ref)} ${why}.` }] : [];
}

/** Throws a `refused` error for a deadlock that it may not undo. */
export function planSync(input: PlanInput): Plan {
  const { app, view, leavers, strictOrder, skipHooks = false, syncOptions = [] } = input;
  const nodes = nodesOf(input.declared, view).filter(({ declared }) => !(skipHooks && declared.placement.hook));
  const syncNodes = nodes.filter(({ stage }) => SYNC_PHASES.includes(stage.phase));
  const failureNodes = nodes.filter(({ stage }) => stage.phase === "SyncFail");
  const main = layOut(syncNodes, view, strictOrder);
  const failure = layOut(failureNodes, view, strictOrder);

  const afterPrune = (layer: Layer): boolean => layer.stage.phase === "PostSync";
  const early = removeEarly(main.layers, input.displacements ?? []);
  const prunedEarly = new Set(early.moves.map(({ ref }) => keyOf(ref)));
  const layers = [
    ...early.layers.filter((layer) => !afterPrune(layer)),
    ...removalLayers(
      leavers.filter(({ ref }) => !prunedEarly.has(keyOf(ref))),
      "Prune",
    ),
    ...early.layers.filter(afterPrune),
  ];
  const standby = new Set(syncNodes.filter(isStandby).map(({ id }) => id));
  const applied = [...syncNodes, ...failureNodes];
  const objects = [...new Set(applied.map(({ declared }) => declared))];
  const idle = input.declared.filter(({ placement }) => placement.helmEvents && placement.phases.length === 0);
  const { hazards, assumptions } = outlookOf(objects, providersOf(applied), view, app.namespace, idle);
  return {
    version: 1,
    app,
    steps: chain(layers, standby),
    onFailure: chain(failure.layers),
    moves: [...main.moves, ...early.moves, ...failure.moves],
    skipped: input.declared
      .flatMap((each) => skipNotice(each, skipHooks))
      .sort((a, b) => compareText(a.message, b.message)),
    hazards: [
      ...optionNotices(syncOptions, objects),
      ...takeoverNotices(applied),
      ...secretNotices(applied),
      ...findClaimNotices(objects, view),
      ...findInjectionNotices(applied),
      ...hazards,
    ],
    assumptions,
  };
}

/** The test hooks, which `selectHelmHooks` has put in the phase `Test`. */
export function planTests(app: App, declared: readonly Declared[], view: View): Plan {
  const nodes = nodesOf(declared, view).filter(({ stage }) => stage.phase === "Test");
  const { layers, moves } = layOut(nodes, view, false);
  return { version: 1, app, steps: chain(layers), onFailure: [], moves, hazards: [], skipped: [], assumptions: [] };
}
