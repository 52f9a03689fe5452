import type { AppRow, HealthStatus } from "../../query/view/model.ts";
import type { PageRoute } from "./route.ts";

export const WORST_FIRST: readonly HealthStatus[] = [
  "Degraded",
  "Missing",
  "Unknown",
  "Progressing",
  "Suspended",
  "Healthy",
];

export function hasFailed({ phase }: AppRow): boolean {
  return ["failed", "error", "timed-out", "interrupted"].includes(phase ?? "");
}

/** The last operation and its phase, as in "Sync failed". */
export function formatOperation({ phase, isDeletion }: AppRow): string {
  const words: Readonly<Record<string, string>> = { running: "started", error: "failed", "timed-out": "timed out" };
  return `${isDeletion ? "Deletion" : "Sync"} ${words[phase ?? ""] ?? phase}`;
}

/** A row's place in the list. A failed sync is as urgent as bad health, even where the old revision still runs well. */
function rankRow(row: AppRow): number {
  const health = WORST_FIRST.indexOf(row.health);
  return 2 * (hasFailed(row) ? Math.min(health, 0.5) : health) + Number(row.sync === "Synced") / 2;
}

/** The rows that the filters let through, the worst first. Every word of the search must be somewhere in a row. */
export function filterAndRank(rows: readonly AppRow[], { q = "", health, sync, type }: PageRoute["query"]): AppRow[] {
  const words = q.toLowerCase().split(/\s+/);
  const isFound = (row: AppRow): boolean => {
    const text = [`${row.namespace}/${row.name}`, row.source, row.revision, row.cause].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return rows
    .filter((row) => (health ?? row.health) === row.health && (sync ?? row.sync) === row.sync)
    .filter((row) => (type ?? row.type) === row.type && isFound(row))
    .sort((a, b) => rankRow(a) - rankRow(b) || a.name.localeCompare(b.name) || a.namespace.localeCompare(b.namespace));
}
