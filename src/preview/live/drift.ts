/** Finds the live fields that are not as the base declares them, and that the merge's sync will set. It has no I/O. */
import { type Fields, getFields, getText, isEmpty, parseJson, toJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { getMemberValue, uniteEntries } from "../../plan/apply/managed-fields.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import { diffFields } from "../fields.ts";

export interface DriftedField {
  readonly path: string;
  /** Undefined for a field that the live object lacks. */
  readonly manager?: string;
}

/** The managers of the tools that deploy. What they have set is no edit, but may be of another revision. */
const DEPLOYERS = /^(argocd-(application-)?controller|fairlead.*|helm)$/;

function joinMember(path: string, member: string): string {
  const key = member.slice(2);
  if (member.startsWith("f:"))
    return /^[a-z_]\w*$/i.test(key) ? `${path}${path && "."}${key}` : `${path}[${JSON.stringify(key)}]`;
  const item = parseJson(key);
  return `${path}[${getText(item, "name") ?? (member.startsWith("k:") ? Object.values(getFields(item)).join(",") : key)}]`;
}

/** One place in the live object and in what each side's sync makes of it. A mask differs by the side that it faces. */
type Versions = readonly [liveToBase: unknown, base: unknown, liveToHead: unknown, head: unknown];

/** The values that one manager has. `all` is every manager's set: a map whose keys others have taken is no value. */
function* walkOwned(
  set: Fields,
  all: Fields,
  versions: Versions,
  path: string,
): Generator<readonly [string, Versions]> {
  for (const member of Object.keys(set).filter((each) => each !== ".")) {
    const pick = (index: number): unknown => getMemberValue(versions[index], member);
    const inner: Versions = [pick(0), pick(1), pick(2), pick(3)];
    const children = getFields(all, member);
    if (isEmpty(children)) yield [joinMember(path, member), inner];
    else yield* walkOwned(getFields(set, member), children, inner, joinMember(path, member));
  }
}

const isSame = (one: unknown, other: unknown): boolean => toJson([one]) === toJson([other]);

/**
 * `base` and `head` are how a sync of each side would change the object. With `isUncertain`, its render has random or
 * made-up values, so that only a field which someone else has set counts.
 */
export function findDrift(live: KubeObject, base: Difference, head: Difference, isUncertain: boolean): DriftedField[] {
  const versions: Versions = [base.before, base.after, head.before, head.after];
  const entries = (live.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== "status");
  const changed = entries.flatMap(({ manager = "", fieldsV1 }) =>
    [...walkOwned(getFields(fieldsV1), uniteEntries(entries), versions, "")].flatMap(
      ([path, [liveToBase, declared, liveToHead, next]]) => {
        if (isSame(liveToBase, declared) || isSame(liveToHead, next)) return [];
        // Two masks look alike even where a chart has drawn both values anew.
        const isSteady = !isUncertain && isSame(declared, next) && !String(next).startsWith("***");
        return DEPLOYERS.test(manager) && !isSteady ? [] : { path, manager };
      },
    ),
  );
  const listAdded = ({ before, after }: Difference): string[] =>
    diffFields(before, after).flatMap((field) => (field.before === undefined ? field.path : []));
  const lacking = new Set(isUncertain ? [] : listAdded(base));
  return [...changed, ...listAdded(head).flatMap((path) => (lacking.has(path) ? { path } : []))];
}
