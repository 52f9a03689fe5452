/** Walks a plan's graph of steps, and starts each one when what it waits for is done. */

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../../core/collections.ts";
import type { Deadline } from "../../core/deadline.ts";
import { formatRef } from "../../core/identity.ts";
import { formatStage } from "../../core/stage.ts";
import { formatDuration, LONGEST_TIMER, SECOND } from "../../core/units.ts";
import { type Finding, isAtWork } from "../../health/finding.ts";
import { findRootCause, isWaveReady } from "../../health/verdict.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import { isJobOrPod } from "../../plan/desired/hooks.ts";
import type { ApplyStep, Milestone, RemoveStep, Step } from "../../plan/plan.ts";
import type { ObjectReport, Outcome, SyncEvent } from "../result.ts";
import { type StatusReader, StatusWatcher, toggle, type WatchedStep } from "../watch/status-watcher.ts";
import type { ResultCollector } from "./results.ts";

const LEVELS = { written: 1, ready: 2, settled: 3 } as const satisfies Record<Milestone, number>;

/** Which steps of a graph may start. A step can fall back from a milestone, and what has started stays started. */
export class Schedule {
  readonly #waiters: ReadonlyMap<string, readonly { step: Step; level: number }[]>;
  readonly #levels = new Map<string, number>();
  /** For each step that has not started, how many of its edges do not hold. */
  readonly #blocked: Map<Step, number>;

  constructor(steps: readonly Step[]) {
    const edges = steps.flatMap((step) => step.after.map(({ on, until }) => ({ on, step, level: LEVELS[until] })));
    this.#waiters = groupBy(edges, ({ on }) => on);
    this.#blocked = new Map(steps.map((step) => [step, step.after.length]));
  }

  /** The steps that wait for nothing. */
  begin(): Step[] {
    return [...this.#blocked.keys()].filter(({ after }) => after.length === 0).flatMap((step) => this.#start(step));
  }

  /** Notes how far a step has come, and gives the steps that this lets start. Gates open by themselves. */
  reach(id: string, milestone: Milestone | undefined): Step[] {
    const before = this.#levels.get(id) ?? 0;
    const now = milestone ? LEVELS[milestone] : 0;
    if (now === before) return [];
    this.#levels.set(id, now);
    return (this.#waiters.get(id) ?? []).flatMap(({ step, level }) => {
      const count = this.#blocked.get(step);
      if (count === undefined) return [];
      const left = count + Number(before >= level) - Number(now >= level);
      this.#blocked.set(step, left);
      return left === 0 ? this.#start(step) : [];
    });
  }

