import type { DaemonSet, Pod } from "../../core/built-in-types.ts";
import { type Finding, type HealthContext, toFinding } from "../finding.ts";
import { findCondition, findOwned } from "../signals.ts";
import { findTolerations, isNodeFault, judgeTerminatingPod, judgeTerminatingPods } from "./pod/node.ts";
import { judgePod } from "./pod/pod.ts";
import { isActive, isTerminating } from "./pod/state.ts";
import { formatReadyCount, judgeFailedCreate, judgeRollout } from "./workload.ts";

const UNREACHABLE = { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" };

/** A DaemonSet's pods, without those on nodes that are down. It no longer counts those, and its rollout skips them. */
function findCountedPods(set: DaemonSet, context: HealthContext): Pod[] | undefined {
  const pods = findOwned<Pod>("Pod", set, context.view);
  if (!set.status?.numberMisscheduled) return pods;
  const isPassedBy = (pod: Pod): boolean =>
    findTolerations(pod, UNREACHABLE).length === 0 &&
    isNodeFault(isTerminating(pod) ? judgeTerminatingPod(pod, context) : judgePod(pod, context));
  return pods?.filter((pod) => !isPassedBy(pod));
}

export function judgeDaemonSet(set: DaemonSet, context: HealthContext): Finding {
  const {
    desiredNumberScheduled: desired = 0,
    updatedNumberScheduled: updated = 0,
    currentNumberScheduled: scheduled = 0,
    numberAvailable: available = 0,
  } = set.status ?? {};
  if (desired === 0) return toFinding("NoNodes", set, "matches no node, so none of its pods has run");
  const onDelete = set.spec?.updateStrategy?.type === "OnDelete";
  const generation = set.metadata.annotations?.["deprecated.daemonset.template.generation"];
  const isCurrent = (pod: Pod): boolean => pod.metadata.labels?.["pod-template-generation"] === generation;
  const all = findCountedPods(set, context);
  const active = all?.filter(isActive);
  const unreadyOld = active?.filter((pod) => !isCurrent(pod) && !findCondition(pod, "Ready", "True")).length ?? 0;
  const isNew = context.changed && set.metadata.generation === 1;
  const refusal = (): Finding[] =>
    Math.min(scheduled, updated) < desired ? judgeFailedCreate(set, isNew, context) : [];
  return judgeRollout(set, context, {
    done: onDelete ? available + unreadyOld >= desired : updated >= desired && available >= desired,
    progress: `${formatReadyCount(available, desired)}${updated < desired && !onDelete ? `, and ${updated} updated` : ""}`,
    pods: active?.filter(isCurrent),
    // A return to an earlier template keeps that template's pods, with their old label.
    counted: set.metadata.generation === 1 ? updated : 0,
    siblings: () => all ?? [],
    obstacles: (unready) => (unready.length > 0 ? [] : [...judgeTerminatingPods(all, context), ...refusal()]),
    leftOld: onDelete ? desired - updated : 0,
  });
}
