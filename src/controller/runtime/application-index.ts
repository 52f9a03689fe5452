/** What every Application and set has published, whichever replica has it, for the questions that one asks of the rest. */
import { type Application, getSources } from "../../argo/api/application.ts";
import { APPLICATION_SETS, APPLICATIONS, IN_CLUSTER } from "../../argo/api/names.ts";
import { listBranches, parseSourceProgress, type SourceProgress } from "../../argo/api/progress.ts";
import { isSetObserved } from "../../argo/appset/status.ts";
import {
  type ChildStatus,
  createOwnershipIndex,
  listChildren,
  type OwnershipIndex,
  resolveDestination,
} from "../../argo/ownership.ts";
import { type CommitResolver, createHoldTest, type PotentialOwner, type PruneHold } from "../../argo/prune-hold.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { isObserved } from "../../argo/status/staleness.ts";
import { raceAbort, withChildAbort } from "../../core/abort.ts";
import { formatApp } from "../../core/app.ts";
import { type ObjectRef, toKey, toRef } from "../../core/identity.ts";
import type { PushEvent } from "../repo/types.ts";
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

/** What one version of an Application or a set says. */
interface Summary extends PotentialOwner {
  readonly children: readonly ChildStatus[];
}

const isApplication = (object: ReconciledObject): object is Application => object.kind === APPLICATIONS.kind;

function summarize(object: ReconciledObject): Summary {
  const [progress, children] = [parseSourceProgress(object), listChildren(object)];
  const hasSeenSpec = progress && (isApplication(object) ? isObserved(object) : isSetObserved(object));
  const isApplying =
    object.operation !== undefined && children.some(({ isSynced, isObsolete }) => !isSynced && !isObsolete);
  return {
    commits: [],
    ...progress,
    children,
    state: !hasSeenSpec ? "unobserved" : isApplying ? "applying" : undefined,
  };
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
  /** By `namespace/name`. Their controllers keep both maps current, and call `notify`. */
  readonly applications = new Map<string, Application>();
  /** By UID. */
  readonly sets = new Map<string, ReconciledObject>();
  readonly ownership: OwnershipIndex;
  readonly resolve: CommitResolver;
  /** A number that rises with each change. */
  version = 0;
  readonly #deps: ApplicationIndexDeps;
  /** The namespaces that have been listed, for each kind. */
  readonly #listed = { [APPLICATIONS.kind]: new Set<string>(), [APPLICATION_SETS.kind]: new Set<string>() };
  readonly #summaries = new WeakMap<ReconciledObject, Summary>();
  readonly #listeners = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(deps: ApplicationIndexDeps) {
    this.#deps = deps;
    this.resolve = deps.resolve;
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

  readonly notify = (): void => {
    this.version++;
    if (this.#listeners.size === 0) return;
    this.#timer ??= setTimeout(() => {
      const listeners = [...this.#listeners];
      this.#timer = undefined;
      this.#listeners.clear();
      for (const listener of listeners) listener();
    }, NOTIFY_DEBOUNCE).unref();
  };

  /**
   * Looks at all the others once, and gives a function that says what holds up the prune of an object by `owner`. With
   * no object it says that of any.
   */
  findPruneHolds(owner: ReconciledObject, progress: SourceProgress): (ref?: ObjectRef) => PruneHold[] {
    const { namespaces, resolve, onAwaited } = this.#deps;
    if (Object.values(this.#listed).some(({ size }) => size < namespaces.length))
      return () => [{ reason: "the other Applications have yet to be listed", isPending: true }];
    const obsolete = this.#listObsolete();
    const [test, ownKey] = [createHoldTest(progress, resolve), toKey(toRef(owner))];
    const holders = this.#listLive().flatMap((other) => {
      if (other.metadata.uid === owner.metadata.uid) return [];
      const { children, ...summary } = this.#summarize(other);
      // The commit that drops an Application often takes its folder too. It would then hold up its own deletion.
      const broken = summary.broken && !obsolete.has(toKey(toRef(other))) ? summary.broken : undefined;
      const hold = test(
        { ...summary, broken },
        children.some(({ key }) => key === ownKey),
      );
      if (hold?.isPending) onAwaited(other, summary.commits);
      return hold ? { other, hold, isParent: children.length > 0 } : [];
    });
    return (ref) =>
      holders.flatMap(({ other, hold, isParent }) =>
        !(ref && toKey(ref) === toKey(toRef(other))) && (isParent || this.#mayDeclare(other, owner, ref))
          ? { ...hold, reason: `${other.kind} ${formatApp(other.metadata)} ${hold.reason}, and may declare it` }
          : [],
      );
  }

  /** Whether the parent or the set of an Application no longer declares it. */
  isObsolete(application: Application): boolean {
    return this.#listObsolete().has(toKey(toRef(application)));
  }

  #listLive(): ReconciledObject[] {
    return [...this.applications.values(), ...this.sets.values()].filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  #listObsolete(): Set<string> {
    const children = this.#listLive().flatMap((each) => this.#summarize(each).children);
    return new Set(children.flatMap(({ key, isObsolete }) => (isObsolete ? key : [])));
  }

  #summarize(object: ReconciledObject): Summary {
    const summary = this.#summaries.get(object) ?? summarize(object);
    this.#summaries.set(object, summary);
    if (!isApplication(object) || !this.#deps.settings.isPaused(object)) return summary;
    return { ...summary, state: "paused", commits: listBranches(getSources(object.spec)) };
  }

  /** Whether the other's destination and project let it have the object, or the objects of an Application. */
  #mayDeclare(other: ReconciledObject, owner: ReconciledObject, ref: ObjectRef | undefined): boolean {
    if (!isApplication(other) || ref?.kind === APPLICATION_SETS.kind) return true;
    const { resolveProject } = this.#deps.settings;
    const child = ref?.kind === APPLICATIONS.kind ? this.applications.get(`${ref.namespace}/${ref.name}`) : undefined;
    const theirs = resolveDestination(other, resolveProject);
    // One that cannot run as it is may be what a commit has broken.
    if (!theirs) return true;
    const { server } = theirs.target;
    const isOnServerOf = (each: ReconciledObject): boolean =>
      isApplication(each) && resolveDestination(each, resolveProject)?.target.server === server;
    if (child) return server === IN_CLUSTER || isOnServerOf(child);
    return isOnServerOf(owner) && !(ref && theirs.forbids(ref));
  }
}
