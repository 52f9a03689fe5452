import { SECOND } from "../../resource/duration.ts";
import { at, fieldsAt, numberAt, textAt, toJson } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { type Condition, conditionOf, conditionsIn, isLeftFromBefore, notObserved, quote } from "../signals.ts";

export const OPERATOR_SPEAKS_WITHIN = 10 * SECOND;

/** The first of these that an object has stands for its readiness. */
const READY_TYPES = ["Ready", "Available", "Healthy", "Succeeded", "Established"];
const SOUNDS_LIKE_ERROR = /fail|error|invalid|denied|forbidden/i;

const PHASES = {
  Ready: /^(ready|running|active|available|bound|healthy|succeeded|successful|completed?|deployed|established)$/i,
  Degraded: /^(failed|failure|error|errored|degraded|unhealthy|invalid)$/i,
  Paused: /^(paused|suspended)$/i,
  Reconciling: /^(pending|progressing|creating|provisioning|initializing|starting|updating|upgrading|reconciling)$/i,
} as const;

function judgeStalled(object: KubeObject, stalled: Condition, context: Context): Finding {
  const evidence = quote(stalled);
  // The transition time stays when a new generation stalls too, and then the observed generation has moved.
  const isNews = context.changed && observedGenerationOf(object) !== undefined;
  return isNews || !isLeftFromBefore(stalled, context)
    ? finding("Stalled", object, "has stalled", { evidence })
    : finding("EarlierFailure", object, "stalled before this run", { evidence });
}

function judgeConditions(object: KubeObject, context: Context): Finding | undefined {
  const stalled = conditionOf(object, "Stalled", "True");
  if (stalled) return judgeStalled(object, stalled, context);
  const ready = READY_TYPES.map((type) => conditionOf(object, type)).find(Boolean);
  const error = [ready, conditionOf(object, "Synced")].find(
    (condition) => condition?.status === "False" && SOUNDS_LIKE_ERROR.test(condition.reason ?? ""),
  );
  if (error) return finding("Degraded", object, `is not ${error.type.toLowerCase()}`, { evidence: quote(error) });
  const reconciling = conditionOf(object, "Reconciling", "True");
  if (reconciling) return finding("Reconciling", object, "is being reconciled", { evidence: quote(reconciling) });
  if (!ready) return undefined;
  if (ready.status === "True") return finding("Ready", object, "is ready");
  return finding("Reconciling", object, "is not ready", { evidence: quote(ready) });
}

function judgePhase(object: KubeObject): Finding | undefined {
  const phase = textAt(object, "status", "phase") ?? textAt(object, "status", "state") ?? "";
  const reason = (Object.keys(PHASES) as (keyof typeof PHASES)[]).find((name) => PHASES[name].test(phase));
  const evidence = quote({ message: textAt(object, "status", "message") });
  return reason && finding(reason, object, `is ${phase}`, { evidence });
}

function observedGenerationOf(object: KubeObject): number | undefined {
  const ofConditions = conditionsIn(object.status).flatMap(({ observedGeneration }) => observedGeneration ?? []);
  return (
    numberAt(object, "status", "observedGeneration") ??
    conditionOf(object, "Ready")?.observedGeneration ??
    (ofConditions.length > 0 ? Math.max(...ofConditions) : undefined)
  );
}

/** Nothing has reported on this generation: give the operator a moment, then say so. */
export function unreported(object: KubeObject, message: string, { rehearsal }: Context): Finding {
  if (rehearsal) return finding("Rehearsal", object, "needs a running operator");
  return finding("NoStatus", object, message, { awaitReport: OPERATOR_SPEAKS_WITHIN });
}

/** Whether this run changed the object, and its status is still what it was before that. */
export function hasOldStatus(object: KubeObject, { changed, baseline }: Context): boolean {
  return changed && toJson(object.status) === toJson(at(baseline, "status"));
}

/** The kstatus conventions and common phases, for a kind with no rule of its own. */
export function judgeByConventions(object: KubeObject, context: Context): Finding {
  const observed = observedGenerationOf(object);
  // Some CRDs default the observed generation to -1, which is no report.
  const fields = Object.keys(fieldsAt(object, "status")).filter((key) => key !== "observedGeneration");
  if (fields.length === 0 && (observed ?? 0) <= 0) {
    if (context.hasStatus) return unreported(object, "has no status", context);
    return finding("Exists", object, "exists", { final: true });
  }
  if (observed === undefined && hasOldStatus(object, context)) {
    return unreported(object, "has a status that may be from before this change", context);
  }
  return (
    (observed === undefined ? undefined : notObserved(object, observed)) ??
    judgeConditions(object, context) ??
    judgePhase(object) ??
    (observed === undefined
      ? finding("NoStatus", object, "has a status that follows no known convention")
      : finding("Ready", object, "has been seen by its controller"))
  );
}
