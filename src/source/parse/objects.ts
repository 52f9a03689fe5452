/** From a parsed document to the objects that it declares. Only what every kind shares is checked; the server does the rest. */
import { splitApiVersion } from "../../core/identity.ts";
import { type FieldPath, type Fields, getIn, getList, getText, isFields, withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";

/** Takes a problem with the field at `path`. Messages may name keys, but never a value. */
export type FieldReporter = (path: FieldPath, message: string) => void;

export interface ParsedObject {
  readonly object: KubeObject;
  /** Where the object is in its document: empty, unless it is an item of a list. */
  readonly path: FieldPath;
}

const API_VERSION = /^(?:[^/\s]+\/)?[^/\s]+$/;
const SEPARATE_OBJECTS = ". Separate objects with ---, or make them the items of a kind: List.";
const IS_KUSTOMIZATION =
  "this is a kustomization, not an object. Render it and pipe it in: kubectl kustomize DIR | fairlead sync -";
const WORKLOAD_GROUPS = ["", "apps", "batch"];
const TEMPLATES: readonly FieldPath[] = [
  ["spec", "template"],
  ["spec", "jobTemplate"],
  ["spec", "jobTemplate", "spec", "template"],
];

export function extractObjects(document: unknown, report: FieldReporter, path: FieldPath = []): ParsedObject[] {
  const reportHere: FieldReporter = (field, message) => report([...path, ...field], message);
  if (!isFields(document)) {
    const remedy = Array.isArray(document) ? SEPARATE_OBJECTS : "";
    reportHere([], `expected a Kubernetes object, but found ${describeType(document)}${remedy}`);
    return [];
  }
  if (!isList(document)) {
    const object = checkObject(document, reportHere);
    return object ? [{ object, path }] : [];
  }
  const items = document.items ?? [];
  if (!Array.isArray(items)) {
    reportHere(["items"], `items must be a list, but is ${describeType(items)}`);
    return [];
  }
  return items.flatMap((item, index) =>
    extractObjects(withListType(document, item), report, [...path, "items", index]),
  );
}

function isList(document: Fields): boolean {
  if (document.kind === "List") return true;
  if (!getText(document, "kind")?.endsWith("List") || !Object.hasOwn(document, "items")) return false;
  // A custom resource may be called AllowList and have items of its own. Unlike a list, it has a name.
  return !getIn(document, "metadata", "name") || getList(document, "items").some((item) => getIn(item, "metadata"));
}

/** The items of a list of objects, or else the document itself. */
export function flattenLists(document: unknown): unknown[] {
  if (!isFields(document) || !isList(document)) return [document];
  return getList(document, "items").flatMap((item) => flattenLists(withListType(document, item)));
}

/** An item with the type that its list implies. The API server leaves it out of the items of, say, a ConfigMapList. */
function withListType(list: Fields, item: unknown): unknown {
  if (list.kind === "List" || !isFields(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion: list.apiVersion, kind: String(list.kind).slice(0, -"List".length) };
}

function checkObject(fields: Fields, report: FieldReporter): KubeObject | undefined {
  if (!checkType(fields, report)) return undefined;
  const metadata = fields.metadata ?? {};
  if (!isFields(metadata)) {
    report(["metadata"], `metadata must be a mapping, but is ${describeType(metadata)}`);
    return undefined;
  }
  if (isAbsent(metadata.name) && isAbsent(metadata.generateName)) report(["metadata"], "metadata.name is missing");
  let object = fields;
  for (const field of ["name", "generateName", "namespace"]) {
    if (!isAbsent(metadata[field])) checkText(fields, ["metadata", field], report);
    if (!metadata[field]) object = withField(object, ["metadata", field], undefined);
  }
  for (const owner of [[], ...findTemplatePaths(fields)]) {
    object = checkTextMap(object, [...owner, "metadata", "labels"], report);
    object = checkTextMap(object, [...owner, "metadata", "annotations"], report);
  }
  return object as KubeObject;
}

function checkType(fields: Fields, report: FieldReporter): boolean {
  const missing = ["apiVersion", "kind"].filter((field) => isAbsent(fields[field]));
  if (missing.length > 0) {
    report([], `${missing.join(" and ")} ${missing.length > 1 ? "are" : "is"} missing`);
    return false;
  }
  if (!checkText(fields, ["apiVersion"], report) || !checkText(fields, ["kind"], report)) return false;
  const apiVersion = String(fields.apiVersion);
  if (!API_VERSION.test(apiVersion)) {
    report(["apiVersion"], "apiVersion must have the form v1 or apps/v1");
    return false;
  }
  if (splitApiVersion(apiVersion).group === "kustomize.config.k8s.io") {
    report([], IS_KUSTOMIZATION);
    return false;
  }
  return true;
}

/** Where an object may have templates: only in built-in kinds, as a custom one may mean anything by `template`. */
function findTemplatePaths(fields: Fields): readonly FieldPath[] {
  if (!WORKLOAD_GROUPS.includes(splitApiVersion(String(fields.apiVersion)).group)) return [];
  const claims = getList(fields, "spec", "volumeClaimTemplates");
  return [...TEMPLATES, ...claims.map((_, index) => ["spec", "volumeClaimTemplates", index])];
}

/** Checks labels or annotations, and gives the object back with their nulls as empty text, as kubectl reads them. */
function checkTextMap(object: Fields, path: FieldPath, report: FieldReporter): Fields {
  const map = getIn(object, ...path);
  if (map === undefined || map === null) return withField(object, path, undefined);
  if (!isFields(map)) {
    report(path, `${formatPath(path)} must be a mapping, but is ${describeType(map)}`);
    return object;
  }
  const entries = Object.entries(map);
  for (const [key, value] of entries) {
    if (value !== null) checkText(object, [...path, key], report);
  }
  if (entries.every(([, value]) => value !== null)) return object;
  return withField(object, path, Object.fromEntries(entries.map(([key, value]) => [key, value ?? ""])));
}

function checkText(object: Fields, path: FieldPath, report: FieldReporter): boolean {
  const value = getIn(object, ...path);
  if (typeof value === "string") return true;
  const example = typeof value === "object" ? "'…'" : '"…"';
  const remedy = `Put the value in quotes: ${path.at(-1)}: ${example}`;
  report(path, `${formatPath(path)} must be a string, but is ${describeType(value)}. ${remedy}`);
  return false;
}

function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

function describeType(value: unknown): string {
  if (value === null || value === undefined) return "nothing";
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object") return "a mapping";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}

/** Formats a path, as in `metadata.annotations["example.com/port"]` or `items[2].kind`. */
export function formatPath(path: FieldPath): string {
  const steps = path.map((step) => (/^[a-z]\w*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`));
  return steps.join("").replace(/^\./, "");
}

/**
 * A copy of a caller's value as JSON would carry it, so that what is planned is what is sent, whatever the caller does
 * with its own. What JSON would silently lose or change is reported. The value must be within the depth limit.
 */
export function toPlainData(value: unknown, report: FieldReporter, path: FieldPath = []): unknown {
  if (value === null || ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value)) return value;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (Array.isArray(value)) return Array.from(value, (item, index) => toPlainData(item, report, [...path, index]));
  if (Object.prototype.toString.call(value) === "[object Object]") {
    const entries = Object.entries(value as object).filter(([, field]) => field !== undefined);
    return Object.fromEntries(entries.map(([key, field]) => [key, toPlainData(field, report, [...path, key])]));
  }
  report(path, `${formatPath(path) || "the value"} cannot be written as JSON`);
  return null;
}
