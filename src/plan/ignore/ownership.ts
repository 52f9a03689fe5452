import { at, type Fields, fieldsAt, isFields, listAt, type Path } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";

/** What each field manager owns at one place of a live object, in the notation of `fieldsV1`. */
export type Ownership = readonly Fields[];

/** The one part of a list's key that Kubernetes' own kinds let a manifest leave out. */
const KEY_DEFAULTS: Fields = { protocol: "TCP" };

export function ownershipOf({ metadata }: KubeObject, managers?: readonly string[]): Ownership {
  return (metadata.managedFields ?? [])
    .filter(({ manager = "" }) => managers?.includes(manager) ?? true)
    .map(({ fieldsV1 }) => fieldsAt(fieldsV1));
}

function below(ownership: Ownership, member: string): Ownership {
  return ownership.map((fields) => at(fields, member)).filter(isFields);
}

function membersOf(ownership: Ownership): string[] {
  return [...new Set(ownership.flatMap(Object.keys))].filter((member) => member !== ".");
}

function keyIn(member: string): Fields | undefined {
  return member.startsWith("k:") ? fieldsAt(JSON.parse(member.slice(2))) : undefined;
}

export function keyPartOf(item: unknown, field: string): unknown {
  return at(item, field) ?? at(KEY_DEFAULTS, field);
}

function hasKey(item: unknown, key: Fields): boolean {
  return Object.entries(key).every(([field, value]) => keyPartOf(item, field) === value);
}

export function ownershipOfField(ownership: Ownership, field: string): Ownership {
  return below(ownership, `f:${field}`);
}

export function ownershipOfItem(ownership: Ownership, item: unknown): Ownership {
  return membersOf(ownership).flatMap((member) => {
    const key = keyIn(member);
    return key && hasKey(item, key) ? below(ownership, member) : [];
  });
}

/** The fields by which the server tells this list's items apart. None for a list that it does not merge. */
export function keyFieldsOf(ownership: Ownership): string[] {
  return [...new Set(membersOf(ownership).flatMap((member) => Object.keys(keyIn(member) ?? {})))];
}

/** Whether an apply replaces this value whole, where it would merge another. */
export function isAtomic(ownership: Ownership): boolean {
  return ownership.length > 0 && membersOf(ownership).length === 0;
}

/** The paths in `declared` of the values that `trusted` own in `live`. `all` is every manager's ownership. */
export function ownedPaths(declared: unknown, live: unknown, trusted: Ownership, all: Ownership): Path[] {
  if (declared === undefined || trusted.length === 0) return [];
  // To own an empty map is not to own the fields that a manifest adds to it.
  if (isAtomic(all)) return isFields(live) && Object.keys(live).length === 0 ? [] : [[]];
  return membersOf(trusted).flatMap((member) => {
    const [step, liveStep] = [stepTo(member, declared), stepTo(member, live)];
    if (step === undefined || liveStep === undefined) return [];
    const paths = ownedPaths(at(declared, step), at(live, liveStep), below(trusted, member), below(all, member));
    return paths.map((path) => [step, ...path]);
  });
}

/** A set's member (`v:`) needs no step: it is its own key, so it cannot differ. */
function stepTo(member: string, value: unknown): string | number | undefined {
  if (member.startsWith("f:")) return member.slice(2);
  const key = keyIn(member);
  return key && listAt(value).findIndex((item) => hasKey(item, key));
}
