import { FairleadError } from "./errors.ts";
import { type ObjectRef, toKey, toRef } from "./identity.ts";
import { getIn, toDigest, withField, withoutFields } from "./json.ts";
import type { KubeObject, Labels, ManagedFields } from "./object.ts";

/** A set of objects that are deployed together. Its record and lock live in its namespace. */
export interface App {
  readonly name: string;
  readonly namespace: string;
  /** @internal The Application that it is run for. The record then lives beside that, which may be in another cluster. */
  readonly application?: { readonly name: string; readonly namespace: string; readonly isElsewhere: boolean };
  /** @internal The controller that runs it. Another cluster's may have an Application of the same name. */
  readonly installation?: Installation;
  /** @internal What Argo CD may have marked its objects with, beside the usual: a label, and the Application's former namespace. */
  readonly tracking?: { readonly label?: string; readonly namespace?: string };
}

/** The identity of a controller and its replicas. Stamps with either ID are its own. */
export interface Installation {
  readonly id: string;
  /** The `installationID` of `argocd-cm`. New stamps have this one, if there is one. */
  readonly configuredId?: string;
}

/** The label that selects an app's objects. Controllers copy labels, so it proves nothing. */
export const APP_LABEL = "fairlead.dev/app";

/** Marks a Secret that holds the key to an app's archive. */
export const KEY_LABEL = "fairlead.dev/record-key";

/** The stamp, which marks an object as an app's. It names the very object too, so a copy on another proves nothing. */
const OWNER_ANNOTATION = "fairlead.dev/owner";

/** The part of the stamp that names the installation. A stamp without it belongs to any. */
const INSTALLATION_ANNOTATION = "fairlead.dev/installation";

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export function isDnsLabel(text: unknown): boolean {
  return typeof text === "string" && DNS_LABEL.test(text);
}

export function validateApp(app: App): App {
  for (const [what, value] of Object.entries({ "app name": app.name, namespace: app.namespace })) {
    if (isDnsLabel(value)) continue;
    const rule = "up to 63 lower-case letters, digits and inner hyphens";
    throw new FairleadError("input", `${JSON.stringify(value)} is not a valid ${what}: use ${rule}`);
  }
  return app;
}

export function formatApp(app: App): string {
  const { namespace, name, application } = app;
  return application ? `Application/${application.namespace}/${application.name}` : `${namespace}/${name}`;
}

export function hasAppLabel(object: KubeObject | undefined): boolean {
  return object?.metadata.labels?.[APP_LABEL] !== undefined;
}

export function withAnnotations(object: KubeObject, annotations: Labels): KubeObject {
  return withField(object, ["metadata", "annotations"], { ...object.metadata.annotations, ...annotations });
}

/** The object with the app's label and stamp. `Object.assign` is several times faster here than a spread that adds keys. */
export function withStamp(object: KubeObject, app: App): KubeObject {
  const labels = Object.assign({}, object.metadata.labels, { [APP_LABEL]: app.name });
  const owner = { [OWNER_ANNOTATION]: `${formatApp(app)}:${toKey(toRef(object))}` };
  const annotations = Object.assign({}, object.metadata.annotations, owner, toInstallationMark(app));
  return { ...object, metadata: Object.assign({}, object.metadata, { labels, annotations }) };
}

function toInstallationMark({ installation }: App): Labels | undefined {
  return installation && { [INSTALLATION_ANNOTATION]: installation.configuredId ?? installation.id };
}

/** Whether the stamp on one of the app's objects lacks the installation's present ID. */
export function lacksInstallation({ metadata }: KubeObject, app: App): boolean {
  const mark = toInstallationMark(app);
  return mark !== undefined && metadata.annotations?.[INSTALLATION_ANNOTATION] !== mark[INSTALLATION_ANNOTATION];
}

/** The merge patch that adds the installation to the stamp on this very version of an object. */
export function buildInstallationPatch({ metadata: { resourceVersion } }: KubeObject, app: App): object {
  return { metadata: { resourceVersion, annotations: toInstallationMark(app) } };
}

const STAMP_PATHS = [
  ["metadata", "labels", APP_LABEL],
  ["metadata", "annotations", OWNER_ANNOTATION],
  ["metadata", "annotations", INSTALLATION_ANNOTATION],
];

/** Whether this field manager wrote the stamp. */
export function managesStamp({ fieldsV1 }: ManagedFields): boolean {
  const annotations = getIn(fieldsV1, "f:metadata", "f:annotations");
  return [OWNER_ANNOTATION, INSTALLATION_ANNOTATION].some((name) => getIn(annotations, `f:${name}`) !== undefined);
}

/** The merge patch that takes the stamp off this very object. */
export function buildUnstampPatch({ metadata: { uid } }: KubeObject): object {
  return STAMP_PATHS.reduce((patch, path) => withField(patch, path, null), { metadata: { uid } });
}

export function withoutStamp(object: KubeObject): KubeObject {
  return withoutFields(object, STAMP_PATHS);
}

/** `object` with the stamp of `model`, if that has one. */
export function copyStamp(model: KubeObject, object: KubeObject): KubeObject {
  if (getOwnerApp(model) === undefined) return object;
  return STAMP_PATHS.reduce((rest, path) => withField(rest, path, getIn(model, ...path)), object);
}

/**
 * The app, as `formatApp` names it, whose stamp a live object carries. To `viewer`, an Application of another
 * installation has that in its name too, so that it equals none of this one's.
 */
export function getOwnerApp(object: KubeObject, viewer?: App): string | undefined {
  const suffix = `:${toKey(toRef(object))}`;
  const stamp = object.metadata.annotations?.[OWNER_ANNOTATION];
  if (!stamp?.endsWith(suffix)) return undefined;
  const owner = stamp.slice(0, -suffix.length);
  const [id, own] = [object.metadata.annotations?.[INSTALLATION_ANNOTATION], viewer?.installation];
  const isForeign = id && own && id !== own.id && id !== own.configuredId && owner.startsWith("Application/");
  return isForeign ? `${owner} of the installation ${id}` : owner;
}

export function hasStampOf(object: KubeObject, app: App): boolean {
  return getOwnerApp(object, app) === formatApp(app);
}

/** The name of the app's record and lock. An app's name has no dot, so no two apps' Secrets can clash. */
export function getRecordName(app: App): string {
  return `${app.application ? "fairlead-application" : "fairlead"}.${app.name}`;
}

/** The name of the Secret with a key to the app's archive. Apps of one name may deploy to the same namespace. */
export function getKeySecretName(app: App): string {
  return `${getRecordName(app)}.key-${toDigest(formatApp(app)).slice(0, 10)}`;
}

export function getRecordNamespace(app: App): string {
  return (app.application ?? app).namespace;
}

/** Whether this namespace of the app's cluster holds its record and lock. */
export function holdsRecord(app: App, namespace: string | undefined): boolean {
  return !app.application?.isElsewhere && namespace === getRecordNamespace(app);
}

export function isRecordOf(app: App, { kind, metadata: { name = "", namespace } }: KubeObject): boolean {
  const isOwnName = name === getRecordName(app) || name.startsWith(`${getRecordName(app)}.`);
  return isOwnName && holdsRecord(app, namespace) && (kind === "Secret" || kind === "Lease");
}

export function isRecordNamespace(app: App, { group, kind, name }: ObjectRef): boolean {
  return group === "" && kind === "Namespace" && holdsRecord(app, name);
}
