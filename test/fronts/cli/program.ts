import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished, vi } from "vitest";

/** `npm test` builds it first. */
export const CLI = resolve(import.meta.dirname, "../../../dist/cli.js");
export const EXAMPLE = resolve(import.meta.dirname, "../../../examples/claim-and-lease");

export interface Launch {
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string;
}

export interface Ended {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<Ended>;
  /** Resolves once either stream has shown this. */
  shows(text: string | RegExp): Promise<void>;
}

/** A folder of these files, removed after the test. */
export function folderWith(files: Readonly<Record<string, string>> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "fl-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** The program inherits only PATH, so it cannot find the developer's cluster or sandbox. */
export function start(command: string, args: readonly string[], { cwd, env, input }: Launch = {}): Running {
  const home = folderWith();
  const child = spawn(command, args, { cwd, env: { PATH: process.env.PATH, HOME: home, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  return {
    child,
    ended: new Promise((resolve, reject) =>
      child.on("error", reject).on("close", (code) => resolve({ code, ...output })),
    ),
    shows: (text) => vi.waitFor(() => expect(output.stdout + output.stderr).toMatch(text), { timeout: 60_000 }),
  };
}

export function startFairlead(args: readonly string[], launch?: Launch): Running {
  return start(process.execPath, [CLI, ...args], launch);
}

export function fairlead(args: readonly string[], launch?: Launch): Promise<Ended> {
  return startFairlead(args, launch).ended;
}