  /** The steps that have not started, each with the started ones that hold it up in the end. */
  held(): Map<Step, string[]> {
    const holders = new Map<string, string[]>();
    const held = new Map<Step, string[]>();
    // Steps come after what they wait for, so one pass does.
    for (const step of this.#blocked.keys()) {
      const unmet = step.after.filter(({ on, until }) => (this.#levels.get(on) ?? 0) < LEVELS[until]);
      const lists = unmet.map(({ on }) => holders.get(on) ?? [on]);
      const ids = lists.length === 1 && lists[0] ? lists[0] : [...new Set(lists.flat())];
      holders.set(step.id, ids);
      if (step.type !== "gate") held.set(step, ids);
    }
    return held;
  }

  #start(step: Step): Step[] {
    this.#blocked.delete(step);
    return step.type === "gate" ? this.reach(step.id, "settled") : [step];
  }
}

/** How long writes in flight get to finish when a run ends, so that its report knows of them. */
const DRAIN = 0.5 * SECOND;

export type ObjectStep = ApplyStep | RemoveStep;

/** What a step's task may do. */
export interface TaskContext {
  /** The signal to start nothing more, as the run has ended. */
  readonly signal: AbortSignal;
  /** The signal, a moment later, to give up what is in flight. */
  readonly cutOff: AbortSignal;
  report(change: Pick<Partial<ObjectReport>, "action" | "note" | "ref">): void;
  /** Shows what the task waits for. If that fails, so does the run. */
  waitOn(readStatus: StatusReader): void;
}

export interface Task extends Pick<WatchedStep, "isWorkload" | "grace"> {
  /** The time limit from the step's start to its readiness. */
  readonly timeout?: number;
  /** Resolves once the write is done, with the status reader that tells when the step is ready if there is more to wait for. */
  run(context: TaskContext): Promise<StatusReader | undefined>;
  onReady?(): void;
  /** Reads the object afresh. The run's last word on a deferred object must not come from a watch that lags. */
  refresh?(signal: AbortSignal): Promise<void>;
}

export interface ExecutorDeps {
  readonly observer: Observer;
  readonly results: ResultCollector;
  /** Interrupts the run. */
  readonly signal: AbortSignal;
  /** The time limit for all steps. 0 is no limit. */
  readonly timeout: number;
  /** The whole run's deadline, some of which has passed before the first step. */
  readonly deadline?: Pick<Deadline, "left" | "handOver" | "restart">;
  /** Whether the time limit is lifted while a hook is at work, and begins anew after it. */
  readonly pausesTimeoutForHooks?: boolean;
  now(): number;
  emit(event: SyncEvent): void;
  createTask(step: ObjectStep): Task;
}

export interface ExecutionResult {
  readonly outcome: Outcome;
  readonly message?: string;
}

function toReport(step: ObjectStep, action: ObjectReport["action"], note?: string): ObjectReport {
  const { id, ref, stage } = step;
  const source = step.type === "apply" ? { hook: step.hook, origin: step.origin } : { hook: false };
  return { id, ref, stage, ...source, action, note };
}

function toMilestone(finding: Finding): Milestone {
  if (!isWaveReady(finding.state)) return "written";
  return finding.provisional ? "ready" : "settled";
}

/** One walk of a graph of steps. It has no policy: what a step does is its task's business. */
class Executor {
  readonly #deps: ExecutorDeps;
  readonly #schedule: Schedule;
  readonly #watcher: StatusWatcher;
  readonly #stopping = new AbortController();
  readonly #cutting = new AbortController();
  readonly #tasks = new Map<string, Task>();
  readonly #running = new Set<Promise<void>>();
  readonly #timers = new Map<string | undefined, NodeJS.Timeout>();
  readonly #written = new Set<string>();
  readonly #hooksAtWork = new Set<string>();
  /** Started, and neither settled nor suspended. */
  readonly #awaited = new Set<string>();
  readonly #unconfirmed = new Set<string>();
  readonly #confirmed = new Set<string>();
  #stage: string | undefined;
  #end: (execution: ExecutionResult) => void = () => undefined;
  #crash: (error: unknown) => void = () => undefined;

  constructor(steps: readonly Step[], deps: ExecutorDeps) {
    this.#deps = deps;
    this.#schedule = new Schedule(steps);
    setMaxListeners(0, this.#stopping.signal, this.#cutting.signal);
    this.#watcher = new StatusWatcher({
      observer: deps.observer,
      now: deps.now,
      onFinding: (id, finding) => this.#handleFinding(id, finding),
      onQuiet: () => this.#handleIdle(),
      onError: (error) => this.#crash(error),
    });
  }

