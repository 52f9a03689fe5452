/** An app in one line, and its history. Pure. */

import { type Application, getRevisions, getSources, type OperationInitiator } from "../../argo/api/application.ts";
import { parseHistory } from "../../argo/api/history.ts";
import { formatRevisions } from "../../argo/api/rollout.ts";
import {
  findOutOfSync,
  findReportedCause,
  getReportedHealth,
  getReportedSync,
  isOutdated,
} from "../../argo/status/summary.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import type { AppSummary, Revision } from "../../engine/status.ts";
import { MISSING, type ObjectHealth, rollUpHealth, toHealthStatus } from "../../health/rollup.ts";
import { findRootCause, type Verdict } from "../../health/verdict.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { AppDetail, AppRow, AppTarget, HistoryRow, SyncStatus } from "./model.ts";

const toFirstLine = (text: string | undefined): string | undefined =>
  text ? withoutCredentials(text).split("\n")[0] : undefined;
function formatRootCause(verdict: Verdict, home: string): string {
  const { subject, message } = findRootCause(verdict);
  return `${formatRef(subject, home)} ${message}`;
}

function formatOutOfSync(differing: readonly { kind: string; name: string }[] = []): string | undefined {
  const names = differing.map(({ kind, name }) => `${kind}/${name}`);
  return names.length > 0 ? `Not as declared: ${truncateList(names, 3).join(", ")}` : undefined;
}

type Graph = Pick<AppDetail, "troubles" | "nodes">;

/** To have found no trouble is not health, if some objects were not there or could not be read. */
function summarizeHealth({ app, outcome, message }: AppSummary, { troubles, nodes }: Graph) {
  const worst = troubles[0]?.verdict;
  const cause = worst ? formatRootCause(worst, app.namespace) : toFirstLine(message);
  const isSyncing = outcome === "running";
  const state = worst?.state ?? (isSyncing ? "progressing" : "ready");
  const unchecked = nodes.flatMap((node): ObjectHealth[] => {
    if (node.reason !== "Unreadable") return node.state === "held" && !node.hook ? [MISSING] : [];
    return [{ status: "Unknown", message: `${formatRef(node.ref, app.namespace)} ${node.message}` }];
  });
  const healths = [{ status: toHealthStatus(state, { hasGrace: isSyncing }), message: cause }, ...unchecked];
  const { status: health, message: why } = rollUpHealth(healths, { isSyncing, missingIf: "any", unknownRanks: "last" });
  if (health !== "Healthy" && health !== "Missing") return { health, cause: why };
  return { health, cause: cause ?? formatOutOfSync(nodes.flatMap(({ differs, ref }) => (differs ? ref : []))) };
}

/** The row of an app that `sync` deploys. With no `graph`, its objects have yet to be looked at. */
export function toAppRow(summary: AppSummary, sync: SyncStatus = "Unknown", graph?: Graph): AppRow {
  const { app, revision, source, operation, outcome, message, startedAt, finishedAt } = summary;
  return {
    type: "app",
    name: app.name,
    namespace: app.namespace,
    sync,
    source,
    revision: String(revision),
    ...(graph ? summarizeHealth(summary, graph) : { health: "Unknown", cause: toFirstLine(message) }),
    phase: outcome,
    isDeletion: operation === "delete",
    changedAt: finishedAt ?? startedAt,
  };
}

function describeCause(application: Application): string | undefined {
  if (isOutdated(application)) return "Its spec has changed since the controller last reported.";
  if (!application.status?.sync) return "No controller has reported on it.";
  return toFirstLine(findReportedCause(application) ?? formatOutOfSync(findOutOfSync(application)));
}

function summarizeStatus(application: Application): Omit<AppRow, keyof AppTarget> {
  const { metadata, spec, status } = application;
  const state = status?.operationState;
  const sources = getSources(spec).map(({ repoURL, chart, path }) => [repoURL, chart ?? path].join(" ").trim());
  const { deletionTimestamp } = metadata;
  return {
    health: getReportedHealth(application).status,
    sync: getReportedSync(application),
    ...(deletionTimestamp
      ? { phase: "running", isDeletion: true, changedAt: deletionTimestamp }
      : { phase: state?.phase.toLowerCase(), changedAt: state?.finishedAt ?? state?.startedAt }),
    revision: formatRevisions(getRevisions(status?.sync)) || undefined,
    source: withoutCredentials(sources.join(", ")),
    cause: describeCause(application),
  };
}

export function toApplicationRow(application: Application): AppRow {
  const { name, namespace } = application.metadata;
  const target = { type: "application", name, namespace } as const;
  try {
    return { ...target, ...summarizeStatus(application) };
  } catch {
    // Its CRD may let anything through, and the other rows must still show.
    return { ...target, health: "Unknown", sync: "Unknown", cause: "Its spec or status is malformed." };
  }
}

export function toAppHistory(revisions: readonly Revision[]): HistoryRow[] {
  return revisions.toReversed().map(({ revision, rollbackOf, outcome, message, by, startedAt, finishedAt }) => ({
    revision: rollbackOf === undefined ? String(revision) : `${revision}, back to ${rollbackOf}`,
    outcome,
    by,
    startedAt,
    finishedAt,
    message: toFirstLine(message),
  }));
}

/** The syncs, newest first. A last one that the history lacks, or that has failed, goes on top with this message. */
export function toApplicationHistory(application: Application, message: string | undefined): HistoryRow[] {
  const formatInitiator = ({ automated, username }: OperationInitiator = {}): string | undefined =>
    automated ? "automated sync" : username;
  const ended = parseHistory(application)
    .toReversed()
    .map((each) => ({
      revision: `${formatRevisions(getRevisions(each))}${each.rollbackTo === undefined ? "" : ", a rollback"}`,
      outcome: each.failure === undefined ? "succeeded" : "failed",
      ...(each.failure !== undefined && { message: each.failure }),
      by: formatInitiator(each.initiatedBy),
      startedAt: each.deployStartedAt,
      finishedAt: each.deployedAt,
    }));
  const state = application.status?.operationState;
  if (!state || state.phase === "Succeeded") return ended;
  const { syncResult, operation, phase, startedAt, finishedAt } = state;
  const revision = formatRevisions(getRevisions(syncResult ?? operation.sync));
  const last = {
    revision,
    outcome: phase.toLowerCase(),
    by: formatInitiator(operation.initiatedBy),
    startedAt,
    finishedAt,
  };
  return [
    { ...last, message: toFirstLine(message) },
    ...ended.filter((each) => each.outcome === "succeeded" || each.startedAt !== startedAt),
  ];
}
