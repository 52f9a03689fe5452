import { type ControllerOptions, type LogEntry, startController } from "../../../index.ts";
import { toConnectOptions } from "../connection.ts";
import { EXIT, toCommandFailure } from "../exit-codes.ts";
import { collectGarbageSooner, type Invocation } from "../invocation.ts";
import { createJsonLog, type LogLevel } from "../terminal.ts";
import { parseDurationFlag } from "../timeout.ts";

export interface ControllerFlags {
  readonly installCrds?: boolean;
  readonly allowLocalRepos?: boolean;
  readonly listen?: string;
  readonly poll?: string;
  readonly logLevel: LogLevel;
}

type Log = (entry: LogEntry) => void;

export async function runController(
  namespaces: readonly string[] | undefined,
  { installCrds, allowLocalRepos, listen, poll, logLevel }: ControllerFlags,
  { globals, terminal, interrupts: { signal } }: Invocation,
): Promise<number> {
  const log = createJsonLog(terminal, logLevel);
  collectGarbageSooner();
  try {
    const pollEvery = parseDurationFlag("--poll", poll);
    const options = { ...toConnectOptions(globals), namespaces, installCrds, allowLocalRepos, listen, pollEvery };
    await Promise.race([waitForCrash(log), runUntil(signal, options, log)]);
    return EXIT.done;
  } catch (error) {
    const { code, message, exitCode } = await toCommandFailure(error);
    log({ level: "error", message, code });
    if (globals.output === "json") terminal.printJson({ error: { code, message } });
    return exitCode;
  }
}

async function runUntil(signal: AbortSignal, options: ControllerOptions, log: Log): Promise<void> {
  const running = await startController({ ...options, signal, onLog: log }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  const stop = (): void => {
    log({ level: "info", message: "The controller is stopping." });
    void running?.stop();
  };
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop);
  await running?.stopped;
  log({ level: "info", message: "The controller has stopped." });
}

/**
 * Logs the process's warnings, and rejects on an uncaught error. Node would print its warnings and an uncaught error as
 * plain text, which a reader of the log may drop.
 */
function waitForCrash(log: Log): Promise<never> {
  process.removeAllListeners("warning").on("warning", ({ message }) => log({ level: "warn", message }));
  return new Promise((_, reject) => process.on("uncaughtException", reject));
}
