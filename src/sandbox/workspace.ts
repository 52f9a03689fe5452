/** The sandbox's folders, and child processes that cannot outlive this one. */

import { spawn } from "node:child_process";
import { appendFileSync, closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

/** Fairlead's folder under an XDG one. The specification says to ignore a relative path. */
function resolveXdgFolder(value: string | undefined, fallback: string): string {
  return join(value && isAbsolute(value) ? value : join(homedir(), fallback), "fairlead");
}

export function getCacheFolder(env: NodeJS.ProcessEnv): string {
  return resolveXdgFolder(env.XDG_CACHE_HOME, ".cache");
}

export function getStateFolder(env: NodeJS.ProcessEnv): string {
  if (env.FAIRLEAD_SANDBOX_STATE) return resolve(env.FAIRLEAD_SANDBOX_STATE);
  return resolveXdgFolder(env.XDG_STATE_HOME, ".local/state");
}

/*
 * A process that is killed runs no handler, but the kernel closes its pipes. So each child has a small shell beside it
 * that reads a pipe from us and cleans up when the pipe ends. All are in process groups of their own, out of the reach
 * of a terminal's Ctrl-C.
 */

/** The script that runs a child. `kill 0` signals the shell's own group, so no process ID is kept that could be reused. */
const RUN_SUPERVISED = 'exec 4<&0; (read -r _ <&4; kill -s KILL 0) & exec "$@" </dev/null 4<&-';

/** The script that removes the folder. Every child inherits its pipe, so it waits until none could write there. */
const REMOVE_WHEN_UNUSED = 'read -r _; exec rm -rf -- "$1"';

export interface SupervisedProcess {
  readonly name: string;
  /** Resolves with how it ended, such as `status 1` or `SIGKILL`. */
  readonly ended: Promise<string>;
  /** The last lines that it wrote. */
  output(): string;
  kill(): Promise<void>;
}

export interface SandboxWorkspace {
  readonly path: string;
  run(name: string, command: string, args: readonly string[], env: NodeJS.ProcessEnv): SupervisedProcess;
  log(line: string): void;
  dispose(): Promise<void>;
}

/** Opens a private folder in which to run programs. Neither outlives this process. */
export function openWorkspace(prefix: string): SandboxWorkspace {
  const path = mkdtempSync(prefix);
  const janitor = spawn("/bin/sh", ["-c", REMOVE_WHEN_UNUSED, "fairlead-janitor", path], {
    detached: true,
    cwd: "/",
    stdio: ["pipe", "ignore", "ignore"],
  });
  const swept = new Promise((resolve) => janitor.once("exit", resolve).once("error", resolve));
  const children: SupervisedProcess[] = [];
  let disposed = false;

  function run(name: string, command: string, args: readonly string[], env: NodeJS.ProcessEnv): SupervisedProcess {
    if (disposed) throw new Error(`Cannot start ${name}: the sandbox has stopped`);
    // A file, because a full pipe would block the child whenever this process is busy.
    const logFile = join(path, `${name}.log`);
    const output = openSync(logFile, "w");
    const spawned = spawn("/bin/sh", ["-c", RUN_SUPERVISED, "fairlead-tether", command, ...args], {
      detached: true,
      cwd: path,
      env,
      stdio: ["pipe", output, output, janitor.stdin.destroyed ? "ignore" : janitor.stdin],
    });
    closeSync(output);
    const ended = new Promise<string>((resolve) => {
      spawned.once("exit", (status, signal) => resolve(signal ?? `status ${status}`));
      spawned.once("error", (error) => resolve(error.message));
    });
    const kill = async () => {
      spawned.kill("SIGKILL");
      await ended;
    };
    const child = { name, ended, kill, output: () => readLastLines(logFile) };
    children.push(child);
    return child;
  }

  /** Kills the programs and removes the folder. */
  async function dispose(): Promise<void> {
    disposed = true;
    await Promise.all(children.map((child) => child.kill()));
    janitor.stdin.end();
    await swept;
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Appends a line to the simulation's log, as a best effort: the folder may be on its way out. */
  function log(line: string): void {
    try {
      appendFileSync(join(path, "simulation.log"), `${new Date().toISOString()} ${line}\n`);
    } catch {}
  }

  return { path, run, log, dispose };
}

function readLastLines(file: string): string {
  try {
    return readFileSync(file, "utf8").trimEnd().split("\n").slice(-8).join("\n");
  } catch {
    return "";
  }
}
