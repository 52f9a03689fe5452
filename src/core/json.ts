import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

/** Keys and list indexes that lead to one field. */
export type FieldPath = readonly (string | number)[];

export type Fields = Readonly<Record<string, unknown>>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isEmpty(fields: Fields): boolean {
  return Object.keys(fields).length === 0;
}

/** The value at a path. Manifests are unchecked until the server sees them, so these getters accept any shape. */
export function getIn(value: unknown, ...path: FieldPath): unknown {
  let current = value;
  for (const key of path) {
    if (typeof current !== "object" || current === null || !Object.hasOwn(current, key)) return undefined;
    current = (current as Fields)[key];
  }
  return current;
}

export function getText(value: unknown, ...path: FieldPath): string | undefined {
  const found = getIn(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function getNumber(value: unknown, ...path: FieldPath): number | undefined {
  const found = getIn(value, ...path);
  return typeof found === "number" ? found : undefined;
}

export function getList(value: unknown, ...path: FieldPath): readonly unknown[] {
  const found = getIn(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function getTexts(value: unknown, ...path: FieldPath): string[] {
  return getList(value, ...path).filter((item) => typeof item === "string");
}

export function getFields(value: unknown, ...path: FieldPath): Fields {
  const found = getIn(value, ...path);
  return isFields(found) ? found : {};
}

/** A copy with one field replaced, or left out when `replacement` is undefined. */
export function withField<T>(value: T, path: FieldPath, replacement: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined) return replacement as T;
  if (replacement === undefined && getIn(value, ...path) === undefined) return value;
  const child = withField(getIn(value, key), rest, replacement);
  if (Array.isArray(value)) return value.toSpliced(Number(key), 1, ...(child === undefined ? [] : [child])) as T;
  if (child !== undefined) return { ...value, [key]: child };
  const { [key]: _removed, ...others } = value as Fields;
  return others as T;
}

export function withoutFields<T>(value: T, paths: readonly FieldPath[]): T {
  return paths.reduce((rest, path) => withField(rest, path, undefined), value);
}

/** Applies a JSON merge patch (RFC 7386). */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const merged = new Map(Object.entries(getFields(target)));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** Parses JSON. Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** JSON with sorted keys, in which a bigint is an exact number. */
export function toJson(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent) ?? "null";
}

/** JSON with its keys in any order, which is several times faster than `toJson`. */
export function toUnsortedJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    // It holds a bigint.
    return toJson(value);
  }
}

/** Whether `toJson` would give the same for both, which it finds out in a tenth of the time. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((each, index) => isSameJson(each, b[index]));
  if (!isFields(a) || !isFields(b)) return false;
  const isShared = (key: string): boolean => b[key] === undefined || a[key] !== undefined;
  return Object.keys(a).every((key) => isSameJson(a[key], b[key])) && Object.keys(b).every(isShared);
}

/** A copy in which each string has been through `change`. It leaves out the fields that are undefined. */
export function mapStrings(
  value: unknown,
  change: (text: string, path: FieldPath) => string,
  path: FieldPath = [],
): unknown {
  if (typeof value === "string") return change(value, path);
  if (Array.isArray(value)) return value.map((each, index) => mapStrings(each, change, [...path, index]));
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([, each]) => each !== undefined);
  return Object.fromEntries(entries.map(([key, each]) => [key, mapStrings(each, change, [...path, key])]));
}

/** A character as a JSON string may escape it. */
export function escapeUnicode(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** 128 bits of SHA-256 over a value's JSON, whatever the order of its keys. */
export function toDigest(value: unknown): string {
  return hash("sha256", toJson(value)).slice(0, 32);
}
