import type { Finding } from "../../health/finding.ts";
import { judge } from "../../health/judge.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import type { WaitRules } from "../../health/wait-rules.ts";
import { fingerprintOf } from "../../plan/change.ts";
import { APP_LABEL } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { keyOf, type ObjectRef } from "../../resource/identity.ts";
import { withField } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { BLIND, type View } from "../../resource/view.ts";
import type { Compared, Comparison } from "../../sync/compare.ts";
import { rulesOf } from "../../sync/inspect.ts";
import { Monitor } from "../../sync/monitor.ts";
import { type Healths, MISSING, type ObjectHealth, objectHealthOf } from "./health.ts";
import type { Lookout, Sighting } from "./lookout.ts";

/** How far a watch may be behind a comparison before what it lacks is taken to have gone. */
const WATCH_LAG = 0.5 * SECOND;
const FIRST_FINDINGS_WITHIN = 2 * SECOND;

/** One object under watch. */
interface Post {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly rules: WaitRules | undefined;
  readonly hasStatus: boolean;
  /** As it was compared. */
  readonly fingerprint: string | undefined;
  /** The newest that is known. */
  object: KubeObject | undefined;
  sighting?: Sighting;
}

export interface VigilHost {
  readonly lookout: Lookout;
  /** Something has drifted or gone out of sight, or a health has changed. */
  onChange(): void;
  onError(error: unknown): void;
}

export interface Judging {
  readonly healthCheck?: HealthCheck;
  readonly grace?: number;
}

const versionOf = (object: KubeObject | undefined): number => Number(object?.metadata.resourceVersion ?? 0);

/** Follows one app's objects from one comparison to the next, and sends no request of its own for those that are well. */
export class Vigil {
  /** Whether an object is no longer as it was compared. */
  hasDrifted = false;
  /** Whether one could change unseen. */
  isBlind = false;
  readonly #host: VigilHost;
  readonly #healths = new Map<string, ObjectHealth>();
  /** The generations that have failed. One stays Degraded through the quiet moments of a loop of failures. */
  readonly #failures = new Map<string, number | undefined>();
  #posts = new Map<string, Post>();
  #judging: Judging & Pick<Comparison, "redact" | "hookProducts"> = { redact: (text) => text };
  #monitor: Monitor | undefined;
  #lag: NodeJS.Timeout | undefined;
  #onQuiet = (): void => {};

  constructor(host: VigilHost) {
    this.#host = host;
  }

  get healths(): Healths {
    return this.#healths;
  }

  /** Resolves once every object has been judged. */
  async take({ objects, catalog, redact, hookProducts }: Comparison, judging: Judging): Promise<void> {
    const before = this.#posts;
    this.#judging = { ...judging, redact, hookProducts };
    const posts = objects.flatMap((each) => (each.isForbidden ? [] : this.#postOf(each, catalog)));
    this.#posts = new Map(posts.map((post) => [post.key, post]));
    this.hasDrifted = false;
    this.isBlind = false;
    this.#monitor ??= this.#openMonitor(catalog);
    this.#host.lookout.observerWith(catalog);
    for (const { key, sighting } of before.values()) {
      sighting?.stop();
      if (!this.#posts.has(key)) this.#forget(key);
    }
    for (const post of this.#posts.values()) {
      this.#catchUp(post, false);
      this.#judge(post);
    }
    clearTimeout(this.#lag);
    this.#lag = setTimeout(() => {
      for (const post of this.#posts.values()) this.#look(post);
    }, WATCH_LAG);
    if (this.#posts.size > 0) await this.#quiet();
  }

  close(): void {
    clearTimeout(this.#lag);
    this.#monitor?.close();
    for (const { sighting } of this.#posts.values()) sighting?.stop();
    this.#onQuiet();
  }

  #postOf({ ref, version, rules, live }: Compared, catalog: Comparison["catalog"]): Post {
    const api = catalog.find(ref, version) ?? catalog.find(ref);
    const post: Post = {
      ...{ key: keyOf(ref), ref, rules, hasStatus: api?.hasStatus ?? false },
      fingerprint: live && fingerprintOf(live),
      object: live && withField(live, ["metadata", "managedFields"], undefined),
    };
    post.sighting = api && this.#host.lookout.follow(api, ref, () => this.#look(post));
    return post;
  }

  #openMonitor(catalog: Comparison["catalog"]): Monitor {
    const { lookout, onError } = this.#host;
    return new Monitor({
      observer: lookout.observerWith(catalog),
      now: () => lookout.cluster.now(),
      onFinding: (key, found) => this.#conclude(key, found),
      onQuiet: () => this.#onQuiet(),
      onError,
    });
  }

  #quiet(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, FIRST_FINDINGS_WITHIN);
      this.#onQuiet = () => resolve(clearTimeout(timer));
    });
  }

  #look(post: Post): void {
    const [version, hadDrifted, wasBlind] = [versionOf(post.object), this.hasDrifted, this.isBlind];
    try {
      this.#catchUp(post, true);
      if (versionOf(post.object) !== version) this.#judge(post);
    } catch (error) {
      // Thrown from here, it would break the watch that all apps share.
      this.#host.onError(error);
    }
    if (this.hasDrifted !== hadDrifted || this.isBlind !== wasBlind) this.#host.onChange();
  }

