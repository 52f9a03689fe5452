/** Finds the Secrets that a tree has as plain manifests, whether or not their app is rendered. */
import { tryParseYaml } from "../source/parse/manifests.ts";
import type { TextIndex } from "./inputs.ts";

const DATA_FILE = /\.(?:ya?ml|json)$/i;
const SECRET_KIND = /\bkind["']?\s*:\s*["']?Secret\b/;

/** The documents of every file that declares a Secret. */
export async function readSecretManifests(texts: TextIndex): Promise<unknown[]> {
  const documents: unknown[] = [];
  for (const file of texts.listFiles(["."]).filter((each) => DATA_FILE.test(each))) {
    const text = (await texts.read(file)) ?? "";
    if (SECRET_KIND.test(text)) documents.push(...(tryParseYaml(text) ?? []));
  }
  return documents;
}
