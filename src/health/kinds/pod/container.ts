/** The errors that one container shows: in its pull, its configuration or its run. */

import type { Container, ContainerStatus, KubeEvent, Pod } from "../../../core/built-in-types.ts";
import { makeRef } from "../../../core/identity.ts";
import { getIn } from "../../../core/json.ts";
import type { Reference } from "../../../core/references.ts";
import { formatDuration, SECOND } from "../../../core/units.ts";
import { findObject } from "../../../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "../../finding.ts";
import { judgeReferences, toRetryPending } from "../../missing.ts";
import { countEvents, findEvents, findLastEvent, quote } from "../../signals.ts";
import { getContainers, nameAmongOthers, nameContainer, nameContainers, type PodContainer } from "./state.ts";

/** The kubelet's waiting reasons while a pull fails or backs off. */
const PULL_REASONS: readonly string[] = [
  "ErrImagePull",
  "ImagePullBackOff",
  "ImageInspectError",
  "RegistryUnavailable",
  "SignatureValidationFailed",
];

const DENIED = /pull access denied|failed to authorize|unauthorized|access to the resource is denied|\b40[13]\b/i;
const NOT_FOUND = /code = NotFound\b|: not found$|manifest unknown/;
/** The errors that may be the real cause behind a "not found". */
const DOUBTFUL = /Mirrors also failed|failed to do request|pinging container registry|unexpected (HTTP )?status/;
/** The other things of which containerd says "not found": a layer, its own store, and hosts that it was not given. */
const OF_SOMETHING_ELSE = /could not fetch content|content (at|digest) |parent snapshot|no (pull|resolve) hosts/;

/** Maps a registry's answer, as containerd or CRI-O words it, to a reason. */
export function classifyPull(message: string, image: string): keyof typeof HEADLINES {
  const answer = message.replaceAll(image, "").trim();
  if (DENIED.test(answer)) return "ImagePullDenied";
  const isDoubtful = DOUBTFUL.test(answer) || OF_SOMETHING_ELSE.test(answer);
  return NOT_FOUND.test(answer) && !isDoubtful ? "ImageNotFound" : "ImagePullFailed";
}

const HEADLINES = {
  ImageNotFound: "the registry does not have it",
  ImagePullDenied: "the registry refuses access",
  ImagePullFailed: "the pull fails",
} as const;

/** The number of a source's events about one object after which most are dropped, so that counts mean nothing. */
const EVENT_BURST = 25;

/** When the kubelet's back-off has let each try happen at the latest, from the pod's start. */
const TRIES_DONE_BY = [0, 25, 60, 115, 210, 385].map((seconds) => seconds * SECOND);

function findAbsentPullSecrets(pod: Pod, { view }: HealthContext): string[] {
  return (pod.spec?.imagePullSecrets ?? []).flatMap(({ name }) =>
    name && findObject(view, makeRef("Secret", name, pod.metadata.namespace)) === "absent" ? [name] : [],
  );
}

function filterPullEvents(events: readonly KubeEvent[], container: Container, start: string): KubeEvent[] {
  return events.filter(
    ({ message, involvedObject: { fieldPath } }) =>
      message?.includes(`${start} image "${container.image}"`) && (fieldPath?.endsWith(`{${container.name}}`) ?? true),
  );
}

/** Estimates the tries from the pod's age, where no events count them. The number is never too high. */
function estimateTries(pod: Pod, now: number): { failures: number; recheckAt?: number } {
  const started = Date.parse(pod.status?.startTime ?? "") || now;
  const ahead = TRIES_DONE_BY.filter((after) => started + after > now);
  return { failures: TRIES_DONE_BY.length - ahead.length, recheckAt: ahead[0] && started + ahead[0] };
}

