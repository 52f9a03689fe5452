/** Has a kustomization with charts rendered as a chart is, so that their random values are kept in the same way. */
import { hash } from "node:crypto";
import { readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { digestOf } from "../../../resource/json.ts";
import type { Manifest } from "../../../resource/object.ts";
import type { ClusterApis } from "../../../resource/release.ts";
import { kustomizationIn } from "../detect.ts";
import type { LoadedChart } from "../helm/chart.ts";
import { readChartFiles } from "../helm/files.ts";
import type { Job } from "../job.ts";
import { kindOf, nameOf } from "../place.ts";
import type { KustomizeOptions } from "../source.ts";
import type { Survey } from "./survey.ts";

/**
 * A digest of the kustomizations, and of the files and charts that they name. A value there may show in the output only
 * as a salted hash.
 */
async function digestFiles({ folders, paths }: Survey): Promise<string> {
  const own = (await Promise.all(folders.map(kustomizationIn))).filter((file) => file !== undefined);
  const read = async (path: string): Promise<unknown> => {
    const kind = await kindOf(path);
    if (kind === "file") return hash("sha256", await readFile(path));
    return kind && !folders.includes(await realpath(path)) ? readChartFiles(path) : undefined;
  };
  return digestOf(await Promise.all([...own, ...paths, ...folders.map((folder) => join(folder, "charts"))].map(read)));
}

export async function loadKustomization(
  { place, workspace }: Job,
  {
    options,
    survey,
    apis,
  }: { readonly options: KustomizeOptions; readonly survey: Survey; readonly apis: ClusterApis },
  build: (apis: ClusterApis) => Promise<Manifest[]>,
): Promise<LoadedChart> {
  // A local folder is the same one wherever it is checked out.
  const name = place.root === undefined ? "kustomization" : `kustomization ${nameOf(place, place.path)}`;
  const release = { name, namespace: workspace.context.namespace, isKustomization: true };
  return {
    ...{ release, apis, hasValues: false },
    digests: { files: digestOf([options, await digestFiles(survey)]), patches: "" },
    render: async (view) => ({
      ...{ release: { ...release, version: 0 }, manifests: await build(view.apis) },
      ...{ ownApiVersions: [], subcharts: "", isSelfContained: true },
    }),
  };
}
