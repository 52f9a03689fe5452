import type { Deployment, Pod, ReplicaSet } from "../../core/built-in-types.ts";
import { toJson, withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, toFinding } from "../finding.ts";
import { findCondition, findOwned, isLeftFromBefore, judgeGeneration, quote } from "../signals.ts";
import { judgeTerminatingPods } from "./pod/node.ts";
import { isActive } from "./pod/state.ts";
import { formatReadyCount, judgeChurn, judgeFailedCreate, judgeRollout } from "./workload.ts";

/**
 * Whether a ReplicaSet is the current one. It goes by template, as the controller does: under Recreate, the revision
 * annotation names the old set for a while.
 */
function isCurrent(set: ReplicaSet, deployment: Deployment): boolean {
  const plain = (template: unknown): string =>
    toJson(withField(template, ["metadata", "labels", "pod-template-hash"], undefined));
  return plain(set.spec?.template) === plain(deployment.spec?.template);
}

export function judgeReplicaFailure(set: ReplicaSet | undefined, context: HealthContext): Finding[] {
  if (!set || !findCondition(set, "ReplicaFailure", "True") || judgeGeneration(set, set.status?.observedGeneration))
    return [];
  return judgeFailedCreate(set, context.changed, context);
}

function judgeProgress(deployment: Deployment, done: boolean, context: HealthContext): Finding {
  const { spec, status } = deployment;
  const desired = spec?.replicas ?? 1;
  const sets = findOwned<ReplicaSet>("apps/ReplicaSet", deployment, context.view);
  const findPods = (set: ReplicaSet): Pod[] | undefined => findOwned<Pod>("Pod", set, context.view, deployment);
  const current = sets?.find((set) => isCurrent(set, deployment));
  const old = (status?.replicas ?? 0) - (status?.updatedReplicas ?? 0);
  const ready = current ? current.status?.availableReplicas : status?.availableReplicas;
  const siblings = (): Pod[] => sets?.flatMap((set) => findPods(set) ?? []) ?? [];
  const refusals = (): Finding[] => {
    if (current)
      return [...judgeReplicaFailure(current, context), ...judgeChurn(current, findPods(current) ?? [], context)];
    return sets ? [] : judgeFailedCreate(deployment, false, context);
  };
  // Under Recreate, the new set gets no pod until every old one has ended.
  const awaitsOld = spec?.strategy?.type === "Recreate" && !current?.spec?.replicas;
  return judgeRollout(deployment, context, {
    done,
    progress: `${formatReadyCount(done ? desired : ready, desired)}${old > 0 ? `, and ${old} old still running` : ""}`,
    pods: current ? findPods(current)?.filter(isActive) : sets && [],
    counted: desired,
    siblings,
    warmingUp: (current?.status?.readyReplicas ?? 0) > (current?.status?.availableReplicas ?? 0),
    obstacles: () => [...refusals(), ...(awaitsOld ? judgeTerminatingPods(siblings(), context) : [])],
  });
}

/** Judges a Deployment or an Argo Rollout that has passed its progress deadline, and no other. */
export function judgeProgressDeadline(
  workload: KubeObject,
  progress: Finding,
  context: HealthContext,
): Finding | undefined {
  const deadline = findCondition(workload, "Progressing", "False");
  if (deadline?.reason !== "ProgressDeadlineExceeded") return undefined;
  const details = { evidence: quote(deadline), waitsOn: progress.waitsOn };
  if (!isLeftFromBefore(deadline, context)) {
    return toFinding("ProgressDeadlineExceeded", workload, "has passed its progress deadline", details);
  }
  if (progress.waitsOn || context.changed) return progress;
  return toFinding("EarlierFailure", workload, "passed its progress deadline before this run", details);
}

export function judgeDeployment(deployment: Deployment, context: HealthContext): Finding {
  const { spec, status } = deployment;
  const counts = [status?.replicas, status?.updatedReplicas, status?.availableReplicas];
  const done = counts.every((count = 0) => count === (spec?.replicas ?? 1));
  if (spec?.paused && !done) return toFinding("Paused", deployment, "is paused", { field: { key: "paused" } });

  const progress = judgeProgress(deployment, done, context);
  // Pods that a rehearsal cannot start outlast every deadline.
  if (done || progress.reason === "Rehearsal") return progress;
  return judgeProgressDeadline(deployment, progress, context) ?? progress;
}

/** Judges a ReplicaSet, or a ReplicationController, which has the same status and a selector that gives no hint. */
export function judgeReplicaSet(set: ReplicaSet, context: HealthContext): Finding {
  const desired = set.spec?.replicas ?? 1;
  const pods = findOwned<Pod>("Pod", set, context.view);
  return judgeRollout(set, context, {
    done: (set.status?.availableReplicas ?? 0) >= desired,
    progress: formatReadyCount(set.status?.availableReplicas, desired),
    pods: pods?.filter(isActive),
    counted: desired,
    siblings: () => pods ?? [],
    obstacles: () => judgeReplicaFailure(set, context),
  });
}
