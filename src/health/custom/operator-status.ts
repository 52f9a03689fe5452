/** What the rules for custom resources share: whether a status is current, runs that end, and an operator's pods. */

import type { Pod } from "../../core/built-in-types.ts";
import { getIn, getText, toJson } from "../../core/json.ts";
import type { KubeObject, Labels } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { formatSelector, matchesSelector } from "../../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, isTrouble, mapCauses, toFinding } from "../finding.ts";
import { judgePod } from "../kinds/pod/pod.ts";
import { isActive } from "../kinds/workload.ts";
import { findCondition, judgeGeneration, type ObjectCondition, parseConditions, quote } from "../signals.ts";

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

export function findByType(conditions: readonly ObjectCondition[], type: string): ObjectCondition | undefined {
  return conditions.findLast((condition) => condition.type === type);
}

/** The values of `status.phase` that a controller never leaves. */
export interface FinalPhases {
  readonly success: string;
  readonly failures: readonly string[];
}

/** Judges a kind that runs once to its end, as a Job does. */
export function judgeRun(
  run: KubeObject,
  endings: FinalPhases,
  context: HealthContext,
  details: string[] = [],
): Finding {
  const phase = getText(run, "status", "phase");
  if (!phase) return toNoStatus(run, context);
  if (phase === endings.success) {
    if (hasStaleStatus(run, context)) return toMaybeStale(run, context);
    return toFinding("Completed", run, "has completed", { final: true });
  }
  const evidence = [...quote({ message: getText(run, "status", "message") }), ...details];
  if (!endings.failures.includes(phase)) return toFinding("Running", run, `is ${phase}`, { evidence });
  return getText(context.baseline, "status", "phase") === phase
    ? toFinding("EarlierFailure", run, `ended as ${phase} before this run`, { evidence })
    : toFinding("Stalled", run, `has ended as ${phase}`, { evidence });
}

const EXIT_REASONS = ["CrashLoopBackOff", "OutOfMemory", "CannotStart"];

function judgeOperandPod(pod: Pod, context: HealthContext): Finding[] {
  const found = judgePod(pod, context);
  // What the failure of a pod that runs once comes to is for its operator to say.
  if (!isTrouble(found) || (pod.spec?.restartPolicy === "Never" && EXIT_REASONS.includes(found.reason))) return [];
  // The pod may be of an earlier revision, and about to be replaced.
  return [mapCauses(found, (cause) => (cause.state === "failed" ? { ...cause, state: "stalled" } : cause))];
}

/** Judges an operator's pods, which have these labels. Its status says "not yet" for ever while they cannot start. */
export function judgeOperands(object: KubeObject, matchLabels: Labels, slow: Finding, context: HealthContext): Finding {
  const labelHint = formatSelector({ matchLabels });
  const found = context.view.find({ kind: "Pod", namespace: object.metadata.namespace, labelHint }) ?? [];
  const troubles = (found as readonly Pod[])
    .filter((pod) => matchesSelector({ matchLabels }, pod.metadata.labels) && isActive(pod))
    .flatMap((pod) => judgeOperandPod(pod, context));
  return troubles.length > 0 ? deriveFinding(object, slow.message, troubles, { evidence: slow.evidence }) : slow;
}
