import { type StructuredPatchHunk, structuredPatch } from "diff";
import { type Difference, formatOrigin, formatRef } from "../../index.ts";
import { type Line, spaced } from "./line.ts";
import { count, tally } from "./words.ts";
import { yamlOf } from "./yaml.ts";

const CONTEXT_LINES = 3;
/** The search takes time by the square of the changed lines. Past this many, the object is shown as replaced. */
const MAX_CHANGED_LINES = 10_000;

const STYLE_OF_SIGN: Readonly<Record<string, Line["style"]>> = { "+": "green", "-": "red" };

export function renderDiff(differences: readonly Difference[], namespace: string): Line[] {
  return spaced([
    ...differences.map((difference) => [headerOf(difference, namespace), ...hunksOf(difference).flatMap(hunkLines)]),
    [{ text: summaryOf(differences), style: "bold" }],
  ]);
}

function headerOf({ ref, action, origin }: Difference, namespace: string): Line {
  return { text: `${action} ${formatRef(ref, namespace)}${origin ? ` (${formatOrigin(origin)})` : ""}`, style: "bold" };
}

function hunksOf({ before, after }: Difference): StructuredPatchHunk[] {
  const [old, next] = [before ? yamlOf(before) : "", after ? yamlOf(after) : ""];
  const options = { context: CONTEXT_LINES, maxEditLength: MAX_CHANGED_LINES };
  const patch = old && next ? structuredPatch("", "", old, next, "", "", options) : undefined;
  return patch?.hunks ?? [replacement(old, next)];
}

function replacement(old: string, next: string): StructuredPatchHunk {
  const signed = (sign: string, text: string) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => sign + line);
  const [removed, added] = [signed("-", old), signed("+", next)];
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines: removed.concat(added) };
}

function hunkLines({ oldStart, oldLines, newStart, newLines, lines }: StructuredPatchHunk): Line[] {
  // In the unified format, an empty range is numbered by the line before it.
  const range = (start: number, length: number) => `${length === 0 ? start - 1 : start},${length}`;
  return [
    { text: `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`, style: "cyan" },
    ...lines.map((text) => ({ text, style: STYLE_OF_SIGN[text.charAt(0)] })),
  ];
}

function summaryOf(differences: readonly Difference[]): string {
  if (differences.length === 0) return "No differences.";
  const actions = tally(differences.map(({ action }) => `to ${action}`));
  return `${count(differences.length, "object")} would change: ${actions.join(", ")}`;
}
