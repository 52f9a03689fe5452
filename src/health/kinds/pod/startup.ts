import type { Container, Pod } from "../../../core/built-in-types.ts";
import { makeRef } from "../../../core/identity.ts";
import { findObject } from "../../../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "../../finding.ts";
import { expandRehearsalCauses, judgeReferences, toRetryPending } from "../../missing.ts";
import { findCondition, findEvents, findLastEvent, quote } from "../../signals.ts";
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
export function judgeStarting(pod: Pod, { view }: HealthContext): Finding {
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
export function judgeSetup(pod: Pod, context: HealthContext): Finding {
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
    if (isHandover(pod, attach.message ?? "", context)) {
      return toFinding("PredecessorTerminating", pod, "waits for a volume to leave its last node", {
        evidence: quote(attach),
      });
    }
    return toFinding("AttachFailed", pod, "cannot attach a volume", { evidence: quote(attach) });
  }
  if (events && !MOUNT_FAILURES.includes(last?.reason ?? "")) return toFinding("Starting", pod, "is starting");

  const missing = judgeReferences(
    pod,
    context,
    ({ path, to }) => path.includes("volumes") && to.namespace !== undefined,
  );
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
export function judgeProbe(pod: Pod, container: PodContainer, context: HealthContext): Finding {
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
