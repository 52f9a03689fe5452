import { normal, warning } from "../notice.ts";
import { CONTAINER_BACK_OFF, delayAfter, goDuration, NEVER } from "../timing.ts";
import {
  type Exit,
  finalExit,
  isTask,
  type Life,
  latestRun,
  podLabel,
  type Run,
  restartsAfter,
  type Slot,
} from "./life.ts";
import { COMPLETED } from "./run.ts";
import { ERROR_SHOWN, type Turn, tryToStart } from "./start.ts";

/** A server shuts down cleanly on SIGTERM. A task is cut short. */
const INTERRUPTED: Exit = { exitCode: 143, reason: "Error" };

export function newLife({ pod, container }: Slot): Life {
  const reason = pod.spec?.initContainers?.length ? "PodInitializing" : "ContainerCreating";
  return { image: container.image ?? "", state: { is: "waiting", reason }, failedPulls: 0, exits: 0, dueAt: 0 };
}

/** Makes at most one change that shows, so that every state gets published. */
export function advanceContainer(life: Life, turn: Turn): Life {
  const { slot, world, effects } = turn;
  if (finalExit(slot, life)) return life;
  if (life.image !== (slot.container.image ?? "")) return replace(life, turn);
  if (world.now < life.dueAt) return life;
  if (life.state.is === "running") return keepRunning(life, turn);
  if (life.backOff && world.now < life.backOff.until) {
    effects.notices.push(...life.backOff.notices);
    return { ...life, state: life.backOff.state, previous: latestRun(life), dueAt: life.backOff.until };
  }
  return keepRunning(tryToStart(life, turn), turn);
}

/** Ends a container for good. */
export function stopContainer(life: Life, turn: Turn, why = `Stopping container ${turn.slot.container.name}`): Life {
  const stopped = { ...life, backOff: undefined, dueAt: NEVER };
  if (life.state.is !== "running") {
    return life.state.is === "waiting" && life.previous
      ? { ...stopped, state: { is: "terminated", run: life.previous }, previous: undefined }
      : stopped;
  }
  turn.effects.notices.push(normal("Killing", why));
  const run = { ...life.state.run, endsAt: turn.world.now, exit: isTask(turn.slot) ? INTERRUPTED : COMPLETED };
  return { ...stopped, state: { is: "terminated", run } };
}

/** A new image is tried at once, whatever back-off the old one had earned. */
function replace(life: Life, turn: Turn): Life {
  const { name, image = "" } = turn.slot.container;
  const stopped = stopContainer(life, turn, `Container ${name} definition changed, will be restarted`);
  return keepRunning(tryToStart({ ...stopped, image, failedPulls: 0, exits: 0 }, turn), turn);
}

function keepRunning(life: Life, turn: Turn): Life {
  if (life.state.is !== "running") return life;
  const { run } = life.state;
  const { now } = turn.world;
  const { probeFailure: failure } = run;
  if (now >= run.endsAt) {
    const why = `Container ${turn.slot.container.name} failed ${failure?.probe.toLowerCase()} probe, will be restarted`;
    if (failure) turn.effects.notices.push(normal("Killing", why));
    return afterExit(life, run, turn);
  }
  if (failure) turn.effects.notices.push(warning("Unhealthy", `${failure.probe} probe failed: ${failure.output}`));
  const ready = now >= run.readyAt;
  const dueAt = Math.min(run.endsAt, ready ? NEVER : run.readyAt, now + (failure?.period ?? NEVER));
  return { ...life, state: { is: "running", run, ready }, dueAt };
}

function afterExit(life: Life, run: Run, { slot, world: { now, backoffScale } }: Turn): Life {
  const ended: Life = { ...life, state: { is: "terminated", run }, exits: life.exits + 1, dueAt: NEVER };
  if (!restartsAfter(slot, run.exit)) return ended;

  const { name } = slot.container;
  const pod = podLabel(slot.pod);
  const delay = delayAfter(life.exits, CONTAINER_BACK_OFF);
  const message = `back-off ${goDuration(delay)} restarting failed container=${name} pod=${pod}`;
  const restarting: Life = {
    ...ended,
    dueAt: now + Math.min(delay, ERROR_SHOWN) * backoffScale,
    backOff: {
      until: run.endsAt + delay * backoffScale,
      state: { is: "waiting", reason: "CrashLoopBackOff", message },
      notices: [warning("BackOff", `Back-off restarting failed container ${name} in pod ${pod}`)],
    },
  };
  if (run.exit.reason !== "StartError") return restarting;
  return {
    ...restarting,
    previous: run,
    state: { is: "waiting", reason: "RunContainerError", message: run.exit.message },
  };
}
