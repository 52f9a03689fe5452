/** Builds the paths of API requests. */
import { FairleadError } from "../core/errors.ts";
import type { Collection, Endpoint, ObjectAddress } from "./cluster.ts";

type QueryParameters = Readonly<Record<string, string | number | boolean | undefined>>;

export function toGroupVersionPath({ group, version }: { readonly group: string; readonly version: string }): string {
  const root = group ? `/apis/${encodeSegment(group, "API group")}` : "/api";
  return `${root}/${encodeSegment(version, "API version")}`;
}

export function toCollectionPath(
  { api, namespace, labelSelector, fieldSelector }: Collection,
  query: QueryParameters,
): string {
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
