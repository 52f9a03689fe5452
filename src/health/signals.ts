/** What health rules go by: conditions, events and owned objects. */

import type { KubeEvent, Pod } from "../core/built-in-types.ts";
import { toRef } from "../core/identity.ts";
import { type Fields, getIn, getList, getNumber, getText } from "../core/json.ts";
import { isBuiltInGroup } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { type ClusterView, formatSelector, matchesSelector } from "../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "./finding.ts";

export interface ObjectCondition {
  readonly type: string;
  readonly status?: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
  readonly since?: string;
}

/** A condition's status as `True` or `False`. Some operators write a boolean, or the word in lower case. */
function normalizeStatus(status: unknown): string | undefined {
  if (status === true || status === "true") return "True";
  if (status === false || status === "false") return "False";
  return typeof status === "string" ? status : undefined;
}

/** The conditions of a status, or of a part of one that has its own. Any shape is safe. */
export function parseConditions(status: unknown): ObjectCondition[] {
  return getList(status, "conditions").map((condition) => ({
    type: getText(condition, "type") ?? "",
    status: normalizeStatus(getIn(condition, "status")),
    reason: getText(condition, "reason"),
    message: getText(condition, "message"),
    observedGeneration: getNumber(condition, "observedGeneration"),
    since: getText(condition, "lastUpdateTime") ?? getText(condition, "lastTransitionTime"),
  }));
}

export function findByType(conditions: readonly ObjectCondition[], type: string): ObjectCondition | undefined {
  return conditions.findLast((condition) => condition.type === type);
}

export function findCondition(
  object: KubeObject | undefined,
  type: string,
  status?: string,
): ObjectCondition | undefined {
  const found = findByType(parseConditions(getIn(object, "status")), type);
  return status === undefined || found?.status === status ? found : undefined;
}

/** Whether the object had this very condition before the run could have had any effect on it. */
export function isLeftFromBefore(condition: ObjectCondition, { baseline }: HealthContext): boolean {
  const before = findCondition(baseline, condition.type, condition.status);
  return before !== undefined && before.reason === condition.reason && before.since === condition.since;
}

/** A condition or an event as a line of evidence. */
export function quote(signal: { readonly reason?: string; readonly message?: string } | undefined): string[] {
  const text = [signal?.reason, signal?.message?.trim()].filter(Boolean).join(": ");
  return text ? [text] : [];
}

export function judgeGeneration(object: KubeObject, observed: number | undefined): Finding | undefined {
  if ((observed ?? 0) >= (object.metadata.generation ?? 0)) return undefined;
  return toFinding("NotObserved", object, "waits for its controller to see the change");
}

/**
 * The events about this very object, in the order that they were last written, or undefined if they cannot be read.
 * Their timestamps are cut to seconds and come from many clocks, so they are never used.
 */
export function findEvents(object: KubeObject, view: ClusterView): KubeEvent[] | undefined {
  const { uid, namespace = "default" } = object.metadata;
  const events = view.find({ kind: "Event", namespace, about: uid ?? "" }) as readonly KubeEvent[] | undefined;
  return events?.toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
}

export function findLastEvent(events: readonly KubeEvent[] | undefined, ...reasons: string[]): KubeEvent | undefined {
  return events?.findLast(({ reason = "" }) => reasons.includes(reason));
}

/** How often these events have happened. A repeat raises the count of the first event. */
export function countEvents(events: readonly KubeEvent[]): number {
  return events.reduce((sum, event) => sum + (event.series?.count ?? event.count ?? 1), 0);
}

/** What `owner` has made of this kind. `selectedBy` is the workload whose selector they all match. */
export function findOwned<T>(kind: string, owner: KubeObject, view: ClusterView, selectedBy = owner): T[] | undefined {
  const { namespace, uid = "" } = owner.metadata;
  const labelHint = formatSelector(getIn(selectedBy, "spec", "selector"));
  return view.find({ kind, namespace, owner: uid, labelHint }) as T[] | undefined;
}

export function findLabeledPods(
  matchLabels: Fields,
  namespace: string | undefined,
  view: ClusterView,
): Pod[] | undefined {
  const pods = view.find({ kind: "Pod", namespace, labelHint: formatSelector({ matchLabels }) }) as Pod[] | undefined;
  return pods?.filter(({ metadata }) => matchesSelector({ matchLabels }, metadata.labels));
}

export function isCustom(object: KubeObject): boolean {
  return !isBuiltInGroup(toRef(object).group);
}
