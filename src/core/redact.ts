/** Finds the values of Secrets, and takes them out of texts, results and errors. */
import { escapeUnicode, type Fields, getFields, getIn, getText, isFields } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { decodeBase64Text, listSensitiveFields, SENSITIVE_FIELDS, type TextSpan } from "./sensitive-fields.ts";
import { createSearch, MIN_MATCH_LENGTH } from "./text-search.ts";

export interface SecretValue {
  readonly key: string;
  readonly text: string;
}

const SECRET_KIND = /^secrets?$/i;
const DATA_FIELD = /^(string|binary)?[-_]?data$/i;
/** A Secret's fields that hold no value. A custom kind of the same name has the last two. */
const OTHER_FIELD = /^(apiVersion|kind|metadata|type|immutable|spec|status)$/i;
const VALID_KEY = /^[-.\w]+$/;
const BASE64 = /^[-+/\w\s]+={0,2}\s*$/;

/** Whether a value is meant as a Secret, whatever its `apiVersion`. Only a Secret, even misspelt, has `stringData`. */
export function isMeantAsSecret(value: unknown): boolean {
  const kind = getText(value, "kind");
  return isFields(value) && kind !== undefined && (SECRET_KIND.test(kind) || Boolean(value.stringData));
}

/** Whether an object is a Secret or has sensitive fields. It is quick, and does not look inside for a Secret. */
export function mayHoldSecrets({ kind, metadata }: KubeObject): boolean {
  return kind === "Secret" || metadata.annotations?.[SENSITIVE_FIELDS] !== undefined;
}

/** Whether a field of a Secret holds values. One that is misspelt, or a key that lacks its indentation, does too. */
export function holdsValues(field: string): boolean {
  return !OTHER_FIELD.test(field);
}

/** Every text and number in a value, with the key that it is under. */
export function* walkScalars(value: unknown, key = ""): Generator<SecretValue> {
  if (Array.isArray(value)) for (const item of value) yield* walkScalars(item, key);
  else if (isFields(value)) {
    for (const [name, field] of Object.entries(value)) {
      // A slip such as `password:x`, with no space, puts the value in the key.
      if (!VALID_KEY.test(name) && !field)
        yield* [name, name.replace(/^[^:=]*[:=]/, "")].map((text) => ({ key, text }));
      yield* walkScalars(field, name);
    }
  } else if (["string", "number", "bigint"].includes(typeof value)) yield { key, text: String(value) };
}

/** What a text of `data` stands for. One that is not base64 was meant as it is, and stands for nothing else. */
export function decodeValue(text: string): string[] {
  return BASE64.test(text) ? [Buffer.from(text, "base64").toString()] : [];
}

function* walkOwnValues(secret: Fields): Generator<SecretValue> {
  const misplaced = [secret.metadata, secret.spec].flatMap((parent) =>
    Object.entries(getFields(parent)).filter(([field]) => DATA_FIELD.test(field)),
  );
  for (const [field, content] of [...Object.entries(secret).filter(([field]) => holdsValues(field)), ...misplaced]) {
    for (const { key, text } of walkScalars(content, field)) {
      const decoded = field === "stringData" ? [] : decodeValue(text);
      // Its base64 is a form of the decoded text, and need not be listed beside it.
      const isExact = decoded.some((each) => Buffer.from(each).toString("base64") === text);
      yield* (isExact ? decoded : [text, ...decoded]).map((each) => ({ key, text: each }));
    }
  }
}

/** The values in the fields that an object is marked with. */
function findMarkedValues(object: Fields): SecretValue[] {
  const isSecret = isMeantAsSecret(object);
  // The mark is written for a Secret as the server keeps it.
  const decoded = isSecret ? { ...object, data: decodeData(object) } : object;
  return listSensitiveFields(decoded, object).flatMap(({ path, spans }) => {
    const whole = Array.from(walkScalars(getIn(decoded, ...path)), ({ text }) => text);
    const texts = whole.flatMap((text) => spans?.map((span) => text.slice(...span)) ?? text);
    return texts.flatMap((text) => [text, decodeBase64Text(text) ?? []].flat()).map((text) => ({ key: "", text }));
  });
}

function decodeData(secret: Fields): Fields {
  const entries = Object.entries(getFields(secret, "data")).map(([key, text]) => [key, decodeValue(String(text))[0]]);
  return { ...Object.fromEntries(entries), ...getFields(secret, "stringData") };
}

