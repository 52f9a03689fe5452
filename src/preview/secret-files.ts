/** Finds the secret values that a tree's files hold, whether or not their app is rendered. */
import { posix } from "node:path";
import { getList } from "../core/json.ts";
import { findSecretValues, walkScalars } from "../core/redact.ts";
import { tryParseYaml } from "../source/parse/manifests.ts";
import { readGenerator } from "../source/render/kustomize/secrets.ts";
import type { TextIndex } from "./inputs.ts";

const DATA_FILE = /(?:\.(?:ya?ml|json)|\bKustomization)$/i;
const MENTIONS_SECRET = /\bkind["']?\s*:\s*["']?Secret\b|secretGenerator/;
const MANIFEST = /^kind:/m;
/** A key of a chart's values that holds a credential. One that ends in `secret` or `key` as often holds a name. */
const CREDENTIAL = "(?:pass(?:word|wd|phrase)|token|(?:api|access|private)[-_]?key|client[-_]?secret)";
const CREDENTIAL_KEY = new RegExp(`^(?!existing).*${CREDENTIAL}$`, "i");
const MENTIONS_CREDENTIAL = new RegExp(`${CREDENTIAL}["']?\\s*:`, "i");

async function readFileSecrets(file: string, texts: Pick<TextIndex, "read">): Promise<string[]> {
  const text = (await texts.read(file)) ?? "";
  const mayBeValues = MENTIONS_CREDENTIAL.test(text) && !MANIFEST.test(text);
  const documents = ((mayBeValues || MENTIONS_SECRET.test(text)) && tryParseYaml(text)) || [];
  const credentials = mayBeValues ? [...walkScalars(documents)].filter(({ key }) => CREDENTIAL_KEY.test(key)) : [];
  const readBeside = async (entry: string) => (await texts.read(posix.join(posix.dirname(file), entry))) ?? "";
  const generators = documents.flatMap((each) => getList(each, "secretGenerator"));
  const generated = await Promise.all(generators.map((each) => readGenerator(each, readBeside)));
  return [...[...findSecretValues(documents), ...credentials].map((each) => each.text), ...generated.flat()];
}

/** The values of plain Secrets and of Kustomize's generators, and the credentials among charts' values. */
export async function readWrittenSecrets(texts: Pick<TextIndex, "read" | "listFiles">): Promise<string[]> {
  const found: string[][] = [];
  for (const file of texts.listFiles(["."]).filter((each) => DATA_FILE.test(each)))
    found.push(await readFileSecrets(file, texts));
  return found.flat();
}
