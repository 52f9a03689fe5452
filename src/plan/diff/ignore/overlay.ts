/** Lays the live values of ignored fields over a desired object, and pairs the items of lists as the server does. */

import { groupBy } from "../../../core/collections.ts";
import {
  type FieldPath,
  type Fields,
  getFields,
  getIn,
  getList,
  isEmpty,
  isFields,
  toJson,
} from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";

/** A part of the declared or the live object, with the paths inside it that are ignored. */
interface Side {
  readonly value: unknown;
  readonly ignored: readonly FieldPath[];
}

/** Makes the function that steps into a side. It groups the paths once, as a long list has one for each item. */
function openSide({ value, ignored }: Side): (step: string | number) => Side {
  const byStep = groupBy(ignored, ([first]) => first);
  return (step) => ({ value: getIn(value, step), ignored: (byStep.get(step) ?? []).map(([, ...rest]) => rest) });
}

function isIgnored({ ignored }: Side): boolean {
  return ignored.some((path) => path.length === 0);
}

/** What each field manager owns at one place of a live object, in the notation of `fieldsV1`. */
type Ownership = readonly Fields[];

export function getOwnership({ metadata }: KubeObject, managers?: readonly string[]): Ownership {
  return (metadata.managedFields ?? [])
    .filter(({ manager = "" }) => managers?.includes(manager) ?? true)
    .map(({ fieldsV1 }) => getFields(fieldsV1));
}

function getMemberOwnership(ownership: Ownership, member: string): Ownership {
  return ownership.map((fields) => getIn(fields, member)).filter(isFields);
}

function getMembers(ownership: Ownership): string[] {
  return [...new Set(ownership.flatMap(Object.keys))].filter((member) => member !== ".");
}

function parseMemberKey(member: string): Fields | undefined {
  return member.startsWith("k:") ? getFields(JSON.parse(member.slice(2))) : undefined;
}

/** One part of a list item's key. The protocol is the only one that Kubernetes' own kinds let a manifest leave out. */
function getKeyPart(item: unknown, field: string): unknown {
  return getIn(item, field) ?? (field === "protocol" ? "TCP" : undefined);
}

function formatKey(item: unknown, fields: readonly string[]): string {
  return toJson(fields.map((field) => [field, getKeyPart(item, field)]));
}

/** Makes the function that gives the members which stand for an item of a list. */
function indexMembers(list: Ownership): (item: unknown) => string[] {
  const keyed = getMembers(list).flatMap((member) => {
    const key = parseMemberKey(member);
    return key ? { member, key, fields: Object.keys(key) } : [];
  });
  const shapes = [...new Map(keyed.map(({ fields }) => [toJson(fields), fields])).values()];
  const byKey = groupBy(keyed, ({ key, fields }) => formatKey(key, fields));
  return (item) => shapes.flatMap((fields) => byKey.get(formatKey(item, fields)) ?? []).map(({ member }) => member);
}

/** Whether an apply replaces this value whole, where it would merge another. */
function isAtomic(ownership: Ownership): boolean {
  return ownership.length > 0 && getMembers(ownership).length === 0;
}

/** The paths in `declared` of the values that `trusted` own in `live`. `all` is every manager's ownership. */
export function findOwnedPaths(declared: unknown, live: unknown, trusted: Ownership, all: Ownership): FieldPath[] {
  if (declared === undefined || trusted.length === 0) return [];
  // To own an empty map is not to own the fields that a manifest adds to it.
  if (isAtomic(all)) return isFields(live) && isEmpty(live) ? [] : [[]];
  const [findStep, findLiveStep] = [indexSteps(trusted, declared), indexSteps(trusted, live)];
  return getMembers(trusted).flatMap((member) => {
    const [step, liveStep] = [findStep(member), findLiveStep(member)];
    if (step === undefined || liveStep === undefined) return [];
    const [trustedInside, allInside] = [getMemberOwnership(trusted, member), getMemberOwnership(all, member)];
    const paths = findOwnedPaths(getIn(declared, step), getIn(live, liveStep), trustedInside, allInside);
    return paths.map((path) => [step, ...path]);
  });
}

/**
 * Makes the function that gives the key or index that a member stands for in `value`. A set's member (`v:`) has none: as
 * its own key, it cannot differ.
 */
function indexSteps(ownership: Ownership, value: unknown): (member: string) => string | number | undefined {
  const findMembers = indexMembers(ownership);
  const pairs = getList(value).flatMap((item, index) => findMembers(item).map((member) => [member, index] as const));
  // Of several items with one key, the first counts.
  const indexes = new Map(pairs.reverse());
  return (member) => (member.startsWith("f:") ? member.slice(2) : indexes.get(member));
}

/** What tells items apart in lists for which the server has no key, likeliest first. */
const USUAL_KEYS = ["name", "key", "type", "mountPath", "containerPort", "port", "host", "path"];

type Identity = (item: Side) => string;

/** For each declared item, the live one that it is, if there is one. */
function pairItems(declared: readonly Side[], live: readonly Side[], list: Ownership): (Side | undefined)[] {
  const partners: (Side | undefined)[] = declared.map(() => undefined);
  const free = new Set(live);
  for (const identify of chooseIdentities(declared, live, list)) {
    const waiting = groupBy([...free], identify);
    for (const [index, item] of declared.entries()) {
      const partner = partners[index] ? undefined : waiting.get(identify(item))?.shift();
      if (!partner) continue;
      partners[index] = partner;
      free.delete(partner);
    }
  }
  return partners;
}

