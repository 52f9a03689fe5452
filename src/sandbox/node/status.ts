import { createHash } from "node:crypto";
import type { ContainerStatus, Pod } from "../../resource/typed.ts";
import { timestamp } from "../timing.ts";
import { hasStarted, type Life, latestRun, type Run, type Slot } from "./life.ts";
import { DEADLINE_EXCEEDED, lifeOf, type PodLife, slotsOf } from "./pod.ts";

export const HOST_IP = "127.0.0.1";

export type PodStatus = NonNullable<Pod["status"]>;
type Condition = NonNullable<PodStatus["conditions"]>[number];
type Finding = Pick<Condition, "status" | "reason" | "message">;

const TRUE: Finding = { status: "True" };

/** The kubelet's part of a pod's status. `last` is what it reported before. */
export function statusOf(pod: Pod, life: PodLife, last: PodStatus | undefined, now: number): PodStatus {
  const slots = slotsOf(pod);
  const statusesOf = (some: readonly Slot[]) => some.map((slot) => containerStatus(slot, lifeOf(life, slot)));
  const inits = slots.filter(({ role }) => role !== "app");
  const phase = phaseOf(slots, life);
  const observedGeneration = pod.metadata.generation;
  const conditions = Object.entries(findingsOf(pod, life, phase)).map(([type, finding]): Condition => {
    const before = last?.conditions?.find(
      (condition) => condition.type === type && condition.status === finding.status,
    );
    return { type, ...finding, observedGeneration, lastTransitionTime: before?.lastTransitionTime ?? timestamp(now) };
  });
  return {
    observedGeneration,
    phase,
    ...(life.outcome === "DeadlineExceeded" && DEADLINE_EXCEEDED),
    conditions,
    hostIP: HOST_IP,
    hostIPs: [{ ip: HOST_IP }],
    startTime: timestamp(life.startedAt),
    ...(inits.length > 0 && { initContainerStatuses: statusesOf(inits) }),
    containerStatuses: statusesOf(slots.filter(({ role }) => role === "app")),
  };
}

function phaseOf(slots: readonly Slot[], life: PodLife): string {
  if (life.outcome) return life.outcome === "Succeeded" ? "Succeeded" : "Failed";
  return slots.every((slot) => slot.role !== "app" || latestRun(lifeOf(life, slot))) ? "Running" : "Pending";
}

function isReady({ role }: Slot, { state }: Life): boolean {
  if (role === "init") return state.is === "terminated" && state.run.exit.exitCode === 0;
  return state.is === "running" && state.ready;
}

function findingsOf(pod: Pod, life: PodLife, phase: string): Record<string, Finding> {
  const slots = slotsOf(pod);
  const lacking = (reason: string, adjective: string, some: readonly Slot[]): Finding => {
    const names = some.map(({ container }) => container.name).join(" ");
    return names ? { status: "False", reason, message: `containers with ${adjective} status: [${names}]` } : TRUE;
  };
  const incomplete = slots.slice(life.initsPassed).filter(({ role }) => role !== "app");
  const unready = slots.filter((slot) => slot.role !== "init" && !isReady(slot, lifeOf(life, slot)));
  const containersReady = life.outcome
    ? { status: "False", reason: phase === "Succeeded" ? "PodCompleted" : "PodFailed" }
    : lacking("ContainersNotReady", "unready", unready);
  return {
    PodReadyToStartContainers: { status: life.mounted && !life.outcome ? "True" : "False" },
    Initialized:
      phase === "Succeeded"
        ? { status: "True", reason: "PodCompleted" }
        : lacking("ContainersNotInitialized", "incomplete", incomplete),
    Ready: containersReady.status === "True" ? gatesOf(pod) : containersReady,
    ContainersReady: containersReady,
    PodScheduled: TRUE,
  };
}

function gatesOf({ spec, status }: Pod): Finding {
  const closed = (spec?.readinessGates ?? []).flatMap(({ conditionType: gate }) => {
    const found = status?.conditions?.find(({ type }) => type === gate)?.status;
    if (!found) return [`corresponding condition of pod readiness gate "${gate}" does not exist.`];
    return found === "True" ? [] : [`the status of pod readiness gate "${gate}" is not "True", but ${found}`];
  });
  return closed.length > 0 ? { status: "False", reason: "ReadinessGatesNotReady", message: closed.join(", ") } : TRUE;
}

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

function containerStatus(slot: Slot, life: Life): ContainerStatus {
  const { state, previous } = life;
  const { name } = slot.container;
  const idOf = (run: Run) => `containerd://${sha256(`${slot.pod.metadata.uid}/${name}/${run.number}`)}`;
  const terminated = (run: Run) => ({
    terminated: {
      ...run.exit,
      // containerd has no start time for a process that it could not start.
      startedAt: timestamp(run.exit.reason === "StartError" ? 0 : run.startedAt),
      finishedAt: timestamp(run.endsAt),
      containerID: idOf(run),
    },
  });
  const shown = () => {
    if (state.is === "waiting") return { waiting: { reason: state.reason, message: state.message } };
    return state.is === "running" ? { running: { startedAt: timestamp(state.run.startedAt) } } : terminated(state.run);
  };
  const run = latestRun(life);
  return {
    name,
    state: shown(),
    lastState: previous ? terminated(previous) : {},
    ready: isReady(slot, life),
    started: hasStarted(life),
    restartCount: run?.number ?? 0,
    image: run?.image ?? life.image,
    imageID: run ? `sha256:${sha256(run.image)}` : "",
    ...(run && { containerID: idOf(run) }),
  };
}
