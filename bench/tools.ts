import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { findProgram } from "../test/support/programs.ts";
import type { Input } from "./input.ts";
import type { Server } from "./server.ts";

export const CLI = resolve("dist/cli.js");

/** Node reads this bundle before it runs anything, which measures the machine's set-up and not the program. */
const { NODE_EXTRA_CA_CERTS: _bundle, ...ENVIRONMENT } = process.env;

export interface Sample {
  readonly seconds: number;
  readonly requests?: number;
  /** Peak resident memory. Only Linux tells it. */
  readonly megabytes?: number;
  /** Processor time, with that of child processes. */
  readonly cpuSeconds?: number;
  /** Whatever else the step counts, by name. */
  readonly counts?: Readonly<Record<string, number>>;
  /** Resident memory in MB, at even intervals over `seconds`. */
  readonly memorySeries?: readonly number[];
}

export interface Tool {
  readonly name: string;
  deploy(server: Server, input: Input): Promise<Sample>;
}

export async function peakOf(pid: number | undefined): Promise<Sample["megabytes"]> {
  const peak = /VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, "utf8").catch(() => ""))?.[1];
  return peak ? Number(peak) / 1024 : undefined;
}

/** A whole process, from its start to its exit. With `interruptAfter`, the time is from the SIGINT. */
export async function timed(
  [program = "", ...args]: readonly string[],
  env: object = {},
  {
    interruptAfter,
    code: expected = interruptAfter === undefined ? 0 : 130,
  }: { interruptAfter?: number; code?: number } = {},
): Promise<Sample> {
  let from = performance.now();
  const child = spawn(program, args, { env: { ...ENVIRONMENT, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  let errors = "";
  let megabytes: number | undefined;
  child.stderr.on("data", (chunk) => {
    errors = `${errors}${chunk}`.slice(-2000);
  });
  const look = setInterval(async () => {
    megabytes = (await peakOf(child.pid)) ?? megabytes;
  }, 25);
  const interrupt = (): void => {
    from = performance.now();
    child.kill("SIGINT");
  };
  if (interruptAfter !== undefined) setTimeout(interrupt, interruptAfter);
  const [code] = await once(child, "exit").finally(() => clearInterval(look));
  if (code !== expected) throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${errors}`);
  return { seconds: (performance.now() - from) / 1000, megabytes };
}

async function counted(server: Server, work: () => Promise<Sample>): Promise<Sample> {
  const before = await server.requests();
  return { ...(await work()), requests: (await server.requests()) - before };
}

/** The variables that point a tool at a server. kubectl's cache of discovery starts empty with each one. */
export function toEnvironment({ kubeconfig }: Server): object {
  return { KUBECONFIG: kubeconfig, KUBECACHEDIR: join(dirname(kubeconfig), "cache") };
}

/** Times a command against a server, and counts its requests. */
export function timedOn(server: Server, command: readonly string[], env: object = {}): Promise<Sample> {
  return counted(server, () => timed(command, { ...toEnvironment(server), ...env }));
}

function program(name: string, commandFor: (input: Input, server: Server) => string[]): Tool {
  return { name, deploy: (server, input) => timedOn(server, commandFor(input, server)) };
}

export function syncCommand({ file, namespace }: Input): string[] {
  return [process.execPath, CLI, "sync", file, "--name", "bench", "-n", namespace];
}

export function kubectlCommand({ file }: Input, { binaries }: Server): string[] {
  return [join(binaries, "kubectl"), "apply", "--server-side", "-f", file];
}

export const FAIRLEAD = program("Fairlead", syncCommand);

export const FLOOR: Tool = {
  name: "Floor",
  deploy: (server, { objects }) =>
    counted(server, async () => {
      const from = performance.now();
      await server.floor.applyAll(objects);
      return { seconds: (performance.now() - from) / 1000 };
    }),
};

/** kapp runs only where it is on the PATH. */
export async function peers(): Promise<Tool[]> {
  const helm = await findProgram("helm");
  const hasKapp = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "kapp")));
  return [
    program("kubectl", kubectlCommand),
    program("Helm", ({ chart, namespace }) => [
      helm,
      "upgrade",
      "--install",
      "--wait",
      "bench",
      chart,
      "-n",
      namespace,
    ]),
    ...(hasKapp
      ? [program("kapp", ({ file, namespace }) => ["kapp", "deploy", "-y", "-a", "bench", "-n", namespace, "-f", file])]
      : []),
  ];
}
