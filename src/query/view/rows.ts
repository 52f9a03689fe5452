/** An app in one line, and its history. Pure. */

import {
  type Application,
  getRevisions,
  getSources,
  type OperationInitiator,
  type RevisionFields,
} from "../../argo/api/application.ts";
import { findLastSucceeded, parseHistory } from "../../argo/api/history.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../../argo/api/names.ts";
import {
  getApprovalTime,
  getRequestId,
  hasFailed,
  isAwaitingRetry,
  isRollback,
  isRunning,
} from "../../argo/api/operation.ts";
import { formatRevisions, isRolloutPaused, NO_STEP, parseRolloutState } from "../../argo/api/rollout.ts";
import type { ApplicationSet } from "../../argo/appset/spec.ts";
import { TERMINATED } from "../../argo/operation/state.ts";
import { findParentKey, toRolloutNode } from "../../argo/rollout/graph.ts";
import { identifyTrouble, parseCause, splitMessage } from "../../argo/status/cause.ts";
import {
  findOutOfSync,
  findReportedCause,
  getReportedHealth,
  getReportedSync,
  isOutdated,
} from "../../argo/status/summary.ts";
import { formatSetError } from "../../argo/wait/set-state.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import { getText, toDigest } from "../../core/json.ts";
import { formatCount } from "../../core/wording.ts";
import type { AppSummary, Revision } from "../../engine/status.ts";
import { MISSING, type ObjectHealth, rollUpHealth, toHealthStatus } from "../../health/rollup.ts";
import { findRootCause, type Verdict } from "../../health/verdict.ts";
import { withoutCredentials } from "../../source/url.ts";
import { getProjectName } from "../inspect/stand-ins.ts";
import type { AppDetail, AppRow, AppTarget, HistoryRow, SyncStatus, WaitingRequest } from "./model.ts";

const toFirstLine = (text: string | undefined): string | undefined =>
  text ? splitMessage(withoutCredentials(text))[0] : undefined;

export const toTargetKey = ({ type, namespace, name }: AppTarget): string => `${type}/${namespace}/${name}`;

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

function formatInitiator({ automated, username }: OperationInitiator = {}): string | undefined {
  return automated ? "automated sync" : username;
}

function describeCause(application: Application): string | undefined {
  if (isOutdated(application)) return "Its spec has changed since the controller last reported.";
  if (!application.status?.sync) return "No controller has reported on it.";
  return toFirstLine(findReportedCause(application) ?? formatOutOfSync(findOutOfSync(application)));
}

function describeRevisions(application: Application): Pick<AppRow, "revision" | "failedRevision" | "latestRevision"> {
  const format = (fields: RevisionFields | undefined) => formatRevisions(getRevisions(fields)) || undefined;
  const [history, latest] = [parseHistory(application), format(application.status?.sync)];
  const isSynced = getReportedSync(application) === "Synced";
  const revision = history.length === 0 && isSynced ? latest : format(findLastSucceeded(history));
  const failedRevision = history.at(-1)?.failure === undefined ? undefined : format(history.at(-1));
  const isNew = !isSynced && latest !== revision && latest !== failedRevision;
  return { revision, failedRevision, latestRevision: isNew ? latest : undefined };
}

function awaitsConfirmation(application: Application): boolean {
  const { operationState: state, resources = [] } = application.status ?? {};
  if (state?.phase !== "Running" || !state.operation.sync?.prune) return false;
  const isApproved = (getApprovalTime(application) ?? 0) >= Date.parse(state.startedAt);
  return !isApproved && resources.some((each) => each.requiresDeletionConfirmation);
}

function findWaitingRequest(application: Application): WaitingRequest | undefined {
  const { operation, status: { operationState: state } = {} } = application;
  const isBegun = isRunning(state) && getRequestId(state?.operation) === getRequestId(operation);
  if (!operation || isBegun || isAwaitingRetry(application)) return undefined;
  return {
    type: isRollback(operation) ? "rollback" : "sync",
    by: formatInitiator(operation.initiatedBy),
    revision: formatRevisions(getRevisions(operation.sync)) || undefined,
    prunes: operation.sync?.prune === true,
  };
}

function parseParent(key: string | undefined): AppTarget | undefined {
  const [, kind, namespace = "", name = ""] =
    /^(Application|ApplicationSet)\/([^/ ]+)\/([^/ ]+)$/.exec(key ?? "") ?? [];
  return kind ? { type: kind === "Application" ? "application" : "applicationset", namespace, name } : undefined;
}

