/** Merges a configuration over a live object, of which a schema may know only a part. */
import { groupBy } from "../../core/collections.ts";
import { type Fields, getFields, getIn, getList, isFields, toJson } from "../../core/json.ts";
import { matchItems } from "../../core/merge.ts";
import {
  coerce,
  getItems,
  isSingle,
  isZero,
  listMappedMembers,
  toCanonicalBlock,
  toFieldName,
  toItemsField,
} from "./fields.ts";
import { type Attribute, isNestedBlock, isSame, type NestedBlock, type SchemaBlock } from "./plugin/schema.ts";

/** The fields that a block has no member for. */
function selectUnknown(block: SchemaBlock, fields: unknown): Fields {
  const known = listMappedMembers(block).flatMap(([name, member]) => [
    toFieldName(member, name),
    isNestedBlock(member) && member.singular,
  ]);
  return Object.fromEntries(Object.entries(getFields(fields)).filter(([key]) => !known.includes(key)));
}

/** The desired value, with the live one wherever that reads the same. So a number in a map of texts stays a number. */
function mergeValue(type: Attribute["type"], live: unknown, desired: unknown): unknown {
  if (typeof type === "string") return isSame(coerce(type, live), desired) ? live : desired;
  const [kind, inner] = type;
  if (kind === "object") return desired;
  if (kind !== "map") {
    const byReading = groupBy(getList(live), (item) => toJson(coerce(inner, item)));
    return getList(desired).map((item, index) => {
      const [same] = byReading.get(toJson(item)) ?? [];
      return same ?? mergeValue(inner, getIn(live, index), item);
    });
  }
  const entries = Object.entries(getFields(desired));
  return Object.fromEntries(entries.map(([key, item]) => [key, mergeValue(inner, getIn(live, key), item)]));
}

/** For each desired item, the live one with the same content, or else the same identity, or else in the same place. */
function pairItems(member: NestedBlock, live: readonly Fields[], desired: readonly Fields[]): (Fields | undefined)[] {
  const { block, identify, fromField, nesting, ignoresPlace } = member;
  const hasPlaces = nesting === "list" && !ignoresPlace && live.length === desired.length;
  const listKeys = (given: Fields, index: number): unknown[] => {
    const item = getFields(fromField ? fromField(given) : given);
    const identities = identify?.(item).map((each) => each || undefined) ?? [];
    return [toCanonicalBlock(block, item), ...identities, hasPlaces ? index : undefined];
  };
  return matchItems(desired, live, listKeys).map((index) => live[index ?? -1]);
}

function mergeBlock(member: NestedBlock, name: string, live: unknown, desired: Fields): Fields {
  const [olds, news] = [getItems(member, name, live), getItems(member, name, desired)];
  // What the schema lacks outlives its block, unless it would keep that block in force or clash with another.
  const isOutlived = isSingle(member) && !member.countsWhenEmpty && !member.excludes?.some((field) => field in desired);
  const items = news.length === 0 && olds.length > 0 && isOutlived ? [{}] : news;
  const isOneField = isSingle(member) || (member.singular && olds.length === 1 && items.length === 1);
  const paired = isOneField ? olds : pairItems(member, olds, items);
  const merged = items.map((item, index) => mergeFields(member.block, paired[index], item));
  return toItemsField(member, name, merged);
}

/** The fields to write. What the schema can express is as `desired` has it, and all else is as `live` has it. */
export function mergeFields(block: SchemaBlock, live: unknown, desired: Fields): Fields {
  if (!isFields(live)) return desired;
  const entries = listMappedMembers(block).flatMap(([name, member]) => {
    if (isNestedBlock(member)) return Object.entries(mergeBlock(member, name, live, desired));
    const field = toFieldName(member, name);
    if (desired[field] === undefined) return [];
    return [[field, member.toField ? desired[field] : mergeValue(member.type, live[field], desired[field])]];
  });
  return { ...selectUnknown(block, live), ...Object.fromEntries(entries) };
}

/** The path of each field that the schema lacks and that has a value. The items of a list share a path. */
function listUnknownPaths(block: SchemaBlock, fields: unknown): string[] {
  const own = Object.entries(selectUnknown(block, fields)).flatMap(([key, value]) => (isZero(value) ? [] : key));
  const nested = listMappedMembers(block).flatMap(([name, member]) => {
    if (!isNestedBlock(member)) return [];
    const paths = getItems(member, name, fields).flatMap((item) => listUnknownPaths(member.block, item));
    return paths.map((path) => `${name}.${path}`);
  });
  return [...own, ...nested];
}

/** The fields that the schema lacks and that a merge has removed with their block. No plan shows these. */
export function findDroppedFields(block: SchemaBlock, live: unknown, merged: Fields): string[] {
  const countPaths = (fields: unknown) => groupBy(listUnknownPaths(block, fields), (path) => path);
  const after = countPaths(merged);
  return [...countPaths(live)].flatMap(([path, all]) => (all.length > (after.get(path)?.length ?? 0) ? path : []));
}

/** `mergeFields`, with a warning that names what it drops. */
export function mergeAndWarn(block: SchemaBlock, live: unknown, desired: Fields, onWarning: (text: string) => void) {
  const merged = mergeFields(block, live, desired);
  const dropped = findDroppedFields(block, live, merged).join(", ");
  if (dropped) onWarning(`This removes a block, and with it what the schema lacks: ${dropped}.`);
  return merged;
}
