import { formatDuration, SECOND } from "../../resource/duration.ts";
import { at } from "../../resource/json.ts";
import type { Pod } from "../../resource/typed.ts";
import { type Context, type Finding, finding, waiting } from "../finding.ts";
import { missingNeeds, retryPending } from "../missing.ts";
import { eventsOf, quote } from "../signals.ts";
import { containersOf, nameAmongOthers, nameContainer, nameContainers, type PodContainer } from "./containers.ts";
import { judgePull, PULL_REASONS } from "./pull.ts";

const BREAKS_NON_ROOT = /image will run as root|image has non-numeric user|runAsUser breaks non-root policy/;
/** A kubelet that keeps no cache passes on the API server's words, which are in the plural. */
const LACKS_SOMETHING = /(secret|configmap)s? ".*" not found|couldn't find key/;
const STARTING_REASONS = ["", "ContainerCreating", "PodInitializing"];
const NEVER_RAN = ["StartError", "ContainerCannotRun"];
const CRASH_REASONS = ["CrashLoopBackOff", "RunContainerError", "PostStartHookError"];

/** What a container's variables lack. Undefined when nothing is missing and some cannot be read. */
function findLacks(pod: Pod, { spec }: PodContainer, context: Context): Finding[] | undefined {
  return missingNeeds(pod, context, ({ verb, path }) => verb === "reads" && at(pod, ...path.slice(0, 3)) === spec);
}

function judgeConfigError(pod: Pod, container: PodContainer, message: string, context: Context): Finding {
  const evidence = [`CreateContainerConfigError: ${message}`];
  const named = nameContainer(container);
  if (BREAKS_NON_ROOT.test(message)) {
    return finding("RunsAsRoot", pod, `may not run ${named}`, { evidence, field: { key: "runAsNonRoot" } });
  }
  if (!LACKS_SOMETHING.test(message)) return finding("ContainerError", pod, `cannot start ${named}`, { evidence });
  // The containers whose turn has not come are asked too, so that one run shows all that the pod lacks.
  const missing = missingNeeds(pod, context, ({ verb }) => verb === "reads");
  if (!missing) return finding("ObjectMissing", pod, `cannot start ${named}`, { evidence });
  if (missing.length === 0) return retryPending(pod, evidence, nameAmongOthers(pod, "of", [container]));
  const lacking = containersOf(pod).filter((each) => findLacks(pod, each, context)?.length);
  return waiting(pod, `cannot start ${nameContainers(lacking)}`, missing, { evidence });
}

/** How a container last ended, as a finding with the evidence and the log to read. */
export function judgeExit(pod: Pod, container: PodContainer, context: Context): Finding {
  const { status } = container;
  const { name, terminationMessagePolicy } = container.spec;
  const named = nameContainer(container);
  const end = status?.state?.terminated ?? status?.lastState?.terminated;
  const mayBeLog = terminationMessagePolicy === "FallbackToLogsOnError" && !NEVER_RAN.includes(end?.reason ?? "");
  const killedByProbe = eventsOf(pod, context.view)?.findLast(
    ({ reason, message = "", involvedObject }) =>
      reason === "Unhealthy" &&
      /(Liveness|Startup) probe/.test(message) &&
      involvedObject.fieldPath?.endsWith(`{${name}}`),
  );
  const details = {
    evidence: [
      ...(end
        ? quote({
            reason: `Exit code ${end.exitCode} (${end.reason ?? "no reason"})`,
            message: mayBeLog ? undefined : end.message,
          })
        : []),
      ...(end ? [] : quote(status?.state?.waiting)),
      ...quote(killedByProbe),
    ],
    log: {
      namespace: pod.metadata.namespace ?? "",
      pod: pod.metadata.name ?? "",
      container: name,
      previous: status?.state?.running !== undefined,
      ...(mayBeLog && { lastWords: end?.message }),
    },
  };
  if (end?.reason === "OOMKilled") {
    const field = { container: name, key: "memory" };
    return finding("OutOfMemory", pod, `has ${named} killed for lack of memory`, { ...details, field });
  }
  if (end?.reason === "StartError" || status?.state?.waiting?.reason === "RunContainerError") {
    const field = { container: name, key: "command" };
    return finding("CannotStart", pod, `cannot start ${named}`, { ...details, field, log: undefined });
  }
  const message =
    pod.spec?.restartPolicy === "Never"
      ? `has a failed ${container.role}, ${name}`
      : `has ${named} ${end?.exitCode === 0 ? "exiting" : "crashing"} (CrashLoopBackOff)`;
  return finding("CrashLoopBackOff", pod, message, { ...details, field: { container: name } });
}

function hasCrashed({ spec }: Pod, { spec: container, status, role }: PodContainer): boolean {
  if (CRASH_REASONS.includes(status?.state?.waiting?.reason ?? "")) return true;
  const exitCode = status?.state?.terminated?.exitCode;
  if (exitCode === undefined) return false;
  const mustKeepRunning =
    role !== "init container" && (container.restartPolicy ?? spec?.restartPolicy ?? "Always") === "Always";
  return exitCode !== 0 || mustKeepRunning;
}

/** The error that a container shows now, if any. */
export function containerError(pod: Pod, container: PodContainer, context: Context): Finding | undefined {
  const { spec, status } = container;
  if (!status) return undefined;
  if (hasCrashed(pod, container)) {
    // One that is never restarted keeps its pod from ending for as long as another runs, and has no tries to wait for.
    const isRestarted = (spec.restartPolicy ?? pod.spec?.restartPolicy) !== "Never";
    const retries = isRestarted ? ({ of: "start", failures: status.restartCount + 1 } as const) : undefined;
    return { ...judgeExit(pod, container, context), retries };
  }
  const { reason = "", message = "" } = status.state?.waiting ?? {};
  if (STARTING_REASONS.includes(reason)) return undefined;
  if (PULL_REASONS.includes(reason)) return judgePull(pod, container, context);
  if (reason === "CreateContainerConfigError") return judgeConfigError(pod, container, message, context);

  const evidence = quote({ reason, message });
  const field = { container: spec.name, key: "image", value: spec.image };
  const forWhich = nameAmongOthers(pod, "for", [container]);
  if (reason === "InvalidImageName") {
    return finding("InvalidImageName", pod, `has an invalid image name${forWhich}, ${spec.image}`, { evidence, field });
  }
  if (reason === "ErrImageNeverPull") {
    return finding("ImageNotOnNode", pod, `may not pull ${spec.image}, which its node lacks${forWhich}`, {
      evidence,
      field,
    });
  }
  return finding("ContainerError", pod, `cannot start ${nameContainer(container)}`, { evidence });
}

/** When a running container will surely have been up this long. Its start is cut to the second, so one is added. */
export function upFor(duration: number, { status }: PodContainer): number {
  const started = Date.parse(status?.state?.running?.startedAt ?? "");
  return duration > 0 && started ? started + SECOND + duration : 0;
}

const STABLE_AFTER = 10 * SECOND;

export function recentRestart(pod: Pod, container: PodContainer, context: Context): Finding | undefined {
  const recheckAt = upFor(STABLE_AFTER, container);
  if (!container.status?.restartCount || recheckAt <= context.now) return undefined;
  const message = `restarted ${nameContainer(container)}, which must stay up for ${formatDuration(STABLE_AFTER)}`;
  return finding("Restarted", pod, message, { recheckAt, evidence: judgeExit(pod, container, context).evidence });
}
