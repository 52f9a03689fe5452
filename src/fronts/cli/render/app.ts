import {
  type Application,
  type ApplicationOutcome,
  type ApplicationProgress,
  type ApplicationReport,
  type ApplicationResult,
  type ApplicationStatus,
  type ApplicationsResult,
  getAutomation,
  hasCurrentStatus,
  type Source,
  withoutCredentials,
} from "../../../index.ts";
import {
  formatApp,
  joinBlocks,
  type Line,
  type Mark,
  renderParagraph,
  renderTable,
  shortenCommits,
  toLines,
} from "./line.ts";
import { formatAge } from "./status.ts";

type Row = readonly string[];

const MARK_OF_OUTCOME: Readonly<Record<ApplicationOutcome, Mark>> = {
  succeeded: "done",
  suspended: "note",
  failed: "failed",
  deleted: "failed",
  "timed-out": "failed",
};

/** A document for `-o json`: with no credentials in its URLs and, as kubectl has it, no `managedFields`. */
export function toJsonOutput(value: unknown, key?: string): unknown {
  if (typeof value === "string") return withoutCredentials(value);
  if (Array.isArray(value)) return value.map((item) => toJsonOutput(item));
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).filter(([name]) => key !== "metadata" || name !== "managedFields");
  return Object.fromEntries(fields.map(([name, field]) => [name, toJsonOutput(field, name)]));
}

/** A table with no credentials in it. Any cell may quote a URL, and a CRD with no schema lets a field be absent. */
function renderSafeTable(rows: readonly (readonly (string | undefined)[])[]): Line[] {
  return renderTable(rows.map((row) => row.map((cell) => withoutCredentials(String(cell ?? "")))));
}

/** A row for each line of the text, with these cells on the first. */
function toHangingRows(cells: Row, text: string | undefined): Row[] {
  return (text ?? "").split("\n").map((line, at) => [...cells.map((cell) => (at === 0 ? cell : "")), line]);
}

/** Says only where a source is, since Helm values and parameters often hold secrets. */
function formatSource({ repoURL, path, chart, targetRevision, ref }: Source): string {
  const revision = `at ${targetRevision || (chart ? "the latest version" : "HEAD")}`;
  return [repoURL, chart ? `chart ${chart}` : path, revision, ref && `as $${ref}`].filter(Boolean).join(" ");
}

function getSources({ spec }: Application): readonly Source[] {
  return spec.sources?.length ? spec.sources : [spec.source ?? []].flat();
}

function formatRevision(revised: { readonly revision?: string; readonly revisions?: Row } | undefined): string {
  const all = revised?.revisions?.length ? revised.revisions : [revised?.revision ?? ""];
  return shortenCommits(all.join(", "));
}

function formatSyncPolicy(application: Application): string {
  const automated = getAutomation(application);
  if (!automated) return "manual";
  return ["automated", automated.prune && "prune", automated.selfHeal && "self-heal"].filter(Boolean).join(", ");
}

function toOperationRows({ operation, status }: Application, now: number): Row[] {
  const state = status?.operationState;
  const isPending = operation && state?.phase !== "Running" && state?.phase !== "Terminating";
  const next = isPending ? [["Next run", "waiting to start"]] : [];
  if (!state) return next;
  const { automated, username } = state.operation?.initiatedBy ?? {};
  const time = state.finishedAt ?? state.startedAt;
  const revision = formatRevision(state.syncResult);
  const facts = [
    `${state.phase}${state.operation?.sync?.dryRun ? " (dry run)" : ""}${revision && ` at ${revision}`}`,
    !Number.isNaN(Date.parse(time)) && `${state.finishedAt ? "" : "started "}${formatAge(time, now)} ago`,
    automated ? "automated" : username && `by ${username}`,
    state.retryCount && `retry ${state.retryCount}`,
  ];
  return [
    ["Last run", facts.filter(Boolean).join(", ")],
    ...(state.message ? toHangingRows([""], state.message) : []),
    ...next,
  ];
}

function renderResources({ resources }: ApplicationStatus): Line[] {
  if (!resources?.length) return [];
  const rows = resources.flatMap(({ kind, namespace = "", name, status = "", health, hook, requiresPruning }) => {
    const sync = hook ? "hook" : requiresPruning ? `${status} (to prune)` : status;
    return toHangingRows([kind, namespace, name, sync, health?.status ?? ""], health?.message);
  });
  return renderSafeTable([["KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE"], ...rows]);
}

