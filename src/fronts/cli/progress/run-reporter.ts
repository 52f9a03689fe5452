import { FairleadError, type Plan, type SyncEvent, type SyncResult } from "../../../index.ts";
import { getResultExitCode } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { type Line, renderWarning } from "../render/line.ts";
import { describeNotice } from "../render/plan.ts";
import { type RunKind, renderCause, renderResult, renderSummary } from "../render/result.ts";
import { startPlainDisplay } from "./plain-display.ts";
import { type ProgressDisplay, RunProgress } from "./run-state.ts";

const STOPPING: Line = { mark: "warning", text: "Stopping once the record is written. Interrupt again to exit now." };

/** Shows a sync, a rollback or a delete as it goes, and then its result. */
export class RunReporter {
  readonly #operation: RunKind;
  readonly #invocation: Invocation;
  readonly #warnings = new Set<string>();
  #plan: Plan | undefined;
  #display: ProgressDisplay | undefined;

  constructor(operation: RunKind, invocation: Invocation) {
    this.#operation = operation;
    this.#invocation = invocation;
  }

  readonly warn = (message: string): void => {
    if (this.#warnings.has(message)) return;
    this.#warnings.add(message);
    (this.#display ?? this.#invocation.terminal).log(renderWarning(message));
  };

  async follow<T>(run: (onEvent: (event: SyncEvent) => void) => Promise<T>): Promise<T> {
    const { terminal, signal } = this.#invocation;
    const state = new RunProgress(this.#operation, Date.now());
    const { screen } = terminal;
    const display = screen
      ? (await import("./live-display.ts")).startLiveDisplay(state, terminal, screen)
      : startPlainDisplay(state, terminal);
    // A timeout has a reason of its own to give.
    const onAbort = () => signal.reason instanceof FairleadError || display.log([STOPPING]);
    this.#display = display;
    signal.addEventListener("abort", onAbort);
    try {
      return await run((event) => this.#handleEvent(event, state, display));
    } finally {
      signal.removeEventListener("abort", onAbort);
      this.#display = undefined;
      display.stop();
    }
  }

  /** Prints the result, and gives the exit code. */
  conclude(result: SyncResult, rehearsal: boolean): number {
    const { interrupts, report, print } = this.#invocation;
    const { moves = [], hazards = [], assumptions = [] } = this.#plan ?? {};
    const notes = { moves, hazards, assumptions, rehearsal };
    const render = () => renderResult(this.#operation, result, notes);
    print({ ...result, ...notes, warnings: [...this.#warnings] }, render);
    const summary = renderSummary(this.#operation, result);
    const headline = rehearsal ? { ...summary, text: `${summary.text} (a rehearsal in a sandbox)` } : summary;
    report?.conclude({ headline, cause: renderCause(result), details: render() });
    return getResultExitCode(result, interrupts.exitCode);
  }

  #handleEvent(event: SyncEvent, state: RunProgress, display: ProgressDisplay): void {
    // A second plan is a rollback's, and the remarks are about the run that was asked for.
    if (event.type === "started") this.#plan ??= event.plan;
    if (event.type === "warning") this.warn(describeNotice(event, state.namespace));
    state.record(event, Date.now());
    display.show(event);
  }
}
