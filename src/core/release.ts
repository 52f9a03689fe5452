/** What ties manifests to the chart and the Helm release that they come from. */

import { withAnnotations } from "./app.ts";
import { type ApiKind, getKindKey } from "./identity.ts";
import { type Fields, withField } from "./json.ts";
import { CRD } from "./kinds.ts";
import type { KubeObject, Manifest } from "./object.ts";
import type { SecretValue } from "./redact.ts";

/** A Helm release's identity. */
export interface ReleaseRef {
  readonly name: string;
  readonly namespace: string;
  /** Whether it stands for the charts of a kustomization, which are no release to Helm. */
  readonly isKustomization?: boolean;
}

/** What a revision does to its release. It decides which of Helm's hooks run. */
export type ReleaseAction = "install" | "upgrade" | "rollback";

/** The revision that a chart is rendered as. */
export interface RevisionTarget {
  readonly action: ReleaseAction;
  readonly version: number;
}

/** What a chart may ask about a cluster, apart from its objects. */
export interface ClusterApis {
  /** The server's version, such as `v1.34.3`. */
  readonly kubeVersion: string;
  /** Such as `apps/v1` and `apps/v1/Deployment`. */
  readonly apiVersions: readonly string[];
}

/** A call of a chart's `lookup`. With no name it asks for a list. */
export interface LookupQuery {
  readonly api: Pick<ApiKind, "group" | "version" | "kind" | "plural" | "namespaced">;
  readonly namespace?: string;
  readonly name?: string;
}

/** A lookup with a digest of its answer. The answer itself is not kept, as it may be another namespace's Secret. */
export interface RecordedLookup extends LookupQuery {
  readonly digest: string;
  /** A digest of a Secret's data alone. */
  readonly dataDigest?: string;
  /** Why the answer was withheld, as a clause. */
  readonly forbidden?: string;
}

/** One revision of a release, in the JSON that Helm prints and stores. Other fields are passed on as they are. */
export interface HelmRelease {
  readonly name: string;
  readonly namespace: string;
  readonly version: number;
  readonly info?: Fields & { readonly notes?: string };
  readonly chart?: Fields;
  /** The user's values. */
  readonly config?: Fields | null;
  readonly manifest?: string;
  readonly apply_method?: string;
  readonly hooks?: readonly (Fields & { readonly path: string; readonly manifest: string })[] | null;
}

/** What a render depended on. While all of it holds, the render stands and nothing random is drawn again. */
export interface ChartInputs {
  /** The revision that it was rendered as. A rollback gives an old render a new revision, and this stays. */
  readonly target: RevisionTarget;
  /** A digest of the chart's files. Absent if they lack a dependency. */
  readonly files?: string;
  /** A digest of the values as they were written. Absent if some come from a URL. */
  readonly values?: string;
  /** A digest of what Helm's release leaves out: the subcharts, and the options. */
  readonly subcharts: string;
  readonly patches: string;
  readonly apis: ClusterApis;
  /** What the chart's own CRDs add to the APIs, whether they are installed yet or not. */
  readonly ownApiVersions: readonly string[];
  readonly lookups: readonly RecordedLookup[];
  /** Some values came from the release, and were not given. */
  readonly reusedValues?: boolean;
}

/** One render of a chart, as the record keeps it with each revision. */
export interface StoredRender {
  readonly id: string;
  readonly release: ReleaseRef;
  /** The release's revision. */
  readonly version: number;
  readonly action: ReleaseAction;
  /** A digest of the top chart and the values, as Helm read them. */
  readonly digest: string;
  /** What the render depended on. Absent for a revision that Helm deployed. */
  readonly inputs?: ChartInputs;
  /** As much of the release as Helm needs in order to go on from it. */
  readonly summary: Pick<HelmRelease, "chart" | "config"> & {
    readonly notes?: string;
    /** Those of the values that were decrypted or read from a Secret. Absent if there are none. */
    readonly sensitiveValues?: readonly SecretValue[];
  };
  /** What the chart gave, before any patch. */
  readonly output: readonly Manifest[];
}

/** A render on its way to a sync. */
export interface ChartRender extends StoredRender {
  /** All that Helm printed, where `output` is what it printed just now. */
  readonly printed?: HelmRelease;
  /** Gives these manifests with the chart's rendered afresh, or undefined if they have been altered since. */
  readonly renderAgain?: (manifests: readonly Manifest[]) => Promise<Manifest[] | undefined>;
}

/** The key of a manifest's render. As a symbol it stays in a copy of the manifest, and out of the manifest's JSON. */
const RENDER = Symbol.for("fairlead.render");

type RenderedManifest = Manifest & { readonly [RENDER]?: ChartRender };

export function getRender(manifest: RenderedManifest): ChartRender | undefined {
  return manifest[RENDER];
}

export function withRender<T extends Manifest>(manifest: T, render: ChartRender | undefined): T {
  return render ? { ...manifest, [RENDER]: render } : manifest;
}

export function collectRenders(manifests: readonly Manifest[]): ChartRender[] {
  return [...new Set(manifests.flatMap((manifest) => getRender(manifest) ?? []))];
}

export function formatRelease({ namespace, name }: ReleaseRef): string {
  return `${namespace}/${name}`;
}

/** Whether a path that starts with a chart's name is in the `crds` folder of that chart or of a subchart. */
export function isCrdsPath(path: string): boolean {
  return /^[^/]+\/(?:charts\/[^/]+\/)*crds\//.test(path);
}

export function isFromCrds({ template = "" }: Manifest): boolean {
  return isCrdsPath(template);
}

/** Whether it is a CRD from a `crds` folder. Several releases may bring the same one. */
export function isSharedCrd(manifest: Manifest): boolean {
  return isFromCrds(manifest) && getKindKey(manifest.object) === CRD;
}

/** Whether Helm counts it among a release's objects, as it does neither hooks nor the contents of `crds`. */
export function isReleaseObject(manifest: Manifest): boolean {
  return !isFromCrds(manifest) && manifest.object.metadata.annotations?.["helm.sh/hook"] === undefined;
}

const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";

/** The object with the label and the annotations by which Helm knows that it is a release's. */
export function markForRelease(object: KubeObject, { name, namespace }: ReleaseRef): KubeObject {
  const labelled = withField(object, ["metadata", "labels", "app.kubernetes.io/managed-by"], "Helm");
  return withAnnotations(labelled, { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace });
}

/** The release that a live object is marked for, as `formatRelease` names it. */
export function getReleaseMark({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace = "" } = annotations;
  return name && formatRelease({ name, namespace });
}
