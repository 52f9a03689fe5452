import { type Action, formatRef, formatStage, type ObjectReport, type State } from "../../index.ts";
import type { Line, Mark } from "./line.ts";
import { MARK_OF_STATE, rootOf } from "./verdicts.ts";
import { groupBy } from "./words.ts";

const LEFT_ALONE: readonly Action[] = ["kept", "held", "skipped"];
const UNFINISHED: readonly State[] = ["progressing", "stalled"];

export function isLeftAlone({ action }: ObjectReport): boolean {
  return LEFT_ALONE.includes(action);
}

/** Whether the run is waiting for it, or was when it ended. */
export function isAwaited(object: ObjectReport): boolean {
  const { action, verdict } = object;
  if (isLeftAlone(object) || action === "deleted" || verdict?.state === "failed") return false;
  return action === "pending" || action === "deleting" || !verdict || UNFINISHED.includes(verdict.state);
}

export function markOf(object: ObjectReport): Mark {
  const { action, verdict } = object;
  if (isLeftAlone(object)) return "idle";
  if (action === "deleted") return "done";
  if (isAwaited(object)) return verdict?.state === "stalled" ? "warning" : "busy";
  return MARK_OF_STATE[verdict?.state ?? "ready"];
}

export function nameOf({ ref, hook }: Pick<ObjectReport, "ref" | "hook">, namespace: string): string {
  return `${formatRef(ref, namespace)}${hook ? " (hook)" : ""}`;
}

/** What was done with an object and, unless it is simply ready, how it stands. Reads on from its name. */
export function standingOf(object: ObjectReport): string {
  const { action, note, verdict } = object;
  // A hold's note says what it is behind. The others are clauses.
  if (isLeftAlone(object)) return note ? `${action}${action === "held" ? "" : ":"} ${note}` : action;
  if (!verdict || verdict.state === "ready" || action === "deleted") return action;
  if (verdict.state === "failed") return action === "pending" ? "not done" : `${action}, failed`;
  // No chain of causes follows an unverified object, so its line must say why.
  const cause = verdict.state === "unverified" ? rootOf(verdict) : verdict;
  const why = cause === verdict ? "" : `: ${formatRef(cause.subject, verdict.subject.namespace)} ${cause.message}`;
  return `${action}, ${verdict.state}: ${verdict.message}${why}`;
}

export function objectLine(object: ObjectReport, namespace: string): Line {
  return { mark: markOf(object), text: `${nameOf(object, namespace)} ${standingOf(object)}` };
}

/** Objects under the names of their stages. One that has left the app, or is skipped, may have none. */
export function byStage(objects: Iterable<ObjectReport>): Map<string, ObjectReport[]> {
  return groupBy(objects, ({ stage }) => (stage ? formatStage(stage) : "outside the plan"));
}
