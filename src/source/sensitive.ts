/** Finds where manifests hold values that were decrypted or read from a Secret, and marks those fields. */
import { withAnnotations } from "../core/app.ts";
import { type FieldPath, type Fields, getFields, getText, isFields, toJson } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { createValueSearch, isMeantAsSecret, type SecretValue, withoutPublicNames } from "../core/redact.ts";
import { isFromCrds } from "../core/release.ts";
import { decodeBase64Text, SENSITIVE_FIELDS, type SensitiveField, type TextSpan } from "../core/sensitive-fields.ts";

/** A field that is just this value is marked, however short, unless the value is one that every manifest has. */
const TRIVIAL_VALUE = /^(?:.{0,2}|true|false|null)$/is;
/** What names an object, and so is in every message about it. */
const IDENTITY = /^(?:apiVersion|kind|metadata\/(?:name|generateName|namespace))$/;
/** The maps whose keys are for all to see, and the keys that are words of a schema. */
const PUBLIC_MAP = /^(?:annotations|labels|matchLabels|selector|nodeSelector)$/;
const FIELD_NAME = /^[a-z]+(?:[A-Z][a-z]+)*$/;
/** Past this, the mark names the parents of the fields instead. All annotations of an object share 256 KiB. */
const MAX_ANNOTATION_LENGTH = 32 * 1024;

/** Gives the secret parts of a text. One span covers it all if the whole text is secret. */
type FindSpans = (text: string) => readonly TextSpan[];

/** The manifests, with `fairlead.dev/sensitive-fields` on each that holds one of these values in any encoding. */
export function markSensitiveFields(manifests: readonly Manifest[], values: readonly SecretValue[]): Manifest[] {
  if (values.length === 0) return [...manifests];
  const objects = manifests.map(({ object }) => object);
  const texts = withoutPublicNames(values, objects).map(({ text }) => text);
  const exact = new Set(texts.filter((text) => !TRIVIAL_VALUE.test(text)));
  const search = createValueSearch(texts);
  const findSpans: FindSpans = (text) => (exact.has(text) ? [[0, text.length]] : search(text));
  return manifests.map((manifest) => {
    // Helm puts no value into the files of `crds`.
    const fields = isFromCrds(manifest) ? [] : findFields(manifest.object, findSpans);
    if (fields.length === 0) return manifest;
    return { ...manifest, object: withAnnotations(manifest.object, { [SENSITIVE_FIELDS]: formatAnnotation(fields) }) };
  });
}

function findFields(object: KubeObject, findSpans: FindSpans): SensitiveField[] {
  if (!isMeantAsSecret(object)) return [...walkFields(object, [], findSpans)];
  // A Secret's values are hidden anyway. The mark adds those that are part of a longer one, and may be logged alone.
  const texts = [
    ...Object.entries(getFields(object, "data")).map(([key, text]) => [key, decodeBase64Text(String(text))] as const),
    ...Object.entries(getFields(object, "stringData")),
  ];
  const parts = texts.flatMap(([key, text]) => [...walkFields(text, ["data", key], findSpans)]);
  return [...walkFields(object.metadata, ["metadata"], findSpans), ...parts.filter(({ spans }) => spans)];
}

function* walkFields(value: unknown, path: FieldPath, findSpans: FindSpans): Generator<SensitiveField> {
  if (Array.isArray(value)) {
    const names = value.map((item) => getText(item, "name"));
    // A name that is secret itself must not be written into the mark.
    const areKeys = new Set(names).size === names.length && names.every((name) => name && !findSpans(name).length);
    for (const [index, item] of value.entries())
      yield* walkFields(item, [...path, (areKeys && names[index]) || index], findSpans);
  } else if (isFields(value) && hasSecretKey(value, path, findSpans)) {
    yield { path };
  } else if (isFields(value)) {
    for (const [key, field] of Object.entries(value))
      if (key !== SENSITIVE_FIELDS) yield* walkFields(field, [...path, key], findSpans);
  } else if (["string", "number", "bigint"].includes(typeof value)) {
    const text = String(value);
    const spans = findSpans(text);
    const isWhole = spans[0]?.[0] === 0 && spans[0][1] === text.length;
    if (spans.length > 0 && !IDENTITY.test(path.join("/"))) yield isWhole ? { path } : { path, spans };
  }
}

/** Whether a key of a map is secret, as in a table of tokens. The path of its field would give it away. */
function hasSecretKey(map: Fields, path: FieldPath, findSpans: FindSpans): boolean {
  if (path.length === 0 || PUBLIC_MAP.test(String(path.at(-1)))) return false;
  return Object.keys(map).some((key) => !FIELD_NAME.test(key) && findSpans(key).length > 0);
}

function formatAnnotation(fields: readonly SensitiveField[]): string {
  const mark = toJson(fields);
  if (mark.length <= MAX_ANNOTATION_LENGTH) return mark;
  const depth = fields.reduce((deepest, { path }) => Math.max(deepest, path.length), 0);
  const hasSpans = fields.some(({ spans }) => spans);
  if (depth === 1 && !hasSpans) return mark;
  const parents = fields.map(({ path }) => path.slice(0, hasSpans ? depth : depth - 1));
  return formatAnnotation([...new Map(parents.map((path) => [toJson(path), { path }])).values()]);
}
