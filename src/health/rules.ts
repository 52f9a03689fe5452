import { getKindKey } from "../core/identity.ts";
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
import { type Finding, type HealthContext, toFinding } from "./finding.ts";

/** By kind key. A CRD may allow anything, so each must accept any shape. */
export const CUSTOM_JUDGES = new Map(
  Object.entries({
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

export function judgeCustom(object: KubeObject, context: HealthContext): Finding {
  // As in Argo CD, an app of apps waits for its children only by a health script.
  if (getKindKey(object) === "argoproj.io/Application") return toFinding("Exists", object, "exists", { final: true });
  const found = (CUSTOM_JUDGES.get(getKindKey(object)) ?? judgeByConventions)(object, context);
  // A CRD's default status may say Pending, and in a rehearsal nothing will ever change that.
  return context.rehearsal && found.state === "progressing" ? toNoStatus(object, context) : found;
}
