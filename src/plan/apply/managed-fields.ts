/** Operations on the field sets of `managedFields`, and on the entries that manual edits leave there. */
import { type Fields, getFields, getIn, getList, isFields, toJson, withField } from "../../core/json.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";

/** The union of two field sets, which are as in `managedFields[].fieldsV1`. */
export function uniteFieldSets(a: Fields, b: Fields): Fields {
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  // In a field set, an empty member stands for the field itself, which among its children is written ".".
  const itself = (member: unknown): Fields =>
    isFields(member) && Object.keys(member).length === 0 ? { ".": {} } : getFields(member);
  const merge = (key: string): unknown =>
    key in a && key in b && toJson(a[key]) !== toJson(b[key])
      ? uniteFieldSets(itself(a[key]), itself(b[key]))
      : (a[key] ?? b[key]);
  return Object.fromEntries([...keys].map((key) => [key, merge(key)]));
}

/** Whether a member of a field set, such as `k:{"name":"main"}` or `v:"x"`, means this item of a list. */
export function matchesMember(member: string, item: unknown): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const wanted: unknown = JSON.parse(member.slice(2));
  return member.startsWith("v:")
    ? toJson(wanted) === toJson(item)
    : // A manifest may leave a key to its default, which for a port's protocol is known.
      Object.entries(getFields(wanted)).every(
        ([key, value]) => (getIn(item, key) ?? (key === "protocol" ? "TCP" : value)) === value,
      );
}

/** A value without what `dropped` has and none of `kept` does. */
export function withoutFieldSet(value: unknown, dropped: Fields, kept: readonly Fields[]): unknown {
  const findRemains = (member: string | undefined, child: unknown): unknown[] => {
    if (member === undefined || !Object.hasOwn(dropped, member)) return [child];
    const inner = getFields(dropped, member);
    const keepers = kept.filter((set) => Object.hasOwn(set, member)).map((set) => getFields(set, member));
    // As on the server, what nobody else has a part in goes whole, with the defaults inside it.
    return keepers.length === 0 ? [] : [withoutFieldSet(child, inner, keepers)];
  };
  if (Array.isArray(value))
    return value.flatMap((item) =>
      findRemains(
        Object.keys(dropped).find((member) => matchesMember(member, item)),
        item,
      ),
    );
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => findRemains(`f:${key}`, child).map((rest) => [key, rest])),
  );
}

/** The result of applying `declared` over `live`, as the manager of `own`. */
export function mergeByFieldSet(live: unknown, declared: unknown, own: Fields, kept: readonly Fields[]): unknown {
  const inside = (member: string, liveChild: unknown, child: unknown): unknown =>
    mergeByFieldSet(
      liveChild,
      child,
      getFields(own, member),
      kept.map((set) => getFields(set, member)),
    );
  const members = [own, ...kept].flatMap((set) => Object.keys(set));
  // With no members it is a scalar, or is replaced whole.
  if (members.length === 0) return declared;
  const rest = withoutFieldSet(live, own, kept);
  if (Array.isArray(live) && Array.isArray(declared) && Array.isArray(rest)) {
    const findMember = (item: unknown): string | undefined => members.find((member) => matchesMember(member, item));
    const named = declared.map(findMember);
    const items = declared.map((item, index) => {
      const member = named[index];
      return member
        ? inside(
            member,
            live.find((each) => matchesMember(member, each)),
            item,
          )
        : item;
    });
    return [...items, ...rest.filter((item) => !named.includes(findMember(item) ?? ""))];
  }
  if (!isFields(live) || !isFields(declared)) return declared;
  const entries = Object.entries(declared).map(([key, child]) => [key, inside(`f:${key}`, live[key], child)]);
  return { ...getFields(rest), ...Object.fromEntries(entries) };
}

/** The manager of what a person has edited and the manifest has since dropped. It is never sent to the server. */
export const RETIRED_MANAGER = "fairlead-retired";

/** The managers of manual edits. Not `kubectl-rollout`: removing its annotation would restart the pods again. */
const MANUAL_MANAGERS = /^(kubectl-(?!rollout).*|argocd-server|k9s)$/;

export function isManualManager({ manager = "" }: ManagedFields): boolean {
  return MANUAL_MANAGERS.test(manager);
}

export function findManualEdits(live: KubeObject): ManagedFields[] {
  return (live.metadata.managedFields ?? []).filter((entry) => !entry.subresource && isManualManager(entry));
}

/** The field or item that a member of a field set stands for. */
export function getMemberValue(value: unknown, member: string): unknown {
  return member.startsWith("f:")
    ? getIn(value, member.slice(2))
    : getList(value).find((item) => matchesMember(member, item));
}

/** Splits a field set into what stays, and what `earlier` declared and `next` does not. */
export function splitFields(set: Fields, earlier: unknown, next: unknown): { stays: Fields; goes: Fields } {
  const stays: Record<string, unknown> = {};
  const goes: Record<string, unknown> = {};
  for (const member of Object.keys(set)) {
    const inner = getFields(set, member);
    const [was, is] = [getMemberValue(earlier, member), getMemberValue(next, member)];
    const isLeaf = Object.keys(inner).length === 0;
    if (was === undefined || (isLeaf && is !== undefined)) stays[member] = inner;
    else if (is === undefined && (isLeaf || !member.startsWith("f:"))) goes[member] = inner;
    else {
      const parts = splitFields(inner, was, is);
      if (Object.keys(parts.stays).length > 0) stays[member] = parts.stays;
      if (Object.keys(parts.goes).length > 0) goes[member] = parts.goes;
    }
  }
  return { stays, goes };
}

/** A manager's entry, with the fields that are to go in an entry of their own. */
export function retireFields(entry: ManagedFields, { stays, goes }: { stays: Fields; goes: Fields }): ManagedFields[] {
  if (Object.keys(goes).length === 0) return [entry];
  return [
    { ...entry, fieldsV1: stays },
    { ...entry, manager: RETIRED_MANAGER, fieldsV1: goes },
  ];
}

/**
 * The live object with its managed fields put right, or itself if they are. An edit by hand makes a declared field
 * the editor's, so it would outlive its manifest. And `stringData` is tracked under a name that the object lacks.
 */
export function withCorrectedOwners(live: KubeObject, earlier: KubeObject | undefined, next: KubeObject): KubeObject {
  const edits = earlier ? findManualEdits(live) : [];
  const all = live.metadata.managedFields ?? [];
  const corrected = all.flatMap((entry): ManagedFields[] => {
    const { "f:stringData": strings, ...set } = getFields(entry.fieldsV1);
    if (strings && live.kind === "Secret") {
      return [{ ...entry, fieldsV1: { ...set, "f:data": { ...getFields(set, "f:data"), ...getFields(strings) } } }];
    }
    return edits.includes(entry) ? retireFields(entry, splitFields(getFields(entry.fieldsV1), earlier, next)) : [entry];
  });
  return corrected.every((entry, index) => entry === all[index])
    ? live
    : withField(live, ["metadata", "managedFields"], corrected);
}
