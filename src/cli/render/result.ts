import { formatRef, type ObjectReport, type SyncResult } from "../../index.ts";
import { byCause, FEW, firstNames, MANY } from "./crowds.ts";
import { type Line, section, spaced } from "./line.ts";
import { byStage, isAwaited, markOf, objectLine, standingOf } from "./objects.ts";
import { type Remarks, remarkBlocks } from "./remarks.ts";
import { type Operation, summaryLine } from "./summary.ts";
import { chain, failure } from "./verdicts.ts";
import { count, groupBy, tally, wrapList } from "./words.ts";

const REHEARSAL: Line = { depth: 1, text: "This was a rehearsal in a sandbox: no container ran." };
const NO_REMARKS: Remarks = { moves: [], hazards: [], assumptions: [] };

/** What needs attention comes last, where a terminal and the tail of a log show it. */
export function renderResult(
  operation: Operation,
  result: SyncResult,
  remarks: Remarks & { readonly rehearsal: boolean },
): Line[] {
  const { objects, rollback } = result;
  const blocks = [
    ...runBlocks(operation, result, remarks, objects.length > MANY),
    // It is kept short, so that the failure above it stays in sight.
    ...(rollback ? runBlocks("rollback", rollback, NO_REMARKS, true) : []),
  ];
  return [...spaced(blocks), ...(remarks.rehearsal && operation !== "delete" ? [REHEARSAL] : [])];
}

/** `quiet` counts the objects that are ready and unchanged, instead of listing them. */
function runBlocks(operation: Operation, result: SyncResult, remarks: Remarks, quiet: boolean): Line[][] {
  const { objects, app } = result;
  return [
    [...byStage(objects)].flatMap(([stage, members]) => section(stage, stageLines(members, app.namespace, quiet))),
    ...objects.map(({ ref, log = [] }) =>
      section(
        `Log of ${formatRef(ref, app.namespace)}`,
        log.map((text) => ({ text })),
      ),
    ),
    ...remarkBlocks(remarks, app.namespace),
    ...causeBlocks(result),
    [summaryLine(operation, result), ...closingLines(result)],
  ];
}

function causeBlocks(result: SyncResult): Line[][] {
  const { objects, app } = result;
  return [
    section("Still waiting for", awaitedLines(result)),
    ...byCause(
      objects.filter(({ verdict }) => verdict?.state === "failed"),
      app.namespace,
      ({ elapsed }, verdict) => failure(verdict, elapsed, app.namespace),
    ),
  ];
}

/** Why a run did not succeed, and what became of its rollback. */
export function renderCause(result: SyncResult): Line[] {
  const undoing = result.rollback ? [summaryLine("rollback", result.rollback)] : [];
  return spaced([...causeBlocks(result), closingLines(result), undoing]);
}

function stageLines(objects: readonly ObjectReport[], namespace: string, quiet: boolean): Line[] {
  return [...groupBy(objects, standingOf)].flatMap(([standing, alike]) => {
    const [first] = alike;
    if (!first) return [];
    const mark = markOf(first);
    if (quiet && mark === "done" && first.action === "unchanged") {
      return { mark, text: `${count(alike.length, "object")} unchanged` };
    }
    if (alike.length <= (mark === "done" ? MANY : FEW)) return alike.map((object) => objectLine(object, namespace));
    const canCount = mark === "done" && first.action !== "deleted";
    const items = canCount ? tally(alike.map(({ ref }) => ref.kind)) : firstNames(alike, namespace);
    return [
      { mark, text: `${alike.length} objects ${standing}` },
      ...wrapList(items).map((text): Line => ({ depth: 2, text })),
    ];
  });
}

/** After a failure, an object that was merely on its way explains nothing. */
function awaitedLines({ objects, outcome, app }: SyncResult): Line[] {
  const awaited = objects.filter(isAwaited);
  const stalled = awaited.filter(({ verdict }) => verdict?.state === "stalled");
  const moving = outcome === "timed-out" ? awaited.filter(({ verdict }) => verdict?.state !== "stalled") : [];
  return byCause([...stalled, ...moving], app.namespace, (_, verdict) => chain(verdict, app.namespace)).flat();
}

function closingLines({ outcome, message, objects }: SyncResult): Line[] {
  const isExplained = outcome === "failed" && objects.some(({ verdict }) => verdict?.state === "failed");
  const why = outcome === "interrupted" ? "Run the same command again to finish." : message;
  const sentences = why && !isExplained ? why.split("\n") : [];
  return sentences.map((text) => ({ depth: 1, text }));
}

export function renderNotes(notes: string): Line[] {
  const lines = notes.trim().split(/\r?\n/);
  return [
    ...section(
      "Notes",
      lines.map((text) => ({ text })),
    ),
    { text: "" },
  ];
}
