/** Tells a change that an object cannot take from a manifest that is wrong. */
import type { Rejection } from "../health/rejection.ts";
import { at, fieldsAt, isFields, listAt, type Path, withField } from "../resource/json.ts";
import type { KubeObject, StatusCause } from "../resource/object.ts";

/** How the built-in kinds word it. This is only for a user who may not try the object as a new one. */
const IMMUTABLE_WORDING =
  /is immutable|updates to .* are forbidden|pod updates may not change|cannot change roleRef|may not change once set/;

/** The causes of a rejection that name a field. A policy's refusal names none, and is no reason to delete anything. */
export function listFieldCauses({ status, causes = [] }: Rejection): StatusCause[] {
  return status === 422 ? causes.filter(({ field }) => field) : [];
}

export function isWordedAsImmutable(rejection: Rejection): boolean {
  const causes = listFieldCauses(rejection);
  return causes.length > 0 && causes.every(({ message = "" }) => IMMUTABLE_WORDING.test(message));
}

/** Whether the server refuses a Service only for ports or addresses that are taken, as they are by a namesake. */
export function isAllocated(rejection: Rejection): boolean {
  const causes = listFieldCauses(rejection);
  return causes.length > 0 && causes.every(({ message = "" }) => message.includes("is already allocated"));
}

function isWithin(declared: unknown, live: unknown): boolean {
  if (Array.isArray(declared)) {
    return (
      Array.isArray(live) &&
      declared.length === live.length &&
      declared.every((item, index) => isWithin(item, live[index]))
    );
  }
  if (isFields(declared)) return Object.entries(declared).every(([key, value]) => isWithin(value, at(live, key)));
  return declared === null || String(declared) === String(live);
}

/** The immutable fields that a rejection is about. For some kinds the server names only those that may change. */
export function listImmutableFields(rejection: Rejection, declared: KubeObject, live: KubeObject): string[] {
  const { message } = rejection;
  const named = [...new Set(listFieldCauses(rejection).flatMap(({ field }) => field ?? []))];
  if (!named.includes("spec")) return named;
  const isMutable = (key: string): boolean => message.includes(`'${key}'`) || message.includes(`except ${key}`);
  const changed = Object.entries(fieldsAt(declared, "spec")).filter(
    ([key, value]) => !isMutable(key) && !isWithin(value, at(live, "spec", key)),
  );
  return changed.length > 0 ? changed.map(([key]) => `spec.${key}`) : ["spec"];
}

/** A Service that asks for no port or address. The server takes those before it validates, so a clash hides all else. */
export function withoutAllocations(service: KubeObject): KubeObject {
  const isHeadless = at(service, "spec", "clusterIP") === "None";
  const paths: Path[] = [
    ...listAt(service, "spec", "ports").map((_, index) => ["spec", "ports", index, "nodePort"]),
    ...["healthCheckNodePort", ...(isHeadless ? [] : ["clusterIP", "clusterIPs"])].map((field) => ["spec", field]),
  ];
  return paths.reduce((rest, path) => withField(rest, path, undefined), service);
}
