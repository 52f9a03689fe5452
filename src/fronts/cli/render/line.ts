/** Lines of output, and their layout as paragraphs, sections, tables and lists. It must not load the engine. */

import { stripVTControlCharacters, styleText } from "node:util";
import { configure } from "safe-stable-stringify";
import { groupBy } from "../../../core/collections.ts";
import type { App } from "../../../index.ts";

const MARKS = {
  done: ["✓", "green"],
  busy: ["…", "cyan"],
  warning: ["!", "yellow"],
  failed: ["✗", "red"],
  note: ["~", "yellow"],
  idle: ["-", "dim"],
} as const;

export type Mark = keyof typeof MARKS;

/** One line of output. Renderers return no escape sequences, so `paint` can treat all of their text as untrusted. */
export interface Line {
  readonly text: string;
  readonly mark?: Mark;
  /** The indentation, in steps of two spaces. */
  readonly depth?: number;
  readonly style?: "bold" | "dim" | "red" | "green" | "cyan";
}

export const BLANK: Line = { text: "" };

/** Control characters, and those that break a line or reorder the text around them. */
const UNPRINTABLE = /[\p{Control}\p{Bidi_Control}\u2028\u2029]/gu;

export function toPrintable(text: string): string {
  return stripVTControlCharacters(text).replace(/\r$/, "").replace(UNPRINTABLE, " ");
}

export function paint({ text, mark, depth = 0, style }: Line, colour: boolean): string {
  const styled = (format: Parameters<typeof styleText>[0] | undefined, plain: string) =>
    colour && format ? styleText(format, plain, { validateStream: false }) : plain;
  const prefix = mark ? `${styled(MARKS[mark][1], MARKS[mark][0])} ` : "";
  return `${"  ".repeat(depth)}${prefix}${styled(style, toPrintable(text))}`;
}

/** A serializer that, unlike `JSON.stringify`, writes a bigint, which a manifest may hold. */
const stringify = configure({ deterministic: false });

/** Formats JSON that is safe for a terminal. JSON itself escapes only the first 32 control characters. */
export function formatJson(document: unknown, indent = 2): string {
  return (stringify(document, undefined, indent) ?? "null").replace(UNPRINTABLE, (character) =>
    character === "\n" ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Text of several lines, hung from one mark. */
export function renderParagraph(mark: Mark, text: string): Line[] {
  return text.split("\n").map((line, at) => (at === 0 ? { mark, text: line } : { depth: 1, text: line }));
}

/** A line for each text, all with the same mark, depth and style. */
export function toLines(texts: readonly string[], traits?: Omit<Line, "text">): Line[] {
  return texts.map((text) => ({ ...traits, text }));
}

export function renderWarning(message: string): Line[] {
  return renderParagraph("warning", `Warning: ${message}`);
}

export function indentLines(lines: readonly Line[]): Line[] {
  return lines.map((line) => ({ ...line, depth: (line.depth ?? 0) + 1 }));
}

/** A heading over its lines, or nothing if there are none. */
export function renderSection(heading: string, lines: readonly Line[]): Line[] {
  return lines.length === 0 ? [] : [{ text: heading, style: "bold" }, ...indentLines(lines)];
}

/** The blocks that have lines, with a blank line between them. */
export function joinBlocks(blocks: readonly (readonly Line[])[]): Line[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, at) => (at === 0 ? block : [BLANK, ...block]));
}

const GAP = 3;

/** Rows in columns, as kubectl prints them. */
export function renderTable(rows: readonly (readonly string[])[]): Line[] {
  const cells = rows.map((row) => row.map(toPrintable));
  const widths = (cells[0] ?? []).map((_, at) => Math.max(...cells.map((row) => row[at]?.length ?? 0)) + GAP);
  return cells.map((row) => ({
    text: row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("")
      .trimEnd(),
  }));
}

const LIST_WIDTH = 100;

export function formatApp({ namespace, name }: App): string {
  return `${namespace}/${name}`;
}

/** Counts equal words, as in `["2 created", "1 updated"]`. */
export function tally(words: readonly string[]): string[] {
  return [...groupBy(words, (word) => word)].map(([word, all]) => `${all.length} ${word}`);
}

/** The items with commas between them, on as many lines as they need. */
export function wrapList(items: readonly string[]): string[] {
  return wrapWords(items.map((item, at) => (at < items.length - 1 ? `${item},` : item)));
}

/** A text on as many lines as it needs. */
export function wrapText(text: string): string[] {
  return wrapWords(text.split(" "));
}

function wrapWords(words: readonly string[]): string[] {
  const lines: string[] = [];
  for (const text of words) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + text.length < LIST_WIDTH) lines[lines.length - 1] = `${last} ${text}`;
    else lines.push(text);
  }
  return lines;
}

/** Cuts each Git commit in a list of revisions to the 7 characters that Git shows. */
export function shortenCommits(revisions: string): string {
  return revisions.replace(/(?<=^|, )([0-9a-f]{7})[0-9a-f]{33,57}(?=,|$)/g, "$1");
}
