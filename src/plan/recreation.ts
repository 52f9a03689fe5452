import { isImmutable, type Rejection } from "../health/rejection.ts";
import { at, fieldsAt, isFields } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Declared } from "./declared.ts";
import { holdsData, isContainer, optedOut } from "./guards.ts";
import { endsByItself } from "./hooks.ts";
import { handlingOf } from "./sync-options.ts";

export interface RecreationConsents {
  readonly recreate?: boolean;
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
}

/** Argo CD's users mark a Job this way to have it run on every sync. */
export function runsEachSync({ handling, ref }: Declared): boolean {
  return handling.Force === "true" && handling.Replace === "true" && endsByItself(ref);
}

/** What the user must do before an object may be deleted and made again, or undefined if it may. */
export function barToRecreation(
  { handling, object }: Declared,
  live: KubeObject,
  { recreate, pruneProtected, confirmDeletion = false }: RecreationConsents,
): string | undefined {
  if (isContainer(live)) return "undo the change: making it again would delete all that it holds";
  const optOut = [object, live].flatMap((each) =>
    (["Prune", "Delete"] as const).flatMap(
      (operation) => optedOut(each, each === live ? handlingOf([], live) : handling, operation, confirmDeletion) ?? [],
    ),
  );
  if (optOut[0]) return `undo the change: it may not be deleted, as ${optOut[0]}`;
  const isAsked = recreate === true || handling.Force === "true";
  if (holdsData(live) && !(isAsked && pruneProtected)) {
    return "undo the change, or pass --recreate and --prune-protected to delete it with its data and make it again";
  }
  return isAsked ? undefined : "undo the change, or pass --recreate to delete it and make it again";
}

/** Whether the object would be accepted if it had no namesake. */
export function isOnlyImmutable(rejection: Rejection): boolean {
  const causes = rejection.message.split(
    /, (?=[a-z][^:,"]*: (?:Invalid|Required|Unsupported|Duplicate|Forbidden|Too))/,
  );
  return causes.every((message) => isImmutable({ ...rejection, message }));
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
export function immutableFields({ message }: Rejection, declared: KubeObject, live: KubeObject | undefined): string[] {
  const named = [...message.matchAll(/(?:invalid: \[?|, )([a-z][\w.[\]-]*): (?:Invalid value|Forbidden)/g)].flatMap(
    ([, path]) => path ?? [],
  );
  if (!named.includes("spec") || !live) return [...new Set(named)];
  const isMutable = (key: string): boolean => message.includes(`'${key}'`) || message.includes(`except ${key}`);
  const changed = Object.entries(fieldsAt(declared, "spec")).filter(
    ([key, value]) => !isMutable(key) && !isWithin(value, at(live, "spec", key)),
  );
  return changed.length > 0 ? changed.map(([key]) => `spec.${key}`) : ["spec"];
}
