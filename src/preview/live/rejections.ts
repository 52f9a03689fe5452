/** What a server's refusal of a dry run says about the merge. It has no I/O. */
import { toJson } from "../../core/json.ts";
import { isForbidden, isMalformed, NOT_YET, type Rejection } from "../../health/rejection.ts";

/**
 * - `invalid`, `immutable`, `admission`: it refuses the object.
 * - `quota`: there is no room for it now, which the sums of the whole change tell better.
 * - `no-namespace`, `forbidden`, `unavailable`: it did not get to judge the object.
 * - `pending`: the object needs another that a sync waits for.
 */
export type RejectionType =
  "invalid" | "immutable" | "admission" | "quota" | "no-namespace" | "forbidden" | "unavailable" | "pending";

export function classifyRejection(rejection: Rejection): RejectionType {
  const { status, message, isImmutable } = rejection;
  if (isForbidden(rejection)) return "forbidden";
  if (/namespaces "[^"]+" not found/.test(message)) return "no-namespace";
  if (/failed calling webhook|does not support dry run/.test(message) || NOT_YET.test(message)) return "unavailable";
  if (/denied the request|denied request|violates PodSecurity/.test(message)) return "admission";
  if (/exceeded quota/.test(message)) return "quota";
  if (isImmutable) return "immutable";
  if (isMalformed(rejection)) return "invalid";
  if (/not found|no PriorityClass|being terminated|is terminating/.test(message)) return "pending";
  return status === 403 || status === 422 ? "admission" : "unavailable";
}

/** What makes two refusals of one object the same. The values that they quote, and a generated name, may differ. */
export function toRejectionId({ message, causes = [] }: Rejection): string {
  const fields = causes.flatMap(({ field, reason }) => (field ? `${field} ${reason}` : []));
  return fields.length > 0 ? toJson(fields.sort()) : message.replace(/^\S+ "[^"]*" is /, "");
}
