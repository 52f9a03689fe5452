/** Finds the values of whatever is meant as a Secret, even where the server would not take it for one. */
import { type Fields, isFields, textAt } from "./json.ts";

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

/** Whatever its `apiVersion`. No other kind has `stringData`, so that gives away one whose kind is misspelt. */
export function isMeantAsSecret(value: unknown): boolean {
  const kind = textAt(value, "kind");
  return isFields(value) && kind !== undefined && (SECRET_KIND.test(kind) || Boolean(value.stringData));
}

/** Whether a field of a Secret holds values. One that is misspelt, or a key that lacks its indentation, does too. */
export function holdsValues(field: string): boolean {
  return !OTHER_FIELD.test(field);
}

/** Every text and number in a value, with the key that it is under. */
export function* listScalars(value: unknown, key = ""): Generator<SecretValue> {
  if (Array.isArray(value)) for (const item of value) yield* listScalars(item, key);
  else if (isFields(value)) {
    for (const [name, field] of Object.entries(value)) {
      // A slip such as `password:x`, with no space, puts the value in the key.
      if (!VALID_KEY.test(name) && !field)
        yield* [name, name.replace(/^[^:=]*[:=]/, "")].map((text) => ({ key, text }));
      yield* listScalars(field, name);
    }
  } else if (["string", "number", "bigint"].includes(typeof value)) yield { key, text: String(value) };
}

/** What a text of `data` stands for. One that is not base64 was meant as it is, and stands for nothing else. */
export function decodeValue(text: string): string[] {
  return BASE64.test(text) ? [Buffer.from(text, "base64").toString()] : [];
}

function* listOwnValues(secret: Fields): Generator<SecretValue> {
  const misplaced = [secret.metadata, secret.spec].flatMap((parent) =>
    Object.entries(isFields(parent) ? parent : {}).filter(([field]) => DATA_FIELD.test(field)),
  );
  for (const [field, content] of [...Object.entries(secret).filter(([field]) => holdsValues(field)), ...misplaced]) {
    for (const { key, text } of listScalars(content, field)) {
      const decoded = field === "stringData" ? [] : decodeValue(text);
      // Its base64 is a form of the decoded text, and need not be listed beside it.
      const isExact = decoded.some((each) => Buffer.from(each).toString("base64") === text);
      yield* (isExact ? decoded : [text, ...decoded]).map((each) => ({ key, text: each }));
    }
  }
}

function collectSecrets(value: unknown, found: Fields[]): void {
  if (typeof value !== "object" || value === null) return;
  if (isFields(value) && isMeantAsSecret(value)) found.push(value);
  else for (const [key, child] of Object.entries(value)) if (key !== "metadata") collectSecrets(child, found);
}

/** The values of the Secrets in some data, at any depth: a List has them, and so may a custom object. */
export function listSecretValues(data: unknown): SecretValue[] {
  const secrets: Fields[] = [];
  collectSecrets(data, secrets);
  return secrets.flatMap((secret) => [...listOwnValues(secret)]);
}
