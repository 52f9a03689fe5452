import type { ObjectRef } from "../../core/identity.ts";
import { LONGEST_TIMER, SECOND } from "../../core/units.ts";
import type { ClusterView } from "../../core/view.ts";
import type { Finding } from "../../health/finding.ts";
import { applyGrace, type GraceResult, isMakingProgress } from "../../health/grace.ts";
import { judgeWatchError } from "../../health/rejection.ts";
import { type HealthCheck, isWaveReady } from "../../health/verdict.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import { CheckFollower } from "./check-follower.ts";

const DEFAULT_GRACE = 30 * SECOND;
/** How many milliseconds one watcher judges for, before the rest of the process gets a turn. */
const SLICE = 20;

/** A pure look at one step's object. It passes its health check through `follow`, so that no script runs within it. */
export type StatusReader = (
  view: ClusterView,
  now: number,
  follow: (check?: HealthCheck) => HealthCheck | undefined,
) => Finding;

export interface WatchedStep {
  readonly id: string;
  readonly ref: ObjectRef;
  readonly stage: string;
  /** Whether it runs pods that may be some custom resource's operator. */
  readonly isWorkload: boolean;
  /** The grace, where the user set one. */
  readonly grace?: number;
}

interface TrackedStep {
  readonly subject: WatchedStep;
  readonly checks: CheckFollower;
  readStatus: StatusReader;
  weighed?: GraceResult;
  /** What it was told of the others when it was weighed, if that mattered. */
  published?: string;
  stop?: () => void;
  timer?: NodeJS.Timeout;
}

interface StatusWatcherDeps {
  readonly observer: Pick<Observer, "read">;
  now(): number;
  onFinding(id: string, finding: Finding): void;
  /** Every finding is up to date. */
  onQuiet(): void;
  onError(error: unknown): void;
}

/** Judges each object again whenever something that its last finding rests on has changed. It never polls. */
export class StatusWatcher {
  readonly #deps: StatusWatcherDeps;
  readonly #tracked = new Map<string, TrackedStep>();
  readonly #dirty = new Set<TrackedStep>();
  readonly #loading = new Set<TrackedStep>();
  readonly #progressing = new Set<TrackedStep>();
  /** The steps whose grace depends on how the others are doing. */
  readonly #patient = new Set<TrackedStep>();
  readonly #pendingWorkloads = new Map<string, Set<TrackedStep>>();
  #flush: NodeJS.Immediate | undefined;
  #closed = false;

  constructor(deps: StatusWatcherDeps) {
    this.#deps = deps;
  }

  /** Replaces the subject's status reader. What is remembered of its stalls stays. */
  track(subject: WatchedStep, readStatus: StatusReader): void {
    const entry: TrackedStep = this.#tracked.get(subject.id) ?? {
      subject,
      readStatus,
      checks: new CheckFollower(this, () => this.#touch(entry)),
    };
    entry.checks.expire();
    entry.readStatus = readStatus;
    this.#tracked.set(subject.id, entry);
    this.#touch(entry);
  }

  forget(id: string): void {
    const entry = this.#tracked.get(id);
    if (entry) this.#drop(entry);
    this.#schedule();
  }

  /** Judges these again, though no watch has told of a change. */
  recheck(ids: readonly string[]): void {
    for (const entry of ids.flatMap((id) => this.#tracked.get(id) ?? [])) this.#touch(entry);
  }

  close(): void {
    this.#closed = true;
    clearImmediate(this.#flush);
    for (const entry of this.#tracked.values()) this.#drop(entry);
  }

  #drop(entry: TrackedStep): void {
    entry.checks.close();
    entry.stop?.();
    clearTimeout(entry.timer);
    this.#tracked.delete(entry.subject.id);
    const stage = this.#pendingWorkloads.get(entry.subject.stage);
    for (const set of [this.#dirty, this.#loading, this.#progressing, this.#patient, stage]) set?.delete(entry);
  }

  #touch(entry: TrackedStep): void {
    this.#dirty.add(entry);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#closed) return;
    this.#flush ??= setImmediate(() => {
      this.#flush = undefined;
      try {
        this.#judgeDirty();
      } catch (error) {
        this.#deps.onError(error);
      }
    });
  }

  #judgeDirty(): void {
    const until = performance.now() + SLICE;
    for (const entry of this.#dirty) {
      if (performance.now() > until) {
        this.#schedule();
        return;
      }
      this.#dirty.delete(entry);
      this.#judge(entry);
    }
    for (const entry of this.#patient) {
      if (!this.#loading.has(entry) && entry.published !== JSON.stringify(this.#findOthers(entry))) this.#touch(entry);
    }
    if (!this.#closed && this.#dirty.size === 0 && this.#loading.size === 0) this.#deps.onQuiet();
  }

  #findOthers(entry: TrackedStep): { othersProgressing: boolean; workloadsPending: boolean } {
    return {
      othersProgressing: this.#progressing.size > Number(this.#progressing.has(entry)),
      workloadsPending: (this.#pendingWorkloads.get(entry.subject.stage)?.size ?? 0) > 0,
    };
  }

  #judge(entry: TrackedStep): void {
    const { subject } = entry;
    const now = this.#deps.now();
    entry.stop?.();
    clearTimeout(entry.timer);
    const reading = this.#deps.observer.read(
      (view) => entry.checks.look((follow) => entry.readStatus(view, now, follow)),
      () => this.#touch(entry),
    );
    entry.stop = reading.stop;
    toggle(this.#loading, entry, (!reading.complete || entry.checks.isWaiting) && !reading.error);
    if (this.#loading.has(entry)) return;

    const value = reading.error ? judgeWatchError(subject.ref, reading.error) : reading.value;
    if (value.final) {
      this.#drop(entry);
      this.#deps.onFinding(subject.id, value);
      return;
    }
    const others = this.#findOthers(entry);
    const given = { ...others, now, grace: subject.grace ?? DEFAULT_GRACE, graceIsSet: subject.grace !== undefined };
    const weighed = applyGrace(value, entry.weighed?.memory, given);
    const { finding, memory, recheckAt } = weighed;
    entry.weighed = weighed;
    entry.published = JSON.stringify(others);
    if (recheckAt !== undefined)
      entry.timer = setTimeout(() => this.#touch(entry), Math.min(recheckAt - now + 1, LONGEST_TIMER));
    toggle(this.#progressing, entry, isMakingProgress(weighed));
    const awaitsReport = value.awaitReport !== undefined && !isWaveReady(finding.state);
    toggle(this.#patient, entry, memory.stalls.size > 0 || awaitsReport);
    if (subject.isWorkload) {
      const pending = this.#pendingWorkloads.get(subject.stage) ?? new Set();
      this.#pendingWorkloads.set(subject.stage, pending);
      toggle(pending, entry, finding.state === "progressing" || finding.state === "stalled");
    }
    this.#deps.onFinding(subject.id, finding);
  }
}

export function toggle<T>(set: Set<T>, item: T, isIn: boolean): void {
  if (isIn) set.add(item);
  else set.delete(item);
}
