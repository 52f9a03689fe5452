/** Does what `kubectl apply` does on the client, where a server-side apply would refuse or alter a valid manifest. */

import { toRef } from "../../core/identity.ts";
import { type FieldPath, getIn, getList, isEmpty, isFields, mergePatch, withoutFields } from "../../core/json.ts";
import { isBuiltInGroup } from "../../core/kinds.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";
import type { Rejection } from "../../health/rejection.ts";
import { withManagedFields } from "./managed-fields.ts";
import { inheritFields, simulateApply } from "./migration.ts";

/** Maps of text in which a chart's `key:` is an empty value that others read, and a schema, in which null is data. */
const KEEPS_NULLS = ["data", "binaryData", "labels", "annotations", "matchLabels", "selector", "openAPIV3Schema"];

function hasNull(value: unknown): boolean {
  return value === null || (typeof value === "object" && Object.values(value).some(hasNull));
}

function dropNulls(value: unknown, name = ""): unknown {
  // Among a program's arguments a null is an empty one.
  const keepsItems = name === "args" || name === "command";
  if (Array.isArray(value))
    return keepsItems ? value : value.filter((item) => item !== null).map((item) => dropNulls(item));
  if (!isFields(value)) return value;
  const set = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(
    set.map(([key, field]) => [key, KEEPS_NULLS.includes(key) ? field : dropNulls(field, key)]),
  );
}

/**
 * An object of a built-in kind without its null fields, which `kubectl apply` takes as not set. A server-side apply
 * would make a null limit a limit of zero. In a custom resource a null may be a value, as among a chart's values.
 */
export function withoutNulls(object: KubeObject): KubeObject {
  return isBuiltInGroup(toRef(object).group) && hasNull(object) ? (dropNulls(object) as KubeObject) : object;
}

const UNKNOWN_FIELD = /(?:^|: |\s)(\.\S.*?): field not declared in schema/gm;
const ITEM_KEY = /(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^,\]]+))/g;

/** Follows a path as the server writes it, such as `.spec.containers[name="main"].imagePulPolicy`. */
function resolveServerPath(value: unknown, text: string): FieldPath | undefined {
  if (text === "") return [];
  const selector = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]/.exec(text);
  const candidates: [string | number, number][] = [];
  if (selector) {
    const keys = [...(selector[1] ?? "").matchAll(ITEM_KEY)];
    // A key that the manifest leaves to its default, such as a port's protocol, is in the path all the same.
    const fits = (item: unknown): boolean =>
      keys.every(([, key = "", quoted, bare]) => [undefined, quoted ?? bare].includes(getIn(item, key)?.toString()));
    candidates.push([keys.length > 0 ? getList(value).findIndex(fits) : Number(selector[1]), selector[0].length]);
  } else {
    // A field's name may hold dots.
    for (const key of Object.keys(value ?? {})) if (text.startsWith(`.${key}`)) candidates.push([key, key.length + 1]);
  }
  for (const [step, length] of candidates) {
    const child = getIn(value, step);
    const rest = child === undefined ? undefined : resolveServerPath(child, text.slice(length));
    if (rest) return [step, ...rest];
  }
  return undefined;
}

/**
 * The object without the fields that a rejection calls unknown, or undefined if it names none. A server-side apply
 * refuses these whatever its field validation, where a client-side one drops them.
 */
export function withoutUnknownFields(
  object: KubeObject,
  rejection: string,
): { object: KubeObject; fields: string[] } | undefined {
  const named = Array.from(rejection.matchAll(UNKNOWN_FIELD), ([, text = ""]) => text);
  const fields = named.filter((text) => resolveServerPath(object, text));
  const rest = fields.reduce((left, text) => withoutFields(left, [resolveServerPath(left, text) ?? [text]]), object);
  return fields.length > 0 ? { object: rest, fields } : undefined;
}

/** The error for two items with one key, such as a variable that is set twice or a port with two names. */
const DUPLICATE_ITEMS = /duplicate entries for key/;
/** The error for a custom resource that has a null, or has lost an object's last field, which the server makes null. */
const NULL_FIELD = /Invalid value: "null": .* must be of type/;
/** The error for an object that does not fit the schema of the version at which a manager last wrote it. */
const UNFIT_VERSION = /^\.\S+: |^errors:\s+\.|failed to (convert|prune)|invalid group\/version/;

function isVersionMismatch({ status, message }: Rejection, live: KubeObject | undefined): boolean {
  const hasOtherVersion = live?.metadata.managedFields?.some(({ apiVersion }) => apiVersion !== live.apiVersion);
  return status === 500 && hasOtherVersion === true && UNFIT_VERSION.test(message) && !message.includes("webhook");
}

/** Whether an object is declared empty that is not so yet. In a custom resource the server would make it null. */
export function hasEmptiedObject(declared: unknown, live: unknown): boolean {
  if (!isFields(declared) || !isFields(live)) return false;
  if (isEmpty(declared)) return !isEmpty(live);
  return Object.entries(declared).some(([key, field]) => key !== "status" && hasEmptiedObject(field, live[key]));
}

export function needsClientSideApply(rejection: Rejection, live: KubeObject | undefined): boolean {
  const { message } = rejection;
  return DUPLICATE_ITEMS.test(message) || NULL_FIELD.test(message) || isVersionMismatch(rejection, live);
}

interface ClientMergeInput {
  readonly live: KubeObject;
  readonly declared: KubeObject;
  readonly predecessors: readonly ManagedFields[];
  readonly manager?: string;
  /** What a server-side apply met, if one was tried. */
  readonly rejection?: Rejection;
}

/**
 * The whole object to put in the live one's place. Where versions are the trouble, each manager's fields move to the
 * present version, so that the next server-side apply works, whoever makes it.
 */
export function mergeOnClient({ live, declared, predecessors, manager, rejection }: ClientMergeInput): KubeObject {
  const { managedFields } = live.metadata;
  if (!managedFields?.length) return mergePatch(live, declared) as KubeObject;
  const movesVersion = rejection && isVersionMismatch(rejection, live);
  const moved = new Map<ManagedFields, ManagedFields>(
    managedFields.map((entry) => [entry, movesVersion ? { ...entry, apiVersion: live.apiVersion } : entry]),
  );
  const base = withManagedFields(live, [...moved.values()]);
  const former = predecessors.map((entry) => moved.get(entry) ?? entry);
  return withManagedFields(simulateApply(base, declared, former, manager), inheritFields(base, former, manager));
}
