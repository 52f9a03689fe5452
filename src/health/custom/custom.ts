import { kindKeyOf } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { APPLICATION_SET } from "./application-set.ts";
import { ARGO_ROLLOUTS } from "./argo-rollouts.ts";
import { ARGO_WORKFLOWS } from "./argo-workflows.ts";
import { CERT_MANAGER } from "./cert-manager.ts";
import { CLOUDNATIVE_PG } from "./cloudnative-pg.ts";
import { judgeByConventions } from "./conventions.ts";
import { EXTERNAL_SECRETS } from "./external-secrets.ts";
import { GATEWAY_API } from "./gateway-api.ts";
import { PROMETHEUS_OPERATOR } from "./prometheus-operator.ts";
import { noStatus } from "./report.ts";

/** By kind key. A CRD may allow anything, so each must accept any shape. */
export const CUSTOM_JUDGES = new Map(
  Object.entries({
    ...APPLICATION_SET,
    ...ARGO_ROLLOUTS,
    ...ARGO_WORKFLOWS,
    ...CERT_MANAGER,
    ...CLOUDNATIVE_PG,
    ...EXTERNAL_SECRETS,
    ...GATEWAY_API,
    ...PROMETHEUS_OPERATOR,
  }),
);

export function judgeCustom(object: KubeObject, context: Context): Finding {
  // As in Argo CD, an app of apps waits for its children only by a health script.
  if (kindKeyOf(object) === "argoproj.io/Application") return finding("Exists", object, "exists", { final: true });
  const found = (CUSTOM_JUDGES.get(kindKeyOf(object)) ?? judgeByConventions)(object, context);
  // A CRD's default status may say Pending, and in a rehearsal nothing will ever change that.
  return context.rehearsal && found.state === "progressing" ? noStatus(object, context) : found;
}
