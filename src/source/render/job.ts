import type { ClusterApis } from "../../resource/release.ts";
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
