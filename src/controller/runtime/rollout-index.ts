/** The graph of all Applications, kept current by the watches. It wakes just those whose gate a change concerns. */
import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import type { SourceCommit } from "../../argo/api/progress.ts";
import { isSameRevisions } from "../../argo/api/rollout.ts";
import type { CommitResolver } from "../../argo/handover/holds.ts";
import type { FleetObject } from "../../argo/handover/member.ts";
import { hasSameEdges, RolloutGraph, type RolloutNode, toRolloutNode } from "../../argo/rollout/graph.ts";
import { looksFailed, type RolloutParent, toRolloutParent } from "../../argo/rollout/member.ts";
import type { RolloutView } from "../../argo/rollout/view.ts";
import { formatApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { toJson } from "../../core/json.ts";

/** What a reconciler can ask to be woken by. */
export const TOPICS = {
  /** Any change to one Application. */
  application: (key: string): string => `application ${key}`,
  /** A change to what a parent or a set has written or allows, to who its children are, or to which have failed. */
  parent: (key: string): string => `parent ${key}`,
  /** A change to whether `maxUpdate` lets one Application sync. */
  turn: (key: string): string => `turn ${key}`,
  /** A change to any edge that could close a cycle. */
  edges: "edges",
} as const;

/** How long changes of edges are gathered, since each concerns every app that has a gate. */
const EDGES_DEBOUNCE = 100;

export interface RolloutIndexDeps {
  readonly resolve: CommitResolver;
  isSkipped(application: Application): boolean;
  /** Called for one that has yet to see a commit, so that its replica polls. */
  onAwaited(object: FleetObject, commits: readonly SourceCommit[]): void;
}

function summarizeParent(parent: RolloutParent | undefined): string {
  if (!parent) return "";
  const { object, turns: _turns, unwritten, obsolete, ...rest } = parent;
  const isApp = object.kind === APPLICATIONS.kind;
  // A failure of a parent is the cause of what it has not written.
  return toJson([
    rest,
    [...unwritten],
    [...obsolete],
    object.metadata.deletionTimestamp,
    isApp && looksFailed(object as Application),
  ]);
}

export class RolloutIndex implements RolloutView {
  readonly graph = new RolloutGraph();
  readonly #deps: RolloutIndexDeps;
  /** By `Kind/namespace/name`. */
  readonly #parents = new Map<string, FleetObject>();
  readonly #listeners = new Map<string, Set<() => void>>();
  #edgesTimer: NodeJS.Timeout | undefined;

  constructor(deps: RolloutIndexDeps) {
    this.#deps = deps;
  }

  findParent(key: string | undefined): RolloutParent | undefined {
    const object = this.#parents.get(key ?? "");
    return object && toRolloutParent(object);
  }

  isSkipped(application: Application): boolean {
    return this.#deps.isSkipped(application);
  }

  isBehind(object: FleetObject, commits: readonly SourceCommit[]): boolean {
    const behind = commits.filter((commit) => commit.id && commit.id !== (this.#deps.resolve(commit) ?? commit.id));
    if (behind.length > 0) this.#deps.onAwaited(object, behind);
    return behind.length > 0;
  }

  /** Calls `listener` at each change that one of the topics covers. Gives the function that ends that. */
  subscribe(topics: readonly string[], listener: () => void): () => void {
    for (const topic of topics) memoize(this.#listeners, topic, () => new Set()).add(listener);
    return () => {
      for (const topic of topics) {
        this.#listeners.get(topic)?.delete(listener);
        if (this.#listeners.get(topic)?.size === 0) this.#listeners.delete(topic);
      }
    };
  }

  /** Takes in an Application or a set that has been added, changed or deleted. */
  update(object: FleetObject, isDeleted: boolean): void {
    this.#updateParent(object, isDeleted);
    if (object.kind !== APPLICATIONS.kind) return;
    const key = formatApp(object.metadata);
    const [old, node] = [this.graph.get(key), isDeleted ? undefined : toRolloutNode(object as Application)];
    this.graph.update(key, node);
    this.#notify(TOPICS.application(key));
    const hasMoved = !hasSameEdges(old, node);
    const summarize = (each: RolloutNode | undefined): string =>
      toJson(each && [looksFailed(each.application), each.application.metadata.deletionTimestamp]);
    if (hasMoved || summarize(old) !== summarize(node))
      for (const parent of new Set([old?.stage?.parent, node?.stage?.parent]))
        if (parent) this.#notify(TOPICS.parent(parent));
    if (hasMoved && (this.graph.hasDependencies || old?.dependsOn.length)) this.#notifyOfEdges();
  }

  #updateParent(object: FleetObject, isDeleted: boolean): void {
    const key = `${object.kind}/${formatApp(object.metadata)}`;
    const old = this.#parents.get(key);
    // A set may be made again under its name before the deletion of the old one is seen.
    if (isDeleted && old?.metadata.uid !== object.metadata.uid) return;
    if (isDeleted) this.#parents.delete(key);
    else this.#parents.set(key, object);
    if (!this.#listeners.has(TOPICS.parent(key))) return;
    const [before, after] = [old && toRolloutParent(old), this.findParent(key)];
    if (
      summarizeParent(before) !== summarizeParent(after) ||
      (object.kind !== APPLICATIONS.kind && old?.metadata.generation !== object.metadata.generation)
    )
      this.#notify(TOPICS.parent(key));
    for (const [name, revisions] of after?.turns ?? [])
      if (!isSameRevisions(revisions, before?.turns.get(name)))
        this.#notify(TOPICS.turn(`${object.metadata.namespace}/${name}`));
  }

  #notifyOfEdges(): void {
    this.#edgesTimer ??= setTimeout(() => {
      this.#edgesTimer = undefined;
      this.#notify(TOPICS.edges);
    }, EDGES_DEBOUNCE).unref();
  }

  #notify(topic: string): void {
    for (const listener of this.#listeners.get(topic) ?? []) listener();
  }
}
