import { toUnsortedJson } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Call } from "./caller.ts";
import type { Address, DeleteOptions, Endpoint, WriteOptions } from "./cluster.ts";
import { collectionPath, objectPath, type Query } from "./paths.ts";

const JSON_TYPE = "application/json";
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
} as const;

/** The server reads an apply as YAML, which refuses these characters or takes them for line breaks. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function applyCall(api: Endpoint, object: KubeObject, options: WriteOptions): Call {
  const path = objectPath(addressOf(api, object), options.subresource, { force: true, ...queryOf(options) });
  const encode = () => toUnsortedJson(object).replace(UNSAFE_IN_YAML, (unsafe) => unicodeEscape(unsafe));
  const retry = options.isRepeatable === false ? "if-unsent" : "always";
  return { method: "PATCH", path, retry, body: { type: "application/apply-patch+yaml", encode }, ...common(options) };
}

export function createCall(api: Endpoint, object: KubeObject, options: WriteOptions): Call {
  const address = addressOf(api, object);
  const path = options.subresource
    ? objectPath(address, options.subresource, queryOf(options))
    : collectionPath(address, queryOf(options));
  // The server picks a new name each time, so a repeat after a lost reply would make a second object.
  const isUnnamed = !object.metadata.name && object.metadata.generateName;
  const retry = (isUnnamed || options.isRepeatable === false) && !options.dryRun ? "if-unsent" : "always";
  return { method: "POST", path, retry, body: bodyOf(object), ...common(options) };
}

export function updateCall(api: Endpoint, object: KubeObject, options: WriteOptions): Call {
  const path = objectPath(addressOf(api, object), options.subresource, queryOf(options));
  return { method: "PUT", path, body: bodyOf(object), ...common(options) };
}

export function patchCall(
  address: Address,
  type: keyof typeof PATCH_TYPES,
  patch: unknown,
  options: WriteOptions,
): Call {
  const path = objectPath(address, options.subresource, queryOf(options));
  return { method: "PATCH", path, body: bodyOf(patch, PATCH_TYPES[type]), ...common(options) };
}

export function deleteCall(address: Address, options: DeleteOptions): Call {
  const { uid, resourceVersion } = options;
  // When a delete has a body the server ignores its query, so the dry run must be asked for here.
  const body = bodyOf({
    dryRun: options.dryRun ? ["All"] : undefined,
    preconditions: uid || resourceVersion ? { uid, resourceVersion } : undefined,
    propagationPolicy: options.propagation,
    gracePeriodSeconds: options.gracePeriodSeconds,
  });
  return { method: "DELETE", path: objectPath(address, options.subresource), body, ...common(options) };
}

function addressOf(api: Endpoint, { metadata }: KubeObject): Address {
  return { api, namespace: metadata.namespace, name: metadata.name ?? "" };
}

function common({ signal, urgent, onWarning }: WriteOptions) {
  return { signal, urgent, onWarning };
}

function queryOf({ fieldManager = "fairlead", fieldValidation = "Strict", dryRun }: WriteOptions): Query {
  return { fieldManager, fieldValidation, dryRun: dryRun ? "All" : undefined };
}

function bodyOf(value: unknown, type = JSON_TYPE): Call["body"] {
  return { type, encode: () => toUnsortedJson(value) };
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
