/** Tells what a chart draws at random from what follows from its input, by comparing several renders of one input. */

import { getKindKey } from "../core/identity.ts";
import { type Fields, getFields, getIn, toJson } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { withNamespace } from "../plan/desired/objects.ts";

/** A PEM block. Parts of two new certificates are alike by chance, and say nothing of the input. */
const PEM_BODY = /-----BEGIN [^-]+-----[^-]*-----END [^-]+-----/g;

/** The longest text whose words count. Longer texts are encoded keys, in which words come up by chance. */
const LONGEST_WORDED = 500;
/** A bcrypt hash or a certificate, the latter also in base64. */
const SALTED = /\$2[aby]\$|BEGIN CERTIFICATE|LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS/;

/** The values of a Secret or a ConfigMap, however they were written. */
export function getConfigData(object: KubeObject): Fields {
  if (getKindKey(object) !== "Secret") return { ...getFields(object, "data"), ...getFields(object, "binaryData") };
  const toBytes = (value: unknown, encoding: BufferEncoding) => Buffer.from(String(value ?? ""), encoding);
  const decode = (field: string, encoding: BufferEncoding) =>
    Object.entries(getFields(object, field)).map(([key, value]) => [key, toBytes(value, encoding).toString("latin1")]);
  return Object.fromEntries([...decode("data", "base64"), ...decode("stringData", "utf8")]);
}

function normalize(given: KubeObject): Fields {
  const object = withNamespace(given, undefined);
  return getKindKey(object) === "Secret" ? { ...object, stringData: null, data: getConfigData(object) } : object;
}

/** A value's members by name, where a text has its lines. */
function getMembers(value: unknown): object | undefined {
  if (typeof value === "object") return value ?? undefined;
  const lines = typeof value === "string" ? value.replace(PEM_BODY, "").split("\n") : [];
  return lines.length > 1 ? lines : undefined;
}

const toShape = (members: object | undefined): string => toJson(members && Object.keys(members).sort());

/** The words of a short text. Those that start with a digit are left out, since the clock changes them. */
function splitWords(value: unknown): string[] {
  return typeof value === "string" && value.length < LONGEST_WORDED ? (value.match(/\b[a-z]\w+/gi) ?? []) : [];
}

/** Whether a text that is partly random, such as a URL with a password, has a new word in its other parts. */
function lacksSteadyWord(reference: unknown, draws: readonly unknown[]): boolean {
  const [first = [], ...others] = draws.map(splitWords);
  return first.some((word) => others.every((words) => words.includes(word)) && !String(reference).includes(word));
}

/** Whether `reference` differs from the `draws` of one value anywhere that they agree with each other. */
export function differsFromDraws(reference: unknown, draws: readonly unknown[]): boolean {
  const [first, ...others] = draws.map((draw) => toJson(draw));
  if (others.every((other) => other === first)) return toJson(reference) !== first;
  const members = draws.map(getMembers);
  const [model] = members;
  if (!model) return lacksSteadyWord(reference, draws);
  if (members.some((each) => toShape(each) !== toShape(model))) return false;
  const expected = getMembers(reference);
  if (toShape(expected) !== toShape(model)) return true;
  const getDraws = (key: string) => members.map((each) => getIn(each, key));
  return Object.keys(model).some((key) => differsFromDraws(getIn(expected, key), getDraws(key)));
}

/** Whether `reference` differs from the `draws` anywhere that they agree with each other. */
export function differsIgnoringRandomValues(
  reference: readonly KubeObject[],
  draws: readonly (readonly KubeObject[])[],
): boolean {
  const normalizeAll = (objects: readonly KubeObject[]) => objects.map(normalize);
  return differsFromDraws(normalizeAll(reference), draws.map(normalizeAll));
}

/** Whether these objects have a value that is random and also follows from an input, which no comparison can show. */
export function hasSaltedValues(objects: readonly KubeObject[]): boolean {
  return objects.some((object) => SALTED.test(toJson(normalize(object))));
}
