/** Reconciles one ApplicationSet: it runs the generators, writes the Applications and publishes the status. */

import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, isCascading, toApp } from "../../argo/api/names.ts";
import { advanceProgress, parseSourceProgress, type SourceOutcome } from "../../argo/api/progress.ts";
import { type AppSetChanges, planAppSetChanges } from "../../argo/appset/changes.ts";
import { getController, getSetPolicy, isControlledBy, isOwnedBy, withoutOwner } from "../../argo/appset/ownership.ts";
import { findSteps } from "../../argo/appset/rolling-sync.ts";
import { assessSetRollout } from "../../argo/appset/rollout-status.ts";
import {
  type AppSetProgress,
  buildAppSetStatus,
  ROLLOUT_REASONS,
  summarizeProgress,
} from "../../argo/appset/status.ts";
import { raceAbort } from "../../core/abort.ts";
import { formatApp, getOwnerApp } from "../../core/app.ts";
import { getMessage } from "../../core/errors.ts";
import { toRef } from "../../core/identity.ts";
import { getList, getText, toDigest, toJson } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import type { ChangedRepository } from "../../generators/answer-cache.ts";
import { hasStatus } from "../../kube/errors.ts";
import { LatestObject } from "../runtime/latest-object.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { ReconciledObject } from "../runtime/sharded-controller.ts";
import { type GeneratorOutcome, GeneratorRunner, toSetProblem } from "./generator-runner.ts";
import type { RemoteService } from "./remote.ts";
import { ApplicationWriter, SET_MANAGER } from "./writer.ts";

/** The pause between reconciles, since a thousand Applications that sync would each ask for several. */
const RECONCILE_INTERVAL = 0.25 * SECOND;

export type AppSetServices = Omit<ControllerServices, "caches">;

/** How a reconcile has gone. */
interface ReconcileResult extends AppSetProgress {
  readonly retryAt?: number;
  /** What to tell the other sets and Applications. Undefined until the watch has brought what was written. */
  readonly outcome?: SourceOutcome;
}

/** Keeps the Applications of one set. Whatever goes wrong in here stays with that set. */
export class ApplicationSetReconciler {
  readonly #latest: LatestObject<ReconciledObject>;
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

