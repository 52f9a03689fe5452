/** What custom resources have in common: whether a status is current, runs that end, and kstatus's conditions. */

import { getFields, getIn, getNumber, getText, toJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { type Finding, type HealthContext, judgeExistence, toFinding } from "../finding.ts";
import {
  findByType,
  findCondition,
  isLeftFromBefore,
  judgeGeneration,
  type ObjectCondition,
  parseConditions,
  quote,
} from "../signals.ts";

export const OPERATOR_REPORTS_WITHIN = 10 * SECOND;

/** The finding on a generation that nothing has reported on. The operator first gets a moment to do so. */
export function toUnreported(object: KubeObject, message: string, { rehearsal }: HealthContext): Finding {
  if (rehearsal) return toFinding("Rehearsal", object, "needs a running operator");
  return toFinding("NoStatus", object, message, { awaitReport: OPERATOR_REPORTS_WITHIN });
}

export function toNoStatus(object: KubeObject, context: HealthContext): Finding {
  return toUnreported(object, "has no status", context);
}

export function toMaybeStale(object: KubeObject, context: HealthContext): Finding {
  const [error] = quote(findCondition(object, "Ready", "False"));
  const said = error ? `, and that says it is not ready (${error})` : "";
  return toUnreported(object, `has a status that may be from before this change${said}`, context);
}

/** Whether this run changed the object, and its status is still what it was before that. */
export function hasStaleStatus(object: KubeObject, { changed, baseline }: HealthContext): boolean {
  return changed && toJson(object.status) === toJson(getIn(baseline, "status"));
}

/** Why a status cannot be taken as one on this generation. `observed` is the generation that it names, if any. */
export function judgeStaleness(
  object: KubeObject,
  observed: number | undefined,
  context: HealthContext,
): Finding | undefined {
  if (observed !== undefined) return judgeGeneration(object, observed);
  return hasStaleStatus(object, context) ? toMaybeStale(object, context) : undefined;
}

/** Parses a generation, which some controllers write as a string. A number above the object's own is a hash. */
export function parseGeneration(value: unknown, { metadata }: KubeObject): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || !/^\d+$/.test(value)) return undefined;
  return Number(value) <= (metadata.generation ?? 0) ? Number(value) : undefined;
}

export function findLatestGeneration(conditions: readonly ObjectCondition[]): number | undefined {
  const generations = conditions.flatMap(({ observedGeneration }) => observedGeneration ?? []);
  return generations.length > 0 ? Math.max(...generations) : undefined;
}

export function isCurrent({ observedGeneration }: ObjectCondition, { metadata }: KubeObject): boolean {
  return observedGeneration === undefined || observedGeneration >= (metadata.generation ?? 0);
}

/** The conditions that a controller wrote. A CRD's default ones are dated at the epoch. */
export function parseReportedConditions(status: unknown): ObjectCondition[] {
  return parseConditions(status).filter(({ status, since }) => !(status === "Unknown" && since?.startsWith("1970-")));
}

/** The values of `status.phase` that a controller never leaves. */
type FinalPhases = { readonly success: string; readonly failures: readonly string[] };

/** Judges a kind that runs once to its end, as a Job does. */
export function judgeRun(run: KubeObject, ends: FinalPhases, context: HealthContext, details: string[] = []): Finding {
  const phase = getText(run, "status", "phase");
  if (!phase) return toNoStatus(run, context);
  if (phase === ends.success) {
    return judgeStaleness(run, undefined, context) ?? toFinding("Completed", run, "has completed", { final: true });
  }
  const evidence = [...quote({ message: getText(run, "status", "message") }), ...details];
  if (!ends.failures.includes(phase)) return toFinding("Running", run, `is ${phase}`, { evidence });
  return getText(context.baseline, "status", "phase") === phase
    ? toFinding("EarlierFailure", run, `ended as ${phase} before this run`, { evidence })
    : toFinding("Stalled", run, `has ended as ${phase}`, { evidence });
}

/** The conditions that stand for readiness. The first that an object has counts. */
const READY_TYPES = ["Ready", "Available", "Healthy", "Succeeded", "Established", "Completed", "Complete"];
/** The reasons that name an error, which `NoErrors` does not. */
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

function isError({ type, status, reason = "", message }: ObjectCondition): boolean {
  if (type === "NotReady") return status === "True" && (SOUNDS_LIKE_ERROR.test(reason) || reason.endsWith("Exception"));
  if (ALARM_TYPE.test(type)) return status === "True";
  if (type.startsWith("Complete") && status === "True") return SOUNDS_LIKE_ERROR.test(reason);
  if (status !== "False" || NEGATIVE_TYPE.test(type)) return false;
  // Some controllers give no reasons, and a message only when a sync has failed.
  return reason ? SOUNDS_LIKE_ERROR.test(reason) : type === "Synced" && Boolean(message);
}

function toDegraded(object: KubeObject, error: ObjectCondition): Finding {
  return toFinding("Degraded", object, `has ${error.type}=${error.status}`, { evidence: quote(error) });
}

function judgeStalled(object: KubeObject, stalled: ObjectCondition, context: HealthContext): Finding {
  const evidence = quote(stalled);
  // The transition time stays when a new generation stalls too, and then the observed generation has moved.
  const isFromThisRun = context.changed && findObservedGeneration(object) !== undefined;
  return isFromThisRun || !isLeftFromBefore(stalled, context)
    ? toFinding("Stalled", object, "has stalled", { evidence })
    : toFinding("EarlierFailure", object, "stalled before this run", { evidence });
}

