import type { Pod } from "../../../core/built-in-types.ts";
import { makeRef } from "../../../core/identity.ts";
import { getList, getNumber, getText } from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";
import { MINUTE, SECOND } from "../../../core/units.ts";
import { findObject } from "../../../core/view.ts";
import { type Finding, findEarliest, toFinding, type ViewAtTime } from "../../finding.ts";
import { findCondition, quote } from "../../signals.ts";
import { isTerminating } from "./state.ts";

/** The time within which a working kubelet acts on a pod, so that a quick rollout reads no node. */
export const KUBELET_ACTS_WITHIN = 5 * SECOND;
/** How long a new node may be unready, as it is until its network plugin runs. */
const NODE_JOINS_WITHIN = 5 * MINUTE;
/** What a pod shows of itself when it is its node that is not ready. */
const SYMPTOMS = ["Starting", "Running", "SandboxFailed"];
const HAS_STOPPED = "has stopped reporting";

type Taint = Partial<Record<"key" | "value" | "effect", string>>;

/** The pod's tolerations that match this taint. */
export function findTolerations({ spec }: Pod, taint: Taint): { readonly tolerationSeconds?: number }[] {
  return (spec?.tolerations ?? []).filter(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}

/** Whether Kubernetes will evict the pod, and its controller will then make another without waiting for its end. */
function willBeReplaced(pod: Pod, node: KubeObject): boolean {
  const isEvictedBy = (taint: unknown): boolean => {
    const [key, value, effect] = ["key", "value", "effect"].map((field) => getText(taint, field));
    const tolerations = findTolerations(pod, { key, value, effect });
    return effect === "NoExecute" && tolerations.every(({ tolerationSeconds }) => tolerationSeconds !== undefined);
  };
  const isOfReplicaSet = pod.metadata.ownerReferences?.some(({ kind }) => kind === "ReplicaSet") ?? false;
  return isOfReplicaSet && getList(node, "spec", "taints").some(isEvictedBy);
}

/** Whether the node controller has overruled the kubelet's last report, as it does when a node stops being ready. */
function isMarkedUnready(pod: Pod): boolean {
  const unready = findCondition(pod, "Ready", "False");
  const isGated = unready?.reason === "ReadinessGatesNotReady";
  return unready !== undefined && !isGated && findCondition(pod, "ContainersReady", "True") !== undefined;
}

function findNode({ spec }: Pod, { view }: ViewAtTime): ReturnType<typeof findObject> {
  return findObject(view, makeRef("Node", spec?.nodeName ?? ""));
}

function blameNode(pod: Pod, state: string, extras?: Partial<Finding>): Finding {
  const verb = pod.metadata.deletionTimestamp ? "cannot end" : "is";
  return toFinding("NodeNotReady", pod, `${verb} on node ${pod.spec?.nodeName}, which ${state}`, extras);
}

/** What the node's own status says against a pod on it. */
function judgeByNode(pod: Pod, node: KubeObject, own: Finding, now: number): Finding | undefined {
  const ready = findCondition(node, "Ready");
  const details = { evidence: quote(ready), boundedByCluster: willBeReplaced(pod, node) };
  // Whatever the pod shows is then out of date.
  if (ready?.status === "Unknown") return blameNode(pod, HAS_STOPPED, details);
  if (ready?.status !== "False" || !SYMPTOMS.includes(own.reason)) return undefined;

  const joinedAt = Date.parse(node.metadata.creationTimestamp ?? "") + NODE_JOINS_WITHIN;
  const isJoining = joinedAt > now;
  // A pod in the node's own network starts all the same, and may be the plugin that makes the node ready.
  const isUnderWay = pod.spec?.hostNetwork && pod.status?.containerStatuses && own.state === "progressing";
  if (!isJoining && !isUnderWay) return blameNode(pod, "is not ready", details);
  const recheckAt = isJoining ? joinedAt : undefined;
  return blameNode(pod, "is not ready yet", { ...details, state: "progressing", recheckAt });
}

/** Blames a pod's node where that is down, or is not heard from. `own` is what the pod says of itself. */
export function judgeOnNode(pod: Pod, own: Finding, moment: ViewAtTime): Finding {
  if (!pod.spec?.nodeName || findCondition(pod, "Ready", "True")) return own;
  const placedAt = Date.parse(findCondition(pod, "PodScheduled")?.since ?? pod.metadata.creationTimestamp ?? "");
  const dueAt = placedAt + KUBELET_ACTS_WITHIN;
  const isUnreported = !pod.status?.containerStatuses && own.reason === "Starting";
  if (dueAt > moment.now) {
    const message = isUnreported ? "waits for its node to take it up" : own.message;
    return { ...own, message, recheckAt: findEarliest([own.recheckAt, dueAt]) };
  }

  const node = findNode(pod, moment);
  const found = typeof node === "string" ? undefined : judgeByNode(pod, node, own, moment.now);
  if (found) return found;
  const isMarked = isMarkedUnready(pod);
  if (!isUnreported && !isMarked) return own;
  // Kubernetes deletes the pods of a node that has gone.
  if (node === "absent") return blameNode(pod, "does not exist", { boundedByCluster: true });
  // Without the node's taints, there is no telling whether the pod will be replaced.
  if (node === "unknown" && isMarked) return blameNode(pod, "is not ready", { boundedByCluster: true });
  return toFinding("NodeSilent", pod, `waits for node ${pod.spec.nodeName} to report on it`);
}

/** Judges a pod that is being deleted, and whose kubelet has yet to confirm its end. */
export function judgeTerminatingPod(pod: Pod, moment: ViewAtTime): Finding {
  const { deletionTimestamp = "" } = pod.metadata;
  // A pod's deletion timestamp is the end of its grace period.
  const overdueAt = Date.parse(deletionTimestamp) + KUBELET_ACTS_WITHIN;
  const dueAt = overdueAt - (getNumber(pod, "metadata", "deletionGracePeriodSeconds") ?? 0) * SECOND;
  const name = pod.spec?.nodeName;
  const ending = (recheckAt?: number): Finding =>
    toFinding("PredecessorTerminating", pod, "is being deleted, and has yet to end", { recheckAt });
  if (!name) return ending();
  if (dueAt > moment.now) return ending(dueAt);

  const node = findNode(pod, moment);
  const ready = typeof node === "string" ? undefined : findCondition(node, "Ready");
  const details = {
    evidence: quote(ready),
    remedy: `bring node ${name} back or, once its machine is surely off, kubectl delete node ${name}`,
  };
  if (ready?.status === "Unknown") return blameNode(pod, HAS_STOPPED, details);
  if (overdueAt > moment.now) return ending(overdueAt);
  if (ready?.status === "False") return blameNode(pod, "is not ready", details);
  return toFinding("NodeSilent", pod, `has outlived its grace period, and waits for node ${name} to report its end`);
}

/** A finding on each of these pods that is being deleted and has not ended. */
export function judgeTerminatingPods(pods: readonly Pod[] | undefined, moment: ViewAtTime): Finding[] {
  return pods?.filter(isTerminating).map((pod) => judgeTerminatingPod(pod, moment)) ?? [];
}

/** Whether a finding names a node as the cause. */
export function isNodeFault({ reason }: Finding): boolean {
  return reason === "NodeNotReady" || reason === "NodeSilent";
}
