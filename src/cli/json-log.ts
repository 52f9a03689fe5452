import type { LogEntry } from "../index.ts";
import { formatJson } from "./render/line.ts";
import type { Terminal } from "./terminal.ts";

export type LogLevel = LogEntry["level"];

export const LOG_LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];

/** Writes the entries of this level and above to standard error, one a line. */
export function jsonLog(terminal: Terminal, least: LogLevel): (entry: LogEntry) => void {
  return ({ level, message, ...fields }) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)) return;
    terminal.writeError(`${formatJson({ time: new Date().toISOString(), level, message, ...fields }, 0)}\n`);
  };
}
