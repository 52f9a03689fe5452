/** Finds the files that a chart's output depends on, without running Helm. */
import { join, resolve } from "node:path";
import { toJson } from "../../../core/json.ts";
import { listLocalDependencies } from "../../fetch/dependencies.ts";
import { isPackagedChart } from "../../fetch/fetch.ts";
import { confine } from "../../fetch/source-dir.ts";
import type { Source } from "../../source.ts";
import type { InputSurvey } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";
import { parseValueFileEntry } from "./helm-secrets.ts";
import { createValueFileFinder, listValueFiles } from "./value-files.ts";

/** What Helm takes from a chart's folder by itself. Any other file reaches the output only through `.Files`. */
const CHART_ENTRIES = [
  ...["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", ".helmignore"],
  ...["values.yaml", "values.schema.json", "templates", "crds", "charts"],
];
const FILES = ".Files";

export async function recordChartInputs({ helm = {} }: Source, job: RenderJob, survey: InputSurvey): Promise<void> {
  const { dir } = job;
  const find = createValueFileFinder(job);
  await listValueFiles({ ...helm, ignoreMissingValueFiles: true }, job, find);
  for (const { path } of helm.fileParameters ?? []) await find(parseValueFileEntry(path).location);
  if (isPackagedChart(dir.path)) return survey.recordRead(dir.path);

  for (const name of CHART_ENTRIES) survey.recordRead(join(dir.path, name));
  const charts = new Set([dir.path]);
  for (const chart of charts) {
    for (const path of await listLocalDependencies(chart)) {
      const folder = await confine(dir, resolve(chart, path), `The dependency ${path}`);
      survey.recordRead(folder);
      charts.add(folder);
    }
  }
  // Many repositories keep each environment's values in the chart's folder, and those must not reach every app.
  if (toJson(helm).includes(FILES) || (await survey.mentions(FILES))) survey.recordRead(dir.path);
}
