// The demo's `fairlead server`, as a process of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { FairleadError } from "../../dist/index.js";

export const CLI = resolve(import.meta.dirname, "../../dist/cli.js");

/** Starts it on a free port of loopback. `stopped` resolves when it ends, for whatever reason. */
export async function startServer(kubeconfig) {
  const args = [CLI, "server", "--kubeconfig", kubeconfig, "--listen=127.0.0.1:0", "--allow-local-repos"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const stopped = once(child, "exit");
  const [url] = await Promise.race([once(createInterface(child.stdout), "line"), stopped.then(() => [])]);
  if (!url) throw new FairleadError("failed", "The server has ended before it could listen.");
  const stop = async () => {
    child.kill();
    await stopped;
  };
  return { url, stopped, stop };
}
