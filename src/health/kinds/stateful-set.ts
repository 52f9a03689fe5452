import { MINUTE } from "../../resource/duration.ts";
import type { Pod, StatefulSet } from "../../resource/typed.ts";
import { type Context, type Finding, finding, isTrouble } from "../finding.ts";
import { lookPastExcuses } from "../missing.ts";
import { blamesNode } from "../pod/node.ts";
import { judgePod } from "../pod/pod.ts";
import { conditionOf, notObserved } from "../signals.ts";
import { creationRefusal, isActive, judgeLeavers, judgeRollout, ownedBy, readyCount } from "./workload.ts";

const SLOW_START = 2 * MINUTE;

function revisionOf(pod: Pod): string | undefined {
  return pod.metadata.labels?.["controller-revision-hash"];
}

/** With OrderedReady, the controller touches no pod while any is unready, even the one that the update would mend. */
function blockingOldPod(set: StatefulSet, old: readonly Pod[], context: Context): Finding[] {
  if (set.spec?.podManagementPolicy === "Parallel") return [];
  return old.flatMap((pod) => {
    const own = judgePod(pod, context);
    if (own.state === "ready" || (own.reason !== "Restarted" && conditionOf(pod, "Ready", "True"))) return [];
    // Deleting it would not help, as it could not end.
    if (blamesNode(own)) return own;
    // On a real cluster it would be ready, and the rollout would go on.
    if (own.reason === "Rehearsal") return lookPastExcuses(set, [own], context);
    const overdueAt = Date.parse(pod.metadata.creationTimestamp ?? "") + SLOW_START;
    const neverWorked = revisionOf(pod) !== set.status?.currentRevision || overdueAt <= context.now;
    const stuck = isTrouble(own) || own.reason === "Restarted" || (own.reason === "NotReady" && neverWorked);
    const { name, namespace } = pod.metadata;
    return finding("OldPodBlocksRollout", pod, "is of an earlier revision and not ready, which holds the rollout", {
      evidence: [`It ${own.message}`],
      remedy: `kubectl delete pod ${name} -n ${namespace}, and the StatefulSet makes it again from this revision`,
      ...(!stuck && { state: "progressing", recheckAt: overdueAt > context.now ? overdueAt : own.recheckAt }),
    });
  });
}

export function judgeStatefulSet(set: StatefulSet, context: Context): Finding {
  const { spec, status } = set;
  const unseen = notObserved(set, status?.observedGeneration);
  if (unseen) return unseen;

  const desired = spec?.replicas ?? 1;
  const { replicas = 0, readyReplicas = 0, availableReplicas = readyReplicas, updatedReplicas = 0 } = status ?? {};
  const onDelete = spec?.updateStrategy?.type === "OnDelete";
  const toUpdate = onDelete ? 0 : Math.max(desired - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0), 0);
  const all = ownedBy<Pod>("Pod", set, context);
  const active = all?.filter(isActive);
  const pods = active?.filter((pod) => revisionOf(pod) === status?.updateRevision);
  const old = active?.filter((pod) => revisionOf(pod) !== status?.updateRevision) ?? [];
  const unreadyOld = old.filter((pod) => !conditionOf(pod, "Ready", "True")).length;
  const isNew = context.changed && set.metadata.generation === 1;
  const refusal = (): Finding[] => (replicas < desired ? creationRefusal(set, isNew, context) : []);
  const updating = updatedReplicas < toUpdate ? `, and ${updatedReplicas} updated` : "";
  return judgeRollout(
    set,
    {
      done: replicas === desired && updatedReplicas >= toUpdate && availableReplicas + unreadyOld >= desired,
      progress: `${readyCount(availableReplicas, desired)}${updating}`,
      pods,
      counted: updatedReplicas,
      siblings: () => all ?? [],
      obstacles: (unready) =>
        unready.length > 0 ? [] : [...judgeLeavers(all, context), ...blockingOldPod(set, old, context), ...refusal()],
      leftOld: toUpdate < desired ? desired - updatedReplicas : 0,
    },
    context,
  );
}
