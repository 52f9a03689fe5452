/** Finds the secret values in a renderer's inputs, since its error comes before any Secret exists. */
import { getIn, getList, getText, isFields } from "../../core/json.ts";
import { decodeValue, findSecretValues, walkScalars } from "../../core/redact.ts";
import { collectGoTexts } from "../parse/fields.ts";
import { tryParseYaml } from "../parse/manifests.ts";

/** Among a chart's values, a key that says that what it holds is a credential. */
const CREDENTIAL_KEY = /(pass(word|wd|phrase)?|secret|token|[a-z_-]key|credentials?|dsn)s?$/i;
/** A key that only names a Secret, or a key in one. */
const REFERENCE_KEY = /existing|pull_?secrets?$|topology/i;
const MENTIONS_SECRET = /kind"?:\s*["']?secret|stringData|path"?:\s*["']?\/data\b/i;
const DATA_PATH = /^\/(?:data|stringData)\b/;
const STRUCTURE = /^[\s-]*(?:apiVersion|kind|name|namespace|type|op|path):[^,]*$/;

/** The values of a JSON patch's operations on a Secret's data. */
export function findPatchedSecrets(patch: unknown): string[] {
  const operations = getList(patch).filter((operation) => DATA_PATH.test(getText(operation, "path") ?? ""));
  const values = operations.map((operation) => getIn(operation, "value"));
  const texts = values.flatMap((value) => Array.from(walkScalars(value), ({ text }) => text));
  return [...texts, ...texts.flatMap(decodeValue)];
}

/** What may be a value in YAML that cannot be parsed: whatever follows a key, and each line that has none. */
function guessValues(yaml: string): string[] {
  const lines = yaml.split("\n").filter((line) => !STRUCTURE.test(line));
  return lines
    .flatMap((line) => [line.replace(/^[^:]*:/, ""), ...line.split(/[{[,]/).map((part) => part.replace(/^[^:]*:/, ""))])
    .map((value) => value.trim().replace(/^["']|["'}\]]+$/g, ""));
}

/** The secret values in the text of manifests or of a patch, be it valid or not. */
export function findSecretsInYaml(yaml: string): string[] {
  if (!MENTIONS_SECRET.test(yaml)) return [];
  const documents = tryParseYaml(yaml);
  if (!documents) return guessValues(yaml);
  // A transformer's config holds its patches as text.
  const patches = collectGoTexts(documents, "patch", "patches", "paths", "jsonOp");
  return [
    ...findSecretValues(documents).map(({ text }) => text),
    ...documents.flatMap(findPatchedSecrets),
    ...patches.filter((patch) => patch.length < yaml.length).flatMap(findSecretsInYaml),
  ];
}

/** Those of a chart's own values that look secret. Hiding all of them, as is done for the user's, would garble every error. */
export function findCredentials(values: unknown): string[] {
  if (Array.isArray(values)) return values.flatMap(findCredentials);
  if (!isFields(values)) return [];
  return Object.entries(values).flatMap(([key, value]) => {
    if (REFERENCE_KEY.test(key)) return [];
    const isCredential = CREDENTIAL_KEY.test(key) || key === "stringData";
    if (!isCredential) return findCredentials(value);
    return [...walkScalars(value)].flatMap(({ key: inner, text }) => (/name$/i.test(inner) ? [] : text));
  });
}
