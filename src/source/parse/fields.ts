/** Finds and checks the fields of parsed data in the way that Kubernetes' Go programs see them. */
import type * as z from "zod/mini";
import { type FieldPath, getFields, isFields } from "../../core/json.ts";
import { formatPath } from "./objects.ts";

/** The fields within which nulls stay: in values one removes a default, and in a list generator it is a parameter. */
const KEEPS_NULLS = ["valuesObject", "elements"];

/** A copy without null fields, since a null field is an absent one. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(
    entries.map(([key, field]) => [key, KEEPS_NULLS.includes(key) ? field : withoutNulls(field)]),
  );
}

export function getIssuePath(issue: z.core.$ZodIssue): FieldPath {
  return issue.path.map((key) => (typeof key === "number" ? key : String(key)));
}

/** The fields that an issue is about, within the value called `name`. */
export function getIssueFields(issue: z.core.$ZodIssue, name: string): string[] {
  const path = [name, ...getIssuePath(issue)];
  return issue.code === "unrecognized_keys" ? issue.keys.map((key) => formatPath([...path, key])) : [formatPath(path)];
}

/** A sentence on a schema's issue. It names the field, and never its value. */
export function describeSchemaIssue(issue: z.core.$ZodIssue, name: string): string {
  const [field] = getIssueFields(issue, name);
  if (issue.code === "unrecognized_keys") return `${field} is not a known field.`;
  if (issue.code === "invalid_type") return `${field} must be of type ${issue.expected}.`;
  return `${field} ${issue.code === "custom" ? issue.message : "is not valid"}.`;
}

/** The values that a Go program may take for a field. It matches keys in any case, and a check must see what it sees. */
export function findGoFields(value: unknown, name: string): unknown[] {
  const fold = (key: string) => key.toLowerCase().toUpperCase();
  return Object.entries(getFields(value)).flatMap(([key, field]) => (fold(key) === fold(name) ? [field] : []));
}

/** The texts in each of these fields, which are written as in `patches.path`. */
export function collectGoTexts(value: unknown, ...fields: readonly string[]): string[] {
  return fields.flatMap((field) => findGoTexts(value, field.split(".")));
}

/** The texts at the end of these keys, through any lists on the way. */
export function findGoTexts(value: unknown, keys: readonly string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => findGoTexts(item, keys));
  const [key, ...rest] = keys;
  if (key !== undefined) return findGoTexts(findGoFields(value, key), rest);
  return typeof value === "string" ? [value] : [];
}
