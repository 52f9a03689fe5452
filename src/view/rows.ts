import type { Application, HealthStatus } from "../application/application.ts";
import { isAlike, revisionsIn, sourcesIn } from "../application/currency.ts";
import { isObserved } from "../application/observed.ts";
import { hasFailed, isRunning } from "../application/operation.ts";
import { rootCause, type Verdict } from "../health/verdict.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef } from "../resource/identity.ts";
import { textAt } from "../resource/json.ts";
import { withoutCredentials } from "../source/render/url.ts";
import type { AppSummary, Revision } from "../sync/summary.ts";
import type { Deployment, Picture, Row, SyncStatus, Target } from "./model.ts";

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

type Graph = Pick<Picture, "troubles" | "nodes">;

/** To have found no trouble is not health, if some objects were not there or could not be read. */
function standingOf({ app, outcome, message }: AppSummary, { troubles, nodes }: Graph): Pick<Row, "health" | "cause"> {
  const worst = troubles[0]?.verdict;
  const cause = worst ? causeOf(worst, app.namespace) : firstLineOf(message);
  if (worst?.state === "failed" || (worst?.state === "stalled" && outcome !== "running"))
    return { health: "Degraded", cause };
  if (worst?.state === "suspended") return { health: "Suspended", cause };
  if (worst || outcome === "running") return { health: "Progressing", cause };
  const unread = nodes.find(({ reason }) => reason === "Unreadable");
  if (unread) return { health: "Unknown", cause: `${formatRef(unread.ref, app.namespace)} ${unread.message}` };
  const health = nodes.some(({ state, hook }) => state === "held" && !hook) ? "Missing" : "Healthy";
  return { health, cause: cause ?? differenceOf(nodes.flatMap(({ differs, ref }) => (differs ? ref : []))) };
}

/** With no `graph`, its objects have yet to be looked at. */
export function rowOfApp(summary: AppSummary, sync: SyncStatus = "Unknown", graph?: Graph): Row {
  const { app, revision, source, operation, outcome, message, startedAt, finishedAt } = summary;
  return {
    ...{ type: "app", name: app.name, namespace: app.namespace, sync, source, revision: String(revision) },
    ...(graph ? standingOf(summary, graph) : { health: "Unknown", cause: firstLineOf(message) }),
    ...{ phase: outcome, isDeletion: operation === "delete", changedAt: finishedAt ?? startedAt },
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

function reportedOf(application: Application): Omit<Row, keyof Target> {
  const { metadata, spec, status } = application;
  const state = status?.operationState;
  const sources = sourcesIn(spec).map(({ repoURL, chart, path }) => [repoURL, chart ?? path].join(" ").trim());
  const isOutdated = isObserved(application) === false;
  const { deletionTimestamp } = metadata;
  return {
    health: (textAt(status, "health", "status") || "Unknown") as HealthStatus,
    sync: ((!isOutdated && textAt(status, "sync", "status")) || "Unknown") as SyncStatus,
    ...(deletionTimestamp
      ? { phase: "running", isDeletion: true, changedAt: deletionTimestamp }
      : { phase: state?.phase.toLowerCase(), changedAt: state?.finishedAt ?? state?.startedAt }),
    revision: shortened(revisionsIn(status?.sync)) || undefined,
    source: withoutCredentials(sources.join(", ")),
    cause: isOutdated ? "Its spec has changed since the controller last reported." : firstLineOf(causeIn(application)),
  };
}

export function rowOfApplication(application: Application): Row {
  const { name, namespace } = application.metadata;
  const target = { type: "application", name, namespace } as const;
  try {
    return { ...target, ...reportedOf(application) };
  } catch {
    // Its CRD may let anything through, and the other rows must still show.
    return { ...target, health: "Unknown", sync: "Unknown", cause: "Its spec or status is malformed." };
  }
}

export function historyOfApp(revisions: readonly Revision[]): Deployment[] {
  return revisions.toReversed().map(({ revision, rollbackOf, outcome, message, by, startedAt, finishedAt }) => ({
    revision: rollbackOf === undefined ? String(revision) : `${revision}, back to ${rollbackOf}`,
    ...{ outcome, by, startedAt, finishedAt, message: firstLineOf(message) },
  }));
}

/** The status lists only successes, so a last operation of another kind goes on top, with this redacted message. */
export function historyOfApplication({ status }: Application, message: string | undefined): Deployment[] {
  const byOf = ({ automated, username }: { automated?: boolean; username?: string } = {}): string | undefined =>
    automated ? "automated sync" : username;
  const successes = (status?.history ?? []).toReversed().map((each) => ({
    ...{ revision: shortened(revisionsIn(each)), outcome: "succeeded", by: byOf(each.initiatedBy) },
    ...{ startedAt: each.deployStartedAt, finishedAt: each.deployedAt },
  }));
  const state = status?.operationState;
  if (!state || state.phase === "Succeeded" || isAlike(state.startedAt, successes[0]?.startedAt)) return successes;
  const { syncResult, operation, phase, startedAt, finishedAt } = state;
  const revision = shortened(revisionsIn(syncResult ?? operation.sync));
  const last = { revision, outcome: phase.toLowerCase(), by: byOf(operation.initiatedBy), startedAt, finishedAt };
  return [{ ...last, message: firstLineOf(message) }, ...successes];
}
