import { at, listAt, numberAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding, type Judge } from "../finding.ts";
import { conditionsIn, quote } from "../signals.ts";
import { unlessPodsAreStuck } from "./operands.ts";
import { isCurrent, latestGeneration, noStatus, ofType, outdated } from "./report.ts";

const GROUP = "monitoring.coreos.com";

function judgeServer(server: KubeObject, component: string, context: Context): Finding {
  if (at(server, "spec", "paused") === true)
    return finding("Paused", server, "is paused", { field: { key: "paused" } });
  const conditions = conditionsIn(server.status);
  if (conditions.length === 0) return noStatus(server, context);
  const [available, reconciled] = ["Available", "Reconciled"].map((type) => ofType(conditions, type));
  const unseen = outdated(server, latestGeneration(conditions), context);
  if (unseen) return unseen;
  if (reconciled?.status === "False") {
    return finding("Degraded", server, "cannot be reconciled", { evidence: quote(reconciled) });
  }
  // `Available` counts old pods too.
  const pods = numberAt(server, "status", "replicas") ?? 0;
  const updated = numberAt(server, "status", "updatedReplicas") ?? pods;
  const isUp = [available, reconciled].every((each) => each?.status === "True" && isCurrent(each, server));
  if (isUp && updated >= pods) return finding("Ready", server, "is available");
  if (isUp && at(server, "spec", "updateStrategy", "type") === "OnDelete") {
    return finding(
      "ReadyWithOldPods",
      server,
      `is available; its strategy leaves ${pods - updated} at an earlier revision`,
    );
  }
  const message = isUp ? `has ${updated} of ${pods} pods updated` : "is not available yet";
  const labels = {
    "app.kubernetes.io/managed-by": "prometheus-operator",
    "app.kubernetes.io/name": component,
    "app.kubernetes.io/instance": server.metadata.name ?? "",
  };
  const slow = finding("Reconciling", server, message, { evidence: quote(available) });
  return unlessPodsAreStuck(server, labels, slow, context);
}

/** The operator reports on these only under a feature gate, so no report is waited for. */
function judgeConfiguration(object: KubeObject, { hasStatus }: Context): Finding {
  if (!hasStatus) return finding("Exists", object, "exists", { final: true });
  const answers = listAt(object, "status", "bindings")
    .flatMap(conditionsIn)
    .filter((condition) => condition.type === "Accepted" && isCurrent(condition, object));
  const refusal = answers.find(({ status }) => status === "False");
  if (refusal) return finding("Degraded", object, "is refused by the operator", { evidence: quote(refusal) });
  if (answers.some(({ status }) => status === "True")) return finding("Ready", object, "is accepted");
  return finding("NoStatus", object, "has no status");
}

export const PROMETHEUS_OPERATOR: Readonly<Record<string, Judge>> = {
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
