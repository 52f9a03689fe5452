import { isFields, listAt, type Path, toJson } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { isAtomic, type Ownership, ownershipOf, ownershipOfField, ownershipOfItem } from "./ownership.ts";
import { partnersOf } from "./pairing.ts";
import { inside, isIgnored, type Side } from "./side.ts";

interface Place {
  readonly ownership: Ownership;
  /** In a value that an apply replaces whole, what only the live object has is lost unless it is sent too. */
  readonly isReplaced: boolean;
}

/** `declared` with the live values at its ignored paths. It is the same object if they are the same values. */
export function overlay(
  declared: KubeObject,
  live: KubeObject,
  ignored: { readonly declared: readonly Path[]; readonly live: readonly Path[] },
  isReplaced = false,
): KubeObject {
  const ours = { value: declared, ignored: ignored.declared.flatMap((path) => narrowed(path, declared)) };
  const place = { ownership: ownershipOf(live), isReplaced };
  return merge(ours, { value: live, ignored: ignored.live }, place) as KubeObject;
}

/** Taken whole, the live object or its metadata would bring the server's bookkeeping, and its API version. */
function narrowed(path: Path, declared: KubeObject): Path[] {
  if (path.length === 0) return Object.keys(declared).flatMap((key) => narrowed([key], declared));
  if (path.length > 1) return [path];
  if (path[0] === "metadata") return Object.keys(declared.metadata).map((key) => ["metadata", key]);
  return path[0] === "apiVersion" ? [] : [path];
}

function merge(ours: Side, theirs: Side, { ownership, isReplaced }: Place): unknown {
  if (ours.ignored.length === 0 && theirs.ignored.length === 0) return ours.value;
  if (ours.value === undefined) return isReplaced ? ignoredPartOf(theirs) : undefined;
  if (isIgnored(ours)) {
    return theirs.value !== undefined && toJson(theirs.value) === toJson(ours.value) ? ours.value : theirs.value;
  }
  const place = { ownership, isReplaced: isReplaced || isAtomic(ownership) };
  if (Array.isArray(ours.value)) return mergeItems(ours, theirs, place);
  return isFields(ours.value) ? mergeFields(ours, theirs, place) : ours.value;
}

function fieldsTouchedIn(...sides: Side[]): Set<string> {
  return new Set(
    sides.flatMap(({ ignored }) => ignored.flatMap(([first]) => (typeof first === "string" ? first : []))),
  );
}

function mergeFields(ours: Side, theirs: Side, { ownership, isReplaced }: Place): unknown {
  const changes = [...fieldsTouchedIn(ours, theirs)].flatMap((field) => {
    const own = inside(ours, field);
    const value = merge(own, inside(theirs, field), { ownership: ownershipOfField(ownership, field), isReplaced });
    return value === own.value ? [] : [[field, value] as const];
  });
  if (changes.length === 0) return ours.value;
  const fields = new Map([...Object.entries(ours.value ?? {}), ...changes]);
  return Object.fromEntries([...fields].filter(([, value]) => value !== undefined));
}

function itemsOf(list: Side): Side[] {
  return listAt(list.value).map((_, index) => inside(list, index));
}

function mergeItems(ours: Side, theirs: Side, { ownership, isReplaced }: Place): unknown {
  const [declared, live] = [itemsOf(ours), itemsOf(theirs)];
  const partners = partnersOf(declared, live, ownership);
  const items = declared.flatMap((item, index) => {
    const partner = partners[index];
    // A new item is sent whole, as a new object is: a container with no image would be rejected.
    if (!partner) return isIgnored(item) ? [] : [item.value];
    return [merge(item, partner, { ownership: ownershipOfItem(ownership, partner.value), isReplaced })];
  });
  for (const [index, item] of live.entries()) {
    if (isReplaced && isIgnored(item) && !partners.includes(item)) items.splice(index, 0, item.value);
  }
  const isSame = items.length === declared.length && items.every((item, index) => item === declared[index]?.value);
  return isSame ? ours.value : items;
}

function ignoredPartOf(live: Side): unknown {
  if (isIgnored(live)) return live.value;
  if (!Array.isArray(live.value)) {
    return mergeFields({ value: undefined, ignored: [] }, live, { ownership: [], isReplaced: true });
  }
  const items = itemsOf(live).filter(isIgnored);
  return items.length > 0 ? items.map(({ value }) => value) : undefined;
}
