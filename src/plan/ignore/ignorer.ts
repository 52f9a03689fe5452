import { withStampOf } from "../../resource/app.ts";
import { globMatcher } from "../../resource/glob.ts";
import { formatRef, type ObjectRef, refOf } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { PathFinder } from "./jq.ts";
import { overlay } from "./overlay.ts";
import { ownedPaths, ownershipOf } from "./ownership.ts";
import { pathsOfPointer } from "./pointer.ts";
import type { IgnoreRule, Ignorer } from "./rule.ts";

/** As in Argo CD, no group is the core group, while no name or namespace is any. */
function matcherOf({ group = "", kind, name, namespace }: IgnoreRule): (ref: ObjectRef) => boolean {
  const [isGroup, isKind] = [globMatcher(group), globMatcher(kind)];
  return (ref) =>
    isGroup(ref.group) &&
    isKind(ref.kind) &&
    (!name || name === ref.name) &&
    (!namespace || namespace === ref.namespace);
}

function nameOf(expression: string, { kind }: IgnoreRule): string {
  return `ignoreDifferences for ${kind}: the expression '${expression}'`;
}

/** `jq` is needed if a rule has an expression. It throws if one does not compile. */
export function ignorerOf(rules: readonly IgnoreRule[], jq?: PathFinder): Ignorer {
  for (const rule of rules) {
    for (const expression of rule.jqPathExpressions ?? []) jq?.check(expression, nameOf(expression, rule));
  }
  const matchers = rules.map((rule) => ({ rule, matches: matcherOf(rule) }));
  return (declared, live, write) => {
    const ref = refOf(live);
    const matching = matchers.filter(({ matches }) => matches(ref)).map(({ rule }) => rule);
    if (matching.length === 0) return declared;
    const selectedIn = (object: KubeObject) =>
      matching.flatMap((rule) => [
        ...(rule.jsonPointers ?? []).flatMap((pointer) => pathsOfPointer(pointer, object)),
        ...(rule.jqPathExpressions ?? []).flatMap(
          (expression) => jq?.find(expression, object, `${nameOf(expression, rule)}, on ${formatRef(ref)},`) ?? [],
        ),
      ]);
    const managers = matching.flatMap((rule) => rule.managedFieldsManagers ?? []);
    const owned = ownedPaths(declared, live, ownershipOf(live, managers), ownershipOf(live));
    const ignored = { declared: [...selectedIn(declared), ...owned], live: selectedIn(live) };
    const overlaid = overlay(declared, live, ignored, write === "replace");
    // A rule for all labels or annotations must not keep an app from stamping an object that it takes over.
    return overlaid === declared ? declared : withStampOf(declared, overlaid);
  };
}
