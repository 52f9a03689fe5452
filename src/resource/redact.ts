import { kindKeyOf } from "./identity.ts";
import { fieldsAt } from "./json.ts";
import type { KubeObject } from "./object.ts";

/** Hiding shorter values, such as a port or `true`, would garble every message and give the value away. */
const MIN_LENGTH = 5;
/** Programs escape these each in their own way, and leave the stretches between them as they are. */
const ESCAPED = /[^ -~]|["\\<>&]/;
const LONGEST_REMEMBERED = 80;
const MASK = "[redacted]";
/** Keys whose value says who or where, and is no credential. */
const NAMING_KEY = /(user|user_?name|database|db|db_?name|host)$/i;

const decoded = (encoded: string): string => Buffer.from(encoded, "base64").toString();

function formsOf(encoded: string): string[] {
  const text = decoded(encoded);
  // A log tail or a message may hold one line of a value, or the value in quotes.
  const lines = text.split("\n").map((line) => line.trim());
  return [encoded, text, JSON.stringify(text).slice(1, -1), ...lines, ...text.split(ESCAPED)];
}

/** A function that takes the values of these objects' Secrets out of a text. */
export function redactorFor(objects: Iterable<KubeObject>): (text: string) => string {
  let values: string[] | undefined;
  const collect = (): string[] => {
    const all = [...objects];
    const names = new Set(all.flatMap(({ metadata }) => [metadata.name, metadata.namespace]));
    const secrets = all.filter((object) => kindKeyOf(object) === "Secret");
    const entries = secrets.flatMap((secret) => Object.entries(fieldsAt(secret, "data")));
    // The user `postgres` of the Deployment `postgres` is in plain sight, and hiding it would hide the image too.
    const forms = entries.flatMap(([key, value]) =>
      typeof value !== "string" || (NAMING_KEY.test(key) && names.has(decoded(value))) ? [] : formsOf(value),
    );
    return [...new Set(forms)].filter(({ length }) => length >= MIN_LENGTH).sort((a, b) => b.length - a.length);
  };
  // Thousands of objects share a few messages, and each pass is over every secret value.
  const done = new Map<string, string>();
  return (text) => {
    values ??= collect();
    const redacted =
      done.get(text) ??
      values.reduce((rest, value) => (rest.includes(value) ? rest.replaceAll(value, MASK) : rest), text);
    if (text.length < LONGEST_REMEMBERED) done.set(text, redacted);
    return redacted;
  };
}