function describePlace(application: Application): Pick<AppRow, "parent" | "stage" | "dependsOn" | "heldBy"> {
  const { parent, stage, dependsOn } = toRolloutNode(application);
  const { held } = parseRolloutState(application) ?? {};
  return {
    parent: parseParent(parent),
    stage:
      stage && !(stage.type === "Step" && stage.number === NO_STEP)
        ? { type: stage.type, number: stage.number }
        : undefined,
    dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
    heldBy: held?.hasChanges ? held.application : undefined,
  };
}

const OF_A_CONTAINER = /\b(CrashLoopBackOff|OOMKilled|JobFailed|PodFailed|BackoffLimitExceeded|[Pp]robe)/;

function findCauseKey(application: Application): string | undefined {
  const { status } = application;
  const isTroubled =
    status?.health?.status === "Degraded" || status?.sync?.status === "Unknown" || hasFailed(status?.operationState);
  const cause = isTroubled && !isOutdated(application) && findReportedCause(application);
  if (!cause) return undefined;
  // A status has no log, so all containers that fail look alike in it. Only those of the same images are likely to be.
  const images = OF_A_CONTAINER.test(cause) ? status?.summary?.images : undefined;
  return toDigest([identifyTrouble(application, parseCause(cause)), images]).slice(0, 12);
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
    isTerminated: state?.message === TERMINATED || undefined,
    awaitsConfirmation: awaitsConfirmation(application) || undefined,
    ...describeRevisions(application),
    source: withoutCredentials(sources.join(", ")),
    cause: describeCause(application),
    causeKey: findCauseKey(application),
    request: findWaitingRequest(application),
    ...describePlace(application),
  };
}

export function toApplicationRow(application: Application): AppRow {
  const { name, namespace, labels } = application.metadata;
  const named = ["name", "server"].map((field) => getText(application.spec, "destination", field)).find(Boolean);
  const cluster = !named || named === IN_CLUSTER ? IN_CLUSTER_NAME : withoutCredentials(named);
  const target = {
    type: "application",
    name,
    namespace,
    labels,
    cluster,
    project: getProjectName(application),
  } as const;
  try {
    return { ...target, ...summarizeStatus(application) };
  } catch {
    // Its CRD may let anything through, and the other rows must still show.
    return { ...target, health: "Unknown", sync: "Unknown", cause: "Its spec or status is malformed." };
  }
}

const WORST_HEALTH_FIRST = ["Degraded", "Missing", "Unknown", "Progressing", "Suspended"] as const;

/** A set is as well as the worst of its Applications. It tells no cause of theirs, since they may be of other projects. */
export function toSetRow(set: ApplicationSet, members: readonly AppRow[]): AppRow {
  const { name, namespace, labels } = set.metadata;
  const project = getText(set, "spec", "template", "spec", "project") || "default";
  const error = toFirstLine(formatSetError(set));
  const worst = WORST_HEALTH_FIRST.find((status) => members.some(({ health }) => health === status));
  const count = members.filter(({ health }) => health === worst).length;
  const summary =
    worst && `${count} of its ${formatCount(members.length, "Application")} ${count > 1 ? "are" : "is"} ${worst}.`;
  const isPaused = isRolloutPaused(set);
  return {
    ...({ type: "applicationset", name, namespace, labels, project } as const),
    health: error ? "Degraded" : (worst ?? "Healthy"),
    sync: (["OutOfSync", "Unknown"] as const).find((status) => members.some(({ sync }) => sync === status)) ?? "Synced",
    cause: error ?? summary ?? (isPaused ? "Its rollout is paused." : undefined),
    parent: parseParent(findParentKey(set)),
  };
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
  const history = parseHistory(application);
  const current = history.at(-1);
  const ended = history.toReversed().map((each) => ({
    // What a later sync has failed on top of is worth going back to.
    ...(each.failure === undefined &&
      (each === current && !hasFailed(application.status?.operationState) ? { isCurrent: true } : { id: each.id })),
    revision: `${formatRevisions(getRevisions(each))}${each.rollbackTo === undefined ? "" : ", a rollback"}`,
    outcome: each.failure === undefined ? "succeeded" : "failed",
    ...(each.failure !== undefined && { message: toFirstLine(each.failure) }),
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
