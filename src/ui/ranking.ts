import type { HealthStatus, Row } from "../view/model.ts";
import type { Route } from "./route.ts";

export const WORST_FIRST: readonly HealthStatus[] = [
  "Degraded",
  "Missing",
  "Unknown",
  "Progressing",
  "Suspended",
  "Healthy",
];

export function hasFailed({ phase }: Row): boolean {
  return ["failed", "error", "timed-out", "interrupted"].includes(phase ?? "");
}

/** As in "Sync failed". */
export function operationOf({ phase, isDeletion }: Row): string {
  const words: Readonly<Record<string, string>> = { running: "started", error: "failed", "timed-out": "timed out" };
  return `${isDeletion ? "Deletion" : "Sync"} ${words[phase ?? ""] ?? phase}`;
}

/** A failed sync is as urgent as bad health, even where the old revision still runs well. */
function rankOf(row: Row): number {
  const health = WORST_FIRST.indexOf(row.health);
  return 2 * (hasFailed(row) ? Math.min(health, 0.5) : health) + Number(row.sync === "Synced") / 2;
}

/** Those that the filters let through, the worst first. Every word of the search must be somewhere in a row. */
export function ranked(rows: readonly Row[], { q = "", health, sync, type }: Route["query"]): Row[] {
  const words = q.toLowerCase().split(/\s+/);
  const isFound = (row: Row): boolean => {
    const text = [`${row.namespace}/${row.name}`, row.source, row.revision, row.cause].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return rows
    .filter((row) => (health ?? row.health) === row.health && (sync ?? row.sync) === row.sync)
    .filter((row) => (type ?? row.type) === row.type && isFound(row))
    .sort((a, b) => rankOf(a) - rankOf(b) || a.name.localeCompare(b.name) || a.namespace.localeCompare(b.namespace));
}
