/** Reconciles one ApplicationSet: it runs the generators, writes the Applications and publishes the status. */

import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, isCascading } from "../../argo/api/names.ts";
import { type AppSetChanges, type GeneratorCommit, planAppSetChanges } from "../../argo/appset/changes.ts";
import { type GeneratedSet, generateSet } from "../../argo/appset/generate.ts";
import type { RepoRevision } from "../../argo/appset/generators/params.ts";
import { getSetPolicy, isControlledBy, isOwnedBy, withoutOwner } from "../../argo/appset/ownership.ts";
import { AppSetError, getSetIgnoreRules } from "../../argo/appset/spec.ts";
import {
  type AppSetProblem,
  type AppSetProgress,
  buildAppSetStatus,
  getErrorReason,
  summarizeProgress,
} from "../../argo/appset/status.ts";
import type { GeneratorAccess } from "../../argo/settings/types.ts";
import { formatApp } from "../../core/app.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { getText, toDigest } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import { loadIgnorer } from "../../engine/prepare/dry-run.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Ignorer } from "../../plan/diff/ignore/rules.ts";
import type { RepoTree } from "../../source/fetch/tree.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RepoTreeReader } from "../repo/types.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices, ReconciledObject } from "../runtime/services.ts";
import { ApplicationWriter, SET_MANAGER } from "./writer.ts";

export type GeneratorOutcome =
  | { readonly generation: GeneratedSet; readonly commits: readonly GeneratorCommit[]; readonly ignorer: Ignorer }
  | { readonly problem: AppSetProblem; readonly retryAt?: number };

/** Runs a set's generators whenever they may give something else, and only then. */
export class GeneratorRunner {
  readonly #services: Pick<ControllerServices, "settings" | "cluster">;
  readonly #trees: RepoTreeReader;
  #last: { readonly spec: string; readonly access: string; readonly outcome: GeneratorOutcome } | undefined;
  #hasMoved = false;
  #failures = 0;

  constructor(services: Pick<ControllerServices, "settings" | "cluster" | "sources">, onChange: () => void) {
    this.#services = services;
    this.#trees = services.sources.openTreeReader(() => {
      this.#hasMoved = true;
      onChange();
    });
  }

  async run(set: ReconciledObject, signal: AbortSignal): Promise<GeneratorOutcome> {
    const { settings, cluster } = this.#services;
    const project = getText(set, "spec", "template", "spec", "project") || "default";
    let access: GeneratorAccess;
    try {
      access = settings.getGeneratorAccess(set.metadata.namespace, project);
    } catch (error) {
      return { problem: toSetProblem(error) };
    }
    const [last, spec] = [this.#last, toDigest(set.spec)];
    const isDue = last && "retryAt" in last.outcome && (last.outcome.retryAt ?? 0) <= cluster.now();
    // An edit often comes with a commit that it needs, which the last poll was too early for.
    const asksRepository =
      isDue || last?.spec !== spec || set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined;
    if (last && !asksRepository && !this.#hasMoved && last.access === access.digest) return last.outcome;
    // If this try throws, the next must not go by the one before.
    this.#last = undefined;
    this.#hasMoved = false;
    const outcome = await this.#generate(set, access, asksRepository, signal);
    this.#last = { spec, access: access.digest, outcome };
    return outcome;
  }

  close(): void {
    this.#trees.close();
  }

  async #generate(
    set: ReconciledObject,
    access: GeneratorAccess,
    asksRepository: boolean,
    signal: AbortSignal,
  ): Promise<GeneratorOutcome> {
    const { repositories, pollEvery, hasStrictGlobs, clusters } = access;
    const options = { repositories, pollEvery, signal, refresh: asksRepository ? ("normal" as const) : undefined };
    try {
      const commits = new Map<RepoTree, GeneratorCommit>();
      const generation = await this.#trees.browse(options, (open) => {
        const tree = async (wanted: RepoRevision): Promise<RepoTree> => {
          const opened = await open(wanted);
          commits.set(opened, { ...wanted, id: opened.commit });
          return opened;
        };
        return generateSet(set, { tree, hasStrictGlobs, clusters: () => clusters });
      });
      const ignorer = await loadIgnorer(getSetIgnoreRules(generation.spec));
      this.#failures = 0;
      return { generation, ignorer, commits: [...commits.values()] };
    } catch (error) {
      signal.throwIfAborted();
      return {
        problem: toSetProblem(error),
        retryAt: this.#services.cluster.now() + computeDelay(++this.#failures, FAILURE_BACKOFF),
      };
    }
  }
}

