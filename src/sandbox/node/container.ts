/** A container's state machine, as on a kubelet: pull, start, probe, exit and back off. */

import { computeDelay } from "../../core/backoff.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { toNormalEvent, toWarningEvent } from "../events.ts";
import { NEVER } from "../simulation.ts";
import { findEnvironmentError, findMissingPullSecrets } from "./config.ts";
import { findPullError, parseImage, SANDBOX_REGISTRY, type SimulatedImage } from "./image.ts";
import {
  COMPLETED,
  type ContainerExit,
  type ContainerRun,
  type ContainerState,
  formatPod,
  getFinalExit,
  getLatestRun,
  isTask,
  type NodeEffects,
  type NodeState,
  restartsAfter,
  type SimulatedContainer,
  scriptRun,
} from "./state.ts";

/** The kubelet's back-off for pulls and for restarts. */
const CONTAINER_BACK_OFF = { first: 10 * SECOND, longest: 5 * MINUTE };
/** For how long an error shows before the back-off does. A kubelet looks at its containers once a second. */
const ERROR_SHOWN = SECOND;
/** The pause between tries that have no back-off: the least that a kubelet waits after a failed sync of a pod. */
const RETRY_PERIOD = 10 * SECOND;

/** One container at one moment, and where to leave effects. */
export interface ContainerTick {
  readonly slot: SimulatedContainer;
  readonly node: NodeState;
  readonly effects: NodeEffects;
}

/** The kubelet's steps, in its order: check the name, pull, build the configuration, create and start. */
function tryToStart(before: ContainerState, tick: ContainerTick): ContainerState {
  const { slot, node, effects } = tick;
  const life = { ...before, previous: getLatestRun(before), backOff: undefined };
  warnOfPullSecrets(tick);

  const image = parseImage(life.image);
  if (typeof image === "string") {
    const name = JSON.stringify(life.image);
    const message = `Failed to apply default image tag ${name}: couldn't parse image name ${name}: ${image}`;
    effects.events.push(toWarningEvent("InspectFailed", message));
    return failStart(life, "InvalidImageName", message, tick);
  }
  const withoutImage = ensureImage(life, image, tick);
  if (withoutImage) return withoutImage;

  const error = findEnvironmentError(slot.pod, slot.container, node.config) ?? findRootError(slot, image);
  if (error) return failStart(life, "CreateContainerConfigError", error, tick);

  // Counted for the workload, so that a Job's later pod can succeed.
  const { ownerReferences, uid } = slot.pod.metadata;
  const age = measureSinceFirst(`run ${image.reference} ${ownerReferences?.[0]?.uid ?? uid}`, tick);
  const script = scriptRun(slot, image, age, node.now);
  const run = { ...script, image: image.reference, number: (life.previous?.number ?? -1) + 1, startedAt: node.now };
  const { name } = slot.container;
  effects.events.push(
    toNormalEvent("Created", `Created container: ${name}`),
    run.exit.reason === "StartError"
      ? toWarningEvent("Failed", `Error: ${run.exit.message}`)
      : toNormalEvent("Started", `Started container ${name}`),
  );
  return { ...life, state: { is: "running", run, ready: false }, dueAt: node.now };
}

/** Fails a start that has no back-off. The kubelet's event gives a configuration error in full, and others by name. */
function failStart(life: ContainerState, reason: string, message: string, tick: ContainerTick): ContainerState {
  const { node, effects } = tick;
  effects.events.push(toWarningEvent("Failed", `Error: ${reason === "CreateContainerConfigError" ? message : reason}`));
  return { ...life, state: { is: "waiting", reason, message }, dueAt: node.now + RETRY_PERIOD * node.backoffScale };
}

function measureSinceFirst(milestone: string, { node, effects }: ContainerTick): number {
  effects.milestones.push(milestone);
  return node.now - (node.firstTime(milestone) ?? node.now);
}

