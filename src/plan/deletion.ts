import type { App } from "../resource/app.ts";
import { keyOf, kindKey, type ObjectRef } from "../resource/identity.ts";
import { CRD, isBuiltInGroup } from "../resource/kinds.ts";
import { referencesOf } from "../resource/references.ts";
import type { Phase } from "../resource/stage.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import { chain, type Layer } from "./layers.ts";
import { providersOf } from "./needs.ts";
import { type Node, nodesOf } from "./node.ts";
import type { Plan } from "./plan.ts";
import { layOut } from "./planner.ts";
import { type Leaver, removalLayers } from "./removal.ts";

export interface DeletionInput {
  readonly app: App;
  /** The last revision's manifests. */
  readonly declared: readonly Declared[];
  readonly view: View;
  readonly leavers: readonly Leaver[];
  /** Whether the hook with this step's id is still to run. */
  isDue(id: string): boolean;
  nameOf(hook: Declared, phase: Phase): ObjectRef;
}

/**
 * A finalizer would wait for ever for an operator of a later wave, which goes earlier. So where the app loses a CRD,
 * that group's resources with finalizers go ahead of every workload, in their own order.
 */
export function beforeOperators(leavers: readonly Leaver[], view: View): Leaver[] {
  const groups = leavers.flatMap(({ ref }) => (kindKey(ref) === CRD ? ref.name.replace(/^[^.]*\./, "") : []));
  const finalized = leavers.filter(({ ref }) => {
    const live = !isBuiltInGroup(ref.group) && groups.includes(ref.group) ? lookUp(view, ref) : "absent";
    return typeof live !== "string" && live.metadata.finalizers?.length;
  });
  const wavesOf = (some: readonly Leaver[]): number[] => [...new Set(some.map(({ wave }) => wave))];
  const workloads = leavers.filter(({ ref }) => ref.group === "apps");
  const shift = Math.max(...wavesOf(workloads)) - Math.min(...wavesOf(finalized));
  return leavers.map((each) => (shift > 0 && finalized.includes(each) ? { ...each, wave: each.wave + shift } : each));
}

/** The keys of what these hooks refer to, with their accounts' rights. */
function neededBy(hooks: readonly Node[], all: readonly Node[]): Set<string> {
  const providers = providersOf(all);
  const reached = new Set(hooks);
  for (const { declared } of reached) {
    const referred = referencesOf(declared.object).flatMap(({ to }) => providers.of(to));
    for (const node of [...referred, ...providers.bindingsOf(declared.ref)]) reached.add(node);
  }
  return new Set([...reached].map(({ declared }) => declared.key));
}

/** PreDelete hooks, the app, PostDelete hooks, and last those hooks with what they needed. */
export function planDeletion({ app, declared, view, leavers, isDue, nameOf }: DeletionInput): Plan {
  const all = nodesOf(declared, view);
  const due = (phase: Phase): Node[] => all.filter(({ id, stage }) => stage.phase === phase && isDue(id));
  const [before, after] = [due("PreDelete"), due("PostDelete")];
  const hooks = [...before, ...after].map(({ declared: hook, stage }) => ({
    ref: nameOf(hook, stage.phase),
    wave: stage.wave,
  }));
  const needed = neededBy(after, all);
  const goesLast = ({ ref }: Leaver): boolean =>
    after.length > 0 && (needed.has(keyOf(ref)) || [CRD, "Namespace"].includes(kindKey(ref)));
  const going = [...new Map([...hooks, ...leavers].map((leaver) => [keyOf(leaver.ref), leaver])).values()];
  const postHooks = new Set(after.map(({ declared: hook }) => keyOf(nameOf(hook, "PostDelete"))));
  const isLate = (leaver: Leaver): boolean => goesLast(leaver) || postHooks.has(keyOf(leaver.ref));

  const [first, second] = [before, after].map((nodes) => layOut(nodes, view, false));
  const layers: Layer[] = [
    ...(first?.layers ?? []),
    ...removalLayers(
      going.filter((leaver) => !isLate(leaver)),
      "Delete",
    ),
    ...(second?.layers ?? []),
    ...removalLayers(going.filter(isLate), "Delete").map((layer) => ({ ...layer, id: `last:${layer.id}` })),
  ];
  const moves = [...(first?.moves ?? []), ...(second?.moves ?? [])];
  return { version: 1, app, steps: chain(layers), onFailure: [], moves, hazards: [], skipped: [], assumptions: [] };
}
