import type { LogEntry } from "../../../index.ts";
import { type ServerOptions, startServer } from "../../../server/start.ts";
import { toConnectOptions } from "../connection.ts";
import type { Invocation } from "../invocation.ts";
import { runLogged } from "./controller.ts";

interface ServerFlags extends Omit<ServerOptions, "signal" | "onLog"> {
  readonly logLevel: LogEntry["level"];
}

export function runServer(invocation: Invocation, { logLevel, ...flags }: ServerFlags): Promise<number> {
  const { globals, signal, print } = invocation;
  return runLogged(invocation, logLevel, async (onLog) => {
    const server = await startServer({ ...toConnectOptions(globals), ...flags, signal, onLog }).catch(
      (error: unknown) => {
        if (!signal.aborted) throw error;
      },
    );
    if (server) print({ url: server.url }, () => `${server.url}\n`);
    await server?.stopped;
  });
}
