/** The built-in kinds that their conditions alone describe: autoscalers, CRDs and APIServices. */

import { getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, toFinding } from "../finding.ts";
import { judgeBackend } from "../rejection.ts";
import { findCondition, quote } from "../signals.ts";

/** Judges an autoscaler. It holds nothing up, as metrics come minutes late and its target may be in a later wave. */
export function judgeAutoscaler(autoscaler: KubeObject): Finding {
  const noTarget = findCondition(autoscaler, "AbleToScale", "False");
  if (noTarget) return toFinding("NoMetrics", autoscaler, "cannot scale its target yet", { evidence: quote(noTarget) });
  const active = findCondition(autoscaler, "ScalingActive");
  if (active?.status === "True") return toFinding("Ready", autoscaler, "is scaling its target");
  if (active?.reason === "ScalingDisabled") return toFinding("Ready", autoscaler, "is idle, as its target has no pods");
  return toFinding("NoMetrics", autoscaler, "has no metrics yet", { evidence: quote(active) });
}

export function judgeCrd(definition: KubeObject): Finding {
  const conflict = findCondition(definition, "NamesAccepted", "False");
  if (conflict) return toFinding("Degraded", definition, "has names that are taken", { evidence: quote(conflict) });
  return findCondition(definition, "Established", "True")
    ? toFinding("Ready", definition, "is established", { final: true })
    : toFinding("Reconciling", definition, "is not established yet");
}

export function judgeApiService(service: KubeObject, context: HealthContext): Finding {
  const available = findCondition(service, "Available");
  if (available?.status === "True") return toFinding("Ready", service, "is available");
  if (context.rehearsal) return toFinding("Rehearsal", service, "needs a running backend");
  if (!available) return toFinding("Reconciling", service, "has not been checked yet");
  const [name, namespace] = ["name", "namespace"].map((key) => getText(service, "spec", "service", key));
  const waitsOn = name && namespace ? judgeBackend(name, namespace, context) : [];
  const reason = waitsOn[0]?.state === "progressing" ? "Reconciling" : "Degraded";
  return toFinding(reason, service, "is not available", { evidence: quote(available), waitsOn });
}
