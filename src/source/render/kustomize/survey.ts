/** Follows a kustomization to its local bases, and keeps one that was fetched from reading outside its repository. */
import { realpath } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { kustomizationIn } from "../detect.ts";
import { textsUnder } from "../go-fields.ts";
import { confine, kindOf, type Place } from "../place.ts";
import { chartDownloads, chartFolders, chartGeneratorsIn, generatorPaths } from "./charts.ts";

export interface Survey {
  /** The real path of each kustomization's folder. */
  readonly folders: readonly string[];
  /** The bases that are not in the repository. */
  readonly remotes: readonly string[];
  /** Every path that a kustomization names. */
  readonly paths: readonly string[];
  /** The folders that its charts may be read from. */
  readonly charts: readonly string[];
  /** Where files, and charts that the repository lacks, come from. */
  readonly downloads: readonly string[];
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

const isUrl = (entry: string): boolean => /^https?:\/\/\S+$/.test(entry);

/** `additions` is what overrides will add to the first kustomization, in its shape. */
export async function survey(place: Place, additions: unknown): Promise<Survey> {
  const first = await realpath(place.path);
  const folders = new Set([first]);
  const remotes: string[] = [];
  const paths: string[] = [];
  const charts: string[] = [];
  const downloads: string[] = [];
  let mayHaveCharts = false;
  for (const folder of folders) {
    const file = await kustomizationIn(folder);
    if (file === undefined) continue;
    const documents = [...parseYaml(await readText(file), file), ...(folder === first ? [additions] : [])];
    const entriesOf = (fields: readonly string[]) => fields.flatMap((field) => textsUnder(documents, field.split(".")));
    const reach = (entry: string) => {
      const path = isAbsolute(entry) ? entry : `${folder}/${entry}`;
      paths.push(path);
      return confine(place, path, `${file}: ${entry}`);
    };
    downloads.push(...entriesOf(FILES).filter(isUrl), ...(await chartDownloads(documents[0], folder)));
    // A generator's file may be written as key=path.
    for (const entry of entriesOf(FILES)) await Promise.all([entry, entry.replace(/^[^=]*=/, "")].map(reach));
    for (const entry of entriesOf(BASES)) {
      const path = await reach(entry);
      const kind = await kindOf(path);
      if (kind === "folder") folders.add(await realpath(path));
      if (kind === undefined) remotes.push(entry);
    }
    charts.push(...documents.flatMap(chartFolders).map((path) => resolve(folder, path)));
    if (place.root !== undefined) {
      for (const path of documents.flatMap(chartFolders)) await reach(path);
      for (const entry of entriesOf(["generators"])) {
        const generators = await chartGeneratorsOf(entry, await reach(entry), file);
        for (const path of generators.flatMap(generatorPaths)) await reach(path);
        downloads.push(...textsUnder(generators, ["repo"]));
      }
    }
    mayHaveCharts ||= entriesOf(["helmCharts.name", "helmChartInflationGenerator.chartName", "generators"]).length > 0;
  }
  return {
    folders: [...folders],
    remotes,
    paths,
    charts,
    downloads,
    mayHaveCharts: mayHaveCharts || remotes.length > 0,
  };
}

/** A generator's config is in a file, or is the entry itself. */
async function chartGeneratorsOf(entry: string, path: string, file: string): Promise<unknown[]> {
  if ((await kindOf(path)) === "file") return chartGeneratorsIn(await readText(path), path);
  return /[\n{]/.test(entry) ? chartGeneratorsIn(entry, file) : [];
}
