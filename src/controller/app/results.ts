import type { OperationPhase, ResourceName, ResourceResult } from "../../application/application.ts";
import { explain, opensWave, rootCause, type Verdict } from "../../health/verdict.ts";
import { firstFew } from "../../resource/errors.ts";
import { formatRef, keyOf, type ObjectRef } from "../../resource/identity.ts";
import type { Action, ObjectReport, SyncResult } from "../../sync/report.ts";
import { causeLineOf } from "../lookout/health.ts";
import { withEvidence, worded } from "./wording.ts";

/* A run's reports, in the shape of Argo CD's `syncResult`. */

/** An Application is one object, and etcd takes none over 1.5 MiB. */
export const MOST_LISTED = 2000;
const MOST_EXPLAINED = 100;
const LONGEST_LINE = 500;
const CAUSES_SHOWN = 3;

const CODES: Readonly<Partial<Record<Action, ResourceResult["status"]>>> = {
  created: "Synced",
  updated: "Synced",
  recreated: "Synced",
  unchanged: "Synced",
  resumed: "Synced",
  deleting: "Pruned",
  deleted: "Pruned",
  kept: "PruneSkipped",
};

export function keyIn({ group = "", kind, namespace, name }: ResourceName): string {
  return keyOf({ group, kind, namespace, name });
}

/** All of them if they fit, and otherwise the notable ones first. Only so many of those keep their message. */
export function fitted<T>(items: readonly T[], isNotable: (item: T) => boolean, terse: (item: T) => T): T[] {
  const notable = items.filter(isNotable);
  const explained = new Set(notable.slice(0, MOST_EXPLAINED));
  const listed = items.length > MOST_LISTED ? [...notable, ...items.filter((item) => !isNotable(item))] : items;
  return listed.slice(0, MOST_LISTED).map((item) => (isNotable(item) && !explained.has(item) ? terse(item) : item));
}

function awaitedIn(reports: readonly ObjectReport[]): (ObjectReport & { verdict: Verdict })[] {
  return reports.flatMap(({ verdict, ...report }) =>
    verdict && !opensWave(verdict.state) ? { ...report, verdict } : [],
  );
}

/** What ended a run that did not succeed: those that failed or, if time ran out, all that it was waiting for. */
function culpritsIn({ outcome, objects }: SyncResult): ReturnType<typeof awaitedIn> {
  const awaited = awaitedIn(objects).filter(({ stage }) => stage?.phase !== "SyncFail");
  if (outcome === "timed-out") return awaited.filter(({ verdict }) => verdict.state !== "suspended");
  return outcome === "failed" ? awaited.filter(({ verdict }) => verdict.state === "failed") : [];
}

function phaseOf({ action, verdict }: ObjectReport): OperationPhase | undefined {
  if (action === "held" || action === "skipped") return undefined;
  if (verdict?.state === "failed") return "Failed";
  return action === "pending" || (verdict && !opensWave(verdict.state)) ? "Running" : "Succeeded";
}

function resultOf(report: ObjectReport, version: string, isCulprit: boolean): ResourceResult {
  const { ref, action, note, verdict, stage, hook } = report;
  const isUnwell = verdict && !opensWave(verdict.state);
  const plain = note ? `${action}${action === "held" ? "" : ":"} ${note}` : action;
  return {
    ...{ group: ref.group, version, kind: ref.kind, namespace: ref.namespace ?? "", name: ref.name },
    status: isCulprit && action === "pending" ? "SyncFailed" : CODES[action],
    // The code in front is read back, to tell whether the failure may clear.
    message: worded(isUnwell ? `${verdict.reason}: ${causeLineOf(verdict)}` : plain, LONGEST_LINE),
    hookType: hook ? stage?.phase : undefined,
    hookPhase: isCulprit ? "Failed" : phaseOf(report),
    syncPhase: stage?.phase === "Prune" ? "Sync" : stage?.phase,
  };
}

export function resultsOf(
  reports: readonly ObjectReport[],
  versionOf: (ref: ObjectRef) => string,
  ended?: SyncResult,
): ResourceResult[] {
  const culprits = new Set(ended && culpritsIn(ended).map(({ id }) => id));
  return fitted(
    reports.map((report) => resultOf(report, versionOf(report.ref), culprits.has(report.id))),
    ({ hookPhase, status }) => hookPhase !== "Succeeded" || status === "PruneSkipped",
    (result) => ({ ...result, message: result.message?.split(/:| behind/)[0] }),
  );
}

/** What a run is waiting for, with trouble first. */
export function progressOf(reports: readonly ObjectReport[]): string | undefined {
  const awaited = awaitedIn(reports);
  const first = awaited.find(({ verdict }) => verdict.state !== "progressing") ?? awaited[0];
  if (!first) return undefined;
  const names = firstFew(
    awaited.map(({ ref }) => formatRef(ref)),
    CAUSES_SHOWN,
  );
  return worded(`Waiting for ${names.join(", ")}. ${causeLineOf(first.verdict)}.`);
}

/** Why a run did not succeed: its first line has the root cause, and the rest the evidence and the remedy. */
export function failureOf(result: SyncResult): string {
  const culprits = culpritsIn(result).map(({ verdict }) => verdict);
  const code = result.outcome === "failed" && culprits[0] ? `${culprits[0].reason}: ` : "";
  const chains = culprits.slice(0, CAUSES_SHOWN).flatMap((verdict) => explain(verdict, result.app.namespace));
  const [evidence] = (code && culprits[0] && rootCause(culprits[0]).evidence) || [];
  return worded([withEvidence(`${code}${result.message}`, evidence), ...chains].join("\n"));
}
