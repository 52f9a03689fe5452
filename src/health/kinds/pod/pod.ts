/** The health rule for a pod, from its scheduling to its end. */

import type { Claim, Container, Pod } from "../../../core/built-in-types.ts";
import { makeRef } from "../../../core/identity.ts";
import { CLAIM } from "../../../core/kinds.ts";
import type { Reference } from "../../../core/references.ts";
import { findObject } from "../../../core/view.ts";
import {
  deriveFinding,
  type Finding,
  findEarliest,
  type HealthContext,
  sortWorstFirst,
  toFinding,
} from "../../finding.ts";
import { expandRehearsalCauses, judgeMissingObject, judgeReferences, toRetryPending } from "../../missing.ts";
import { findCondition, findEvents, findLastEvent, quote } from "../../signals.ts";
import { judgeTerminating } from "../../terminating.ts";
import { getClaimNames, judgeClaim } from "../volume.ts";
import { computeUptimeEnd, judgeContainerError, judgeExit, judgeRecentRestart } from "./container.ts";
import { judgeOnNode } from "./node.ts";
import { getContainers, nameAmongOthers, nameContainer, type PodContainer } from "./state.ts";

const LACKS_SOMETHING = /(secret|configmap)s? ".*" not found|references non-existent (secret|config) key/;
const MOUNT_FAILURES = ["FailedMount", "FailedMapVolume"];
const SANDBOX_FAILURES = ["FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady"];
const PAST_SETUP = ["Pulling", "Pulled", "Created", "Started"];

/** Whether a volume is only attached elsewhere, with no pod left there that will go on using it. That takes minutes. */
function isHandover({ metadata }: Pod, message: string, { view }: HealthContext): boolean {
  if (message.includes("is already exclusively attached to one node")) return true;
  const holders = /is already used by pod\(s\) (.*)/.exec(message)?.[1]?.split(", ");
  const hasLetGo = (name: string): boolean => {
    const holder = name === metadata.name ? "absent" : findObject(view, makeRef("Pod", name, metadata.namespace));
    return typeof holder === "string" ? holder === "absent" : holder.metadata.deletionTimestamp !== undefined;
  };
  return holders?.every(hasLetGo) ?? false;
}

/** Judges a pod that is set up, and shows no error. It names the container whose turn it is, if one waits. */
function judgeStarting(pod: Pod, { view }: HealthContext): Finding {
  const next = getContainers(pod).find(({ status }) => status?.state?.waiting);
  const progress = next && findLastEvent(findEvents(pod, view), ...PAST_SETUP);
  const message = `is starting${nameAmongOthers(pod, "", next ? [next] : [])}`;
  return toFinding("Starting", pod, message, { evidence: progress?.reason === "Pulling" ? quote(progress) : [] });
}

/** A message's ending that names the containers that mount the volume that an event is about. */
function nameMounters(pod: Pod, message = ""): string {
  const volume = /for volume "([^"]*)"/.exec(message)?.[1];
  const mounts = ({ spec }: PodContainer): boolean =>
    [...(spec.volumeMounts ?? []), ...(spec.volumeDevices ?? [])].some(({ name }) => name === volume);
  return nameAmongOthers(pod, "for", getContainers(pod).filter(mounts));
}

/** Judges a pod that has a node and no container yet. Only events tell why, and they are never withdrawn. */
function judgeSetup(pod: Pod, context: HealthContext): Finding {
  const events = findEvents(pod, context.view);
  if (findLastEvent(events, ...PAST_SETUP) || findCondition(pod, "PodReadyToStartContainers", "True")) {
    return judgeStarting(pod, context);
  }

  // The runtime is asked only after every volume is mounted.
  const last = findLastEvent(events, ...SANDBOX_FAILURES, ...MOUNT_FAILURES, "SuccessfulAttachVolume");
  const evidence = quote(last);
  if (SANDBOX_FAILURES.includes(last?.reason ?? ""))
    return toFinding("SandboxFailed", pod, "cannot be set up", { evidence });
  const attach = findLastEvent(events, "FailedAttachVolume", "SuccessfulAttachVolume");
  if (attach?.reason === "FailedAttachVolume") {
    const details = { evidence: quote(attach) };
    return isHandover(pod, attach.message ?? "", context)
      ? toFinding("PredecessorTerminating", pod, "waits for a volume to leave its last node", details)
      : toFinding("AttachFailed", pod, "cannot attach a volume", details);
  }
  if (events && !MOUNT_FAILURES.includes(last?.reason ?? "")) return toFinding("Starting", pod, "is starting");

  const isMounted = ({ path, to }: Reference): boolean => path.includes("volumes") && to.namespace !== undefined;
  const missing = judgeReferences(pod, context, isMounted);
  const headline = `cannot mount a volume${nameMounters(pod, last?.message)}`;
  if (missing?.length) return deriveFinding(pod, headline, expandRehearsalCauses(pod, missing, context), { evidence });
  if (!last) return toFinding("Starting", pod, "is starting");
  if (missing && LACKS_SOMETHING.test(last.message ?? "")) return toRetryPending(pod, evidence);
  return toFinding("MountFailed", pod, headline, { evidence });
}

