import { EXIT_ON_SIGNAL } from "./exit-codes.ts";

export interface Interrupts {
  /** Aborted by the first SIGINT or SIGTERM. */
  readonly signal: AbortSignal;
  /** What the shell expects of a process that this signal ended. */
  readonly exitCode: number;
}

interface Host {
  on(name: NodeJS.Signals, listener: () => void): unknown;
  exit(code: number): void;
}

/** A terminal sends Ctrl-C to the whole process group, and npm then forwards its own copy. */
const ECHO_WINDOW_MS = 500;

/** The first signal asks the command to stop. A later one ends the process. */
export function listenForInterrupts(host: Host): Interrupts {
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
