import { explain, formatDuration, type State, type Verdict } from "../../index.ts";
import type { Line, Mark } from "./line.ts";

export const MARK_OF_STATE: Readonly<Record<State, Mark>> = {
  ready: "done",
  deferred: "note",
  unverified: "note",
  suspended: "note",
  progressing: "busy",
  stalled: "warning",
  failed: "failed",
};

export function rootOf(verdict: Verdict): Verdict {
  const [cause] = verdict.waitsOn ?? [];
  return cause ? rootOf(cause) : verdict;
}

/** The object's own line, then what it waits on, down to the root cause and its fix. */
export function chain(verdict: Verdict, namespace: string): Line[] {
  const [own = "", ...causes] = explain(verdict, namespace);
  return [{ mark: MARK_OF_STATE[verdict.state], text: own }, ...causes.map((text) => ({ text }))];
}

export function failure(verdict: Verdict, elapsed: number | undefined, namespace: string): Line[] {
  const { state, reason, subject } = verdict;
  const message = elapsed === undefined ? "failed" : `failed after ${formatDuration(elapsed)}`;
  // The heading replaces the object's own line only where that line adds nothing to its cause.
  const onlyRelays = verdict.waitsOn?.[0]?.reason === reason && !verdict.evidence?.length;
  const headed = onlyRelays ? { ...verdict, message } : { state, reason, subject, message, waitsOn: [verdict] };
  return chain(headed, namespace).map((line, at) => (at === 0 ? { ...line, style: "bold" } : line));
}
