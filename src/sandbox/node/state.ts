/** What the simulated node knows of a container, and what each run of one will do. */
import type { Container, Pod } from "../../core/built-in-types.ts";
import { SECOND } from "../../core/units.ts";
import type { EventSpec } from "../events.ts";
import { NEVER } from "../simulation.ts";
import type { ConfigLookup } from "./config.ts";
import type { SimulatedImage } from "./image.ts";

/** What the node knows beyond one pod. */
export interface NodeState {
  readonly now: number;
  readonly backoffScale: number;
  readonly config: ConfigLookup;
  /** When a thing first happened in the pod's namespace, if it has. */
  readonly firstTime: (milestone: string) => number | undefined;
}

/** A container with its place in the pod. */
export interface SimulatedContainer {
  readonly pod: Pod;
  readonly container: Container;
  readonly role: "init" | "sidecar" | "app";
}

export interface ContainerExit {
  readonly exitCode: number;
  readonly reason: "Completed" | "Error" | "OOMKilled" | "StartError";
  readonly message?: string;
}

/** One run of a container. Its whole course is fixed when it starts. */
export interface ContainerRun {
  readonly image: string;
  readonly number: number;
  readonly startedAt: number;
  readonly readyAt: number;
  readonly endsAt: number;
  readonly exit: ContainerExit;
  /** A probe that never passes. Any but a readiness probe gets its container killed. */
  readonly probeFailure?: { probe: "Startup" | "Liveness" | "Readiness"; output: string; period: number };
}

type ContainerPhase =
  | { readonly is: "waiting"; readonly reason: string; readonly message?: string }
  | { readonly is: "running"; readonly run: ContainerRun; readonly ready: boolean }
  | { readonly is: "terminated"; readonly run: ContainerRun };

/** All that the node remembers of a container. */
export interface ContainerState {
  /** The image that the counts below are for. */
  readonly image: string;
  readonly state: ContainerPhase;
  /** The run before the present state. */
  readonly previous?: ContainerRun;
  readonly failedPulls: number;
  readonly exits: number;
  /** What to show until a back-off ends. */
  readonly backOff?: { readonly until: number; readonly state: ContainerPhase; readonly events: readonly EventSpec[] };
  /** When something happens next. */
  readonly dueAt: number;
}

/** What a step asks of the edge, besides showing its new state. */
export interface NodeEffects {
  readonly events: EventSpec[];
  /** For `NodeState.firstTime`. */
  readonly milestones: string[];
}

/** Whether a container's work has an end. */
export function isTask({ pod, role }: SimulatedContainer): boolean {
  return role === "init" || (role === "app" && (pod.spec?.restartPolicy ?? "Always") !== "Always");
}

export function restartsAfter(slot: SimulatedContainer, { exitCode }: ContainerExit): boolean {
  return !isTask(slot) || (exitCode !== 0 && slot.pod.spec?.restartPolicy !== "Never");
}

/** How a container ended, if it will not run again. */
export function getFinalExit(slot: SimulatedContainer, { state }: ContainerState): ContainerExit | undefined {
  return state.is === "terminated" && !restartsAfter(slot, state.run.exit) ? state.run.exit : undefined;
}

/** Whether a container runs and has passed its startup probe. */
export function hasStarted({ state }: ContainerState): boolean {
  return state.is === "running" && state.run.probeFailure?.probe !== "Startup";
}

export function getLatestRun({ state, previous }: ContainerState): ContainerRun | undefined {
  return state.is === "waiting" ? previous : state.run;
}

/** A pod's name as the kubelet's messages give it. */
export function formatPod({ metadata }: Pod): string {
  return `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
}

/** How long a task runs: long enough for a watcher to see a task running. */
const TASK_TIME = SECOND / 10;
const BRIEF_TIME = SECOND;

export const COMPLETED: ContainerExit = { exitCode: 0, reason: "Completed" };
const CRASHED: ContainerExit = { exitCode: 1, reason: "Error" };
const OUT_OF_MEMORY: ContainerExit = { exitCode: 137, reason: "OOMKilled" };

type RunScript = Pick<ContainerRun, "readyAt" | "endsAt" | "exit" | "probeFailure">;

/** What a container will do if it starts now, `age` after its workload first ran this image. */
export function scriptRun(slot: SimulatedContainer, image: SimulatedImage, age: number, now: number): RunScript {
  const { fault, lasts } = image;
  const task = isTask(slot);
  const well = { readyAt: now, endsAt: task ? now + TASK_TIME : NEVER, exit: COMPLETED };
  const diesAtOnce = (exit: ContainerExit) => ({ readyAt: NEVER, endsAt: now, exit });
  switch (fault) {
    case "crash":
      return age < lasts ? diesAtOnce(CRASHED) : well;
    case "oom":
      return diesAtOnce(OUT_OF_MEMORY);
    case "noexec":
      return diesAtOnce({ exitCode: 128, reason: "StartError", message: describeStartError(slot.container) });
    case "brief":
      return { readyAt: now, endsAt: now + BRIEF_TIME, exit: CRASHED };
    case "slow":
      return task ? { ...well, endsAt: now + lasts } : { ...well, readyAt: now + lasts };
    case "unready":
      return task ? well : failProbes(slot.container, now);
    default:
      return well;
  }
}

function describeStartError({ command }: Container): string {
  const program = command?.[0] ?? "app";
  const isPath = program.includes("/");
  const cause = isPath ? `stat ${program}: no such file or directory` : "executable file not found in $PATH";
  return `failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: error during container init: exec: "${program}": ${cause}: unknown`;
}

/** The course of a server that answers no probe. A startup probe holds the others back, so it decides. */
function failProbes({ startupProbe, livenessProbe, readinessProbe }: Container, now: number): RunScript {
  const killing = startupProbe ?? livenessProbe;
  const deciding = killing ?? readinessProbe;
  const { initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3 } = deciding ?? {};
  const probe = startupProbe ? "Startup" : livenessProbe ? "Liveness" : "Readiness";
  return {
    readyAt: probe === "Liveness" && !readinessProbe ? now : NEVER,
    endsAt: killing ? now + (initialDelaySeconds + periodSeconds * failureThreshold) * SECOND : NEVER,
    exit: COMPLETED,
    probeFailure: { probe, output: describeFailure(deciding), period: periodSeconds * SECOND },
  };
}

function describeFailure(probe: Container["readinessProbe"]): string {
  if (probe?.tcpSocket) return `dial tcp :${probe.tcpSocket.port}: connect: connection refused`;
  if (probe?.grpc) return 'service unhealthy (responded with "NOT_SERVING")';
  return probe?.exec ? "[simulated] not ready" : "HTTP probe failed with statuscode: 503";
}

/** What a run has printed by now. */
export function getRunOutput(run: ContainerRun, ended: boolean): string[] {
  if (run.exit.reason === "StartError") return [];
  const lines = [`starting ${run.image}; this is a sandbox, and no container runs`];
  if (run.probeFailure) lines.push("not ready: waiting for a dependency that never answers");
  if (ended && run.exit.reason === "Completed") lines.push("done");
  if (ended && run.exit.reason === "Error") lines.push(`fatal: exiting with status ${run.exit.exitCode}`);
  if (ended && run.exit.reason === "OOMKilled") lines.push("allocating more memory");
  return lines.map((line) => `[simulated] ${line}`);
}
