/**
 * Has `argocd app diff` print Fairlead's own diff. The command compares each live object with its manifest by itself, and
 * knows neither the fields that a sync leaves alone nor those that it would remove. So it is told that the last manifest
 * applied was the present one with the sync's changes undone, and is given a live object that agrees with that. Pure.
 */
import { LAST_APPLIED } from "../../argo/api/names.ts";
import { getKindKey } from "../../core/identity.ts";
import {
  type FieldPath,
  type Fields,
  getFields,
  getIn,
  getText,
  isEmpty,
  isFields,
  mapStrings,
  parseJson,
  toUnsortedJson,
  withField,
  withoutFields,
} from "../../core/json.ts";
import { mergeEdit } from "../../core/merge.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseQuantity } from "../../core/units.ts";
import { TRACKING_ID } from "../../plan/apply/tracking.ts";
import type { ManagedResource } from "../../query/view/argo-resources.ts";

const ANNOTATIONS = ["metadata", "annotations"];
const LAST_APPLIED_PATH = [...ANNOTATIONS, LAST_APPLIED];
/** The same where `argocd` would show the removal of that one as a change. */
const APPLIED_PATH = [...ANNOTATIONS, "fairlead.dev/last-applied"];
const TRACKING_ID_PATH = [...ANNOTATIONS, TRACKING_ID];
/** The fields whose values the API server writes in a form of its own, as it makes 500m of 0.5. */
const QUANTITIES = ["limits", "requests", "hard"];

/** `argocd` decodes a Secret's masks, so they must be base64, as its own server's are. Those that differ still do. */
function withBase64Masks<T extends KubeObject | undefined>(object: T): T {
  if (!object || getKindKey(object) !== "Secret") return object;
  const masks = { ...getFields(object.data), ...getFields(object.stringData) };
  const data = mapStrings(masks, (mask) => "+".repeat(mask.endsWith("(after)") ? 12 : 8));
  return isEmpty(masks) ? object : { ...object, data, stringData: undefined };
}

/** `live` with all that `declared` says, and with its own defaults wherever that says nothing. */
function overlay(live: unknown, declared: unknown, isQuantity = false): unknown {
  if (Array.isArray(live) && Array.isArray(declared) && live.length === declared.length)
    return declared.map((each, index) => overlay(live[index], each));
  if (!isFields(live) || !isFields(declared))
    return isQuantity && parseQuantity(live) === parseQuantity(declared) ? live : declared;
  const entries = Object.entries(declared).map(([key, each]) => [
    key,
    overlay(getIn(live, key), each, isQuantity || QUANTITIES.includes(key)),
  ]);
  return { ...live, ...Object.fromEntries(entries) };
}

/** For an object with `ServerSideApply=true`, `argocd` goes by the fields of a manager with no name instead. */
function markApplied(object: KubeObject, manifest: unknown, fieldsV1: Fields): KubeObject {
  const options = getText(object, ...ANNOTATIONS, "argocd.argoproj.io/sync-options");
  if (!options?.includes("ServerSideApply=true")) return withField(object, LAST_APPLIED_PATH, toUnsortedJson(manifest));
  const entry = { operation: "Apply", apiVersion: object.apiVersion, fieldsType: "FieldsV1", fieldsV1 };
  return withField(withField(object, APPLIED_PATH, toUnsortedJson(manifest)), ["metadata", "managedFields"], [entry]);
}

/** A mask that hides a change ends with the name of its side. */
function withoutMarks<T>(object: T): T {
  const unmark = (text: string) => (/\*{3}|\[redacted]/.test(text) ? text.replace(/ \((before|after)\)$/, "") : text);
  return mapStrings(object, unmark) as T;
}

/**
 * A manifest whose masks differ from the live object's where the values do. Only the manifest has such marks, because one
 * live object is compared with the manifests of any revision.
 */
export function toMarkedTarget({ target, after }: ManagedResource): KubeObject | undefined {
  const markText = (text: string, path: FieldPath): string =>
    getIn(after, ...path) === `${text} (after)` ? `${text} (after)` : text;
  return withBase64Masks(mapStrings(target, markText) as KubeObject | undefined);
}

/** `trackingId` is what `argocd` adds to the manifest of another revision, and so must find on the live object. */
export function toComparable(resource: ManagedResource, trackingId: string): ManagedResource {
  const masked = {
    ...{ ...resource, target: toMarkedTarget(resource), live: withBase64Masks(resource.live) },
    ...{ before: withBase64Masks(withoutMarks(resource.before)), after: withBase64Masks(resource.after) },
  };
  if (!masked.target || !masked.before || !masked.after) return masked;
  const applied = mergeEdit(masked.target, masked.after, masked.before);
  const mark = (side: KubeObject, declared: unknown): KubeObject => {
    const agreeing = overlay(withField(side, TRACKING_ID_PATH, trackingId), declared) as KubeObject;
    return markApplied(agreeing, applied, resource.appliedFields);
  };
  return { ...masked, before: mark(masked.before, applied), after: mark(masked.after, masked.target) };
}

/** The manifest that an object stands for, whether it is one itself or came from `toComparable`. */
export function parseManifest(json = ""): unknown {
  const object = parseJson(json) ?? undefined;
  const applied = getText(object, ...LAST_APPLIED_PATH) ?? getText(object, ...APPLIED_PATH);
  const manifest = withoutFields(applied ? parseJson(applied) : object, [TRACKING_ID_PATH]);
  return isEmpty(getFields(manifest, ...ANNOTATIONS)) ? withoutFields(manifest, [ANNOTATIONS]) : manifest;
}