export function toSetProblem(error: unknown): AppSetProblem {
  if (!(error instanceof FairleadError)) throw error;
  return { reason: getErrorReason(error instanceof AppSetError ? error : { path: [] }), message: error.message };
}

/** The pause between reconciles, since a thousand Applications that sync would each ask for several. */
const PAUSE = 0.25 * SECOND;

export interface AppSetServices extends Omit<ControllerServices, "ownership" | "caches"> {
  /** The Applications of a namespace, by name. */
  applicationsIn(namespace: string): ReadonlyMap<string, Application>;
}

/** Keeps the Applications of one set. Whatever goes wrong in here stays with that set. */
export class ApplicationSetReconciler {
  #set: ReconciledObject;
  readonly #services: AppSetServices;
  readonly #loop: ReconcileLoop;
  readonly #generators: GeneratorRunner;
  readonly #writer: ApplicationWriter;
  #generated: GeneratorOutcome | undefined;
  #names: ReadonlySet<string> = new Set();
  /**
   * A digest of the last status that was sent and of what came back. A CRD may drop fields, and this tells that from a
   * change.
   */
  #published: string | undefined;

  constructor(set: ReconciledObject, services: AppSetServices) {
    this.#set = set;
    this.#services = services;
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#reconcile(),
      now: () => services.cluster.now(),
      onError: (error) => this.#log("error", `It could not be reconciled: ${getMessage(error)}`),
      pause: PAUSE,
    });
    this.#generators = new GeneratorRunner(services, this.#loop.enqueue);
    this.#writer = new ApplicationWriter(services, this.#loop.signal);
  }

  update(set: ReconciledObject): void {
    if (Number(set.metadata.resourceVersion) <= Number(this.#set.metadata.resourceVersion)) return;
    this.#set = set;
    this.enqueue();
  }

  /** Reconciles again if an Application that has come, changed or gone concerns this set. */
  onApplicationChange(application: Application): void {
    const { name, namespace } = application.metadata;
    if (namespace === this.#set.metadata.namespace && (this.#names.has(name) || isOwnedBy(this.#set, application)))
      this.enqueue();
  }

  enqueue(): void {
    this.#loop.enqueue();
  }

  async close(): Promise<void> {
    const stopped = this.#loop.close();
    this.#generators.close();
    await stopped;
  }

  async #reconcile(): Promise<number | undefined> {
    const set = this.#set;
    if (set.metadata.deletionTimestamp) return void (await this.#reconcileDelete(set));
    const outcome = await this.#generators.run(set, this.#loop.signal);
    // A fetch can take long, and what was generated from an earlier spec must delete nothing.
    if (this.#set !== set) return 0;
    const progress = await this.#applyChanges(set, outcome);
    if (!progress) return undefined;
    await this.#publish(set, progress);
    if (set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined) {
      await this.#patch({ metadata: { annotations: { [ANNOTATIONS.refreshSet]: null } } });
    }
    return progress.retryAt;
  }

  /**
   * Writes and deletes the set's Applications. Undefined if the set turns out to be going, or a write must be made
   * again once the watch has caught up.
   */
  async #applyChanges(
    set: ReconciledObject,
    outcome: GeneratorOutcome,
  ): Promise<(AppSetProgress & { retryAt?: number }) | undefined> {
    if ("problem" in outcome) return { isGenerated: false, problems: [outcome.problem], retryAt: outcome.retryAt };
    if (outcome !== this.#generated) {
      this.#writer.forgetRefusals();
      this.#names = new Set(outcome.generation.applications.map(({ metadata }) => metadata.name));
      this.#generated = outcome;
    }
    const { settings, applicationsIn } = this.#services;
    let changes: AppSetChanges;
    try {
      changes = planAppSetChanges({
        ...outcome,
        set,
        rules: settings.getAppSetConfig(),
        live: applicationsIn(set.metadata.namespace),
      });
    } catch (error) {
      return { isGenerated: true, problems: [toSetProblem(error)] };
    }
    const adopts = changes.writes.some(({ live }) => live && !isControlledBy(set, live));
    if (adopts && !(await this.#isStillLive(set))) return undefined;
    const { failures, hasConflict, retryAt } = await this.#writer.apply(set, changes);
    // A set that said it was ready before it owned its Applications would lose them with the prune of its old name.
    if (hasConflict && failures.length === 0) return undefined;
    return { ...summarizeProgress(changes, failures), retryAt };
  }

  /**
   * Whether the API server still has the set, and is not deleting it. `--cascade=orphan` frees the Applications before
   * the set goes, and their watch may be ahead of the set's.
   */
  async #isStillLive({ metadata: { name, namespace, uid } }: ReconciledObject): Promise<boolean> {
    const { signal } = this.#loop;
    const stored = await this.#services.cluster.get({ api: APPLICATION_SETS, namespace, name }, { signal });
    return stored !== undefined && stored.metadata.uid === uid && !stored.metadata.deletionTimestamp;
  }

  /**
   * Releases the Applications that may not be deleted, and removes the finalizer. Kubernetes deletes the Applications
   * of a set that has gone, unless they no longer name it.
   */
  async #reconcileDelete(set: ReconciledObject): Promise<void> {
    const { finalizers = [], resourceVersion } = set.metadata;
    if (!finalizers.some(isCascading)) return;
    try {
      for (const member of getSetPolicy(set, this.#services.settings.getAppSetConfig()).deletes
        ? []
        : this.#getOwnedApplications()) {
        await this.#writer.update(withoutOwner(member, set));
      }
      await this.#patch({ metadata: { resourceVersion, finalizers: finalizers.filter((each) => !isCascading(each)) } });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  #getOwnedApplications(): Application[] {
    const all = this.#services.applicationsIn(this.#set.metadata.namespace).values();
    return [...all].filter((each) => isControlledBy(this.#set, each));
  }

  async #publish(set: ReconciledObject, progress: AppSetProgress): Promise<void> {
    const { cluster, telemetry } = this.#services;
    const status = buildAppSetStatus(set, this.#getOwnedApplications(), progress, cluster.now());
    if (toDigest(status) === toDigest(set.status) || this.#published === toDigest([status, set.status])) return;
    const stored = await this.#patch({ status }, "status");
    this.#published = toDigest([status, stored?.status]);
    const [first] = progress.problems;
    if (!first || status.health.message === getText(set, "status", "conditions", 0, "message")) return;
    telemetry.recordEvent(set, "Warning", first.reason, status.health.message);
    this.#log("warn", status.health.message);
  }

  async #patch(patch: object, subresource?: string): Promise<ReconciledObject | undefined> {
    const { name, namespace } = this.#set.metadata;
    const options = {
      subresource,
      fieldManager: SET_MANAGER,
      fieldValidation: "Ignore",
      signal: this.#loop.signal,
    } as const;
    try {
      const stored = (await this.#services.cluster.patch(
        { api: APPLICATION_SETS, namespace, name },
        "merge",
        patch,
        options,
      )) as ReconciledObject;
      if (stored.metadata.uid === this.#set.metadata.uid) this.update(stored);
      return stored;
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  #log(level: "warn" | "error", message: string): void {
    this.#services.log({ level, applicationSet: formatApp(this.#set.metadata), message });
  }
}
