/** Renders a preview as Markdown that fits a comment. All of a repository's text is in code, where it stays text. */
import { formatCount } from "../../../../core/wording.ts";
import type { PreviewReport } from "../../../../index.ts";
import { escapeMarkdown, toDetailsBlock, toFencedBlock } from "../../report.ts";
import { toPrintable } from "../line.ts";
import { listDiffBlocks } from "./diffs.ts";
import { formatPreviewHeadline, summarizePreview } from "./summary.ts";
import { describeBase, formatBlock, formatEntry } from "./text.ts";

/** GitHub's limit on a comment, which is the lowest of the hosts'. It is counted in bytes here, to be safe. */
const COMMENT_LIMIT = 65_536;
/** The room that is kept for saying what was left out. */
const RESERVED = 1500;
const MAX_LINE_LENGTH = 400;
const MAX_TITLE_LENGTH = 200;
/** The most of the room that one part may take at first, so that a long one does not crowd out all that follow. */
const SHARE = 0.2;

/** A part of the comment, which may be cut between its items. */
interface Part {
  readonly items: readonly string[];
  /** What a count of its items is followed by, where some are left out. */
  readonly noun: string;
  wrap(body: string): string;
}

const cut = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}…` : text);
const toLine = (line: string): string => cut(toPrintable(line), MAX_LINE_LENGTH);
const toCode = (text: string): string => `<code>${escapeMarkdown({ text: cut(text, MAX_TITLE_LENGTH) })}</code>`;
const sizeOf = (text: string): number => Buffer.byteLength(text) + 2;

/** A part with as many of its lines as fit, or undefined if not even one does. */
function fit({ items, wrap }: Part, room: number): string | undefined {
  const format = (count: number): string => {
    const rest = count < items.length ? [`  … ${formatCount(items.length - count, "more line")} left out`] : [];
    return wrap(toFencedBlock("diff", [...items.slice(0, count), ...rest].join("\n")));
  };
  let [fitting, tooMany] = [0, Math.min(items.length, Math.max(room, 0)) + 1];
  while (tooMany - fitting > 1) {
    const count = Math.ceil((fitting + tooMany) / 2);
    if (sizeOf(format(count)) <= room) fitting = count;
    else tooMany = count;
  }
  return fitting > 0 ? format(fitting) : undefined;
}

/** Gives each part its share, in order, and then what is left to those that were cut. */
function fitAll(parts: readonly Part[], limit: number): (string | undefined)[] {
  const texts: (string | undefined)[] = parts.map(() => undefined);
  let room = limit;
  for (const most of [limit * SHARE, limit]) {
    for (const [index, part] of parts.entries()) {
      const taken = texts[index];
      room += taken ? sizeOf(taken) : 0;
      const text = fit(part, Math.min(room, most));
      texts[index] = text;
      room -= text ? sizeOf(text) : 0;
    }
  }
  return texts;
}

/** The preview in at most `limit` bytes. What matters comes first, and the end says what was left out. */
export function formatPreviewMarkdown(report: PreviewReport, limit = COMMENT_LIMIT): string {
  const opening = `### ${formatPreviewHeadline(report)}\n\nCompared with ${toCode(describeBase(report))}.`;
  const parts: Part[] = [
    ...summarizePreview(report).map(({ heading, entries }) => ({
      items: entries.flatMap(formatEntry).map(toLine),
      noun: "section",
      wrap: (body: string) => `#### ${heading}\n\n${body}`,
    })),
    ...listDiffBlocks(report).map((block) => ({
      items: formatBlock(block).map(toLine),
      noun: "diff",
      wrap: (body: string) => toDetailsBlock(toCode(block.title), body, false),
    })),
    {
      items: report.applications.length > 0 ? report.assumptions.map((text) => toLine(`  ${text}`)) : [],
      noun: "section",
      wrap: (body: string) => toDetailsBlock("Assumed", body, false),
    },
  ].filter(({ items }) => items.length > 0);
  const texts = fitAll(parts, limit - sizeOf(opening) - Math.min(RESERVED, limit / 4));
  const omitted = ["section", "diff"].flatMap((noun) => {
    const { length } = parts.filter((part, index) => part.noun === noun && texts[index] === undefined);
    return length > 0 ? formatCount(length, noun) : [];
  });
  const closing = `Left out to fit a comment: ${omitted.join(" and ")}. \`fairlead preview\` shows the whole.`;
  return `${[opening, ...texts.flatMap((text) => text ?? []), ...(omitted.length > 0 ? [closing] : [])].join("\n\n")}\n`;
}
