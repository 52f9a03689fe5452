/** A controller's process, and what its log says. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { getText, parseJson } from "../../src/core/json.ts";
import type { CountedUser } from "../server.ts";
import { CLI } from "../tools.ts";

/** How many of a replica's warnings and errors are shown. Dead destinations cause no end of them. */
const MAX_COMPLAINTS = 10;

export interface Replica {
  readonly pid: number;
  readonly user: CountedUser;
  /** When it was spawned, by `performance.now()`. */
  readonly spawnedAt: number;
  /** Resolves once it has started, with its URL if it listens. */
  readonly started: Promise<string | undefined>;
  /** When it first logged a sync as succeeded, by the Application's name. */
  readonly syncedAt: ReadonlyMap<string, number>;
  /** Rejects if it ends unasked, and never resolves. */
  readonly crashed: Promise<never>;
  /** Freezes it, so that the slow count of its requests can be read as of this moment. */
  pause(): void;
  resume(): void;
  stop(): Promise<void>;
}

export interface ReplicaOptions {
  readonly flags?: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

export function startReplica(user: CountedUser, { flags = [], env }: ReplicaOptions = {}): Replica {
  const spawnedAt = performance.now();
  const child = spawn(process.execPath, [CLI, "controller", "--allow-local-repos", ...flags], {
    env: { ...process.env, ...env, NODE_EXTRA_CA_CERTS: undefined, KUBECONFIG: user.kubeconfig },
    stdio: ["ignore", "ignore", "pipe"],
  });
  if (child.pid === undefined) throw new Error("The controller could not be started.");
  const exited = once(child, "exit");
  const syncedAt = new Map<string, number>();
  let complaints = 0;
  const started = new Promise<string | undefined>((resolve) => {
    createInterface(child.stderr).on("line", (line) => {
      if (!line.includes('"level":"info"')) {
        if (complaints++ < MAX_COMPLAINTS) process.stderr.write(`${line}\n`);
      } else if (line.includes(" succeeded.")) {
        const name = getText(parseJson(line), "application")?.split("/").at(-1) ?? "";
        if (!syncedAt.has(name)) syncedAt.set(name, performance.now());
      } else if (line.includes("The controller has started.")) resolve(getText(parseJson(line), "url"));
    });
  });
  let isStopping = false;
  const crashed = new Promise<never>((_, reject) => {
    child.on("exit", (code, signal) => isStopping || reject(new Error(`The controller ended with ${code ?? signal}.`)));
  });
  // A caller need not be listening.
  crashed.catch(() => {});
  const pause = (): void => void child.kill("SIGSTOP");
  const resume = (): void => void child.kill("SIGCONT");
  const stop = async (): Promise<void> => {
    isStopping = true;
    child.kill("SIGTERM");
    resume();
    await exited;
  };
  return { pid: child.pid, user, spawnedAt, started, syncedAt, crashed, pause, resume, stop };
}

/** Runs `work` with some replicas, and stops them. It fails at once if one of them ends. */
export async function runWithReplicas(replicas: readonly Replica[], work: () => Promise<void>): Promise<void> {
  try {
    await Promise.race([work(), ...replicas.map(({ crashed }) => crashed)]);
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop()));
  }
}
