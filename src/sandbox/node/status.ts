import { hash } from "node:crypto";
import type { ContainerStatus, Pod } from "../../core/built-in-types.ts";
import { formatTimestamp } from "../../core/units.ts";
import { DEADLINE_EXCEEDED, getContainerState, getPodContainers, type PodState } from "./pod.ts";
import { type ContainerRun, type ContainerState, getLatestRun, hasStarted, type SimulatedContainer } from "./state.ts";

export const HOST_IP = "127.0.0.1";

export type PodStatus = NonNullable<Pod["status"]>;
type Condition = NonNullable<PodStatus["conditions"]>[number];
type ConditionState = Pick<Condition, "status" | "reason" | "message">;

const TRUE: ConditionState = { status: "True" };

/** The kubelet's part of a pod's status. `last` is what it reported before. */
export function buildPodStatus(pod: Pod, life: PodState, last: PodStatus | undefined, now: number): PodStatus {
  const slots = getPodContainers(pod);
  const buildStatuses = (some: readonly SimulatedContainer[]) =>
    some.map((slot) => buildContainerStatus(slot, getContainerState(life, slot)));
  const inits = slots.filter(({ role }) => role !== "app");
  const phase = getPhase(slots, life);
  const observedGeneration = pod.metadata.generation;
  const conditions = Object.entries(buildConditions(pod, life, phase)).map(([type, state]): Condition => {
    const before = last?.conditions?.find((condition) => condition.type === type && condition.status === state.status);
    const lastTransitionTime = before?.lastTransitionTime ?? formatTimestamp(now);
    return { type, ...state, observedGeneration, lastTransitionTime };
  });
  return {
    observedGeneration,
    phase,
    ...(life.outcome === "DeadlineExceeded" && DEADLINE_EXCEEDED),
    conditions,
    hostIP: HOST_IP,
    hostIPs: [{ ip: HOST_IP }],
    startTime: formatTimestamp(life.startedAt),
    ...(inits.length > 0 && { initContainerStatuses: buildStatuses(inits) }),
    containerStatuses: buildStatuses(slots.filter(({ role }) => role === "app")),
  };
}

function getPhase(slots: readonly SimulatedContainer[], life: PodState): string {
  if (life.outcome) return life.outcome === "Succeeded" ? "Succeeded" : "Failed";
  const isPending = slots.some((slot) => slot.role === "app" && !getLatestRun(getContainerState(life, slot)));
  return isPending ? "Pending" : "Running";
}

function isReady({ role }: SimulatedContainer, { state }: ContainerState): boolean {
  if (role === "init") return state.is === "terminated" && state.run.exit.exitCode === 0;
  return state.is === "running" && state.ready;
}

function buildConditions(pod: Pod, life: PodState, phase: string): Record<string, ConditionState> {
  const slots = getPodContainers(pod);
  const lacking = (reason: string, adjective: string, some: readonly SimulatedContainer[]): ConditionState => {
    const names = some.map(({ container }) => container.name).join(" ");
    return names ? { status: "False", reason, message: `containers with ${adjective} status: [${names}]` } : TRUE;
  };
  const incomplete = slots.slice(life.initsPassed).filter(({ role }) => role !== "app");
  const unready = slots.filter((slot) => slot.role !== "init" && !isReady(slot, getContainerState(life, slot)));
  const containersReady = life.outcome
    ? { status: "False", reason: phase === "Succeeded" ? "PodCompleted" : "PodFailed" }
    : lacking("ContainersNotReady", "unready", unready);
  return {
    PodReadyToStartContainers: { status: life.mounted && !life.outcome ? "True" : "False" },
    Initialized:
      phase === "Succeeded"
        ? { status: "True", reason: "PodCompleted" }
        : lacking("ContainersNotInitialized", "incomplete", incomplete),
    Ready: containersReady.status === "True" ? checkReadinessGates(pod) : containersReady,
    ContainersReady: containersReady,
    PodScheduled: TRUE,
  };
}

function checkReadinessGates({ spec, status }: Pod): ConditionState {
  const closed = (spec?.readinessGates ?? []).flatMap(({ conditionType: gate }) => {
    const found = status?.conditions?.find(({ type }) => type === gate)?.status;
    if (!found) return [`corresponding condition of pod readiness gate "${gate}" does not exist.`];
    return found === "True" ? [] : [`the status of pod readiness gate "${gate}" is not "True", but ${found}`];
  });
  return closed.length > 0 ? { status: "False", reason: "ReadinessGatesNotReady", message: closed.join(", ") } : TRUE;
}

function buildContainerStatus(slot: SimulatedContainer, life: ContainerState): ContainerStatus {
  const { state, previous } = life;
  const { name } = slot.container;
  const toId = (run: ContainerRun) =>
    `containerd://${hash("sha256", `${slot.pod.metadata.uid}/${name}/${run.number}`)}`;
  const terminated = (run: ContainerRun) => ({
    terminated: {
      ...run.exit,
      // containerd has no start time for a process that it could not start.
      startedAt: formatTimestamp(run.exit.reason === "StartError" ? 0 : run.startedAt),
      finishedAt: formatTimestamp(run.endsAt),
      containerID: toId(run),
    },
  });
  const shown = () => {
    if (state.is === "waiting") return { waiting: { reason: state.reason, message: state.message } };
    if (state.is === "terminated") return terminated(state.run);
    return { running: { startedAt: formatTimestamp(state.run.startedAt) } };
  };
  const run = getLatestRun(life);
  return {
    name,
    state: shown(),
    lastState: previous ? terminated(previous) : {},
    ready: isReady(slot, life),
    started: hasStarted(life),
    restartCount: run?.number ?? 0,
    image: run?.image ?? life.image,
    imageID: run ? `sha256:${hash("sha256", run.image)}` : "",
    ...(run && { containerID: toId(run) }),
  };
}
