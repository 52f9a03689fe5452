/** What the rules for workloads share: their pods, why one cannot be created, and how a rollout is judged. */

import type { Pod } from "../../core/built-in-types.ts";
import { toKey, toRef } from "../../core/identity.ts";
import { getIn } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE } from "../../core/units.ts";
import { formatSelector, UNKNOWN_VIEW } from "../../core/view.ts";
import { judgeAdmission } from "../admission.ts";
import {
  deriveFinding,
  type Finding,
  findEarliest,
  findRootCauses,
  type HealthContext,
  mapCauses,
  toFinding,
} from "../finding.ts";
import { countEvents, findCondition, findEvents, findLastEvent } from "../signals.ts";
import { isNodeFault, judgeTerminatingPod } from "./pod/node.ts";
import { judgePod } from "./pod/pod.ts";
import { hasEnded, isTerminating } from "./pod/state.ts";

/** What `owner` has made of this kind. `selectedBy` is the workload whose selector they all match. */
export function findOwned<T>(
  kind: string,
  owner: KubeObject,
  { view }: HealthContext,
  selectedBy = owner,
): T[] | undefined {
  const { namespace, uid = "" } = owner.metadata;
  const labelHint = formatSelector(getIn(selectedBy, "spec", "selector"));
  return view.find({ kind, namespace, owner: uid, labelHint }) as T[] | undefined;
}

export function isActive(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && !hasEnded(pod);
}

/** A finding on each of these pods that is being deleted and has not ended. */
export function judgeTerminatingPods(pods: readonly Pod[] | undefined, context: HealthContext): Finding[] {
  return pods?.filter(isTerminating).map((pod) => judgeTerminatingPod(pod, context)) ?? [];
}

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
function describeComingRoom(
  findings: readonly Finding[],
  { pods = [], warmingUp }: RolloutState,
  siblings: readonly Pod[],
): string | undefined {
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
    return room && HELD_BY_PREDECESSOR.includes(reason)
      ? toFinding("PredecessorTerminating", subject, room, { evidence })
      : cause;
  };
  return causes.map((cause) => mapCauses(cause, explain));
}

/** Blames an old pod's node where that does not let it end, as a pod that waits for its room then waits in vain. */
function withStuckPredecessors(
  causes: readonly Finding[],
  siblings: readonly Pod[],
  context: HealthContext,
): Finding[] {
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
  const [last] = failed
    .filter(({ metadata }) => Date.parse(metadata.creationTimestamp ?? "") > context.now - CHURN_WINDOW)
    .slice(-1);
  if (!last || failed.length < 3) return [];
  const details = {
    waitsOn: [judgePod(last, context)],
    retries: { of: "start", failures: failed.length },
    remedy: undefined,
  } as const;
  return [toFinding("CrashLoopBackOff", owner, `has had ${failed.length} pods fail and be replaced`, details)];
}

export interface RolloutState {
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
export function judgeRollout(workload: KubeObject, rollout: RolloutState, context: HealthContext): Finding {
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
  return toFinding(
    "ReadyWithOldPods",
    workload,
    `${progress}; its strategy leaves ${leftOld} at an earlier revision`,
    timing,
  );
}

export function formatReadyCount(ready: number | undefined, desired: number): string {
  return desired === 0 ? "has no pods to run" : `has ${Math.min(ready ?? 0, desired)} of ${desired} pods ready`;
}
