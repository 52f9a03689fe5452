import type { Application, HealthStatus } from "../application/application.ts";
import { isAlike, revisionsIn, sourcesIn } from "../application/currency.ts";
import { hasFailed, isRunning } from "../application/operation.ts";
import { rootCause, type Verdict } from "../health/verdict.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef } from "../resource/identity.ts";
import { withoutCredentials } from "../source/render/url.ts";
import type { AppSummary, Revision } from "../sync/summary.ts";
import type { Deployment, Picture, Row, SyncStatus } from "./model.ts";

/* An app in one line, and its history. Pure. */

const firstLineOf = (text: string | undefined): string | undefined =>
  text ? withoutCredentials(text).split("\n")[0] : undefined;
const shortened = (revisions: readonly string[]): string =>
  [...new Set(revisions)].map((each) => each.replace(/^([0-9a-f]{7})[0-9a-f]{33,}$/, "$1")).join(", ");

function causeOf(verdict: Verdict, home: string): string {
  const { subject, message } = rootCause(verdict);
  return `${formatRef(subject, home)} ${message}`;
}

function differenceOf(differing: readonly { kind: string; name: string }[] = []): string | undefined {
  const names = firstFew(
    differing.map(({ kind, name }) => `${kind}/${name}`),
    3,
  ).join(", ");
  return names ? `Not as declared: ${names}` : undefined;
}

function healthOf({ outcome }: AppSummary, worst: Verdict | undefined): HealthStatus {
  if (worst?.state === "failed" || (worst?.state === "stalled" && outcome !== "running")) return "Degraded";
  if (worst?.state === "suspended") return "Suspended";
  return worst || outcome === "running" ? "Progressing" : "Healthy";
}

/** With no `graph`, its objects have yet to be looked at. */
export function rowOfApp(
  summary: AppSummary,
  sync: SyncStatus = "Unknown",
  graph?: Pick<Picture, "troubles" | "nodes">,
): Row {
  const { app, revision, source, outcome, message, startedAt, finishedAt } = summary;
  const worst = graph?.troubles[0]?.verdict;
  return {
    ...{ type: "app", name: app.name, namespace: app.namespace, sync, source, revision: String(revision) },
    health: graph ? healthOf(summary, worst) : "Unknown",
    phase: outcome,
    cause: worst
      ? causeOf(worst, app.namespace)
      : (firstLineOf(message) ?? differenceOf(graph?.nodes.flatMap(({ differs, ref }) => (differs ? ref : [])))),
    changedAt: finishedAt ?? startedAt,
  };
}

function causeIn({ status }: Application): string | undefined {
  const { operationState: state, conditions = [], health, resources = [] } = status ?? {};
  if (!status?.sync) return "No controller has reported on it.";
  const error = conditions.find(({ type }) => type === "InvalidSpecError" || type === "ComparisonError");
  const unwell = resources.find((each) => each.health?.message && each.health.status === health?.status);
  const ailment = health?.status === "Healthy" ? undefined : (health?.message ?? unwell?.health?.message);
  const operation = hasFailed(state) || isRunning(state) ? state?.message : undefined;
  return (
    error?.message ??
    ailment ??
    operation ??
    conditions[0]?.message ??
    differenceOf(resources.filter((each) => each.status === "OutOfSync"))
  );
}

export function rowOfApplication(application: Application): Row {
  const { metadata, spec, status } = application;
  const state = status?.operationState;
  const sources = sourcesIn(spec).map(({ repoURL, chart, path }) => [repoURL, chart ?? path].join(" ").trim());
  return {
    ...{ type: "application", name: metadata.name, namespace: metadata.namespace },
    health: status?.health?.status || "Unknown",
    sync: status?.sync?.status || "Unknown",
    phase: metadata.deletionTimestamp ? "deleting" : state?.phase.toLowerCase(),
    revision: shortened(revisionsIn(status?.sync)) || undefined,
    source: withoutCredentials(sources.join(", ")),
    cause: firstLineOf(causeIn(application)),
    changedAt: state?.finishedAt ?? state?.startedAt,
  };
}

export function historyOfApp(revisions: readonly Revision[]): Deployment[] {
  return revisions.toReversed().map(({ revision, rollbackOf, outcome, message, by, startedAt, finishedAt }) => ({
    revision: rollbackOf === undefined ? String(revision) : `${revision}, back to ${rollbackOf}`,
    ...{ outcome, by, startedAt, finishedAt, message: firstLineOf(message) },
  }));
}

/** The status lists only successes, so a last operation of another kind goes on top. */
export function historyOfApplication({ status }: Application): Deployment[] {
  const byOf = ({ automated, username }: { automated?: boolean; username?: string } = {}): string | undefined =>
    automated ? "automated sync" : username;
  const successes = (status?.history ?? []).toReversed().map((each) => ({
    ...{ revision: shortened(revisionsIn(each)), outcome: "succeeded", by: byOf(each.initiatedBy) },
    ...{ startedAt: each.deployStartedAt, finishedAt: each.deployedAt },
  }));
  const state = status?.operationState;
  if (!state || state.phase === "Succeeded" || isAlike(state.startedAt, successes[0]?.startedAt)) return successes;
  const { syncResult, operation, phase, message, startedAt, finishedAt } = state;
  const revision = shortened(revisionsIn(syncResult ?? operation.sync));
  const last = { revision, outcome: phase.toLowerCase(), by: byOf(operation.initiatedBy), startedAt, finishedAt };
  return [{ ...last, message: firstLineOf(message) }, ...successes];
}
