/** From a parsed document to the objects that it declares. Only what every kind shares is checked; the server does the rest. */
import { splitApiVersion } from "../resource/identity.ts";
import { at, type Fields, isFields, listAt, type Path, textAt, withField } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";

/** Takes a problem with the field at `path`. Messages may name keys, but never a value. */
export type Report = (path: Path, message: string) => void;

export interface Declared {
  readonly object: KubeObject;
  /** Where the object is in its document: empty, unless it is an item of a list. */
  readonly path: Path;
}

const API_VERSION = /^(?:[^/\s]+\/)?[^/\s]+$/;
const WORKLOAD_GROUPS = ["", "apps", "batch"];
const TEMPLATES: readonly Path[] = [
  ["spec", "template"],
  ["spec", "jobTemplate"],
  ["spec", "jobTemplate", "spec", "template"],
];

export function objectsIn(document: unknown, report: Report, path: Path = []): Declared[] {
  const reportHere: Report = (field, message) => report([...path, ...field], message);
  if (!isFields(document)) {
    const remedy = Array.isArray(document)
      ? ". Separate objects with ---, or make them the items of a kind: List."
      : "";
    reportHere([], `expected a Kubernetes object, but found ${describe(document)}${remedy}`);
    return [];
  }
  if (!isList(document)) {
    const object = checkObject(document, reportHere);
    return object ? [{ object, path }] : [];
  }
  const items = document.items ?? [];
  if (!Array.isArray(items)) {
    reportHere(["items"], `items must be a list, but is ${describe(items)}`);
    return [];
  }
  return items.flatMap((item, index) => objectsIn(typedBy(document, item), report, [...path, "items", index]));
}

export function isList(document: Fields): boolean {
  if (document.kind === "List") return true;
  if (!textAt(document, "kind")?.endsWith("List") || !Object.hasOwn(document, "items")) return false;
  // A custom resource may be called AllowList and have items of its own. Unlike a list, it has a name.
  return !at(document, "metadata", "name") || listAt(document, "items").some((item) => at(item, "metadata"));
}

/** The API server leaves the type out of the items of a list such as ConfigMapList. */
export function typedBy(list: Fields, item: unknown): unknown {
  if (list.kind === "List" || !isFields(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion: list.apiVersion, kind: String(list.kind).slice(0, -"List".length) };
}

function checkObject(fields: Fields, report: Report): KubeObject | undefined {
  if (!checkType(fields, report) || !checkNames(fields, report)) return undefined;
  let object = fields;
  for (const field of ["name", "generateName", "namespace"]) {
    if (!at(object, "metadata", field)) object = withField(object, ["metadata", field], undefined);
  }
  for (const owner of [[], ...templatesOf(fields)]) {
    object = checkTextMap(object, [...owner, "metadata", "labels"], report);
    object = checkTextMap(object, [...owner, "metadata", "annotations"], report);
  }
  return object as KubeObject;
}

function checkType(fields: Fields, report: Report): boolean {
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
    report(
      [],
      "this is a kustomization, not an object. Render it and pipe it in: kubectl kustomize DIR | fairlead sync -",
    );
    return false;
  }
  return true;
}

/** False when there is no metadata to check further. */
function checkNames(fields: Fields, report: Report): boolean {
  const metadata = fields.metadata ?? {};
  if (!isFields(metadata)) {
    report(["metadata"], `metadata must be a mapping, but is ${describe(metadata)}`);
    return false;
  }
  if (isAbsent(metadata.name) && isAbsent(metadata.generateName)) report(["metadata"], "metadata.name is missing");
  for (const field of ["name", "generateName", "namespace"]) {
    if (!isAbsent(metadata[field])) checkText(fields, ["metadata", field], report);
  }
  return true;
}

/** Only in built-in kinds: a custom resource may mean anything by `template`. */
function templatesOf(fields: Fields): readonly Path[] {
  if (!WORKLOAD_GROUPS.includes(splitApiVersion(String(fields.apiVersion)).group)) return [];
  const claims = listAt(fields, "spec", "volumeClaimTemplates");
  return [...TEMPLATES, ...claims.map((_, index) => ["spec", "volumeClaimTemplates", index])];
}

/** Gives the object back without nulls in the map: kubectl reads a null value as empty text. */
function checkTextMap(object: Fields, path: Path, report: Report): Fields {
  const map = at(object, ...path);
  if (map === undefined || map === null) return withField(object, path, undefined);
  if (!isFields(map)) {
    report(path, `${formatPath(path)} must be a mapping, but is ${describe(map)}`);
    return object;
  }
  const entries = Object.entries(map);
  for (const [key, value] of entries) {
    if (value !== null) checkText(object, [...path, key], report);
  }
  if (entries.every(([, value]) => value !== null)) return object;
  return withField(object, path, Object.fromEntries(entries.map(([key, value]) => [key, value ?? ""])));
}

function checkText(object: Fields, path: Path, report: Report): boolean {
  const value = at(object, ...path);
  if (typeof value === "string") return true;
  const example = typeof value === "object" ? "'…'" : '"…"';
  const remedy = `Put the value in quotes: ${path.at(-1)}: ${example}`;
  report(path, `${formatPath(path)} must be a string, but is ${describe(value)}. ${remedy}`);
  return false;
}

function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

function describe(value: unknown): string {
  if (value === null || value === undefined) return "nothing";
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object") return "a mapping";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}

/** `metadata.annotations["example.com/port"]`, `items[2].kind`. */
export function formatPath(path: Path): string {
  const steps = path.map((step) => (/^[a-z]\w*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`));
  return steps.join("").replace(/^\./, "");
}
