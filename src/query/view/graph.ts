/** From verdicts and manifests to the graph of what waits for what. Pure. */
import { APPLICATIONS } from "../../argo/api/names.ts";
import { isApplicationOrSet } from "../../argo/ownership.ts";
import { groupBy } from "../../core/collections.ts";
import { type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { findReferences } from "../../core/references.ts";
import type { Stage } from "../../core/stage.ts";
import {
  findRootCause,
  flattenVerdict,
  isWaveReady,
  traceToCause,
  type Verdict,
  WORST_FIRST,
} from "../../health/verdict.ts";
import type { Move } from "../../plan/plan.ts";
import type { ExplainedObject } from "../why/explanation.ts";
import type { AppDetail, AppTarget, GraphLink, GraphNode } from "./model.ts";

const FIRST_WAVE: Stage = { phase: "Sync", wave: 0 };

const MAKES_PODS = /^(Pod|(apps|batch)\/(?!ControllerRevision)\w+|argoproj\.io\/(Rollout|Workflow))$/;

const HOOK_MESSAGES = {
  ready: "ran, and has been deleted",
  failed: "failed, and has been deleted",
  held: "has not run",
  skipped: "was skipped by the last sync",
};

/** One run of a hook, which may be yet to come or have left no object. */
export interface HookRun {
  readonly ref: ObjectRef;
  readonly stage: Stage;
  readonly state: keyof typeof HOOK_MESSAGES;
}

export interface GraphInput {
  readonly objects: readonly ExplainedObject[];
  readonly hooks: readonly HookRun[];
  /** The objects as they are declared, or else as they are in the cluster. */
  readonly manifests: readonly KubeObject[];
  readonly moves: readonly Move[];
  /** The keys of the objects that differ from their source. */
  readonly differing: ReadonlySet<string>;
}

/** The page of an Application or a set. */
export function toChildTarget({ group, kind, namespace = "", name }: ObjectRef): AppTarget | undefined {
  if (!isApplicationOrSet({ group, kind })) return undefined;
  return { type: kind === APPLICATIONS.kind ? "application" : "applicationset", namespace, name };
}

function describeKind(ref: ObjectRef): Pick<GraphNode, "target" | "hasLog"> {
  const [target, hasLog] = [toChildTarget(ref), MAKES_PODS.test(toKindKey(ref))];
  return { ...(target && { target }), ...(hasLog && { hasLog }) };
}

function groupByRootCause(objects: readonly ExplainedObject[]): AppDetail["troubles"] {
  const unhealthy = objects.flatMap(({ held, verdict }) => (held || isWaveReady(verdict.state) ? [] : verdict));
  const rank = ({ state }: Verdict): number => WORST_FIRST.indexOf(state);
  const depth = (verdict: Verdict): number => traceToCause(verdict).length;
  // Of those with one cause, the longest chain tells the most.
  const sorted = unhealthy.sort((a, b) => rank(a) - rank(b) || depth(b) - depth(a));
  const toCauseKey = (verdict: Verdict): string =>
    `${toKey(findRootCause(verdict).subject)} ${findRootCause(verdict).reason}`;
  return [...groupBy(sorted, toCauseKey).values()].map(([verdict, ...rest]) => {
    const shown = new Set(flattenVerdict(verdict).map(({ subject }) => toKey(subject)));
    return { verdict, others: rest.filter(({ subject }) => !shown.has(toKey(subject))).length };
  });
}

function buildOwnNodes({ objects, hooks, moves, differing }: GraphInput): Map<string, GraphNode> {
  const runs = new Map(hooks.toReversed().map((each) => [toKey(each.ref), each]));
  const nodes = new Map<string, GraphNode>();
  for (const [key, run] of runs) {
    const state = run.state === "skipped" ? "held" : run.state;
    nodes.set(key, { key, ...run, state, hook: true, message: HOOK_MESSAGES[run.state] });
  }
  for (const { ref, hook, stage, held, verdict } of objects) {
    const key = toKey(ref);
    const { state, message, reason } = verdict;
    const status = held ? ({ state: "held", message } as const) : { state, message, reason };
    const place = stage ?? runs.get(key)?.stage ?? FIRST_WAVE;
    nodes.set(key, { key, ref, hook, ...status, stage: place, differs: differing.has(key), ...describeKind(ref) });
  }
  for (const move of moves) {
    const node = nodes.get(toKey(move.ref));
    if (node) nodes.set(node.key, { ...node, move, stage: move.to });
  }
  return nodes;
}

export function buildGraph(input: GraphInput): Pick<AppDetail, "nodes" | "links" | "troubles"> {
  const nodes = buildOwnNodes(input);
  const links = new Map<string, GraphLink>();
  for (const manifest of input.manifests) {
    const from = toKey(toRef(manifest));
    for (const { to: ref, verb } of nodes.has(from) ? findReferences(manifest) : []) {
      const to = toKey(ref);
      if (nodes.has(to) && to !== from) links.set(`${from} ${to}`, { from, to, verb });
    }
  }
  const trace = (verdict: Verdict, stage: Stage, within?: AppTarget): void => {
    const { subject: ref, state, message, reason, waitsOn = [] } = verdict;
    const key = toKey(ref);
    const target = toChildTarget(ref) ?? within;
    const node = nodes.get(key) ?? {
      key,
      ref,
      stage,
      state,
      message,
      reason,
      outside: true,
      ...(target ? { target } : describeKind(ref)),
    };
    const causes = waitsOn.filter(({ subject }) => toKey(subject) !== key);
    nodes.set(key, { ...node, role: causes.length > 0 || node.role === "waiter" ? "waiter" : "cause" });
    for (const cause of causes) {
      const to = toKey(cause.subject);
      links.set(`${key} ${to}`, { verb: "waits for", ...links.get(`${key} ${to}`), from: key, to, leadsToCause: true });
      trace(cause, node.stage, target);
    }
  };
  const troubles = groupByRootCause(input.objects);
  for (const { verdict } of troubles) trace(verdict, FIRST_WAVE);
  return { nodes: [...nodes.values()], links: [...links.values()], troubles };
}
