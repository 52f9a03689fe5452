import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Finding } from "../health/finding.ts";
import { opensWave, rootCause } from "../health/verdict.ts";
import type { Observer } from "../observe/observer.ts";
import type { ApplyStep, Milestone, RemoveStep, Step } from "../plan/plan.ts";
import type { Deadline } from "../resource/deadline.ts";
import { formatDuration, SECOND } from "../resource/duration.ts";
import { formatRef } from "../resource/identity.ts";
import { formatStage } from "../resource/stage.ts";
import type { Board } from "./board.ts";
import { LONGEST_TIMER, Monitor, type Probe, type Subject, toggle } from "./monitor.ts";
import type { ObjectReport, Outcome, SyncEvent } from "./report.ts";
import { Schedule } from "./schedule.ts";

/** How long writes in flight get to finish when a run ends, so that its report knows of them. */
const DRAIN = 0.5 * SECOND;

export type ObjectStep = ApplyStep | RemoveStep;

/** What a step's task may do. */
export interface Turn {
  /** Aborted when the run ends: start nothing more. */
  readonly signal: AbortSignal;
  /** Aborted a moment later: give up what is in flight. */
  readonly cutOff: AbortSignal;
  report(change: Pick<Partial<ObjectReport>, "action" | "note" | "ref">): void;
  /** Shows what the task waits for. If that fails, so does the run. */
  waitOn(probe: Probe): void;
}

export interface Task extends Pick<Subject, "isWorkload" | "grace"> {
  /** From the step's start to its readiness. */
  readonly timeout?: number;
  /** Resolves once the write is done, with the probe that tells when the step is ready if there is more to wait for. */
  run(turn: Turn): Promise<Probe | undefined>;
  onReady?(): void;
  /** Reads the object afresh. The run's last word on a deferred object must not come from a watch that lags. */
  refresh?(signal: AbortSignal): Promise<void>;
}

export interface Setting {
  readonly observer: Observer;
  readonly board: Board;
  /** Interrupts the run. */
  readonly signal: AbortSignal;
  /** 0 is no limit. */
  readonly timeout: number;
  /** Of the whole run, which has used up some of its time before the walk. */
  readonly deadline?: Pick<Deadline, "left">;
  now(): number;
  emit(event: SyncEvent): void;
  taskFor(step: ObjectStep): Task;
}

export interface Ending {
  readonly outcome: Outcome;
  readonly message?: string;
}

export function reportOf(step: ObjectStep, action: ObjectReport["action"], note?: string): ObjectReport {
  const { id, ref, stage } = step;
  return {
    id,
    ref,
    stage,
    ...(step.type === "apply" ? { hook: step.hook, origin: step.origin } : { hook: false }),
    action,
    note,
  };
}

function milestoneOf(finding: Finding): Milestone {
  if (!opensWave(finding.state)) return "written";
  return finding.provisional ? "ready" : "settled";
}

/** One walk of a graph of steps. It has no policy: what a step does is its task's business. */
class Execution {
  private readonly setting: Setting;
  private readonly schedule: Schedule;
  private readonly monitor: Monitor;
  private readonly stopping = new AbortController();
  private readonly cutting = new AbortController();
  private readonly tasks = new Map<string, Task>();
  private readonly running = new Set<Promise<void>>();
  private readonly timers = new Map<string | undefined, NodeJS.Timeout>();
  private readonly written = new Set<string>();
  /** Started, and neither settled nor suspended. */
  private readonly awaited = new Set<string>();
  private readonly unconfirmed = new Set<string>();
  private readonly confirmed = new Set<string>();
  private stage: string | undefined;
  private end: (ending: Ending) => void = () => undefined;
  private crash: (error: unknown) => void = () => undefined;

  constructor(steps: readonly Step[], setting: Setting) {
    this.setting = setting;
    this.schedule = new Schedule(steps);
    setMaxListeners(0, this.stopping.signal, this.cutting.signal);
    this.monitor = new Monitor({
      observer: setting.observer,
      now: setting.now,
      onFinding: (id, finding) => this.onFinding(id, finding),
      onQuiet: () => this.onQuiet(),
      onError: (error) => this.crash(error),
    });
  }

  async run(): Promise<Ending> {
    const { signal, timeout, board } = this.setting;
    const interrupt = (): void => this.end({ outcome: "interrupted", message: "The run was interrupted." });
    const ending = await new Promise<Ending>((resolve, reject) => {
      this.end = resolve;
      this.crash = reject;
      if (signal.aborted) return interrupt();
      signal.addEventListener("abort", interrupt);
      this.limit(undefined, timeout, this.setting.deadline?.left);
      this.start(this.schedule.begin());
      if (this.awaited.size === 0) this.onQuiet();
    }).finally(() => {
      signal.removeEventListener("abort", interrupt);
      return this.stop();
    });
    await board.conclude([...this.awaited], ending.outcome === "timed-out");
    for (const [step, holders] of this.schedule.held()) {
      if (step.type !== "gate") board.post(reportOf(step, "held", `behind ${this.namesOf(holders)}`));
    }
    return ending;
  }

