import { SECOND } from "../../resource/duration.ts";
import { normal, warning } from "../notice.ts";
import { CONTAINER_BACK_OFF, delayAfter } from "../timing.ts";
import { absentPullSecrets, environmentError } from "./config.ts";
import { type Image, parseImage, pullError, SANDBOX_REGISTRY } from "./image.ts";
import { type Effects, type Life, latestRun, podLabel, type Slot, type World } from "./life.ts";
import { courseOf } from "./run.ts";

/** For how long an error shows before the back-off does. A kubelet looks at its containers once a second. */
export const ERROR_SHOWN = SECOND;
/** Between tries that have no back-off: the least that a kubelet waits after a failed sync of a pod. */
const RETRY_PERIOD = 10 * SECOND;

/** One container at one moment, and where to leave effects. */
export interface Turn {
  readonly slot: Slot;
  readonly world: World;
  readonly effects: Effects;
}

/** The kubelet's steps, in its order: check the name, pull, build the configuration, create and start. */
export function tryToStart(before: Life, turn: Turn): Life {
  const { slot, world, effects } = turn;
  const life = { ...before, previous: latestRun(before), backOff: undefined };
  warnOfPullSecrets(turn);

  const image = parseImage(life.image);
  if (typeof image === "string") {
    const name = JSON.stringify(life.image);
    const message = `Failed to apply default image tag ${name}: couldn't parse image name ${name}: ${image}`;
    effects.notices.push(warning("InspectFailed", message), warning("Failed", "Error: InvalidImageName"));
    return refused(life, "InvalidImageName", message, world);
  }
  const withoutImage = ensureImage(life, image, turn);
  if (withoutImage) return withoutImage;

  const error = environmentError(slot.pod, slot.container, world.config) ?? rootError(slot, image);
  if (error) {
    effects.notices.push(warning("Failed", `Error: ${error}`));
    return refused(life, "CreateContainerConfigError", error, world);
  }

  // Counted for the workload, so that a Job's later pod can succeed.
  const { ownerReferences, uid } = slot.pod.metadata;
  const age = timeSinceFirst(`run ${image.reference} ${ownerReferences?.[0]?.uid ?? uid}`, turn);
  const course = courseOf(slot, image, age, world.now);
  const run = { ...course, image: image.reference, number: (life.previous?.number ?? -1) + 1, startedAt: world.now };
  const { name } = slot.container;
  effects.notices.push(
    normal("Created", `Created container: ${name}`),
    run.exit.reason === "StartError"
      ? warning("Failed", `Error: ${run.exit.message}`)
      : normal("Started", `Started container ${name}`),
  );
  return { ...life, state: { is: "running", run, ready: false }, dueAt: world.now };
}

function refused(life: Life, reason: string, message: string, { now, backoffScale }: World): Life {
  return { ...life, state: { is: "waiting", reason, message }, dueAt: now + RETRY_PERIOD * backoffScale };
}

function timeSinceFirst(milestone: string, { world, effects }: Turn): number {
  effects.milestones.push(milestone);
  return world.now - (world.firstTime(milestone) ?? world.now);
}

function warnOfPullSecrets({ slot, world, effects }: Turn): void {
  const absent = absentPullSecrets(slot.pod, world.config);
  if (absent.length === 0) return;
  const message = `Unable to retrieve some image pull secrets (${absent.join(", ")}); attempting to pull the image may not succeed.`;
  effects.notices.push({ ...warning("FailedToRetrieveImagePullSecret", message), fieldPath: "" });
}

/** Undefined once the node has the image, else the life that waits for it. */
function ensureImage(life: Life, image: Image, turn: Turn): Life | undefined {
  const { slot, world, effects } = turn;
  const policy = slot.container.imagePullPolicy;
  const pulled = `pulled ${image.reference}`;
  // Whoever forbids pulling a real image has put it on the nodes.
  const present = world.firstTime(pulled) !== undefined || (policy === "Never" && image.domain !== SANDBOX_REGISTRY);
  if (present && policy !== "Always") {
    effects.notices.push(normal("Pulled", `Container image "${life.image}" already present on machine`));
    return undefined;
  }
  if (policy === "Never") {
    const message = `Container image "${life.image}" is not present with pull policy of Never`;
    effects.notices.push(warning("ErrImageNeverPull", message), warning("Failed", "Error: ErrImageNeverPull"));
    return refused(life, "ErrImageNeverPull", message, world);
  }

  effects.notices.push(normal("Pulling", `Pulling image "${life.image}"`));
  const error = pullError(image, timeSinceFirst(`pull ${image.reference}`, turn));
  if (error) return failedPull(life, error, turn);
  effects.milestones.push(pulled);
  const message = `Successfully pulled image "${life.image}" in 0s (0s including waiting). Image size: 0 bytes.`;
  effects.notices.push(normal("Pulled", message));
  return undefined;
}

function failedPull(life: Life, error: string, { world: { now, backoffScale }, effects }: Turn): Life {
  effects.notices.push(
    warning("Failed", `Failed to pull image "${life.image}": ${error}`),
    warning("Failed", "Error: ErrImagePull"),
  );
  const failedPulls = life.failedPulls + 1;
  const backingOff = `Back-off pulling image "${life.image}"`;
  return {
    ...life,
    failedPulls,
    state: { is: "waiting", reason: "ErrImagePull", message: error },
    dueAt: now + ERROR_SHOWN * backoffScale,
    backOff: {
      until: now + delayAfter(failedPulls, CONTAINER_BACK_OFF) * backoffScale,
      state: { is: "waiting", reason: "ImagePullBackOff", message: `${backingOff}: ErrImagePull: ${error}` },
      notices: [normal("BackOff", backingOff), warning("Failed", "Error: ImagePullBackOff")],
    },
  };
}

function rootError({ pod, container }: Slot, image: Image): string | undefined {
  const { runAsNonRoot, runAsUser } = { ...pod.spec?.securityContext, ...container.securityContext };
  if (!runAsNonRoot) return undefined;
  const where = `(pod: "${podLabel(pod)}", container: ${container.name})`;
  if (runAsUser === 0) return `container's runAsUser breaks non-root policy ${where}`;
  const asRoot = runAsUser === undefined && image.quirk === "root";
  return asRoot ? `container has runAsNonRoot and image will run as root ${where}` : undefined;
}
