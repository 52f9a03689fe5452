/** Renders objects and their chains of causes, one by one or grouped by root cause. */
import { groupBy } from "../../../core/collections.ts";
import {
  explain,
  formatDuration,
  formatRef,
  formatStage,
  type ObjectReport,
  type State,
  type Verdict,
} from "../../../index.ts";
import { type Line, type Mark, toLines, wrapList } from "./line.ts";

export const MARK_OF_STATE: Readonly<Record<State, Mark>> = {
  ready: "done",
  deferred: "note",
  unverified: "note",
  suspended: "note",
  progressing: "busy",
  stalled: "warning",
  failed: "failed",
};

export function findRootCause(verdict: Verdict): Verdict {
  const [cause] = verdict.waitsOn ?? [];
  return cause ? findRootCause(cause) : verdict;
}

/** The object's own line, then what it waits on, down to the root cause and its fix. */
export function renderChain(verdict: Verdict, namespace: string): Line[] {
  const [own = "", ...causes] = explain(verdict, namespace);
  return [{ mark: MARK_OF_STATE[verdict.state], text: own }, ...toLines(causes)];
}

export function renderFailure(verdict: Verdict, elapsed: number | undefined, namespace: string): Line[] {
  const { state, reason, subject } = verdict;
  const message = elapsed === undefined ? "failed" : `failed after ${formatDuration(elapsed)}`;
  // The heading replaces the object's own line only where that line adds nothing to its cause.
  const onlyRelays = verdict.waitsOn?.[0]?.reason === reason && !verdict.evidence?.length;
  const headed = onlyRelays ? { ...verdict, message } : { state, reason, subject, message, waitsOn: [verdict] };
  return renderChain(headed, namespace).map((line, at) => (at === 0 ? { ...line, style: "bold" } : line));
}

const UNFINISHED: readonly State[] = ["progressing", "stalled"];

function isLeftAlone({ action }: ObjectReport): boolean {
  return action === "kept" || action === "held" || action === "skipped";
}

/** Whether the run is waiting for it, or was when it ended. */
export function isAwaited(object: ObjectReport): boolean {
  const { action, verdict } = object;
  if (isLeftAlone(object) || action === "deleted" || verdict?.state === "failed") return false;
  return action === "pending" || action === "deleting" || !verdict || UNFINISHED.includes(verdict.state);
}

export function getMark(object: ObjectReport): Mark {
  const { action, verdict } = object;
  if (isLeftAlone(object)) return "idle";
  if (action === "deleted") return "done";
  if (isAwaited(object)) return verdict?.state === "stalled" ? "warning" : "busy";
  return MARK_OF_STATE[verdict?.state ?? "ready"];
}

export function formatObjectName({ ref, hook }: Pick<ObjectReport, "ref" | "hook">, namespace: string): string {
  return `${formatRef(ref, namespace)}${hook ? " (hook)" : ""}`;
}

/** What was done with an object and, unless it is simply ready, how it stands. Reads on from its name. */
export function formatObjectState(object: ObjectReport): string {
  const { action, note, verdict } = object;
  // A hold's note says what it is behind. The others are clauses.
  if (isLeftAlone(object)) return note ? `${action}${action === "held" ? "" : ":"} ${note}` : action;
  if (!verdict || verdict.state === "ready" || action === "deleted") return action;
  if (verdict.state === "failed") return action === "pending" ? "not done" : `${action}, failed`;
  // No chain of causes follows an unverified object, so its line must say why.
  const cause = verdict.state === "unverified" ? findRootCause(verdict) : verdict;
  const why = cause === verdict ? "" : `: ${formatRef(cause.subject, verdict.subject.namespace)} ${cause.message}`;
  return `${action}, ${verdict.state}: ${verdict.message}${why}`;
}

export function renderObject(object: ObjectReport, namespace: string): Line {
  return { mark: getMark(object), text: `${formatObjectName(object, namespace)} ${formatObjectState(object)}` };
}

/** Objects under the names of their stages. One that has left the app, or is skipped, may have none. */
export function groupByStage(objects: Iterable<ObjectReport>): Map<string, ObjectReport[]> {
  return groupBy(objects, ({ stage }) => (stage ? formatStage(stage) : "outside the plan"));
}

/** The most objects that are listed one by one. */
export const MANY = 20;
/** The most objects that each get their own statement of the same reason. */
export const FEW = 5;

type Named = Pick<ObjectReport, "ref" | "hook" | "verdict">;

export function formatFirstNames(objects: readonly Named[], namespace: string): string[] {
  const names = objects.slice(0, MANY).map((object) => formatObjectName(object, namespace));
  return objects.length > MANY ? [...names, `and ${objects.length - MANY} more`] : names;
}

function toCauseKey(verdict: Verdict): string {
  const { subject, message } = findRootCause(verdict);
  return `${formatRef(subject)} ${message}`;
}

/** A block for each object, by default its chain. Many with one root cause get one between them. */
export function renderByCause<T extends Named>(
  objects: readonly T[],
  namespace: string,
  block = (_object: T, verdict: Verdict) => renderChain(verdict, namespace),
): Line[][] {
  const renderBlock = (object: T): Line[] => (object.verdict ? block(object, object.verdict) : []);
  const byCause = groupBy(objects, ({ verdict }) => verdict && toCauseKey(verdict));
  const blocks = [...byCause.values()].flatMap(([first, ...others]) => {
    if (others.length < FEW) return [first, ...others].map(renderBlock);
    const rest = toLines(wrapList(formatFirstNames(others, namespace)), { depth: 2 });
    return [[...renderBlock(first), { depth: 1, text: `${others.length} more have the same cause:` }, ...rest]];
  });
  const omitted: Line[] = [{ text: `and ${blocks.length - MANY} more, which -o json lists`, style: "dim" }];
  return blocks.length > MANY ? [...blocks.slice(0, MANY), omitted] : blocks;
}
