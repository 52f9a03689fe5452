import type { Pod } from "../../../core/built-in-types.ts";
import { getIn } from "../../../core/json.ts";
import { formatDuration, SECOND } from "../../../core/units.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "../../finding.ts";
import { judgeReferences, toRetryPending } from "../../missing.ts";
import { findEvents, quote } from "../../signals.ts";
import { judgePull, PULL_REASONS } from "./image-pull.ts";
import { getContainers, nameAmongOthers, nameContainer, nameContainers, type PodContainer } from "./state.ts";

const BREAKS_NON_ROOT = /image will run as root|image has non-numeric user|runAsUser breaks non-root policy/;
/** A missing Secret, ConfigMap or key. A kubelet with no cache passes on the API server's words, in the plural. */
const LACKS_SOMETHING = /(secret|configmap)s? ".*" not found|couldn't find key/;
const STARTING_REASONS = ["", "ContainerCreating", "PodInitializing"];
const NEVER_RAN = ["StartError", "ContainerCannotRun"];
const CRASH_REASONS = ["CrashLoopBackOff", "RunContainerError", "PostStartHookError"];

/** What a container's variables lack. Undefined when nothing is missing and some cannot be read. */
function judgeEnvReferences(pod: Pod, { spec }: PodContainer, context: HealthContext): Finding[] | undefined {
  return judgeReferences(
    pod,
    context,
    ({ verb, path }) => verb === "reads" && getIn(pod, ...path.slice(0, 3)) === spec,
  );
}

function judgeConfigError(pod: Pod, container: PodContainer, message: string, context: HealthContext): Finding {
  const evidence = [`CreateContainerConfigError: ${message}`];
  const named = nameContainer(container);
  if (BREAKS_NON_ROOT.test(message)) {
    return toFinding("RunsAsRoot", pod, `may not run ${named}`, { evidence, field: { key: "runAsNonRoot" } });
  }
  if (!LACKS_SOMETHING.test(message)) return toFinding("ContainerError", pod, `cannot start ${named}`, { evidence });
  // The containers whose turn has not come are asked too, so that one run shows all that the pod lacks.
  const missing = judgeReferences(pod, context, ({ verb }) => verb === "reads");
  if (!missing) return toFinding("ObjectMissing", pod, `cannot start ${named}`, { evidence });
  if (missing.length === 0) return toRetryPending(pod, evidence, nameAmongOthers(pod, "of", [container]));
  const lacking = getContainers(pod).filter((each) => judgeEnvReferences(pod, each, context)?.length);
  return deriveFinding(pod, `cannot start ${nameContainers(lacking)}`, missing, { evidence });
}

/** How a container last ended, as a finding with the evidence and the log to read. */
export function judgeExit(pod: Pod, container: PodContainer, context: HealthContext): Finding {
  const { status } = container;
  const { name, terminationMessagePolicy } = container.spec;
  const named = nameContainer(container);
  const end = status?.state?.terminated ?? status?.lastState?.terminated;
  const mayBeLog = terminationMessagePolicy === "FallbackToLogsOnError" && !NEVER_RAN.includes(end?.reason ?? "");
  const killedByProbe = findEvents(pod, context.view)?.findLast(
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
    return toFinding("OutOfMemory", pod, `has ${named} killed for lack of memory`, { ...details, field });
  }
  if (end?.reason === "StartError" || status?.state?.waiting?.reason === "RunContainerError") {
    const field = { container: name, key: "command" };
    return toFinding("CannotStart", pod, `cannot start ${named}`, { ...details, field, log: undefined });
  }
  const message =
    pod.spec?.restartPolicy === "Never"
      ? `has a failed ${container.role}, ${name}`
      : `has ${named} ${end?.exitCode === 0 ? "exiting" : "crashing"} (CrashLoopBackOff)`;
  return toFinding("CrashLoopBackOff", pod, message, { ...details, field: { container: name } });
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
export function judgeContainerError(pod: Pod, container: PodContainer, context: HealthContext): Finding | undefined {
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
    return toFinding("InvalidImageName", pod, `has an invalid image name${forWhich}, ${spec.image}`, {
      evidence,
      field,
    });
  }
  if (reason === "ErrImageNeverPull") {
    return toFinding("ImageNotOnNode", pod, `may not pull ${spec.image}, which its node lacks${forWhich}`, {
      evidence,
      field,
    });
  }
  return toFinding("ContainerError", pod, `cannot start ${nameContainer(container)}`, { evidence });
}

/** When a running container will surely have been up this long. Its start is cut to the second, so one is added. */
export function computeUptimeEnd(duration: number, { status }: PodContainer): number {
  const started = Date.parse(status?.state?.running?.startedAt ?? "");
  return duration > 0 && started ? started + SECOND + duration : 0;
}

const STABLE_AFTER = 10 * SECOND;

export function judgeRecentRestart(pod: Pod, container: PodContainer, context: HealthContext): Finding | undefined {
  const recheckAt = computeUptimeEnd(STABLE_AFTER, container);
  if (!container.status?.restartCount || recheckAt <= context.now) return undefined;
  const message = `restarted ${nameContainer(container)}, which must stay up for ${formatDuration(STABLE_AFTER)}`;
  return toFinding("Restarted", pod, message, { recheckAt, evidence: judgeExit(pod, container, context).evidence });
}
