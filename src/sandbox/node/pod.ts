import { computeDelay } from "../../core/backoff.ts";
import type { Container, Pod } from "../../core/built-in-types.ts";
import { SECOND } from "../../core/units.ts";
import { toNormalEvent, toWarningEvent } from "../events.ts";
import { NEVER } from "../simulation.ts";
import { findMountErrors } from "./config.ts";
import { advanceContainer, type ContainerTick, createContainerState, stopContainer } from "./container.ts";
import {
  type ContainerState,
  getFinalExit,
  hasStarted,
  type NodeEffects,
  type NodeState,
  type SimulatedContainer,
} from "./state.ts";

const MOUNT_BACK_OFF = { first: SECOND / 2, longest: 122 * SECOND };

export const DEADLINE_EXCEEDED = {
  reason: "DeadlineExceeded",
  message: "Pod was active on the node longer than the specified deadline",
} as const;

/** All that the node remembers of a pod. */
export interface PodState {
  readonly startedAt: number;
  readonly mounted: boolean;
  readonly failedMounts: number;
  /** How many init containers have finished, or as sidecars have started. */
  readonly initsPassed: number;
  readonly containers: Readonly<Record<string, ContainerState>>;
  readonly outcome?: "Succeeded" | "Failed" | "DeadlineExceeded";
  /** When something happens next, short of a change to the pod. */
  readonly dueAt: number;
}

export function getPodContainers(pod: Pod): SimulatedContainer[] {
  const { initContainers = [], containers = [] } = pod.spec ?? {};
  const getInitRole = ({ restartPolicy }: Container) => (restartPolicy === "Always" ? "sidecar" : "init");
  return [
    ...initContainers.map((container): SimulatedContainer => ({ pod, container, role: getInitRole(container) })),
    ...containers.map((container): SimulatedContainer => ({ pod, container, role: "app" })),
  ];
}

export function getContainerState({ containers }: PodState, slot: SimulatedContainer): ContainerState {
  const { name } = slot.container;
  return (Object.hasOwn(containers, name) && containers[name]) || createContainerState(slot);
}

export function createPodState(now: number): PodState {
  return { startedAt: now, mounted: false, failedMounts: 0, initsPassed: 0, containers: {}, dueAt: now };
}

/** Whether the next step may read Secrets and ConfigMaps. */
export function needsConfig(pod: Pod, life: PodState, now: number): boolean {
  if (life.outcome || pod.metadata.deletionTimestamp) return false;
  if (!life.mounted) return now >= life.dueAt;
  return getActiveContainers(pod, life).some((slot) => {
    const { image, state, dueAt } = getContainerState(life, slot);
    return image !== slot.container.image || (state.is !== "running" && now >= dueAt);
  });
}

/** A pod's next state, from its last one and the time. */
export function advancePod(pod: Pod, life: PodState, node: NodeState): NodeEffects & { readonly life: PodState } {
  const effects: NodeEffects = { events: [], milestones: [] };
  const next = life.outcome ? life : advanceLivePod(pod, life, node, effects);
  return { ...effects, life: next };
}

function advanceLivePod(pod: Pod, before: PodState, node: NodeState, effects: NodeEffects): PodState {
  const slots = getPodContainers(pod);
  const stopAll = (life: PodState) => ({ ...stepContainers(life, slots, stopContainer, node, effects), dueAt: NEVER });
  if (pod.metadata.deletionTimestamp) {
    const stopped = stopAll(before);
    const clean = slots.every((slot) => slot.role !== "app" || exitedCleanly(getContainerState(stopped, slot)));
    return { ...stopped, outcome: clean ? "Succeeded" : "Failed" };
  }
  const deadline = before.startedAt + (pod.spec?.activeDeadlineSeconds ?? NEVER) * SECOND;
  if (node.now >= deadline) {
    effects.events.push(toNormalEvent(DEADLINE_EXCEEDED.reason, DEADLINE_EXCEEDED.message));
    return { ...stopAll(before), outcome: "DeadlineExceeded" };
  }
  const mounted = before.mounted || node.now < before.dueAt ? before : tryToMount(pod, before, node, effects);
  if (!mounted.mounted) return { ...mounted, dueAt: Math.min(mounted.dueAt, deadline) };

  // As on a kubelet, the containers are seen to have ended, and then the sidecars, before the phase says so.
  const outcome = getOutcome(pod, mounted);
  if (outcome) {
    const stopped = stopAll(mounted);
    const hadSidecars = slots.some((slot) => getContainerState(mounted, slot).state.is === "running");
    return hadSidecars ? { ...stopped, dueAt: node.now } : { ...stopped, outcome };
  }
  const stepped = stepContainers(mounted, getActiveContainers(pod, mounted), advanceContainer, node, effects);
  const life = passInit(pod, stepped);
  if (getOutcome(pod, life)) return { ...life, dueAt: node.now };
  const dueTimes = getActiveContainers(pod, life).map((slot) => getContainerState(life, slot).dueAt);
  return { ...life, dueAt: Math.min(deadline, ...dueTimes) };
}

function tryToMount(pod: Pod, life: PodState, node: NodeState, effects: NodeEffects): PodState {
  const errors = findMountErrors(pod, node.config);
  if (errors.length === 0) return { ...life, mounted: true };
  effects.events.push(...errors.map((error) => toWarningEvent("FailedMount", error)));
  const failedMounts = life.failedMounts + 1;
  return { ...life, failedMounts, dueAt: node.now + computeDelay(failedMounts, MOUNT_BACK_OFF) * node.backoffScale };
}

/** The containers that are due to run. */
function getActiveContainers(pod: Pod, life: PodState): SimulatedContainer[] {
  const slots = getPodContainers(pod);
  return slots[life.initsPassed]?.role === "app" ? slots : slots.slice(0, life.initsPassed + 1);
}

function passInit(pod: Pod, life: PodState): PodState {
  const slot = getPodContainers(pod)[life.initsPassed];
  if (!slot || slot.role === "app") return life;
  const current = getContainerState(life, slot);
  const passed = slot.role === "sidecar" ? hasStarted(current) : exitedCleanly(current);
  return passed ? { ...life, initsPassed: life.initsPassed + 1 } : life;
}

function exitedCleanly({ state }: ContainerState): boolean {
  return state.is === "terminated" && state.run.exit.exitCode === 0;
}

function getOutcome(pod: Pod, life: PodState): PodState["outcome"] {
  const getExits = (role: SimulatedContainer["role"]) =>
    getPodContainers(pod).flatMap((slot) =>
      slot.role === role ? [getFinalExit(slot, getContainerState(life, slot))?.exitCode] : [],
    );
  if (getExits("init").some(Boolean)) return "Failed";
  const exits = getExits("app");
  if (exits.includes(undefined)) return undefined;
  return exits.some(Boolean) ? "Failed" : "Succeeded";
}

/** Moves each of these containers on, and says in their events which one each is about. */
function stepContainers(
  life: PodState,
  slots: readonly SimulatedContainer[],
  move: (life: ContainerState, tick: ContainerTick) => ContainerState,
  node: NodeState,
  { events, milestones }: NodeEffects,
): PodState {
  const containers = { ...life.containers };
  for (const slot of slots) {
    const effects: NodeEffects = { events: [], milestones };
    containers[slot.container.name] = move(getContainerState(life, slot), { slot, node, effects });
    const fieldPath = `spec.${slot.role === "app" ? "containers" : "initContainers"}{${slot.container.name}}`;
    events.push(...effects.events.map((notice) => ({ fieldPath, ...notice })));
  }
  return { ...life, containers };
}
