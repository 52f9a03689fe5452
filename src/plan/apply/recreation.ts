/** Recognizes a change to an immutable field, and decides whether the object may be deleted and created again. */

import { managesStamp } from "../../core/app.ts";
import { getKindKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getText, isFields, withoutFields } from "../../core/json.ts";
import { BINDINGS, hasKey } from "../../core/kinds.ts";
import type { KubeObject, StatusCause } from "../../core/object.ts";
import type { OptionWording } from "../../core/wording.ts";
import type { Rejection } from "../../health/rejection.ts";
import type { ResolvedSyncOptions } from "../desired/annotations.ts";
import { resolveSyncOptions } from "../desired/annotations.ts";
import { isJobOrPod } from "../desired/hooks.ts";
import type { DesiredObject } from "../desired/objects.ts";
import { guardData, guardOptOut, isNamespaceOrCrd } from "../prune/guards.ts";

/** How built-in kinds word an immutable field. It is only for a user who may not try the object as a new one. */
const IMMUTABLE_WORDING =
  /is immutable|updates to .* are forbidden|pod updates may not change|cannot change roleRef|may not change once set/;

/** The causes of a rejection that name a field. A policy's refusal names none, and is no reason to delete anything. */
export function getFieldCauses({ status, causes = [] }: Rejection): StatusCause[] {
  return status === 422 ? causes.filter(({ field }) => field) : [];
}

function isEveryCause(rejection: Rejection, wording: RegExp): boolean {
  const causes = getFieldCauses(rejection);
  return causes.length > 0 && causes.every(({ message = "" }) => wording.test(message));
}

export const isWordedAsImmutable = (rejection: Rejection): boolean => isEveryCause(rejection, IMMUTABLE_WORDING);

/** Whether the server refuses a Service only for ports or addresses that are taken, as they are by a namesake. */
export const isAllocated = (rejection: Rejection): boolean => isEveryCause(rejection, /is already allocated/);

function isSubset(declared: unknown, live: unknown): boolean {
  if (Array.isArray(declared)) {
    const isAsLong = Array.isArray(live) && declared.length === live.length;
    return isAsLong && declared.every((item, index) => isSubset(item, live[index]));
  }
  if (isFields(declared)) return Object.entries(declared).every(([key, value]) => isSubset(value, getIn(live, key)));
  return declared === null || String(declared) === String(live);
}

/** The immutable fields that a rejection is about. For some kinds the server names only those that may change. */
export function findImmutableFields(rejection: Rejection, declared: KubeObject, live: KubeObject): string[] {
  const { message } = rejection;
  const named = [...new Set(getFieldCauses(rejection).flatMap(({ field }) => field ?? []))];
  if (!named.includes("spec")) return named;
  const isMutable = (key: string): boolean => message.includes(`'${key}'`) || message.includes(`except ${key}`);
  const changed = Object.entries(getFields(declared, "spec")).filter(
    ([key, value]) => !isMutable(key) && !isSubset(value, getIn(live, "spec", key)),
  );
  return changed.length > 0 ? changed.map(([key]) => `spec.${key}`) : ["spec"];
}

/** A Service that asks for no port or address. The server takes those before it validates, so a clash hides all else. */
export function withoutAllocations(service: KubeObject): KubeObject {
  const isHeadless = getIn(service, "spec", "clusterIP") === "None";
  return withoutFields(service, [
    ...getList(service, "spec", "ports").map((_, index) => ["spec", "ports", index, "nodePort"]),
    ...["healthCheckNodePort", ...(isHeadless ? [] : ["clusterIP", "clusterIPs"])].map((field) => ["spec", field]),
  ]);
}

export interface RecreationOverrides {
  readonly recreate?: boolean;
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
  readonly wording: OptionWording;
  /** Who the run acts as, where a binding's role is to change. */
  readonly user?: UserInfo;
}

export interface UserInfo {
  readonly username?: string;
  readonly groups?: readonly string[];
}

function isBoundToUser(binding: KubeObject, { username, groups = [] }: UserInfo = {}): boolean {
  return getList(binding, "subjects").some((subject) => {
    const [kind, name] = [getText(subject, "kind"), getText(subject, "name") ?? ""];
    const namespace = getText(subject, "namespace") ?? binding.metadata.namespace;
    if (kind === "Group") return groups.includes(name);
    return username === (kind === "ServiceAccount" ? `system:serviceaccount:${namespace}:${name}` : name);
  });
}

/** Whether a Secret or ConfigMap has a key that someone else put there, and that a new one would lack. */
function hasForeignKeys(live: KubeObject, declared: KubeObject): boolean {
  const others = (live.metadata.managedFields ?? []).filter(
    (entry) => !managesStamp(entry) && entry.manager !== "kube-controller-manager",
  );
  const isForeign = (key: string): boolean => others.some(({ fieldsV1 }) => getIn(fieldsV1, "f:data", `f:${key}`));
  return Object.keys(getFields(live, "data")).some((key) => !hasKey(declared, key) && isForeign(key));
}

/** Whether a Job or a pod has `Force` and `Replace`, with which Argo CD's users have it run on every sync. */
export function isRunOnEverySync({ handling, ref }: DesiredObject): boolean {
  return handling.Force === "true" && handling.Replace === "true" && isJobOrPod(ref);
}

/** What the user must do before an object may be deleted and made again, or undefined if it may. */
export function findRecreationObstacle(
  { handling, object }: DesiredObject,
  live: KubeObject,
  { recreate, pruneProtected, confirmDeletion = false, user, wording }: RecreationOverrides,
): string | undefined {
  if (isNamespaceOrCrd(live)) return "undo the change: making it again would delete all that it holds";
  const findOptOut = (each: KubeObject, options: ResolvedSyncOptions): string | undefined =>
    guardOptOut(each, options, "Prune", confirmDeletion, wording) ??
    guardOptOut(each, options, "Delete", confirmDeletion, wording);
  const optOut = findOptOut(object, handling) ?? findOptOut(live, resolveSyncOptions([], live));
  if (optOut) return `undo the change: it may not be deleted, as ${optOut}`;
  const isAsked = recreate === true || handling.Force === "true";
  if ((guardData(live) || hasForeignKeys(live, object)) && !(isAsked && pruneProtected)) {
    return `undo the change, or ${wording.enable("recreate")} and ${wording.name("pruneProtected")} to delete it with its data and make it again`;
  }
  if (BINDINGS.includes(getKindKey(live)) && !isAsked) {
    // It holds nothing, and would go on granting the old role. `kubectl auth reconcile` and Argo CD replace it too.
    if (!isBoundToUser(live, user)) return undefined;
    return "give the new binding another name: without this one, the user who syncs may lack the right to make it";
  }
  return isAsked ? undefined : `undo the change, or ${wording.enable("recreate")} to delete it and make it again`;
}
