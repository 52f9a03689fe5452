import { hasAppLabel } from "../../core/app.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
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
import type { Observer } from "../../kube/cache/observer.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import type { WatchedObject } from "../cache/object-cache.ts";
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
  /** The newest version that is known, and whether that has an app's label. */
  resourceVersion: string | undefined;
  isManaged: boolean;
  /** The object itself, while it is not healthy by its own word. */
  unready: KubeObject | undefined;
  watched: WatchedObject | undefined;
}

export interface TrackerHealthOptions {
  readonly healthCheck?: HealthCheck;
  readonly grace?: number;
}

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
  readonly #onChange: () => void;
  readonly #healths = new Map<string, ObjectHealth>();
  /** The generations that have failed. One stays Degraded through the quiet moments of a loop of failures. */
  readonly #failures = new Map<string, number | undefined>();
  #resources = new Map<string, TrackedResource>();
  #healthOptions: TrackerHealthOptions & Pick<Comparison, "redact" | "hookProducts"> = { redact: (text) => text };
  #observer: Observer | undefined;
  #watcher: StatusWatcher | undefined;
  #onQuiet = (): void => {};

  constructor(context: DestinationContext, onChange: () => void) {
    this.#onChange = onChange;
    this.#context = context;
  }

  get healths(): HealthByKey {
    return this.#healths;
  }

  /** Tracks a new comparison's objects, and resolves once each has been judged. */
  async track({ objects, catalog, redact, hookProducts }: Comparison, options: TrackerHealthOptions): Promise<void> {
    const before = this.#resources;
    const { healthCheck, grace } = options;
    this.#healthOptions = { healthCheck, grace, redact, hookProducts };
    const allowed = objects.filter(({ isForbidden }) => !isForbidden);
    const resources = allowed.map((each) => ({ resource: this.#watchResource(each, catalog), live: each.live }));
    this.#resources = new Map(resources.map(({ resource }) => [resource.key, resource]));
    this.hasDrifted = false;
    this.hasUnwatched = resources.some(({ resource, live }) => live && !resource.isManaged);
    this.#observer = this.#context.cache.getObserver(catalog);
    for (const { key, watched } of before.values()) {
      if (watched) this.#context.cache.objects.unfollow(watched);
      if (!this.#resources.has(key)) this.#forget(key);
    }
    for (const { resource, live } of resources) this.#judge(resource, this.#readChange(resource) ?? live ?? "absent");
    if (resources.some(({ resource }) => resource.unready)) await this.#waitUntilJudged();
  }

  close(): void {
    this.#watcher?.close();
    for (const { watched } of this.#resources.values()) if (watched) this.#context.cache.objects.unfollow(watched);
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
      resourceVersion: live?.metadata.resourceVersion,
      isManaged: hasAppLabel(live),
      unready: undefined,
      watched: undefined,
    };
    if (!api) return resource;
    const { objects } = this.#context.cache;
    // An arrow function would hold on to the live object.
    resource.watched = { api, ref, source: undefined, onChange: this.#handleChange.bind(this, resource) };
    objects.follow(resource.watched);
    if (live) objects.upsert(api, live);
    return resource;
  }

  #openWatcher(observer: Observer): StatusWatcher {
    const { cache, onError } = this.#context;
    return new StatusWatcher({
      observer,
      now: () => cache.cluster.now(),
      onFinding: (key, found) => this.#recordFinding(key, this.#resources.get(key)?.unready, found),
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
    const [hadDrifted, hadUnwatched] = [this.hasDrifted, this.hasUnwatched];
    try {
      const changed = this.#readChange(resource);
      if (changed) this.#judge(resource, changed);
    } catch (error) {
      // Thrown from here, it would break the watch that all apps share.
      this.#context.onError(error);
    }
    if (this.hasDrifted !== hadDrifted || this.hasUnwatched !== hadUnwatched) this.#onChange();
  }

  /** What the watch has of an object, if that is news. It notes whether the object has drifted. */
  #readChange(resource: TrackedResource): KubeObject | "absent" | undefined {
    const cached = resource.watched ? this.#context.cache.objects.follow(resource.watched) : "unreadable";
    this.hasUnwatched ||= cached === "unreadable";
    if (cached === "absent" && resource.isManaged) {
      resource.isManaged = false;
      resource.resourceVersion = undefined;
      this.hasDrifted = true;
      return "absent";
    }
    if (typeof cached === "string") return undefined;
    if (cached.resourceVersion !== undefined && cached.resourceVersion === resource.resourceVersion) return undefined;
    // An object of another replica's app is kept only from the first change that someone here listens for.
    const object: KubeObject | undefined = cached.json && JSON.parse(cached.json);
    resource.isManaged = true;
    resource.resourceVersion = cached.resourceVersion;
    this.hasDrifted ||= !object || computeFingerprint(object) !== resource.fingerprint;
    return object;
  }

  #judge(resource: TrackedResource, object: KubeObject | "absent"): void {
    const { key, ref, rules, hasStatus } = resource;
    const { cluster } = this.#context.cache;
    const { healthCheck, grace, hookProducts } = this.#healthOptions;
    resource.unready = undefined;
    if (object === "absent") {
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
      this.#recordFinding(key, object, alone);
      return;
    }
    if ((this.#healths.get(key) ?? MISSING) === MISSING) this.#setHealth(key, { status: "Progressing" });
    resource.unready = object;
    this.#watcher ??= this.#observer && this.#openWatcher(this.#observer);
    this.#watcher?.track({ id: key, ref, stage: "", isWorkload: false, grace: rules?.grace ?? grace }, probe);
  }

  #recordFinding(key: string, object: KubeObject | undefined, found: Finding): void {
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
    if (before?.status !== health.status || before?.message !== health.message) this.#onChange();
  }
}
