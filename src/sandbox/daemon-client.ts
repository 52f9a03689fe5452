/** Starts, finds and stops the daemon that holds a sandbox between commands. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createConnection, type Socket } from "node:net";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type ErrorCode, FairleadError } from "../core/errors.ts";
import type { KeptSandbox, Sandbox, SandboxUpOptions } from "./sandbox.ts";
import { getStateFolder } from "./workspace.ts";

/*
 * A kept sandbox is whatever answers at a socket in the state folder. No process ID is stored, so none can be mistaken
 * for another's. The daemon sends each caller its reports as lines of JSON, and stops when one sends `STOP`.
 */

export const STOP = "stop";

/** The longest path of a socket. Longer ones are silently cut short on some systems. */
const MAX_SOCKET_PATH = 103;

/** The daemon's one argument, as JSON. */
export interface DaemonOptions {
  readonly socket: string;
  readonly binaries?: string;
  readonly admissionWebhooks: boolean;
}

/** What a new daemon tells the process that started it. */
export type DaemonClaim = { readonly won: boolean } | { readonly error: string };

type ReadyReport = Pick<Sandbox, "kubeconfig" | "server"> & { type: "ready"; admissionWebhooks: boolean };

export type DaemonReport =
  | { readonly type: "progress"; readonly message: string }
  | ReadyReport
  | { readonly type: "failed"; readonly code: ErrorCode; readonly message: string };

function getSocketPath(): string {
  const path = join(getStateFolder(process.env), "sandbox.sock");
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH) return path;
  const advice = "Name a shorter folder in FAIRLEAD_SANDBOX_STATE.";
  throw new FairleadError("input", `${path} is too long for a socket. ${advice}`);
}

/** @internal Connects to the daemon. Undefined when none listens. */
export async function connectToDaemon(path: string): Promise<Socket | undefined> {
  const socket = createConnection(path);
  try {
    await once(socket, "connect");
    // A daemon that dies shows as the socket's close.
    return socket.on("error", () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ECONNREFUSED") return undefined;
    throw new FairleadError("failed", `Cannot reach the sandbox's keeper: ${message}`, { cause: error });
  }
}

/** Starts a sandbox that outlives this process, or finds the one that this user already has. */
export async function sandboxUp(options: SandboxUpOptions = {}): Promise<KeptSandbox> {
  const socket = getSocketPath();
  let daemon = await connectToDaemon(socket);
  let alreadyRunning = true;
  if (!daemon) {
    const named = options.binaries || process.env.FAIRLEAD_SANDBOX_BIN;
    const binaries = named && resolve(named);
    alreadyRunning = !(await startDaemon({ socket, binaries, admissionWebhooks: options.admissionWebhooks ?? false }));
    daemon = await connectToDaemon(socket);
  }
  const { kubeconfig, server, admissionWebhooks } = await waitUntilReady(daemon, options.onProgress);
  if (admissionWebhooks !== (options.admissionWebhooks ?? admissionWebhooks)) {
    const message = `A sandbox is running with admission webhooks ${admissionWebhooks ? "on" : "off"}. Take it down first.`;
    throw new FairleadError("input", message);
  }
  return { kubeconfig, server, alreadyRunning };
}

/** Stops the sandbox of `sandboxUp`, and resolves once it is gone. False if there was none. */
export async function sandboxDown(): Promise<boolean> {
  const socket = getSocketPath();
  const daemon = await connectToDaemon(socket);
  if (!daemon) {
    await rm(socket, { force: true });
    return false;
  }
  await new Promise((resolve) => daemon.once("close", resolve).resume().write(`${STOP}\n`));
  return true;
}

/** Starts a daemon. False if another got there first. */
async function startDaemon(options: DaemonOptions): Promise<boolean> {
  // The build puts every bundle in one folder.
  const script = fileURLToPath(new URL("./sandbox-keeper.js", import.meta.url));
  const daemon = spawn(process.execPath, [script, JSON.stringify(options)], {
    detached: true,
    cwd: "/",
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const claim = await new Promise<DaemonClaim>((resolve) => {
    daemon.once("message", (message) => resolve(message as DaemonClaim));
    daemon.once("error", (error) => resolve({ error: error.message }));
    daemon.once("disconnect", () => resolve({ error: `${script} ended at once` }));
  });
  if (daemon.connected) daemon.disconnect();
  daemon.unref();
  if ("error" in claim) throw new FairleadError("failed", `Cannot start the sandbox's keeper: ${claim.error}`);
  return claim.won;
}

function waitUntilReady(daemon: Socket | undefined, onProgress?: (message: string) => void): Promise<ReadyReport> {
  return new Promise<ReadyReport>((resolve, reject) => {
    const lost = () => reject(new FairleadError("failed", "The sandbox's keeper ended before the sandbox was ready"));
    if (!daemon) return lost();
    const lines = createInterface(daemon).on("close", lost).on("error", lost);
    lines.on("line", (line) => {
      const report: DaemonReport = JSON.parse(line);
      if (report.type === "progress") onProgress?.(report.message);
      else if (report.type === "ready") resolve(report);
      else reject(new FairleadError(report.code, report.message));
    });
  }).finally(() => daemon?.destroy());
}
