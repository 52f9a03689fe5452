/** Shows a run's progress as lines that are never redrawn, for CI and files. */
import { formatCount } from "../../../core/wording.ts";
import {
  formatDuration,
  formatRef,
  formatStage,
  type ObjectReport,
  type SyncEvent,
  type Verdict,
} from "../../../index.ts";
import { indentLines, type Line } from "../render/line.ts";
import { findRootCause, formatObjectName, getMark, isAwaited, renderChain, renderObject } from "../render/objects.ts";
import type { Terminal } from "../terminal.ts";
import type { ProgressDisplay, RunProgress } from "./run-state.ts";

const NAMED_IN_HEARTBEAT = 5;

/** Turns events into lines for a log, and says nothing twice. */
export class PlainReporter {
  readonly #state: RunProgress;
  /** For each object, the situations that have been reported, and its last report. */
  readonly #reported = new Map<string, { readonly situations: Set<string>; last: ObjectReport }>();
  /** For each cause, the object whose chain showed it. */
  readonly #explainedBy = new Map<string, string>();

  constructor(state: RunProgress) {
    this.#state = state;
  }

  renderEvent(event: SyncEvent): Line[] {
    switch (event.type) {
      case "lock-wait":
        return [{ text: this.#state.headline }];
      case "started":
        this.#reported.clear();
        this.#explainedBy.clear();
        return [{ text: this.#state.headline }];
      case "stage":
        return [{ text: `Starting ${formatStage(event.stage)}` }];
      case "object":
        return indentLines(this.#renderObject(event.object));
      default:
        return [];
    }
  }

  renderHeartbeat(now: number): Line[] {
    const { headline, namespace, startedAt } = this.#state;
    const after = formatDuration(now - startedAt);
    const awaited = this.#state.getAwaited();
    if (awaited.length === 0) return [{ text: `${headline}: still at work after ${after}` }];
    const named = awaited.slice(0, NAMED_IN_HEARTBEAT).map((object) => renderWithRootCause(object, namespace));
    const omitted = awaited.length - named.length;
    return [
      { text: `Still waiting after ${after} for ${formatCount(awaited.length, "object")}` },
      ...indentLines([...named, ...(omitted > 0 ? [{ text: `and ${omitted} more` }] : [])]),
    ];
  }

  #renderObject(object: ObjectReport): Line[] {
    const { id, verdict, action, elapsed } = object;
    // A verdict is about to follow, and one line will tell both.
    if (!verdict && isAwaited(object)) return [];
    const reported = this.#reported.get(id);
    const situation = toSituationKey(object);
    if (reported ? reported.situations.has(situation) && !hasRecovered(reported.last, object) : isRoutine(object))
      return [];
    this.#reported.set(id, { situations: (reported?.situations ?? new Set<string>()).add(situation), last: object });

    const { namespace } = this.#state;
    if (verdict?.state === "stalled") return this.#renderStall(object, verdict);
    if (verdict?.state === "failed") return [renderWithRootCause(object, namespace)];
    if (reported?.last.action !== action) return [renderObject(object, namespace)];
    if (verdict?.state === "progressing") return [renderWithRootCause(object, namespace)];
    if (verdict?.state !== "ready") return [renderObject(object, namespace)];
    const after = elapsed === undefined ? "" : ` after ${formatDuration(elapsed)}`;
    return [{ mark: "done", text: `${formatObjectName(object, namespace)} ready${after}` }];
  }

  #renderStall(object: ObjectReport, verdict: Verdict): Line[] {
    const { namespace } = this.#state;
    const root = findRootCause(verdict);
    const cause = `${root.reason} ${formatRef(root.subject, "")}`;
    const first = this.#explainedBy.get(cause);
    const name = formatObjectName(object, namespace);
    if (first && first !== name) return [{ mark: "warning", text: `${name} is stalled by the same cause as ${first}` }];
    this.#explainedBy.set(cause, name);
    return renderChain(verdict, namespace);
  }
}

/** A key for reports that say the same. It leaves out pods, which come and go, and messages, which count things. */
function toSituationKey({ action, verdict }: ObjectReport): string {
  if (!verdict) return action;
  const { subject, evidence } = findRootCause(verdict);
  // Ordinary progress passes through many reasons. One with evidence, such as a failing probe, is news.
  if (verdict.state === "progressing" && !evidence?.length) return `${action} progressing`;
  const causeName = verdict.state === "stalled" && subject.kind !== "Pod" ? formatRef(subject, "") : "";
  return [action, verdict.state, verdict.reason, causeName].join(" ");
}

/** Whether an object has just become ready. A log must not leave a stall as its last word on such an object. */
function hasRecovered(last: ObjectReport, next: ObjectReport): boolean {
  return getMark(last) !== "done" && getMark(next) === "done";
}

function isRoutine(object: ObjectReport): boolean {
  return object.action === "held" || (object.action === "unchanged" && getMark(object) === "done");
}

function renderWithRootCause(object: ObjectReport, namespace: string): Line {
  const { verdict } = object;
  if (!verdict) return renderObject(object, namespace);
  const root = findRootCause(verdict);
  const cause = root === verdict ? "" : `: ${formatRef(root.subject, namespace)} ${root.message}`;
  return { mark: getMark(object), text: `${formatObjectName(object, namespace)} ${verdict.message}${cause}` };
}

const HEARTBEAT_MS = 30_000;

/** Lines that are never redrawn, for CI and files. */
export function startPlainDisplay(state: RunProgress, terminal: Pick<Terminal, "log">): ProgressDisplay {
  const reporter = new PlainReporter(state);
  const heartbeat = setInterval(() => terminal.log(reporter.renderHeartbeat(Date.now())), HEARTBEAT_MS);
  return {
    show: (event) => terminal.log(reporter.renderEvent(event)),
    log: (lines) => terminal.log(lines),
    stop: () => clearInterval(heartbeat),
  };
}
