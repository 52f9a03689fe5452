/** Which Applications wait for which: by `depends-on`, by their waves under one parent, and by the steps of one set. */
import { formatApp, getOwnerApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { AnnotationError } from "../../core/object.ts";
import { parseWave } from "../../plan/desired/annotations.ts";
import type { Application } from "../api/application.ts";
import { APPLICATION_SETS } from "../api/names.ts";
import { isAutomated } from "../api/operation.ts";
import { getStep, listDependencies, NO_STEP } from "../api/rollout.ts";
import { getController } from "../appset/ownership.ts";
import type { FleetObject } from "../handover/member.ts";

/** An Application's place among the others of its parent or its set. */
export interface RolloutStage {
  readonly type: "Wave" | "Step";
  /** The parent or the set, as `Kind/namespace/name`. */
  readonly parent: string;
  readonly number: number;
}

export interface RolloutNode {
  /** `namespace/name`, as in `dependsOn`. */
  readonly key: string;
  readonly application: Application;
  readonly dependsOn: readonly string[];
  /** The Application that declares it or the set that generates it, as `Kind/namespace/name`. */
  readonly parent?: string;
  readonly stage?: RolloutStage;
}

export function findParentKey(application: FleetObject): string | undefined {
  const owner = getController(application);
  const isSet = owner?.kind === APPLICATION_SETS.kind;
  return isSet ? `${owner.kind}/${application.metadata.namespace}/${owner.name}` : getOwnerApp(application);
}

/** Its wave. One that is mistyped stops the parent's sync, and so counts as none here. */
function findWave(application: Application): number | undefined {
  try {
    return parseWave(application);
  } catch (error) {
    if (error instanceof AnnotationError) return undefined;
    throw error;
  }
}

function findStage(application: Application, parent: string): RolloutStage | undefined {
  const isOfSet = parent.startsWith(`${APPLICATION_SETS.kind}/`);
  const number = isOfSet ? getStep(application) : isAutomated(application) ? findWave(application) : undefined;
  return number === undefined ? undefined : { type: isOfSet ? "Step" : "Wave", parent, number };
}

/** `parent` is for an Application that is only declared, and has no stamp to say it. */
export function toRolloutNode(application: Application, parent = findParentKey(application)): RolloutNode {
  return {
    key: formatApp(application.metadata),
    application,
    dependsOn: listDependencies(application),
    parent,
    stage: parent === undefined ? undefined : findStage(application, parent),
  };
}

/** Whether two versions of a node have the same edges. */
export function hasSameEdges(a: RolloutNode | undefined, b: RolloutNode | undefined): boolean {
  const [first, second] = [a, b].map((each) => each && [each.dependsOn, each.stage?.parent, each.stage?.number].join());
  return first === second;
}

export class RolloutGraph {
  readonly #nodes = new Map<string, RolloutNode>();
  /** The keys of each parent's children, by the number of their stage. */
  readonly #stages = new Map<string, Map<number, Set<string>>>();
  /** By key, the keys of those that name it in `depends-on`, whether it exists or not. */
  readonly #dependents = new Map<string, Set<string>>();
  /** By parent, the keys of the children that have `depends-on`. */
  readonly #dependentChildren = new Map<string, Set<string>>();
  readonly #cycles = new Map<string, readonly string[]>();

  constructor(nodes: Iterable<RolloutNode> = []) {
    for (const node of nodes) this.update(node.key, node);
  }

  get(key: string): RolloutNode | undefined {
    return this.#nodes.get(key);
  }

  /** Adds, replaces or removes a node. */
  update(key: string, node: RolloutNode | undefined): void {
    const old = this.#nodes.get(key);
    if (node) this.#nodes.set(key, node);
    else this.#nodes.delete(key);
    if (hasSameEdges(old, node)) return;
    this.#cycles.clear();
    if (old) this.#unlink(old);
    if (node) this.#link(node);
  }

  /** The nodes in those stages of a parent whose number passes the test, in the order of the stages. */
  listStages(parent: string, test: (number: number) => boolean): RolloutNode[] {
    const stages = [...(this.#stages.get(parent) ?? [])].filter(([number]) => test(number));
    return stages.sort(([a], [b]) => a - b).flatMap(([, keys]) => this.#getAll(keys));
  }

  /** The nodes in the stages before its own. */
  listEarlier({ stage }: RolloutNode): RolloutNode[] {
    return stage ? this.listStages(stage.parent, (number) => isBefore(number, stage)) : [];
  }

  hasEarlier({ stage }: RolloutNode): boolean {
    return (
      stage !== undefined && [...(this.#stages.get(stage.parent)?.keys() ?? [])].some((each) => isBefore(each, stage))
    );
  }

  /** Whether any node has `depends-on`. Stages alone make no cycle. */
  get hasDependencies(): boolean {
    return this.#dependents.size > 0;
  }

  listDependents(key: string): RolloutNode[] {
    return this.#getAll(this.#dependents.get(key) ?? []);
  }

  /** The shortest chain of waits from one node to another, with both ends. It is empty if there is none. */
  findPath(from: RolloutNode, to: string): string[] {
    const previous = new Map<string, string>();
    /** For each parent, the stage before which all have been visited. */
    const visitedBefore = new Map<string, number>();
    const queue = [from];
    for (const node of queue) {
      const { stage } = node;
      const isNewStage = stage && stage.number > (visitedBefore.get(stage.parent) ?? Number.NEGATIVE_INFINITY);
      if (isNewStage) visitedBefore.set(stage.parent, stage.number);
      for (const next of [...this.#getAll(node.dependsOn), ...(isNewStage ? this.listEarlier(node) : [])]) {
        if (next.key === to) return [...tracePath(previous, from.key, node.key), to];
        if (previous.has(next.key) || next.key === from.key) continue;
        previous.set(next.key, node.key);
        queue.push(next);
      }
    }
    return [];
  }

  /** A chain of waits from a node back to itself. */
  findCycle(node: RolloutNode): readonly string[] {
    const canLeaveStages = node.dependsOn.length > 0 || this.#dependentChildren.has(node.stage?.parent ?? "");
    return canLeaveStages ? memoize(this.#cycles, node.key, () => this.findPath(node, node.key)) : [];
  }

  #getAll(keys: Iterable<string>): RolloutNode[] {
    return [...keys].flatMap((key) => this.#nodes.get(key) ?? []);
  }

  #link({ key, dependsOn, stage }: RolloutNode): void {
    for (const each of dependsOn) memoize(this.#dependents, each, () => new Set()).add(key);
    if (!stage) return;
    if (dependsOn.length > 0) memoize(this.#dependentChildren, stage.parent, () => new Set()).add(key);
    const stages = memoize(this.#stages, stage.parent, () => new Map<number, Set<string>>());
    memoize(stages, stage.number, () => new Set()).add(key);
  }

  #unlink({ key, dependsOn, stage }: RolloutNode): void {
    for (const each of dependsOn) removeFromSet(this.#dependents, each, key);
    const stages = stage && this.#stages.get(stage.parent);
    if (!stages) return;
    removeFromSet(this.#dependentChildren, stage.parent, key);
    removeFromSet(stages, stage.number, key);
    if (stages.size === 0) this.#stages.delete(stage.parent);
  }
}

function isBefore(number: number, stage: RolloutStage): boolean {
  return number < stage.number && (stage.type === "Wave" || number !== NO_STEP);
}

function removeFromSet<K>(sets: Map<K, Set<string>>, at: K, item: string): void {
  sets.get(at)?.delete(item);
  if (sets.get(at)?.size === 0) sets.delete(at);
}

function tracePath(previous: ReadonlyMap<string, string>, first: string, last: string): string[] {
  const path = [last];
  for (let key = last; key !== first; path.push(key)) key = previous.get(key) ?? first;
  return path.reverse();
}

/** What is wrong with an Application's dependencies, in a sentence for each fault. */
export function findDependencyErrors(node: RolloutNode, graph: RolloutGraph): { missing?: string; cycle?: string } {
  const missing = node.dependsOn.filter((key) => !graph.get(key));
  const cycle = graph.findCycle(node);
  const isOnlyByName = cycle.slice(1).every((key, index) => graph.get(cycle[index] ?? "")?.dependsOn.includes(key));
  const remedy = `Take a name out of depends-on${isOnlyByName ? "" : ", or change a wave or a step"}`;
  const shown = cycle.length > 12 ? [...cycle.slice(0, 10), "…", node.key] : cycle;
  return {
    missing:
      missing.length > 0 ? `It depends on ${missing.join(" and ")}, and there is no such Application.` : undefined,
    cycle: cycle.length > 0 ? `These Applications wait for each other: ${shown.join(" → ")}. ${remedy}.` : undefined,
  };
}
