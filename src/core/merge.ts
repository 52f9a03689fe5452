/** Carries an edit over from a partial view of a value to the value itself. */
import { getFields, getIn, getList, isFields, isSameJson, toJson } from "./json.ts";

type Items = readonly unknown[];

/** The fields that tell the items of a list apart. Each set is tried for the items that those before it left unmatched. */
const IDENTITIES = [["name"], ["ref"], ["repoURL", "chart", "path"], ["repoURL", "chart"]];

function identify(item: unknown, fields: readonly string[]): string | undefined {
  const values = fields.map((field) => getIn(item, field));
  return values.some(Boolean) ? toJson(values) : undefined;
}

/** For each of `items`, the index of the one among `originals` that it is a version of. */
function matchItems(items: Items, originals: Items): (number | undefined)[] {
  const matches = new Map<number, number>();
  const free = new Set(originals.keys());
  const matchBy = (toKey: (item: unknown, index: number) => unknown): void => {
    const candidates = new Map<unknown, number[]>();
    for (const index of [...free].reverse()) {
      const key = toKey(originals[index], index);
      if (key !== undefined && !candidates.get(key)?.push(index)) candidates.set(key, [index]);
    }
    for (const [index, item] of items.entries()) {
      const found = matches.has(index) ? undefined : candidates.get(toKey(item, index))?.pop();
      if (found !== undefined && free.delete(found)) matches.set(index, found);
    }
  };
  matchBy((item) => toJson(item));
  for (const fields of IDENTITIES) matchBy((item) => identify(item, fields));
  if (items.length === originals.length) matchBy((_, index) => index);
  return items.map((_, index) => matches.get(index));
}

function mergeLists(whole: Items, view: Items, edited: Items, groups: readonly string[]): unknown[] {
  // With another length, someone else has added or removed an item.
  const places = whole.length === view.length ? [...view.keys()] : matchItems(view, whole);
  const merged = matchItems(edited, view).flatMap((from, index) => {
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
