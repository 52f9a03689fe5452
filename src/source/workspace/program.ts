/** Runs another program: with no shell, no terminal, and limits on its time and output. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { onAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { describeSizeLimit, MAX_INPUT_BYTES } from "../parse/context.ts";
import type { MemoryGuard } from "./memory.ts";

export type ProgramName = keyof typeof INSTALL;
export type ProgramEnv = Readonly<Record<string, string | undefined>>;

export interface ProgramOptions {
  readonly cwd: string;
  readonly env: ProgramEnv;
  readonly signal: AbortSignal | undefined;
  /** Its standard input. */
  readonly input?: string;
  /** The limit on its output. */
  readonly maxBytes?: number;
  /** A command that is started in its place, and is given the program and its arguments. */
  readonly launcher?: readonly string[];
  readonly memory?: MemoryGuard;
}

export interface ProgramExit {
  readonly ok: boolean;
  /** Its exit status, if it was not ended by a signal. */
  readonly code?: number;
  readonly stdout: string;
  readonly stderr: string;
}

const INSTALL = {
  git: "`apt install git` or `brew install git`",
  gpg: "`apt install gpg` or `brew install gnupg`",
  helm: "`brew install helm` or `conda install -c conda-forge kubernetes-helm`, or see https://helm.sh/docs/intro/install/",
  kustomize:
    "`brew install kustomize` or `conda install -c conda-forge kustomize`. The one inside kubectl is not used, since its version may render differently",
  jsonnet: "`brew install go-jsonnet` or `apt install jsonnet`",
  sops: "`brew install sops` or `conda install -c conda-forge go-sops`",
};

const TIME_LIMIT_MINUTES = 5;
const MAX_STDERR_BYTES = 1024 * 1024;

export function runProgram(
  program: ProgramName,
  args: readonly string[],
  options: ProgramOptions,
): Promise<ProgramExit> {
  const createStartError = (_: string, problem: string) =>
    new FairleadError("input", `This source needs ${program}, which ${problem}. Install it with ${INSTALL[program]}.`);
  return runCommand([program, ...args], { ...options, minutes: TIME_LIMIT_MINUTES, createStartError });
}

export interface CommandOptions extends ProgramOptions {
  /** The limit on its time. Default: only its signal ends it. */
  readonly minutes?: number;
  /** The time that it has to end after SIGTERM, in milliseconds. Default: it is killed at once. */
  readonly grace?: number;
  /** The error for a program that does not start. `problem` reads on from "which". */
  createStartError(program: string, problem: string): FairleadError;
}

/** Runs any program, such as a plugin's. Its name must never come from a repository. */
export function runCommand([program = "", ...args]: readonly string[], options: CommandOptions): Promise<ProgramExit> {
  const { cwd, env, input, signal, maxBytes = MAX_INPUT_BYTES, launcher = [], memory, minutes, grace } = options;
  const [command = program, ...operands] = [...launcher, program, ...args];
  return new Promise<ProgramExit>((resolve, reject) => {
    signal?.throwIfAborted();
    // In a session of its own it has no terminal to prompt on, and what it starts can be ended with it.
    const child = spawn(command, operands, { cwd, env, detached: true });
    // A program may end without reading it all.
    child.stdin.on("error", () => {}).end(input);
    let failure: unknown;
    let killer: NodeJS.Timeout | undefined;
    const kill = () => {
      signalGroup(child.pid, "SIGKILL");
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const stop = (reason: unknown) => {
      failure ??= reason;
      if (!grace) return kill();
      if (!killer) signalGroup(child.pid, "SIGTERM");
      killer ??= setTimeout(kill, grace);
    };
    const refuse = (why: string) => stop(new FairleadError("input", `${program} was stopped: ${why}`));
    const stdout = collectOutput(child.stdout, maxBytes, () => refuse(describeSizeLimit(maxBytes)));
    const stderr = collectOutput(child.stderr, MAX_STDERR_BYTES, () => {});
    const timer = minutes && setTimeout(() => refuse(`it ran for ${minutes} minutes.`), minutes * 60_000);
    const unlink = onAbort(signal, stop);
    const onFull = () => refuse("its container is nearly out of memory, and it took the most.");
    const unwatch = child.pid === undefined ? undefined : memory?.watch(child.pid, onFull);
    child.on("error", (error) => {
      failure ??= explainStartError(program, error, options);
    });
    child.on("close", (code, killedBy) => {
      clearTimeout(timer);
      clearTimeout(killer);
      // What it started may have outlived SIGTERM.
      if (killer) kill();
      unlink();
      unwatch?.();
      if (failure !== undefined) return reject(failure);
      const ending = killedBy ? `\nEnded by ${killedBy}.` : "";
      resolve({ ok: code === 0, code: code ?? undefined, stdout: stdout(), stderr: stderr() + ending });
    });
  });
}

function collectOutput(stream: NodeJS.ReadableStream, limit: number, onOverflow: () => void): () => string {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size > limit) onOverflow();
    else chunks.push(chunk);
  });
  return () => Buffer.concat(chunks).toString();
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has ended by itself.
  }
}

function explainStartError(program: string, { code }: NodeJS.ErrnoException, options: CommandOptions): FairleadError {
  // The system gives the same code as for a missing program.
  if (!existsSync(options.cwd))
    return new FairleadError("failed", `The folder that ${program} was to run in has been removed.`);
  const absence = program.includes("/") ? "is not there" : "is not on the PATH";
  return options.createStartError(program, code === "ENOENT" ? absence : `cannot be started (${code})`);
}

/** A program has refused its input. */
export class ProgramError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

/** The same failure in other words. */
export function rewordError(error: FairleadError, message: string): FairleadError {
  if (message === error.message) return error;
  return error instanceof ProgramError ? new ProgramError(message) : new FairleadError(error.code, message);
}
