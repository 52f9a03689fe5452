/** The difference between two versions of an object, field by field. It has no I/O. */
import { diffArrays } from "diff";
import { isApplicationOrSet } from "../argo/ownership.ts";
import { toKindKey, toRef } from "../core/identity.ts";
import { getIn, isEmpty, isFields, toJson, withField } from "../core/json.ts";
import { CRD, isBuiltInGroup } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { parseQuantity } from "../core/units.ts";
import { tryParseYaml } from "../source/parse/manifests.ts";
import type { FieldChange } from "./report.ts";

/** The maps that mean the same when they are empty as when they are left out. Others, such as `emptyDir`, do not. */
const OPTIONAL_MAP =
  /^(?:annotations|labels|resources|limits|requests|securityContext|nodeSelector|affinity|data|strategy)$/;
/** Where an empty status is what a generator leaves behind. Anywhere else it may switch something on. */
const OPTIONAL_STATUS = /^(?:.*\.volumeClaimTemplates?\.)?status$/;
const QUANTITY = /(?:\b(?:limits|requests|hard|capacity)(?:\.\w+|\["[^"]+"\])|\.sizeLimit)$/;
/** The fields that may tell the items of a list apart. */
const ITEM_KEYS = ["name", "mountPath", "host", "key", "path"];
/** The time that aligning two lists takes grows with the square of this. Past it, a list is shown as replaced. */
const MAX_CHANGED_ITEMS = 1000;

function withoutBlanks(value: unknown, dropsEmpty: boolean, path = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutBlanks(item, dropsEmpty, path));
  if (!isFields(value)) return value;
  const entries = Object.entries(value).flatMap(([key, given]) => {
    // A null among a chart's values takes a default away.
    if (path.endsWith(".helm") && key.startsWith("values")) return [[key, parseValues(given)]];
    const inner = path ? `${path}.${key}` : key;
    const field = withoutBlanks(given, dropsEmpty || key === "metadata", inner);
    const isEmptyList = Array.isArray(field) && field.length === 0;
    const isEmptyMap = isFields(field) && isEmpty(field) && (OPTIONAL_MAP.test(key) || OPTIONAL_STATUS.test(inner));
    return field === null || field === undefined || (dropsEmpty && (isEmptyList || isEmptyMap)) ? [] : [[key, field]];
  });
  return Object.fromEntries(entries);
}

function parseValues(values: unknown): unknown {
  const [parsed] = (typeof values === "string" && tryParseYaml(values)) || [];
  return isFields(parsed) ? parsed : values;
}

/** An object without what only its way of writing adds. A chart's values in an Application are parsed. */
export function normalize(object: KubeObject): KubeObject {
  const ref = toRef(object);
  const plain = withoutBlanks(object, isBuiltInGroup(ref.group) || isApplicationOrSet(ref)) as KubeObject;
  // In a schema, any word may be the name of a field, and an empty value has a meaning.
  const versions = toKindKey(ref) === CRD ? getIn(object, "spec", "versions") : undefined;
  return versions ? withField(plain, ["spec", "versions"], versions) : plain;
}

function join(path: string, key: string): string {
  if (!/^[a-z_]\w*$/i.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}

/** The items of both lists by name, if each has a name of its own. */
function indexItems(...lists: readonly (readonly unknown[])[]): Map<string, unknown>[] | undefined {
  for (const key of ITEM_KEYS) {
    const named = lists.map((list) => list.filter((item) => typeof getIn(item, key) === "string"));
    const maps = named.map((list) => new Map(list.map((item) => [String(getIn(item, key)), item])));
    if (maps.every(({ size }, index) => size === lists[index]?.length)) return maps;
  }
  return undefined;
}

function diffNamedItems(before: ReadonlyMap<string, unknown>, after: ReadonlyMap<string, unknown>, path: string) {
  const names = new Set([...after.keys(), ...before.keys()]);
  const changes = [...names].flatMap((name) => diffFields(before.get(name), after.get(name), `${path}[${name}]`));
  const [was, is] = [before, after].map((side) =>
    [...side.keys()].filter((name) => before.has(name) && after.has(name)),
  );
  // To Kubernetes, another order of containers or variables is another pod.
  return toJson(was) === toJson(is) ? changes : [...changes, { path: `${path} (order)`, before: was, after: is }];
}

function diffItems(before: readonly unknown[], after: readonly unknown[], path: string): FieldChange[] {
  const [namedBefore, namedAfter] = indexItems(before, after) ?? [];
  if (namedBefore && namedAfter) return diffNamedItems(namedBefore, namedAfter, path);
  const isFlat = [...before, ...after].every((item) => typeof item !== "object");
  const toTexts = (items: readonly unknown[]): string[] => items.map((item) => toJson(item));
  const parts = isFlat ? undefined : diffArrays(toTexts(before), toTexts(after), { maxEditLength: MAX_CHANGED_ITEMS });
  if (!parts) return [{ path, before, after }];
  const changes: FieldChange[][] = [];
  let [old, next] = [0, 0];
  // What is removed and then added at one place is an edit of those items.
  let removed: unknown[] = [];
  for (const { count, added, removed: isRemoved } of [...parts, { count: 0, added: false, removed: false }]) {
    if (isRemoved) removed = before.slice(old, old + count);
    else {
      const put = added ? after.slice(next, next + count) : [];
      for (let index = 0; index < Math.max(removed.length, put.length); index++)
        changes.push(diffFields(removed[index], put[index], `${path}[${next + index}]`));
      removed = [];
      next += count;
    }
    if (!added) old += count;
  }
  return changes.flat();
}

/** The fields that differ. What only one side has is one change, with all that is in it. */
export function diffFields(before: unknown, after: unknown, path = ""): FieldChange[] {
  if (toJson(before) === toJson(after) && (before === undefined) === (after === undefined)) return [];
  if (Array.isArray(before) && Array.isArray(after)) return diffItems(before, after, path);
  if (isFields(before) && isFields(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
    return keys.flatMap((key) => diffFields(getIn(before, key), getIn(after, key), join(path, key)));
  }
  if (QUANTITY.test(path) && parseQuantity(before) === parseQuantity(after)) return [];
  return [{ path, ...(before !== undefined && { before }), ...(after !== undefined && { after }) }];
}
