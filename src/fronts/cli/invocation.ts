/** What a running command is given, and what it may ask of its process. */

import type { Command } from "commander";
import { EXIT_ON_SIGNAL } from "./exit-codes.ts";
import type { GlobalFlags } from "./flags/common.ts";
import type { ReportFile } from "./report.ts";
import type { Terminal } from "./terminal.ts";

export interface Interrupts {
  /** The signal that the first SIGINT or SIGTERM aborts. */
  readonly signal: AbortSignal;
  /** The exit code that the shell expects of a process that this signal ended. */
  readonly exitCode: number;
}

interface SignalSource {
  on(name: NodeJS.Signals, listener: () => void): unknown;
  exit(code: number): void;
}

/**
 * How long a second signal counts as a copy of the first. A terminal sends Ctrl-C to the whole process group, and npm
 * then forwards its own copy.
 */
const ECHO_WINDOW_MS = 500;

/** Handles SIGINT and SIGTERM. The first signal asks the command to stop. A later one ends the process. */
export function listenForInterrupts(host: SignalSource): Interrupts {
  const controller = new AbortController();
  const interrupts = { signal: controller.signal, exitCode: EXIT_ON_SIGNAL.SIGINT as number };
  let firstAt = 0;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    host.on(name, () => {
      if (controller.signal.aborted) {
        if (Date.now() - firstAt > ECHO_WINDOW_MS) host.exit(EXIT_ON_SIGNAL[name]);
        return;
      }
      firstAt = Date.now();
      interrupts.exitCode = EXIT_ON_SIGNAL[name];
      controller.abort();
    });
  }
  return interrupts;
}

/**
 * Makes V8 collect garbage sooner. On a machine with memory to spare, V8 lets the heap reach four times what is live
 * before it collects. A short run gains by that, and one that holds thousands of objects only swells.
 */
export function collectGarbageSooner(): void {
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=40");
}

/** What every command is given. */
export interface Invocation {
  readonly globals: GlobalFlags;
  readonly terminal: Terminal;
  readonly interrupts: Interrupts;
  /** The file that `--report` names. */
  readonly report?: ReportFile;
}

/** Runs a command's action, which resolves with the exit code. */
export type RunAction = (action: (invocation: Invocation) => Promise<number>) => Promise<void>;

/**
 * Adds a command to the program. A declaration imports its action only when it runs, and never the engine, so that
 * help and completion start quickly.
 */
export type DeclareCommand = (program: Command, perform: RunAction) => void;
