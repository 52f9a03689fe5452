/**
 * Hides what a chart may have made of a Secret. Redaction finds a value and its usual encodings, but a branch can bring
 * any other, so all that a render has only with the cluster is hidden once it has read one. It has no I/O.
 */
import { isFields } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import { createValueRedactor, MASK, type Redact } from "../../core/redact.ts";

export interface Concealer {
  readonly redact: Redact;
  /** A copy of some data with those texts, numbers and keys masked. */
  conceal(value: unknown): unknown;
}

export const NO_CONCEALER: Concealer = { redact: (text) => text, conceal: (value) => value };

function* walkWords(value: unknown): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* walkWords(item);
  else if (isFields(value)) {
    for (const [key, field] of Object.entries(value)) yield* [key, ...walkWords(field)];
  } else if (value !== null && value !== undefined && typeof value !== "boolean") yield String(value);
}

export function createConcealer(withCluster: readonly Manifest[], without: readonly Manifest[]): Concealer {
  const listWords = (manifests: readonly Manifest[]) => new Set(walkWords(manifests.map(({ object }) => object)));
  const known = listWords(without);
  const hidden = new Set([...listWords(withCluster)].filter((word) => word !== "" && !known.has(word)));
  const redactParts = createValueRedactor(hidden);
  const redact: Redact = (text) => (hidden.has(text) ? MASK : redactParts(text));
  return { redact, conceal: (value) => mapTexts(value, redact, (other) => (hidden.has(String(other)) ? MASK : other)) };
}

/** A copy of some data with each text and key redacted. Any other scalar goes through `mapOther`. */
export function mapTexts(value: unknown, redact: Redact, mapOther = (other: unknown): unknown => other): unknown {
  if (typeof value === "string") return redact(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, redact, mapOther));
  if (!isFields(value)) return mapOther(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [redact(key), mapTexts(field, redact, mapOther)]),
  );
}