function describeProbe(name: string, probe: Container["readinessProbe"]): string[] {
  if (!probe) return [];
  const { httpGet, tcpSocket, grpc } = probe;
  const port = (httpGet ?? tcpSocket ?? grpc)?.port;
  const target = port === undefined ? "a command" : `${httpGet ? `GET ${httpGet.path ?? "/"} on ` : ""}port ${port}`;
  return [`${name} probe has not passed: ${target}`];
}

/** Judges a running container that is not ready. */
function judgeProbe(pod: Pod, container: PodContainer, context: HealthContext): Finding {
  const { spec, status } = container;
  const starting = status?.started === false && spec.startupProbe !== undefined;
  const [name, key] = starting ? (["Startup", "startupProbe"] as const) : (["Readiness", "readinessProbe"] as const);
  const failure = findEvents(pod, context.view)?.findLast(
    ({ reason, message, involvedObject: { fieldPath } }) =>
      reason === "Unhealthy" && message?.includes(`${name} probe`) && (fieldPath?.endsWith(`{${spec.name}}`) ?? true),
  );
  return toFinding("NotReady", pod, `runs ${nameContainer(container)}, which is not ready`, {
    evidence: failure ? quote({ message: failure.message }) : describeProbe(name, spec[key]),
    field: { container: spec.name, key },
  });
}

const BLAMES_A_CLAIM =
  /unbound immediate PersistentVolumeClaims|persistentvolumeclaim ".*" (not found|is being deleted)/;

function judgeClaims(pod: Pod, context: HealthContext): (Finding | undefined)[] {
  return getClaimNames(pod).map((name) => {
    const ref = makeRef(CLAIM, name, pod.metadata.namespace);
    const claim = findObject(context.view, ref);
    if (claim === "unknown") return undefined;
    if (claim === "absent") return judgeMissingObject(ref, context);
    return judgeTerminating(claim, context) ?? judgeClaim(claim as Claim, context);
  });
}

/** The last word of cluster-autoscaler or Karpenter, if it is a promise. */
function findScaleUp(pod: Pod, { view }: HealthContext): string[] | undefined {
  const word = findEvents(pod, view)?.findLast(
    ({ reason = "", message = "" }) =>
      ["TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"].includes(reason) ||
      message.startsWith("Failed to schedule pod,"),
  );
  return word?.reason === "TriggeredScaleUp" || word?.reason === "Nominated" ? quote(word) : undefined;
}

/** Judges a pod that has no node. */
function judgeScheduling(pod: Pod, context: HealthContext): Finding {
  const gates = pod.spec?.schedulingGates?.map(({ name }) => name) ?? [];
  if (gates.length > 0) return toFinding("Scheduling", pod, `is held by the scheduling gate ${gates.join(", ")}`);

  const claims = judgeClaims(pod, context);
  const unbound = claims.flatMap((claim) =>
    claim?.state === "stalled" || claim?.state === "progressing" ? claim : [],
  );
  if (unbound.length > 0) return deriveFinding(pod, "cannot be scheduled", unbound);

  const refusal = findCondition(pod, "PodScheduled", "False");
  if (!refusal) return toFinding("Scheduling", pod, `waits for ${pod.spec?.schedulerName ?? "its scheduler"}`);
  const evidence = quote({ message: refusal.message?.replace(/ (no new claims to deallocate, )?preemption: .*/s, "") });
  if (BLAMES_A_CLAIM.test(refusal.message ?? "") && !claims.includes(undefined)) return toRetryPending(pod, evidence);

  const nominated = pod.status?.nominatedNodeName;
  if (nominated) return toFinding("NodeComing", pod, `waits for room on node ${nominated}`, { evidence });
  const promise = findScaleUp(pod, context);
  if (promise) return toFinding("NodeComing", pod, "waits for a new node", { evidence: promise });
  const key = /Insufficient ([\w./-]*\w)/.exec(refusal.message ?? "")?.[1] ?? "nodeSelector";
  return toFinding("Unschedulable", pod, "cannot be scheduled", { evidence, field: { key } });
}

const isRunning = ({ status }: PodContainer): boolean => status?.state?.running !== undefined;

/** Why a pod failed, or why its container last did. */
export function judgeFailure(pod: Pod, context: HealthContext): Finding {
  const ended = getContainers(pod).filter(({ status }) => status?.state?.terminated?.exitCode);
  // A sidecar is killed because the pod ends, and not the other way round.
  const failed = ended.find(({ spec }) => spec.restartPolicy !== "Always") ?? ended[0];
  if (pod.status?.reason || !failed) {
    const message = `has failed${nameAmongOthers(pod, "while it ran", failed ? [failed] : [])}`;
    return toFinding("PodFailed", pod, message, { evidence: quote(pod.status) });
  }
  const { message, evidence, log, field } = judgeExit(pod, failed, context);
  return toFinding("PodFailed", pod, message, { evidence, log, field });
}

