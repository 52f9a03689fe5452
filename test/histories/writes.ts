/** Reads what a request that the proxy saw did to the cluster. */
import { gunzipSync } from "node:zlib";
import type { ProxiedRequest } from "../support/proxy.ts";
import { KINDS } from "./manifests.ts";

export type Write =
  | { readonly type: "lock" | "unlock" | "erase-record" }
  | { readonly type: "record"; readonly revision: number; readonly outcome?: string; readonly isEmptied: boolean }
  /** `patch` is any change but an apply, such as a takeover's to the field managers. */
  | { readonly type: "create" | "apply" | "patch" | "delete"; readonly id: string };

/** Reviews of rights are sent as POST, and are in no namespace. */
export function isWrite({ method, path, query, body }: ProxiedRequest) {
  return method !== "GET" && path.includes("/namespaces/") && !query.has("dryRun") && !body.includes('"dryRun"');
}

export function isRenewal({ method, path }: ProxiedRequest) {
  return method === "PUT" && path.includes("/leases/");
}

/** An apply on the client is a JSON patch that replaces the whole object. */
export function isApply({ headers }: ProxiedRequest) {
  return /(apply|json)-patch/.test(String(headers["content-type"]));
}

/** Only the facts that no other request shows. The inventory, which the engine decides by, is never read. */
function readRecordWrite({ head, body }: Record<string, string>): Write {
  const { revision, operation } = JSON.parse(atob(head));
  const { history } = JSON.parse(gunzipSync(Buffer.from(body, "base64")).toString());
  return { type: "record", revision, outcome: operation.outcome, isEmptied: history.length === 0 };
}

/** Undefined for a request that the server turned down. */
export function readWrite(request: ProxiedRequest): Write | undefined {
  const { method, path, body, answer } = request;
  if (answer.status >= 300) return undefined;
  const [plural, name = JSON.parse(body).metadata.name] = path.replace(/^.*\/namespaces\/[^/]+\//, "").split("/");
  const isDeletion = method === "DELETE";
  if (plural === "leases") return { type: isDeletion ? "unlock" : "lock" };
  if (name === "fairlead.shop") return isDeletion ? { type: "erase-record" } : readRecordWrite(JSON.parse(body).data);
  const id = `${KINDS.find((kind) => `${kind.toLowerCase()}s` === plural) ?? plural}/${name}`;
  if (isDeletion) return { type: "delete", id };
  return { type: answer.status === 201 ? "create" : isApply(request) ? "apply" : "patch", id };
}
