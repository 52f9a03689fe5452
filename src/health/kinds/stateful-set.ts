import type { Pod, StatefulSet } from "../../core/built-in-types.ts";
import { MINUTE } from "../../core/units.ts";
import { type Finding, type HealthContext, isTrouble, toFinding } from "../finding.ts";
import { expandRehearsalCauses } from "../missing.ts";
import { findCondition, findOwned } from "../signals.ts";
import { isNodeFault, judgeTerminatingPods } from "./pod/node.ts";
import { judgePod } from "./pod/pod.ts";
import { isActive } from "./pod/state.ts";
import { formatReadyCount, judgeFailedCreate, judgeRollout } from "./workload.ts";

const SLOW_START = 2 * MINUTE;

function getRevision(pod: Pod): string | undefined {
  return pod.metadata.labels?.["controller-revision-hash"];
}

/**
 * Finds the old pods that hold a rollout. With OrderedReady, the controller touches no pod while any is unready, even
 * the one that the update would mend.
 */
function judgeOldPods(set: StatefulSet, old: readonly Pod[], context: HealthContext): Finding[] {
  if (set.spec?.podManagementPolicy === "Parallel") return [];
  return old.flatMap((pod) => {
    const own = judgePod(pod, context);
    if (own.state === "ready" || (own.reason !== "Restarted" && findCondition(pod, "Ready", "True"))) return [];
    // Deleting it would not help, as it could not end.
    if (isNodeFault(own)) return own;
    // On a real cluster it would be ready, and the rollout would go on.
    if (own.reason === "Rehearsal") return expandRehearsalCauses(set, [own], context);
    const overdueAt = Date.parse(pod.metadata.creationTimestamp ?? "") + SLOW_START;
    const neverWorked = getRevision(pod) !== set.status?.currentRevision || overdueAt <= context.now;
    const stuck = isTrouble(own) || own.reason === "Restarted" || (own.reason === "NotReady" && neverWorked);
    const { name, namespace } = pod.metadata;
    return toFinding("OldPodBlocksRollout", pod, "is of an earlier revision and not ready, which holds the rollout", {
      evidence: [`It ${own.message}`],
      remedy: `kubectl delete pod ${name} -n ${namespace}, and the StatefulSet makes it again from this revision`,
      ...(!stuck && { state: "progressing", recheckAt: overdueAt > context.now ? overdueAt : own.recheckAt }),
    });
  });
}

export function judgeStatefulSet(set: StatefulSet, context: HealthContext): Finding {
  const { spec, status } = set;
  const desired = spec?.replicas ?? 1;
  const { replicas = 0, readyReplicas = 0, availableReplicas = readyReplicas, updatedReplicas = 0 } = status ?? {};
  const onDelete = spec?.updateStrategy?.type === "OnDelete";
  const toUpdate = onDelete ? 0 : Math.max(desired - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0), 0);
  const all = findOwned<Pod>("Pod", set, context.view);
  const active = all?.filter(isActive);
  const pods = active?.filter((pod) => getRevision(pod) === status?.updateRevision);
  const old = active?.filter((pod) => getRevision(pod) !== status?.updateRevision) ?? [];
  const unreadyOld = old.filter((pod) => !findCondition(pod, "Ready", "True")).length;
  const isNew = context.changed && set.metadata.generation === 1;
  const refusal = (): Finding[] => (replicas < desired ? judgeFailedCreate(set, isNew, context) : []);
  const predecessors = (): Finding[] => [...judgeTerminatingPods(all, context), ...judgeOldPods(set, old, context)];
  const updating = updatedReplicas < toUpdate ? `, and ${updatedReplicas} updated` : "";
  return judgeRollout(set, context, {
    done: replicas === desired && updatedReplicas >= toUpdate && availableReplicas + unreadyOld >= desired,
    progress: `${formatReadyCount(availableReplicas, desired)}${updating}`,
    pods,
    counted: updatedReplicas,
    siblings: () => all ?? [],
    obstacles: (unready) => (unready.length > 0 ? [] : [...predecessors(), ...refusal()]),
    leftOld: toUpdate < desired ? desired - updatedReplicas : 0,
  });
}
