/** When an app is next compared with its sources. */
import type { Priority } from "../../core/limiter.ts";
import { MINUTE, SECOND } from "../../core/units.ts";

/** The pause between comparisons that drift asks for. An operation's own writes look like drift, and are in no hurry. */
const DRIFT_DEBOUNCE = { idle: 0.25 * SECOND, operating: 2 * SECOND };
/** How soon to compare again for what no watch would report, such as an object with no label or an unserved kind. */
export const RESYNC_PERIOD = 2 * MINUTE;

/** Why the last comparison may be out of date. */
export type DirtyReason =
  /** Someone has asked for a refresh. */
  | "refresh"
  /** The controller has written to the app's objects. */
  | "written"
  /** The Application's author has edited it. */
  | "spec"
  /** The resolved Application is not the one that was compared, as when its project has changed. */
  | "config"
  | "sources"
  /** A gate needs a comparison that the last one did not include. */
  | "scope"
  /** The cluster has stopped answering, or answers again. */
  | "outage"
  /** Someone has deleted the app's record. */
  | "record"
  | "drift"
  /** An object could change without a watch seeing it. */
  | "unwatched";

/** The times that a comparison is scheduled by, in epoch milliseconds. */
interface ComparisonTimes {
  readonly now: number;
  /** When the last comparison ended. */
  readonly endedAt: number;
  /** When to repeat one that failed or found a difference, even if nothing happens. */
  readonly resyncAt: number;
  /** When the run that is in progress began. */
  readonly operatingSince?: number;
}

/** Says when the next comparison is due. It is urgent if someone may be waiting for it. */
export function scheduleComparison(
  dirty: ReadonlySet<DirtyReason>,
  { now, endedAt, resyncAt, operatingSince }: ComparisonTimes,
): { dueAt: number; priority: Priority } {
  const isIdle = operatingSince === undefined;
  const drift = Math.max(endedAt, operatingSince ?? 0) + DRIFT_DEBOUNCE[isIdle ? "idle" : "operating"];
  const unwatched = endedAt + RESYNC_PERIOD;
  const later: Partial<Record<DirtyReason, number>> = { drift, unwatched };
  const isUrgent = dirty.has("refresh") || dirty.has("written") || dirty.has("spec") || (dirty.has("drift") && isIdle);
  return {
    dueAt: Math.min(resyncAt, ...[...dirty].map((each) => later[each] ?? now)),
    priority: isUrgent ? "urgent" : "bulk",
  };
}

/** Whether the comparison is due for a change of the sources alone, and so is not needed if the manifests are the same. */
export function isOnlyForSources(dirty: ReadonlySet<DirtyReason>, times: ComparisonTimes): boolean {
  return scheduleComparison(new Set([...dirty].filter((each) => each !== "sources")), times).dueAt > times.now;
}
