/** Finds the secret values in a renderer's inputs, since its error comes before any Secret exists. */
import { at, isFields, listAt, textAt } from "../../resource/json.ts";
import { decodeValue, listScalars, listSecretValues } from "../../resource/secret-values.ts";
import { parseYaml } from "../parse.ts";

/** Among a chart's values, a key that says that what it holds is a credential. */
const CREDENTIAL_KEY = /(pass(word|wd|phrase)?|secret|token|[a-z_-]key|credentials?|dsn)s?$/i;
/** Such a key names a Secret, or a key in one. */
const REFERENCE_KEY = /existing|pull_?secrets?$|topology/i;
const MENTIONS_SECRET = /kind"?:\s*["']?secret|stringData|path"?:\s*["']?\/data\b/i;
const DATA_PATH = /^\/(?:data|stringData)\b/;
const STRUCTURE = /^[\s-]*(?:apiVersion|kind|name|namespace|type|op|path):[^,]*$/;

/** Undefined if it is not valid. The renderer has its own words for that. */
export function tryParseYaml(text: string): unknown[] | undefined {
  try {
    return parseYaml(text, "");
  } catch {
    return undefined;
  }
}

/** The values of a JSON patch's operations on a Secret's data. */
export function listPatchedValues(patch: unknown): string[] {
  const operations = listAt(patch).filter((operation) => DATA_PATH.test(textAt(operation, "path") ?? ""));
  const texts = operations.flatMap((operation) => Array.from(listScalars(at(operation, "value")), ({ text }) => text));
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
export function listSecretsInYaml(yaml: string): string[] {
  if (!MENTIONS_SECRET.test(yaml)) return [];
  const documents = tryParseYaml(yaml);
  if (!documents) return guessValues(yaml);
  return [...listSecretValues(documents).map(({ text }) => text), ...documents.flatMap(listPatchedValues)];
}

/** Those of a chart's own values that look secret. Hiding all of them, as is done for the user's, would garble every error. */
export function listCredentials(values: unknown): string[] {
  if (Array.isArray(values)) return values.flatMap(listCredentials);
  if (!isFields(values)) return [];
  return Object.entries(values).flatMap(([key, value]) => {
    if (REFERENCE_KEY.test(key)) return [];
    const isCredential = CREDENTIAL_KEY.test(key) || key === "stringData";
    if (!isCredential) return listCredentials(value);
    return [...listScalars(value)].flatMap(({ key: inner, text }) => (/name$/i.test(inner) ? [] : text));
  });
}
