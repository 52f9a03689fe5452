/** The difference between a live and a desired object, redacted for readers who may have no right to Secrets. */

import { withoutStamp } from "../../core/app.ts";
import { getKindKey, type ObjectRef } from "../../core/identity.ts";
import {
  type FieldPath,
  getFields,
  getIn,
  isEmpty,
  isFields,
  toJson,
  withField,
  withoutFields,
} from "../../core/json.ts";
import type { KubeObject, Origin } from "../../core/object.ts";
import { holdsValues, isMeantAsSecret, type Redact } from "../../core/redact.ts";
import { listSensitiveFields, SENSITIVE_FIELDS } from "../../core/sensitive-fields.ts";

/**
 * How a sync would change one object. Both sides are without status, bookkeeping and Fairlead's stamp, and a Secret's
 * values are masks that differ where the values do.
 */
export interface Difference {
  readonly ref: ObjectRef;
  readonly action: "create" | "update" | "recreate" | "prune";
  readonly origin?: Origin;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

const BOOKKEEPING = [
  ...["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"].map((key) => ["metadata", key]),
  // It repeats the whole object, and for a Secret its values.
  ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
  ["metadata", "annotations", SENSITIVE_FIELDS],
  ["status"],
];

function withoutBookkeeping(object: KubeObject): KubeObject {
  const stripped = withoutFields(withoutStamp(object), BOOKKEEPING);
  const maps = ["labels", "annotations"].map((key) => ["metadata", key]);
  const emptied = maps.filter((path) => isEmpty(getFields(stripped, ...path)));
  return withoutFields(stripped, emptied);
}

const HOLDS_DATA = /(data|stringData)\\?"?\s*:/;

function maskSecret(object: KubeObject, other: KubeObject | undefined, side: string): KubeObject {
  if (getKindKey(object) !== "Secret") return object;
  const others = getFields(other, "data");
  const masks = Object.entries(getFields(object, "data")).map(([key, value]) => [
    key,
    Object.hasOwn(others, key) && others[key] !== value ? `*** (${side})` : "***",
  ]);
  // Other tools too keep a copy of the whole object in an annotation.
  const copies = Object.entries(object.metadata.annotations ?? {}).filter(([, text]) => HOLDS_DATA.test(text));
  const hidden = copies.reduce((rest, [name]) => withField(rest, ["metadata", "annotations", name], "***"), object);
  return object.data ? { ...hidden, data: Object.fromEntries(masks) } : hidden;
}

/** Masks the fields that are sensitive as a whole, even the shortest. A part of a longer text is left to the redactor. */
function maskFields(object: KubeObject, other: KubeObject | undefined, paths: readonly FieldPath[], side: string) {
  return paths.reduce((rest, path) => {
    const [value, otherValue] = [getIn(object, ...path), getIn(other, ...path)];
    if (value === undefined) return rest;
    return withField(
      rest,
      path,
      otherValue !== undefined && toJson(otherValue) !== toJson(value) ? `*** (${side})` : "***",
    );
  }, object);
}

/** The paths in `object` of the fields that `marked`, which is a version of it, has as sensitive. */
function listMaskedPaths(object: KubeObject, marked: KubeObject | undefined): FieldPath[] {
  const fields = listSensitiveFields(object, marked);
  // The redactor spares the fields that name things.
  return fields.flatMap(({ path, spans }) => (spans && !NAMING.includes(String(path.at(-1))) ? [] : [path]));
}

/** A live object as it may be shown, with its status. */
export function toDisplayObject(live: KubeObject): KubeObject {
  const masked = maskFields(withoutBookkeeping(live), undefined, listMaskedPaths(live, live), "");
  return { ...maskSecret(masked, undefined, ""), status: live.status };
}

/** The two sides as they are shown, or undefined if nothing that is shown differs. */
export function toDiffSides(
  live: KubeObject | undefined,
  next: KubeObject | undefined,
): Pick<Difference, "before" | "after"> | undefined {
  const [before, after] = [live, next].map((side) => side && withoutBookkeeping(side));
  if (toJson(before) === toJson(after)) return undefined;
  // A field that is sensitive on one side may have had, or still have, the same value on the other.
  const mask = (side: KubeObject, other: KubeObject | undefined, name: string): KubeObject => {
    const paths = [live, next].flatMap((marked) => listMaskedPaths(side, marked));
    return maskSecret(maskFields(side, other, paths, name), other, name);
  };
  return { before: before && mask(before, after, "before"), after: after && mask(after, before, "after") };
}

const MASK = "***";
const MASKED = /^\*\*\*( \((before|after)\))?$/;
/** The fields that are never redacted. Hiding a value that happens to be an object's name would only garble it. */
const NAMING = ["apiVersion", "kind", "name", "namespace"];
const HELM_VALUES = ["values", "valuesObject", "parameters"];
/** The annotation that holds patches, which may set the values of a chart's Secret. */
const PATCHES = "fairlead.dev/patches";

/** What a text is shown as. `key` is the field that has it. */
type ShowText = (text: string, key: string) => string;

/**
 * Passes every text of a value through `show`. `other` is the same place on the other side of a diff. A change that
 * hiding would make invisible is marked with `side`.
 */
function mapTexts(value: unknown, other: unknown, key: string, show: ShowText, side: string): unknown {
  if (typeof value === "string") {
    const shown = show(value, key);
    const hidesChange = shown !== value && typeof other === "string" && other !== value && show(other, key) === shown;
    return hidesChange ? `${shown} (${side})` : shown;
  }
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, getIn(other, index), "", show, side));
  if (!isFields(value)) return value;
  const isSecret = isMeantAsSecret(value);
  const fields = Object.entries(value).map(([name, field]) =>
    isSecret && holdsValues(name)
      ? [name, maskValues(field, getIn(other, name), show, side)]
      : [name, mapTexts(field, getIn(other, name), name, show, side)],
  );
  return Object.fromEntries(fields);
}

/** Masks a Secret's values where they stand, even the shortest. */
function maskValues(value: unknown, other: unknown, show: ShowText, side: string): unknown {
  if (typeof value === "string") return mapTexts(value, other, "", (text) => (MASKED.test(text) ? text : MASK), side);
  if (!isFields(value)) return value === undefined ? value : MASK;
  // A key with no value may be one that has swallowed its value.
  const entries = Object.entries(value).map(([key, field]) => [
    field === null ? show(key, "") : key,
    maskValues(field, getFields(other)[key], show, side),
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
export function redactObject<T>(value: T, redact: Redact): T {
  return redactTexts(withoutHelmValues(value), undefined, redact, "");
}
