/** Functions on lists and maps. */
import { isDeepStrictEqual } from "node:util";
import { type Fields, getIn, isFields, toJson } from "../../../core/json.ts";
import { copyValue, fillEmpty, formatValue, isEmpty, isNil, isTextMap, mergeMaps, sortEntries } from "../values.ts";
import { any, count, fixed, headed, list, map, refuse, type TemplateFunctions, text, variadic } from "./define.ts";

const has = (item: unknown, items: readonly unknown[]): boolean => items.some((each) => isDeepStrictEqual(each, item));

function getItem(holder: unknown, key: unknown): unknown {
  if (isFields(holder)) return getIn(holder, text(key)) ?? (isTextMap(holder) ? "" : undefined);
  const items = list(holder);
  return count(key) in items ? items[count(key)] : refuse(`the list has no item ${key}`);
}

function getLength(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  return (isFields(value) ? Object.keys(value) : list(value)).length;
}

function sliceList(items: readonly unknown[], [start = 0, end = items.length]: readonly number[]): unknown[] {
  if (start < 0 || start > end || end > items.length) refuse("that is not within the list");
  return items.slice(start, end);
}

function buildRange(start: number, stop: number, step: number): number[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / step));
  return Array.from({ length }, (_, index) => start + index * step);
}

function buildDict(args: readonly unknown[]): Fields {
  const toEntry = (index: number) => [formatValue(args[index]), index + 1 in args ? args[index + 1] : ""];
  return Object.fromEntries(buildRange(0, args.length, 2).map(toEntry));
}

function dig(args: readonly unknown[]): unknown {
  if (args.length < 3) refuse("it takes keys, a default and a map");
  const found = getIn(map(args.at(-1)), ...args.slice(0, -2).map(text));
  return found === undefined ? args.at(-2) : found;
}

/** Copies fields into `target`. Plain assignment would take `__proto__` for the prototype. */
function assignFields(target: Fields, fields: Fields): Fields {
  return Object.defineProperties(target, Object.getOwnPropertyDescriptors(fields));
}

function pickFields(fields: Fields, keeps: (key: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => keeps(key)));
}

const overwrite = (base: Fields, over: Fields): Fields => mergeMaps(base, over);
const append = fixed([list, any], (items, item) => [...items, item]);

export const COLLECTIONS: TemplateFunctions = {
  index: headed(any, any, (holder, keys) => keys.reduce(getItem, holder)),
  len: fixed([any], getLength),
  deepCopy: fixed([any], copyValue),

  list: (args) => args,
  tuple: (args) => args,
  first: fixed([list], (items) => items[0]),
  last: fixed([list], (items) => items.at(-1)),
  rest: fixed([list], (items) => items.slice(1)),
  initial: fixed([list], (items) => items.slice(0, -1)),
  slice: headed(list, count, sliceList),
  append,
  push: append,
  prepend: fixed([list, any], (items, item) => [item, ...items]),
  concat: variadic(list, (lists) => lists.flat()),
  reverse: fixed([list], (items) => items.toReversed()),
  uniq: fixed([list], (items) => [...new Map(items.map((item) => [toJson(item), item])).values()]),
  without: headed(list, any, (items, unwanted) => items.filter((item) => !has(item, unwanted))),
  compact: fixed([list], (items) => items.filter((item) => !isEmpty(item))),
  has: fixed([any, any], (item, items) => !isNil(items) && has(item, list(items))),
  sortAlpha: fixed([any], (items) => [items ?? []].flat().map(formatValue).sort()),
  toStrings: fixed([any], (items) => [items ?? []].flat().map(formatValue)),
  until: fixed([count], (stop) => buildRange(0, stop, stop < 0 ? -1 : 1)),
  untilStep: fixed([count, count, count], buildRange),

  dict: buildDict,
  get: fixed([map, text], (fields, key) => (Object.hasOwn(fields, key) ? fields[key] : "")),
  hasKey: fixed([any, text], (fields, key) => Object.hasOwn(map(fields ?? {}), key)),
  dig,
  // Go gives these two in a random order, with which an Application would never stop changing.
  keys: variadic(map, (maps) => maps.flatMap(sortEntries).map(([key]) => key)),
  values: fixed([map], (fields) => sortEntries(fields).map(([, value]) => value)),
  pluck: headed(text, map, (key, maps) => maps.filter((each) => Object.hasOwn(each, key)).map((each) => each[key])),
  pick: headed(map, text, (fields, keys) => pickFields(fields, (key) => keys.includes(key))),
  omit: headed(map, text, (fields, keys) => pickFields(fields, (key) => !keys.includes(key))),
  set: fixed([map, text, any], (fields, key, value) => assignFields(fields, { [key]: value })),
  unset: fixed([map, text], (fields, key) => Reflect.deleteProperty(fields, key) && fields),
  merge: headed(map, map, (first, rest) => assignFields(first, rest.reduce(fillEmpty, first))),
  mergeOverwrite: headed(map, map, (first, rest) => assignFields(first, rest.reduce(overwrite, first))),
};
