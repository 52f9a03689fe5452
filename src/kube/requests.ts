/** Builds the paths and the bodies of API requests. */
import { FairleadError } from "../core/errors.ts";
import { toUnsortedJson } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import type { Collection, DeleteCallOptions, Endpoint, ObjectAddress, WriteOptions } from "./cluster.ts";
import { toObjectAddress } from "./endpoints.ts";
import type { ApiRequest } from "./rest-client.ts";

type QueryParameters = Readonly<Record<string, string | number | boolean | undefined>>;

export function toGroupVersionPath({ group, version }: { readonly group: string; readonly version: string }): string {
  const root = group ? `/apis/${encodeSegment(group, "API group")}` : "/api";
  return `${root}/${encodeSegment(version, "API version")}`;
}

export function toCollectionPath({ api, namespace, labelSelector, fieldSelector }: Collection, query: QueryParameters) {
  return toResourcePath(api, namespace) + toQueryString({ labelSelector, fieldSelector, ...query });
}

function toResourcePath(api: Endpoint, namespace: string | undefined): string {
  const scope = namespace ? `/namespaces/${encodeSegment(namespace, "namespace")}` : "";
  return `${toGroupVersionPath(api)}${scope}/${encodeSegment(api.plural, "resource")}`;
}

export function toObjectPath(address: ObjectAddress, subresource?: string, query: QueryParameters = {}): string {
  const { api, namespace, name } = address;
  const tail = subresource ? `/${encodeSegment(subresource, "subresource")}` : "";
  return `${toResourcePath(api, namespace)}/${encodeSegment(name, `${api.kind} name`)}${tail}${toQueryString(query)}`;
}

/** Encodes one segment, and refuses those that would name something else: the server decodes a path, then splits it. */
function encodeSegment(text: string, what: string): string {
  if (text === "" || text === "." || text === ".." || text.includes("/") || /\p{Surrogate}/u.test(text)) {
    throw new FairleadError("input", `${JSON.stringify(text)} is not a valid ${what}.`);
  }
  return encodeURIComponent(text);
}

function toQueryString(query: QueryParameters): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") parameters.set(name, String(value));
  }
  return parameters.size > 0 ? `?${parameters}` : "";
}

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
} as const;

/** Characters that YAML refuses or takes for line breaks. The server reads an apply as YAML. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function buildApplyRequest(api: Endpoint, object: KubeObject, options: WriteOptions): ApiRequest {
  const query = { force: true, ...toWriteParameters(options) };
  const path = toObjectPath(toObjectAddress(api, object), options.subresource, query);
  const encode = () => toUnsortedJson(object).replace(UNSAFE_IN_YAML, escapeUnicode);
  const body = { type: "application/apply-patch+yaml", encode };
  const retry = options.isRepeatable === false ? "if-unsent" : "always";
  return { method: "PATCH", path, retry, body, ...pickCallOptions(options) };
}

export function buildCreateRequest(api: Endpoint, object: KubeObject, options: WriteOptions): ApiRequest {
  const address = toObjectAddress(api, object);
  const path = options.subresource
    ? toObjectPath(address, options.subresource, toWriteParameters(options))
    : toCollectionPath(address, toWriteParameters(options));
  // The server picks a new name each time, so a repeat after a lost reply would make a second object.
  const isUnnamed = !object.metadata.name && object.metadata.generateName;
  const retry = (isUnnamed || options.isRepeatable === false) && !options.dryRun ? "if-unsent" : "always";
  return { method: "POST", path, retry, body: toBody(object), ...pickCallOptions(options) };
}

export function buildUpdateRequest(api: Endpoint, object: KubeObject, options: WriteOptions): ApiRequest {
  const path = toObjectPath(toObjectAddress(api, object), options.subresource, toWriteParameters(options));
  return { method: "PUT", path, body: toBody(object), ...pickCallOptions(options) };
}

export function buildPatchRequest(
  address: ObjectAddress,
  type: keyof typeof PATCH_TYPES,
  patch: unknown,
  options: WriteOptions,
): ApiRequest {
  const path = toObjectPath(address, options.subresource, toWriteParameters(options));
  return { method: "PATCH", path, body: toBody(patch, PATCH_TYPES[type]), ...pickCallOptions(options) };
}

export function buildDeleteRequest(address: ObjectAddress, options: DeleteCallOptions): ApiRequest {
  const { uid, resourceVersion } = options;
  // When a delete has a body the server ignores its query, so the dry run must be asked for here.
  const body = toBody({
    dryRun: options.dryRun ? ["All"] : undefined,
    preconditions: uid || resourceVersion ? { uid, resourceVersion } : undefined,
    propagationPolicy: options.propagation,
    gracePeriodSeconds: options.gracePeriodSeconds,
  });
  return { method: "DELETE", path: toObjectPath(address, options.subresource), body, ...pickCallOptions(options) };
}

function pickCallOptions({ signal, urgent, onWarning }: WriteOptions) {
  return { signal, urgent, onWarning };
}

function toWriteParameters({ fieldManager = "fairlead", fieldValidation = "Strict", dryRun }: WriteOptions) {
  return { fieldManager, fieldValidation, dryRun: dryRun ? "All" : undefined };
}

function toBody(value: unknown, type = "application/json"): ApiRequest["body"] {
  return { type, encode: () => toUnsortedJson(value) };
}

function escapeUnicode(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
