/** Which health rule applies to which kind. */

import { getKindKey, toRef } from "../core/identity.ts";
import { API_SERVICE, AUTOSCALER, CLAIM, CRD, isBuiltInGroup, VOLUME } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { ARGO_CD } from "./custom/argo-cd.ts";
import { ARGO_ROLLOUTS } from "./custom/argo-rollouts.ts";
import { ARGO_WORKFLOWS } from "./custom/argo-workflows.ts";
import { CERT_MANAGER } from "./custom/cert-manager.ts";
import { CLOUDNATIVE_PG } from "./custom/cloudnative-pg.ts";
import { judgeByConventions } from "./custom/conventions.ts";
import { EXTERNAL_SECRETS } from "./custom/external-secrets.ts";
import { GATEWAY_API } from "./custom/gateway-api.ts";
import { toNoStatus } from "./custom/operator-status.ts";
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

/**
 * Every health rule, by kind key. The rule for one of Kubernetes' own kinds goes in `kinds/`, and may trust the types
 * of the fields, which the server has validated. The rules for an operator go in one file of `custom/`, and must accept
 * any shape, since a CRD may allow anything.
 */
export const HEALTH_RULES: ReadonlyMap<string, HealthRule> = new Map(
  Object.entries<HealthRule>({
    Pod: judgePod,
    "apps/Deployment": judgeDeployment,
    "apps/ReplicaSet": judgeReplicaSet,
    ReplicationController: judgeReplicaSet,
    "apps/StatefulSet": judgeStatefulSet,
    "apps/DaemonSet": judgeDaemonSet,
    "batch/Job": judgeJob,
    [CLAIM]: judgeClaim,
    [VOLUME]: judgeVolume,
    Service: judgeService,
    "networking.k8s.io/Ingress": judgeIngress,
    [AUTOSCALER]: judgeAutoscaler,
    [CRD]: judgeCrd,
    [API_SERVICE]: judgeApiService,
    ...ARGO_CD,
    ...ARGO_ROLLOUTS,
    ...ARGO_WORKFLOWS,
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
  if (isBuiltInGroup(toRef(object).group)) return (rule ?? judgeExistence)(object, context);
  const found = (rule ?? judgeByConventions)(object, context);
  // A CRD's default status may say Pending, and in a rehearsal nothing will ever change that.
  return context.rehearsal && found.state === "progressing" ? toNoStatus(object, context) : found;
}
