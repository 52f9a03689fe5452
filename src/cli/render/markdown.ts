import { type Line, paint } from "./line.ts";

/** What a report tells. */
export interface Account {
  readonly headline: Line;
  /** Why it did not succeed. */
  readonly cause?: readonly Line[];
  /** The whole result, as the terminal shows it. */
  readonly details?: readonly Line[];
  /** With its summary as the last line. */
  readonly diff?: readonly Line[];
}

/** In characters. Together they fit in a pull request's comment, which GitHub limits to 65,536. */
const ROOM = { cause: 10_000, details: 10_000, diff: 40_000 };

export function escaped(line: Line): string {
  return paint({ ...line, depth: 0 }, false).replace(/[\\`*_[\]<>&#@~|!$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** The fence is longer than any run of backticks inside, so no text can end it. */
function fenced(language: string, lines: readonly Line[], room: number): string {
  const whole = lines.map((line) => paint(line, false)).join("\n");
  const kept =
    whole.length > room ? whole.slice(0, Math.max(whole.lastIndexOf("\n", room), room / 2)).slice(0, room) : whole;
  const rest = kept === whole ? "" : `\n… cut short. The whole has ${lines.length} lines.`;
  const longest = (kept.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${kept}${rest}\n${fence}`;
}

export function folded(summary: string, body: string, isOpen: boolean): string {
  return `<details${isOpen ? " open" : ""}><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

export function markdownOf({ headline, cause = [], details = [], diff = [] }: Account): string {
  const [changes, tally] = [diff.slice(0, -2), diff.at(-1)];
  const blocks = [
    `### ${escaped(headline)}`,
    cause.length > 0 && fenced("text", cause, ROOM.cause),
    tally &&
      changes.length > 0 &&
      folded(
        `Diff${details.length > 0 ? " before the sync" : ""}: ${escaped(tally)}`,
        fenced("diff", changes, ROOM.diff),
        cause.length === 0,
      ),
    details.length > 0 && folded("Objects", fenced("text", details, ROOM.details), false),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
