import type { Manifest } from "../../resource/object.ts";
import { type ClusterApis, withRender } from "../../resource/release.ts";
import type { LoadedChart, ReleaseRenderer } from "./helm/chart.ts";
import type { Place } from "./place.ts";
import type { Expand } from "./variables.ts";
import type { Workspace } from "./workspace.ts";

/** What every type of source is rendered with. */
export interface Job {
  readonly repoURL: string | undefined;
  readonly place: Place;
  readonly expand: Expand;
  readonly workspace: Workspace;
}

/** What the source's options say of the cluster, and what the cluster says where they do not. */
export function capabilitiesFor(
  given: Partial<ClusterApis>,
  cluster: ClusterApis | undefined,
  expand: Expand,
): ClusterApis {
  const versions = given.apiVersions?.length ? given.apiVersions.map(expand) : undefined;
  // To a chart's `kubeVersion: >=1.30`, a vendor's v1.34.1-eks-1234 would be a pre-release, and so not match.
  const plain = cluster?.kubeVersion.replace(/[-+].*/, "");
  return { kubeVersion: expand(given.kubeVersion || plain || ""), apiVersions: versions ?? cluster?.apiVersions ?? [] };
}

/** The manifests of the render that the destination chooses for a chart. Each carries that render to the sync. */
export async function renderForRelease(
  renderer: ReleaseRenderer,
  chart: LoadedChart,
  { workspace }: Job,
): Promise<Manifest[]> {
  const { name, namespace, signal, rerender, reuseValues, resetValues } = workspace.context;
  const render = await renderer(chart, {
    app: { name, namespace },
    signal,
    rerender,
    reuseValues,
    resetValues,
    warn: workspace.warn,
  });
  return render.output.map((manifest) => withRender(manifest, render));
}