  async run(): Promise<ExecutionResult> {
    const { signal, timeout, results } = this.#deps;
    const interrupt = (): void => this.#end({ outcome: "interrupted", message: "The run was interrupted." });
    const execution = await new Promise<ExecutionResult>((resolve, reject) => {
      this.#end = resolve;
      this.#crash = reject;
      if (signal.aborted) return interrupt();
      signal.addEventListener("abort", interrupt);
      this.#startTimeout(undefined, timeout, this.#deps.deadline?.left);
      this.#start(this.#schedule.begin());
      if (this.#awaited.size === 0) this.#handleIdle();
    }).finally(() => {
      signal.removeEventListener("abort", interrupt);
      return this.#stop();
    });
    await results.conclude([...this.#awaited], execution.outcome === "timed-out");
    for (const [step, holders] of this.#schedule.held()) {
      if (step.type !== "gate") results.post(toReport(step, "held", `behind ${this.#formatSteps(holders)}`));
    }
    return execution;
  }

  async #stop(): Promise<void> {
    this.#stopping.abort();
    this.#watcher.close();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    const drained = Promise.all(this.#running);
    await Promise.race([drained, sleep(DRAIN, undefined, { signal: this.#cutting.signal })]);
    this.#cutting.abort();
    await drained;
  }

  #formatSteps(ids: readonly string[]): string {
    const names = ids
      .slice(0, 3)
      .flatMap((id) => this.#deps.results.get(id)?.ref ?? [])
      .map((ref) => formatRef(ref));
    return `${names.join(", ")}${ids.length > names.length ? ` and ${ids.length - names.length} more` : ""}`;
  }

  /** Starts the time limit of one step or, with no id, of the whole run. */
  #startTimeout(id: string | undefined, timeout: number | undefined, left = LONGEST_TIMER): void {
    if (!timeout) return;
    const expire = (): void => {
      const awaited = this.#formatSteps(id === undefined ? [...this.#awaited] : [id]);
      const message = `Timed out after ${formatDuration(timeout)}, waiting for ${awaited}.`;
      this.#end({ outcome: "timed-out", message });
    };
    this.#timers.set(id, setTimeout(expire, Math.min(timeout, left, LONGEST_TIMER)));
  }

  #start(steps: readonly Step[]): void {
    for (const step of steps) {
      if (step.type === "gate" || this.#stopping.signal.aborted) continue;
      if (this.#stage !== formatStage(step.stage)) this.#deps.emit({ type: "stage", stage: step.stage });
      this.#stage = formatStage(step.stage);
      this.#deps.results.open(toReport(step, "pending"));
      this.#awaited.add(step.id);
      this.#spawn(this.#perform(step));
    }
  }

  #spawn(work: Promise<void>): void {
    const done = work.catch((error) => this.#crash(error)).finally(() => this.#running.delete(done));
    this.#running.add(done);
  }

  async #perform(step: ObjectStep): Promise<void> {
    const { id, ref } = step;
    const task = this.#deps.createTask(step);
    const subject = { id, ref, stage: formatStage(step.stage), isWorkload: task.isWorkload, grace: task.grace };
    this.#tasks.set(id, task);
    this.#startTimeout(id, task.timeout);
    const readStatus = await task.run({
      signal: this.#stopping.signal,
      cutOff: this.#cutting.signal,
      waitOn: (waited) => this.#watcher.track(subject, waited),
      report: (change) => {
        this.#watcher.forget(id);
        this.#deps.results.recordAction(id, change);
      },
    });
    this.#watcher.forget(id);
    this.#written.add(id);
    if (readStatus) this.#watcher.track(subject, readStatus);
    else this.#deps.results.publish(id);
    this.#reach(id, readStatus ? "written" : "settled");
  }

  #reach(id: string, milestone: Milestone, isSuspended = false): void {
    toggle(this.#awaited, id, milestone !== "settled" && !isSuspended);
    if (milestone !== "written" || isSuspended) clearTimeout(this.#timers.get(id));
    if (milestone === "settled") this.#tasks.get(id)?.onReady?.();
    if (!this.#stopping.signal.aborted) this.#start(this.#schedule.reach(id, milestone));
  }

  #handleFinding(id: string, finding: Finding): void {
    this.#deps.results.recordFinding(id, finding);
    const verdict = this.#deps.results.get(id)?.verdict;
    if (verdict?.state === "failed") {
      const cause = findRootCause(verdict);
      const message = `${formatRef(verdict.subject)} ${cause === verdict ? "" : `failed: ${formatRef(cause.subject)} `}${cause.message}.`;
      this.#end({ outcome: "failed", message });
      this.#stopping.abort();
    }
    if (this.#deps.pausesTimeoutForHooks) this.#spareHook(id, finding);
    toggle(this.#unconfirmed, id, finding.state === "deferred" && !this.#confirmed.has(id));
    if (this.#written.has(id)) this.#reach(id, toMilestone(finding), finding.state === "suspended");
  }

  #spareHook(id: string, finding: Finding): void {
    const { results, deadline, timeout } = this.#deps;
    const report = results.get(id);
    const wasLifted = this.#hooksAtWork.size > 0;
    toggle(this.#hooksAtWork, id, report?.hook === true && isJobOrPod(report.ref) && isAtWork(finding));
    if (wasLifted === this.#hooksAtWork.size > 0 || this.#stopping.signal.aborted) return;
    clearTimeout(this.#timers.get(undefined));
    deadline?.restart();
    deadline?.handOver(wasLifted ? timeout : 0);
    if (wasLifted) this.#startTimeout(undefined, timeout);
  }

  #handleIdle(): void {
    if (this.#awaited.size > 0) return;
    if (this.#unconfirmed.size > 0) {
      for (const id of this.#unconfirmed) this.#spawn(this.#confirm(id));
      return;
    }
    const [holders] = this.#schedule.held().values();
    const message = holders && `Later steps are held by ${this.#formatSteps(holders)}, which is suspended.`;
    this.#end(message ? { outcome: "suspended", message } : { outcome: "succeeded" });
  }

  async #confirm(id: string): Promise<void> {
    this.#awaited.add(id);
    await this.#tasks.get(id)?.refresh?.(this.#stopping.signal);
    this.#confirmed.add(id);
    this.#watcher.recheck([id]);
  }
}

/** Walks the steps until all are settled, one fails, time runs out, or only suspended ones hold up the rest. */
export function execute(steps: readonly Step[], deps: ExecutorDeps): Promise<ExecutionResult> {
  return new Executor(steps, deps).run();
}
