import type { KubeObject } from "../../resource/object.ts";
import { type Finding, finding } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";

/** Metrics come minutes after the pods, and the target may be in a later wave, so an autoscaler holds nothing up. */
export function judgeAutoscaler(autoscaler: KubeObject): Finding {
  const noTarget = conditionOf(autoscaler, "AbleToScale", "False");
  if (noTarget) return finding("NoMetrics", autoscaler, "cannot scale its target yet", { evidence: quote(noTarget) });
  const active = conditionOf(autoscaler, "ScalingActive");
  if (active?.status === "True") return finding("Ready", autoscaler, "is scaling its target");
  if (active?.reason === "ScalingDisabled") return finding("Ready", autoscaler, "is idle, as its target has no pods");
  return finding("NoMetrics", autoscaler, "has no metrics yet", { evidence: quote(active) });
}
