import { FairleadError } from "./errors.ts";
import { keyOf, type ObjectRef, refOf } from "./identity.ts";
import { at, digestOf, withField } from "./json.ts";
import type { KubeObject, Labels, ManagedFields } from "./object.ts";

/** A set of objects that are deployed together. Its record and lock live in its namespace. */
export interface App {
  readonly name: string;
  readonly namespace: string;
  /** @internal The Application that it is run for. The record then lives beside that, which may be in another cluster. */
  readonly application?: { readonly name: string; readonly namespace: string; readonly isElsewhere: boolean };
}

/** Selects an app's objects. Controllers copy labels, so it proves nothing. */
export const APP_LABEL = "fairlead.dev/app";

/** Marks a Secret that holds the key to an app's archive. */
export const KEY_LABEL = "fairlead.dev/record-key";

/** Names the app and the very object, so that a copy on another object is not ownership. */
const STAMP = "fairlead.dev/owner";

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export function isLabel(text: unknown): boolean {
  return typeof text === "string" && DNS_LABEL.test(text);
}

export function checkApp(app: App): App {
  for (const [what, value] of [
    ["app name", app.name],
    ["namespace", app.namespace],
  ] as const) {
    if (isLabel(value)) continue;
    const rule = "up to 63 lower-case letters, digits and inner hyphens";
    throw new FairleadError("input", `${JSON.stringify(value)} is not a valid ${what}: use ${rule}`);
  }
  return app;
}

export function formatApp(app: App): string {
  const { namespace, name, application } = app;
  return application ? `Application/${application.namespace}/${application.name}` : `${namespace}/${name}`;
}

export function annotated(object: KubeObject, annotations: Labels): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
  };
}

/** It runs for every object, and `Object.assign` is several times faster here than a spread that adds keys. */
export function stamped(object: KubeObject, app: App): KubeObject {
  const labels = Object.assign({}, object.metadata.labels, { [APP_LABEL]: app.name });
  const annotations = Object.assign({}, object.metadata.annotations, {
    [STAMP]: `${formatApp(app)}:${keyOf(refOf(object))}`,
  });
  return { ...object, metadata: Object.assign({}, object.metadata, { labels, annotations }) };
}

const STAMPED_AT = [
  ["metadata", "labels", APP_LABEL],
  ["metadata", "annotations", STAMP],
];

/** Whether this field manager wrote the stamp. */
export function holdsStamp({ fieldsV1 }: ManagedFields): boolean {
  return at(fieldsV1, "f:metadata", "f:annotations", `f:${STAMP}`) !== undefined;
}

export function withoutStamp(object: KubeObject): KubeObject {
  return STAMPED_AT.reduce((rest, path) => withField(rest, path, undefined), object);
}

/** `object` with the stamp of `model`, if that has one. */
export function withStampOf(model: KubeObject, object: KubeObject): KubeObject {
  if (ownerOf(model) === undefined) return object;
  return STAMPED_AT.reduce((rest, path) => withField(rest, path, at(model, ...path)), object);
}

/** The app, as `formatApp` names it, whose stamp a live object carries. */
export function ownerOf(object: KubeObject): string | undefined {
  const suffix = `:${keyOf(refOf(object))}`;
  const stamp = object.metadata.annotations?.[STAMP];
  return stamp?.endsWith(suffix) ? stamp.slice(0, -suffix.length) : undefined;
}

/** An app's name has no dot, so no two apps' Secrets can clash. */
export function recordName(app: App): string {
  return `${app.application ? "fairlead-application" : "fairlead"}.${app.name}`;
}

/** Of the Secret that holds a key to the app's archive. Apps of one name from several namespaces may deploy to the same one. */
export function keyName(app: App): string {
  return `${recordName(app)}.key-${digestOf(formatApp(app)).slice(0, 10)}`;
}

export function recordNamespace(app: App): string {
  return (app.application ?? app).namespace;
}

/** Whether this namespace of the app's cluster holds its record and lock. */
export function keepsRecord(app: App, namespace: string | undefined): boolean {
  return !app.application?.isElsewhere && namespace === recordNamespace(app);
}

export function isRecordOf(app: App, { kind, metadata: { name = "", namespace } }: KubeObject): boolean {
  const isOwnName = name === recordName(app) || name.startsWith(`${recordName(app)}.`);
  return isOwnName && keepsRecord(app, namespace) && (kind === "Secret" || kind === "Lease");
}

export function isHomeOf(app: App, { group, kind, name }: ObjectRef): boolean {
  return group === "" && kind === "Namespace" && keepsRecord(app, name);
}
