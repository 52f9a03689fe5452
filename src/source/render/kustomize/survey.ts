/** Follows a kustomization to its local bases, and keeps one that was fetched from reading outside its repository. */
import { realpath } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { kustomizationIn } from "../detect.ts";
import { textsUnder } from "../go-fields.ts";
import { confine, kindOf, type Place } from "../place.ts";
import { chartFolders, generatorPaths } from "./charts.ts";

export interface Survey {
  /** The real path of each kustomization's folder. */
  readonly folders: readonly string[];
  /** The bases that are not in the repository. */
  readonly remotes: readonly string[];
  /** Also true if there is a remote base, which might. */
  readonly mayHaveCharts: boolean;
}

const BASES = ["resources", "bases", "components", "generators", "transformers", "validators"];
const FILES = [
  "crds",
  "configurations",
  "openapi.path",
  "patches.path",
  "patchesJson6902.path",
  "patchesStrategicMerge",
  "replacements.path",
  "helmGlobals.chartHome",
  "helmGlobals.configHome",
  "helmCharts.valuesFile",
  "helmCharts.additionalValuesFiles",
  "helmChartInflationGenerator.chartHome",
  "helmChartInflationGenerator.values",
  ...["configMapGenerator", "secretGenerator"].flatMap((kind) => [`${kind}.files`, `${kind}.envs`, `${kind}.env`]),
];

/** `additions` is what overrides will add to the first kustomization, in its shape. */
export async function survey(place: Place, additions: unknown): Promise<Survey> {
  const first = await realpath(place.path);
  const folders = new Set([first]);
  const remotes: string[] = [];
  let mayHaveCharts = false;
  for (const folder of folders) {
    const file = await kustomizationIn(folder);
    if (file === undefined) continue;
    const documents = [...parseYaml(await readText(file), file), ...(folder === first ? [additions] : [])];
    const entriesOf = (fields: readonly string[]) => fields.flatMap((field) => textsUnder(documents, field.split(".")));
    const reach = (entry: string) =>
      confine(place, isAbsolute(entry) ? entry : `${folder}/${entry}`, `${file}: ${entry}`);
    // A generator's file may be written as key=path.
    for (const entry of entriesOf(FILES)) await Promise.all([entry, entry.replace(/^[^=]*=/, "")].map(reach));
    for (const entry of entriesOf(BASES)) {
      const path = await reach(entry);
      const kind = await kindOf(path);
      if (kind === "folder") folders.add(await realpath(path));
      if (kind === undefined) remotes.push(entry);
    }
    if (place.root !== undefined) {
      for (const path of documents.flatMap(chartFolders)) await reach(path);
      for (const entry of entriesOf(["generators"])) {
        for (const path of await pathsOfGenerator(entry, await reach(entry), file)) await reach(path);
      }
    }
    mayHaveCharts ||= entriesOf(["helmCharts.name", "helmChartInflationGenerator.chartName", "generators"]).length > 0;
  }
  return { folders: [...folders], remotes, mayHaveCharts: mayHaveCharts || remotes.length > 0 };
}

/** A generator's config is in a file, or is the entry itself. */
async function pathsOfGenerator(entry: string, path: string, file: string) {
  if ((await kindOf(path)) === "file") return generatorPaths(await readText(path), path);
  return /[\n{]/.test(entry) ? generatorPaths(entry, file) : [];
}
