import { refOf } from "../resource/identity.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { hasOldStatus, maybeOld } from "./custom/report.ts";
import { type Context, type Finding, finding } from "./finding.ts";
import type { Reason } from "./reasons.ts";
import type { Health } from "./verdict.ts";

const REASON_FOR: Readonly<Record<Health["status"], Reason>> = {
  Healthy: "Ready",
  Progressing: "Reconciling",
  Missing: "Reconciling",
  "": "Reconciling",
  Suspended: "Paused",
  Degraded: "Degraded",
  Unknown: "HealthScriptError",
};

export function judgeByCheck(object: KubeObject, { status, message }: Health, context: Context): Finding {
  const reason = REASON_FOR[status];
  if (!isBuiltInGroup(refOf(object).group)) {
    // Few scripts look at the generation, so one may call the last revision's status healthy.
    const isStale = reason === "Ready" && object.status !== undefined && hasOldStatus(object, context);
    const isUnattended = reason === "Reconciling" && context.rehearsal;
    if (isStale || isUnattended) return maybeOld(object, context);
  }
  return finding(reason, object, `is ${status || "of no status"} by its health check`, {
    evidence: message ? [message] : [],
  });
}
