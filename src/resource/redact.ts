/** Takes secret values out of texts, results and errors. */
import { isFields } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { createSearch, SHORTEST, type Span } from "./search.ts";
import { listSecretValues } from "./secret-values.ts";

export type Redact = (text: string) => string;

export const MASK = "[redacted]";

/** Programs escape these each in their own way, and leave the stretches between them as they are. */
const ESCAPED = /[^ -~]|["'\\<>&]/;
/** A password in a value that is a URL or a file of settings. A program may print it alone. */
const INNER_PASSWORD =
  /:\/\/[^\s/:@]*:([^\s/@]+)@|(?:password|passwd|secret|token|"auth)"? ?[:=] ?["']?([^\s"',;]{6,})/gi;
/** In a value that is a document, a part that is only a key or a plain word. Any other text may have it too. */
const COMMONPLACE = /^(?:[- ]*[\w.-]+:|[a-z]{1,11})$/;
/** A longer value is a file, which goes into no URL and no header. */
const LONGEST_EMBEDDED = 512;
/** Keys whose value says who or where, and is no credential. */
const NAMING_KEY = /(user|user_?name|database|db|db_?name|host)$/i;
/** The fields of events, results and plans that hold sentences. The others are names and codes, which programs read. */
const PROSE = new Set(["message", "note", "remedy", "evidence", "log", "because", "assumptions"]);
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

function listForms(text: string): string[] {
  const bytes = Buffer.from(text);
  const isEmbeddable = text.length >= SHORTEST && text.length <= LONGEST_EMBEDDED;
  const lines = text
    .trim()
    .split("\n")
    .map((line) => line.trim());
  const isDocument = lines.length > 1 || text.startsWith("{");
  const isTelling = (part: string): boolean => !(isDocument && COMMONPLACE.test(part.trim()));
  return [
    ...[text, bytes.toString("base64"), JSON.stringify(text).slice(1, -1)],
    // A log tail or a message may hold one line of a value.
    ...[...lines, ...text.split(ESCAPED)].filter(isTelling),
    ...(isEmbeddable ? [...encodeForUrls(text.trim()), ...encodeEmbedded(bytes)] : []),
    ...Array.from(text.matchAll(INNER_PASSWORD), ([, inUrl, inSetting]) => inUrl ?? inSetting ?? ""),
  ];
}

/** Hiding a shorter form, such as a port or `true`, would garble every message and give the value away. */
function* listAllForms(values: Iterable<string>): Generator<string> {
  for (const value of new Set(values)) {
    // What has been redacted once must stay as it is.
    for (const form of listForms(value)) if (form.length >= SHORTEST && !MASK.includes(form)) yield form;
  }
}

function mask(text: string, spans: readonly Span[]): string {
  const kept = spans.map(([start], index) => text.slice(spans[index - 1]?.[1] ?? 0, start));
  return spans.length === 0 ? text : [...kept, text.slice(spans.at(-1)?.[1])].join(MASK);
}

/** A function that takes these values out of a text. */
export function redactorForValues(values: Iterable<string>): Redact {
  const search = createSearch(listAllForms(values));
  return (text) => mask(text, search(text));
}

/** Whether a match lies in the name of one of these objects or of its pods, as in `Deployment/postgres`. */
function isInName(text: string, [start, end]: Span, names: ReadonlySet<string | undefined>): boolean {
  const [, before] = /[A-Z][a-z]+\/([-.a-z0-9]*)$/.exec(text.slice(Math.max(0, start - LONGEST_NAME), start)) ?? [];
  if (before === undefined) return false;
  const word = before + (/^[-.a-z0-9]*/.exec(text.slice(start, start + LONGEST_NAME))?.[0] ?? "");
  const ends = Array.from(word.matchAll(/[-.]|$/g), ({ index }) => index);
  return ends.some((length) => length >= before.length + end - start && names.has(word.slice(0, length)));
}

function buildRedactor(objects: readonly KubeObject[]): Redact {
  const names = new Set(objects.flatMap(({ metadata }) => [metadata?.name, metadata?.namespace]));
  // The user `postgres` of the Deployment `postgres` is in plain sight, and hiding it would hide the image too.
  const hidden = listSecretValues(objects).filter(({ key, text }) => !(NAMING_KEY.test(key) && names.has(text)));
  const search = createSearch(listAllForms(hidden.map(({ text }) => text)));
  return (text) =>
    mask(
      text,
      search(text).filter((span) => !isInName(text, span, names)),
    );
}

/** A function that takes the values of these objects' Secrets out of a text. Its first call indexes them. */
export function redactorFor(objects: Iterable<KubeObject>): Redact {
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
  for (const [key, field] of Object.entries(value)) {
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
