import type { Command } from "commander";
import type { GlobalFlags } from "./flags.ts";
import type { Interrupts } from "./interrupts.ts";
import type { Report } from "./report.ts";
import type { Terminal } from "./terminal.ts";

/** What every command is given. */
export interface Invocation {
  readonly globals: GlobalFlags;
  readonly terminal: Terminal;
  readonly interrupts: Interrupts;
  /** With `--report`. */
  readonly report?: Report;
}

/** Runs a command's action, which resolves with the exit code. */
export type Perform = (action: (invocation: Invocation) => Promise<number>) => Promise<void>;

/**
 * Adds a command to the program. A declaration imports its action only when it runs, and never the engine, so that
 * help and completion start quickly.
 */
export type Declaration = (program: Command, perform: Perform) => void;
