import { type StructuredPatchHunk, structuredPatch } from "diff";
import { toDisplayYaml } from "./yaml.ts";

const CONTEXT_LINES = 3;
/** The most changed lines to diff, as the time grows with their square. Past it, the object is shown as replaced. */
const MAX_CHANGED_LINES = 10_000;

function computeHunks(old: string, next: string): StructuredPatchHunk[] {
  const options = { context: CONTEXT_LINES, maxEditLength: MAX_CHANGED_LINES };
  const patch = old && next ? structuredPatch("", "", old, next, "", "", options) : undefined;
  return patch?.hunks ?? [toReplacementHunk(old, next)];
}

function toReplacementHunk(old: string, next: string): StructuredPatchHunk {
  const toLines = (text: string): string[] => text.split("\n").slice(0, -1);
  const [removed, added] = [toLines(old).map((line) => `-${line}`), toLines(next).map((line) => `+${line}`)];
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines: removed.concat(added) };
}

function formatHunk({ oldStart, oldLines, newStart, newLines, lines }: StructuredPatchHunk): string[] {
  // In the unified format, an empty range is numbered by the line before it.
  const range = (start: number, length: number) => `${length === 0 ? start - 1 : start},${length}`;
  return [`@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`, ...lines];
}

/** A unified diff, as YAML, of two that are known to differ. */
export function formatUnifiedDiff({ before, after }: { readonly before?: object; readonly after?: object }): string[] {
  const lines = computeHunks(before ? toDisplayYaml(before) : "", after ? toDisplayYaml(after) : "").flatMap(
    formatHunk,
  );
  return lines.length > 0 ? lines : ["@@ only values that are hidden here differ @@"];
}
