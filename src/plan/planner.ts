/** Makes the plan of a sync, of a release's tests and of a deletion. */

import type { App } from "../core/app.ts";
import { type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { CRD } from "../core/kinds.ts";
import { findReferences } from "../core/references.ts";
import type { Phase } from "../core/stage.ts";
import type { ClusterView } from "../core/view.ts";
import { SYNC_PHASES } from "./desired/annotations.ts";
import type { DesiredObject } from "./desired/objects.ts";
import { findSkipNotices } from "./desired/skips.ts";
import type { WarningInput } from "./hazards/notices.ts";
import { findWarnings } from "./hazards/notices.ts";
import { indexProviders } from "./order/dependencies.ts";
import { isStandby, type PlanNode, toNodes } from "./order/graph.ts";
import { chainLayers, type LayersAndMoves, layOutStages } from "./order/layers.ts";
import type { Plan } from "./plan.ts";
import { type Displacement, insertPrunes, layOutRemovals, type PruneCandidate } from "./prune/order.ts";

export interface PlanInput extends WarningInput {
  /** What is to be pruned. */
  readonly pruneCandidates: readonly PruneCandidate[];
  /** The objects to be pruned that must go before a declared object is written. */
  readonly displacements?: readonly Displacement[];
  readonly strictOrder: boolean;
  readonly skipHooks?: boolean;
}

/** Plans a sync. Throws a `refused` error for a deadlock that it may not undo. */
export function planSync(input: PlanInput): Plan {
  const { app, declared, view, strictOrder, skipHooks = false } = input;
  const nodes = toNodes(declared, view).filter((node) => !(skipHooks && node.declared.placement.hook));
  const syncNodes = selectPhases(nodes, ...SYNC_PHASES);
  const failureNodes = selectPhases(nodes, "SyncFail");

  const applies = layOutStages(syncNodes, view, strictOrder);
  const onFailure = layOutStages(failureNodes, view, strictOrder);
  const withPrunes = insertPrunes(applies.layers, input.pruneCandidates, input.displacements ?? []);
  const standby = new Set(syncNodes.filter(isStandby).map(({ id }) => id));
  return {
    version: 1,
    app,
    steps: chainLayers(withPrunes.layers, standby),
    onFailure: chainLayers(onFailure.layers),
    moves: [...applies.moves, ...withPrunes.moves, ...onFailure.moves],
    skipped: findSkipNotices(declared, skipHooks),
    ...findWarnings([...syncNodes, ...failureNodes], input),
  };
}

/** Plans a run of the test hooks, which `selectHelmHooks` has put in the phase `Test`. */
export function planTests(app: App, declared: readonly DesiredObject[], view: ClusterView): Plan {
  return toPlan(app, layOutStages(selectPhases(toNodes(declared, view), "Test"), view, false));
}

/** What a deletion is planned from. `declared` are the last revision's manifests. */
interface DeletionPlanInput extends Pick<PlanInput, "app" | "declared" | "view" | "pruneCandidates"> {
  /** Whether the hook with this step's id is still to run. */
  isDue(id: string): boolean;
  nameOf(hook: DesiredObject, phase: Phase): ObjectRef;
}

/** Plans a deletion: PreDelete hooks, the app, PostDelete hooks, and last those hooks with what they needed. */
export function planDeletion({ app, declared, view, pruneCandidates, isDue, nameOf }: DeletionPlanInput): Plan {
  const nodes = toNodes(declared, view);
  const preHooks = selectPhases(nodes, "PreDelete").filter(({ id }) => isDue(id));
  const postHooks = selectPhases(nodes, "PostDelete").filter(({ id }) => isDue(id));
  const toCandidate = ({ declared: hook, stage }: PlanNode) => ({ ref: nameOf(hook, stage.phase), wave: stage.wave });
  const candidates = [...[...preHooks, ...postHooks].map(toCandidate), ...pruneCandidates];
  const removed = [...new Map(candidates.map((each) => [toKey(each.ref), each])).values()];

  const needed = findHookDependencies(postHooks, nodes);
  for (const hook of postHooks) needed.add(toKey(toCandidate(hook).ref));
  const isLast = ({ ref }: PruneCandidate): boolean =>
    postHooks.length > 0 && (needed.has(toKey(ref)) || [CRD, "Namespace"].includes(toKindKey(ref)));
  const [first, last] = [removed.filter((each) => !isLast(each)), removed.filter(isLast)];

  const [pre, post] = [layOutStages(preHooks, view, false), layOutStages(postHooks, view, false)];
  const layers = [
    ...pre.layers,
    ...layOutRemovals(first, "Delete"),
    ...post.layers,
    ...layOutRemovals(last, "Delete").map((layer) => ({ ...layer, id: `last:${layer.id}` })),
  ];
  return toPlan(app, { layers, moves: [...pre.moves, ...post.moves] });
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

function selectPhases(nodes: readonly PlanNode[], ...phases: readonly Phase[]): PlanNode[] {
  return nodes.filter(({ stage }) => phases.includes(stage.phase));
}

/** A plan that has only steps, and nothing to warn of. */
function toPlan(app: App, { layers, moves }: LayersAndMoves): Plan {
  const steps = chainLayers(layers);
  return { version: 1, app, steps, onFailure: [], moves, hazards: [], skipped: [], assumptions: [] };
}
