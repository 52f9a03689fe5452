import { at, type Fields, fieldsAt, isFields, toJson } from "../resource/json.ts";

/* Field sets are as in `managedFields[].fieldsV1`. */

export function union(a: Fields, b: Fields): Fields {
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  // In a field set, an empty member stands for the field itself, which among its children is written ".".
  const itself = (member: unknown): Fields =>
    isFields(member) && Object.keys(member).length === 0 ? { ".": {} } : fieldsAt(member);
  const merge = (key: string): unknown =>
    key in a && key in b && toJson(a[key]) !== toJson(b[key])
      ? union(itself(a[key]), itself(b[key]))
      : (a[key] ?? b[key]);
  return Object.fromEntries([...keys].map((key) => [key, merge(key)]));
}

/** Whether a member of a field set, such as `k:{"name":"main"}` or `v:"x"`, means this item of a list. */
export function picks(member: string, item: unknown): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const wanted: unknown = JSON.parse(member.slice(2));
  return member.startsWith("v:")
    ? toJson(wanted) === toJson(item)
    : // A manifest may leave a key to its default, which for a port's protocol is known.
      Object.entries(fieldsAt(wanted)).every(
        ([key, value]) => (at(item, key) ?? (key === "protocol" ? "TCP" : value)) === value,
      );
}

/** A value without what `dropped` has and none of `kept` does. */
export function without(value: unknown, dropped: Fields, kept: readonly Fields[]): unknown {
  const remainsOf = (member: string | undefined, child: unknown): unknown[] => {
    if (member === undefined || !Object.hasOwn(dropped, member)) return [child];
    const inner = fieldsAt(dropped, member);
    const keepers = kept.filter((set) => Object.hasOwn(set, member)).map((set) => fieldsAt(set, member));
    // As on the server, what nobody else has a part in goes whole, with the defaults inside it.
    return keepers.length === 0 ? [] : [without(child, inner, keepers)];
  };
  if (Array.isArray(value))
    return value.flatMap((item) =>
      remainsOf(
        Object.keys(dropped).find((member) => picks(member, item)),
        item,
      ),
    );
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => remainsOf(`f:${key}`, child).map((rest) => [key, rest])),
  );
}

/** `declared` applied over `live` by the manager of `own`. */
export function merged(live: unknown, declared: unknown, own: Fields, kept: readonly Fields[]): unknown {
  const inside = (member: string, liveChild: unknown, child: unknown): unknown =>
    merged(
      liveChild,
      child,
      fieldsAt(own, member),
      kept.map((set) => fieldsAt(set, member)),
    );
  const members = [own, ...kept].flatMap((set) => Object.keys(set));
  // With no members it is a scalar, or is replaced whole.
  if (members.length === 0) return declared;
  const rest = without(live, own, kept);
  if (Array.isArray(live) && Array.isArray(declared) && Array.isArray(rest)) {
    const memberOf = (item: unknown): string | undefined => members.find((member) => picks(member, item));
    const named = declared.map(memberOf);
    const items = declared.map((item, index) => {
      const member = named[index];
      return member
        ? inside(
            member,
            live.find((each) => picks(member, each)),
            item,
          )
        : item;
    });
    return [...items, ...rest.filter((item) => !named.includes(memberOf(item) ?? ""))];
  }
  if (!isFields(live) || !isFields(declared)) return declared;
  const entries = Object.entries(declared).map(([key, child]) => [key, inside(`f:${key}`, live[key], child)]);
  return { ...fieldsAt(rest), ...Object.fromEntries(entries) };
}
