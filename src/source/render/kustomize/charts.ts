/** The paths that Kustomize hands to Helm. Its own load restrictions do not cover them. */
import { join, resolve } from "node:path";
import { parseYaml } from "../../parse.ts";
import { itemsOf } from "../../saved.ts";
import { fieldsNamed, textsUnder } from "../go-fields.ts";
import { kindOf } from "../place.ts";

const DEFAULT_HOME = "charts";
const GENERATOR_FILES = ["chartHome", "configHome", "valuesFile", "additionalValuesFiles"];

/** The folders that a kustomization's charts may be read from. */
export function chartFolders(kustomization: unknown): string[] {
  const texts = (field: string) => textsUnder(kustomization, field.split("."));
  // Kustomize merges the old form into the new, so either's home may serve either's chart.
  const homes = ["helmGlobals.chartHome", "helmChartInflationGenerator.chartHome"].flatMap(texts);
  const charts = (field: string) => fieldsNamed(kustomization, field).flat();
  return [
    ...charts("helmCharts").flatMap((chart) => foldersOf(chart, homes, "name", "version")),
    ...charts("helmChartInflationGenerator").flatMap((chart) => foldersOf(chart, homes, "chartName", "chartVersion")),
  ];
}

/** The repositories of a kustomization's charts that are not in its folder already. */
export async function chartDownloads(kustomization: unknown, folder: string): Promise<string[]> {
  const [home = DEFAULT_HOME] = textsUnder(kustomization, ["helmGlobals", "chartHome"]);
  const urls = textsUnder(kustomization, ["helmChartInflationGenerator", "chartRepoUrl"]);
  for (const chart of fieldsNamed(kustomization, "helmCharts").flat()) {
    const [name = "", version] = ["name", "version"].map((field) => fieldsNamed(chart, field).map(String)[0]);
    const kept = resolve(folder, home, version ? `${name}-${version}` : "", name);
    if (!(await kindOf(kept))) urls.push(...textsUnder(chart, ["repo"]));
  }
  return urls;
}

export function chartGeneratorsIn(text: string, file: string): unknown[] {
  return parseYaml(text, file)
    .flatMap(itemsOf)
    .filter((config) => textsUnder(config, ["kind"]).includes("HelmChartInflationGenerator"));
}

/** What a chart generator reads, from the kustomization that lists it. */
export function generatorPaths(config: unknown): string[] {
  return [
    ...GENERATOR_FILES.flatMap((field) => textsUnder(config, [field])),
    ...foldersOf(config, textsUnder(config, ["chartHome"]), "name", "version"),
  ];
}

function foldersOf(chart: unknown, homes: readonly string[], nameField: string, versionField: string): string[] {
  // A number is taken as text.
  const versions = fieldsNamed(chart, versionField).map(String);
  // A chart with a repository and a version is kept one level down, in name-version.
  const ways = textsUnder(chart, [nameField]).flatMap((name) => [
    name,
    ...versions.map((version) => `${name}-${version}/${name}`),
  ]);
  // The default always counts, since an empty or overridden home falls back on it.
  return [DEFAULT_HOME, ...homes.filter(Boolean)].flatMap((home) => ways.map((way) => join(home, way)));
}
