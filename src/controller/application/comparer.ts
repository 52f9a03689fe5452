import { toApp } from "../../argo/api/names.ts";
import { listTargetRevisions, type SourceCommit } from "../../argo/api/progress.ts";
import { READ_BACKOFF } from "../../argo/operation/backoff.ts";
import { pinSources, type ResolvedApplication } from "../../argo/resolve.ts";
import {
  type ComparisonResult,
  type ComparisonScope,
  carryOver,
  coversScope,
  isInSync,
  type LastComparison,
  mayCarryOver,
} from "../../argo/status/comparison.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { formatApp } from "../../core/app.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { createRedactor, redactError } from "../../core/redact.ts";
import { MissingValuesError } from "../../core/values-reference.ts";
import type { Comparison } from "../../engine/compare.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import { isOutage } from "../../kube/errors.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { RepoReadOptions, RepoSubscription, SourcesChange } from "../repo/types.ts";
import type { WorkOptions } from "../runtime/work-limiter.ts";
import { type CompareOptions, compareManifests, readDeployed } from "./compare-manifests.ts";
import { type DirtyReason, isOnlyForSources, RESYNC_PERIOD, scheduleComparison } from "./comparison-schedule.ts";
import type { DestinationContext } from "./context.ts";
import { refuseDamagedFiles } from "./damaged-files.ts";
import { createApplicationTarget, createManifestRequest } from "./target.ts";
import { ResourceTracker } from "./tracker.ts";
import { ValuesWatcher } from "./values-watcher.ts";

interface RunningComparison {
  readonly key: string;
  readonly refresh: string | undefined;
  readonly abort: AbortController;
}

interface RunOptions extends Pick<RepoReadOptions, "trustsWatches">, Omit<WorkOptions, "signal"> {
  /** Whether the last comparison stands if the manifests are the same. */
  readonly skipsIfUnchanged: boolean;
}

type Findings = Omit<LastComparison, "key" | "specHash" | "refresh"> & { readonly isCarriedOver?: boolean };

/** Compares one app with its sources whenever either may have changed, and only then. */
export class Comparer {
  readonly subscription: RepoSubscription;
  readonly #context: DestinationContext;
  readonly #tracker: ResourceTracker;
  readonly #valuesWatcher: ValuesWatcher;
  readonly #stopListening: readonly (() => void)[];
  /** The Application's key in the background queue. */
  readonly #key: string;
  #last: LastComparison | undefined;
  /** What the last reconcile knew. */
  #known: { readonly resolved: ResolvedApplication; readonly isOperating: boolean } | undefined;
  #running: RunningComparison | undefined;
  /** The reasons that are reported to the comparer. It works the others out. */
  readonly #dirty = new Set<DirtyReason>();
  #endedAt = 0;
  /** When the cluster was last read for a comparison. */
  #comparedAt = 0;
  #resyncAt = Number.POSITIVE_INFINITY;
  #failures = NO_ATTEMPTS;
  #scope: ComparisonScope = { includesDeployed: false };
  /** The manifests of the earlier revisions. They are kept, since a chart would draw its random values again. */
  #earlier: { readonly key: string; readonly desired: ManifestResponse } | undefined;

