import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import { join } from "node:path";
import { type ErrorCode, FairleadError } from "../resource/errors.ts";
import { stateFolder } from "./folders.ts";

/*
 * A kept sandbox is whatever answers at a socket in the state folder. No process ID is stored, so none can be mistaken
 * for another's. The keeper sends each caller its reports as lines of JSON, and stops when one sends `STOP`.
 */

export const STOP = "stop";

/** Longer paths are silently cut short on some systems. */
const MAX_SOCKET_PATH = 103;

/** The keeper's one argument, as JSON. */
export interface KeeperOrder {
  readonly socket: string;
  readonly binaries?: string;
  readonly admissionWebhooks: boolean;
}

/** What a new keeper tells the process that started it. */
export type Claim = { readonly won: boolean } | { readonly error: string };

export type Report =
  | { readonly type: "progress"; readonly message: string }
  | {
      readonly type: "ready";
      readonly kubeconfig: string;
      readonly server: string;
      readonly admissionWebhooks: boolean;
    }
  | { readonly type: "failed"; readonly code: ErrorCode; readonly message: string };

export function socketPath(): string {
  const path = join(stateFolder(process.env), "sandbox.sock");
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH) return path;
  throw new FairleadError(
    "input",
    `${path} is too long for a socket. Name a shorter folder in FAIRLEAD_SANDBOX_STATE.`,
  );
}

/** Undefined when no keeper listens. */
export async function callKeeper(path: string): Promise<Socket | undefined> {
  const socket = createConnection(path);
  try {
    await once(socket, "connect");
    // A keeper that dies shows as the socket's close.
    return socket.on("error", () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ECONNREFUSED") return undefined;
    throw new FairleadError("failed", `Cannot reach the sandbox's keeper: ${message}`, { cause: error });
  }
}
