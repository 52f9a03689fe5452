/** The process of `fairlead server`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { CountedUser } from "../server.ts";
import { CLI } from "../tools.ts";

export interface PageServer {
  readonly url: string;
  readonly pid: number;
  readonly user: CountedUser;
}

/** Runs `work` with a server on a free port of loopback, and stops it. It fails at once if the server ends. */
export async function runWithPageServer(user: CountedUser, work: (server: PageServer) => Promise<void>): Promise<void> {
  const child = spawn(process.execPath, [CLI, "server", "--listen=127.0.0.1:0", "--allow-local-repos"], {
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, KUBECONFIG: user.kubeconfig },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const { pid } = child;
  if (pid === undefined) throw new Error("The server could not be started.");
  createInterface(child.stderr).on(
    "line",
    (line) => line.includes('"level":"info"') || process.stderr.write(`${line}\n`),
  );
  const exited = once(child, "exit");
  try {
    await Promise.race([
      once(createInterface(child.stdout), "line").then(([url]) => work({ url: String(url), pid, user })),
      exited.then(([code, signal]) => Promise.reject(new Error(`The server ended with ${code ?? signal}.`))),
    ]);
  } finally {
    child.kill();
    await exited;
  }
}
