/** The paths that Kustomize hands to Helm. Its own load restrictions do not cover them. */
import { join } from "node:path";
import { parseYaml } from "../../parse.ts";
import { itemsOf } from "../../saved.ts";
import { fieldsNamed, textsUnder } from "../go-fields.ts";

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

/** What the chart generators among these configs read, from the kustomization that lists them. */
export function generatorPaths(text: string, file: string): string[] {
  return parseYaml(text, file)
    .flatMap(itemsOf)
    .filter((config) => textsUnder(config, ["kind"]).includes("HelmChartInflationGenerator"))
    .flatMap((config) => [
      ...GENERATOR_FILES.flatMap((field) => textsUnder(config, [field])),
      ...foldersOf(config, textsUnder(config, ["chartHome"]), "name", "version"),
    ]);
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
