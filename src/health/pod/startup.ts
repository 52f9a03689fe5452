import { refTo } from "../../resource/identity.ts";
import type { Container, Pod } from "../../resource/typed.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, waiting } from "../finding.ts";
import { lookPastExcuses, missingNeeds, retryPending } from "../missing.ts";
import { conditionOf, eventsOf, lastEvent, quote } from "../signals.ts";
import { containersOf, nameAmongOthers, nameContainer, type PodContainer } from "./containers.ts";

const LACKS_SOMETHING = /(secret|configmap)s? ".*" not found|references non-existent (secret|config) key/;
const MOUNT_FAILURES = ["FailedMount", "FailedMapVolume"];
const SANDBOX_FAILURES = ["FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady"];
const PAST_SETUP = ["Pulling", "Pulled", "Created", "Started"];

/** Whether a volume is only attached elsewhere, with no pod left there that will go on using it. That takes minutes. */
function isHandover({ metadata }: Pod, message: string, { view }: Context): boolean {
  if (message.includes("is already exclusively attached to one node")) return true;
  const holders = /is already used by pod\(s\) (.*)/.exec(message)?.[1]?.split(", ");
  const hasLetGo = (name: string): boolean => {
    const holder = name === metadata.name ? "absent" : lookUp(view, refTo("Pod", name, metadata.namespace));
    return typeof holder === "string" ? holder === "absent" : holder.metadata.deletionTimestamp !== undefined;
  };
  return holders?.every(hasLetGo) ?? false;
}

/** For a pod that is set up, and shows no error. It names the container whose turn it is, if one waits. */
export function judgeStarting(pod: Pod, { view }: Context): Finding {
  const next = containersOf(pod).find(({ status }) => status?.state?.waiting);
  const progress = next && lastEvent(eventsOf(pod, view), ...PAST_SETUP);
  const message = `is starting${nameAmongOthers(pod, "", next ? [next] : [])}`;
  return finding("Starting", pod, message, { evidence: progress?.reason === "Pulling" ? quote(progress) : [] });
}

/** A message's ending that names the containers that mount the volume that an event is about. */
function nameMounters(pod: Pod, message = ""): string {
  const volume = /for volume "([^"]*)"/.exec(message)?.[1];
  const mounts = ({ spec }: PodContainer): boolean =>
    [...(spec.volumeMounts ?? []), ...(spec.volumeDevices ?? [])].some(({ name }) => name === volume);
  return nameAmongOthers(pod, "for", containersOf(pod).filter(mounts));
}

/** For a pod that has a node and no container yet. Only events tell why, and they are never withdrawn. */
export function judgeSetup(pod: Pod, context: Context): Finding {
  const events = eventsOf(pod, context.view);
  if (lastEvent(events, ...PAST_SETUP) || conditionOf(pod, "PodReadyToStartContainers", "True")) {
    return judgeStarting(pod, context);
  }

  // The runtime is asked only after every volume is mounted.
  const last = lastEvent(events, ...SANDBOX_FAILURES, ...MOUNT_FAILURES, "SuccessfulAttachVolume");
  const evidence = quote(last);
  if (SANDBOX_FAILURES.includes(last?.reason ?? ""))
    return finding("SandboxFailed", pod, "cannot be set up", { evidence });
  const attach = lastEvent(events, "FailedAttachVolume", "SuccessfulAttachVolume");
  if (attach?.reason === "FailedAttachVolume") {
    if (isHandover(pod, attach.message ?? "", context)) {
      return finding("PredecessorTerminating", pod, "waits for a volume to leave its last node", {
        evidence: quote(attach),
      });
    }
    return finding("AttachFailed", pod, "cannot attach a volume", { evidence: quote(attach) });
  }
  if (events && !MOUNT_FAILURES.includes(last?.reason ?? "")) return finding("Starting", pod, "is starting");

  const missing = missingNeeds(pod, context, ({ path, to }) => path.includes("volumes") && to.namespace !== undefined);
  const headline = `cannot mount a volume${nameMounters(pod, last?.message)}`;
  if (missing?.length) return waiting(pod, headline, lookPastExcuses(pod, missing, context), { evidence });
  if (!last) return finding("Starting", pod, "is starting");
  if (missing && LACKS_SOMETHING.test(last.message ?? "")) return retryPending(pod, evidence);
  return finding("MountFailed", pod, headline, { evidence });
}

function describeProbe(name: string, probe: Container["readinessProbe"]): string[] {
  if (!probe) return [];
  const { httpGet, tcpSocket, grpc } = probe;
  const port = (httpGet ?? tcpSocket ?? grpc)?.port;
  const target = port === undefined ? "a command" : `${httpGet ? `GET ${httpGet.path ?? "/"} on ` : ""}port ${port}`;
  return [`${name} probe has not passed: ${target}`];
}

/** For a running container that is not ready. */
export function judgeProbe(pod: Pod, container: PodContainer, context: Context): Finding {
  const { spec, status } = container;
  const starting = status?.started === false && spec.startupProbe !== undefined;
  const [name, key] = starting ? (["Startup", "startupProbe"] as const) : (["Readiness", "readinessProbe"] as const);
  const failure = eventsOf(pod, context.view)?.findLast(
    ({ reason, message, involvedObject: { fieldPath } }) =>
      reason === "Unhealthy" && message?.includes(`${name} probe`) && (fieldPath?.endsWith(`{${spec.name}}`) ?? true),
  );
  return finding("NotReady", pod, `runs ${nameContainer(container)}, which is not ready`, {
    evidence: failure ? quote({ message: failure.message }) : describeProbe(name, spec[key]),
    field: { container: spec.name, key },
  });
}
