import { type AppSummary, formatDuration, type ObjectReport, type Outcome, type SyncResult } from "../../index.ts";
import type { Line, Mark } from "./line.ts";
import { formatApp, tally } from "./words.ts";

export type Operation = AppSummary["operation"] | "rollback" | "test";

const ENDINGS: Readonly<Record<Outcome, readonly [Mark, string]>> = {
  succeeded: ["done", "succeeded in"],
  failed: ["failed", "failed after"],
  "timed-out": ["failed", "timed out after"],
  suspended: ["warning", "was suspended after"],
  interrupted: ["warning", "was interrupted after"],
};

/** States that a bare "succeeded" would hide. */
const CAVEATS = new Set<string>(["deferred", "unverified", "suspended"]);

const TITLES = { sync: "Sync", rollback: "Rollback", test: "Test" } as const;

/** `Sync of shop/web (revision 3)` */
export function titleOf(operation: Operation, { app, revision }: Pick<SyncResult, "app" | "revision">): string {
  if (operation === "delete") return `Deletion of ${formatApp(app)}`;
  return `${TITLES[operation]} of ${formatApp(app)} (revision ${revision})`;
}

export function summaryLine(operation: Operation, result: SyncResult): Line {
  const [mark, ending] = ENDINGS[result.outcome];
  const text = `${titleOf(operation, result)} ${ending} ${formatDuration(result.elapsed)}: ${countsOf(result.objects)}`;
  return { mark, text, style: "bold" };
}

function countsOf(objects: readonly ObjectReport[]): string {
  const actions = tally(objects.map(({ action }) => (action === "pending" ? "not done" : action)));
  const caveats = tally(objects.flatMap(({ verdict }) => (verdict && CAVEATS.has(verdict.state) ? verdict.state : [])));
  return `${actions.join(", ") || "no objects"}${caveats.length > 0 ? ` (${caveats.join(", ")})` : ""}`;
}
