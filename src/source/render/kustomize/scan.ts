/**
 * Follows a kustomization to its local bases and charts, and keeps one that was fetched inside its repository.
 * Kustomize's own load restrictions do not cover the paths that it hands to Helm.
 */

import { lstat, realpath } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { confine, readPathType, type SourceDir } from "../../fetch/source-dir.ts";
import { collectGoTexts, findGoFields, findGoTexts } from "../../parse/fields.ts";
import { KUSTOMIZATIONS } from "../../parse/files.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { flattenLists } from "../../parse/objects.ts";
import { readText } from "../../parse/text.ts";

const DEFAULT_HOME = "charts";
const GENERATOR_FILES = ["chartHome", "configHome", "valuesFile", "additionalValuesFiles"];

/** The folders that a kustomization's charts may be read from. */
function getChartFolders(kustomization: unknown): string[] {
  // Kustomize merges the old form into the new, so either's home may serve either's chart.
  const homes = collectGoTexts(kustomization, "helmGlobals.chartHome", "helmChartInflationGenerator.chartHome");
  const list = (field: string, nameField: string, versionField: string) =>
    findGoFields(kustomization, field)
      .flat()
      .flatMap((chart) => getChartCandidates(chart, homes, nameField, versionField));
  return [
    ...list("helmCharts", "name", "version"),
    ...list("helmChartInflationGenerator", "chartName", "chartVersion"),
  ];
}

/** The repositories of a kustomization's charts that are not in its folder already. */
async function listChartDownloads(kustomization: unknown, folder: string): Promise<string[]> {
  const [home = DEFAULT_HOME] = findGoTexts(kustomization, ["helmGlobals", "chartHome"]);
  const urls = findGoTexts(kustomization, ["helmChartInflationGenerator", "chartRepoUrl"]);
  for (const chart of findGoFields(kustomization, "helmCharts").flat()) {
    const [name = "", version] = ["name", "version"].map((field) => findGoFields(chart, field).map(String)[0]);
    const kept = resolve(folder, home, version ? `${name}-${version}` : "", name);
    if (!(await readPathType(kept))) urls.push(...findGoTexts(chart, ["repo"]));
  }
  return urls;
}

/** What a chart generator reads, from the kustomization that lists it. */
function getGeneratorPaths(config: unknown): string[] {
  const charts = getChartCandidates(config, findGoTexts(config, ["chartHome"]), "name", "version");
  return [...collectGoTexts(config, ...GENERATOR_FILES), ...charts];
}

function getChartCandidates(chart: unknown, homes: readonly string[], nameField: string, versionField: string) {
  // A number is taken as text.
  const versions = findGoFields(chart, versionField).map(String);
  // A chart with a repository and a version is kept one level down, in name-version.
  const ways = findGoTexts(chart, [nameField]).flatMap((name) => [
    name,
    ...versions.map((version) => `${name}-${version}/${name}`),
  ]);
  // The default always counts, since an empty or overridden home falls back on it.
  return [DEFAULT_HOME, ...homes.filter(Boolean)].flatMap((home) => ways.map((way) => join(home, way)));
}

export interface KustomizationScan {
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
  /** Whether it may have charts. It is also true if there is a remote base, which might. */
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

const CHARTS = ["helmCharts.name", "helmChartInflationGenerator.chartName", "generators"];

/** What follows `key=` in a generator's entry, or else the whole entry. */
export const withoutKey = (entry: string): string => entry.replace(/^[^=]*=/, "");

const isUrl = (entry: string): boolean => /^https?:\/\/\S+$/.test(entry);

/** Finds all that a kustomization reads. `additions` is what overrides will add to the first one, in its shape. */
export async function scanKustomization(dir: SourceDir, additions: unknown): Promise<KustomizationScan> {
  const first = await realpath(dir.path);
  const folders = new Set([first]);
  const remotes: string[] = [];
  const paths: string[] = [];
  const charts: string[] = [];
  const downloads: string[] = [];
  let mayHaveCharts = false;
  for (const folder of folders) {
    const file = await findKustomization(folder);
    if (file === undefined) continue;
    const documents = [...parseYaml(await readText(file), file), ...(folder === first ? [additions] : [])];
    const listTexts = (fields: readonly string[]) => collectGoTexts(documents, ...fields);
    const reach = (entry: string) => {
      const path = isAbsolute(entry) ? entry : `${folder}/${entry}`;
      paths.push(path);
      return confine(dir, path, `${file}: ${entry}`);
    };
    downloads.push(...listTexts(FILES).filter(isUrl), ...(await listChartDownloads(documents[0], folder)));
    for (const entry of listTexts(FILES)) await Promise.all([entry, withoutKey(entry)].map(reach));
    for (const entry of listTexts(BASES)) {
      const path = await reach(entry);
      const kind = await readPathType(path);
      if (kind === "folder") folders.add(await realpath(path));
      if (kind === undefined) remotes.push(entry);
    }
    charts.push(...documents.flatMap(getChartFolders).map((path) => resolve(folder, path)));
    if (dir.root !== undefined) {
      for (const path of documents.flatMap(getChartFolders)) await reach(path);
      for (const entry of listTexts(["generators"])) {
        const generators = await readChartGenerators(entry, await reach(entry), file);
        for (const path of generators.flatMap(getGeneratorPaths)) await reach(path);
        downloads.push(...findGoTexts(generators, ["repo"]));
      }
    }
    mayHaveCharts ||= remotes.length > 0 || listTexts(CHARTS).length > 0;
  }
  return { folders: [...folders], remotes, paths, charts, downloads, mayHaveCharts };
}

/** The chart generators in an entry of `generators`. A generator's config is in a file, or is the entry itself. */
async function readChartGenerators(entry: string, path: string, file: string): Promise<unknown[]> {
  const isFile = (await readPathType(path)) === "file";
  if (!isFile && !/[\n{]/.test(entry)) return [];
  const configs = (isFile ? parseYaml(await readText(path), path) : parseYaml(entry, file)).flatMap(flattenLists);
  return configs.filter((config) => findGoTexts(config, ["kind"]).includes("HelmChartInflationGenerator"));
}

/** The path of a folder's kustomization file, if it has one. */
export async function findKustomization(folder: string): Promise<string | undefined> {
  for (const name of KUSTOMIZATIONS) {
    const path = join(folder, name);
    // A broken link counts, so that the attempt to read it says what is wrong.
    if ((await lstat(path).catch(() => undefined)) && (await readPathType(path)) !== "folder") return path;
  }
  return undefined;
}
