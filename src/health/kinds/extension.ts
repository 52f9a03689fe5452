import { textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { backendTrouble } from "../admission.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";

export function judgeDefinition(definition: KubeObject): Finding {
  const conflict = conditionOf(definition, "NamesAccepted", "False");
  if (conflict) return finding("Degraded", definition, "has names that are taken", { evidence: quote(conflict) });
  return conditionOf(definition, "Established", "True")
    ? finding("Ready", definition, "is established", { final: true })
    : finding("Reconciling", definition, "is not established yet");
}

export function judgeApiService(service: KubeObject, context: Context): Finding {
  const available = conditionOf(service, "Available");
  if (available?.status === "True") return finding("Ready", service, "is available");
  if (context.rehearsal) return finding("Rehearsal", service, "needs a running backend");
  if (!available) return finding("Reconciling", service, "has not been checked yet");
  const [name, namespace] = ["name", "namespace"].map((key) => textAt(service, "spec", "service", key));
  const waitsOn = name && namespace ? backendTrouble(name, namespace, context) : [];
  const reason = waitsOn[0]?.state === "progressing" ? "Reconciling" : "Degraded";
  return finding(reason, service, "is not available", { evidence: quote(available), waitsOn });
}
