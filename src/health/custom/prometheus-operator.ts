import { getIn, getList, getNumber } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, type HealthRule, judgeExistence, toFinding } from "../finding.ts";
import { judgeOperands } from "../kinds/workload.ts";
import { findByType, parseConditions, quote } from "../signals.ts";
import { findLatestGeneration, isCurrent, judgeStaleness, toNoStatus } from "./conventions.ts";

const GROUP = "monitoring.coreos.com";

function judgeServer(server: KubeObject, component: string, context: HealthContext): Finding {
  if (getIn(server, "spec", "paused") === true)
    return toFinding("Paused", server, "is paused", { field: { key: "paused" } });
  const conditions = parseConditions(server.status);
  if (conditions.length === 0) return toNoStatus(server, context);
  const [available, reconciled] = ["Available", "Reconciled"].map((type) => findByType(conditions, type));
  const unseen = judgeStaleness(server, findLatestGeneration(conditions), context);
  if (unseen) return unseen;
  if (reconciled?.status === "False") {
    return toFinding("Degraded", server, "cannot be reconciled", { evidence: quote(reconciled) });
  }
  // `Available` counts old pods too.
  const pods = getNumber(server, "status", "replicas") ?? 0;
  const updated = getNumber(server, "status", "updatedReplicas") ?? pods;
  const isUp = [available, reconciled].every((each) => each?.status === "True" && isCurrent(each, server));
  if (isUp && updated >= pods) return toFinding("Ready", server, "is available");
  if (isUp && getIn(server, "spec", "updateStrategy", "type") === "OnDelete") {
    const message = `is available; its strategy leaves ${pods - updated} at an earlier revision`;
    return toFinding("ReadyWithOldPods", server, message);
  }
  const message = isUp ? `has ${updated} of ${pods} pods updated` : "is not available yet";
  const labels = {
    "app.kubernetes.io/managed-by": "prometheus-operator",
    "app.kubernetes.io/name": component,
    "app.kubernetes.io/instance": server.metadata.name ?? "",
  };
  const slow = toFinding("Reconciling", server, message, { evidence: quote(available) });
  return judgeOperands(server, labels, slow, context);
}

/** Judges a monitor or a rule. The operator reports on these only under a feature gate, so no report is waited for. */
function judgeConfiguration(object: KubeObject, { hasStatus }: HealthContext): Finding {
  if (!hasStatus) return judgeExistence(object);
  const answers = getList(object, "status", "bindings")
    .flatMap(parseConditions)
    .filter((condition) => condition.type === "Accepted" && isCurrent(condition, object));
  const refusal = answers.find(({ status }) => status === "False");
  if (refusal) return toFinding("Degraded", object, "is refused by the operator", { evidence: quote(refusal) });
  if (answers.some(({ status }) => status === "True")) return toFinding("Ready", object, "is accepted");
  return toFinding("NoStatus", object, "has no status");
}

export const PROMETHEUS_OPERATOR: Readonly<Record<string, HealthRule>> = {
  [`${GROUP}/Prometheus`]: (server, context) => judgeServer(server, "prometheus", context),
  [`${GROUP}/PrometheusAgent`]: (server, context) => judgeServer(server, "prometheus-agent", context),
  [`${GROUP}/Alertmanager`]: (server, context) => judgeServer(server, "alertmanager", context),
  [`${GROUP}/ThanosRuler`]: (server, context) => judgeServer(server, "thanos-ruler", context),
  [`${GROUP}/ServiceMonitor`]: judgeConfiguration,
  [`${GROUP}/PodMonitor`]: judgeConfiguration,
  [`${GROUP}/Probe`]: judgeConfiguration,
  [`${GROUP}/ScrapeConfig`]: judgeConfiguration,
  [`${GROUP}/PrometheusRule`]: judgeConfiguration,
  [`${GROUP}/AlertmanagerConfig`]: judgeConfiguration,
};
