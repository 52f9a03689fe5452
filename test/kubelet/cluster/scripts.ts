import { SECOND } from "../../../src/core/units.ts";
import type { SimulatedImage } from "../../../src/sandbox/node/image.ts";

/** A container cannot see its restart policy, so an image's name says whether its work has an end. */
const SERVER = /(^|\/)(web|db|agent|gate|proxy|pause)$/;

export const PORT = 8080;

/** Of the containers in a pod, the first to start gets the port, unless the variable PORT gives each its own. */
const LISTEN = `httpd -p \${PORT:-${PORT}} -h /tmp`;
const IDLE = "sleep 365d & wait";
const SERVE = `${LISTEN}; ${IDLE}`;
const BECOME_READY = "echo ok >/tmp/ready";
const CRASH = '{ echo "fatal: exiting with status 1" >&2; exit 1; }';
/** A pod's shared memory outlives each run of its containers. */
const FIRST_START = "$(cat /dev/shm/first 2>/dev/null || date +%s | tee /dev/shm/first)";

function writeBody({ path, fault, lasts }: SimulatedImage): string {
  if (path === "pause") return IDLE;
  const isServer = SERVER.test(path);
  const work = isServer ? `${BECOME_READY}; ${SERVE}` : "echo done";
  const seconds = Math.ceil(lasts / SECOND);
  switch (fault) {
    case "crash":
      return Number.isFinite(seconds)
        ? `first=${FIRST_START}; [ $(date +%s) -ge $((first + ${seconds})) ] || ${CRASH}; ${work}`
        : CRASH;
    case "brief":
      return `${BECOME_READY}; ${LISTEN}; sleep 1; ${CRASH}`;
    case "slow":
      return isServer ? `(sleep ${seconds}; ${BECOME_READY}) & ${SERVE}` : `sleep ${seconds} & wait; ${work}`;
    case "unready":
      return isServer ? SERVE : work;
    default:
      return work;
  }
}

/** The command with which BusyBox really does what the simulated node pretends of this image. */
export function buildCommand(image: SimulatedImage): string[] {
  if (image.fault === "noexec") return ["app"];
  // The first process of a container ignores every signal that it has no handler for.
  const onTerm = SERVER.test(image.path) ? 0 : 143;
  return ["sh", "-c", `trap 'exit ${onTerm}' TERM; ${writeBody(image)}`];
}