function warnOfPullSecrets({ slot, node, effects }: ContainerTick): void {
  const absent = findMissingPullSecrets(slot.pod, node.config);
  if (absent.length === 0) return;
  const message = `Unable to retrieve some image pull secrets (${absent.join(", ")}); attempting to pull the image may not succeed.`;
  effects.events.push({ ...toWarningEvent("FailedToRetrieveImagePullSecret", message), fieldPath: "" });
}

/** Pulls the image. Undefined once the node has it, else the state of waiting for it. */
function ensureImage(life: ContainerState, image: SimulatedImage, tick: ContainerTick): ContainerState | undefined {
  const { slot, node, effects } = tick;
  const policy = slot.container.imagePullPolicy;
  const pulled = `pulled ${image.reference}`;
  // Whoever forbids pulling a real image has put it on the nodes.
  const present = node.firstTime(pulled) !== undefined || (policy === "Never" && image.domain !== SANDBOX_REGISTRY);
  if (present && policy !== "Always") {
    effects.events.push(toNormalEvent("Pulled", `Container image "${life.image}" already present on machine`));
    return undefined;
  }
  if (policy === "Never") {
    const message = `Container image "${life.image}" is not present with pull policy of Never`;
    effects.events.push(toWarningEvent("ErrImageNeverPull", message));
    return failStart(life, "ErrImageNeverPull", message, tick);
  }

  effects.events.push(toNormalEvent("Pulling", `Pulling image "${life.image}"`));
  const error = findPullError(image, measureSinceFirst(`pull ${image.reference}`, tick));
  if (error) return failPull(life, error, tick);
  effects.milestones.push(pulled);
  const message = `Successfully pulled image "${life.image}" in 0s (0s including waiting). Image size: 0 bytes.`;
  effects.events.push(toNormalEvent("Pulled", message));
  return undefined;
}

function failPull(life: ContainerState, error: string, { node, effects }: ContainerTick): ContainerState {
  const { now, backoffScale } = node;
  effects.events.push(
    toWarningEvent("Failed", `Failed to pull image "${life.image}": ${error}`),
    toWarningEvent("Failed", "Error: ErrImagePull"),
  );
  const failedPulls = life.failedPulls + 1;
  const backingOff = `Back-off pulling image "${life.image}"`;
  return {
    ...life,
    failedPulls,
    state: { is: "waiting", reason: "ErrImagePull", message: error },
    dueAt: now + ERROR_SHOWN * backoffScale,
    backOff: {
      until: now + computeDelay(failedPulls, CONTAINER_BACK_OFF) * backoffScale,
      state: { is: "waiting", reason: "ImagePullBackOff", message: `${backingOff}: ErrImagePull: ${error}` },
      events: [toNormalEvent("BackOff", backingOff), toWarningEvent("Failed", "Error: ImagePullBackOff")],
    },
  };
}

function findRootError({ pod, container }: SimulatedContainer, image: SimulatedImage): string | undefined {
  const { runAsNonRoot, runAsUser } = { ...pod.spec?.securityContext, ...container.securityContext };
  if (!runAsNonRoot) return undefined;
  const where = `(pod: "${formatPod(pod)}", container: ${container.name})`;
  if (runAsUser === 0) return `container's runAsUser breaks non-root policy ${where}`;
  const asRoot = runAsUser === undefined && image.fault === "root";
  return asRoot ? `container has runAsNonRoot and image will run as root ${where}` : undefined;
}

/** How a task exits on SIGTERM. A server shuts down cleanly instead. */
const INTERRUPTED: ContainerExit = { exitCode: 143, reason: "Error" };

export function createContainerState({ pod, container }: SimulatedContainer): ContainerState {
  const reason = pod.spec?.initContainers?.length ? "PodInitializing" : "ContainerCreating";
  return { image: container.image ?? "", state: { is: "waiting", reason }, failedPulls: 0, exits: 0, dueAt: 0 };
}

