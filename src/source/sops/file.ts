/** Recognises the files that SOPS has encrypted, and reads what they show without a key. It has no I/O. */
import { hash } from "node:crypto";
import { type FieldPath, getFields, getIn, getList, getText, isFields, toJson } from "../../core/json.ts";
import { type SecretValue, walkScalars } from "../../core/redact.ts";
import { decodeBase64Text } from "../../core/sensitive-fields.ts";
import { tryParseYaml } from "../parse/manifests.ts";
import { formatPath } from "../parse/objects.ts";

/** How every encrypted value starts. */
export const CIPHERTEXT_START = "ENC[AES256_GCM,data:";
const CIPHERTEXT = /ENC\[AES256_GCM,data:[^\]\s]*,type:(\w+)\]/g;

/** What sops adds to a dotenv or an INI file. */
const METADATA_LINES = /^sops_.*\n?|^\[sops\]$[\s\S]*/gm;

export interface SopsFile {
  /** The name of the format, as `--input-type` takes it. */
  readonly format: "yaml" | "json" | "dotenv" | "ini" | "binary";
  /** Its text, with the line ends that sops wrote. */
  readonly text: string;
  /** Its documents, where it is YAML or JSON. */
  readonly documents: readonly unknown[];
}

/** The file that this text is, if sops wrote it. The content decides, since names such as `x.env.enc` do not. */
export function parseSopsFile(given: string, name: string): SopsFile | undefined {
  if (!given.includes(CIPHERTEXT_START)) return undefined;
  const text = given.replaceAll("\r\n", "\n");
  if (/^sops_mac=ENC\[/m.test(text)) return { format: "dotenv", text, documents: [] };
  if (/^\[sops\]$/m.test(text) && /^mac *= *ENC\[/m.test(text)) return { format: "ini", text, documents: [] };
  const documents = tryParseYaml(text) ?? [];
  if (!documents.some((each) => getText(each, "sops", "mac"))) return undefined;
  if (!/^\s*\{/.test(text)) return { format: "yaml", text, documents };
  // Any other file is kept whole under `data`, in JSON.
  const isWhole = Object.keys(getFields(documents[0])).length === 2 && getText(documents[0], "data");
  return { format: isWhole && !name.endsWith(".json") ? "binary" : "json", text, documents };
}

/** Flux's annotation for an object that is to be applied with its ciphertext. */
export const DECRYPT_ANNOTATION = "kustomize.toolkit.fluxcd.io/decrypt";

/** Whether an object is meant to reach the cluster encrypted, as an operator's SopsSecret is. */
export function isDecryptionDisabled(object: unknown): boolean {
  const choice = getText(object, "metadata", "annotations", DECRYPT_ANNOTATION);
  return getText(object, "kind") === "SopsSecret" || choice?.toLowerCase() === "disabled";
}

/** A field of the metadata that names a key, in any format: `recipient: x`, `"fp": "x"` or `…__map_arn=x`. */
const KEY_FIELD =
  /(?:^[\s-]*|__map_|")(recipient|fp|arn|resource_id|vault_url|vault_address|key_id)"? *[:=] *"?([^\s",]+)/gm;
const METADATA_START = /^(?:sops:|\[sops\]|sops_\w+=|\s*"sops" *:)|[{,]"sops":/m;

export interface SopsRecipient {
  readonly field: string;
  readonly value: string;
}

/** The keys that a file is encrypted for. */
export function listRecipients({ text }: SopsFile): SopsRecipient[] {
  const metadata = text.slice(Math.max(0, text.search(METADATA_START)));
  const all = Array.from(metadata.matchAll(KEY_FIELD), ([, field = "", value = ""]) => ({ field, value }));
  const named = all.filter(({ value }) => !value.startsWith("ENC["));
  return [...new Map(named.map((each) => [each.value, each])).values()];
}

const isCiphertext = (value: unknown): boolean => typeof value === "string" && value.startsWith(CIPHERTEXT_START);
/** Within a list, sops keeps a comment as an item. */
const isComment = (value: unknown): boolean => isCiphertext(value) && String(value).endsWith("type:comment]");

const ASSIGNMENT = /^([^=\n]*?) *= *(.*)$/gm;

/** Each encrypted value of a file by its key, such as `db.password`. `sops edit` leaves those that it does not change. */
export function listCiphertexts({ format, text, documents }: SopsFile): Map<string, string> {
  if (format === "dotenv" || format === "ini") {
    const lines = [...text.replace(METADATA_LINES, "").matchAll(ASSIGNMENT)].filter(([, , value]) =>
      isCiphertext(value),
    );
    return new Map(lines.map(([, key = "", value = ""]) => [key, value]));
  }
  const walk = (value: unknown, path: FieldPath): [FieldPath, string][] => {
    if (isCiphertext(value)) return [[path, String(value)]];
    const members = Array.isArray(value)
      ? value.filter((item) => !isComment(item)).entries()
      : Object.entries(getFields(value));
    return [...members].flatMap(([key, member]) => walk(member, [...path, key]));
  };
  const entries = documents.flatMap((each, index) => {
    const prefix = documents.length > 1 ? `document ${index + 1}: ` : "";
    return walk({ ...getFields(each), sops: undefined }, []).map(
      ([path, value]) => [prefix + formatPath(path), value] as const,
    );
  });
  return new Map(entries);
}

/** The values that were encrypted in a file, out of its plain text. */
export function listDecryptedValues(file: SopsFile, plain: string): SecretValue[] {
  const values = findDecryptedValues(file, plain);
  // A Secret's `data` is base64, and a program may print what that stands for.
  return values.flatMap(({ key, text }) => [text, decodeBase64Text(text) ?? []].flat().map((text) => ({ key, text })));
}

function findDecryptedValues({ format, text, documents }: SopsFile, plain: string): SecretValue[] {
  if (format === "dotenv" || format === "ini") {
    const keys = new Set(Array.from(text.matchAll(ASSIGNMENT), ([, key, value]) => isCiphertext(value) && key));
    const lines = [...plain.matchAll(ASSIGNMENT)].filter(([, key]) => keys.has(key));
    const toForms = (value: string) => [value, value.replace(/^(["'`])(.*)\1$/, "$2").replaceAll("\\n", "\n")];
    const values = lines.flatMap(([, key = "", value = ""]) => toForms(value).map((text) => ({ key, text })));
    // An INI file's value may go on for several lines.
    return plain.includes('"""') ? [...values, { key: "", text: plain }] : values;
  }
  const opened = tryParseYaml(plain);
  if (format !== "binary" && opened?.length === documents.length)
    return opened.flatMap((each, index) => [...walkDecrypted(documents[index], withoutIdentity(each), "")]);
  const parts = opened?.filter(isFields).flatMap((each) => [...walkScalars(withoutIdentity(each))]) ?? [];
  return [{ key: "", text: plain }, ...parts];
}

/** An object without what names and selects it. That is encrypted too by default, and is no secret once it is deployed. */
function withoutIdentity(document: unknown): unknown {
  if (!isFields(document) || !document.apiVersion || !document.kind) return document;
  const { apiVersion: _apiVersion, kind: _kind, type: _type, ...rest } = document;
  return { ...rest, metadata: { annotations: getIn(document, "metadata", "annotations") } };
}

function* walkDecrypted(encrypted: unknown, plain: unknown, key: string): Generator<SecretValue> {
  if (isCiphertext(encrypted)) yield* walkScalars(plain, key);
  else if (Array.isArray(plain)) {
    const items = getList(encrypted).filter((item) => !isComment(item));
    for (const [index, item] of plain.entries()) yield* walkDecrypted(items[index], item, key);
  } else if (isFields(plain)) {
    for (const [name, field] of Object.entries(plain)) yield* walkDecrypted(getIn(encrypted, name), field, name);
  }
}

/** A made-up value of the type that was encrypted. A text is valid base64, and differs where the ciphertext does. */
function toDummyValue(ciphertext: string): unknown {
  const type = /type:(\w+)\]$/.exec(ciphertext)?.[1];
  if (type === "bool") return false;
  return type === "int" || type === "float" ? 1 : hash("sha256", ciphertext).slice(0, 32);
}

/** The texts that `toDummyFile` makes up. */
export function listDummyValues({ text }: SopsFile): SecretValue[] {
  const values = Array.from(text.matchAll(CIPHERTEXT), ([ciphertext]) => toDummyValue(ciphertext));
  return values.flatMap((value) => (typeof value === "string" ? { key: "", text: value } : []));
}

function withDummyValues(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => !isComment(item)).map(withDummyValues);
  if (!isFields(value)) return isCiphertext(value) ? toDummyValue(String(value)) : value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withDummyValues(field)]));
}

/** The file with made-up values, for checking all else where there is no key. An object of unknown kind is left out. */
export function toDummyFile({ format, text, documents }: SopsFile): string {
  if (format === "binary") return `# ${hash("sha256", text)}\n`;
  if (format === "dotenv" || format === "ini") {
    const content = text.replace(METADATA_LINES, "");
    return content.replace(CIPHERTEXT, (ciphertext) => String(toDummyValue(ciphertext)));
  }
  const known = documents.filter((each) => !(getIn(each, "apiVersion") && isCiphertext(getIn(each, "kind"))));
  const texts = known.map((each) => toJson(withDummyValues({ ...getFields(each), sops: undefined })));
  return texts.filter((each) => each !== "{}").join("\n---\n");
}

/** The file that a text is, if it is one to decrypt. */
export function findFileToDecrypt(text: string, name: string): SopsFile | undefined {
  const file = parseSopsFile(text, name);
  return file?.documents.some(isDecryptionDisabled) ? undefined : file;
}
