/** What is shown of a line that a node has sent. */
import { stripVTControlCharacters } from "node:util";
import type { Redact } from "../../../core/redact.ts";
import type { ApplicationLogOptions } from "../options.ts";

export const TIMESTAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/;

export function parseLogLine(line: string, redact: Redact): { time?: string; text: string } {
  const [time] = TIMESTAMP.exec(line) ?? [];
  const text = time ? line.slice(time.length + 1) : line;
  // Colours go first, as one in the middle of a secret value would hide it from the redaction.
  return { time, text: redact(stripVTControlCharacters(text).replace(/\r$/, "")) };
}

export function compileLogFilter({ filter = "", matchCase }: Pick<ApplicationLogOptions, "filter" | "matchCase">) {
  const fold = (text: string): string => (matchCase ? text : text.toLowerCase());
  const isInverse = filter.startsWith("!");
  const wanted = fold(isInverse ? filter.slice(1) : filter);
  return (text: string): boolean => fold(text).includes(wanted) !== isInverse;
}

/** Orders two timestamps. They are finer than a `Date`, and nodes may be in different zones. */
export function compareTimes(one = "", other = ""): number {
  const getFraction = (time: string): number => Number(/\.\d+/.exec(time)?.[0] ?? 0);
  return (Date.parse(one) || 0) - (Date.parse(other) || 0) || getFraction(one) - getFraction(other);
}