function judgePhase(object: KubeObject): Finding | undefined {
  const phase = getText(object, "status", "phase") ?? getText(object, "status", "state") ?? "";
  const reason = (Object.keys(PHASES) as (keyof typeof PHASES)[]).find((name) => PHASES[name].test(phase));
  const evidence = quote({ message: getText(object, "status", "message") });
  return reason && toFinding(reason, object, `is ${phase}`, { evidence });
}

/** What the conditions that stand for the whole object say against it. */
function judgeMainConditions(object: KubeObject, conditions: ObjectCondition[], context: HealthContext) {
  const stalled = findByType(conditions, "Stalled");
  const synced = findByType(conditions, "Synced");
  const reconciling = findByType(conditions, "Reconciling");
  if (stalled?.status === "True") return judgeStalled(object, stalled, context);
  const ready = findReadyCondition(conditions);
  const error = [ready, synced].find((condition) => condition && isError(condition));
  if (error) return toDegraded(object, error);
  if (synced?.status === "False" && /paused/i.test(synced.reason ?? "")) {
    return toFinding("Paused", object, "is paused", { evidence: quote(synced) });
  }
  const busy = reconciling?.status === "True" ? reconciling : synced?.status === "False" ? synced : undefined;
  return busy && toFinding("Reconciling", object, "is being reconciled", { evidence: quote(busy) });
}

function findReadyCondition(conditions: readonly ObjectCondition[]): ObjectCondition | undefined {
  return READY_TYPES.map((type) => findByType(conditions, type)).find(Boolean);
}

/** Judges an object that is not `Ready`. A condition such as `Available` stays true through a failed rollout. */
function judgeUnready(object: KubeObject, conditions: ObjectCondition[]): Finding | undefined {
  const alarm = conditions.find((each) => (ALARM_TYPE.test(each.type) || each.type === "Progressing") && isError(each));
  if (alarm) return toDegraded(object, alarm);
  const phase = judgePhase(object);
  if (phase && phase.state !== "ready") return phase;
  const ready = findReadyCondition(conditions);
  const unready = conditions.find((each) =>
    each.type === "NotReady" ? each.status === "True" : each === ready && each.status !== "True",
  );
  const [desired, up] = [getNumber(object, "spec", "replicas"), getNumber(object, "status", "readyReplicas")];
  if (unready && desired === 0)
    return toFinding("NoStatus", object, "has no pods to run", { evidence: quote(unready) });
  if (unready) return toFinding("Reconciling", object, "is not ready", { evidence: quote(unready) });
  if (desired === undefined || up === undefined || up >= desired) return undefined;
  return toFinding("Reconciling", object, `has ${up} of ${desired} replicas ready`);
}

/** Judges an object with no condition that stands for the whole. Success then needs every sign to agree. */
function judgeOtherConditions(object: KubeObject, conditions: ObjectCondition[]): Finding {
  const phase = judgePhase(object);
  const error = conditions.find(isError);
  if (error && !phase) return toDegraded(object, error);
  const negatives = conditions.filter(({ type, status }) => (status === "True") === NEGATIVE_TYPE.test(type));
  if (phase && negatives.length === 0) return phase;
  if (negatives.length === 0 && !hasOtherStatus(object) && findObservedGeneration(object) !== undefined) {
    return toFinding("Ready", object, "has been seen by its controller");
  }
  const evidence = negatives.flatMap(({ type, status, reason }) =>
    quote({ reason: `${type}=${status}`, message: reason }),
  );
  return toFinding("NoStatus", object, "has a status that follows no known convention", { evidence });
}

function hasOtherStatus(object: KubeObject): boolean {
  return Object.keys(getFields(object, "status")).some((key) => key !== "observedGeneration" && key !== "conditions");
}

function findObservedGeneration(object: KubeObject): number | undefined {
  const conditions = parseReportedConditions(object.status);
  return (
    parseGeneration(getIn(object, "status", "observedGeneration"), object) ??
    findByType(conditions, "Ready")?.observedGeneration ??
    findLatestGeneration(conditions)
  );
}

/** Whether the status holds nothing but a CRD's defaults, such as an observed generation of -1. */
function isBlank(object: KubeObject): boolean {
  const observed = findObservedGeneration(object) ?? 0;
  if (observed !== 0) return observed < 0;
  return !hasOtherStatus(object) && parseReportedConditions(object.status).length === 0;
}

/** Judges a kind that has no rule of its own, by the kstatus conventions and common phases. */
export function judgeByConventions(object: KubeObject, context: HealthContext): Finding {
  if (isBlank(object)) return context.hasStatus ? toNoStatus(object, context) : judgeExistence(object);
  const unseen = judgeStaleness(object, findObservedGeneration(object), context);
  if (unseen) return unseen;

  const all = parseReportedConditions(object.status);
  // Some controllers append, so that only the last of each type holds.
  const conditions = all.filter((each) => each === findByType(all, each.type) && isCurrent(each, object));
  const against = judgeMainConditions(object, conditions, context);
  if (against) return against;
  const ready = findReadyCondition(all);
  if (ready && !isCurrent(ready, object)) return toMaybeStale(object, context);
  const isReady = ready?.type === "Ready" && ready.status === "True";
  const behind = isReady ? undefined : judgeUnready(object, conditions);
  return behind ?? (ready ? toFinding("Ready", object, "is ready") : judgeOtherConditions(object, conditions));
}