function judgePull(pod: Pod, pulling: PodContainer, context: HealthContext): Finding {
  const { spec: container, status } = pulling;
  const image = container.image ?? "";
  const forWhich = nameAmongOthers(pod, "for", [pulling]);
  const events = findEvents(pod, context.view) ?? [];
  const failed = filterPullEvents(events, container, "Failed to pull");
  const counted = failed.length > 0 && countEvents(events.filter(({ type }) => type === "Warning")) < EVENT_BURST;
  // The status goes on showing the last error for as long as a later pull takes.
  const ended = countEvents(failed) + countEvents(filterPullEvents(events, container, "Successfully pulled"));
  const pulls = filterPullEvents(events, container, "Pulling");
  const isLatest = events.findLast((event) => pulls.includes(event) || failed.includes(event)) === pulls.at(-1);
  if (counted && isLatest && countEvents(pulls) > ended) {
    return toFinding("Starting", pod, `is pulling ${image} again${forWhich}`);
  }

  const answer = (counted ? failed.at(-1)?.message : undefined) ?? getPullError(status) ?? failed.at(-1)?.message ?? "";
  const reason = classifyPull(answer, image);
  const absent = findAbsentPullSecrets(pod, context);
  const refusals = countEvents(failed.filter(({ message = "" }) => classifyPull(message, image) === "ImageNotFound"));
  const lackedSecret = absent.length > 0 || findLastEvent(events, "FailedToRetrieveImagePullSecret") !== undefined;
  const { failures, recheckAt } = counted ? { failures: countEvents(failed) } : estimateTries(pod, context.now);
  const why = answer.includes("no match for platform") ? "it is not built for this node's platform" : HEADLINES[reason];
  return toFinding(reason, pod, `cannot pull ${image}${forWhich}: ${why}`, {
    evidence: [
      `${status?.state?.waiting?.reason}${answer && `: ${answer}`}`,
      ...absent.map((name) => `The pull secret ${name} does not exist`),
    ],
    retries: { of: "pull", failures, conclusive: reason === "ImageNotFound" && refusals >= 2 && !lackedSecret },
    recheckAt,
    field: { container: container.name, key: "image", value: image },
    ...(absent[0] && { remedy: `create Secret/${absent[0]}, or correct its name`, field: { value: absent[0] } }),
  });
}

/** The pull's error in a container's status. Before Kubernetes 1.32, a back-off's message does not repeat it. */
function getPullError(status: ContainerStatus | undefined): string | undefined {
  const { reason, message } = status?.state?.waiting ?? {};
  return reason === "ImagePullBackOff" ? /: ErrImagePull: (.*)/s.exec(message ?? "")?.[1] : message;
}

const BREAKS_NON_ROOT = /image will run as root|image has non-numeric user|runAsUser breaks non-root policy/;
/** A missing Secret, ConfigMap or key. A kubelet with no cache passes on the API server's words, in the plural. */
const LACKS_SOMETHING = /(secret|configmap)s? ".*" not found|couldn't find key/;
const STARTING_REASONS = ["", "ContainerCreating", "PodInitializing"];
const NEVER_RAN = ["StartError", "ContainerCannotRun"];
const CRASH_REASONS = ["CrashLoopBackOff", "RunContainerError", "PostStartHookError"];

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
  const lacking = getContainers(pod).filter(({ spec }) => {
    const isOwn = ({ verb, path }: Reference): boolean => verb === "reads" && getIn(pod, ...path.slice(0, 3)) === spec;
    return judgeReferences(pod, context, isOwn)?.length;
  });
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
  const exit = end && {
    reason: `Exit code ${end.exitCode} (${end.reason ?? "no reason"})`,
    message: mayBeLog ? undefined : end.message,
  };
  const details = {
    evidence: [...quote(exit ?? status?.state?.waiting), ...quote(killedByProbe)],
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
  const details = { evidence, field: { container: spec.name, key: "image", value: spec.image } };
  const forWhich = nameAmongOthers(pod, "for", [container]);
  if (reason === "InvalidImageName") {
    return toFinding("InvalidImageName", pod, `has an invalid image name${forWhich}, ${spec.image}`, details);
  }
  if (reason === "ErrImageNeverPull") {
    return toFinding("ImageNotOnNode", pod, `may not pull ${spec.image}, which its node lacks${forWhich}`, details);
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
