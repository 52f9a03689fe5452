/** Makes objects fit for readers who may have no right to Secrets. */
import { at, fieldsAt, isFields } from "../resource/json.ts";
import type { Redact } from "../resource/redact.ts";
import { holdsValues, isMeantAsSecret } from "../resource/secret-values.ts";
import type { Difference } from "./difference.ts";

const MASK = "***";
const MASKED = /^\*\*\*( \((before|after)\))?$/;
/** Hiding a value that happens to be an object's name would only garble it. */
const NAMING = ["apiVersion", "kind", "name", "namespace"];
const HELM_VALUES = ["values", "valuesObject", "parameters"];
/** A patch may set the values of a chart's Secret. */
const PATCHES = "fairlead.dev/patches";

/** What a text is shown as. `key` is the field that has it. */
type Show = (text: string, key: string) => string;

/** `other` is the same place on the other side of a diff. A change that hiding would make invisible is marked with `side`. */
function mapTexts(value: unknown, other: unknown, key: string, show: Show, side: string): unknown {
  if (typeof value === "string") {
    const shown = show(value, key);
    const hidesChange = shown !== value && typeof other === "string" && other !== value && show(other, key) === shown;
    return hidesChange ? `${shown} (${side})` : shown;
  }
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, at(other, index), "", show, side));
  if (!isFields(value)) return value;
  const isSecret = isMeantAsSecret(value);
  const fields = Object.entries(value).map(([name, field]) =>
    isSecret && holdsValues(name)
      ? [name, maskValues(field, at(other, name), show, side)]
      : [name, mapTexts(field, at(other, name), name, show, side)],
  );
  return Object.fromEntries(fields);
}

/** Even the shortest value of a Secret is hidden where it stands. */
function maskValues(value: unknown, other: unknown, show: Show, side: string): unknown {
  if (typeof value === "string") return mapTexts(value, other, "", (text) => (MASKED.test(text) ? text : MASK), side);
  if (!isFields(value)) return value === undefined ? value : MASK;
  // A key with no value may be one that has swallowed its value.
  const entries = Object.entries(value).map(([key, field]) => [
    field === null ? show(key, "") : key,
    maskValues(field, fieldsAt(other)[key], show, side),
  ]);
  return Object.fromEntries(entries);
}

function redactTexts<T>(value: T, other: unknown, redact: Redact, side: string): T {
  return mapTexts(value, other, "", (text, key) => (NAMING.includes(key) ? text : redact(text)), side) as T;
}

/** A difference with no value of a Secret in it, wherever an object repeats one. */
export function redactDifference(difference: Difference, redact: Redact): Difference {
  const { before, after } = difference;
  return {
    ...difference,
    before: redactTexts(before, after, redact, "before"),
    after: redactTexts(after, before, redact, "after"),
  };
}

function withoutHelmValues<T>(value: T, parent = ""): T {
  if (Array.isArray(value)) return value.map((item) => withoutHelmValues(item)) as T;
  if (!isFields(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => [
    key,
    key === PATCHES || (parent === "helm" && HELM_VALUES.includes(key)) ? MASK : withoutHelmValues(field, key),
  ]);
  return Object.fromEntries(fields);
}

/** An object with every text redacted, and with no Helm values, which an Application holds in several places. */
export function discreet<T>(value: T, redact: Redact): T {
  return redactTexts(withoutHelmValues(value), undefined, redact, "");
}
