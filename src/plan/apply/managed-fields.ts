/** Operations on the field sets of `managedFields`, and on the entries that manual edits leave there. */
import { type Fields, getFields, getIn, getList, isEmpty, isFields, toJson, withField } from "../../core/json.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";

export function withManagedFields(object: KubeObject, entries: readonly ManagedFields[]): KubeObject {
  return withField(object, ["metadata", "managedFields"], entries);
}

/** One field set with all that these entries own. */
export function uniteEntries(entries: readonly ManagedFields[]): Fields {
  return entries.reduce((sum: Fields, { fieldsV1 }) => uniteFieldSets(sum, getFields(fieldsV1)), {});
}

/** The union of two field sets, which are as in `managedFields[].fieldsV1`. */
function uniteFieldSets(a: Fields, b: Fields): Fields {
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  // In a field set, an empty member stands for the field itself, which among its children is written ".".
  const itself = (member: unknown): Fields => (isFields(member) && isEmpty(member) ? { ".": {} } : getFields(member));
  const merge = (key: string): unknown =>
    key in a && key in b && toJson(a[key]) !== toJson(b[key])
      ? uniteFieldSets(itself(a[key]), itself(b[key]))
      : (a[key] ?? b[key]);
  return Object.fromEntries([...keys].map((key) => [key, merge(key)]));
}

/** Whether a member of a field set, such as `k:{"name":"main"}` or `v:"x"`, means this item of a list. */
function matchesMember(member: string, item: unknown): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const wanted: unknown = JSON.parse(member.slice(2));
  if (member.startsWith("v:")) return toJson(wanted) === toJson(item);
  // A manifest may leave a key to its default, which for a port's protocol is known.
  const keys = Object.entries(getFields(wanted));
  return keys.every(([key, value]) => (getIn(item, key) ?? (key === "protocol" ? "TCP" : value)) === value);
}

function findMember(members: readonly string[], item: unknown): string | undefined {
  return members.find((member) => matchesMember(member, item));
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
  if (Array.isArray(value)) return value.flatMap((item) => findRemains(findMember(Object.keys(dropped), item), item));
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => findRemains(`f:${key}`, child).map((rest) => [key, rest])),
  );
}

/** The result of applying `declared` over `live`, as the manager of `own`. */
export function mergeByFieldSet(live: unknown, declared: unknown, own: Fields, kept: readonly Fields[]): unknown {
  const inside = (member: string, child: unknown): unknown => {
    const keepers = kept.map((set) => getFields(set, member));
    return mergeByFieldSet(getMemberValue(live, member), child, getFields(own, member), keepers);
  };
  const members = [own, ...kept].flatMap((set) => Object.keys(set));
  // With no members it is a scalar, or is replaced whole.
  if (members.length === 0) return declared;
  const rest = withoutFieldSet(live, own, kept);
  if (Array.isArray(live) && Array.isArray(declared) && Array.isArray(rest)) {
    const named = declared.map((item) => findMember(members, item));
    const items = named.map((member, index) => (member ? inside(member, declared[index]) : declared[index]));
    return [...items, ...rest.filter((item) => !named.includes(findMember(members, item) ?? ""))];
  }
  if (!isFields(live) || !isFields(declared)) return declared;
  const entries = Object.entries(declared).map(([key, child]) => [key, inside(`f:${key}`, child)]);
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
  if (member.startsWith("f:")) return getIn(value, member.slice(2));
  return getList(value).find((item) => matchesMember(member, item));
}

type FieldSplit = Record<"stays" | "goes", Record<string, unknown>>;

/** Splits a field set in two. `assign` gives the side to which a member goes whole, or else the split of its inside. */
function splitFields(set: Fields, assign: (member: string, inner: Fields) => keyof FieldSplit | FieldSplit) {
  const split: FieldSplit = { stays: {}, goes: {} };
  for (const member of Object.keys(set)) {
    const inner = getFields(set, member);
    const parts = assign(member, inner);
    if (typeof parts === "string") split[parts][member] = inner;
    else for (const side of ["stays", "goes"] as const) if (!isEmpty(parts[side])) split[side][member] = parts[side];
  }
  return split;
}

/** Splits off the fields that `earlier` declared and `next` does not. */
export function splitDropped(set: Fields, earlier: unknown, next: unknown): FieldSplit {
  return splitFields(set, (member, inner) => {
    const [was, is] = [getMemberValue(earlier, member), getMemberValue(next, member)];
    if (was === undefined || (isEmpty(inner) && is !== undefined)) return "stays";
    return is === undefined && (isEmpty(inner) || !member.startsWith("f:")) ? "goes" : splitDropped(inner, was, is);
  });
}

/** Splits off another manager's fields that are inside something which `own` has and `declared` lacks. */
export function splitStranded(set: Fields, own: Fields, declared: unknown): FieldSplit {
  return splitFields(set, (member, inner) => {
    if (member === "." || !Object.hasOwn(own, member)) return "stays";
    const child = getMemberValue(declared, member);
    if (child === undefined) return "goes";
    return isEmpty(inner) ? "stays" : splitStranded(inner, getFields(own, member), child);
  });
}

/** A manager's entry, with the fields that are to go in an entry of their own. */
export function retireFields(entry: ManagedFields, { stays, goes }: FieldSplit): ManagedFields[] {
  if (isEmpty(goes)) return [entry];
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
    if (!edits.includes(entry)) return [entry];
    return retireFields(entry, splitDropped(getFields(entry.fieldsV1), earlier, next));
  });
  return corrected.every((entry, index) => entry === all[index]) ? live : withManagedFields(live, corrected);
}
