import type { DaemonSet, Pod } from "../../resource/typed.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { blamesNode, findTolerations, judgeLeaving } from "../pod/node.ts";
import { isLeaving } from "../pod/phase.ts";
import { judgePod } from "../pod/pod.ts";
import { conditionOf, notObserved } from "../signals.ts";
import { creationRefusal, isActive, judgeLeavers, judgeRollout, ownedBy, readyCount } from "./workload.ts";

const UNREACHABLE = { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" };

/** Its pods, without those on nodes that are down and that it therefore no longer counts. Its rollout passes them by. */
function findCountedPods(set: DaemonSet, context: Context): Pod[] | undefined {
  const pods = ownedBy<Pod>("Pod", set, context);
  if (!set.status?.numberMisscheduled) return pods;
  const isPassedBy = (pod: Pod): boolean =>
    findTolerations(pod, UNREACHABLE).length === 0 &&
    blamesNode(isLeaving(pod) ? judgeLeaving(pod, context) : judgePod(pod, context));
  return pods?.filter((pod) => !isPassedBy(pod));
}

export function judgeDaemonSet(set: DaemonSet, context: Context): Finding {
  const unseen = notObserved(set, set.status?.observedGeneration);
  if (unseen) return unseen;

  const {
    desiredNumberScheduled: desired = 0,
    updatedNumberScheduled: updated = 0,
    currentNumberScheduled: scheduled = 0,
    numberAvailable: available = 0,
  } = set.status ?? {};
  if (desired === 0) return finding("NoNodes", set, "matches no node, so none of its pods has run");
  const onDelete = set.spec?.updateStrategy?.type === "OnDelete";
  const generation = set.metadata.annotations?.["deprecated.daemonset.template.generation"];
  const isCurrent = (pod: Pod): boolean => pod.metadata.labels?.["pod-template-generation"] === generation;
  const all = findCountedPods(set, context);
  const active = all?.filter(isActive);
  const unreadyOld = active?.filter((pod) => !isCurrent(pod) && !conditionOf(pod, "Ready", "True")).length ?? 0;
  const isNew = context.changed && set.metadata.generation === 1;
  const refusal = (): Finding[] => (Math.min(scheduled, updated) < desired ? creationRefusal(set, isNew, context) : []);
  return judgeRollout(
    set,
    {
      done: onDelete ? available + unreadyOld >= desired : updated >= desired && available >= desired,
      progress: `${readyCount(available, desired)}${updated < desired && !onDelete ? `, and ${updated} updated` : ""}`,
      pods: active?.filter(isCurrent),
      // A return to an earlier template keeps that template's pods, with their old label.
      counted: set.metadata.generation === 1 ? updated : 0,
      siblings: () => all ?? [],
      obstacles: (unready) => (unready.length > 0 ? [] : [...judgeLeavers(all, context), ...refusal()]),
      leftOld: onDelete ? desired - updated : 0,
    },
    context,
  );
}
