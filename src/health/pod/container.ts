import { formatDuration, SECOND } from "../../resource/duration.ts";
import type { Container, ContainerStatus, Pod } from "../../resource/typed.ts";
import { type Context, type Finding, finding, waiting } from "../finding.ts";
import { missingNeeds, retryPending } from "../missing.ts";
import { eventsOf, quote } from "../signals.ts";
import { judgePull, PULL_REASONS } from "./pull.ts";

export interface PodContainer {
  readonly spec: Container;
  readonly status?: ContainerStatus;
  /** An init container that is no sidecar: it runs to its end before the others start. */
  readonly runsOnce: boolean;
}

export function containersOf({ spec, status }: Pod): PodContainer[] {
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const pair = (container: Container, runsOnce: boolean): PodContainer => ({
    spec: container,
    status: statuses.find(({ name }) => name === container.name),
    runsOnce,
  });
  return [
    ...(spec?.initContainers ?? []).map((container) => pair(container, container.restartPolicy !== "Always")),
    ...(spec?.containers ?? []).map((container) => pair(container, false)),
  ];
}

const BREAKS_NON_ROOT = /image will run as root|image has non-numeric user|runAsUser breaks non-root policy/;
const LACKS_SOMETHING = /(secret|configmap) ".*" not found|couldn't find key/;
const STARTING_REASONS = ["", "ContainerCreating", "PodInitializing"];
const NEVER_RAN = ["StartError", "ContainerCannotRun"];
const CRASH_REASONS = ["CrashLoopBackOff", "RunContainerError", "PostStartHookError"];

function judgeConfigError(pod: Pod, { name }: Container, message: string, context: Context): Finding {
  const evidence = [`CreateContainerConfigError: ${message}`];
  if (BREAKS_NON_ROOT.test(message)) {
    return finding("RunsAsRoot", pod, `may not run container ${name}`, { evidence, field: { key: "runAsNonRoot" } });
  }
  const headline = `cannot start container ${name}`;
  if (!LACKS_SOMETHING.test(message)) return finding("ContainerError", pod, headline, { evidence });
  const missing = missingNeeds(pod, context, ({ verb }) => verb === "reads");
  if (!missing) return finding("ObjectMissing", pod, headline, { evidence });
  return missing.length > 0 ? waiting(pod, headline, missing, { evidence }) : retryPending(pod, evidence);
}

/** How a container last ended, as a finding with the evidence and the log to read. */
export function judgeExit(pod: Pod, { spec, status }: PodContainer, context: Context): Finding {
  const { name, terminationMessagePolicy } = spec;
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
    return finding("OutOfMemory", pod, `has container ${name} killed for lack of memory`, { ...details, field });
  }
  if (end?.reason === "StartError" || status?.state?.waiting?.reason === "RunContainerError") {
    const field = { container: name, key: "command" };
    return finding("CannotStart", pod, `cannot start container ${name}`, { ...details, field, log: undefined });
  }
  const message =
    pod.spec?.restartPolicy === "Never"
      ? `has a failed container, ${name}`
      : `has container ${name} ${end?.exitCode === 0 ? "exiting" : "crashing"} (CrashLoopBackOff)`;
  return finding("CrashLoopBackOff", pod, message, { ...details, field: { container: name } });
}

function hasCrashed({ spec }: Pod, { spec: container, status, runsOnce }: PodContainer): boolean {
  if (CRASH_REASONS.includes(status?.state?.waiting?.reason ?? "")) return true;
  const exitCode = status?.state?.terminated?.exitCode;
  if (exitCode === undefined) return false;
  const mustKeepRunning = !runsOnce && (container.restartPolicy ?? spec?.restartPolicy ?? "Always") === "Always";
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
  if (PULL_REASONS.includes(reason)) return judgePull(pod, spec, status, context);
  if (reason === "CreateContainerConfigError") return judgeConfigError(pod, spec, message, context);

  const evidence = quote({ reason, message });
  const field = { key: "image", value: spec.image };
  if (reason === "InvalidImageName") {
    return finding("InvalidImageName", pod, `has an invalid image name, ${spec.image}`, { evidence, field });
  }
  if (reason === "ErrImageNeverPull") {
    return finding("ImageNotOnNode", pod, `may not pull ${spec.image}, which its node lacks`, { evidence, field });
  }
  return finding("ContainerError", pod, `cannot start container ${spec.name}`, { evidence });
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
  const message = `restarted container ${container.spec.name}, which must stay up for ${formatDuration(STABLE_AFTER)}`;
  return finding("Restarted", pod, message, { recheckAt, evidence: judgeExit(pod, container, context).evidence });
}
