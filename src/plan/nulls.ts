/** What a null in a manifest means. */
import { refOf } from "../resource/identity.ts";
import { isFields } from "../resource/json.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";

/** Maps of text in which a chart's `key:` is an empty value that others select or read, and a schema, in which null is data. */
const KEEPS_NULLS = new Set([
  "data",
  "binaryData",
  "labels",
  "annotations",
  "matchLabels",
  "selector",
  "openAPIV3Schema",
]);

function hasNull(value: unknown): boolean {
  return value === null || (typeof value === "object" && Object.values(value).some(hasNull));
}

function dropNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(dropNulls);
  if (!isFields(value)) return value;
  const set = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(set.map(([key, field]) => [key, KEEPS_NULLS.has(key) ? field : dropNulls(field)]));
}

/**
 * An object of a built-in kind without its null fields, which `kubectl apply` takes as not set. A server-side apply
 * would make a null limit a limit of zero. In a custom resource a null may be a value, as among a chart's values.
 */
export function withoutNulls(object: KubeObject): KubeObject {
  return isBuiltInGroup(refOf(object).group) && hasNull(object) ? (dropNulls(object) as KubeObject) : object;
}
