/** What the rules for workloads share: their pods, why one cannot be created, and how a rollout is judged. */

import type { Pod } from "../../core/built-in-types.ts";
import { toKey, toRef } from "../../core/identity.ts";
import type { KubeObject, Labels } from "../../core/object.ts";
import { MINUTE } from "../../core/units.ts";
import { UNKNOWN_VIEW } from "../../core/view.ts";
import {
  deriveFinding,
  type Finding,
  findEarliest,
  findRootCauses,
  type HealthContext,
  isTrouble,
  mapCauses,
  toFinding,
} from "../finding.ts";
import { judgeAdmission } from "../rejection.ts";
import { countEvents, findCondition, findEvents, findLabeledPods, findLastEvent } from "../signals.ts";
import { isNodeFault, judgeTerminatingPods } from "./pod/node.ts";
import { judgePod } from "./pod/pod.ts";
import { isActive, isTerminating } from "./pod/state.ts";

/**
 * Why a controller could not create a pod. Call it only when pods are lacking. Unless `isNew`, the refusal may be from
 * before what this run changed, and so is certain only when it is repeated.
 */
export function judgeFailedCreate(owner: KubeObject, isNew: boolean, context: HealthContext): Finding[] {
  const events = findEvents(owner, context.view);
  const last = findLastEvent(events, "FailedCreate", "SuccessfulCreate");
  const message =
    last?.reason === "FailedCreate" ? last.message : findCondition(owner, "ReplicaFailure", "True")?.message;
  if (!message) return [];
  const refusal =
    judgeAdmission(owner, message, context) ??
    toFinding("PodsRefused", owner, "cannot create a pod", { evidence: [message] });
  if (isNew) return [refusal];
  const failures = countEvents(events?.filter(({ reason }) => reason === "FailedCreate") ?? []);
  const withRetries = (cause: Finding): Finding => {
    if (cause.state === "failed")
      return { ...cause, state: "stalled", retries: { of: "create", failures, conclusive: true } };
    // Nothing here shows whether these still hold, so the next try must.
    const isUnchecked = !context.changed && ["WebhookUnreachable", "PodsRefused"].includes(cause.reason);
    return isUnchecked ? { ...cause, retries: { of: "create", failures } } : cause;
  };
  return [mapCauses(refusal, withRetries)];
}

const HELD_BY_PREDECESSOR = ["Unschedulable", "AttachFailed", "QuotaExceeded"];

/** Why room is about to be made for a new pod, if it is. */
function describeComingRoom(findings: Finding[], rollout: RolloutState, siblings: readonly Pod[]): string | undefined {
  const { pods = [], warmingUp } = rollout;
  const leaving = siblings.find(isTerminating);
  if (leaving) return `waits for Pod/${leaving.metadata.name} to end`;
  // In a rolling update on a full cluster, each new pod that becomes available lets an old one go.
  const isCurrent = new Set(pods.map(({ metadata }) => metadata.uid));
  const hasOld = siblings.some((pod) => isActive(pod) && !isCurrent.has(pod.metadata.uid));
  const isStarting = pods.some((pod, index) => pod.spec?.nodeName && findings[index]?.state === "progressing");
  return hasOld && (isStarting || warmingUp) ? "waits for the rollout to remove an old pod" : undefined;
}

/** Replaces those errors of a pod that are explained by what is happening to its siblings. */
function explainBySiblings(causes: readonly Finding[], room: string | undefined): Finding[] {
  // An autoscaler says nothing to a pod that fits on a node already on its way.
  const nodeComing = causes.flatMap(findRootCauses).find(({ reason }) => reason === "NodeComing");
  const explain = (cause: Finding): Finding => {
    const { reason, subject, evidence } = cause;
    if (nodeComing && reason === "Unschedulable") return { ...nodeComing, subject };
    if (!room || !HELD_BY_PREDECESSOR.includes(reason)) return cause;
    return toFinding("PredecessorTerminating", subject, room, { evidence });
  };
  return causes.map((cause) => mapCauses(cause, explain));
}

/** Blames an old pod's node where that does not let it end, as a pod that waits for its room then waits in vain. */
function withStuckPredecessors(causes: Finding[], siblings: readonly Pod[], context: HealthContext): Finding[] {
  const blamePredecessor = (cause: Finding): Finding => {
    const isWaiting = ({ metadata }: Pod): boolean => metadata.name === cause.subject.name;
    if (cause.reason !== "PredecessorTerminating" || siblings.filter(isTerminating).some(isWaiting)) return cause;
    const terminating = judgeTerminatingPods(siblings, context);
    if (terminating.length > 0 && terminating.every(isNodeFault)) {
      return deriveFinding(cause.subject, cause.message, terminating, { evidence: cause.evidence });
    }
    return { ...cause, recheckAt: findEarliest(terminating.map(({ recheckAt }) => recheckAt)) };
  };
  return causes.map((cause) => mapCauses(cause, blamePredecessor));
}