  constructor(context: DestinationContext) {
    this.#context = context;
    this.#tracker = new ResourceTracker(context, () =>
      this.#known?.isOperating ? context.onProgress() : context.onChange(),
    );
    this.#key = formatApp(context.getApplication().metadata);
    this.subscription = context.services.sources.subscribe((change) => this.#handleSourcesChange(change));
    this.#valuesWatcher = new ValuesWatcher(() => this.#markDirty("sources"));
    this.#stopListening = [
      context.cache.onOutage(() => this.#markDirty("outage")),
      context.services.caches.records.onDeleted(toApp(context.getApplication()), () => this.#markDirty("record")),
    ];
  }

  get healths(): HealthByKey {
    return this.#tracker.healths;
  }

  get mayHaveDrifted(): boolean {
    return this.#tracker.hasDrifted || this.#running !== undefined;
  }

  /** The last comparison, if it is one to act on. While the cluster does not answer, nothing that it found holds. */
  getFresh({ key, specHash, sources }: ResolvedApplication): LastComparison | undefined {
    const { outage, cluster } = this.#context.cache;
    if (!outage) return this.#last?.key === key && !this.#dirty.has("written") ? this.#last : undefined;
    const tried = { commits: listTargetRevisions(sources), time: cluster.now() };
    return { key, specHash, tried, error: outage, refresh: this.#running?.refresh ?? this.#last?.refresh };
  }

  /** Called when the controller has written to the app's objects. */
  invalidate(): void {
    this.#dirty.add("written");
    this.#earlier = undefined;
    this.#cancel();
  }

  /** Says what to compare besides the latest revision. */
  setScope(scope: Partial<ComparisonScope>): void {
    this.#scope = { ...this.#scope, ...scope };
  }

  /** Called when the refresh annotation has been removed, so that the next one with that value is another request. */
  forgetRefresh(): void {
    if (this.#last?.refresh === undefined) return;
    this.#last = { ...this.#last, refresh: undefined };
    // To set the annotation while it was still there changed nothing, and may have been for a later commit.
    this.subscription.poll();
  }

  /** Starts a comparison if one is due. Otherwise it says when one will be. */
  refreshIfDue(
    resolved: ResolvedApplication,
    asked: string | undefined,
    operatingSince: number | undefined,
    now: number,
  ): number | undefined {
    const refresh = asked === this.#last?.refresh ? undefined : asked;
    const running = this.#running;
    this.#known = { resolved, isOperating: operatingSince !== undefined };
    if (running?.key === resolved.key && (refresh === undefined || refresh === running.refresh)) return undefined;
    const times = { now, endedAt: this.#endedAt, resyncAt: this.#resyncAt, operatingSince };
    const dirty = this.#collectDirtyReasons(resolved, refresh);
    const { dueAt, priority } = scheduleComparison(dirty, times);
    if (dueAt > now) return dueAt;
    const resume = this.#context.services.background.pause();
    void this.#run(resolved, refresh, { priority, skipsIfUnchanged: isOnlyForSources(dirty, times) }).finally(resume);
    return undefined;
  }

  close(): void {
    this.#cancel();
    this.#leaveQueue();
    for (const stop of this.#stopListening) stop();
    this.subscription.close();
    this.#valuesWatcher.close();
    this.#tracker.close();
  }

  #collectDirtyReasons({ key, specHash, options }: ResolvedApplication, refresh: string | undefined): Set<DirtyReason> {
    const dirty = new Set(this.#dirty);
    if (refresh !== undefined) dirty.add("refresh");
    if (this.#last && this.#last.specHash !== specHash) dirty.add("spec");
    if (this.#running || this.#last?.key !== key) dirty.add("config");
    if (this.#last && !this.#last.error && !coversScope(this.#last.scope, this.#scope)) dirty.add("scope");
    if (this.#tracker.hasDrifted && this.#last?.comparison) dirty.add("drift");
    if (this.#tracker.hasUnwatched || this.#valuesWatcher.isLost || options.managedNamespaceMetadata)
      dirty.add("unwatched");
    return dirty;
  }

  #markDirty(reason: DirtyReason): void {
    this.#dirty.add(reason);
    this.#context.onChange();
  }

  /** A commit that has not touched the app waits for those that it has. An idle app then only notes it. */
  #handleSourcesChange({ sameManifestsAt }: SourcesChange): void {
    const { background, index } = this.#context.services;
    if (!sameManifestsAt) {
      this.#markDirty("sources");
      return;
    }
    const last = this.#getResolvedIfIdle() && this.#last;
    if (last) index.setUnpublished(this.#key, { from: last.tried.commits, to: sameManifestsAt });
    // One that is busy or failing has to be compared, and a prune may be waiting for that.
    background.enqueue(this.#key, last ? "bulk" : "urgent", () => this.#noteRevision());
  }

  /** The Application, if nothing is going on for it and its last comparison may stand for a later commit. */
  #getResolvedIfIdle(): ResolvedApplication | undefined {
    const { resolved, isOperating } = this.#known ?? {};
    const isIdle = !isOperating && !this.#running && this.#dirty.size === 0 && resolved?.key === this.#last?.key;
    return isIdle && mayCarryOver(this.#last) ? resolved : undefined;
  }

  async #noteRevision(): Promise<void> {
    const resolved = this.#getResolvedIfIdle();
    if (!resolved) return this.#markDirty("sources");
    await this.#run(resolved, undefined, { priority: "bulk", skipsIfUnchanged: true, trustsWatches: true });
  }

  #leaveQueue(): void {
    this.#context.services.background.cancel(this.#key);
    this.#context.services.index.setUnpublished(this.#key, undefined);
  }

  #cancel(): void {
    this.#running?.abort.abort();
    this.#running = undefined;
  }

  /**
   * Compares, and resolves once the app has been reconciled with the result. Until then it keeps its place in the cluster's
   * queue, since comparisons are far quicker than syncs, and would start thousands of operations that could only wait.
   */
  #run(resolved: ResolvedApplication, refresh: string | undefined, options: RunOptions): Promise<void> {
    let onReconciled = (): void => {};
    const reconciled = new Promise<void>((resolve) => {
      onReconciled = resolve;
    });
    // An app that is compared more than once would wait for its own place.
    const keepsPlaceUntil = this.#scope.includesDeployed ? undefined : reconciled;
    return this.#compare(resolved, refresh, { ...options, keepsPlaceUntil })
      .then(() => this.#context.flush())
      .finally(onReconciled);
  }

  async #compare(resolved: ResolvedApplication, refresh: string | undefined, options: RunOptions): Promise<void> {
    const { key, specHash } = resolved;
    const { cluster } = this.#context.services;
    const abort = new AbortController();
    const { signal } = abort;
    const startedAt = performance.now();
    this.#cancel();
    this.#leaveQueue();
    this.#running = { key, refresh, abort };
    this.#valuesWatcher.follow(resolved);
    for (const reason of ["sources", "outage", "record"] as const) this.#dirty.delete(reason);
    // A new spec often comes with a commit that it needs, which the last poll was too early for.
    const asksRepository = refresh !== undefined || specHash !== this.#last?.specHash;
    const depth = refresh?.startsWith("hard") ? "hard" : asksRepository ? "normal" : undefined;
    const reading: RepoReadOptions = { refresh: depth, trustsWatches: options.trustsWatches, signal };
    const { isCarriedOver, ...found } = await this.#renderAndCompare(resolved, reading, options);
    if (signal.aborted) return;
    this.#running = undefined;
    this.#dirty.delete("written");
    this.#last = { key, specHash, ...found, refresh: refresh ?? this.#last?.refresh };
    if (!isCarriedOver) {
      this.#endedAt = cluster.now();
      this.#context.onCompared(performance.now() - startedAt);
    }
  }

  async #renderAndCompare(
    resolved: ResolvedApplication,
    reading: RepoReadOptions,
    { priority, keepsPlaceUntil, skipsIfUnchanged }: RunOptions,
  ): Promise<Findings> {
    const { cluster } = this.#context.services;
    const comparing = { priority, keepsPlaceUntil, bypassCache: reading.refresh === "hard", signal: reading.signal };
    const [last, resyncAt] = [this.#last, this.#resyncAt];
    this.#resyncAt = Number.POSITIVE_INFINITY;
    let tried = { commits: listTargetRevisions(resolved.sources), time: cluster.now() };
    const onResolved = (commits: SourceCommit[]): void => {
      tried = { commits, time: cluster.now() };
    };
    let desired: ManifestResponse;
    try {
      desired = await this.subscription.read(createManifestRequest(resolved, this.#context), {
        ...reading,
        onResolved,
      });
      const carried = skipsIfUnchanged && carryOver(last, resolved, desired);
      if (carried) {
        this.#resyncAt = resyncAt;
        return { ...carried, tried, isCarriedOver: true };
      }
      await refuseDamagedFiles(desired, createApplicationTarget(resolved, this.#context.services), reading.signal);
    } catch (error) {
      // The subscription says when to try again.
      const comparison = await this.#compareToDeployed(resolved, comparing).catch(() => undefined);
      const awaitsValues = error instanceof MissingValuesError;
      return { tried, comparison, error: formatMessage(error), awaitsValues, isOutage: isOutage(error) };
    }
    try {
      const isTracked =
        !last?.deployed && last?.comparison?.desired.manifests === desired.manifests && !this.#tracker.hasUnwatched;
      const found = await this.#compareScope(resolved, desired, { ...comparing, isTracked });
      this.#failures = NO_ATTEMPTS;
      // What a held app lacks of the latest revision is no news, and is looked at again when it syncs.
      const current =
        found.scope?.includesDeployed && !found.comparison.recorded ? undefined : (found.deployed ?? found.comparison);
      if (current && !isInSync(current)) this.#resyncAt = cluster.now() + RESYNC_PERIOD;
      return { tried, ...found };
    } catch (error) {
      if (reading.signal.aborted) return { tried };
      this.#failures = recordAttempt(this.#failures, READ_BACKOFF, cluster.now());
      this.#resyncAt = computeNextAttempt(this.#failures, READ_BACKOFF);
      const redact = createRedactor(desired.manifests.map(({ object }) => object));
      return { tried, error: formatMessage(redactError(error, redact)), isOutage: isOutage(error) };
    }
  }

  /** Compares the app with the latest manifests and with what the scope adds. It tracks the objects as they are deployed. */
  async #compareScope(
    resolved: ResolvedApplication,
    desired: ManifestResponse,
    options: CompareOptions,
  ): Promise<Pick<LastComparison, "scope" | "earlier" | "deployed"> & { comparison: ComparisonResult }> {
    const [scope, { signal }] = [this.#scope, options];
    const compareWith = async (some: ManifestResponse | undefined) =>
      some && compareManifests(this.#context, resolved, some, { ...options, isTracked: false });
    const latest = await compareManifests(this.#context, resolved, desired, options);
    const needsDeployed =
      scope.includesDeployed && latest.raw.recorded && latest.raw.recorded.digest !== latest.raw.digest;
    // What cannot be rendered or compared any more is not taken, and that is no error of the latest revision.
    const earlier = await this.#renderEarlier(resolved, scope, desired, signal)
      .then(compareWith)
      .catch(() => undefined);
    const deployed = needsDeployed
      ? await readDeployed(this.#context, resolved, signal)
          .then(compareWith)
          .catch(() => undefined)
      : undefined;
    await this.#track((deployed ?? latest).raw, resolved, signal);
    return { scope, comparison: latest.result, earlier: earlier?.result, deployed: deployed?.result };
  }

  async #renderEarlier(
    resolved: ResolvedApplication,
    { earlier }: ComparisonScope,
    { valuesDigests }: ManifestResponse,
    signal: AbortSignal,
  ): Promise<ManifestResponse | undefined> {
    const key = [resolved.key, earlier, valuesDigests].join(" ");
    if (this.#earlier?.key === key) return this.#earlier.desired;
    this.#earlier = undefined;
    if (!earlier) return undefined;
    const request = {
      ...createManifestRequest(resolved, this.#context),
      sources: pinSources(resolved.sources, earlier),
    };
    this.#earlier = { key, desired: await this.#context.services.sources.readOnce(request, signal) };
    return this.#earlier.desired;
  }

  async #track(compared: Comparison, { options }: ResolvedApplication, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#comparedAt = this.#context.services.cluster.now();
    await this.#tracker.track(compared, options);
    signal.throwIfAborted();
  }

  /** Compares the app with the manifests of its last sync, whose objects still have a health and may drift. */
  async #compareToDeployed(
    resolved: ResolvedApplication,
    options: CompareOptions,
  ): Promise<ComparisonResult | undefined> {
    const { signal } = options;
    const known = this.#last?.error && this.#last.key === resolved.key ? this.#last.comparison : undefined;
    const isOld = this.#context.services.cluster.now() >= this.#comparedAt + RESYNC_PERIOD;
    const mayHaveDrifted = this.#tracker.hasDrifted || (this.#tracker.hasUnwatched && isOld);
    // Each new try at the sources comes here, and should cost the cluster nothing.
    if (known && !mayHaveDrifted && !this.#dirty.has("written")) return known;
    const deployed = await readDeployed(this.#context, resolved, signal);
    if (!deployed) return undefined;
    const { raw, result } = await compareManifests(this.#context, resolved, deployed, options);
    await this.#track(raw, resolved, signal);
    return result;
  }
}
