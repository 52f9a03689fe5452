/** Has a kustomization with charts rendered as a chart is, so that their random values are kept in the same way. */
import { digestOf } from "../../../resource/json.ts";
import type { Manifest } from "../../../resource/object.ts";
import type { ClusterApis } from "../../../resource/release.ts";
import { readText } from "../../text.ts";
import { kustomizationIn } from "../detect.ts";
import type { LoadedChart } from "../helm/chart.ts";
import type { Job } from "../job.ts";
import { kindOf, nameOf } from "../place.ts";
import type { KustomizeOptions } from "../source.ts";
import type { Survey } from "./survey.ts";

/** Of the kustomizations and the files that they name, where a value may be that shows in the output only as a salted hash. */
async function digestFiles({ folders, paths }: Survey): Promise<string> {
  const files = [...(await Promise.all(folders.map(kustomizationIn))), ...paths];
  const read = async (file: string | undefined): Promise<string | undefined> =>
    file && (await kindOf(file)) === "file" ? readText(file).catch(() => undefined) : undefined;
  return digestOf(await Promise.all(files.map(read)));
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
