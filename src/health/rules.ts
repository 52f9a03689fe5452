/** Which health rule applies to which kind. */

import { getKindKey } from "../core/identity.ts";
import { API_SERVICE, AUTOSCALER, CLAIM, CRD, VOLUME } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { ARGO } from "./custom/argo.ts";
import { CERT_MANAGER } from "./custom/cert-manager.ts";
import { CLOUDNATIVE_PG } from "./custom/cloudnative-pg.ts";
import { judgeByConventions, toNoStatus } from "./custom/conventions.ts";
import { EXTERNAL_SECRETS } from "./custom/external-secrets.ts";
import { GATEWAY_API } from "./custom/gateway-api.ts";
import { PROMETHEUS_OPERATOR } from "./custom/prometheus-operator.ts";
import { type Finding, type HealthContext, type HealthRule, judgeExistence } from "./finding.ts";
import { judgeApiService, judgeAutoscaler, judgeCrd } from "./kinds/by-condition.ts";
import { judgeDaemonSet } from "./kinds/daemon-set.ts";
import { judgeDeployment, judgeReplicaSet } from "./kinds/deployment.ts";
import { judgeJob } from "./kinds/job.ts";
import { judgeIngress, judgeService } from "./kinds/load-balancer.ts";
import { judgePod } from "./kinds/pod/pod.ts";
import { judgeStatefulSet } from "./kinds/stateful-set.ts";
import { judgeClaim, judgeVolume } from "./kinds/volume.ts";
import { isCustom, judgeGeneration } from "./signals.ts";

/** Holds a workload's rule back until its status is about its current generation. */
function onceObserved(rule: HealthRule): HealthRule {
  return (workload: KubeObject & { status?: { observedGeneration?: number } }, context) =>
    judgeGeneration(workload, workload.status?.observedGeneration) ?? rule(workload, context);
}

/**
 * Every health rule, by kind key. The rule for one of Kubernetes' own kinds goes in `kinds/`, and may trust the types
 * of the fields, which the server has validated. The rules for an operator go in one file of `custom/`, and must accept
 * any shape, since a CRD may allow anything.
 */
export const HEALTH_RULES: ReadonlyMap<string, HealthRule> = new Map(
  Object.entries<HealthRule>({
    Pod: judgePod,
    "apps/Deployment": onceObserved(judgeDeployment),
    "apps/ReplicaSet": onceObserved(judgeReplicaSet),
    ReplicationController: onceObserved(judgeReplicaSet),
    "apps/StatefulSet": onceObserved(judgeStatefulSet),
    "apps/DaemonSet": onceObserved(judgeDaemonSet),
    "batch/Job": judgeJob,
    [CLAIM]: judgeClaim,
    [VOLUME]: judgeVolume,
    Service: judgeService,
    "networking.k8s.io/Ingress": judgeIngress,
    [AUTOSCALER]: judgeAutoscaler,
    [CRD]: judgeCrd,
    [API_SERVICE]: judgeApiService,
    ...ARGO,
    ...CERT_MANAGER,
    ...CLOUDNATIVE_PG,
    ...EXTERNAL_SECRETS,
    ...GATEWAY_API,
    ...PROMETHEUS_OPERATOR,
  }),
);

/** Judges an object by the rule for its kind. With none, a built-in kind need only exist, and others follow kstatus. */
export function judgeByKind(object: KubeObject, context: HealthContext): Finding {
  const rule = HEALTH_RULES.get(getKindKey(object));
  if (!isCustom(object)) return (rule ?? judgeExistence)(object, context);
  const found = (rule ?? judgeByConventions)(object, context);
  // A CRD's default status may say Pending, and in a rehearsal nothing will ever change that.
  return context.rehearsal && found.state === "progressing" ? toNoStatus(object, context) : found;
}
