import type { Pod } from "../../resource/typed.ts";
import { type Context, earliest, type Finding, finding, worstFirst } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";
import { containerError, judgeExit, recentRestart, upFor } from "./container.ts";
import { containersOf, nameAmongOthers, type PodContainer } from "./containers.ts";
import { judgeOnNode } from "./node.ts";
import { judgeScheduling } from "./scheduling.ts";
import { judgeProbe, judgeSetup, judgeStarting } from "./startup.ts";

export { hasEnded } from "./phase.ts";

const isRunning = ({ status }: PodContainer): boolean => status?.state?.running !== undefined;

/** Why a pod failed, or why its container last did. */
export function judgeFailure(pod: Pod, context: Context): Finding {
  const ended = containersOf(pod).filter(({ status }) => status?.state?.terminated?.exitCode);
  // A sidecar is killed because the pod ends, and not the other way round.
  const culprit = ended.find(({ spec }) => spec.restartPolicy !== "Always") ?? ended[0];
  if (pod.status?.reason || !culprit) {
    const message = `has failed${nameAmongOthers(pod, "while it ran", culprit ? [culprit] : [])}`;
    return finding("PodFailed", pod, message, { evidence: quote(pod.status) });
  }
  const { message, evidence, log, field } = judgeExit(pod, culprit, context);
  return finding("PodFailed", pod, message, { evidence, log, field });
}

function judgeReadiness(pod: Pod, containers: readonly PodContainer[], context: Context): Finding {
  const unready = containers.find((each) => each.role !== "init container" && isRunning(each) && !each.status?.ready);
  if (unready) return judgeProbe(pod, unready, context);
  if (!conditionOf(pod, "Ready", "True")) {
    const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !conditionOf(pod, conditionType, "True"));
    if (!gate) return judgeStarting(pod, context);
    const evidence = quote(conditionOf(pod, gate.conditionType));
    return finding("NotReady", pod, `waits for its readiness gate ${gate.conditionType}`, { evidence });
  }
  // With no probe, Ready means no more than that the process exists.
  const unsettled = containers.flatMap((container) => {
    const settledAt = container.spec.readinessProbe ? 0 : upFor(context.settle, container);
    return settledAt > context.now ? settledAt : [];
  });
  return finding("Ready", pod, "is ready", { provisional: unsettled.length > 0, recheckAt: earliest(unsettled) });
}

/**
 * Whether the pod's outcome is decided, though its phase does not say so yet. The kubelet first stops its sidecars and
 * takes it down, which is no crash.
 */
function isEnding({ spec }: Pod, containers: readonly PodContainer[]): boolean {
  const findFinalExit = ({
    spec: { restartPolicy = spec?.restartPolicy, restartPolicyRules },
    status,
  }: PodContainer) => {
    const exitCode = status?.state?.terminated?.exitCode;
    const isFinal = restartPolicy === "Never" || (restartPolicy === "OnFailure" && exitCode === 0);
    return isFinal && !restartPolicyRules ? exitCode : undefined;
  };
  const exitsOf = (wanted: PodContainer["role"]) => containers.filter(({ role }) => role === wanted).map(findFinalExit);
  const exits = exitsOf("container");
  return exitsOf("init container").some(Boolean) || (exits.length > 0 && !exits.includes(undefined));
}

/** For a pod that runs to an end, and shows no error. */
function judgeTask(pod: Pod, containers: readonly PodContainer[], context: Context): Finding {
  const held = containers.find(
    (each) => each.role === "sidecar container" && isRunning(each) && each.status?.started === false,
  );
  if (held) return judgeProbe(pod, held, context);
  const running = containers.filter((each) => each.role === "container" && isRunning(each));
  if (running.length === 0 && containers.some(({ status }) => status?.state?.waiting))
    return judgeStarting(pod, context);
  return finding("Running", pod, `is running${nameAmongOthers(pod, "", running)}`);
}

/** What the kubelet's last report says of a pod that has not ended. */
function judgeContainers(pod: Pod, context: Context): Finding {
  const containers = containersOf(pod);
  if (isEnding(pod, containers)) {
    return finding("Running", pod, `is ending${nameAmongOthers(pod, "and stops", containers.filter(isRunning))}`);
  }
  const [error] = worstFirst(containers.flatMap((container) => containerError(pod, container, context) ?? []));
  if (error) return error;
  if (!containers.some(({ status }) => status?.state?.running ?? status?.state?.terminated)) {
    return judgeSetup(pod, context);
  }
  const [restart] = containers.flatMap((container) => recentRestart(pod, container, context) ?? []);
  if (restart) return restart;
  const init = containers.find((each) => each.role === "init container" && isRunning(each));
  if (init) return finding("Starting", pod, `runs its init container ${init.spec.name}`);
  const isTask = (pod.spec?.restartPolicy ?? "Always") !== "Always";
  return isTask ? judgeTask(pod, containers, context) : judgeReadiness(pod, containers, context);
}

export function judgePod(pod: Pod, context: Context): Finding {
  if (pod.status?.phase === "Succeeded") return finding("Completed", pod, "has completed", { final: true });
  if (pod.status?.phase === "Failed") return judgeFailure(pod, context);
  if (!pod.spec?.nodeName && !pod.status?.containerStatuses) return judgeScheduling(pod, context);
  return judgeOnNode(pod, judgeContainers(pod, context), context);
}
