import { stat } from "node:fs/promises";
import { FairleadError } from "../resource/errors.ts";
import { at, fieldsAt, isFields } from "../resource/json.ts";
import { parseYaml } from "./parse.ts";
import { itemsOf } from "./saved.ts";
import { readText } from "./text.ts";

const NAME = "argocd-cm";

let lastPiped: { readonly pipe: string; readonly text: Promise<string> } | undefined;

/**
 * The data of the argocd-cm in a file that may hold other objects too. Later ones of that name add to earlier ones, as
 * patches do. A file's only ConfigMap may have any name.
 */
export async function readArgoConfig(file: string): Promise<Record<string, string>> {
  const documents = parseYaml(await readAgain(file), file).flatMap(itemsOf);
  const configMaps = documents.filter((document) => at(document, "kind") === "ConfigMap");
  const chosen = configMaps.filter((each) => configMaps.length === 1 || at(each, "metadata", "name") === NAME);
  if (chosen.length === 0) throw new FairleadError("input", `${file} holds no ConfigMap named ${NAME}.`);
  if (chosen.some((each) => !isFields(at(each, "data") ?? {}))) {
    throw new FairleadError("input", `${file}: the ConfigMap's data must be a mapping.`);
  }
  const entries = chosen.flatMap((each) => Object.entries(fieldsAt(each, "data")));
  return Object.fromEntries(entries.map(([key, value]) => [key, textOf(value, `${file}: ${key}`)]));
}

/** Health checks and ignore rules each read the file, and a pipe, as in `<(kubectl get ...)`, gives its text once. */
async function readAgain(file: string): Promise<string> {
  const entry = await stat(file).catch(() => undefined);
  if (!entry?.isFIFO()) return readText(file);
  const pipe = `${entry.dev}:${entry.ino}`;
  if (lastPiped?.pipe !== pipe) lastPiped = { pipe, text: readText(file) };
  return lastPiped.text;
}

function textOf(value: unknown, name: string): string {
  if (value === null || typeof value !== "object") return String(value ?? "");
  throw new FairleadError("input", `${name} must be a string. Put | after the key.`);
}