  constructor(set: ReconciledObject, services: AppSetServices, remote: RemoteService) {
    this.#latest = new LatestObject(set);
    this.#services = services;
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#reconcile(),
      now: () => services.cluster.now(),
      onError: (error) => this.#log("error", `It could not be reconciled: ${getMessage(error)}`),
      // In a rollout the next Application waits for its turn, so a small set rests for less.
      getPause: () =>
        findSteps(this.#set).length > 0 ? Math.min(this.#names.size, RECONCILE_INTERVAL) : RECONCILE_INTERVAL,
    });
    this.#generators = new GeneratorRunner(services, remote, this.#loop.enqueue);
    this.#writer = new ApplicationWriter(services, this.#loop.signal);
  }

  get #set(): ReconciledObject {
    return this.#latest.value;
  }

  update(set: ReconciledObject, isListed: boolean): void {
    if (this.#latest.observe(set, isListed)) this.enqueue();
  }

  /** Reconciles again if an Application that has come, changed or gone concerns this set. */
  onApplicationChange(application: Application): void {
    const { name, namespace } = application.metadata;
    const isParent = getOwnerApp(this.#set) === formatApp(toApp(application));
    if (
      isParent ||
      (namespace === this.#set.metadata.namespace && (this.#names.has(name) || isOwnedBy(this.#set, application)))
    )
      this.enqueue();
  }

  onWebhook(repository: ChangedRepository): void {
    this.#generators.onWebhook(repository);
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
    await this.#annotate(set, progress.outcome);
    return progress.retryAt;
  }

  /**
   * Writes and deletes the set's Applications. Undefined if the set turns out to be going, or a write must be made
   * again once the watch has caught up.
   */
  async #applyChanges(set: ReconciledObject, outcome: GeneratorOutcome): Promise<ReconcileResult | undefined> {
    const broken = { ...outcome.tried, isBroken: true, hasUndeclared: undefined };
    if ("problem" in outcome)
      return { isGenerated: false, problems: [outcome.problem], retryAt: outcome.retryAt, outcome: broken };
    if (outcome !== this.#generated) {
      this.#writer.forgetRefusals();
      this.#names = new Set(outcome.generation.applications.map(({ metadata }) => metadata.name));
      this.#generated = outcome;
    }
    const { settings, index } = this.#services;
    const ifObsolete = advanceProgress(parseSourceProgress(set), { ...broken, isBroken: false, hasUndeclared: true });
    let changes: AppSetChanges;
    try {
      const live = new Map(index.getApplicationsIn(set.metadata.namespace));
      const pairs = outcome.generation.applications.flatMap((generated) => {
        const found = live.get(generated.metadata.name);
        return found ? [[generated, found] as const] : [];
      });
      const ignorer = await raceAbort(outcome.ignorer(pairs), this.#loop.signal);
      if (this.#set !== set) return undefined;
      changes = planAppSetChanges({
        ...outcome,
        ignorer,
        set,
        rules: settings.getAppSetConfig(),
        commits: outcome.tried.commits,
        live,
        isObsolete: index.fleet.isObsolete(set),
        isDeclaredByApplication: (each) => index.fleet.isDeclaredByApplication(each),
        findHolds: (obsolete) => {
          index.onNextChange(this.#loop.enqueue);
          const holds = index.findPruneHolds(set, ifObsolete);
          return obsolete.flatMap((each) => holds(toRef(each)));
        },
      });
    } catch (error) {
      return { isGenerated: true, problems: [toSetProblem(error)], outcome: broken };
    }
    const adopts = changes.writes.some(({ live }) => live && !isControlledBy(set, live));
    if (adopts && !(await this.#isStillLive(set))) return undefined;
    const { failures, hasConflict, hasWritten, retryAt } = await this.#writer.apply(set, changes);
    // A set that said it was ready before it owned its Applications would lose them with the prune of its old name.
    if (hasConflict && failures.length === 0) return undefined;
    const isBroken = failures.length + changes.invalid.length > 0;
    const settled = { ...outcome.tried, isBroken, hasUndeclared: changes.obsolete.length > 0 };
    return { ...summarizeProgress(changes, failures), retryAt, outcome: hasWritten ? undefined : settled };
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
      const { deletes } = getSetPolicy(set, this.#services.settings.getAppSetConfig());
      const all = [...this.#services.index.getApplicationsIn(set.metadata.namespace).values()];
      // A foreground deletion may have freed some already, and left them as their own owners.
      const isFreed = (each: Application): boolean => isOwnedBy(each, each) && !getController(each);
      for (const member of deletes ? [] : all.filter((each) => isControlledBy(set, each) || isFreed(each)))
        await this.#writer.update(withoutOwner(member, set));
      await this.#patch({ metadata: { resourceVersion, finalizers: finalizers.filter((each) => !isCascading(each)) } });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  #getOwnedApplications(): Application[] {
    const all = this.#services.index.getApplicationsIn(this.#set.metadata.namespace).values();
    return [...all].filter((each) => isControlledBy(this.#set, each));
  }

  async #publish(set: ReconciledObject, progress: AppSetProgress): Promise<void> {
    const { cluster, telemetry } = this.#services;
    const members = this.#getOwnedApplications().sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    const rollout = findSteps(set).length > 0 ? assessSetRollout(set, members, cluster.now()) : undefined;
    const status = buildAppSetStatus(set, members, progress, rollout, cluster.now());
    if (toDigest(status) === toDigest(set.status) || this.#published === toDigest([status, set.status])) return;
    const stored = await this.#patch({ status }, "status");
    this.#published = toDigest([status, stored?.status]);
    const [first] = progress.problems;
    const reason = first?.reason ?? (rollout?.phase === "Stopped" ? ROLLOUT_REASONS.Stopped : undefined);
    const wasShown = getList(set, "status", "conditions").some(
      (each) => getText(each, "message") === status.health.message,
    );
    if (!reason || wasShown) return;
    telemetry.recordEvent(set, "Warning", reason, status.health.message);
    this.#log("warn", status.health.message);
  }

  /** Says which spec and which commits the status describes, and answers a request for a refresh. */
  async #annotate(set: ReconciledObject, outcome: SourceOutcome | undefined): Promise<void> {
    const { annotations: before = {}, generation } = set.metadata;
    const annotations = {
      [ANNOTATIONS.refreshSet]: null,
      ...(outcome && {
        [ANNOTATIONS.observed]: String(generation),
        [ANNOTATIONS.progress]: toJson(advanceProgress(parseSourceProgress(set), outcome)),
      }),
    };
    const changed = Object.entries(annotations).filter(([name, value]) => (before[name] ?? null) !== value);
    if (changed.length > 0) await this.#patch({ metadata: { annotations: Object.fromEntries(changed) } });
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
      if (this.#latest.recordWrite(stored)) this.enqueue();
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
