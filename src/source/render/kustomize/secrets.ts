/** Reads the secret values that go into a kustomization, so that Kustomize's errors can be rid of them. */
import { join, resolve } from "node:path";
import { getText } from "../../../core/json.ts";
import { walkScalars } from "../../../core/redact.ts";
import { confine, readPathType, type SourceDir } from "../../fetch/source-dir.ts";
import { ParseContext } from "../../parse/context.ts";
import { collectGoTexts, findGoFields } from "../../parse/fields.ts";
import { tryParseYaml } from "../../parse/manifests.ts";
import { readBytes } from "../../parse/text.ts";
import { readChartCredentials } from "../helm/files.ts";
import { findCredentials, findSecretsInYaml } from "../secrets.ts";
import { findKustomization, type KustomizationScan, withoutKey } from "./scan.ts";

const INLINE = ["patches.patch", "patchesJson6902.patch", "patchesStrategicMerge", "generators", "transformers"];
const VALUE_FILES = ["helmCharts.valuesFile", "helmCharts.additionalValuesFiles"];
/** Kustomize breaks the base64 of a generated value into lines of this length. */
const BASE64_LINE = /.{1,70}/g;

/** A file's text, even if it is not UTF-8. Empty if it is no file, or is outside the repository. */
async function readIfPossible(dir: SourceDir, path: string): Promise<string> {
  try {
    if ((await readPathType(await confine(dir, path, path))) !== "file") return "";
    return (await readBytes(path, new ParseContext())).toString();
  } catch {
    return "";
  }
}

/** The value of `key=value`, with its quotes and without. With no `=`, any part of it may be the value. */
function splitPairValues(pair: string): string[] {
  const value = withoutKey(pair).trim();
  return [value, value.replace(/^["']|["']$/g, "")];
}

/** The values of one `secretGenerator`. `read` gives the text of a file that it names, or an empty one. */
export async function readGenerator(generator: unknown, read: (entry: string) => Promise<string>): Promise<string[]> {
  const literals = Array.from(walkScalars(findGoFields(generator, "literals")), ({ text }) => text);
  const readOrTakeAsLiteral = async (entry: string, path = entry): Promise<string> =>
    // A literal that was listed among the files.
    (await read(path)) || (entry.includes("=") && !/\/|\.\w+$/.test(path) ? path : "");
  const envs = await Promise.all(collectGoTexts(generator, "envs", "env").map((entry) => readOrTakeAsLiteral(entry)));
  const files = collectGoTexts(generator, "files").map((entry) => readOrTakeAsLiteral(entry, withoutKey(entry)));
  const pairs = [...literals, ...envs.flatMap((text) => text.split("\n").filter((line) => !/^\s*#/.test(line)))];
  const values = [...pairs.flatMap(splitPairValues), ...(await Promise.all(files))];
  return [...values, ...values.flatMap((value) => Buffer.from(value).toString("base64").match(BASE64_LINE) ?? [])];
}

async function readKustomization(dir: SourceDir, folder: string, additions: unknown): Promise<string[]> {
  const read = (entry: string): Promise<string> => readIfPossible(dir, resolve(folder, entry));
  const file = (await findKustomization(folder)) ?? join(folder, "kustomization.yaml");
  const documents = [...(tryParseYaml(await read(file)) ?? []), additions];
  const listTexts = (fields: readonly string[]) => collectGoTexts(documents, ...fields);
  const listNamed = (name: string): unknown[] => documents.flatMap((each) => findGoFields(each, name)).flat();
  const texts = await Promise.all(listTexts(["generators"]).map(async (entry) => (await read(entry)) || entry));
  const configs = texts.flatMap((text) => tryParseYaml(text) ?? []);
  const plugins = configs.filter((each) => getText(each, "kind") === "SecretGenerator");
  const generators = [...listNamed("secretGenerator"), ...plugins];
  const valueFiles = await Promise.all(listTexts(VALUE_FILES).map(read));
  return [
    ...(await Promise.all(generators.map((generator) => readGenerator(generator, read)))).flat(),
    ...listTexts(INLINE).flatMap(findSecretsInYaml),
    // A patch may leave it to its target to say that it is for a Secret.
    ...listNamed("patches")
      .filter((each) => getText(each, "target", "kind") === "Secret")
      .flatMap((each) => findSecretsInYaml(`kind: Secret\n${getText(each, "patch")}`)),
    ...findCredentials([listNamed("helmCharts"), valueFiles.map(tryParseYaml)]),
  ];
}

/** The secret values of a kustomization with its bases, components and overrides' `additions`. It never rejects. */
export async function readSecretInputs(dir: SourceDir, scan: KustomizationScan, additions: unknown): Promise<string[]> {
  const found: string[][] = [];
  for (const folder of scan.folders) found.push(await readKustomization(dir, folder, additions));
  for (const path of new Set(scan.paths)) found.push(findSecretsInYaml(await readIfPossible(dir, path)));
  for (const path of new Set(scan.charts)) found.push(await readChartCredentials(path));
  return found.flat();
}
