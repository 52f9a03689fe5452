/** The graph of all Applications, kept current by the watches. It wakes just those whose gate a change concerns. */
import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import type { SourceCommit } from "../../argo/api/progress.ts";
import { isSameRevisions } from "../../argo/api/rollout.ts";
import type { CommitResolver } from "../../argo/handover/holds.ts";
import { type FleetObject, isApplication } from "../../argo/handover/member.ts";
import { resolveDestination } from "../../argo/ownership.ts";
import { hasSameEdges, RolloutGraph, type RolloutNode, toRolloutNode } from "../../argo/rollout/graph.ts";
import { toRolloutMember } from "../../argo/rollout/member.ts";
import { type RolloutParent, toRolloutParent } from "../../argo/rollout/parent.ts";
import type { RolloutView } from "../../argo/rollout/view.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { formatApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { getList, getText, toJson } from "../../core/json.ts";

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
  readonly settings: Pick<ControllerSettings, "isPaused" | "resolveProject">;
  /** Called for one that has yet to see a commit, so that its replica polls. */
  onAwaited(object: FleetObject, commits: readonly SourceCommit[]): void;
}

/** All of a parent that a gate goes by, but for its turns. A failure is the cause of what it has not written. */
function summarizeParent(parent: RolloutParent | undefined): string {
  if (!parent) return "";
  const { object, isObserved, isPaused, commits, error, outOfSyncChildren, obsolete } = parent;
  const own = isApplication(object) ? toRolloutMember(object).hasFailed : object.metadata.generation;
  return toJson([isObserved, isPaused, commits, error, [...outOfSyncChildren], [...obsolete], own]);
}

/** All of a child that concerns the others of its parent, unless they wait for this very one. */
function summarizeChild(node: RolloutNode | undefined): string {
  if (!node?.stage) return "";
  const { hasFailed, state } = toRolloutMember(node.application);
  return toJson([hasFailed, state?.needs, node.application.metadata.deletionTimestamp]);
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
    return this.#deps.settings.isPaused(application);
  }

  /** A project counts only if it admits both, as anyone can write its name. */
  isSameTenant(a: Application, b: Application): boolean {
    if (a.metadata.namespace === b.metadata.namespace) return true;
    const isAdmitted = (each: Application): boolean =>
      resolveDestination(each, this.#deps.settings.resolveProject) !== undefined;
    return a.spec?.project === b.spec?.project && isAdmitted(a) && isAdmitted(b);
  }

  /** Anyone can write a parent's stamp. So a parent in another namespace counts only once its status lists the child. */
  toNode(application: Application): RolloutNode {
    const node = toRolloutNode(application);
    const isNear = node.parent?.split("/")[1] === application.metadata.namespace;
    return isNear || this.findParent(node.parent)?.children.has(node.key)
      ? node
      : { ...node, parent: undefined, stage: undefined };
  }

  resolve(commit: SourceCommit): string | undefined {
    return this.#deps.resolve(commit);
  }

  isBehind(object: FleetObject, commits: readonly SourceCommit[]): boolean {
    const behind = commits.filter((commit) => commit.id && commit.id !== (this.resolve(commit) ?? commit.id));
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
    if (!isApplication(object)) return;
    this.#updateNode(formatApp(object.metadata), isDeleted ? undefined : object);
    const { namespace } = object.metadata;
    const hasChildren = getList(object.status, "resources").some((each) => getText(each, "kind") === APPLICATIONS.kind);
    for (const key of hasChildren ? toRolloutParent(object).children : []) {
      const child = key.startsWith(`${namespace}/`) ? undefined : this.graph.get(key);
      if (child && !child.parent) this.#updateNode(key, child.application);
    }
  }

  #updateNode(key: string, application: Application | undefined): void {
    const [old, node] = [this.graph.get(key), application && this.toNode(application)];
    this.graph.update(key, node);
    this.#notify(TOPICS.application(key));
    const hasMoved = !hasSameEdges(old, node);
    const parents = hasMoved || summarizeChild(old) !== summarizeChild(node) ? [old?.stage, node?.stage] : [];
    for (const stage of parents) if (stage) this.#notify(TOPICS.parent(stage.parent));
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
    if (summarizeParent(before) !== summarizeParent(after)) this.#notify(TOPICS.parent(key));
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
