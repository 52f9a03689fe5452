/** What a running command is given, and what it may ask of its process. */

import { EXIT_ON_SIGNAL } from "./exit-codes.ts";
import type { GlobalFlags } from "./flags/common.ts";
import type { Line } from "./render/line.ts";
import type { ReportFile } from "./report.ts";
import type { Terminal } from "./terminal.ts";

export interface Interrupts {
  /** The signal that the first SIGINT or SIGTERM aborts. */
  readonly signal: AbortSignal;
  /** The exit code that the shell expects of a process that this signal ended. */
  readonly exitCode: number;
}

/** How long a second signal is a copy of the first: Ctrl-C reaches the whole process group, and npm forwards it too. */
const ECHO_WINDOW_MS = 500;

/** Handles SIGINT and SIGTERM. The first signal asks the command to stop. A later one ends the process. */
export function listenForInterrupts(host: Pick<NodeJS.Process, "on" | "exit">): Interrupts {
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
 * before it collects. A short run gains by that, and one that holds thousands of objects only swells. `percent` is by how
 * much it may grow instead.
 */
export function collectGarbageSooner(percent = 40): void {
  process.getBuiltinModule("node:v8").setFlagsFromString(`--heap-growing-percent=${percent}`);
}

/**
 * Makes V8's top compiler wait far longer before it takes a function. Each object passes through a great deal
 * of code once, and compiling all that takes a quarter of a run's CPU time. The loops that are really hot still get there.
 */
export function optimizeLater(): void {
  const flag = process.versions.node.startsWith("20.")
    ? "--interrupt-budget=2000000"
    : "--invocation-count-for-turbofan=45000";
  process.getBuiltinModule("node:v8").setFlagsFromString(flag);
}

/** What every command is given. */
export interface Invocation {
  readonly globals: GlobalFlags;
  readonly terminal: Terminal;
  readonly interrupts: Interrupts;
  /** Aborts on an interrupt, and carries the limit of `--timeout` to every call that it is given to. */
  readonly signal: AbortSignal;
  /** The file that `--report` names. */
  readonly report?: ReportFile;
  warn(message: string): void;
  /** Prints the result: the document with `-o json`, and else the lines or the exact text that `render` gives. */
  print(document: unknown, render: () => readonly Line[] | string): void;
}

/** What a command does with its operands and then its flags. It resolves with the exit code, or with none for 0. */
type Action = (invocation: Invocation, ...args: never[]) => Promise<number> | Promise<void>;

/** Runs a command, which resolves with the exit code. */
export type RunAction = (action: (invocation: Invocation) => Promise<number>) => Promise<void>;

/** Makes a handler that loads its action only when it runs, so that help and completion never load the engine. */
export type LazyHandler = (load: () => Promise<Action>) => (...args: unknown[]) => Promise<void>;
