import { isFields } from "../resource/json.ts";

const MASK = "***";
/** Hiding a value that happens to be an object's name would only garble it. */
const NAMING = ["apiVersion", "kind", "name", "namespace"];
const HELM_VALUES = ["values", "valuesObject", "parameters"];
/** A patch may set the values of a chart's Secret. */
const PATCHES = "fairlead.dev/patches";

/**
 * An object for readers who may have no right to Secrets: with no Helm values, which an Application holds in several
 * places, and with every text redacted.
 */
export function discreet<T>(value: T, redact: (text: string) => string, parent = ""): T {
  if (typeof value === "string") return (NAMING.includes(parent) ? value : redact(value)) as T;
  if (Array.isArray(value)) return value.map((item) => discreet(item, redact)) as T;
  if (!isFields(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => [
    key,
    key === PATCHES || (parent === "helm" && HELM_VALUES.includes(key)) ? MASK : discreet(field, redact, key),
  ]);
  return Object.fromEntries(fields);
}
