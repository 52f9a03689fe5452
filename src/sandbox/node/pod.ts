import { SECOND } from "../../resource/duration.ts";
import type { Pod } from "../../resource/typed.ts";
import { normal, warning } from "../notice.ts";
import { delayAfter, MOUNT_BACK_OFF, NEVER } from "../timing.ts";
import { mountErrors } from "./config.ts";
import { advanceContainer, newLife, stopContainer } from "./container.ts";
import { type Effects, finalExit, hasStarted, type Life, type Slot, type World } from "./life.ts";
import type { Turn } from "./start.ts";

export const DEADLINE_EXCEEDED = {
  reason: "DeadlineExceeded",
  message: "Pod was active on the node longer than the specified deadline",
} as const;

/** All that the node remembers of a pod. */
export interface PodLife {
  readonly startedAt: number;
  readonly mounted: boolean;
  readonly failedMounts: number;
  /** How many init containers have finished, or as sidecars have started. */
  readonly initsPassed: number;
  readonly containers: Readonly<Record<string, Life>>;
  readonly outcome?: "Succeeded" | "Failed" | "DeadlineExceeded";
  /** When something happens next, short of a change to the pod. */
  readonly dueAt: number;
}

export function slotsOf(pod: Pod): Slot[] {
  const { initContainers = [], containers = [] } = pod.spec ?? {};
  return [
    ...initContainers.map(
      (container): Slot => ({ pod, container, role: container.restartPolicy === "Always" ? "sidecar" : "init" }),
    ),
    ...containers.map((container): Slot => ({ pod, container, role: "app" })),
  ];
}

export function lifeOf({ containers }: PodLife, slot: Slot): Life {
  return (Object.hasOwn(containers, slot.container.name) && containers[slot.container.name]) || newLife(slot);
}

export function newPodLife(now: number): PodLife {
  return { startedAt: now, mounted: false, failedMounts: 0, initsPassed: 0, containers: {}, dueAt: now };
}

/** Whether the next step may read Secrets and ConfigMaps. */
export function readsConfig(pod: Pod, life: PodLife, now: number): boolean {
  if (life.outcome || pod.metadata.deletionTimestamp) return false;
  if (!life.mounted) return now >= life.dueAt;
  return activeSlots(pod, life).some((slot) => {
    const { image, state, dueAt } = lifeOf(life, slot);
    return image !== slot.container.image || (state.is !== "running" && now >= dueAt);
  });
}

/** A pod's next state, from its last one and the time. */
export function advancePod(pod: Pod, life: PodLife, world: World): Effects & { readonly life: PodLife } {
  const effects: Effects = { notices: [], milestones: [] };
  const next = life.outcome ? life : advanceLivePod(pod, life, world, effects);
  return { ...effects, life: next };
}

function advanceLivePod(pod: Pod, before: PodLife, world: World, effects: Effects): PodLife {
  const stopAll = (life: PodLife) => ({ ...step(life, slotsOf(pod), stopContainer, world, effects), dueAt: NEVER });
  if (pod.metadata.deletionTimestamp) {
    const stopped = stopAll(before);
    const clean = slotsOf(pod).every((slot) => slot.role !== "app" || exitedCleanly(lifeOf(stopped, slot)));
    return { ...stopped, outcome: clean ? "Succeeded" : "Failed" };
  }
  const deadline = before.startedAt + (pod.spec?.activeDeadlineSeconds ?? NEVER) * SECOND;
  if (world.now >= deadline) {
    effects.notices.push(normal(DEADLINE_EXCEEDED.reason, DEADLINE_EXCEEDED.message));
    return { ...stopAll(before), outcome: "DeadlineExceeded" };
  }
  const mounted = before.mounted || world.now < before.dueAt ? before : tryToMount(pod, before, world, effects);
  if (!mounted.mounted) return { ...mounted, dueAt: Math.min(mounted.dueAt, deadline) };

  // As on a kubelet, the containers are seen to have ended, and then the sidecars, before the phase says so.
  const outcome = outcomeOf(pod, mounted);
  if (outcome) {
    const stopped = stopAll(mounted);
    const hadSidecars = slotsOf(pod).some((slot) => lifeOf(mounted, slot).state.is === "running");
    return hadSidecars ? { ...stopped, dueAt: world.now } : { ...stopped, outcome };
  }
  const life = passInit(pod, step(mounted, activeSlots(pod, mounted), advanceContainer, world, effects));
  if (outcomeOf(pod, life)) return { ...life, dueAt: world.now };
  return { ...life, dueAt: Math.min(deadline, ...activeSlots(pod, life).map((slot) => lifeOf(life, slot).dueAt)) };
}

function tryToMount(pod: Pod, life: PodLife, world: World, effects: Effects): PodLife {
  const errors = mountErrors(pod, world.config);
  if (errors.length === 0) return { ...life, mounted: true };
  effects.notices.push(...errors.map((error) => warning("FailedMount", error)));
  const failedMounts = life.failedMounts + 1;
  return { ...life, failedMounts, dueAt: world.now + delayAfter(failedMounts, MOUNT_BACK_OFF) * world.backoffScale };
}

/** The containers whose turn has come. */
function activeSlots(pod: Pod, life: PodLife): Slot[] {
  const slots = slotsOf(pod);
  return slots[life.initsPassed]?.role === "app" ? slots : slots.slice(0, life.initsPassed + 1);
}

function passInit(pod: Pod, life: PodLife): PodLife {
  const slot = slotsOf(pod)[life.initsPassed];
  if (!slot || slot.role === "app") return life;
  const current = lifeOf(life, slot);
  const passed = slot.role === "sidecar" ? hasStarted(current) : exitedCleanly(current);
  return passed ? { ...life, initsPassed: life.initsPassed + 1 } : life;
}

function exitedCleanly({ state }: Life): boolean {
  return state.is === "terminated" && state.run.exit.exitCode === 0;
}

function outcomeOf(pod: Pod, life: PodLife): PodLife["outcome"] {
  const exitsOf = (role: Slot["role"]) =>
    slotsOf(pod).flatMap((slot) => (slot.role === role ? [finalExit(slot, lifeOf(life, slot))?.exitCode] : []));
  if (exitsOf("init").some(Boolean)) return "Failed";
  const exits = exitsOf("app");
  if (exits.includes(undefined)) return undefined;
  return exits.some(Boolean) ? "Failed" : "Succeeded";
}

/** Moves each of these containers on, and says in their notices which one each is about. */
function step(
  life: PodLife,
  slots: readonly Slot[],
  move: (life: Life, turn: Turn) => Life,
  world: World,
  { notices, milestones }: Effects,
): PodLife {
  const containers = { ...life.containers };
  for (const slot of slots) {
    const effects: Effects = { notices: [], milestones };
    containers[slot.container.name] = move(lifeOf(life, slot), { slot, world, effects });
    const fieldPath = `spec.${slot.role === "app" ? "containers" : "initContainers"}{${slot.container.name}}`;
    notices.push(...effects.notices.map((notice) => ({ fieldPath, ...notice })));
  }
  return { ...life, containers };
}
