import { stripVTControlCharacters, styleText } from "node:util";
import { configure } from "safe-stable-stringify";

const MARKS = {
  done: ["✓", "green"],
  busy: ["…", "cyan"],
  warning: ["!", "yellow"],
  failed: ["✗", "red"],
  note: ["~", "yellow"],
  idle: ["-", "dim"],
} as const;

export type Mark = keyof typeof MARKS;

/** Renderers return lines and never escape sequences, so `paint` can treat all of their text as untrusted. */
export interface Line {
  readonly text: string;
  readonly mark?: Mark;
  /** In steps of two spaces. */
  readonly depth?: number;
  readonly style?: "bold" | "dim" | "red" | "green" | "cyan";
}

export const BLANK: Line = { text: "" };

/** Control characters, and those that break a line or reorder the text around them. */
const UNPRINTABLE = /[\p{Control}\p{Bidi_Control}\u2028\u2029]/gu;

export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/\r$/, "").replace(UNPRINTABLE, " ");
}

export function paint({ text, mark, depth = 0, style }: Line, colour: boolean): string {
  const styled = (format: Parameters<typeof styleText>[0] | undefined, plain: string) =>
    colour && format ? styleText(format, plain, { validateStream: false }) : plain;
  const prefix = mark ? `${styled(MARKS[mark][1], MARKS[mark][0])} ` : "";
  return `${"  ".repeat(depth)}${prefix}${styled(style, printable(text))}`;
}

/** Unlike `JSON.stringify`, it writes a bigint, which a manifest may hold. */
const stringify = configure({ deterministic: false });

/** JSON itself escapes only the first 32 control characters. */
export function formatJson(document: unknown, indent = 2): string {
  return (stringify(document, undefined, indent) ?? "null").replace(UNPRINTABLE, (character) =>
    character === "\n" ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Text of several lines, hung from one mark. */
export function paragraph(mark: Mark, text: string): Line[] {
  return text.split("\n").map((line, at) => (at === 0 ? { mark, text: line } : { depth: 1, text: line }));
}

export function warning(message: string): Line[] {
  return paragraph("warning", `Warning: ${message}`);
}

export function indented(lines: readonly Line[]): Line[] {
  return lines.map((line) => ({ ...line, depth: (line.depth ?? 0) + 1 }));
}

/** A heading over its lines, or nothing if there are none. */
export function section(heading: string, lines: readonly Line[]): Line[] {
  return lines.length === 0 ? [] : [{ text: heading, style: "bold" }, ...indented(lines)];
}

/** The blocks that have lines, with a blank line between them. */
export function spaced(blocks: readonly (readonly Line[])[]): Line[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, at) => (at === 0 ? block : [BLANK, ...block]));
}
