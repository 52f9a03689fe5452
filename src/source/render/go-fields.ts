import { fieldsAt } from "../../resource/json.ts";

/** The values that a Go program may take for a field. It matches keys in any case, and a check must see what it sees. */
export function fieldsNamed(value: unknown, name: string): unknown[] {
  const fold = (key: string) => key.toLowerCase().toUpperCase();
  return Object.entries(fieldsAt(value)).flatMap(([key, field]) => (fold(key) === fold(name) ? [field] : []));
}

/** The texts at the end of these keys, through any lists on the way. */
export function textsUnder(value: unknown, keys: readonly string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => textsUnder(item, keys));
  const [key, ...rest] = keys;
  if (key !== undefined) return textsUnder(fieldsNamed(value, key), rest);
  return typeof value === "string" ? [value] : [];
}
