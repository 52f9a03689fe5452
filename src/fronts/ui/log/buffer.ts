/** Keeps the end of a log. */
import type { LogLine, LogUpdate } from "../../../query/view/protocol.ts";

export const MAX_LINES = 2000;
const MAX_LINE_LENGTH = 4000;

export interface NumberedLine extends LogLine {
  /** Its place among all the lines that have come, which stays the same as older ones are dropped. */
  readonly number: number;
}

export interface LogBuffer extends Omit<LogUpdate, "lines"> {
  readonly lines: readonly NumberedLine[];
  /** The time of each pod's last line before this connection. A new connection repeats the lines up to it. */
  readonly seenUntil: ReadonlyMap<string, string>;
}

const toSource = ({ pod, container }: LogLine): string => `${pod}/${container}`;

/** Makes times comparable as text. RFC 3339 allows a fraction of any length, or none. */
const padTime = (time: string): string =>
  time.replace(/(?:\.(\d+))?Z$/, (_, digits = "") => `.${digits.padEnd(9, "0")}Z`);

export function appendToLog(before: LogBuffer | undefined, update: LogUpdate, isFirst: boolean): LogBuffer {
  // A line with no time cannot be told from its repeat, so the repeat takes its place.
  const old = before?.lines.filter(({ time }) => !isFirst || time) ?? [];
  const seenUntil =
    isFirst || !before ? new Map(old.map((line) => [toSource(line), padTime(line.time)])) : before.seenUntil;
  const next = (before?.lines.at(-1)?.number ?? 0) + 1;
  const added = update.lines
    .filter((line) => !seenUntil.has(toSource(line)) || padTime(line.time) > (seenUntil.get(toSource(line)) ?? ""))
    .map((line, index) => ({
      ...line,
      number: next + index,
      text: line.text.length > MAX_LINE_LENGTH ? `${line.text.slice(0, MAX_LINE_LENGTH)}…` : line.text,
    }));
  const note = update.note ?? (isFirst ? undefined : before?.note);
  return { lines: [...old, ...added].slice(-MAX_LINES), seenUntil, note, isEnd: update.isEnd };
}
