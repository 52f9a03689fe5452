// The detached process that holds a sandbox between `sandboxUp` and `sandboxDown`.
import { once } from "node:events";
import { mkdirSync, rmSync, statSync, watch } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { FairleadError, getMessage } from "../core/errors.ts";
import { SECOND } from "../core/units.ts";
import { connectToDaemon, type DaemonClaim, type DaemonOptions, type DaemonReport, STOP } from "./daemon-client.ts";
import { launchSandbox } from "./sandbox.ts";

const FIRST_CALL_LIMIT = 30 * SECOND;

async function listen(server: Server, path: string): Promise<boolean> {
  try {
    await once(server.listen(path), "listening");
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return false;
    throw error;
  }
}

/** Takes the socket, which is also the lock: only one process can listen at it. A killed daemon leaves a dead one. */
async function claimSocket(server: Server, path: string): Promise<boolean> {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (await listen(server, path)) return true;
  const holder = await connectToDaemon(path);
  holder?.destroy();
  if (holder) return false;
  rmSync(path, { force: true });
  return listen(server, path);
}

/**
 * Nobody could stop a daemon whose socket was removed or replaced, so `onLost` is told. The function returned gives the
 * socket up, and leaves a successor's alone.
 */
function guardSocket(server: Server, path: string, onLost: () => void): () => void {
  const inode = () => statSync(path, { throwIfNoEntry: false })?.ino;
  const ours = inode();
  try {
    watch(dirname(path), () => inode() !== ours && onLost()).on("error", onLost);
  } catch {
    // The system's watches can run out, and this is only a safeguard.
  }
  return () => inode() === ours && server.close();
}

async function serveSandbox(server: Server, { socket, binaries, admissionWebhooks }: DaemonOptions): Promise<void> {
  const ending = new AbortController();
  const ended = once(ending.signal, "abort");
  const end = () => ending.abort(new FairleadError("failed", "The sandbox was stopped before it was ready"));
  const release = guardSocket(server, socket, end);
  const callers = new Set<Socket>();
  let latest: DaemonReport | undefined;
  const report = (next: DaemonReport) => {
    latest = next;
    for (const caller of callers) caller.write(`${JSON.stringify(next)}\n`);
  };

  // A start that nobody waits for any more was interrupted, and should leave nothing running.
  const endIfAbandoned = () => callers.size === 0 && latest?.type !== "ready" && end();
  server.on("connection", (caller) => {
    callers.add(caller);
    caller.on("close", () => callers.delete(caller) && setTimeout(endIfAbandoned, SECOND));
    createInterface(caller)
      .on("line", (line) => line === STOP && end())
      .on("error", () => caller.destroy());
    if (latest) caller.write(`${JSON.stringify(latest)}\n`);
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, end);
  setTimeout(endIfAbandoned, FIRST_CALL_LIMIT);

  try {
    // A quick failure must have someone to tell.
    await Promise.race([once(server, "connection"), ended]);
    const onProgress = (message: string) => report({ type: "progress", message });
    const sandbox = await launchSandbox({ binaries, admissionWebhooks, onProgress, signal: ending.signal }, end);
    report({ type: "ready", kubeconfig: sandbox.kubeconfig, server: sandbox.server, admissionWebhooks });
    await ended;
    release();
    await sandbox.stop();
  } catch (error) {
    release();
    const code = error instanceof FairleadError ? error.code : "failed";
    report({ type: "failed", code, message: getMessage(error) });
  }
}

const daemonOptions: DaemonOptions = JSON.parse(process.argv[2] ?? "");
const server = createServer();
const outcome: DaemonClaim = await claimSocket(server, daemonOptions.socket).then(
  (won) => ({ won }),
  (error) => ({ error: getMessage(error) }),
);
const serving = "won" in outcome && outcome.won ? serveSandbox(server, daemonOptions) : undefined;
await new Promise((resolve) => process.send?.(outcome, resolve));
await serving;
// The callers' sockets close with the process, which tells `sandboxDown` that all is gone.
process.exit();
