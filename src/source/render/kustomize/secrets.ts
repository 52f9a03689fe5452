/** Reads the secret values that go into a kustomization, so that Kustomize's errors can be rid of them. */
import { join, resolve } from "node:path";
import { textAt } from "../../../resource/json.ts";
import { listScalars } from "../../../resource/secret-values.ts";
import { readBytes } from "../../bytes.ts";
import { Reading } from "../../reading.ts";
import { kustomizationIn } from "../detect.ts";
import { fieldsNamed, textsUnder } from "../go-fields.ts";
import { readChartCredentials } from "../helm/files.ts";
import { confine, kindOf, type Place } from "../place.ts";
import { listCredentials, listSecretsInYaml, tryParseYaml } from "../secret-inputs.ts";
import type { Survey } from "./survey.ts";

const INLINE = ["patches.patch", "patchesJson6902.patch", "patchesStrategicMerge", "generators", "transformers"];
const VALUE_FILES = ["helmCharts.valuesFile", "helmCharts.additionalValuesFiles"];
/** Kustomize breaks the base64 of a generated value into lines of this length. */
const BASE64_LINE = /.{1,70}/g;

/** Empty if it is no file, or is outside the repository. Bytes that are not UTF-8 are no obstacle. */
async function readIfPossible(place: Place, path: string): Promise<string> {
  try {
    if ((await kindOf(await confine(place, path, path))) !== "file") return "";
    return (await readBytes(path, new Reading())).toString();
  } catch {
    return "";
  }
}

/** The value of `key=value`, with its quotes and without. With no `=`, any part of it may be the value. */
function listValuesIn(pair: string): string[] {
  const value = pair.replace(/^[^=]*=/, "").trim();
  return [value, value.replace(/^["']|["']$/g, "")];
}

async function readGenerator(generator: unknown, read: (entry: string) => Promise<string>): Promise<string[]> {
  const literals = Array.from(listScalars(fieldsNamed(generator, "literals")), ({ text }) => text);
  const envs = await Promise.all(["envs", "env"].flatMap((field) => textsUnder(generator, [field])).map(read));
  const files = textsUnder(generator, ["files"]).map(async (entry) => {
    const path = entry.replace(/^[^=]*=/, "");
    // A literal that was listed among the files.
    return (await read(path)) || (path !== entry && !/\/|\.\w+$/.test(path) ? path : "");
  });
  const pairs = [...literals, ...envs.flatMap((text) => text.split("\n").filter((line) => !/^\s*#/.test(line)))];
  const values = [...pairs.flatMap(listValuesIn), ...(await Promise.all(files))];
  return [...values, ...values.flatMap((value) => Buffer.from(value).toString("base64").match(BASE64_LINE) ?? [])];
}

async function readKustomization(place: Place, folder: string, additions: unknown): Promise<string[]> {
  const read = (entry: string): Promise<string> => readIfPossible(place, resolve(folder, entry));
  const file = (await kustomizationIn(folder)) ?? join(folder, "kustomization.yaml");
  const documents = [...(tryParseYaml(await read(file)) ?? []), additions];
  const entriesOf = (fields: readonly string[]) => fields.flatMap((field) => textsUnder(documents, field.split(".")));
  const listNamed = (name: string): unknown[] => documents.flatMap((each) => fieldsNamed(each, name)).flat();
  const configs = await Promise.all(entriesOf(["generators"]).map(async (entry) => (await read(entry)) || entry));
  const generators = [
    ...listNamed("secretGenerator"),
    ...configs.flatMap((text) => tryParseYaml(text) ?? []).filter((each) => textAt(each, "kind") === "SecretGenerator"),
  ];
  const valueFiles = await Promise.all(entriesOf(VALUE_FILES).map(read));
  return [
    ...(await Promise.all(generators.map((generator) => readGenerator(generator, read)))).flat(),
    ...entriesOf(INLINE).flatMap(listSecretsInYaml),
    ...listCredentials([listNamed("helmCharts"), valueFiles.map(tryParseYaml)]),
  ];
}

/** Of the kustomization, its bases and its components. `additions` is what overrides add to it. It never rejects. */
export async function readSecretInputs(place: Place, survey: Survey, additions: unknown): Promise<string[]> {
  const found: string[][] = [];
  for (const folder of survey.folders) found.push(await readKustomization(place, folder, additions));
  for (const path of new Set(survey.paths)) found.push(listSecretsInYaml(await readIfPossible(place, path)));
  for (const path of new Set(survey.charts)) found.push(await readChartCredentials(path));
  return found.flat();
}
