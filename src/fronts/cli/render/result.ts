/** Renders the result of a sync, a rollback, a test or a deletion. */

import { groupBy } from "../../../core/collections.ts";
import { formatCount } from "../../../core/wording.ts";
import { formatDuration, formatRef, type ObjectReport, type Outcome, type SyncResult } from "../../../index.ts";
import { BLANK, formatApp, joinBlocks, type Line, type Mark, renderSection, tally, toLines, wrapList } from "./line.ts";
import {
  FEW,
  formatFirstNames,
  formatObjectState,
  getMark,
  groupByStage,
  isAwaited,
  MANY,
  renderByCause,
  renderFailure,
  renderObject,
} from "./objects.ts";
import { type PlanNotes, renderPlanNotes } from "./plan.ts";

export type RunKind = "sync" | "delete" | "rollback" | "test";

const OUTCOME_PHRASES: Readonly<Record<Outcome, readonly [Mark, string]>> = {
  succeeded: ["done", "succeeded in"],
  failed: ["failed", "failed after"],
  "timed-out": ["failed", "timed out after"],
  suspended: ["warning", "was suspended after"],
  interrupted: ["warning", "was interrupted after"],
};

/** States that a bare "succeeded" would hide. */
const CAVEATS = new Set<string>(["deferred", "unverified", "suspended"]);

const TITLES = { sync: "Sync", rollback: "Rollback", test: "Test" } as const;

/** A run's title, such as `Sync of shop/web (revision 3)`. */
export function formatRunTitle(operation: RunKind, { app, revision }: Pick<SyncResult, "app" | "revision">): string {
  if (operation === "delete") return `Deletion of ${formatApp(app)}`;
  return `${TITLES[operation]} of ${formatApp(app)} (revision ${revision})`;
}

export function renderSummary(operation: RunKind, result: SyncResult): Line {
  const [mark, ending] = OUTCOME_PHRASES[result.outcome];
  const text = `${formatRunTitle(operation, result)} ${ending} ${formatDuration(result.elapsed)}: ${formatCounts(result.objects)}`;
  return { mark, text, style: "bold" };
}

function formatCounts(objects: readonly ObjectReport[]): string {
  const actions = tally(objects.map(({ action }) => (action === "pending" ? "not done" : action)));
  const caveats = tally(objects.flatMap(({ verdict }) => (verdict && CAVEATS.has(verdict.state) ? verdict.state : [])));
  return `${actions.join(", ") || "no objects"}${caveats.length > 0 ? ` (${caveats.join(", ")})` : ""}`;
}

const REHEARSAL: Line = { depth: 1, text: "This was a rehearsal in a sandbox: no container ran." };
const NO_PLAN_NOTES: PlanNotes = { moves: [], hazards: [], assumptions: [] };

/** Renders a run's result. What needs attention comes last, where a terminal and the tail of a log show it. */
export function renderResult(
  operation: RunKind,
  result: SyncResult,
  notes: PlanNotes & { readonly rehearsal: boolean },
): Line[] {
  const { objects, rollback } = result;
  const blocks = [
    ...renderRun(operation, result, notes, objects.length > MANY),
    // It is kept short, so that the failure above it stays in sight.
    ...(rollback ? renderRun("rollback", rollback, NO_PLAN_NOTES, true) : []),
  ];
  return [...joinBlocks(blocks), ...(notes.rehearsal && operation !== "delete" ? [REHEARSAL] : [])];
}

/** The blocks of one run. `quiet` counts the objects that are ready and unchanged, instead of listing them. */
function renderRun(operation: RunKind, result: SyncResult, notes: PlanNotes, quiet: boolean): Line[][] {
  const { objects, app } = result;
  return [
    [...groupByStage(objects)].flatMap(([stage, members]) =>
      renderSection(stage, renderStage(members, app.namespace, quiet)),
    ),
    ...objects.map(({ ref, log = [] }) => renderSection(`Log of ${formatRef(ref, app.namespace)}`, toLines(log))),
    ...renderPlanNotes(notes, app.namespace),
    ...renderFailures(result),
    [renderSummary(operation, result), ...renderClosing(result)],
  ];
}

function renderFailures(result: SyncResult): Line[][] {
  const { objects, app } = result;
  return [
    renderSection("Still waiting for", renderAwaited(result)),
    ...renderByCause(
      objects.filter(({ verdict }) => verdict?.state === "failed"),
      app.namespace,
      ({ elapsed }, verdict) => renderFailure(verdict, elapsed, app.namespace),
    ),
  ];
}

/** Why a run did not succeed, and what became of its rollback. */
export function renderCause(result: SyncResult): Line[] {
  const rollbackLines = result.rollback ? [renderSummary("rollback", result.rollback)] : [];
  return joinBlocks([...renderFailures(result), renderClosing(result), rollbackLines]);
}

function renderStage(objects: readonly ObjectReport[], namespace: string, quiet: boolean): Line[] {
  return [...groupBy(objects, formatObjectState)].flatMap(([stateText, alike]) => {
    const [first] = alike;
    const mark = getMark(first);
    if (quiet && mark === "done" && first.action === "unchanged") {
      return { mark, text: `${formatCount(alike.length, "object")} unchanged` };
    }
    if (alike.length <= (mark === "done" ? MANY : FEW)) return alike.map((object) => renderObject(object, namespace));
    const canCount = mark === "done" && first.action !== "deleted";
    const items = canCount ? tally(alike.map(({ ref }) => ref.kind)) : formatFirstNames(alike, namespace);
    return [{ mark, text: `${alike.length} objects ${stateText}` }, ...toLines(wrapList(items), { depth: 2 })];
  });
}

/** The chains of what the run still awaited. After a failure, an object that was merely on its way explains nothing. */
function renderAwaited({ objects, outcome, app }: SyncResult): Line[] {
  const awaited = objects.filter(isAwaited);
  const stalled = awaited.filter(({ verdict }) => verdict?.state === "stalled");
  const moving = outcome === "timed-out" ? awaited.filter(({ verdict }) => verdict?.state !== "stalled") : [];
  return renderByCause([...stalled, ...moving], app.namespace).flat();
}

function renderClosing({ outcome, message, objects }: SyncResult): Line[] {
  const isExplained = outcome === "failed" && objects.some(({ verdict }) => verdict?.state === "failed");
  const why = outcome === "interrupted" ? "Run the same command again to finish." : message;
  return why && !isExplained ? toLines(why.split("\n"), { depth: 1 }) : [];
}

export function renderNotes(notes: string): Line[] {
  return [...renderSection("Notes", toLines(notes.trim().split(/\r?\n/))), BLANK];
}
