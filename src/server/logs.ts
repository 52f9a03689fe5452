/** A pod's log as the source of a stream. */
import { getMessage } from "../core/errors.ts";
import type { ApplicationLogLine, ApplicationLogOptions } from "../query/inspect/options.ts";
import type { AppTarget } from "../query/view/model.ts";
import { toTargetKey } from "../query/view/rows.ts";
import type { Viewer } from "../query/view/viewer.ts";
import { type AccessSubject, requirePermission } from "./caller.ts";
import type { StreamSource } from "./stream.ts";

/** What has come since it was last asked. `failure` is what has ended it early. */
export interface LogBatch {
  readonly lines: readonly ApplicationLogLine[];
  readonly note?: string;
  readonly isEnd: boolean;
  readonly failure?: unknown;
}

/** The most lines that wait for a slow reader, and so the most that are read of each container's past. */
export const MAX_LOG_LINES = 20_000;
const MAX_LINE_LENGTH = 16_384;

export function followLog<T>(
  viewer: Viewer,
  subject: AppTarget & AccessSubject,
  options: Omit<ApplicationLogOptions, "name" | "signal" | "onLine">,
  format: (batch: LogBatch) => readonly T[],
): StreamSource<T> {
  return (wake, signal) => {
    viewer.overview.follow(wake, signal);
    let [lines, notes] = [[] as ApplicationLogLine[], new Set<string>()];
    let end: { readonly failure?: unknown } | "told" | undefined;
    const warn = (message: string): void => {
      notes.add(message);
      wake();
    };
    const onLine = (line: ApplicationLogLine): void => {
      if (lines.push({ ...line, text: line.text.slice(0, MAX_LINE_LENGTH) }) > 2 * MAX_LOG_LINES && options.follow) {
        lines = lines.slice(-MAX_LOG_LINES);
        notes.add("Some lines were left out, since they came faster than they were read.");
      }
      wake();
    };
    const finish = (failure?: unknown): void => {
      end = { failure };
      if (failure) notes.add(getMessage(failure));
      wake();
    };
    viewer.streamLogs(subject, { ...options, onLine }, { signal, warn }).then(() => finish(), finish);
    return (principal) => {
      const { result } = viewer.overview;
      const listed = result && "value" in result ? result.value.entries.get(toTargetKey(subject))?.row : undefined;
      requirePermission(principal, "logs", listed ?? subject);
      if (end === "told") return "end";
      if (lines.length + notes.size === 0 && !end) return [];
      const batch = { lines, note: [...notes].join(" ") || undefined, isEnd: end !== undefined, failure: end?.failure };
      [lines, notes] = [[], new Set()];
      if (end) wake();
      end &&= "told";
      return format(batch);
    };
  };
}