/**
 * The values of the Secrets in some data, at any depth: a List has them, and so may a custom object. Those in fields
 * that are marked as sensitive count too.
 */
export function findSecretValues(data: unknown): SecretValue[] {
  if (typeof data !== "object" || data === null) return [];
  const marked =
    isFields(data) && getText(data, "metadata", "annotations", SENSITIVE_FIELDS) ? findMarkedValues(data) : [];
  if (isFields(data) && isMeantAsSecret(data)) return [...walkOwnValues(data), ...marked];
  return marked.concat(
    Object.entries(data).flatMap(([key, child]) => (key === "metadata" ? [] : findSecretValues(child))),
  );
}

export type Redact = (text: string) => string;

export const MASK = "[redacted]";

/** Characters that programs escape, each in their own way, and leave the stretches between them as they are. */
const ESCAPED = /[^ -~]|["'\\<>&]/;
/** A password in a value that is a URL or a file of settings. A program may print it alone. */
const INNER_PASSWORD =
  /:\/\/[^\s/:@]*:([^\s/@]+)@|(?:password|passwd|secret|token|"auth)"? ?[:=] ?["']?([^\s"',;]{6,})/gi;
/** In a value that is a document, a part that is only a key or a plain word. Any other text may have it too. */
const COMMONPLACE = /^(?:[- ]*[\w.-]+:|[a-z]{1,11})$/;
/** The longest value that is looked for inside encodings. A longer one is a file, which goes into no URL and no header. */
const LONGEST_EMBEDDED = 512;
/** Keys whose value says who or where, and is no credential. */
const NAMING_KEY = /(user|user_?name|database|db|db_?name|host)$/i;
/** The fields of events, results and plans that hold sentences. The others are names and codes, which programs read. */
const PROSE = new Set(["message", "note", "remedy", "evidence", "log", "because", "assumptions", "causes"]);
const LONGEST_NAME = 253;

/** What the base64 of a longer text, such as `user:password`, has of these bytes at each of the three alignments. */
function encodeEmbedded(bytes: Buffer): string[] {
  return [0, 1, 2].map((skipped) => {
    const end = bytes.length - ((bytes.length - skipped) % 3);
    return end - skipped < 6 ? "" : bytes.toString("base64", skipped, end);
  });
}

function encodeForUrls(text: string): string[] {
  const query = new URLSearchParams({ "": text }).toString().slice(1);
  // The trip through bytes mends a lone surrogate, which `encodeURIComponent` refuses.
  const component = encodeURIComponent(Buffer.from(text).toString());
  const strict = query.replaceAll("*", "%2A").replaceAll("%7E", "~");
  return [component, query, strict, strict.replaceAll("+", "%20")];
}

function toEncodings(text: string): string[] {
  const bytes = Buffer.from(text);
  const quoted = JSON.stringify(text).slice(1, -1);
  const isEmbeddable = text.length >= MIN_MATCH_LENGTH && text.length <= LONGEST_EMBEDDED;
  const lines = text
    .trim()
    .split("\n")
    .map((line) => line.trim());
  const isDocument = lines.length > 1 || text.startsWith("{");
  const isTelling = (part: string): boolean => !(isDocument && COMMONPLACE.test(part.trim()));
  return [
    // Go's JSON, and so a chart's `toJson`, escapes more than JavaScript's.
    ...[text, bytes.toString("base64"), quoted, quoted.replace(/[<>&]/g, escapeUnicode)],
    // Go's templates print a large number of YAML's so.
    ...(/^-?\d{7,}(?:\.\d+)?$/.test(text)
      ? [
          Number(text)
            .toExponential()
            .replace(/\+(\d)$/, "+0$1"),
        ]
      : []),
    // A log tail or a message may hold one line of a value.
    ...[...lines, ...text.split(ESCAPED)].filter(isTelling),
    ...(isEmbeddable ? [...encodeForUrls(text.trim()), ...encodeEmbedded(bytes)] : []),
    ...Array.from(text.matchAll(INNER_PASSWORD), ([, inUrl, inSetting]) => inUrl ?? inSetting ?? ""),
  ];
}

/**
 * Every form of these values that is long enough to hide. Hiding a shorter one, such as a port or `true`, would garble
 * every message and give the value away.
 */
function* toAllEncodings(values: Iterable<string>): Generator<string> {
  for (const value of new Set(values)) {
    // What has been redacted once must stay as it is.
    for (const form of toEncodings(value)) if (form.length >= MIN_MATCH_LENGTH && !MASK.includes(form)) yield form;
  }
}

/** Builds a function that finds every form of these values in a text. */
export function createValueSearch(values: Iterable<string>): (text: string) => TextSpan[] {
  return createSearch(toAllEncodings(values));
}

/** Builds a function that masks every form of these values, but for the matches that `isSpared` takes. */
export function createValueRedactor(
  values: Iterable<string>,
  isSpared?: (text: string, span: TextSpan) => boolean,
): Redact {
  const search = createValueSearch(values);
  return (text: string): string => {
    const spans = search(text).filter((span) => !isSpared?.(text, span));
    const kept = spans.map(([start], index) => text.slice(spans[index - 1]?.[1] ?? 0, start));
    return spans.length === 0 ? text : [...kept, text.slice(spans.at(-1)?.[1])].join(MASK);
  };
}

/** Whether a match lies in the name of one of these objects or of its pods, as in `Deployment/postgres`. */
function isInName(text: string, [start, end]: TextSpan, names: ReadonlySet<string | undefined>): boolean {
  const [, before] = /[A-Z][a-z]+\/([-.a-z0-9]*)$/.exec(text.slice(Math.max(0, start - LONGEST_NAME), start)) ?? [];
  if (before === undefined) return false;
  const word = before + (/^[-.a-z0-9]*/.exec(text.slice(start, start + LONGEST_NAME))?.[0] ?? "");
  const ends = Array.from(word.matchAll(/[-.]|$/g), ({ index }) => index);
  return ends.some((length) => length >= before.length + end - start && names.has(word.slice(0, length)));
}

function collectNames(objects: readonly KubeObject[]): Set<string | undefined> {
  return new Set(objects.flatMap(({ metadata }) => [metadata?.name, metadata?.namespace]));
}

/** The values to hide. The user `postgres` of the Deployment `postgres` is in plain sight, and would hide the image too. */
export function withoutPublicNames(values: readonly SecretValue[], objects: readonly KubeObject[]): SecretValue[] {
  const names = collectNames(objects);
  return values.filter(({ key, text }) => !(NAMING_KEY.test(key) && names.has(text)));
}

function buildRedactor(objects: readonly KubeObject[]): Redact {
  const names = collectNames(objects);
  const values = withoutPublicNames(findSecretValues(objects), objects).map(({ text }) => text);
  return createValueRedactor(values, (text, span) => isInName(text, span, names));
}

/** A function that takes the values of these objects' Secrets out of a text. Its first call indexes them. */
export function createRedactor(objects: Iterable<KubeObject>): Redact {
  let redact: Redact | undefined;
  return (text) => {
    redact ??= buildRedactor([...objects]);
    return redact(text);
  };
}

/** An event, a result, a plan or a report with every sentence in it redacted. What has no secret in it is not copied. */
export function redactMessages<T>(value: T, redact: Redact, isProse = false): T {
  if (typeof value === "string") return (isProse ? redact(value) : value) as T;
  if (Array.isArray(value)) {
    const items = value.map((item) => redactMessages(item, redact, isProse));
    return items.every((item, index) => item === value[index]) ? value : (items as T);
  }
  if (!isFields(value)) return value;
  let result = value;
  for (const key of Object.keys(value)) {
    const field = value[key];
    const redacted = redactMessages(field, redact, PROSE.has(key));
    if (!Object.is(redacted, field)) result = { ...result, [key]: redacted };
  }
  return result;
}

/** Redacts an error and its causes in place, since callers tell errors apart by their class and their identity. */
export function redactError(error: unknown, redact: Redact): unknown {
  const seen = new Set<unknown>();
  for (let each = error; each instanceof Error && !seen.has(each); each = each.cause) {
    seen.add(each);
    const fields = { ...each, message: each.message };
    const redacted = redactMessages(fields, redact);
    if (redacted === fields) continue;
    const stack = each.stack?.replace(fields.message, () => redacted.message);
    for (const [key, value] of Object.entries({ ...redacted, stack })) Reflect.defineProperty(each, key, { value });
  }
  return error;
}
