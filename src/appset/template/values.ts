/** JSON values, as Go's templates see them. Only an object's own keys are ever read or written. */
import { type Fields, isFields } from "../../resource/json.ts";

const TEXT_MAPS = new WeakSet<object>();

/** Marks a `map[string]string`, in which `index` finds "" for a key that is absent. */
export function textMap(fields: Fields): Fields {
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

export function sortedEntries(fields: Fields): [string, unknown][] {
  return Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** As `%v`. */
export function show(value: unknown): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(show).join(" ")}]`;
  if (!isFields(value)) return String(value);
  const entries = sortedEntries(value).map(([key, field]) => `${key}:${show(field)}`);
  return `map[${entries.join(" ")}]`;
}

/** As texts, without those that are nil. */
export function present(items: readonly unknown[]): string[] {
  return items.filter((item) => !isNil(item)).map(show);
}

/** As Sprig's `kindOf`. */
export function kindOf(value: unknown): string {
  if (isNil(value)) return "invalid";
  if (typeof value === "object") return Array.isArray(value) ? "slice" : "map";
  if (typeof value === "boolean") return "bool";
  return typeof value === "string" ? "string" : "float64";
}

export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isFields(value)) return value;
  const copy = Object.fromEntries(Object.entries(value).map(([key, field]) => [key, copyOf(field)]));
  return isTextMap(value) ? textMap(copy) : copy;
}

/** Maps are merged at every depth. Of anything else, `over` wins where `wins` says so. */
export function merged(base: Fields, over: Fields, wins: (value: unknown) => boolean = () => true): Fields {
  const fields = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const other = fields.get(key);
    if (isFields(value) && isFields(other)) fields.set(key, merged(other, value, wins));
    else if (!fields.has(key) || wins(value)) fields.set(key, value);
  }
  const result = Object.fromEntries(fields);
  return isTextMap(base) && isTextMap(over) ? textMap(result) : result;
}

/** The fields of `preferred`, with those that are empty taken from `fallback`. */
export function filled(preferred: Fields, fallback: Fields): Fields {
  return merged(fallback, preferred, (value) => !isEmpty(value));
}

/** Every scalar as text, under its path with dots. */
export function flattened(fields: Fields): Record<string, string> {
  const leavesOf = (value: unknown, path: string): [string, string][] =>
    typeof value === "object" && value !== null
      ? Object.entries(value).flatMap(([key, field]) => leavesOf(field, `${path}.${key}`))
      : [[path, show(value)]];
  return Object.fromEntries(Object.entries(fields).flatMap(([key, value]) => leavesOf(value, key)));
}
