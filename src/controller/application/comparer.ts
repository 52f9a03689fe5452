import { READ_BACKOFF } from "../../argo/operation/backoff.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { type ComparisonResult, isInSync, toComparisonResult } from "../../argo/status/comparison.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Priority } from "../../core/limiter.ts";
import { createRedactor, redactError } from "../../core/redact.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { compare } from "../../engine/compare.ts";
import { migrateRecord } from "../../engine/history/migration.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import type { ManifestResponse, RepoReadOptions, RepoSubscription } from "../repo/types.ts";
import type { ClusterCache } from "../runtime/cluster-cache.ts";
import type { ControllerServices } from "../runtime/services.ts";
import { createApplicationTarget, createManifestRequest } from "./target.ts";
import { ResourceTracker } from "./tracker.ts";

/** Between comparisons that drift asks for. An operation's own writes look like drift, and are in no hurry. */
const DRIFT_DEBOUNCE = { idle: 0.25 * SECOND, operating: 2 * SECOND };
/** For what no watch would tell of, such as an object with no label or a kind that is not served. */
const RESYNC_PERIOD = 2 * MINUTE;

/** How the last comparison went. */
export interface LastComparison {
  readonly key: string;
  readonly intent: string;
  /** While the sources cannot be read it is the last one there was, since its objects still have a health. */
  readonly sight?: ComparisonResult;
  readonly error?: string;
  /** The request for a refresh that it answers. */
  readonly refresh?: string;
}

export interface ComparerDeps {
  readonly services: ControllerServices;
  readonly lookout: ClusterCache;
  onChange(): void;
  onCompared(milliseconds: number): void;
  onError(error: unknown): void;
}

interface RunningComparison {
  readonly key: string;
  readonly refresh: string | undefined;
  readonly abort: AbortController;
}

/** Compares one app with its sources whenever either may have changed, and only then. */
export class Comparer {
  last: LastComparison | undefined;
  readonly subscription: RepoSubscription;
  readonly #host: ComparerDeps;
  readonly #tracker: ResourceTracker;
  #underway: RunningComparison | undefined;
  #hasNewSources = false;
  /** The controller has written to the app since the last comparison began. */
  #isOvertaken = false;
  #endedAt = 0;
  #againAt = Number.POSITIVE_INFINITY;
  #failures = NO_ATTEMPTS;

  constructor(host: ComparerDeps) {
    this.#host = host;
    this.#tracker = new ResourceTracker(host);
    this.subscription = host.services.sources.subscribe(() => {
      this.#hasNewSources = true;
      host.onChange();
    });
  }

  get healths(): HealthByKey {
    return this.#tracker.healths;
  }

  /** Whether the outlook is one to act on. */
  isFreshFor({ key }: ResolvedApplication): boolean {
    return this.last?.key === key && !this.#isOvertaken;
  }

  invalidate(): void {
    this.#isOvertaken = true;
    this.#cancel();
  }

  /** The annotation has been removed, so the next one with that value is another request. */
  forgetRefresh(): void {
    if (this.last?.refresh !== undefined) this.last = { ...this.last, refresh: undefined };
  }

