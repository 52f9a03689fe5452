import { SECOND } from "../../resource/duration.ts";
import { at, toJson } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { type Condition, conditionOf, conditionsIn, notObserved, quote } from "../signals.ts";

export const OPERATOR_SPEAKS_WITHIN = 10 * SECOND;

/** Nothing has reported on this generation: give the operator a moment, then say so. */
export function unreported(object: KubeObject, message: string, { rehearsal }: Context): Finding {
  if (rehearsal) return finding("Rehearsal", object, "needs a running operator");
  return finding("NoStatus", object, message, { awaitReport: OPERATOR_SPEAKS_WITHIN });
}

export function noStatus(object: KubeObject, context: Context): Finding {
  return unreported(object, "has no status", context);
}

export function maybeOld(object: KubeObject, context: Context): Finding {
  const [error] = quote(conditionOf(object, "Ready", "False"));
  const said = error ? `, and that says it is not ready (${error})` : "";
  return unreported(object, `has a status that may be from before this change${said}`, context);
}

/** Whether this run changed the object, and its status is still what it was before that. */
export function hasOldStatus(object: KubeObject, { changed, baseline }: Context): boolean {
  return changed && toJson(object.status) === toJson(at(baseline, "status"));
}

/** Why a status cannot be taken as one on this generation. `observed` is the generation that it names, if any. */
export function outdated(object: KubeObject, observed: number | undefined, context: Context): Finding | undefined {
  if (observed !== undefined) return notObserved(object, observed);
  return hasOldStatus(object, context) ? maybeOld(object, context) : undefined;
}

/** Some controllers write a generation as a string. A larger number than the object's own is a hash. */
export function generationIn(value: unknown, { metadata }: KubeObject): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || !/^\d+$/.test(value)) return undefined;
  return Number(value) <= (metadata.generation ?? 0) ? Number(value) : undefined;
}

export function latestGeneration(conditions: readonly Condition[]): number | undefined {
  const generations = conditions.flatMap(({ observedGeneration }) => observedGeneration ?? []);
  return generations.length > 0 ? Math.max(...generations) : undefined;
}

export function isCurrent({ observedGeneration }: Condition, { metadata }: KubeObject): boolean {
  return observedGeneration === undefined || observedGeneration >= (metadata.generation ?? 0);
}

/** The conditions that a controller wrote. A CRD's default ones are dated at the epoch. */
export function reportedIn(status: unknown): Condition[] {
  return conditionsIn(status).filter(({ status, since }) => !(status === "Unknown" && since?.startsWith("1970-")));
}

export function ofType(conditions: readonly Condition[], type: string): Condition | undefined {
  return conditions.findLast((condition) => condition.type === type);
}
