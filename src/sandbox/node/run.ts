import { SECOND } from "../../resource/duration.ts";
import type { Container } from "../../resource/typed.ts";
import { NEVER } from "../timing.ts";
import type { Image } from "./image.ts";
import { type Exit, isTask, type Run, type Slot } from "./life.ts";

/** Long enough for a watcher to see a task running. */
const TASK_TIME = SECOND / 10;
const BRIEF_TIME = SECOND;

export const COMPLETED: Exit = { exitCode: 0, reason: "Completed" };
const CRASHED: Exit = { exitCode: 1, reason: "Error" };
const OUT_OF_MEMORY: Exit = { exitCode: 137, reason: "OOMKilled" };

export type Course = Pick<Run, "readyAt" | "endsAt" | "exit" | "probeFailure">;

/** What a container will do if it starts now, `age` after its workload first ran this image. */
export function courseOf(slot: Slot, { quirk, lasts }: Image, age: number, now: number): Course {
  const task = isTask(slot);
  const well = { readyAt: now, endsAt: task ? now + TASK_TIME : NEVER, exit: COMPLETED };
  const diesAtOnce = (exit: Exit) => ({ readyAt: NEVER, endsAt: now, exit });
  switch (quirk) {
    case "crash":
      return age < lasts ? diesAtOnce(CRASHED) : well;
    case "oom":
      return diesAtOnce(OUT_OF_MEMORY);
    case "noexec":
      return diesAtOnce({ exitCode: 128, reason: "StartError", message: startError(slot.container) });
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

function startError({ command }: Container): string {
  const program = command?.[0] ?? "app";
  const cause = program.includes("/")
    ? `stat ${program}: no such file or directory`
    : "executable file not found in $PATH";
  return `failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: error during container init: exec: "${program}": ${cause}: unknown`;
}

/** The course of a server that answers no probe. A startup probe holds the others back, so it decides. */
function failProbes({ startupProbe, livenessProbe, readinessProbe }: Container, now: number): Course {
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
export function outputOf(run: Run, ended: boolean): string[] {
  if (run.exit.reason === "StartError") return [];
  const lines = [`starting ${run.image}; this is a sandbox, and no container runs`];
  if (run.probeFailure) lines.push("not ready: waiting for a dependency that never answers");
  if (ended && run.exit.reason === "Completed") lines.push("done");
  if (ended && run.exit.reason === "Error") lines.push(`fatal: exiting with status ${run.exit.exitCode}`);
  if (ended && run.exit.reason === "OOMKilled") lines.push("allocating more memory");
  return lines.map((line) => `[simulated] ${line}`);
}
