/** JSON values as Go's templates see them. Only an object's own keys are ever read or written. */
import { FairleadError } from "../../core/errors.ts";
import { type Fields, isFields } from "../../core/json.ts";

const LONGEST_TEXT = 1024 * 1024;

export function checkLength(length: number): number {
  if (length <= LONGEST_TEXT) return length;
  throw new FairleadError("input", "the template makes a value of more than 1 MiB, which is the limit");
}

/** A value that has methods, as a time has. */
export abstract class GoObject {
  abstract call(method: string, args: readonly unknown[]): unknown;
  abstract toString(): string;
}

const TEXT_MAPS = new WeakSet<object>();

/** Marks a `map[string]string`, in which `index` finds "" for a key that is absent. */
export function toTextMap(fields: Fields): Fields {
  const copy = { ...fields };
  TEXT_MAPS.add(copy);
  return copy;
}

export function isTextMap(fields: Fields): boolean {
  return TEXT_MAPS.has(fields);
}

export function isNil(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

export function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value;
}

export function sortEntries(fields: Fields): [string, unknown][] {
  return Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Formats a value as Go's `%v` does. */
export function formatValue(value: unknown): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(formatValue).join(" ")}]`;
  if (!isFields(value) || value instanceof GoObject) return String(value);
  const entries = sortEntries(value).map(([key, field]) => `${key}:${formatValue(field)}`);
  return `map[${entries.join(" ")}]`;
}

/** Formats the items that are not nil. */
export function formatNonNil(items: readonly unknown[]): string[] {
  return items.filter((item) => !isNil(item)).map(formatValue);
}

/** A value's kind, as Sprig's `kindOf` names it. */
export function getGoKind(value: unknown): string {
  if (isNil(value)) return "invalid";
  if (typeof value === "object") return Array.isArray(value) ? "slice" : "map";
  if (typeof value === "boolean") return "bool";
  return typeof value === "string" ? "string" : "float64";
}

export function copyValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyValue);
  if (!isFields(value)) return value;
  const copy = Object.fromEntries(Object.entries(value).map(([key, field]) => [key, copyValue(field)]));
  return isTextMap(value) ? toTextMap(copy) : copy;
}

/** Merges maps at every depth. Of anything else, `over` wins where `wins` says so. */
export function mergeMaps(base: Fields, over: Fields, wins: (value: unknown) => boolean = () => true): Fields {
  const fields = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const other = fields.get(key);
    if (isFields(value) && isFields(other)) fields.set(key, mergeMaps(other, value, wins));
    else if (!fields.has(key) || wins(value)) fields.set(key, value);
  }
  const result = Object.fromEntries(fields);
  return isTextMap(base) && isTextMap(over) ? toTextMap(result) : result;
}

/** The fields of `preferred`, with those that are empty taken from `fallback`. */
export function fillEmpty(preferred: Fields, fallback: Fields): Fields {
  return mergeMaps(fallback, preferred, (value) => !isEmpty(value));
}

/** Every scalar as text, under its path with dots. */
export function flattenParams(fields: Fields): Record<string, string> {
  const listLeaves = (value: unknown, path: string): [string, string][] =>
    typeof value === "object" && value !== null
      ? Object.entries(value).flatMap(([key, field]) => listLeaves(field, `${path}.${key}`))
      : [[path, formatValue(value)]];
  return Object.fromEntries(Object.entries(fields).flatMap(([key, value]) => listLeaves(value, key)));
}
