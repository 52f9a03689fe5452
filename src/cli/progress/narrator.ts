import {
  formatDuration,
  formatRef,
  formatStage,
  type ObjectReport,
  type SyncEvent,
  type Verdict,
} from "../../index.ts";
import { indented, type Line } from "../render/line.ts";
import { isAwaited, markOf, nameOf, objectLine } from "../render/objects.ts";
import { chain, rootOf } from "../render/verdicts.ts";
import { count } from "../render/words.ts";
import type { RunState } from "./run-state.ts";

const NAMED_IN_HEARTBEAT = 5;

/** Turns events into lines for a log, and says nothing twice. */
export class Narrator {
  readonly #state: RunState;
  /** For each object, the situations that have been told, and the last of them. */
  readonly #told = new Map<string, { readonly situations: Set<string>; last: ObjectReport }>();
  /** For each cause, the object whose chain showed it. */
  readonly #explainedBy = new Map<string, string>();

  constructor(state: RunState) {
    this.#state = state;
  }

  tell(event: SyncEvent): Line[] {
    switch (event.type) {
      case "lock-wait":
        return [{ text: this.#state.headline }];
      case "started":
        this.#told.clear();
        this.#explainedBy.clear();
        return [{ text: this.#state.headline }];
      case "stage":
        return [{ text: `Starting ${formatStage(event.stage)}` }];
      case "object":
        return indented(this.#tellOf(event.object));
      default:
        return [];
    }
  }

  heartbeat(now: number): Line[] {
    const { headline, namespace, startedAt } = this.#state;
    const after = formatDuration(now - startedAt);
    const awaited = this.#state.awaited();
    if (awaited.length === 0) return [{ text: `${headline}: still at work after ${after}` }];
    const named = awaited.slice(0, NAMED_IN_HEARTBEAT).map((object) => withRootCause(object, namespace));
    const omitted = awaited.length - named.length;
    return [
      { text: `Still waiting after ${after} for ${count(awaited.length, "object")}` },
      ...indented([...named, ...(omitted > 0 ? [{ text: `and ${omitted} more` }] : [])]),
    ];
  }

  #tellOf(object: ObjectReport): Line[] {
    const { id, verdict, action, elapsed } = object;
    // A verdict is about to follow, and one line will tell both.
    if (!verdict && isAwaited(object)) return [];
    const told = this.#told.get(id);
    const situation = situationOf(object);
    if (told ? told.situations.has(situation) && !recovered(told.last, object) : isRoutine(object)) return [];
    this.#told.set(id, { situations: (told?.situations ?? new Set<string>()).add(situation), last: object });

    const { namespace } = this.#state;
    if (verdict?.state === "stalled") return this.#explain(object, verdict);
    if (verdict?.state === "failed") return [withRootCause(object, namespace)];
    if (told?.last.action !== action) return [objectLine(object, namespace)];
    if (verdict?.state === "progressing") return [withRootCause(object, namespace)];
    if (verdict?.state !== "ready") return [objectLine(object, namespace)];
    const after = elapsed === undefined ? "" : ` after ${formatDuration(elapsed)}`;
    return [{ mark: "done", text: `${nameOf(object, namespace)} ready${after}` }];
  }

  #explain(object: ObjectReport, verdict: Verdict): Line[] {
    const { namespace } = this.#state;
    const root = rootOf(verdict);
    const cause = `${root.reason} ${formatRef(root.subject, "")}`;
    const first = this.#explainedBy.get(cause);
    const name = nameOf(object, namespace);
    if (first && first !== name) return [{ mark: "warning", text: `${name} is stalled by the same cause as ${first}` }];
    this.#explainedBy.set(cause, name);
    return chain(verdict, namespace);
  }
}

/** Pods come and go and messages count things, so neither tells one situation from another. */
function situationOf({ action, verdict }: ObjectReport): string {
  if (!verdict) return action;
  const { subject, evidence } = rootOf(verdict);
  // Ordinary progress passes through many reasons. One with evidence, such as a failing probe, is news.
  if (verdict.state === "progressing" && !evidence?.length) return `${action} progressing`;
  const culprit = verdict.state === "stalled" && subject.kind !== "Pod" ? formatRef(subject, "") : "";
  return [action, verdict.state, verdict.reason, culprit].join(" ");
}

/** A log must not leave a stall as its last word on an object that is ready. */
function recovered(last: ObjectReport, next: ObjectReport): boolean {
  return markOf(last) !== "done" && markOf(next) === "done";
}

function isRoutine(object: ObjectReport): boolean {
  return object.action === "held" || (object.action === "unchanged" && markOf(object) === "done");
}

function withRootCause(object: ObjectReport, namespace: string): Line {
  const { verdict } = object;
  if (!verdict) return objectLine(object, namespace);
  const root = rootOf(verdict);
  const cause = root === verdict ? "" : `: ${formatRef(root.subject, namespace)} ${root.message}`;
  return { mark: markOf(object), text: `${nameOf(object, namespace)} ${verdict.message}${cause}` };
}
