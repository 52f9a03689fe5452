/** Finds the fields that `ignoreDifferences` rules select, by JSON pointer, jq expression or field manager. */

import { copyStamp } from "../../../core/app.ts";
import { compileGlob } from "../../../core/glob.ts";
import { type ObjectRef, toRef } from "../../../core/identity.ts";
import { type FieldPath, getIn } from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";
import { findOwnedPaths, getOwnership, overlayIgnored } from "./overlay.ts";
import type { IgnoreRule, Ignorer } from "./rules.ts";

/** The field that a JSON pointer names in this value: one path, or none if there is no such field. */
function resolvePointer(pointer: string, value: unknown): FieldPath[] {
  const path: (string | number)[] = [];
  let current = value;
  for (const token of pointer.split("/").slice(1)) {
    const name = token.replaceAll("~1", "/").replaceAll("~0", "~");
    const key = Array.isArray(current) ? parseIndex(name, current) : name;
    current = getIn(current, key);
    if (current === undefined) return [];
    path.push(key);
  }
  return [path];
}

/** Parses a pointer's index into a list. Argo CD's library counts a negative one from the end. */
function parseIndex(token: string, list: readonly unknown[]): number {
  if (!/^-?\d+$/.test(token)) return Number.NaN;
  const index = Number(token);
  return index < 0 ? list.length + index : index;
}

/** The test of a rule's objects. As in Argo CD, no group is the core group, while no name or namespace is any. */
function createMatcher({ group = "", kind, name, namespace }: IgnoreRule): (ref: ObjectRef) => boolean {
  const [isGroup, isKind] = [compileGlob(group), compileGlob(kind)];
  const isNamed = (ref: ObjectRef) => (!name || name === ref.name) && (!namespace || namespace === ref.namespace);
  return (ref) => isGroup(ref.group) && isKind(ref.kind) && isNamed(ref);
}

/** Finds the rules that apply to a live object. */
type RuleFinder = (live: KubeObject) => IgnoreRule[];

export function createRuleFinder(rules: readonly IgnoreRule[]): RuleFinder {
  const matchers = rules.map((rule) => ({ rule, matches: createMatcher(rule) }));
  return (live) => matchers.filter(({ matches }) => matches(toRef(live))).map(({ rule }) => rule);
}

/** Makes an `Ignorer`. `getJqPaths` gives the fields of an object that the rules' expressions have selected. */
export function createIgnorer(
  findRules: RuleFinder,
  getJqPaths: (object: KubeObject) => readonly FieldPath[],
): Ignorer {
  return (declared, live, write) => {
    const matching = findRules(live);
    if (matching.length === 0) return declared;
    const pointers = matching.flatMap((rule) => rule.jsonPointers ?? []);
    const selectPaths = (object: KubeObject) => [
      ...pointers.flatMap((pointer) => resolvePointer(pointer, object)),
      ...getJqPaths(object),
    ];
    const managers = matching.flatMap((rule) => rule.managedFieldsManagers ?? []);
    const owned = findOwnedPaths(declared, live, getOwnership(live, managers), getOwnership(live));
    const ignored = { declared: [...selectPaths(declared), ...owned], live: selectPaths(live) };
    const overlaid = overlayIgnored(declared, live, ignored, write === "replace");
    // A rule for all labels or annotations must not keep an app from stamping an object that it takes over.
    return overlaid === declared ? declared : copyStamp(declared, overlaid);
  };
}
