/** Tells what a chart draws at random from what follows from its input, by comparing several renders of one input. */
import { placedIn } from "../plan/declared.ts";
import { kindKeyOf } from "../resource/identity.ts";
import { at, type Fields, fieldsAt, toJson } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";

/** Parts of two new certificates are alike by chance, and say nothing of the input. */
const PEM_BODY = /-----BEGIN [^-]+-----[^-]*-----END [^-]+-----/g;

/** Longer texts are encoded keys, in which words come up by chance. */
const LONGEST_WORDED = 500;
/** A bcrypt hash or a certificate, the latter also in base64. */
const SALTED = /\$2[aby]\$|BEGIN CERTIFICATE|LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS/;

/** The values of a Secret or a ConfigMap, however they were written. */
export function dataOf(object: KubeObject): Fields {
  if (kindKeyOf(object) !== "Secret") return { ...fieldsAt(object, "data"), ...fieldsAt(object, "binaryData") };
  const decode = (field: string, encoding: "base64" | "utf8"): [string, string][] =>
    Object.entries(fieldsAt(object, field)).map(([key, value]) => [
      key,
      Buffer.from(String(value ?? ""), encoding).toString("latin1"),
    ]);
  return Object.fromEntries([...decode("data", "base64"), ...decode("stringData", "utf8")]);
}

function normalize(given: KubeObject): Fields {
  const object = placedIn(given, undefined);
  return kindKeyOf(object) === "Secret" ? { ...object, stringData: null, data: dataOf(object) } : object;
}

/** A value's members by name, where a text has its lines. */
function membersOf(value: unknown): object | undefined {
  if (typeof value === "object") return value ?? undefined;
  const lines = typeof value === "string" ? value.replace(PEM_BODY, "").split("\n") : [];
  return lines.length > 1 ? lines : undefined;
}

const shapeOf = (members: object | undefined): string => toJson(members && Object.keys(members).sort());

/** The words of a short text. Those that start with a digit are left out, since the clock changes them. */
function wordsOf(value: unknown): string[] {
  return typeof value === "string" && value.length < LONGEST_WORDED ? (value.match(/\b[a-z]\w+/gi) ?? []) : [];
}

/** Whether a text that is partly random, such as a URL with a password, has a new word in its other parts. */
function lacksSteadyWord(reference: unknown, draws: readonly unknown[]): boolean {
  const [first = [], ...others] = draws.map(wordsOf);
  return first.some((word) => others.every((words) => words.includes(word)) && !String(reference).includes(word));
}

function differs(reference: unknown, draws: readonly unknown[]): boolean {
  const [first, ...others] = draws.map((draw) => toJson(draw));
  if (others.every((other) => other === first)) return toJson(reference) !== first;
  const members = draws.map(membersOf);
  const [model] = members;
  if (!model) return lacksSteadyWord(reference, draws);
  if (members.some((each) => shapeOf(each) !== shapeOf(model))) return false;
  const expected = membersOf(reference);
  if (shapeOf(expected) !== shapeOf(model)) return true;
  return Object.keys(model).some((key) =>
    differs(
      at(expected, key),
      members.map((each) => at(each, key)),
    ),
  );
}

/** Whether `reference` differs from the `draws` anywhere that they agree with each other. */
export function differsIgnoringRandomValues(
  reference: readonly KubeObject[],
  draws: readonly (readonly KubeObject[])[],
): boolean {
  return differs(
    reference.map(normalize),
    draws.map((draw) => draw.map(normalize)),
  );
}

/** Whether these objects have a value that is random and also follows from an input, which no comparison can show. */
export function hasSaltedValues(objects: readonly KubeObject[]): boolean {
  return objects.some((object) => SALTED.test(toJson(normalize(object))));
}
