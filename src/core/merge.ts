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

/** The fields that tell the items of a list apart, as those of an Application's spec have them. */
const IDENTITIES = [["name"], ["ref"], ["repoURL", "chart", "path"], ["repoURL", "chart"]];

/** An item is known by its content, or else by an identity, or else by its place in a list whose length stays. */
function matchByIdentity(items: Items, originals: Items): (number | undefined)[] {
  return matchItems(items, originals, (item, index) => {
    const identities = IDENTITIES.map((fields) => fields.map((field) => getIn(item, field)));
    const place = items.length === originals.length ? index : undefined;
    return [item, ...identities.map((values) => (values.some(Boolean) ? values : undefined)), place];
  });
}

function mergeLists(whole: Items, view: Items, edited: Items, groups: readonly string[]): unknown[] {
  // With another length, someone else has added or removed an item.
  const places = whole.length === view.length ? [...view.keys()] : matchByIdentity(view, whole);
  const merged = matchByIdentity(edited, view).flatMap((from, index) => {
    const own = from === undefined ? undefined : whole[places[from] ?? -1];
    const item = from === undefined ? edited[index] : mergeEdit(own, view[from], edited[index], groups);
    return item === undefined ? [] : [item];
  });
  const seen = new Set(places);
  return [...merged, ...whole.filter((_, index) => !seen.has(index))];
}

/**
 * A three-way merge: `whole`, with the changes that lead from `view` to `edited`. `view` is what the editor was shown of
 * `whole`, so whatever that left out or masked stays as it is, unless what holds it is removed. `groups` are the fields
 * that mean nothing by themselves. An editor leaves one out once it looks empty, which does not remove it.
 */
export function mergeEdit(whole: unknown, view: unknown, edited: unknown, groups: readonly string[] = []): unknown {
  if (isSameJson(view, edited)) return whole;
  if (Array.isArray(whole) && Array.isArray(edited)) return mergeLists(whole, getList(view), edited, groups);
  if (!isFields(whole) || !isFields(edited)) return edited;
  const mergeField = (key: string): unknown => {
    const [own, seen, wanted] = [whole, view, edited].map((each) => getIn(each, key));
    if (wanted !== undefined || seen === undefined || !groups.includes(key))
      return mergeEdit(own, seen, wanted, groups);
    const unseen = mergeEdit(own, seen, {}, groups);
    return Object.values(getFields(unseen)).some(Boolean) ? unseen : undefined;
  };
  const merged = [...new Set([...Object.keys(whole), ...Object.keys(edited)])].map((key) => [key, mergeField(key)]);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}
