/** Escapes objects and patches so that they pass through Kustomize unaltered. */

import { isFields } from "../../../core/json.ts";

/**
 * Starts the escape of what Kustomize would alter or refuse, as plain text that it carries through. Objects and patches
 * are escaped alike, so merge keys, paths and tests still agree.
 */
const MARK = "zqesc";

const FRAGILE = new RegExp(
  [
    MARK,
    // Kustomize acts on its own annotations, such as local-config, and removes them.
    String.raw`config(?=\.(?:kubernetes|k8s)\.io[/~])`,
    // It reads its own JSON as YAML, in which these are a merge key, line breaks or errors.
    "<<",
    String.raw`[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Surrogate}]`,
  ].join("|"),
  "gu",
);
const ESCAPED_TEXT = new RegExp(`${MARK}([0-9a-f]+)x`, "g");
const ESCAPED_SCALAR = new RegExp(`^${MARK}-(json|bigint)-(.+)$`);

const encode = (text: string): string => `${MARK}${Buffer.from(text, "utf16le").toString("hex")}x`;

/**
 * A copy that is safe to give to Kustomize. Numbers and booleans become text, since a JSON patch rounds integers past
 * 2^53, and a merge turns `port: 80` into text where the value that it replaces was in quotes.
 */
export function escapeValue(value: unknown): unknown {
  if (typeof value === "string") return value.replace(FRAGILE, encode);
  if (typeof value === "bigint") return `${MARK}-bigint-${value}`;
  if (typeof value === "number" || typeof value === "boolean") return `${MARK}-json-${value}`;
  if (Array.isArray(value)) return value.map(escapeValue);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(([key, field]) => {
    const escaped = escapeValue(field);
    // Kustomize takes any kind that ends in List for a list of objects.
    const isKind = key === "kind" && typeof escaped === "string";
    return [escapeValue(key), isKind ? escaped.replace(/List$/, encode) : escaped];
  });
  return Object.fromEntries(entries);
}

/** The reverse of `escapeValue`. */
export function unescapeValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unescapeValue);
  if (isFields(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [unescapeText(key), unescapeValue(field)]));
  }
  if (typeof value !== "string") return value;
  const [, type, literal] = ESCAPED_SCALAR.exec(value) ?? [];
  if (literal === undefined) return unescapeText(value);
  return type === "bigint" ? BigInt(literal) : JSON.parse(literal);
}

/** Restores the escaped stretches of a text, such as one of Kustomize's messages. */
export function unescapeText(text: string): string {
  return text.replace(ESCAPED_TEXT, (_, hex: string) => Buffer.from(hex, "hex").toString("utf16le"));
}