function judgeReadiness(pod: Pod, containers: readonly PodContainer[], context: HealthContext): Finding {
  const unready = containers.find((each) => each.role !== "init container" && isRunning(each) && !each.status?.ready);
  if (unready) return judgeProbe(pod, unready, context);
  if (!findCondition(pod, "Ready", "True")) {
    const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !findCondition(pod, conditionType, "True"));
    if (!gate) return judgeStarting(pod, context);
    const evidence = quote(findCondition(pod, gate.conditionType));
    return toFinding("NotReady", pod, `waits for its readiness gate ${gate.conditionType}`, { evidence });
  }
  // With no probe, Ready means no more than that the process exists.
  const unsettled = containers.flatMap((container) => {
    const settledAt = container.spec.readinessProbe ? 0 : computeUptimeEnd(context.settle, container);
    return settledAt > context.now ? settledAt : [];
  });
  return toFinding("Ready", pod, "is ready", { provisional: unsettled.length > 0, recheckAt: findEarliest(unsettled) });
}

/**
 * Whether the pod's outcome is decided, though its phase does not say so yet. The kubelet first stops its sidecars and
 * takes it down, which is no crash.
 */
function isEnding({ spec }: Pod, containers: readonly PodContainer[]): boolean {
  const findFinalExit = ({ spec: container, status }: PodContainer) => {
    const { restartPolicy = spec?.restartPolicy, restartPolicyRules } = container;
    const exitCode = status?.state?.terminated?.exitCode;
    const isFinal = restartPolicy === "Never" || (restartPolicy === "OnFailure" && exitCode === 0);
    return isFinal && !restartPolicyRules ? exitCode : undefined;
  };
  const getExits = (wanted: PodContainer["role"]) =>
    containers.filter(({ role }) => role === wanted).map(findFinalExit);
  const exits = getExits("container");
  return getExits("init container").some(Boolean) || (exits.length > 0 && !exits.includes(undefined));
}

/** Judges a pod that runs to an end, and shows no error. */
function judgeTask(pod: Pod, containers: readonly PodContainer[], context: HealthContext): Finding {
  const held = containers.find(
    (each) => each.role === "sidecar container" && isRunning(each) && each.status?.started === false,
  );
  if (held) return judgeProbe(pod, held, context);
  const running = containers.filter((each) => each.role === "container" && isRunning(each));
  if (running.length === 0 && containers.some(({ status }) => status?.state?.waiting))
    return judgeStarting(pod, context);
  return toFinding("Running", pod, `is running${nameAmongOthers(pod, "", running)}`);
}

/** What the kubelet's last report says of a pod that has not ended. */
function judgeContainers(pod: Pod, context: HealthContext): Finding {
  const containers = getContainers(pod);
  if (isEnding(pod, containers)) {
    return toFinding("Running", pod, `is ending${nameAmongOthers(pod, "and stops", containers.filter(isRunning))}`);
  }
  const [error] = sortWorstFirst(containers.flatMap((container) => judgeContainerError(pod, container, context) ?? []));
  if (error) return error;
  if (!containers.some(({ status }) => status?.state?.running ?? status?.state?.terminated)) {
    return judgeSetup(pod, context);
  }
  const [restart] = containers.flatMap((container) => judgeRecentRestart(pod, container, context) ?? []);
  if (restart) return restart;
  const init = containers.find((each) => each.role === "init container" && isRunning(each));
  if (init) return toFinding("Starting", pod, `runs its init container ${init.spec.name}`);
  const isTask = (pod.spec?.restartPolicy ?? "Always") !== "Always" && !isMeantToKeepRunning(pod);
  return isTask ? judgeTask(pod, containers, context) : judgeReadiness(pod, containers, context);
}

/** Whether a pod asks to be judged by its readiness, whatever its restart policy. As in Argo CD, a hook cannot. */
function isMeantToKeepRunning({ metadata: { annotations = {} } }: Pod): boolean {
  const isHook = ["argocd.argoproj.io/hook", "helm.sh/hook"].some((name) => annotations[name]);
  return annotations["argocd.argoproj.io/ignore-restart-policy"] === "true" && !isHook;
}

export function judgePod(pod: Pod, context: HealthContext): Finding {
  if (pod.status?.phase === "Succeeded") return toFinding("Completed", pod, "has completed", { final: true });
  if (pod.status?.phase === "Failed") return judgeFailure(pod, context);
  if (!pod.spec?.nodeName && !pod.status?.containerStatuses) return judgeScheduling(pod, context);
  return judgeOnNode(pod, judgeContainers(pod, context), context);
}