/** The ways to pair items. With no key, equal ones pair first, then the rest in order, the ignored ones apart. */
function chooseIdentities(declared: readonly Side[], live: readonly Side[], list: Ownership): Identity[] {
  // The fields by which the server tells this list's items apart. None for a list that it does not merge.
  const serverKey = new Set(getMembers(list).flatMap((member) => Object.keys(parseMemberKey(member) ?? {})));
  const candidates = [[...serverKey], ...findUsualKeys(declared, live).map((field) => [field])];
  // A field that is expected to differ cannot be the key.
  const isSteady = (field: string) => !declared.some((item) => isIgnored(openSide(item)(field)));
  const key = candidates.find((fields) => fields.length > 0 && fields.every(isSteady));
  if (key) return [({ value }) => formatKey(value, key)];
  return [({ value }) => toJson(value), (item) => String(isIgnored(item))];
}

function findUsualKeys(...lists: (readonly Side[])[]): string[] {
  return USUAL_KEYS.filter((field) =>
    lists.every((items) => {
      const values = new Set(items.map(({ value }) => getIn(value, field)));
      return values.size === items.length && !values.has(undefined);
    }),
  );
}

interface MergePosition {
  readonly ownership: Ownership;
  /** Whether an apply replaces this value whole, so that what only the live object has is lost unless it is sent. */
  readonly isReplaced: boolean;
}

/** `declared` with the live values at its ignored paths. It is the same object if they are the same values. */
export function overlayIgnored(
  declared: KubeObject,
  live: KubeObject,
  ignored: { readonly declared: readonly FieldPath[]; readonly live: readonly FieldPath[] },
  isReplaced = false,
): KubeObject {
  const ours = { value: declared, ignored: ignored.declared.flatMap((path) => narrowPath(path, declared)) };
  const place = { ownership: getOwnership(live), isReplaced };
  return merge(ours, { value: live, ignored: ignored.live }, place) as KubeObject;
}

/** Narrows a path to the whole object or its metadata, which would bring the server's bookkeeping and API version. */
function narrowPath(path: FieldPath, declared: KubeObject): FieldPath[] {
  if (path.length === 0) return Object.keys(declared).flatMap((key) => narrowPath([key], declared));
  if (path.length > 1) return [path];
  if (path[0] === "metadata") return Object.keys(declared.metadata).map((key) => ["metadata", key]);
  return path[0] === "apiVersion" ? [] : [path];
}

function merge(ours: Side, theirs: Side, { ownership, isReplaced }: MergePosition): unknown {
  if (ours.ignored.length === 0 && theirs.ignored.length === 0) return ours.value;
  if (ours.value === undefined) return isReplaced ? extractIgnored(theirs) : undefined;
  if (isIgnored(ours)) {
    return theirs.value !== undefined && toJson(theirs.value) === toJson(ours.value) ? ours.value : theirs.value;
  }
  const place = { ownership, isReplaced: isReplaced || isAtomic(ownership) };
  if (Array.isArray(ours.value)) return mergeItems(ours, theirs, place);
  return isFields(ours.value) ? mergeFields(ours, theirs, place) : ours.value;
}

function mergeFields(ours: Side, theirs: Side, { ownership, isReplaced }: MergePosition): unknown {
  const steps = [...ours.ignored, ...theirs.ignored].map(([first]) => first);
  const [intoOurs, intoTheirs] = [openSide(ours), openSide(theirs)];
  const changes = [...new Set(steps.filter((step) => typeof step === "string"))].flatMap((field) => {
    const own = intoOurs(field);
    const place = { ownership: getMemberOwnership(ownership, `f:${field}`), isReplaced };
    const value = merge(own, intoTheirs(field), place);
    return value === own.value ? [] : [[field, value] as const];
  });
  if (changes.length === 0) return ours.value;
  const fields = new Map([...Object.entries(ours.value ?? {}), ...changes]);
  return Object.fromEntries([...fields].filter(([, value]) => value !== undefined));
}

function splitItems(list: Side): Side[] {
  const into = openSide(list);
  return getList(list.value).map((_, index) => into(index));
}

function mergeItems(ours: Side, theirs: Side, { ownership, isReplaced }: MergePosition): unknown {
  const [declared, live] = [splitItems(ours), splitItems(theirs)];
  const partners = pairItems(declared, live, ownership);
  const findMembers = indexMembers(ownership);
  const items = declared.flatMap((item, index) => {
    const partner = partners[index];
    // A new item is sent whole, as a new object is: a container with no image would be rejected.
    if (!partner) return isIgnored(item) ? [] : [item.value];
    const inside = findMembers(partner.value).flatMap((member) => getMemberOwnership(ownership, member));
    return [merge(item, partner, { ownership: inside, isReplaced })];
  });
  const paired = new Set(partners);
  for (const [index, item] of live.entries()) {
    if (isReplaced && isIgnored(item) && !paired.has(item)) items.splice(index, 0, item.value);
  }
  const isSame = items.length === declared.length && items.every((item, index) => item === declared[index]?.value);
  return isSame ? ours.value : items;
}

function extractIgnored(live: Side): unknown {
  if (isIgnored(live)) return live.value;
  const place = { ownership: [], isReplaced: true };
  if (!Array.isArray(live.value)) return mergeFields({ value: undefined, ignored: [] }, live, place);
  const items = splitItems(live).filter(isIgnored);
  return items.length > 0 ? items.map(({ value }) => value) : undefined;
}
