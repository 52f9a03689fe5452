import { at, fieldsAt, numberAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { type Condition, isLeftFromBefore, quote } from "../signals.ts";
import {
  generationIn,
  isCurrent,
  latestGeneration,
  maybeOld,
  noStatus,
  ofType,
  outdated,
  reportedIn,
} from "./report.ts";

/** The first of these that an object has stands for its readiness. */
const READY_TYPES = ["Ready", "Available", "Healthy", "Succeeded", "Established", "Completed", "Complete"];
/** Not `NoErrors`. */
const SOUNDS_LIKE_ERROR = /(?<!no|not)(fail|error|invalid|denied|forbidden)|DeadlineExceeded|aborted/i;
/** Conditions that are bad news when they are true. */
const ALARM_TYPE = /^(Degraded|Failed|Failure|Error|Invalid|InvalidSpec|NotReady)$/;
/** Conditions of which False may be good news. */
const NEGATIVE_TYPE = /Degraded|Fail|Error|Invalid|NotReady|Unhealthy|Stalled|Reconciling|Paused|Suspended/;

const PHASES = {
  Ready: /^(ready|running|active|available|bound|healthy|succeeded|successful|completed?|deployed|established)$/i,
  Degraded: /^(failed|failure|error|errored|degraded|unhealthy|invalid)$/i,
  Paused: /^(paused|suspended)$/i,
  Reconciling:
    /^(pending|progressing|creating|provisioning|initializing|starting|updating|upgrading|reconciling|scaling(up|down)?)$/i,
} as const;

function isError({ type, status, reason = "", message }: Condition): boolean {
  if (type === "NotReady") return status === "True" && (SOUNDS_LIKE_ERROR.test(reason) || reason.endsWith("Exception"));
  if (ALARM_TYPE.test(type)) return status === "True";
  if (type.startsWith("Complete") && status === "True") return SOUNDS_LIKE_ERROR.test(reason);
  if (status !== "False" || NEGATIVE_TYPE.test(type)) return false;
  // Some controllers give no reasons, and a message only when a sync has failed.
  return reason ? SOUNDS_LIKE_ERROR.test(reason) : type === "Synced" && Boolean(message);
}

function degraded(object: KubeObject, error: Condition): Finding {
  return finding("Degraded", object, `has ${error.type}=${error.status}`, { evidence: quote(error) });
}

function judgeStalled(object: KubeObject, stalled: Condition, context: Context): Finding {
  const evidence = quote(stalled);
  // The transition time stays when a new generation stalls too, and then the observed generation has moved.
  const isNews = context.changed && observedGenerationOf(object) !== undefined;
  return isNews || !isLeftFromBefore(stalled, context)
    ? finding("Stalled", object, "has stalled", { evidence })
    : finding("EarlierFailure", object, "stalled before this run", { evidence });
}

function judgePhase(object: KubeObject): Finding | undefined {
  const phase = textAt(object, "status", "phase") ?? textAt(object, "status", "state") ?? "";
  const reason = (Object.keys(PHASES) as (keyof typeof PHASES)[]).find((name) => PHASES[name].test(phase));
  const evidence = quote({ message: textAt(object, "status", "message") });
  return reason && finding(reason, object, `is ${phase}`, { evidence });
}

/** What the conditions that stand for the whole object say against it. */
function objection(object: KubeObject, conditions: Condition[], context: Context): Finding | undefined {
  const [stalled, synced, reconciling] = ["Stalled", "Synced", "Reconciling"].map((type) => ofType(conditions, type));
  if (stalled?.status === "True") return judgeStalled(object, stalled, context);
  const ready = readinessIn(conditions);
  const error = [ready, synced].find((condition) => condition && isError(condition));
  if (error) return degraded(object, error);
  if (synced?.status === "False" && /paused/i.test(synced.reason ?? "")) {
    return finding("Paused", object, "is paused", { evidence: quote(synced) });
  }
  const busy = reconciling?.status === "True" ? reconciling : synced?.status === "False" ? synced : undefined;
  return busy && finding("Reconciling", object, "is being reconciled", { evidence: quote(busy) });
}

function readinessIn(conditions: readonly Condition[]): Condition | undefined {
  return READY_TYPES.map((type) => ofType(conditions, type)).find(Boolean);
}

/** For an object that is not `Ready`. A condition such as `Available` stays true through a rollout that has failed. */
function setback(object: KubeObject, conditions: Condition[]): Finding | undefined {
  const alarm = conditions.find((each) => (ALARM_TYPE.test(each.type) || each.type === "Progressing") && isError(each));
  if (alarm) return degraded(object, alarm);
  const phase = judgePhase(object);
  if (phase && phase.state !== "ready") return phase;
  const ready = readinessIn(conditions);
  const unready = conditions.find((each) =>
    each.type === "NotReady" ? each.status === "True" : each === ready && each.status !== "True",
  );
  const [desired, up] = [numberAt(object, "spec", "replicas"), numberAt(object, "status", "readyReplicas")];
  if (unready && desired === 0) return finding("NoStatus", object, "has no pods to run", { evidence: quote(unready) });
  if (unready) return finding("Reconciling", object, "is not ready", { evidence: quote(unready) });
  if (desired === undefined || up === undefined || up >= desired) return undefined;
  return finding("Reconciling", object, `has ${up} of ${desired} replicas ready`);
}

/** With no condition that stands for the whole, success needs every sign to agree. */
function judgeSigns(object: KubeObject, conditions: Condition[]): Finding {
  const phase = judgePhase(object);
  const error = conditions.find(isError);
  if (error && !phase) return degraded(object, error);
  const doubts = conditions.filter(({ type, status }) => (status === "True") === NEGATIVE_TYPE.test(type));
  if (phase && doubts.length === 0) return phase;
  const isOnlyConditions = Object.keys(fieldsAt(object, "status")).every((key) =>
    /^(observedGeneration|conditions)$/.test(key),
  );
  if (doubts.length === 0 && isOnlyConditions && observedGenerationOf(object) !== undefined) {
    return finding("Ready", object, "has been seen by its controller");
  }
  const evidence = doubts.flatMap(({ type, status, reason }) =>
    quote({ reason: `${type}=${status}`, message: reason }),
  );
  return finding("NoStatus", object, "has a status that follows no known convention", { evidence });
}

function observedGenerationOf(object: KubeObject): number | undefined {
  const conditions = reportedIn(object.status);
  return (
    generationIn(at(object, "status", "observedGeneration"), object) ??
    ofType(conditions, "Ready")?.observedGeneration ??
    latestGeneration(conditions)
  );
}

/** Whether the status holds nothing but a CRD's defaults, such as an observed generation of -1. */
function isBlank(object: KubeObject): boolean {
  const observed = observedGenerationOf(object) ?? 0;
  const others = Object.keys(fieldsAt(object, "status")).filter(
    (key) => !/^(observedGeneration|conditions)$/.test(key),
  );
  return observed < 0 || (observed === 0 && others.length === 0 && reportedIn(object.status).length === 0);
}

/** The kstatus conventions and common phases, for a kind with no rule of its own. */
export function judgeByConventions(object: KubeObject, context: Context): Finding {
  if (isBlank(object)) {
    return context.hasStatus ? noStatus(object, context) : finding("Exists", object, "exists", { final: true });
  }
  const unseen = outdated(object, observedGenerationOf(object), context);
  if (unseen) return unseen;

  const all = reportedIn(object.status);
  // Some controllers append, so that only the last of each type holds.
  const conditions = all.filter((each) => each === ofType(all, each.type) && isCurrent(each, object));
  const against = objection(object, conditions, context);
  if (against) return against;
  const ready = readinessIn(all);
  if (ready && !isCurrent(ready, object)) return maybeOld(object, context);
  const isReady = ready?.type === "Ready" && ready.status === "True";
  const behind = isReady ? undefined : setback(object, conditions);
  return behind ?? (ready ? finding("Ready", object, "is ready") : judgeSigns(object, conditions));
}
