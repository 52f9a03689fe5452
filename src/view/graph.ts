import { opensWave, pathToCause, rootCause, type Verdict, WORST_FIRST } from "../health/verdict.ts";
import type { Move } from "../plan/plan.ts";
import { chainOf } from "../plan/stuck.ts";
import { groupBy } from "../resource/group.ts";
import { keyOf, type ObjectRef, refOf } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { referencesOf } from "../resource/references.ts";
import type { Stage } from "../resource/stage.ts";
import type { ExplainedObject } from "../sync/why/explanation.ts";
import type { Link, Node, Picture } from "./model.ts";

/* From verdicts and manifests to the graph of what waits for what. Pure. */

const FIRST_WAVE: Stage = { phase: "Sync", wave: 0 };

const HOOK_MESSAGES = {
  ready: "ran, and has been deleted",
  failed: "failed, and has been deleted",
  held: "has not run",
};

/** One run of a hook, which may be yet to come or have left no object. */
export interface HookRun {
  readonly ref: ObjectRef;
  readonly stage: Stage;
  readonly state: keyof typeof HOOK_MESSAGES;
}

export interface Materials {
  readonly objects: readonly ExplainedObject[];
  readonly hooks: readonly HookRun[];
  /** As they are declared, or else as they are. */
  readonly manifests: readonly KubeObject[];
  readonly moves: readonly Move[];
  /** The keys of those that differ from their source. */
  readonly differing: ReadonlySet<string>;
}

export function troublesIn(objects: readonly ExplainedObject[]): Picture["troubles"] {
  const unwell = objects.flatMap(({ held, verdict }) => (held || opensWave(verdict.state) ? [] : verdict));
  const rank = ({ state }: Verdict): number => WORST_FIRST.indexOf(state);
  const depth = (verdict: Verdict): number => pathToCause(verdict).length;
  // Of those with one cause, the longest chain tells the most.
  const sorted = unwell.sort((a, b) => rank(a) - rank(b) || depth(b) - depth(a));
  const causeOf = (verdict: Verdict): string => `${keyOf(rootCause(verdict).subject)} ${rootCause(verdict).reason}`;
  return [...groupBy(sorted, causeOf).values()].map(([verdict, ...rest]) => {
    const told = new Set(chainOf(verdict).map(({ subject }) => keyOf(subject)));
    return { verdict, others: rest.filter(({ subject }) => !told.has(keyOf(subject))).length };
  });
}

function ownNodes({ objects, hooks, moves, differing }: Materials): Map<string, Node> {
  const runs = new Map(hooks.toReversed().map((each) => [keyOf(each.ref), each]));
  const nodes = new Map<string, Node>();
  for (const [key, run] of runs) {
    nodes.set(key, { key, ...run, hook: true, message: HOOK_MESSAGES[run.state] });
  }
  for (const { ref, hook, stage, held, verdict } of objects) {
    const key = keyOf(ref);
    const { state, message, reason } = verdict;
    const standing = held ? ({ state: "held", message } as const) : { state, message, reason };
    const place = stage ?? runs.get(key)?.stage ?? FIRST_WAVE;
    nodes.set(key, { key, ref, hook, ...standing, stage: place, differs: differing.has(key) });
  }
  for (const move of moves) {
    const node = nodes.get(keyOf(move.ref));
    if (node) nodes.set(node.key, { ...node, move, stage: move.to });
  }
  return nodes;
}

export function graphOf(materials: Materials): Pick<Picture, "nodes" | "links" | "troubles"> {
  const nodes = ownNodes(materials);
  const links = new Map<string, Link>();
  for (const manifest of materials.manifests) {
    const from = keyOf(refOf(manifest));
    for (const { to: ref, verb } of nodes.has(from) ? referencesOf(manifest) : []) {
      const to = keyOf(ref);
      if (nodes.has(to) && to !== from) links.set(`${from} ${to}`, { from, to, verb });
    }
  }
  const trace = (verdict: Verdict, stage: Stage): void => {
    const { subject: ref, state, message, reason, waitsOn = [] } = verdict;
    const key = keyOf(ref);
    const node = nodes.get(key) ?? { key, ref, stage, state, message, reason, outside: true };
    const causes = waitsOn.filter(({ subject }) => keyOf(subject) !== key);
    nodes.set(key, { ...node, role: causes.length > 0 || node.role === "waiter" ? "waiter" : "cause" });
    for (const cause of causes) {
      const to = keyOf(cause.subject);
      links.set(`${key} ${to}`, { verb: "waits for", ...links.get(`${key} ${to}`), from: key, to, leadsToCause: true });
      trace(cause, node.stage);
    }
  };
  const troubles = troublesIn(materials.objects);
  for (const { verdict } of troubles) trace(verdict, FIRST_WAVE);
  return { nodes: [...nodes.values()], links: [...links.values()], troubles };
}