  /** Starts a comparison if one is due. Otherwise it says when one will be. */
  refreshIfDue(
    brief: ResolvedApplication,
    asked: string | undefined,
    operatingSince: number | undefined,
    now: number,
  ): number | undefined {
    const refresh = asked === this.last?.refresh ? undefined : asked;
    const underway = this.#underway;
    if (underway?.key === brief.key && (refresh === undefined || refresh === underway.refresh)) return undefined;
    const hasDrifted = this.#tracker.hasDrifted && !this.last?.error;
    const isAwaited = refresh !== undefined || this.#isOvertaken;
    const isOutdated = underway || this.#hasNewSources || this.last?.key !== brief.key;
    const pause = operatingSince === undefined ? DRIFT_DEBOUNCE.idle : DRIFT_DEBOUNCE.operating;
    const forDrift = hasDrifted ? Math.max(this.#endedAt, operatingSince ?? 0) + pause : Number.POSITIVE_INFINITY;
    const forBlindness = this.#tracker.hasUnwatched ? this.#endedAt + RESYNC_PERIOD : Number.POSITIVE_INFINITY;
    const due = isAwaited || isOutdated ? now : Math.min(forDrift, forBlindness, this.#againAt);
    if (due > now) return due;
    const isEdited = this.last !== undefined && this.last.intent !== brief.intent;
    this.#start(brief, refresh, isAwaited || isEdited || (hasDrifted && !operatingSince) ? "urgent" : "bulk");
    return undefined;
  }

  close(): void {
    this.#cancel();
    this.subscription.close();
    this.#tracker.close();
  }

  #cancel(): void {
    this.#underway?.abort.abort();
    this.#underway = undefined;
  }

  #start(brief: ResolvedApplication, refresh: string | undefined, lane: Priority): void {
    const { key, intent } = brief;
    const { cluster } = this.#host.services;
    const abort = new AbortController();
    const { signal } = abort;
    const startedAt = performance.now();
    this.#cancel();
    this.#underway = { key, refresh, abort };
    this.#hasNewSources = false;
    this.#againAt = Number.POSITIVE_INFINITY;
    // A new spec often comes with a commit that it needs, which the last poll was too early for.
    const asksRepository = refresh !== undefined || intent !== this.last?.intent;
    const depth = refresh?.startsWith("hard") ? "hard" : asksRepository ? "normal" : undefined;
    void this.#renderAndCompare(brief, { refresh: depth, signal }, lane).then((found) => {
      if (signal.aborted) return;
      this.#underway = undefined;
      this.#isOvertaken = false;
      this.#endedAt = cluster.now();
      this.last = { key, intent, ...found, refresh: refresh ?? this.last?.refresh };
      this.#host.onCompared(performance.now() - startedAt);
      this.#host.onChange();
    });
  }

  async #renderAndCompare(
    brief: ResolvedApplication,
    reading: RepoReadOptions,
    lane: Priority,
  ): Promise<Pick<LastComparison, "sight" | "error">> {
    const { services } = this.#host;
    let desired: ManifestResponse | undefined;
    try {
      desired = await this.subscription.read(createManifestRequest(brief, this.#host), reading);
      const sight = await this.#compare(brief, desired, lane, reading.signal);
      this.#failures = NO_ATTEMPTS;
      if (!isInSync(sight)) this.#againAt = services.cluster.now() + RESYNC_PERIOD;
      return { sight };
    } catch (error) {
      // The subscription says when to try again.
      if (!desired || reading.signal.aborted) return { sight: this.last?.sight, error: formatMessage(error) };
      this.#failures = recordAttempt(this.#failures, READ_BACKOFF, services.cluster.now());
      this.#againAt = computeNextAttempt(this.#failures, READ_BACKOFF);
      return {
        error: formatMessage(redactError(error, createRedactor(desired.manifests.map(({ object }) => object)))),
      };
    }
  }

  /** An operation that holds the lock migrates the record itself, and otherwise the next comparison tries again. */
  async #migrate(brief: ResolvedApplication, signal: AbortSignal): Promise<void> {
    await migrateRecord(createApplicationTarget(brief, this.#host.services), signal).catch((error) => {
      signal.throwIfAborted();
      if (!(error instanceof FairleadError && error.code === "locked")) this.#host.onError(error);
    });
  }

  async #compare(
    brief: ResolvedApplication,
    desired: ManifestResponse,
    lane: Priority,
    signal: AbortSignal,
  ): Promise<ComparisonResult> {
    const { lookout, services } = this.#host;
    // What awaits confirmation counts as prunable, since it is an operation that asks for that.
    const order = { ...brief.options, manifests: desired.manifests, confirmDeletion: true, signal };
    const comparison = await lookout.limiter.run(lane, signal, () =>
      compare(createApplicationTarget(brief, services), order),
    );
    signal.throwIfAborted();
    if (comparison.needsMigration) await this.#migrate(brief, signal);
    await this.#tracker.track(comparison, brief.options);
    signal.throwIfAborted();
    return toComparisonResult(brief, desired, comparison);
  }
}
