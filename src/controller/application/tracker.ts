import { APP_LABEL } from "../../core/app.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { type ClusterView, UNKNOWN_VIEW } from "../../core/view.ts";
import type { Comparison, ResourceDiffState } from "../../engine/compare.ts";
import { StatusWatcher } from "../../engine/watch/status-watcher.ts";
import type { Finding } from "../../health/finding.ts";
import { judge } from "../../health/judge.ts";
import {
  type HealthByKey,
  MISSING,
  type ObjectHealth,
  toObjectHealth,
  withEarlierFailure,
} from "../../health/rollup.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import { parseLiveWaitRules, type WaitRules } from "../../health/wait/annotations.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import type { CachedObject, ClusterCache } from "../runtime/cluster-cache.ts";

/** How far a watch may be behind a comparison before what it lacks is taken to have gone. */
const WATCH_LAG = 0.5 * SECOND;
const FIRST_FINDINGS_WITHIN = 2 * SECOND;

/** One object under watch. */
interface TrackedResource {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly rules: WaitRules | undefined;
  readonly hasStatus: boolean;
  /** As it was compared. */
  readonly fingerprint: string | undefined;
  /** The newest that is known. */
  object: KubeObject | undefined;
  cached?: CachedObject;
}

export interface ResourceTrackerDeps {
  readonly lookout: ClusterCache;
  /** Something has drifted or gone out of sight, or a health has changed. */
  onChange(): void;
  onError(error: unknown): void;
}

export interface TrackerHealthOptions {
  readonly healthCheck?: HealthCheck;
  readonly grace?: number;
}

const getResourceVersion = (object: KubeObject | undefined): number => Number(object?.metadata.resourceVersion ?? 0);

/** Follows one app's objects from one comparison to the next, and sends no request of its own for those that are well. */
export class ResourceTracker {
  /** Whether an object is no longer as it was compared. */
  hasDrifted = false;
  /** Whether one could change unseen. */
  hasUnwatched = false;
  readonly #host: ResourceTrackerDeps;
  readonly #healths = new Map<string, ObjectHealth>();
  /** The generations that have failed. One stays Degraded through the quiet moments of a loop of failures. */
  readonly #failures = new Map<string, number | undefined>();
  #resources = new Map<string, TrackedResource>();
  #healthOptions: TrackerHealthOptions & Pick<Comparison, "redact" | "hookProducts"> = { redact: (text) => text };
  #monitor: StatusWatcher | undefined;
  #lag: NodeJS.Timeout | undefined;
  #onQuiet = (): void => {};

  constructor(host: ResourceTrackerDeps) {
    this.#host = host;
  }

  get healths(): HealthByKey {
    return this.#healths;
  }

  /** Resolves once every object has been judged. */
  async track({ objects, catalog, redact, hookProducts }: Comparison, judging: TrackerHealthOptions): Promise<void> {
    const before = this.#resources;
    this.#healthOptions = { ...judging, redact, hookProducts };
    const posts = objects.flatMap((each) => (each.isForbidden ? [] : this.#watchResource(each, catalog)));
    this.#resources = new Map(posts.map((post) => [post.key, post]));
    this.hasDrifted = false;
    this.hasUnwatched = false;
    this.#monitor ??= this.#openMonitor(catalog);
    this.#host.lookout.getObserver(catalog);
    for (const { key, cached: sighting } of before.values()) {
      sighting?.stop();
      if (!this.#resources.has(key)) this.#forget(key);
    }
    for (const post of this.#resources.values()) {
      this.#updateFromCache(post, false);
      this.#judge(post);
    }
    clearTimeout(this.#lag);
    this.#lag = setTimeout(() => {
      for (const post of this.#resources.values()) this.#handleChange(post);
    }, WATCH_LAG);
    if (this.#resources.size > 0) await this.#waitUntilJudged();
  }

  close(): void {
    clearTimeout(this.#lag);
    this.#monitor?.close();
    for (const { cached: sighting } of this.#resources.values()) sighting?.stop();
    this.#onQuiet();
  }

  #watchResource({ ref, version, rules, live }: ResourceDiffState, catalog: Comparison["catalog"]): TrackedResource {
    const api = catalog.find(ref, version) ?? catalog.find(ref);
    const post: TrackedResource = {
      ...{ key: toKey(ref), ref, rules, hasStatus: api?.hasStatus ?? false },
      fingerprint: live && computeFingerprint(live),
      object: live && withField(live, ["metadata", "managedFields"], undefined),
    };
    post.cached = api && this.#host.lookout.watchObject(api, ref, () => this.#handleChange(post));
    return post;
  }

  #openMonitor(catalog: Comparison["catalog"]): StatusWatcher {
    const { lookout, onError } = this.#host;
    return new StatusWatcher({
      observer: lookout.getObserver(catalog),
      now: () => lookout.cluster.now(),
      onFinding: (key, found) => this.#recordFinding(key, found),
      onQuiet: () => this.#onQuiet(),
      onError,
    });
  }

  #waitUntilJudged(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, FIRST_FINDINGS_WITHIN);
      this.#onQuiet = () => resolve(clearTimeout(timer));
    });
  }

  #handleChange(post: TrackedResource): void {
    const [version, hadDrifted, wasBlind] = [getResourceVersion(post.object), this.hasDrifted, this.hasUnwatched];
    try {
      this.#updateFromCache(post, true);
      if (getResourceVersion(post.object) !== version) this.#judge(post);
    } catch (error) {
      // Thrown from here, it would break the watch that all apps share.
      this.#host.onError(error);
    }
    if (this.hasDrifted !== hadDrifted || this.hasUnwatched !== wasBlind) this.#host.onChange();
  }

