/** What every Application and set has published, whichever replica has it, for the questions that one asks of the rest. */
import type { Application } from "../../argo/api/application.ts";
import { APPLICATION_SETS, APPLICATIONS } from "../../argo/api/names.ts";
import { Fleet } from "../../argo/handover/fleet.ts";
import {
  type CommitResolver,
  createHoldTest,
  type PotentialOwner,
  type PruneHold,
  type PrunerProgress,
} from "../../argo/handover/holds.ts";
import { advanceMember, type FleetMember, toFleetMember, type UnpublishedAdvance } from "../../argo/handover/member.ts";
import { createOwnershipIndex, type OwnershipIndex } from "../../argo/ownership.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { raceAbort, withChildAbort } from "../../core/abort.ts";
import { memoize } from "../../core/collections.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { PushEvent } from "../repo/types.ts";
import { RolloutIndex } from "./rollout-index.ts";
import type { ReconciledObject, Shard } from "./sharded-controller.ts";

/** How long changes are gathered before those who wait look again. */
const NOTIFY_DEBOUNCE = 50;

interface ApplicationIndexDeps {
  readonly namespaces: readonly string[];
  readonly settings: ControllerSettings;
  readonly resolve: CommitResolver;
  /** Called for one that may be waited for until its replica polls the repository. */
  onAwaited(object: ReconciledObject, commits: PotentialOwner["commits"]): void;
}

/** Has all replicas poll a repository, once for each commit at which one waits for another's Application or set. */
export function createPollRequester(
  shard: Pick<Shard, "includes">,
  announce: (push: PushEvent) => void,
  resolve: CommitResolver,
): ApplicationIndexDeps["onAwaited"] {
  const requested = new Map<string, string>();
  return (object, commits) => {
    for (const commit of commits) {
      const [branch, latest] = [`${commit.repoURL} ${commit.revision}`, resolve(commit)];
      if (!latest || latest === commit.id || requested.get(branch) === latest || shard.includes(object)) continue;
      requested.set(branch, latest);
      announce({ urls: [commit.repoURL] });
    }
  };
}

export class ApplicationIndex {
  /** By `namespace/name`. Their controllers keep both maps current, and call `update`. */
  readonly applications = new Map<string, Application>();
  /** By UID. */
  readonly sets = new Map<string, ReconciledObject>();
  readonly ownership: OwnershipIndex;
  readonly rollouts: RolloutIndex;
  readonly resolve: CommitResolver;
  /** A number that rises with each change. */
  version = 0;
  readonly #deps: ApplicationIndexDeps;
  /** The namespaces that have been listed, for each kind. */
  readonly #listed = { [APPLICATIONS.kind]: new Set<string>(), [APPLICATION_SETS.kind]: new Set<string>() };
  readonly #members = new WeakMap<ReconciledObject, FleetMember>();
  readonly #unpublished = new Map<string, UnpublishedAdvance>();
  readonly #listeners = new Set<() => void>();
  #fleet: Fleet | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(deps: ApplicationIndexDeps) {
    this.#deps = deps;
    this.resolve = deps.resolve;
    this.rollouts = new RolloutIndex(deps);
    this.ownership = createOwnershipIndex(this.applications, this.#listed.Application, deps.settings.resolveProject);
  }

  markListed(kind: "Application" | "ApplicationSet", namespace: string): void {
    this.#listed[kind].add(namespace);
    this.notify();
  }

  /** A namespace's Applications, by name. */
  getApplicationsIn(namespace: string): Map<string, Application> {
    const here = [...this.applications.values()].filter(({ metadata }) => metadata.namespace === namespace);
    return new Map(here.map((each) => [each.metadata.name, each]));
  }

  /** Calls `listener` once, after the next change. */
  onNextChange(listener: () => void): void {
    this.#listeners.add(listener);
  }

  /** Resolves after the next change, or when one of the signals aborts. */
  waitForChange(signals: readonly AbortSignal[]): Promise<void> {
    const changed = new Promise<void>((resolve) => this.onNextChange(resolve));
    return withChildAbort(signals, ({ signal }) => raceAbort(changed, signal)).catch(() => {});
  }

  /** Takes in an Application or a set that has been added, changed or deleted. */
  readonly update = (object: ReconciledObject, isDeleted: boolean): void => {
    this.rollouts.update(object, isDeleted);
    this.notify();
  };

  /** Says what an Application of this replica has yet to write in its status, so that no prune need wait for that. */
  setUnpublished(key: string, advance: UnpublishedAdvance | undefined): void {
    if (advance) this.#unpublished.set(key, advance);
    if (advance || this.#unpublished.delete(key)) this.notify();
  }

  readonly notify = (): void => {
    this.version++;
    this.#fleet = undefined;
    if (this.#listeners.size === 0) return;
    this.#timer ??= setTimeout(() => {
      const listeners = [...this.#listeners];
      this.#timer = undefined;
      this.#listeners.clear();
      for (const listener of listeners) listener();
    }, NOTIFY_DEBOUNCE).unref();
  };

  get fleet(): Fleet {
    const {
      settings,
      namespaces: [namespace = ""],
    } = this.#deps;
    const toMember = (object: ReconciledObject): FleetMember =>
      memoize(this.#members, object, () => toFleetMember(object));
    this.#fleet ??= new Fleet(
      [
        ...Array.from(this.applications, ([key, each]) => advanceMember(toMember(each), this.#unpublished.get(key))),
        ...Array.from(this.sets.values(), toMember),
      ],
      settings,
      namespace,
    );
    return this.#fleet;
  }

  /** Whether every watched namespace has been listed. Until then, nothing can be concluded from what is absent. */
  get isSynced(): boolean {
    return Object.values(this.#listed).every(({ size }) => size >= this.#deps.namespaces.length);
  }

  /** Gives a function that says what holds up the prune of an object by `owner`, as things stand now. */
  findPruneHolds(owner: ReconciledObject, progress: PrunerProgress): (ref: ObjectRef) => PruneHold[] {
    if (!this.isSynced) return () => [{ reason: "the other Applications have yet to be listed", isPending: true }];
    const heads = new Map<string, string | undefined>();
    const resolve: CommitResolver = (commit) => {
      const key = `${commit.repoURL} ${commit.revision}`;
      if (!heads.has(key)) heads.set(key, this.resolve(commit));
      return heads.get(key);
    };
    const findHolds = this.fleet.findHolds(owner, createHoldTest(progress, resolve));
    return (ref) => {
      const holds = findHolds(ref);
      for (const { holder } of holds) this.#deps.onAwaited(holder.object, holder.commits);
      return holds;
    };
  }
}
