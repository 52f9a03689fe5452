/** The state of a run as its events tell it, and the interface of what displays it. */
import type { ObjectReport, SyncEvent } from "../../../index.ts";
import type { Line } from "../render/line.ts";
import { isAwaited } from "../render/objects.ts";
import { formatRunTitle, type RunKind } from "../render/result.ts";

/** All that the events have said of a run so far. */
export class RunProgress {
  headline = "Planning";
  namespace = "";
  readonly startedAt: number;
  /** The latest report of each object. An object whose turn has not come is `held`. */
  readonly objects = new Map<string, ObjectReport>();
  readonly #operation: RunKind;
  readonly #startTimes = new Map<string, number>();
  #hasStarted = false;

  constructor(operation: RunKind, now: number) {
    this.#operation = operation;
    this.startedAt = now;
  }

  record(event: SyncEvent, now: number): void {
    if (event.type === "lock-wait") {
      this.headline = `Waiting for the lock, which ${event.holder} holds`;
    } else if (event.type === "started") {
      const { plan, revision, resumed } = event;
      // A second start is the rollback after a failure, whose steps have the same ids.
      const operation = this.#hasStarted ? "rollback" : this.#operation;
      this.#hasStarted = true;
      this.objects.clear();
      this.#startTimes.clear();
      this.headline = `${formatRunTitle(operation, { app: plan.app, revision })}${resumed ? ", resumed" : ""}`;
      this.namespace = plan.app.namespace;
      for (const step of plan.steps) {
        if (step.type === "gate") continue;
        const { id, ref, stage } = step;
        this.objects.set(id, { id, ref, stage, hook: step.type === "apply" && step.hook, action: "held" });
      }
    } else if (event.type === "object") {
      const { id, elapsed = 0 } = event.object;
      this.objects.set(id, event.object);
      if (!this.#startTimes.has(id)) this.#startTimes.set(id, now - elapsed);
    }
  }

  /** The objects that the run is waiting for, the stalled ones first. */
  getAwaited(): ObjectReport[] {
    const isStalled = ({ verdict }: ObjectReport) => Number(verdict?.state === "stalled");
    return [...this.objects.values()].filter(isAwaited).sort((a, b) => isStalled(b) - isStalled(a));
  }

  getWaitTime({ id }: ObjectReport, now: number): number {
    return now - (this.#startTimes.get(id) ?? now);
  }
}

/** Shows a run's progress on standard error. */
export interface ProgressDisplay {
  /** Shows an event, once the run's state has recorded it. */
  show(event: SyncEvent): void;
  /** Writes lines that stay. */
  log(lines: readonly Line[]): void;
  stop(): void;
}