  #updateFromCache(post: TrackedResource, trustsAbsence: boolean): void {
    const seen = post.cached?.read() ?? "unreadable";
    this.hasUnwatched ||= seen === "unreadable";
    if (typeof seen === "object") {
      if (getResourceVersion(seen) < getResourceVersion(post.object)) return;
      // Even at the same version, so that only one copy is kept.
      post.object = seen;
      this.hasDrifted ||= computeFingerprint(seen) !== post.fingerprint;
    } else if (seen === "absent" && trustsAbsence && post.object?.metadata.labels?.[APP_LABEL] !== undefined) {
      post.object = undefined;
      this.hasDrifted = true;
    }
  }

  #judge({ key, ref, object, rules, hasStatus }: TrackedResource): void {
    const { cluster } = this.#host.lookout;
    const { healthCheck, grace, hookProducts } = this.#healthOptions;
    if (!object) {
      this.#forget(key, MISSING);
      return;
    }
    const standing = { settle: 0, changed: false, rehearsal: cluster.rehearsal, hookProducts, hasStatus, healthCheck };
    const probe = (view: ClusterView, now: number): Finding =>
      judge(object, rules ?? parseLiveWaitRules(object), { ...standing, view, now });
    // An object that is well says so itself. Only for the others are pods and events watched.
    const alone = probe(UNKNOWN_VIEW, cluster.now());
    if (alone.state === "ready") {
      this.#monitor?.forget(key);
      this.#recordFinding(key, alone);
      return;
    }
    if ((this.#healths.get(key) ?? MISSING) === MISSING) this.#setHealth(key, { status: "Progressing" });
    this.#monitor?.track({ id: key, ref, stage: "", isWorkload: false, grace: rules?.grace ?? grace }, probe);
  }

  #recordFinding(key: string, found: Finding): void {
    const object = this.#resources.get(key)?.object;
    if (!object) return;
    const { generation } = object.metadata;
    const hasFailed = this.#failures.has(key) && this.#failures.get(key) === generation;
    const health = withEarlierFailure(toObjectHealth(object, found, this.#healthOptions.redact), hasFailed);
    if (health.status === "Degraded") this.#failures.set(key, generation);
    else this.#failures.delete(key);
    this.#setHealth(key, health);
  }

  #forget(key: string, health?: ObjectHealth): void {
    this.#monitor?.forget(key);
    this.#failures.delete(key);
    if (health) this.#setHealth(key, health);
    else this.#healths.delete(key);
  }

  #setHealth(key: string, health: ObjectHealth): void {
    const before = this.#healths.get(key);
    this.#healths.set(key, health);
    if (before?.status !== health.status || before?.message !== health.message) this.#host.onChange();
  }
}
