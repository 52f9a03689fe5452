import { getIn, getNumber, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, type HealthRule, toFinding } from "../finding.ts";
import { judgeOperands } from "../kinds/workload.ts";
import { findCondition, quote } from "../signals.ts";
import { judgeRun, judgeStaleness, toNoStatus } from "./conventions.ts";

const GROUP = "postgresql.cnpg.io";
const HEALTHY = "Cluster in healthy state";
const SUPERVISED = "Waiting for user action";
/** The phases, which are sentences, that tell of an error. The operator goes on reconciling in each of them. */
const IN_ERROR = /\b(cannot|unable|invalid|unrecoverable)\b/i;

function judgeSuspension(cluster: KubeObject): Finding | undefined {
  const { annotations } = cluster.metadata;
  if (annotations?.["cnpg.io/reconciliationLoop"] === "disabled") {
    return toFinding("Paused", cluster, "has its reconciliation switched off");
  }
  if (annotations?.["cnpg.io/hibernation"] !== "on") return undefined;
  const hibernation = findCondition(cluster, "cnpg.io/hibernation");
  if (hibernation?.status === "True") return toFinding("Paused", cluster, "is hibernated");
  return toFinding("Reconciling", cluster, "is going into hibernation", { evidence: quote(hibernation) });
}

function judgeCluster(cluster: KubeObject, context: HealthContext): Finding {
  const phase = getText(cluster, "status", "phase");
  if (!phase) return toNoStatus(cluster, context);
  const evidence = quote({ reason: phase, message: getText(cluster, "status", "phaseReason") });
  if (IN_ERROR.test(phase)) return toFinding("Degraded", cluster, "reports an error", { evidence });
  const switchedOff = judgeSuspension(cluster);
  if (switchedOff) return switchedOff;
  if (phase === SUPERVISED) {
    const remedy = "switch over or restart its primary with kubectl cnpg";
    return toFinding("Paused", cluster, "waits for a supervised update of its primary", { evidence, remedy });
  }
  const desired = getNumber(cluster, "spec", "instances") ?? 1;
  const ready = getNumber(cluster, "status", "readyInstances") ?? 0;
  const progress = `has ${ready} of ${desired} instances ready`;
  // A Cluster's status names no generation.
  if (phase === HEALTHY && ready >= desired) {
    return judgeStaleness(cluster, undefined, context) ?? toFinding("Ready", cluster, progress);
  }
  const slow = toFinding("Reconciling", cluster, progress, { evidence });
  return judgeOperands(cluster, { "cnpg.io/cluster": cluster.metadata.name ?? "" }, slow, context);
}

/** Judges what is declared inside Postgres. Its observed generation moves only on success. */
function judgeApplied(object: KubeObject, context: HealthContext): Finding {
  const applied = getIn(object, "status", "applied");
  const evidence = quote({ message: getText(object, "status", "message") });
  if (applied === false) return toFinding("Degraded", object, "could not be applied", { evidence });
  if (applied !== true) return { ...toNoStatus(object, context), evidence };
  const observed = getNumber(object, "status", "observedGeneration");
  return judgeStaleness(object, observed, context) ?? toFinding("Ready", object, "is applied");
}

function judgeBackup(backup: KubeObject, context: HealthContext): Finding {
  const error = quote({ message: getText(backup, "status", "error") });
  const found = judgeRun(backup, { success: "completed", failures: ["failed"] }, context, error);
  const isHeld = /^(walArchivingFailing|invalid)/.test(getText(backup, "status", "phase") ?? "");
  return isHeld ? toFinding("Degraded", backup, found.message, { evidence: found.evidence }) : found;
}

export const CLOUDNATIVE_PG: Readonly<Record<string, HealthRule>> = {
  [`${GROUP}/Cluster`]: judgeCluster,
  [`${GROUP}/Database`]: judgeApplied,
  [`${GROUP}/Publication`]: judgeApplied,
  [`${GROUP}/Subscription`]: judgeApplied,
  [`${GROUP}/Backup`]: judgeBackup,
};
