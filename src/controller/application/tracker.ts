import { APP_LABEL } from "../../core/app.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { UNKNOWN_VIEW } from "../../core/view.ts";
import type { Comparison } from "../../engine/compare.ts";
import type { ResourceDiffState } from "../../engine/compare-objects.ts";
import { type StatusReader, StatusWatcher } from "../../engine/watch/status-watcher.ts";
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
import type { CachedObject } from "../runtime/cluster-cache.ts";
import type { DestinationContext } from "./context.ts";

const FIRST_FINDINGS_WITHIN = 2 * SECOND;

/** One object under watch. */
interface TrackedResource {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly rules: WaitRules | undefined;
  readonly hasStatus: boolean;
  /** The fingerprint of the object as it was compared. */
  readonly fingerprint: string | undefined;
  /** The newest version that is known. */
  object: KubeObject | undefined;
  cached?: CachedObject;
}

export interface TrackerHealthOptions {
  readonly healthCheck?: HealthCheck;
  readonly grace?: number;
}

const getResourceVersion = (object: KubeObject | undefined): number => Number(object?.metadata.resourceVersion ?? 0);

/**
 * Follows one app's objects from one comparison to the next, and sends no request of its own for those that are healthy.
 * It calls `onChange` when an object drifts, can no longer be watched or changes its health.
 */
export class ResourceTracker {
  /** Whether an object is no longer as it was compared. */
  hasDrifted = false;
  /** Whether an object could change unseen. */
  hasUnwatched = false;
  readonly #context: DestinationContext;
  readonly #healths = new Map<string, ObjectHealth>();
  /** The generations that have failed. One stays Degraded through the quiet moments of a loop of failures. */
  readonly #failures = new Map<string, number | undefined>();
  #resources = new Map<string, TrackedResource>();
  #healthOptions: TrackerHealthOptions & Pick<Comparison, "redact" | "hookProducts"> = { redact: (text) => text };
  #watcher: StatusWatcher | undefined;
  #onQuiet = (): void => {};

  constructor(context: DestinationContext) {
    this.#context = context;
  }

  get healths(): HealthByKey {
    return this.#healths;
  }

  /** Tracks a new comparison's objects, and resolves once each has been judged. */
  async track({ objects, catalog, redact, hookProducts }: Comparison, options: TrackerHealthOptions): Promise<void> {
    const before = this.#resources;
    this.#healthOptions = { ...options, redact, hookProducts };
    const resources = objects.flatMap((each) => (each.isForbidden ? [] : this.#watchResource(each, catalog)));
    this.#resources = new Map(resources.map((resource) => [resource.key, resource]));
    this.hasDrifted = false;
    this.hasUnwatched = false;
    this.#watcher ??= this.#openWatcher(catalog);
    this.#context.cache.getObserver(catalog);
    for (const { key, cached } of before.values()) {
      cached?.stop();
      if (!this.#resources.has(key)) this.#forget(key);
    }
    for (const resource of this.#resources.values()) {
      this.#updateFromCache(resource);
      this.#judge(resource);
    }
    if (this.#resources.size > 0) await this.#waitUntilJudged();
  }

  close(): void {
    this.#watcher?.close();
    for (const { cached } of this.#resources.values()) cached?.stop();
    this.#onQuiet();
  }

  #watchResource({ ref, version, rules, live }: ResourceDiffState, catalog: Comparison["catalog"]): TrackedResource {
    const api = catalog.find(ref, version) ?? catalog.find(ref);
    const resource: TrackedResource = {
      key: toKey(ref),
      ref,
      rules,
      hasStatus: api?.hasStatus ?? false,
      fingerprint: live && computeFingerprint(live),
      object: live && withField(live, ["metadata", "managedFields"], undefined),
    };
    resource.cached = api && this.#context.cache.watchObject(api, ref, live, () => this.#handleChange(resource));
    return resource;
  }

  #openWatcher(catalog: Comparison["catalog"]): StatusWatcher {
    const { cache, onError } = this.#context;
    return new StatusWatcher({
      observer: cache.getObserver(catalog),
      now: () => cache.cluster.now(),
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

  #handleChange(resource: TrackedResource): void {
    const [version, hadDrifted, hadUnwatched] = [
      getResourceVersion(resource.object),
      this.hasDrifted,
      this.hasUnwatched,
    ];
    try {
      this.#updateFromCache(resource);
      if (getResourceVersion(resource.object) !== version) this.#judge(resource);
    } catch (error) {
      // Thrown from here, it would break the watch that all apps share.
      this.#context.onError(error);
    }
    if (this.hasDrifted !== hadDrifted || this.hasUnwatched !== hadUnwatched) this.#context.onChange();
  }

  #updateFromCache(resource: TrackedResource): void {
    const cached = resource.cached?.read() ?? "unreadable";
    this.hasUnwatched ||= cached === "unreadable";
    if (typeof cached === "object") {
      // Even at the same version, so that only one copy is kept.
      resource.object = cached;
      this.hasDrifted ||= computeFingerprint(cached) !== resource.fingerprint;
    } else if (cached === "absent" && resource.object?.metadata.labels?.[APP_LABEL] !== undefined) {
      resource.object = undefined;
      this.hasDrifted = true;
    }
  }

  #judge({ key, ref, object, rules, hasStatus }: TrackedResource): void {
    const { cluster } = this.#context.cache;
    const { healthCheck, grace, hookProducts } = this.#healthOptions;
    if (!object) {
      this.#forget(key, MISSING);
      return;
    }
    const health = { settle: 0, changed: false, rehearsal: cluster.rehearsal, hookProducts, hasStatus };
    const waitRules = rules ?? parseLiveWaitRules(object);
    const probe: StatusReader = (view, now, follow) =>
      judge(object, waitRules, { ...health, view, now, healthCheck: follow(healthCheck) });
    // An object that is healthy says so itself. Only for the others are pods and events watched.
    // What a user has written may be slow, and so is left to the watcher, which takes turns.
    const mayBeSlow = waitRules.waitFor !== undefined || healthCheck?.background?.covers(object);
    const alone = mayBeSlow ? undefined : probe(UNKNOWN_VIEW, cluster.now(), (check) => check);
    if (alone?.state === "ready") {
      this.#watcher?.forget(key);
      this.#recordFinding(key, alone);
      return;
    }
    if ((this.#healths.get(key) ?? MISSING) === MISSING) this.#setHealth(key, { status: "Progressing" });
    this.#watcher?.track({ id: key, ref, stage: "", isWorkload: false, grace: rules?.grace ?? grace }, probe);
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
    this.#watcher?.forget(key);
    this.#failures.delete(key);
    if (health) this.#setHealth(key, health);
    else this.#healths.delete(key);
  }

  #setHealth(key: string, health: ObjectHealth): void {
    const before = this.#healths.get(key);
    this.#healths.set(key, health);
    if (before?.status !== health.status || before?.message !== health.message) this.#context.onChange();
  }
}
