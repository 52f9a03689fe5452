/** Carries an edit over from a partial view of a value to the value itself. */
import { groupBy } from "./collections.ts";
import { getFields, getIn, getList, isFields, isSameJson, toJson } from "./json.ts";

type Items = readonly unknown[];

/**
 * For each of `items`, the index of the one among `originals` that it is a version of. `listKeys` gives an item's keys, the
 * most telling first, and each is tried on the items that those before it have left. An undefined key matches nothing.
 */
export function matchItems<T>(
  items: readonly T[],
  originals: readonly T[],
  listKeys: (item: T, index: number) => readonly unknown[],
): (number | undefined)[] {
  const [keys, originalKeys] = [items.map(listKeys), originals.map(listKeys)];
  const matches: (number | undefined)[] = items.map(() => undefined);
  const free = new Set(originals.keys());
  for (const rank of keys[0]?.keys() ?? []) {
    const candidates = groupBy([...free].reverse(), (index) => toJson(originalKeys[index]?.[rank]));
    for (const [index, own] of keys.entries()) {
      if (own[rank] !== undefined) matches[index] ??= candidates.get(toJson(own[rank]))?.pop();
      free.delete(matches[index] ?? -1);
    }
  }
  return matches;
}

/** What a merge must know of the value's structure. */
export interface MergeRules {
  /** The fields that mean nothing by themselves. An editor leaves one out once it looks empty, which does not remove it. */
  readonly groups?: readonly string[];
  /** The sets of fields that tell the items of a list apart where `name` does not, the surest first. */
  readonly identities?: readonly (readonly string[])[];
}

/** An item is known by its identity or its content. One with no name is also known by its place, in a list whose length stays. */
function matchByIdentity(items: Items, originals: Items, { identities = [] }: MergeRules): (number | undefined)[] {
  return matchItems(items, originals, (item, index) => {
    const all = [["name"], ...identities].map((fields) => fields.map((field) => getIn(item, field)));
    const keys = all.map((values) => (values.some(Boolean) ? values : undefined));
    const place = items.length === originals.length ? index : undefined;
    const unmoved = keys.some(Boolean) && place !== undefined ? [keys, place] : undefined;
    return [unmoved, item, ...keys, getIn(item, "name") ? undefined : place];
  });
}

function mergeLists(whole: Items, view: Items, edited: Items, rules: MergeRules): unknown[] {
  // Someone else may have added, removed or moved an item.
  const places = matchByIdentity(view, whole, rules);
  const origins = matchByIdentity(edited, view, rules);
  const merged = origins.map((from, index) =>
    from === undefined ? edited[index] : mergeEdit(whole[places[from] ?? -1], view[from], edited[index], rules),
  );
  const toKey = (item: unknown): string => toJson(getIn(item, "name") ?? item);
  const [seen, added] = [
    new Set(places),
    new Set(edited.filter((_, index) => origins[index] === undefined).map(toKey)),
  ];
  const unseen = whole.filter((item, index) => !seen.has(index) && !added.has(toKey(item)));
  return [...merged.filter((item) => item !== undefined), ...unseen];
}

/**
 * A three-way merge: `whole`, with the changes that lead from `view` to `edited`. `view` is what the editor was shown of
 * `whole`, so whatever that left out or masked stays as it is, unless what holds it is removed.
 */
export function mergeEdit(whole: unknown, view: unknown, edited: unknown, rules: MergeRules = {}): unknown {
  if (isSameJson(view, edited)) return whole;
  if (Array.isArray(whole) && Array.isArray(edited)) return mergeLists(whole, getList(view), edited, rules);
  if (!isFields(whole) || !isFields(edited)) return edited;
  const mergeField = (key: string): unknown => {
    const [own, seen, wanted] = [whole, view, edited].map((each) => getIn(each, key));
    if (wanted !== undefined || seen === undefined || !rules.groups?.includes(key))
      return mergeEdit(own, seen, wanted, rules);
    const unseen = mergeEdit(own, seen, {}, rules);
    return Object.values(getFields(unseen)).some(Boolean) ? unseen : undefined;
  };
  const merged = [...new Set([...Object.keys(whole), ...Object.keys(edited)])].map((key) => [key, mergeField(key)]);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}
