import type { Pod } from "../../resource/typed.ts";
import { type Context, earliest, type Finding, finding, worstFirst } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";
import { containerError, containersOf, judgeExit, type PodContainer, recentRestart, upFor } from "./container.ts";
import { judgeScheduling } from "./scheduling.ts";
import { judgeProbe, judgeSetup } from "./startup.ts";

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

/** Why a pod failed, or why its container last did. */
export function judgeFailure(pod: Pod, context: Context): Finding {
  const ended = containersOf(pod).filter(({ status }) => status?.state?.terminated?.exitCode);
  // A sidecar is killed because the pod ends, and not the other way round.
  const culprit = ended.find(({ spec }) => spec.restartPolicy !== "Always") ?? ended[0];
  if (pod.status?.reason || !culprit) return finding("PodFailed", pod, "has failed", { evidence: quote(pod.status) });
  const { message, evidence, log, field } = judgeExit(pod, culprit, context);
  return finding("PodFailed", pod, message, { evidence, log, field });
}

function judgeReadiness(pod: Pod, containers: readonly PodContainer[], context: Context): Finding {
  const unready = containers.find(({ status, runsOnce }) => !runsOnce && status?.state?.running && !status.ready);
  if (unready) return judgeProbe(pod, unready, context);
  if (!conditionOf(pod, "Ready", "True")) {
    const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !conditionOf(pod, conditionType, "True"));
    if (!gate) return finding("Starting", pod, "is starting");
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

export function judgePod(pod: Pod, context: Context): Finding {
  if (pod.status?.phase === "Succeeded") return finding("Completed", pod, "has completed", { final: true });
  if (pod.status?.phase === "Failed") return judgeFailure(pod, context);
  if (!pod.spec?.nodeName && !pod.status?.containerStatuses) return judgeScheduling(pod, context);

  const containers = containersOf(pod);
  const [error] = worstFirst(containers.flatMap((container) => containerError(pod, container, context) ?? []));
  if (error) return error;
  if (!containers.some(({ status }) => status?.state?.running ?? status?.state?.terminated)) {
    return judgeSetup(pod, context);
  }
  const [restart] = containers.flatMap((container) => recentRestart(pod, container, context) ?? []);
  if (restart) return restart;
  const init = containers.find(({ status, runsOnce }) => runsOnce && status?.state?.running);
  if (init) return finding("Starting", pod, `runs its init container ${init.spec.name}`);
  if ((pod.spec?.restartPolicy ?? "Always") !== "Always") return finding("Running", pod, "is running");
  return judgeReadiness(pod, containers, context);
}