/** A container's next state. It makes at most one change that shows, so that every state gets published. */
export function advanceContainer(life: ContainerState, tick: ContainerTick): ContainerState {
  const { slot, node, effects } = tick;
  if (getFinalExit(slot, life)) return life;
  if (life.image !== (slot.container.image ?? "")) return replaceImage(life, tick);
  if (node.now < life.dueAt) return life;
  if (life.state.is === "running") return keepRunning(life, tick);
  if (life.backOff && node.now < life.backOff.until) {
    effects.events.push(...life.backOff.events);
    return { ...life, state: life.backOff.state, previous: getLatestRun(life), dueAt: life.backOff.until };
  }
  return keepRunning(tryToStart(life, tick), tick);
}

/** Ends a container for good. */
export function stopContainer(life: ContainerState, tick: ContainerTick, why?: string): ContainerState {
  const stopped = { ...life, backOff: undefined, dueAt: NEVER };
  if (life.state.is !== "running") {
    return life.state.is === "waiting" && life.previous
      ? { ...stopped, state: { is: "terminated", run: life.previous }, previous: undefined }
      : stopped;
  }
  tick.effects.events.push(toNormalEvent("Killing", why ?? `Stopping container ${tick.slot.container.name}`));
  const run = { ...life.state.run, endsAt: tick.node.now, exit: isTask(tick.slot) ? INTERRUPTED : COMPLETED };
  return { ...stopped, state: { is: "terminated", run } };
}

/** Restarts a container with a new image, which is tried at once, whatever back-off the old one had earned. */
function replaceImage(life: ContainerState, tick: ContainerTick): ContainerState {
  const { name, image = "" } = tick.slot.container;
  const stopped = stopContainer(life, tick, `Container ${name} definition changed, will be restarted`);
  return keepRunning(tryToStart({ ...stopped, image, failedPulls: 0, exits: 0 }, tick), tick);
}

function keepRunning(life: ContainerState, tick: ContainerTick): ContainerState {
  if (life.state.is !== "running") return life;
  const { run } = life.state;
  const { now } = tick.node;
  const { probeFailure: failure } = run;
  if (now >= run.endsAt) {
    const why = `Container ${tick.slot.container.name} failed ${failure?.probe.toLowerCase()} probe, will be restarted`;
    if (failure) tick.effects.events.push(toNormalEvent("Killing", why));
    return handleExit(life, run, tick);
  }
  if (failure)
    tick.effects.events.push(toWarningEvent("Unhealthy", `${failure.probe} probe failed: ${failure.output}`));
  const ready = now >= run.readyAt;
  const dueAt = Math.min(run.endsAt, ready ? NEVER : run.readyAt, now + (failure?.period ?? NEVER));
  return { ...life, state: { is: "running", run, ready }, dueAt };
}

/** Whole seconds as Go prints them: `10s`, `1m20s`, `5m0s`. */
function formatGoDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / SECOND);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}

function handleExit(life: ContainerState, run: ContainerRun, { slot, node }: ContainerTick): ContainerState {
  const { now, backoffScale } = node;
  const ended: ContainerState = { ...life, state: { is: "terminated", run }, exits: life.exits + 1, dueAt: NEVER };
  if (!restartsAfter(slot, run.exit)) return ended;

  const { name } = slot.container;
  const pod = formatPod(slot.pod);
  const delay = computeDelay(life.exits, CONTAINER_BACK_OFF);
  const message = `back-off ${formatGoDuration(delay)} restarting failed container=${name} pod=${pod}`;
  const restarting: ContainerState = {
    ...ended,
    dueAt: now + Math.min(delay, ERROR_SHOWN) * backoffScale,
    backOff: {
      until: run.endsAt + delay * backoffScale,
      state: { is: "waiting", reason: "CrashLoopBackOff", message },
      events: [toWarningEvent("BackOff", `Back-off restarting failed container ${name} in pod ${pod}`)],
    },
  };
  if (run.exit.reason !== "StartError") return restarting;
  const state = { is: "waiting", reason: "RunContainerError", message: run.exit.message } as const;
  return { ...restarting, previous: run, state };
}
