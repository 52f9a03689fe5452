import { kindKeyOf, refOf } from "../resource/identity.ts";
import { API_SERVICE, AUTOSCALER, CLAIM, CRD, isBuiltInGroup, VOLUME } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { judgeByCheck } from "./check.ts";
import { judgeCustom } from "./custom/custom.ts";
import { type Context, type Finding, finding, type Judge } from "./finding.ts";
import { judgeIngress, judgeService } from "./kinds/address.ts";
import { judgeAutoscaler } from "./kinds/autoscaler.ts";
import { judgeClaim, judgeVolume } from "./kinds/claim.ts";
import { judgeDaemonSet } from "./kinds/daemon-set.ts";
import { judgeDeployment, judgeReplicaSet } from "./kinds/deployment.ts";
import { judgeApiService, judgeDefinition } from "./kinds/extension.ts";
import { judgeJob, judgeVanishedJob } from "./kinds/job.ts";
import { judgeStatefulSet } from "./kinds/stateful-set.ts";
import { judgePod } from "./pod/pod.ts";
import { superseded } from "./superseded.ts";
import { terminating } from "./terminating.ts";
import { judgeWaitFor } from "./wait-for/wait-for.ts";
import type { WaitRules } from "./wait-rules.ts";

/** Each takes objects of its own kind, whose fields the server has validated. */
const JUDGES = new Map<string, Judge>([
  ["Pod", judgePod],
  ["apps/Deployment", judgeDeployment],
  ["apps/ReplicaSet", judgeReplicaSet],
  ["ReplicationController", judgeReplicaSet],
  ["apps/StatefulSet", judgeStatefulSet],
  ["apps/DaemonSet", judgeDaemonSet],
  ["batch/Job", judgeJob],
  [CLAIM, judgeClaim],
  [VOLUME, judgeVolume],
  ["Service", judgeService],
  ["networking.k8s.io/Ingress", judgeIngress],
  [AUTOSCALER, judgeAutoscaler],
  [CRD, judgeDefinition],
  [API_SERVICE, judgeApiService],
]);

function judgeByKind(object: KubeObject, context: Context): Finding {
  const judgeKind = JUDGES.get(kindKeyOf(object));
  if (judgeKind) return judgeKind(object, context);
  if (isBuiltInGroup(refOf(object).group)) return finding("Exists", object, "exists", { final: true });
  return judgeCustom(object, context);
}

function judgeAsAsked(object: KubeObject, rules: WaitRules, context: Context): Finding {
  if (rules.skip) return finding("WaitSkipped", object, "is not waited for, as its annotation asks", { final: true });
  if (rules.waitFor) return judgeWaitFor(object, rules.waitFor, judgeByKind, context);
  const health = context.healthCheck?.(object);
  return health ? judgeByCheck(object, health, context) : judgeByKind(object, context);
}

/** How an object is doing at this moment. */
export function judge(object: KubeObject, rules: WaitRules, context: Context): Finding {
  const leaving = terminating(object, context);
  if (!leaving) return superseded(object, context) ?? judgeAsAsked(object, rules, context);
  return endOf(object, rules, context) ?? leaving;
}

function isEnd({ reason, state }: Finding): boolean {
  return reason === "Completed" || (state === "failed" && reason !== "PodFailed");
}

/** A Job or a pod that had ended keeps its outcome, however soon it is cleaned up. */
function endOf(object: KubeObject, rules: WaitRules, context: Context): Finding | undefined {
  const last = judgeAsAsked(object, rules, context);
  if (!rules.waitFor || last.state !== "ready") return isEnd(last) ? last : undefined;
  return isEnd(judgeByKind(object, context)) ? last : undefined;
}

/** For an object that has gone, as it was last seen. */
export function judgeVanished(object: KubeObject, rules: WaitRules, context: Context): Finding {
  return (
    endOf(object, rules, context) ??
    (kindKeyOf(object) === "batch/Job" ? judgeVanishedJob(object, context) : undefined) ??
    finding("Deleted", object, "was deleted while the sync waited for it")
  );
}
