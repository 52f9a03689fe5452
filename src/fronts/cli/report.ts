/** The Markdown summary that `--report` writes. */

import { writeFileSync } from "node:fs";
import { getMessage } from "../../core/errors.ts";
import { type Client, FairleadError, type PlanOptions } from "../../index.ts";
import { renderDiff } from "./render/diff.ts";
import { BLANK, type Line, paint } from "./render/line.ts";

interface ReportContent {
  readonly headline: Line;
  /** Why the command did not succeed. */
  readonly cause?: readonly Line[];
  /** The whole result, as the terminal shows it. */
  readonly details?: readonly Line[];
  /** The diff, with its summary as the last line. */
  readonly diff?: readonly Line[];
}

/** The most characters in each part. Together they fit in a pull request's comment, which GitHub limits to 65,536. */
const MAX_LENGTH = { cause: 10_000, details: 10_000, diff: 40_000 };

export function escapeMarkdown(line: Line): string {
  return paint({ ...line, depth: 0 }, false).replace(/[\\`*_[\]<>&#@~|!$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** A fenced code block. The fence is longer than any run of backticks inside, so no text can end it. */
export function toFencedBlock(language: string, text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

function toCodeBlock(language: string, lines: readonly Line[], room: number): string {
  const whole = lines.map((line) => paint(line, false)).join("\n");
  const kept =
    whole.length > room ? whole.slice(0, Math.max(whole.lastIndexOf("\n", room), room / 2)).slice(0, room) : whole;
  const rest = kept === whole ? "" : `\n… cut short. The whole has ${lines.length} lines.`;
  return toFencedBlock(language, kept + rest);
}

export function toDetailsBlock(summary: string, body: string, isOpen: boolean): string {
  return `<details${isOpen ? " open" : ""}><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

export function formatReport({ headline, cause = [], details = [], diff = [] }: ReportContent): string {
  const [changes, tally] = [diff.slice(0, -2), diff.at(-1)];
  const blocks = [
    `### ${escapeMarkdown(headline)}`,
    cause.length > 0 && toCodeBlock("text", cause, MAX_LENGTH.cause),
    tally &&
      changes.length > 0 &&
      toDetailsBlock(
        `Diff${details.length > 0 ? " before the sync" : ""}: ${escapeMarkdown(tally)}`,
        toCodeBlock("diff", changes, MAX_LENGTH.diff),
        cause.length === 0,
      ),
    details.length > 0 && toDetailsBlock("Objects", toCodeBlock("text", details, MAX_LENGTH.details), false),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

/** The file of `--report`. It holds a whole report at every moment, so a killed run never leaves an earlier success. */
export class ReportFile {
  readonly #path: string;
  readonly #warn: (message: string) => void;
  #diff: readonly Line[] | undefined;

  /** Throws if the file cannot be written, which is before anything else has been done. */
  constructor(path: string, warn: (message: string) => void) {
    this.#path = path;
    this.#warn = warn;
    const failure = this.#write({ headline: { mark: "warning", text: "Fairlead did not finish" } });
    if (failure) throw new FairleadError("input", failure);
  }

  /** Makes a diff of its own for the report, which hides more, since a report has more readers than a terminal. */
  async fetchDiff(client: Client, options: PlanOptions): Promise<void> {
    this.#diff = await client.diff({ ...options, hidesSensitiveValues: true }).then(
      (differences) => renderDiff(differences, options.namespace ?? client.namespace),
      (error: Error) => [{ text: error.message.split("\n")[0] ?? "" }, BLANK, { text: "it could not be made" }],
    );
  }

  /** Writes the final report. By now the cluster may have changed, so a failure to write is only a warning. */
  conclude(content: Omit<ReportContent, "diff">): void {
    const failure = this.#write({ ...content, diff: this.#diff });
    if (failure) this.#warn(failure);
  }

  #write(content: ReportContent): string | undefined {
    try {
      writeFileSync(this.#path, formatReport(content));
      return undefined;
    } catch (error) {
      return `The report cannot be written: ${getMessage(error)}`;
    }
  }
}
