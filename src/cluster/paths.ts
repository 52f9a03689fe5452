import { FairleadError } from "../resource/errors.ts";
import type { Address, Collection, Endpoint } from "./cluster.ts";

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export function groupVersionPath({ group, version }: { readonly group: string; readonly version: string }): string {
  const root = group ? `/apis/${segment(group, "API group")}` : "/api";
  return `${root}/${segment(version, "API version")}`;
}

export function collectionPath(
  { api, namespace, labelSelector, fieldSelector }: Collection,
  query: Query = {},
): string {
  return resourcePath(api, namespace) + queryString({ labelSelector, fieldSelector, ...query });
}

function resourcePath(api: Endpoint, namespace: string | undefined): string {
  const scope = namespace ? `/namespaces/${segment(namespace, "namespace")}` : "";
  return `${groupVersionPath(api)}${scope}/${segment(api.plural, "resource")}`;
}

export function objectPath({ api, namespace, name }: Address, subresource?: string, query: Query = {}): string {
  const tail = subresource ? `/${segment(subresource, "subresource")}` : "";
  return `${resourcePath(api, namespace)}/${segment(name, `${api.kind} name`)}${tail}${queryString(query)}`;
}

/** The server decodes a path before it splits it, so encoding cannot stop these from naming something else. */
function segment(text: string, what: string): string {
  if (text === "" || text === "." || text === ".." || text.includes("/") || /\p{Surrogate}/u.test(text)) {
    throw new FairleadError("input", `${JSON.stringify(text)} is not a valid ${what}.`);
  }
  return encodeURIComponent(text);
}

function queryString(query: Query): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") parameters.set(name, String(value));
  }
  return parameters.size > 0 ? `?${parameters}` : "";
}
