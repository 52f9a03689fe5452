/** Renders a preview for a terminal. */
import type { PreviewReport } from "../../../../index.ts";
import { joinBlocks, type Line, renderSection, shortenCommits, toLines, wrapText } from "../line.ts";
import { type DiffBlock, listDiffBlocks } from "./diffs.ts";
import { formatPreviewHeadline, type PreviewEntry, summarizePreview } from "./summary.ts";

const STYLE_OF_SIGN: Readonly<Record<string, Line["style"]>> = { "+": "green", "-": "red" };

/** An entry's lines. Each starts with a sign or a space, as in a unified diff. */
export function formatEntry({ sign, text, details }: PreviewEntry): string[] {
  const [first, ...rest] = wrapText(text);
  return [`${sign} ${first}`, ...[...rest, ...details.flatMap(wrapText)].map((line) => `    ${line}`)];
}

export function formatBlock({ where, lines }: DiffBlock): string[] {
  return [...(where ? wrapText(where).map((line) => `  ${line}`) : []), ...(where ? [" "] : []), ...lines];
}

export function describeBase({ base }: PreviewReport): string {
  const commit = shortenCommits(base.commit);
  return base.commit.startsWith(base.ref) ? commit : `${base.ref} at ${commit}`;
}

const toSignedLine = (text: string): Line => ({ text: text.trimEnd(), style: STYLE_OF_SIGN[text.charAt(0)] });

export function renderPreview(report: PreviewReport): Line[] {
  const hasChanges = report.applications.length > 0;
  return joinBlocks([
    [
      { text: formatPreviewHeadline(report), style: "bold" },
      { text: `Compared with ${describeBase(report)}.`, style: "dim" },
    ],
    ...summarizePreview(report).map(({ heading, entries }) =>
      renderSection(heading, entries.flatMap(formatEntry).map(toSignedLine)),
    ),
    ...listDiffBlocks(report).map((block) => renderSection(block.title, formatBlock(block).map(toSignedLine))),
    renderSection("Assumed", toLines(hasChanges ? report.assumptions : [], { style: "dim" })),
  ]);
}
