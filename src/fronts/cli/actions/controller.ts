import { onAbort } from "../../../core/abort.ts";
import { type ControllerOptions, type LogEntry, startController, startRenderServer } from "../../../index.ts";
import { toConnectOptions } from "../connection.ts";
import { EXIT, toCommandFailure } from "../exit-codes.ts";
import { LOG_LEVELS } from "../flags/common.ts";
import { collectGarbageSooner, type Invocation } from "../invocation.ts";
import { formatJson } from "../render/line.ts";
import { parseDurationFlag } from "../timeout.ts";

interface ControllerFlags
  extends Pick<
    ControllerOptions,
    "namespaces" | "installCrds" | "allowLocalRepos" | "listen" | "renderServer" | "pluginSockets"
  > {
  readonly poll?: string;
  readonly logLevel: LogEntry["level"];
}

type Log = (entry: LogEntry) => void;

export async function runController(invocation: Invocation, flags: ControllerFlags): Promise<number> {
  const { poll, logLevel, ...settings } = flags;
  const { globals, signal } = invocation;
  return runLogged(invocation, logLevel, (log) => {
    const options = { ...toConnectOptions(globals), ...settings, pollEvery: parseDurationFlag("--poll", poll) };
    return runUntil(signal, options, log);
  });
}

export async function runRenderServer(invocation: Invocation, folder: string): Promise<number> {
  return runLogged(invocation, "info", async (log) => {
    const server = await startRenderServer({ folder, onWarning: (message) => log({ level: "warn", message }) });
    log({ level: "info", message: "The render server has started." });
    await new Promise((resolve) => onAbort(invocation.signal, resolve));
    await server.stop();
  });
}

/** Runs a server. Its entries of `logLevel` and above go to standard error, as JSON, one a line. */
export async function runLogged(
  { globals, terminal }: Invocation,
  logLevel: LogEntry["level"],
  serve: (log: Log) => Promise<void>,
) {
  const log: Log = ({ level, message, ...fields }) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(logLevel)) return;
    terminal.writeError(`${formatJson({ time: new Date().toISOString(), level, message, ...fields }, 0)}\n`);
  };
  collectGarbageSooner(20);
  try {
    await Promise.race([waitForCrash(log), serve(log)]);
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
  onAbort(signal, () => {
    log({ level: "info", message: "The controller is stopping." });
    void running?.stop();
  });
  await running?.stopped;
  log({ level: "info", message: "The controller has stopped." });
}

/** Logs the process's warnings, and rejects on an uncaught error. A log's reader may drop Node's own plain text. */
function waitForCrash(log: Log): Promise<never> {
  process.removeAllListeners("warning").on("warning", ({ message }) => log({ level: "warn", message }));
  return new Promise((_, reject) => process.on("uncaughtException", reject));
}
