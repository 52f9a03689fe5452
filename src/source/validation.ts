import type * as z from "zod/mini";
import { isFields, type Path } from "../resource/json.ts";
import { formatPath } from "./objects.ts";

/** Among a chart's values a null removes a default, and in a list generator's elements it is a parameter. */
const KEEPS_NULLS = ["valuesObject", "elements"];

/** A null field is an absent one. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(
    entries.map(([key, field]) => [key, KEEPS_NULLS.includes(key) ? field : withoutNulls(field)]),
  );
}

export function pathOf(issue: z.core.$ZodIssue): Path {
  return issue.path.map((key) => (typeof key === "number" ? key : String(key)));
}

/** The fields that an issue is about, within the value called `name`. */
export function fieldsIn(issue: z.core.$ZodIssue, name: string): string[] {
  const path = [name, ...pathOf(issue)];
  return issue.code === "unrecognized_keys" ? issue.keys.map((key) => formatPath([...path, key])) : [formatPath(path)];
}

/** It names the field, and never its value. */
export function problemOf(issue: z.core.$ZodIssue, name: string): string {
  const [field] = fieldsIn(issue, name);
  if (issue.code === "unrecognized_keys") return `${field} is not a known field.`;
  if (issue.code === "invalid_type") return `${field} must be of type ${issue.expected}.`;
  return `${field} ${issue.code === "custom" ? issue.message : "is not valid"}.`;
}