const CHURN_WINDOW = 2 * MINUTE;

/** Finds a loop of pods that a node evicts or refuses. Each is replaced at once, so no one pod ever shows it. */
export function judgeChurn(owner: KubeObject, pods: readonly Pod[], context: HealthContext): Finding[] {
  const failed = pods.filter(({ status }) => status?.phase === "Failed");
  const isRecent = ({ metadata }: Pod) => Date.parse(metadata.creationTimestamp ?? "") > context.now - CHURN_WINDOW;
  const last = failed.findLast(isRecent);
  if (!last || failed.length < 3) return [];
  const retries = { of: "start", failures: failed.length } as const;
  const details = { waitsOn: [judgePod(last, context)], retries, remedy: undefined };
  return [toFinding("CrashLoopBackOff", owner, `has had ${failed.length} pods fail and be replaced`, details)];
}

interface RolloutState {
  /** Whether the workload's own status says that it has come as far as its strategy asks. */
  readonly done: boolean;
  /** How far it has come, as in "has 1 of 3 pods ready". */
  readonly progress: string;
  /** The active pods of the applied revision, or undefined if they cannot be read. */
  readonly pods: readonly Pod[] | undefined;
  /** How many of those the status counts. */
  readonly counted: number;
  /** The workload's pods of every revision. */
  readonly siblings: () => readonly Pod[];
  /** The causes beside its pods. They are asked for only when it is not done. */
  readonly obstacles: (unready: readonly Finding[]) => readonly Finding[];
  /** Whether a new pod is ready, and has yet to count as available. */
  readonly warmingUp?: boolean;
  /** How many pods its strategy leaves at an earlier revision. */
  readonly leftOld?: number;
}

/** Judges a rollout. A status says Ready of a container that is about to crash, so the pods have the last word. */
export function judgeRollout(workload: KubeObject, context: HealthContext, rollout: RolloutState): Finding {
  const { done, pods, counted, leftOld = 0 } = rollout;
  const progress = `${rollout.progress}${pods || context.view === UNKNOWN_VIEW ? "" : "; this user may not read its pods"}`;
  const findings = pods?.map((pod) => judgePod(pod, context)) ?? [];
  const unready = findings.filter(({ state }) => state !== "ready");
  const causes = done ? unready : [...unready, ...rollout.obstacles(unready)];
  const siblings = causes.length > 0 ? rollout.siblings() : [];
  const explained = explainBySiblings(causes, describeComingRoom(findings, rollout, siblings));
  const [first, ...others] = withStuckPredecessors(explained, siblings, context);
  const isOwn = first !== undefined && others.length === 0 && toKey(first.subject) === toKey(toRef(workload));
  if (first) return isOwn ? first : deriveFinding(workload, progress, [first, ...others]);
  if (!done || (pods && pods.length < counted)) return toFinding("RollingOut", workload, progress);

  // Only its pods would show a container that is ready for a moment.
  if (!pods && context.changed && context.view !== UNKNOWN_VIEW) return toFinding("Unreadable", workload, progress);

  const timing = {
    provisional: findings.some(({ provisional }) => provisional),
    recheckAt: findEarliest(findings.map(({ recheckAt }) => recheckAt)),
  };
  if (leftOld <= 0) return toFinding("Ready", workload, progress, timing);
  const message = `${progress}; its strategy leaves ${leftOld} at an earlier revision`;
  return toFinding("ReadyWithOldPods", workload, message, timing);
}

export function formatReadyCount(ready: number | undefined, desired: number): string {
  return desired === 0 ? "has no pods to run" : `has ${Math.min(ready ?? 0, desired)} of ${desired} pods ready`;
}

const EXIT_REASONS = ["CrashLoopBackOff", "OutOfMemory", "CannotStart"];

function judgeOperandPod(pod: Pod, context: HealthContext): Finding[] {
  const found = judgePod(pod, context);
  // What the failure of a pod that runs once comes to is for its operator to say.
  if (!isTrouble(found) || (pod.spec?.restartPolicy === "Never" && EXIT_REASONS.includes(found.reason))) return [];
  // The pod may be of an earlier revision, and about to be replaced.
  return [mapCauses(found, (cause) => (cause.state === "failed" ? { ...cause, state: "stalled" } : cause))];
}

/** Judges an operator's pods, which have these labels. Its status says "not yet" for ever while they cannot start. */
export function judgeOperands(object: KubeObject, matchLabels: Labels, slow: Finding, context: HealthContext): Finding {
  const pods = findLabeledPods(matchLabels, object.metadata.namespace, context.view) ?? [];
  const troubles = pods.filter(isActive).flatMap((pod) => judgeOperandPod(pod, context));
  return troubles.length > 0 ? deriveFinding(object, slow.message, troubles, { evidence: slow.evidence }) : slow;
}