  #catchUp(post: Post, trustsAbsence: boolean): void {
    const seen = post.sighting?.read() ?? "unreadable";
    this.isBlind ||= seen === "unreadable";
    if (typeof seen === "object") {
      if (versionOf(seen) < versionOf(post.object)) return;
      // Even at the same version, so that only one copy is kept.
      post.object = seen;
      this.hasDrifted ||= fingerprintOf(seen) !== post.fingerprint;
    } else if (seen === "absent" && trustsAbsence && post.object?.metadata.labels?.[APP_LABEL] !== undefined) {
      post.object = undefined;
      this.hasDrifted = true;
    }
  }

  #judge({ key, ref, object, rules, hasStatus }: Post): void {
    const { cluster } = this.#host.lookout;
    const { healthCheck, grace, hookProducts } = this.#judging;
    if (!object) {
      this.#forget(key, MISSING);
      return;
    }
    const standing = { settle: 0, changed: false, rehearsal: cluster.rehearsal, hookProducts, hasStatus, healthCheck };
    const probe = (view: View, now: number): Finding =>
      judge(object, rules ?? rulesOf(object), { ...standing, view, now });
    // An object that is well says so itself. Only for the others are pods and events watched.
    const alone = probe(BLIND, cluster.now());
    if (alone.state === "ready") {
      this.#monitor?.forget(key);
      this.#conclude(key, alone);
      return;
    }
    if ((this.#healths.get(key) ?? MISSING) === MISSING) this.#set(key, { status: "Progressing" });
    this.#monitor?.track({ id: key, ref, stage: "", isWorkload: false, grace: rules?.grace ?? grace }, probe);
  }

  #conclude(key: string, found: Finding): void {
    const object = this.#posts.get(key)?.object;
    if (!object) return;
    const { generation } = object.metadata;
    const health = objectHealthOf(object, found, this.#judging.redact);
    const hasFailed = this.#failures.has(key) && this.#failures.get(key) === generation;
    const isDegraded = health.status === "Degraded" || (health.status === "Progressing" && hasFailed);
    if (isDegraded) this.#failures.set(key, generation);
    else this.#failures.delete(key);
    this.#set(key, isDegraded ? { ...health, status: "Degraded" } : health);
  }

  #forget(key: string, health?: ObjectHealth): void {
    this.#monitor?.forget(key);
    this.#failures.delete(key);
    if (health) this.#set(key, health);
    else this.#healths.delete(key);
  }

  #set(key: string, health: ObjectHealth): void {
    const before = this.#healths.get(key);
    this.#healths.set(key, health);
    if (before?.status !== health.status || before?.message !== health.message) this.#host.onChange();
  }
}
