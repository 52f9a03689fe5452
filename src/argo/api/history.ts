/** An Application's history. Argo CD's CRD has no field for a failure or a rollback, so an annotation marks those. */
import * as z from "zod/mini";
import { type Application, getRevisions, getSources, isEquivalent, type RevisionHistory } from "./application.ts";
import { ANNOTATIONS } from "./names.ts";
import { parseApplicationStatus, parseJsonAnnotation } from "./schema.ts";

const NOTE = z.object({
  /** The first line of why it failed. */
  failure: z.optional(z.string()),
  /** The ID of the entry that it went back to. */
  rollbackTo: z.optional(z.number()),
});

export type HistoryEntry = RevisionHistory & z.infer<typeof NOTE>;

/** The full syncs that have ended, the oldest first. `status` is for a caller that has parsed it already. */
export function parseHistory(
  application: Application,
  status = parseApplicationStatus(application.status),
): HistoryEntry[] {
  const notes = parseJsonAnnotation(application, ANNOTATIONS.history, z.record(z.string(), NOTE)) ?? {};
  return (status.history ?? []).map((entry) => ({ ...entry, ...notes[entry.id] }));
}

/** Parts a history into `status.history` and the value of the annotation. */
export function splitHistory(entries: readonly HistoryEntry[]): { history?: RevisionHistory[]; notes?: object } {
  const notes = entries
    .filter(({ failure, rollbackTo }) => failure !== undefined || rollbackTo !== undefined)
    .map(({ id, failure, rollbackTo }) => [id, { failure, rollbackTo }]);
  const history = entries.map(({ failure: _failure, rollbackTo: _rollbackTo, ...entry }) => entry);
  return {
    history: history.length > 0 ? history : undefined,
    notes: notes.length > 0 ? Object.fromEntries(notes) : undefined,
  };
}

type Deployment = Omit<RevisionHistory, "id" | "deployedAt">;

/** Whether two syncs had the same sources at the same revisions. */
export function isSameDeployment(a: Deployment, b: Deployment): boolean {
  return isEquivalent([getRevisions(a), getSources(a)], [getRevisions(b), getSources(b)]);
}

export function findLastSucceeded(history: readonly HistoryEntry[]): HistoryEntry | undefined {
  return history.findLast(({ failure }) => failure === undefined);
}

/**
 * Where a rollback goes if it is given no ID: to the last sync that succeeded before what runs now. After a rollback
 * that succeeded it goes further back, and never to what was rolled back.
 */
export function findRollbackTarget(history: readonly HistoryEntry[]): HistoryEntry | undefined {
  const last = history.at(-1);
  if (!last) return undefined;
  const { failure, rollbackTo } = last;
  if (rollbackTo !== undefined) {
    const earlier = history.slice(0, -1).filter(({ id }) => id <= rollbackTo);
    return failure === undefined ? findRollbackTarget(earlier) : earlier.find(({ id }) => id === rollbackTo);
  }
  return findLastSucceeded(history.filter((each) => failure !== undefined || !isSameDeployment(each, last)));
}
