import { truncateList } from "../../core/errors.ts";
import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import type { Action, ObjectReport, SyncResult } from "../../engine/result.ts";
import { formatCauseLine } from "../../health/rollup.ts";
import { explain, findRootCause, isWaveReady, type Verdict } from "../../health/verdict.ts";
import type { OperationPhase, ResourceName, ResourceResult } from "../api/application.ts";
import { toResourceRef } from "../api/application.ts";
import { formatMessage, withEvidence } from "./wording.ts";

/* A run's reports, in the shape of Argo CD's `syncResult`. */

/** How many resources a status lists. An Application is one object, and etcd takes none over 1.5 MiB. */
export const MAX_LISTED_RESOURCES = 2000;
const MAX_EXPLAINED_RESOURCES = 100;
const MAX_LINE_LENGTH = 500;
const CAUSES_SHOWN = 3;

const RESULT_CODES: Readonly<Partial<Record<Action, ResourceResult["status"]>>> = {
  created: "Synced",
  updated: "Synced",
  recreated: "Synced",
  unchanged: "Synced",
  resumed: "Synced",
  deleting: "Pruned",
  deleted: "Pruned",
  kept: "PruneSkipped",
};

export function toResourceKey(resource: ResourceName): string {
  return toKey(toResourceRef(resource));
}

/** Cuts a list down to what a status can hold, with the notable items first. Only so many of those keep their message. */
export function fitToStatus<T>(items: readonly T[], isNotable: (item: T) => boolean, terse: (item: T) => T): T[] {
  const notable = items.filter(isNotable);
  const explained = new Set(notable.slice(0, MAX_EXPLAINED_RESOURCES));
  const listed =
    items.length > MAX_LISTED_RESOURCES ? [...notable, ...items.filter((item) => !isNotable(item))] : items;
  return listed
    .slice(0, MAX_LISTED_RESOURCES)
    .map((item) => (isNotable(item) && !explained.has(item) ? terse(item) : item));
}

function findAwaited(reports: readonly ObjectReport[]): (ObjectReport & { verdict: Verdict })[] {
  return reports.flatMap(({ verdict, ...report }) =>
    verdict && !isWaveReady(verdict.state) ? { ...report, verdict } : [],
  );
}

/** What ended a run that did not succeed: those that failed or, if time ran out, all that it was waiting for. */
function findFailedReports({ outcome, objects }: SyncResult): ReturnType<typeof findAwaited> {
  const awaited = findAwaited(objects).filter(({ stage }) => stage?.phase !== "SyncFail");
  if (outcome === "timed-out") return awaited.filter(({ verdict }) => verdict.state !== "suspended");
  return outcome === "failed" ? awaited.filter(({ verdict }) => verdict.state === "failed") : [];
}

function toHookPhase({ action, verdict }: ObjectReport): OperationPhase | undefined {
  if (action === "held" || action === "skipped") return undefined;
  if (verdict?.state === "failed") return "Failed";
  return action === "pending" || (verdict && !isWaveReady(verdict.state)) ? "Running" : "Succeeded";
}

function toResourceResult(report: ObjectReport, version: string, hasFailedRun: boolean): ResourceResult {
  const { ref, action, note, verdict, stage, hook } = report;
  const isAwaited = verdict && !isWaveReady(verdict.state);
  const plain = note ? `${action}${action === "held" ? "" : ":"} ${note}` : action;
  return {
    group: ref.group,
    version,
    kind: ref.kind,
    namespace: ref.namespace ?? "",
    name: ref.name,
    status: hasFailedRun && action === "pending" ? "SyncFailed" : RESULT_CODES[action],
    // The code in front is read back, to tell whether the failure may clear.
    message: formatMessage(isAwaited ? `${verdict.reason}: ${formatCauseLine(verdict)}` : plain, MAX_LINE_LENGTH),
    hookType: hook ? stage?.phase : undefined,
    hookPhase: hasFailedRun ? "Failed" : toHookPhase(report),
    syncPhase: stage?.phase === "Prune" ? "Sync" : stage?.phase,
  };
}

export function buildResourceResults(
  reports: readonly ObjectReport[],
  versionOf: (ref: ObjectRef) => string,
  ended?: SyncResult,
): ResourceResult[] {
  const failed = new Set(ended && findFailedReports(ended).map(({ id }) => id));
  return fitToStatus(
    reports.map((report) => toResourceResult(report, versionOf(report.ref), failed.has(report.id))),
    ({ hookPhase, status }) => hookPhase !== "Succeeded" || status === "PruneSkipped",
    (result) => ({ ...result, message: result.message?.split(/:| behind/)[0] }),
  );
}

/** What a run is waiting for, with trouble first. */
export function describeProgress(reports: readonly ObjectReport[]): string | undefined {
  const awaited = findAwaited(reports);
  const first = awaited.find(({ verdict }) => verdict.state !== "progressing") ?? awaited[0];
  if (!first) return undefined;
  const names = truncateList(
    awaited.map(({ ref }) => formatRef(ref)),
    CAUSES_SHOWN,
  );
  return formatMessage(`Waiting for ${names.join(", ")}. ${formatCauseLine(first.verdict)}.`);
}

export function describeHookWait(hooks: readonly ObjectRef[]): string {
  const names = truncateList(
    hooks.map((ref) => formatRef(ref)),
    CAUSES_SHOWN,
  ).join(", ");
  return `Waiting for ${names}, a hook of an earlier operation that is still at work. To go on without it, delete it.`;
}

/** Why a run did not succeed: its first line has the root cause, and the rest the evidence and the remedy. */
export function describeSyncFailure(result: SyncResult): string {
  const failed = findFailedReports(result).map(({ verdict }) => verdict);
  const code = result.outcome === "failed" && failed[0] ? `${failed[0].reason}: ` : "";
  const chains = failed.slice(0, CAUSES_SHOWN).flatMap((verdict) => explain(verdict, result.app.namespace));
  const [evidence] = (code && failed[0] && findRootCause(failed[0]).evidence) || [];
  return formatMessage([withEvidence(`${code}${result.message}`, evidence), ...chains].join("\n"));
}
