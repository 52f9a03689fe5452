/**
 * Follows a kustomization to its local bases and charts, and keeps one that was fetched inside its repository.
 * Kustomize's own load restrictions do not cover the paths that it hands to Helm.
 */

import { lstat, realpath } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { getIn, getText } from "../../../core/json.ts";
import { confine, readPathType, type SourceDir } from "../../fetch/source-dir.ts";
import { collectGoTexts, findGoFields, findGoTexts } from "../../parse/fields.ts";
import { KUSTOMIZATIONS } from "../../parse/files.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { flattenLists } from "../../parse/objects.ts";
import { readText } from "../../parse/text.ts";
import { isDecryptionDisabled } from "../../sops/file.ts";
import { isHttpUrl, isRemoteEntry } from "./remote-base.ts";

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
  /** The bases and resources that are on the network. */
  readonly remotes: readonly string[];
  /** Every path that a kustomization names. */
  readonly paths: readonly string[];
  /** Those of the paths that a generator is to take with their ciphertext. */
  readonly keptEncrypted: readonly string[];
  /** The folders that its charts may be read from. */
  readonly charts: readonly string[];
  /** The URLs of other files, such as patches. */
  readonly downloads: readonly string[];
  /** Where the charts come from that the repository lacks. */
  readonly chartRepos: readonly string[];
  /** Whether it may have charts. It is also true if there is a remote base, which might. */
  readonly mayHaveCharts: boolean;
  /** Whether another kustomization builds the config of a plugin. The files that such a config names are not known. */
  readonly buildsPlugins: boolean;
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

const PLUGINS = ["generators", "transformers", "validators"];
/** The fields in which the config of a built-in plugin names a file. */
const PLUGIN_FILES = [
  "path",
  "paths",
  "files",
  "envs",
  "env",
  "replacements.path",
  "targetFilePath",
  ...GENERATOR_FILES,
];

/** The fields in which a KSOPS generator names a file. */
const KSOPS_FILES = ["files", "secretFrom.files", "secretFrom.binaryFiles", "secretFrom.envs"];

export function isKsops(config: unknown): boolean {
  return getText(config, "kind") === "ksops" && getText(config, "apiVersion")?.startsWith("viaduct.ai/") === true;
}

/** The files that a plugin's config names, as far as its fields are known. */
function listPluginFiles(config: unknown): string[] {
  const fields = isKsops(config) ? KSOPS_FILES : getText(config, "apiVersion") === "builtin" ? PLUGIN_FILES : [];
  return collectGoTexts(config, ...fields).flatMap((entry) => [entry, withoutKey(entry)]);
}

/** The inputs of the generators whose object is annotated to stay encrypted. */
function listKeptEncrypted(kustomization: unknown): string[] {
  const generators = ["configMapGenerator", "secretGenerator"].flatMap((kind) =>
    findGoFields(kustomization, kind).flat(),
  );
  const kept = generators.filter((each) => isDecryptionDisabled({ metadata: getIn(each, "options") }));
  return collectGoTexts(kept, "files", "envs", "env").map(withoutKey);
}

const listUrls = (entries: readonly string[]): string[] =>
  entries.flatMap((entry) => [entry, withoutKey(entry)].find(isHttpUrl) ?? []);

type ReadFile = (path: string) => Promise<string>;

/** Finds all that a kustomization reads. `additions` is what overrides will add to the first one, in its shape. */
export async function scanKustomization(
  dir: SourceDir,
  additions: unknown,
  read: ReadFile = readText,
): Promise<KustomizationScan> {
  const first = await realpath(dir.path);
  const folders = new Set([first]);
  const remotes: string[] = [];
  const paths: string[] = [];
  const keptEncrypted: string[] = [];
  const charts: string[] = [];
  const downloads: string[] = [];
  const chartRepos: string[] = [];
  let mayHaveCharts = false;
  let buildsPlugins = false;
  for (const folder of folders) {
    const file = await findKustomization(folder);
    if (file === undefined) continue;
    const documents = [...parseYaml(await read(file), file), ...(folder === first ? [additions] : [])];
    const listTexts = (fields: readonly string[]) => collectGoTexts(documents, ...fields);
    const reach = async (entry: string) => {
      // Kustomize drops `a/..` from a path unseen. A program that it hands the path to follows `a` first.
      const path = resolve(folder, entry);
      paths.push(path);
      await confine(dir, isAbsolute(entry) ? entry : `${folder}/${entry}`, `${file}: ${entry}`);
      return confine(dir, path, `${file}: ${entry}`);
    };
    downloads.push(...listUrls(listTexts(FILES)));
    chartRepos.push(...(await listChartDownloads(documents[0], folder)));
    for (const entry of listTexts(FILES)) await Promise.all([entry, withoutKey(entry)].map(reach));
    for (const entry of listTexts(BASES)) {
      const path = await reach(entry);
      const kind = await readPathType(path);
      if (kind === "folder") folders.add(await realpath(path));
      if (isHttpUrl(entry) || (isRemoteEntry(entry) && kind !== "file")) remotes.push(entry);
      // A file that holds no manifest is tried as a base next.
      else if (isRemoteEntry(entry)) throw new FairleadError("input", `${file}: write ./${entry} for a file.`);
    }
    charts.push(...documents.flatMap(getChartFolders).map((path) => resolve(folder, path)));
    keptEncrypted.push(...listKeptEncrypted(documents[0]).map((path) => resolve(folder, path)));
    const configs: unknown[] = [];
    for (const entry of listTexts(PLUGINS)) {
      const path = await reach(entry);
      buildsPlugins ||= remotes.includes(entry) || (await readPathType(path)) === "folder";
      configs.push(...(await readPluginConfigs(entry, path, file, read)));
    }
    for (const path of configs.flatMap(listPluginFiles)) await reach(path);
    if (dir.root !== undefined) {
      const generators = configs.filter((each) => findGoTexts(each, ["kind"]).includes("HelmChartInflationGenerator"));
      for (const path of [...documents.flatMap(getChartFolders), ...generators.flatMap(getGeneratorPaths)])
        await reach(path);
      downloads.push(...listUrls(collectGoTexts(configs, ...PLUGIN_FILES)));
      chartRepos.push(...findGoTexts(generators, ["repo"]));
    }
    mayHaveCharts ||= remotes.length > 0 || listTexts(CHARTS).length > 0;
  }
  return {
    folders: [...folders],
    remotes,
    paths,
    keptEncrypted,
    charts,
    downloads,
    chartRepos,
    mayHaveCharts,
    buildsPlugins,
  };
}

/** The configs in an entry of `generators` or `transformers`. They are in a file, or are the entry itself. */
export async function readPluginConfigs(entry: string, path: string, file: string, read: ReadFile): Promise<unknown[]> {
  const isFile = (await readPathType(path)) === "file";
  if (!isFile && !/[\n{]/.test(entry)) return [];
  return (isFile ? parseYaml(await read(path), path) : parseYaml(entry, file)).flatMap(flattenLists);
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
