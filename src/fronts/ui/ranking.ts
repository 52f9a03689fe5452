/** Words, ranks, filters and groups the rows of apps. */

import { groupBy } from "../../core/collections.ts";
import type { AppRow, HealthStatus, WaitingRequest } from "../../query/view/model.ts";
import { type PageRoute, toAppPath } from "./route.ts";

export const WORST_FIRST: readonly HealthStatus[] = [
  "Degraded",
  "Missing",
  "Unknown",
  "Progressing",
  "Suspended",
  "Healthy",
];

export const TYPE_NAMES = { app: "App", application: "Application", applicationset: "ApplicationSet" };

/** A commit's first seven digits. Any other revision, such as a chart's version, stays whole. */
export function shortenRevision(revision: string): string {
  return revision.replace(/\b([0-9a-f]{7})[0-9a-f]{33,57}\b/g, "$1");
}

export function formatRequest({ type, by, prunes }: WaitingRequest): string {
  return `A ${type}${prunes ? " with pruning" : ""} waits${by ? `, asked by ${by}` : ""}.`;
}

export function hasFailed({ phase }: AppRow): boolean {
  return ["failed", "error", "timed-out", "interrupted"].includes(phase ?? "");
}

/** The last operation and its phase, as in "Sync failed". */
export function formatOperation({ phase, isDeletion, isTerminated }: AppRow): string {
  if (isTerminated) return "Sync terminated";
  const words: Readonly<Record<string, string>> = {
    running: "started",
    terminating: "is being terminated",
    error: "failed",
    "timed-out": "timed out",
  };
  return `${isDeletion ? "Deletion" : "Sync"} ${words[phase ?? ""] ?? phase}`;
}

/** A row's place in the list. A failed sync is as urgent as bad health, even where the old revision still runs well. */
function rankRow(row: AppRow): number {
  const health = WORST_FIRST.indexOf(row.health);
  return (
    2 * (hasFailed(row) ? Math.min(health, 0.5) : health) +
    Number(row.sync === "Synced" && !row.request && !row.cause) / 2
  );
}

const { compare } = new Intl.Collator("en", { numeric: true });

export function isFailing(row: AppRow): boolean {
  return row.health === "Degraded" || hasFailed(row);
}

/** Gives a parent with no cause of its own that of a failing child, since its status says nothing of its children. */
export function noteFailingChildren(rows: readonly AppRow[]): AppRow[] {
  const failing = groupBy(rows.filter(isFailing), ({ parent }) => parent && toAppPath(parent));
  return rows.map((row) => {
    const child = row.cause ? undefined : failing.get(toAppPath(row))?.[0];
    return child ? { ...row, cause: `Its child ${child.name} is failing.` } : row;
  });
}

/** The rows with the worst first. */
export function rankRows(rows: Iterable<AppRow>): AppRow[] {
  return Array.from(rows, (row) => ({ row, rank: rankRow(row) }))
    .sort((a, b) => a.rank - b.rank || compare(a.row.name, b.row.name) || compare(a.row.namespace, b.row.namespace))
    .map(({ row }) => row);
}

/** Parses terms such as `team=shop`, `tier!=db`, `canary` and `!canary`, with commas or spaces between them. */
function parseSelector(selector: string): (labels: AppRow["labels"]) => boolean {
  const terms = selector
    .replace(/\s*(!?=+)\s*/g, "$1")
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((term) => {
      const [key = "", value] = term.replace(/^!/, "").split(/!?=+/);
      return { key, value, isNegated: term.includes("!") };
    });
  return (labels = {}) =>
    terms.every(
      ({ key, value, isNegated }) =>
        (value === undefined ? Object.hasOwn(labels, key) : labels[key] === value) !== isNegated,
    );
}

const EXACT_FILTERS = ["health", "sync", "type", "project", "cluster"] as const;

/** The rows that the filters let through. Every word of the search must be somewhere in a row. */
export function filterRows(rows: readonly AppRow[], query: PageRoute["query"]): AppRow[] {
  const words = query.q?.toLowerCase().split(/\s+/);
  const exact = EXACT_FILTERS.filter((name) => query[name]);
  const isSelected = parseSelector(query.label ?? "");
  const isFound = ({ namespace, name, project, cluster, source, revision, latestRevision, cause }: AppRow): boolean => {
    if (!words) return true;
    const text = [`${namespace}/${name}`, project, cluster, source, revision, latestRevision, cause]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return rows.filter(
    (row) =>
      exact.every((name) => row[name] === query[name]) &&
      (!query.cause || row.causeKey === query.cause) &&
      (!query.request || row.request !== undefined) &&
      isSelected(row.labels) &&
      isFound(row),
  );
}

/** Apps that share one cause, or a single app. */
export type RowGroup = readonly [AppRow, ...AppRow[]];

/** Gathers the rows that share a cause at the place of the first of them. */
export function groupByCause(rows: readonly AppRow[]): RowGroup[] {
  return [...groupBy<AppRow, string | AppRow>(rows, (row) => row.causeKey ?? row).values()];
}

/** The fewest words that can stand for a cause. */
const MIN_SHARED_WORDS = 3;

/** The cause of a group without what is peculiar to one app: its reason, and the words that all end with. */
export function formatSharedCause(group: RowGroup): string {
  const [first = [], ...others] = group.map(({ cause = "" }) => cause.split(" "));
  const shared = first.toReversed().findIndex((word, index) => others.some((words) => words.at(-1 - index) !== word));
  if (shared < MIN_SHARED_WORDS) return first.join(" ");
  const [reason = ""] = first;
  const hasReason = reason.endsWith(":") && others.every(([word]) => word === reason);
  return [hasReason ? `${reason} …` : "…", ...first.slice(-shared)].join(" ");
}