  private async stop(): Promise<void> {
    this.stopping.abort();
    this.monitor.close();
    for (const timer of this.timers.values()) clearTimeout(timer);
    const drained = Promise.all(this.running);
    await Promise.race([drained, sleep(DRAIN, undefined, { signal: this.cutting.signal })]);
    this.cutting.abort();
    await drained;
  }

  private namesOf(ids: readonly string[]): string {
    const names = ids
      .slice(0, 3)
      .flatMap((id) => this.setting.board.get(id)?.ref ?? [])
      .map((ref) => formatRef(ref));
    return `${names.join(", ")}${ids.length > names.length ? ` and ${ids.length - names.length} more` : ""}`;
  }

  /** For one step, or for the whole run. */
  private limit(id: string | undefined, timeout: number | undefined, left = LONGEST_TIMER): void {
    if (!timeout) return;
    const expire = (): void => {
      const awaited = this.namesOf(id === undefined ? [...this.awaited] : [id]);
      this.end({
        outcome: "timed-out",
        message: `Timed out after ${formatDuration(timeout)}, waiting for ${awaited}.`,
      });
    };
    this.timers.set(id, setTimeout(expire, Math.min(timeout, left, LONGEST_TIMER)));
  }

  private start(steps: readonly Step[]): void {
    for (const step of steps) {
      if (step.type === "gate" || this.stopping.signal.aborted) continue;
      if (this.stage !== formatStage(step.stage)) this.setting.emit({ type: "stage", stage: step.stage });
      this.stage = formatStage(step.stage);
      this.setting.board.open(reportOf(step, "pending"));
      this.awaited.add(step.id);
      this.spawn(this.perform(step));
    }
  }

  private spawn(work: Promise<void>): void {
    const done = work.catch((error) => this.crash(error)).finally(() => this.running.delete(done));
    this.running.add(done);
  }

  private async perform(step: ObjectStep): Promise<void> {
    const { id } = step;
    const task = this.setting.taskFor(step);
    const subject = {
      id,
      ref: step.ref,
      stage: formatStage(step.stage),
      isWorkload: task.isWorkload,
      grace: task.grace,
    };
    this.tasks.set(id, task);
    this.limit(id, task.timeout);
    const probe = await task.run({
      signal: this.stopping.signal,
      cutOff: this.cutting.signal,
      waitOn: (waited) => this.monitor.track(subject, waited),
      report: (change) => {
        this.monitor.forget(id);
        this.setting.board.act(id, change);
      },
    });
    this.monitor.forget(id);
    this.written.add(id);
    if (probe) this.monitor.track(subject, probe);
    else this.setting.board.tell(id);
    this.reach(id, probe ? "written" : "settled");
  }

  private reach(id: string, milestone: Milestone, isSuspended = false): void {
    toggle(this.awaited, id, milestone !== "settled" && !isSuspended);
    if (milestone !== "written" || isSuspended) clearTimeout(this.timers.get(id));
    if (milestone === "settled") this.tasks.get(id)?.onReady?.();
    if (!this.stopping.signal.aborted) this.start(this.schedule.reach(id, milestone));
  }

  private onFinding(id: string, finding: Finding): void {
    this.setting.board.judge(id, finding);
    const verdict = this.setting.board.get(id)?.verdict;
    if (verdict?.state === "failed") {
      const cause = rootCause(verdict);
      const message = `${formatRef(verdict.subject)} ${cause === verdict ? "" : `failed: ${formatRef(cause.subject)} `}${cause.message}.`;
      this.end({ outcome: "failed", message });
      this.stopping.abort();
    }
    toggle(this.unconfirmed, id, finding.state === "deferred" && !this.confirmed.has(id));
    if (this.written.has(id)) this.reach(id, milestoneOf(finding), finding.state === "suspended");
  }

  private onQuiet(): void {
    if (this.awaited.size > 0) return;
    if (this.unconfirmed.size > 0) {
      for (const id of this.unconfirmed) this.spawn(this.confirm(id));
      return;
    }
    const [holders] = this.schedule.held().values();
    if (!holders) this.end({ outcome: "succeeded" });
    else
      this.end({
        outcome: "suspended",
        message: `Later steps are held by ${this.namesOf(holders)}, which is suspended.`,
      });
  }

  private async confirm(id: string): Promise<void> {
    this.awaited.add(id);
    await this.tasks.get(id)?.refresh?.(this.stopping.signal);
    this.confirmed.add(id);
    this.monitor.recheck([id]);
  }
}

/** Walks the steps until all are settled, one fails, time runs out, or only suspended ones hold up the rest. */
export function execute(steps: readonly Step[], setting: Setting): Promise<Ending> {
  return new Execution(steps, setting).run();
}
