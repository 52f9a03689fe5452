/** Renders what list, history, health and status have read. */

import { HOUR } from "../../../core/units.ts";
import { formatCount } from "../../../core/wording.ts";
import { type AppStatus, type AppSummary, type FileHealth, formatDuration, type Revision } from "../../../index.ts";
import { formatApp, joinBlocks, type Line, renderTable, tally, toLines } from "./line.ts";
import { formatObjectName, MANY, MARK_OF_STATE, renderByCause } from "./objects.ts";

const DAY = 24 * HOUR;

/** How long ago an RFC 3339 time was. Another machine's clock may put it in the future. */
export function formatAge(time: string, now: number): string {
  const age = Math.max(now - Date.parse(time), 0);
  return age >= 2 * DAY ? `${Math.floor(age / DAY)}d` : formatDuration(Math.floor(age / 1000) * 1000);
}

const LIST_HEADINGS = ["NAMESPACE", "NAME", "REVISION", "OBJECTS", "OPERATION", "OUTCOME", "AGE", "SOURCE"];

export function renderList(apps: readonly AppSummary[], withNamespaces: boolean, now: number): Line[] {
  const rows = apps.map(({ app, revision, size, operation, outcome, startedAt, finishedAt, source = "" }) => [
    app.namespace,
    app.name,
    String(revision),
    String(size),
    operation,
    outcome,
    formatAge(finishedAt ?? startedAt, now),
    source,
  ]);
  return renderTable([LIST_HEADINGS, ...rows].map((row) => row.slice(withNamespaces ? 0 : 1)));
}

const HISTORY_HEADINGS = ["REVISION", "OUTCOME", "OBJECTS", "AGE", "BY", "SOURCE", "NOTE"];

export function renderHistory(revisions: readonly Revision[], now: number): Line[] {
  const rows = revisions.map((revision) => [
    String(revision.revision),
    revision.outcome,
    String(revision.size),
    formatAge(revision.finishedAt ?? revision.startedAt, now),
    revision.by,
    revision.source ?? "",
    formatRevisionNote(revision),
  ]);
  return renderTable([HISTORY_HEADINGS, ...rows]);
}

function formatRevisionNote({ rollbackOf, message }: Revision): string {
  const rollback = rollbackOf === undefined ? "" : `Rollback to ${rollbackOf}.`;
  return `${rollback} ${message?.split("\n")[0] ?? ""}`.trim();
}

export function renderHealth(judged: readonly FileHealth[]): Line[] {
  const rows = judged.map(({ file, kind, name, state, health, message }) => {
    return [file, name ? `${kind}/${name}` : kind, state, health || "-", message];
  });
  return renderTable([["FILE", "OBJECT", "STATE", "HEALTH", "MESSAGE"], ...rows]);
}

/** The record, a line for each object, and then the chain of each one that is not working. */
export function renderStatus(status: AppStatus, now: number): Line[] {
  const { namespace } = status.app;
  const { objects } = status;
  // Of many objects, the ready ones are only counted.
  const notable =
    objects.length > MANY ? objects.filter(({ verdict, declared }) => verdict.state !== "ready" || !declared) : objects;
  const listed = notable.slice(0, MANY);
  const rows = renderTable(
    listed.map((object) => {
      const { state, message } = object.verdict;
      const notes = [state === "ready" ? "" : message, object.declared ? "" : "is no longer declared"];
      return [formatObjectName(object, namespace), state, notes.filter(Boolean).join("; ")];
    }),
  );
  const unlisted: Line[] =
    notable.length > MANY ? [{ text: `and ${notable.length - MANY} more, which -o json lists`, style: "dim" }] : [];
  // A chain is shown only where it has more to say than the object's row.
  const troubled = objects.filter(({ verdict: { state, waitsOn, evidence, remedy } }) =>
    state === "failed" || state === "stalled" ? (waitsOn ?? evidence ?? remedy) : waitsOn?.length,
  );
  const states = tally(objects.map(({ verdict }) => verdict.state)).join(", ");
  return joinBlocks([
    renderRecord(status, now),
    [
      ...listed.map(({ verdict }, at) => ({ mark: MARK_OF_STATE[verdict.state], text: rows[at]?.text ?? "" })),
      ...unlisted,
    ],
    ...renderByCause(troubled, namespace),
    toLines(status.notes ?? [], { mark: "note" }),
    [{ text: `${formatCount(objects.length, "object")}${states && `: ${states}`}`, style: "bold" }],
  ]);
}

function renderRecord(status: AppStatus, now: number): Line[] {
  const { app, revision, source, operation, outcome, by, startedAt, finishedAt, message } = status;
  const when = finishedAt ? `${formatAge(finishedAt, now)} ago` : `started ${formatAge(startedAt, now)} ago`;
  return renderTable([
    ["App", formatApp(app)],
    ["Revision", String(revision)],
    ...(source ? [["Source", source]] : []),
    [`Last ${operation}`, `${outcome}, ${when}, by ${by}`],
    ...(message?.split("\n") ?? []).map((line) => ["", line]),
  ]);
}
