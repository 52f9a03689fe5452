import { at, numberAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding, type Judge } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";
import { unlessPodsAreStuck } from "./operands.ts";
import { noStatus, outdated } from "./report.ts";
import { judgeRun } from "./run.ts";

const GROUP = "postgresql.cnpg.io";
const HEALTHY = "Cluster in healthy state";
const SUPERVISED = "Waiting for user action";
/** The operator's phases are sentences. It goes on reconciling in each of those that tell of an error. */
const IN_ERROR = /\b(cannot|unable|invalid|unrecoverable)\b/i;

function judgeSwitchedOff(cluster: KubeObject): Finding | undefined {
  const { annotations } = cluster.metadata;
  if (annotations?.["cnpg.io/reconciliationLoop"] === "disabled") {
    return finding("Paused", cluster, "has its reconciliation switched off");
  }
  if (annotations?.["cnpg.io/hibernation"] !== "on") return undefined;
  const hibernation = conditionOf(cluster, "cnpg.io/hibernation");
  if (hibernation?.status === "True") return finding("Paused", cluster, "is hibernated");
  return finding("Reconciling", cluster, "is going into hibernation", { evidence: quote(hibernation) });
}

function judgeCluster(cluster: KubeObject, context: Context): Finding {
  const phase = textAt(cluster, "status", "phase");
  if (!phase) return noStatus(cluster, context);
  const evidence = quote({ reason: phase, message: textAt(cluster, "status", "phaseReason") });
  if (IN_ERROR.test(phase)) return finding("Degraded", cluster, "reports an error", { evidence });
  const switchedOff = judgeSwitchedOff(cluster);
  if (switchedOff) return switchedOff;
  if (phase === SUPERVISED) {
    const remedy = "switch over or restart its primary with kubectl cnpg, and sync again";
    return finding("Paused", cluster, "waits for a supervised update of its primary", { evidence, remedy });
  }
  const desired = numberAt(cluster, "spec", "instances") ?? 1;
  const ready = numberAt(cluster, "status", "readyInstances") ?? 0;
  const progress = `has ${ready} of ${desired} instances ready`;
  // A Cluster's status names no generation.
  if (phase === HEALTHY && ready >= desired) {
    return outdated(cluster, undefined, context) ?? finding("Ready", cluster, progress);
  }
  const slow = finding("Reconciling", cluster, progress, { evidence });
  return unlessPodsAreStuck(cluster, { "cnpg.io/cluster": cluster.metadata.name ?? "" }, slow, context);
}

/** For what is declared inside Postgres. Its observed generation moves only on success. */
function judgeApplied(object: KubeObject, context: Context): Finding {
  const applied = at(object, "status", "applied");
  const evidence = quote({ message: textAt(object, "status", "message") });
  if (applied === false) return finding("Degraded", object, "could not be applied", { evidence });
  if (applied !== true) return { ...noStatus(object, context), evidence };
  const observed = numberAt(object, "status", "observedGeneration");
  return outdated(object, observed, context) ?? finding("Ready", object, "is applied");
}

function judgeBackup(backup: KubeObject, context: Context): Finding {
  const error = quote({ message: textAt(backup, "status", "error") });
  const found = judgeRun(backup, { success: "completed", failures: ["failed"] }, context, error);
  const isHeld = /^(walArchivingFailing|invalid)/.test(textAt(backup, "status", "phase") ?? "");
  return isHeld ? finding("Degraded", backup, found.message, { evidence: found.evidence }) : found;
}

export const CLOUDNATIVE_PG: Readonly<Record<string, Judge>> = {
  [`${GROUP}/Cluster`]: judgeCluster,
  [`${GROUP}/Database`]: judgeApplied,
  [`${GROUP}/Publication`]: judgeApplied,
  [`${GROUP}/Subscription`]: judgeApplied,
  [`${GROUP}/Backup`]: judgeBackup,
};
