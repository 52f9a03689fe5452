import { YAMLException } from "js-yaml";
import { TOO_DEEP, TOO_MANY_MERGES } from "./limits.ts";
import type { Section } from "./split.ts";

/** Why a document cannot be read. The message holds nothing from the file, where any word may be a secret. */
export class DocumentError extends Error {
  readonly line: number;
  readonly overLimit: boolean;

  constructor(line: number, message: string, overLimit = false) {
    super(message);
    this.line = line;
    this.overLimit = overLimit;
  }
}

/** The parser's reasons that quote the file, or that leave the cause unsaid. */
const REWORDED: readonly (readonly [RegExp, string])[] = [
  [/^unidentified alias/, "an alias has no anchor in this document. Put text that starts with * in quotes."],
  [/^cannot resolve a node|^unacceptable node kind/, "a value does not fit its tag"],
  [/\btag\b/i, "a tag is malformed. Put text that starts with ! in quotes."],
  [/^null byte/, "it holds a NUL byte, so it is binary or UTF-16. Save it as UTF-8 text."],
  [/^expected a single document/, "a document starts without ---"],
];

/** What often comes along when a manifest is copied from elsewhere. */
const HINTS: readonly (readonly [RegExp, string])[] = [
  [/\{\{/, "If this is a {{ template }}, render it first."],
  [/^```/m, "Remove the Markdown fence."],
  [/^(?:<{7}|={7}|>{7})/m, "Resolve the merge conflict."],
  [/^[ \t]*\/[/*]/m, "Only # starts a comment."],
  [/\u00a0/, "There is a no-break space here or just above; type a plain one."],
];

/** The parser's own error is left behind, because it carries the text of the file. */
export function explainParseError(error: unknown, section: Section): unknown {
  if (!(error instanceof YAMLException)) return error;
  const { reason } = error;
  const lines = section.text.trimEnd().split(/\r\n?|\n/);
  // An unclosed quote or bracket is noticed only after the last line.
  const index = Math.min(error.mark?.line ?? 0, lines.length - 1);
  const line = section.line + index;
  if (reason.includes("maxDepth (")) return new DocumentError(line, TOO_DEEP, true);
  if (reason.includes("maxTotalMergeKeys (")) return new DocumentError(line, TOO_MANY_MERGES, true);
  const cause = REWORDED.find(([pattern]) => pattern.test(reason))?.[1] ?? reason + hintFor(lines, index);
  return new DocumentError(line, `not valid ${/^\s*\{\s*"/.test(section.text) ? "JSON" : "YAML"}: ${cause}`);
}

/** The parser often stumbles a line or two after the cause. */
function hintFor(lines: readonly string[], index: number): string {
  const nearby = lines.slice(Math.max(index - 2, 0), index + 1).join("\n");
  const hint = HINTS.find(([pattern]) => pattern.test(nearby))?.[1];
  return hint ? `. ${hint}` : "";
}
