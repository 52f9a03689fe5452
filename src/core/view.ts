/** How pure code picks objects: by label selector, or by a query to a view of the cluster. */

import { type ObjectRef, toKindKey } from "./identity.ts";
import { getFields, getList, getText, getTexts } from "./json.ts";
import type { KubeObject, Labels } from "./object.ts";

function toRequirements(selector: unknown): { key: string; operator: string; values: readonly string[] }[] {
  const labels = Object.entries(getFields(selector, "matchLabels"));
  return [
    ...labels.map(([key, value]) => ({ key, operator: "In", values: [String(value)] })),
    ...getList(selector, "matchExpressions").map((expression) => ({
      key: getText(expression, "key") ?? "",
      operator: getText(expression, "operator") ?? "",
      values: getTexts(expression, "values"),
    })),
  ];
}

/** Whether a LabelSelector takes these labels. An absent or empty one takes all. */
export function matchesSelector(selector: unknown, labels: Labels = {}): boolean {
  return toRequirements(selector).every(({ key, operator, values }) => {
    const value = getText(labels, key);
    const holds = operator.endsWith("In") ? value !== undefined && values.includes(value) : value !== undefined;
    return holds === (operator === "In" || operator === "Exists");
  });
}

export function getSelectorKeys(selector: unknown): string[] {
  return toRequirements(selector).map(({ key }) => key);
}

/** A LabelSelector as the `labelSelector` parameter takes it. */
export function formatSelector(selector: unknown): string {
  return toRequirements(selector)
    .map(({ key, operator, values }) => {
      if (operator === "Exists") return key;
      if (operator === "DoesNotExist") return `!${key}`;
      return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
    })
    .join(",");
}

const REQUIREMENT = /^(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([\w.,\s-]*)\))?$/;

/** The LabelSelector of a text such as `env=prod,tier notin (db)`. Undefined if it is none. */
export function parseSelector(text: string): object | undefined {
  const matchExpressions = (text.trim() ? text.split(/,(?![^(]*\))/) : []).map((part) => {
    const [, not, key, sign, value, word, list] = REQUIREMENT.exec(part.trim()) ?? [];
    if (!key || (not && (sign || word))) return undefined;
    if (!sign && !word) return { key, operator: not ? "DoesNotExist" : "Exists" };
    const values = (list ?? value ?? "").split(",").map((each) => each.trim());
    return { key, operator: sign === "!=" || word === "notin" ? "NotIn" : "In", values };
  });
  return matchExpressions.every(Boolean) ? { matchExpressions } : undefined;
}

/** Objects of one kind in one namespace: all of them, or those picked by one of `name`, `owner` and `about`. */
export interface ObjectQuery {
  /** A kind key, such as `apps/ReplicaSet`. */
  readonly kind: string;
  /** Default: the kind's preferred one. */
  readonly version?: string;
  readonly namespace?: string;
  readonly name?: string;
  /** The UID of the owner. */
  readonly owner?: string;
  /** For events: the UID of the object that they are about. */
  readonly about?: string;
  /** Selectors that everything wanted satisfies. They keep a watch small, and an answer may hold more. */
  readonly labelHint?: string;
  readonly fieldHint?: string;
}

/** What pure code knows of the cluster. */
export interface ClusterView {
  /** The objects that match. Undefined when there is no way to know, which is not the same as none. */
  find(query: ObjectQuery): readonly KubeObject[] | undefined;
}

export const UNKNOWN_VIEW: ClusterView = { find: () => undefined };

export function toQuery(ref: ObjectRef): ObjectQuery {
  return { kind: toKindKey(ref), namespace: ref.namespace, name: ref.name };
}

export function findObject(view: ClusterView, ref: ObjectRef): KubeObject | "absent" | "unknown" {
  const found = view.find(toQuery(ref));
  return found ? (found[0] ?? "absent") : "unknown";
}

/** The object, where it is known to exist. */
export function findLive(view: ClusterView, ref: ObjectRef): KubeObject | undefined {
  return view.find(toQuery(ref))?.[0];
}

/** The index that a query reads. An object answers the query when its own indexes include that one. */
export function getQueryIndex({ name, owner, about }: ObjectQuery): string {
  if (name !== undefined) return `name:${name}`;
  if (owner !== undefined) return `owner:${owner}`;
  return about === undefined ? "all" : `about:${about}`;
}

export function getObjectIndexes(object: KubeObject): string[] {
  const about = getText(object, "involvedObject", "uid");
  const owners = (object.metadata.ownerReferences ?? []).map(({ uid }) => `owner:${uid}`);
  return ["all", `name:${object.metadata.name}`, ...owners, ...(about ? [`about:${about}`] : [])];
}