/** Renders an Application. What needs attention comes last, where a terminal and the tail of a log show it. */
export function renderApplication(application: Application, now: number): Line[] {
  const { metadata, spec, status = {} } = application;
  const { server, name, namespace } = spec.destination ?? {};
  const revision = formatRevision(status.sync);
  const facts = renderSafeTable([
    ["Application", `${formatApp(metadata)}${metadata.deletionTimestamp ? " (being deleted)" : ""}`],
    ["Project", spec.project],
    ...getSources(application).map((source) => ["Source", formatSource(source)]),
    ["Deploys to", [namespace && `namespace ${namespace}`, name || server].filter(Boolean).join(" of ")],
    ["Policy", formatSyncPolicy(application)],
    ["Sync", `${status.sync?.status || "Unknown"}${revision && ` at ${revision}`}`],
    ...toHangingRows(
      ["Health"],
      [status.health?.status || "Unknown", status.health?.message].filter(Boolean).join(": "),
    ),
    ...toOperationRows(application, now),
  ]);
  const conditions = (status.conditions ?? []).flatMap(({ type, message }) =>
    renderParagraph(type?.endsWith("Error") ? "failed" : "warning", withoutCredentials(`${type}: ${message}`)),
  );
  const staleMessage = status.sync ? "Its present spec has not been compared." : "No controller has reported on it.";
  const staleLines = hasCurrentStatus(application) ? [] : renderParagraph("warning", staleMessage);
  return joinBlocks([facts, renderResources(status), [...conditions, ...staleLines]]);
}

export function renderApplications(applications: readonly Application[]): Line[] {
  if (applications.length === 0) return [];
  const rows = applications.map((application) => {
    const { metadata, spec, status } = application;
    const states = [status?.sync?.status, status?.health?.status, status?.operationState?.phase];
    return [metadata.namespace, metadata.name, spec.project, ...states, formatRevision(status?.sync)];
  });
  return renderSafeTable([["NAMESPACE", "NAME", "PROJECT", "SYNC", "HEALTH", "OPERATION", "REVISION"], ...rows]);
}

export function renderProgress({ awaited, cause, failing, application }: ApplicationProgress): Line[] {
  const text = `${formatApp(application.metadata)}: waiting for ${awaited}${cause ? `\n${cause}` : ""}`;
  return renderParagraph(failing ? "warning" : "busy", text);
}

/** Renders how a wait ended, with what that operation did to each object, unless the status has moved on to another. */
export function renderWaitResult({ outcome, message, application }: ApplicationResult, operationId?: string): Line[] {
  const state = application.status?.operationState;
  const isOwn = operationId !== undefined && state?.operation?.info?.some(({ value }) => value === operationId);
  const results = isOwn ? (state?.syncResult?.resources ?? []) : [];
  const rows = results.flatMap(({ kind, namespace, name, status, hookType, hookPhase, message }) =>
    toHangingRows([kind, namespace, name, (hookType ? `${hookType} hook ${hookPhase ?? ""}` : status) ?? ""], message),
  );
  return joinBlocks([
    rows.length > 0 ? renderSafeTable([["KIND", "NAMESPACE", "NAME", "RESULT", "MESSAGE"], ...rows]) : [],
    renderParagraph(MARK_OF_OUTCOME[outcome], message),
  ]);
}

const MARK_OF_REPORT: Readonly<Record<ApplicationReport["state"], Mark>> = {
  succeeded: "done",
  suspended: "note",
  waiting: "busy",
  failing: "warning",
  failed: "warning",
};

/** The most changes that are shown at once. A commit may move thousands of Applications in the same moment. */
const MAX_CHANGES = 20;
const MAX_ROWS = 50;

/** Renders what has changed in a wait for several Applications, with trouble first. */
export function renderChanges(changed: readonly ApplicationReport[]): Line[] {
  const isTrouble = ({ state }: ApplicationReport) => Number(MARK_OF_REPORT[state] === "warning");
  const shown = changed.toSorted((a, b) => isTrouble(b) - isTrouble(a)).slice(0, MAX_CHANGES);
  const lines = shown.flatMap((report) => {
    const { kind, state, summary, cause } = report;
    const name = `${kind === "Application" ? "" : `${kind} `}${formatApp(report)}`;
    // The whole cause of a failure comes with the result.
    const why = cause ? `\n${state === "waiting" ? cause : cause.split("\n")[0]}` : "";
    return renderParagraph(
      MARK_OF_REPORT[state],
      `${name}${state === "waiting" ? ": waiting for" : ""} ${summary}${why}`,
    );
  });
  const hidden = changed.length - shown.length;
  return hidden > 0 ? [...lines, { text: `and ${hidden} more`, style: "dim" }] : lines;
}

/** Renders how each stood at the end. Of many, it leaves out those that have succeeded first. */
export function renderReports({ outcome, applications }: ApplicationsResult): Line[] {
  const unsettled = applications.filter(({ state }) => state !== "succeeded");
  // Rows that all say "succeeded" would belie a wait that has not, as for a commit that nobody has.
  if (outcome !== "succeeded" && unsettled.length === 0) return [];
  const shown = applications.length > MAX_ROWS ? unsettled.slice(0, MAX_ROWS) : applications;
  if (shown.length === 0) return [];
  const rows = shown.map(({ kind, namespace, name, state, commits }) => {
    return [kind, namespace, name, state, shortenCommits(commits.join(", "))];
  });
  const hidden = applications.length - shown.length;
  return [
    ...renderSafeTable([["KIND", "NAMESPACE", "NAME", "STATE", "COMMIT"], ...rows]),
    ...toLines(hidden > 0 ? [`and ${hidden} more, which -o json lists`] : [], { style: "dim" }),
  ];
}

export function renderConclusion({ outcome, message }: ApplicationsResult): Line[] {
  return renderParagraph(MARK_OF_OUTCOME[outcome], message);
}
