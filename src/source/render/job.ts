/** What every renderer is given, including Argo CD's build environment, which options may refer to and manifests never do. */

import type { Manifest } from "../../core/object.ts";
import { type ClusterApis, withRender } from "../../core/release.ts";
import type { SourceDir } from "../fetch/source-dir.ts";
import type { RenderContext, Rendered, Source, SourceType } from "../source.ts";
import { withoutCredentials } from "../url.ts";
import type { InputSurvey, Workspace } from "../workspace/workspace.ts";
import type { LoadedChart, ReleaseRenderer } from "./helm/chart.ts";

export type ExpandVariables = (text: string) => string;

export function getBuildEnv(source: Source, context: RenderContext, revision = ""): Record<string, string> {
  return {
    ARGOCD_APP_NAME: context.instanceName ?? context.name,
    ARGOCD_APP_NAMESPACE: context.namespace,
    ARGOCD_APP_PROJECT_NAME: context.project ?? "",
    ARGOCD_APP_REVISION: revision,
    ARGOCD_APP_REVISION_SHORT: revision.slice(0, 7),
    ARGOCD_APP_REVISION_SHORT_8: revision.slice(0, 8),
    ARGOCD_APP_SOURCE_PATH: source.path ?? "",
    ARGOCD_APP_SOURCE_REPO_URL: withoutCredentials(source.repoURL ?? ""),
    ARGOCD_APP_SOURCE_TARGET_REVISION: source.targetRevision ?? "",
  };
}

/** Fills in `$NAME` and `${NAME}`. Argo CD also empties every other $word, which only ever damages a password or a script. */
export function expandVariables(text: string, variables: Readonly<Record<string, string>>): string {
  return text.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (match, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    return Object.hasOwn(variables, name) || /^ARGOCD_APP_./.test(name) ? (variables[name] ?? "") : match;
  });
}

export function createVariableExpander(source: Source, context: RenderContext, revision = ""): ExpandVariables {
  const variables = getBuildEnv(source, context, revision);
  return (text) => expandVariables(text, variables);
}

/** What every type of source is rendered with. */
export interface RenderJob {
  readonly dir: SourceDir;
  readonly expand: ExpandVariables;
  readonly workspace: Workspace;
  /** Counts the charts among all of the app's sources, since the app's patches may be meant for any of them. */
  countCharts(): Promise<number>;
}

/** One type of source. The table in render.ts lists them all. */
export interface Renderer {
  readonly type: SourceType;
  /** The field of a source that holds its options. */
  readonly block: Lowercase<SourceType>;
  /** What `detect` looks for, as an error names it. */
  readonly needs: string;
  /** Whether it applies the context's patches. With any other type, they draw a warning. */
  readonly appliesPatches?: boolean;
  /** Whether the files at this path can be rendered as this type. */
  detect(path: string, isFolder: boolean): Promise<boolean>;
  render(source: Source, job: RenderJob): Promise<Rendered>;
  /** Records the files that can change what `render` gives. It runs no program, and fetches nothing. */
  recordInputs(source: Source, job: RenderJob, survey: InputSurvey): Promise<void>;
}

/** What the source's options say of the cluster, and what the cluster says where they do not. */
export function mergeCapabilities(
  given: Partial<ClusterApis>,
  expand: ExpandVariables,
  cluster?: ClusterApis,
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
  { context, warn }: Workspace,
): Promise<Manifest[]> {
  const { name, namespace, signal, rerender, reuseValues, resetValues } = context;
  const render = await renderer(chart, { app: { name, namespace }, signal, rerender, reuseValues, resetValues, warn });
  return render.output.map((manifest) => withRender(manifest, render));
}
