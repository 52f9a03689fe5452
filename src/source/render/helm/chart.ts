/** The contract between a source, which can run Helm, and a destination, which knows the release. Both parse Helm's output. */
import type { ApiKind } from "../../../core/identity.ts";
import type { Fields } from "../../../core/json.ts";
import type { KubeObject, Manifest } from "../../../core/object.ts";
import type { SecretValue } from "../../../core/redact.ts";
import type { ChartRender, ClusterApis, HelmRelease, LookupQuery, ReleaseRef } from "../../../core/release.ts";
import { splitDocuments } from "../../parse/document.ts";
import { OutputParseContext } from "../../parse/manifests.ts";

/** The cluster and the release, as one run of Helm is to see them. */
export interface ChartView {
  readonly apis: ClusterApis;
  /** The kinds that `lookup` can ask for. */
  readonly kinds: readonly ApiKind[];
  /** The revision that is upgraded from. Without it the render is an install. */
  readonly previousVersion?: number;
  /** Values that go under those that were given. */
  readonly baseValues?: Fields;
  /** Gives the objects that match. A rejection fails the render. */
  lookUp(query: LookupQuery): Promise<readonly KubeObject[]>;
}

/** What one run of Helm gave. */
export interface ChartOutput {
  readonly release: HelmRelease;
  /** The CRDs, the release's objects and its hooks, in that order. */
  readonly manifests: readonly Manifest[];
  /** The APIs that the chart's `crds` folders define. */
  readonly ownApiVersions: readonly string[];
  /** A digest of the subcharts, as in `ChartInputs`. */
  readonly subcharts: string;
  /** Whether the chart has all its dependencies. Those that are fetched may change while its files do not. */
  readonly isSelfContained: boolean;
}

/** A chart with its values, ready to be rendered any number of times. */
export interface LoadedChart {
  readonly release: ReleaseRef;
  readonly hasValues: boolean;
  /** Those of its values that were decrypted or read from a Secret. */
  readonly sensitiveValues: readonly SecretValue[];
  /** The digests of what goes into a render, as in `ChartInputs`. */
  readonly digests: { readonly files: string; readonly values?: string; readonly patches: string };
  readonly apis: ClusterApis;
  render(view: ChartView): Promise<ChartOutput>;
}

/** How a render treats what its release has already. */
export interface ReleaseOptions {
  /** Draw a chart's random values anew, although its input is the same. */
  readonly rerender?: boolean;
  /** Start from the values of the release's deployed revision. */
  readonly reuseValues?: boolean;
  /** Take only the values that are given, even if there are none and the release has some. */
  readonly resetValues?: boolean;
}

export interface ReleaseRequest extends ReleaseOptions {
  /** The app whose record has the earlier renders. */
  readonly app: { readonly name: string; readonly namespace: string };
  readonly signal?: AbortSignal;
  warn(message: string): void;
}

/** Gives the render that a chart is to be deployed with: the last one if that still stands, or else a new one. */
export type ReleaseRenderer = (chart: LoadedChart, request: ReleaseRequest) => Promise<ChartRender>;

/** How the places in a chart are named in messages. */
export interface ChartNaming {
  readonly chart: string;
  fileOf(template: string): string;
}

/** The objects in Helm's YAML, each with the template that it came from. */
export function parseHelmOutput(
  output: string,
  { chart, fileOf }: ChartNaming,
  isWanted: (template: string) => boolean = () => true,
): Manifest[] {
  const parsing = new OutputParseContext();
  let template: string | undefined;
  const manifests = Array.from(splitDocuments(output, chart)).flatMap(({ text }) => {
    // Of a file of CRDs, only the first document is marked.
    template = /^\s*# Source: (.+)/.exec(text)?.[1] ?? template;
    if (!isWanted(template ?? "")) return [];
    return parsing.parseOutput(text, template ? fileOf(template) : chart).map((each) => ({ ...each, template }));
  });
  return parsing.finish(manifests);
}

/** A release's objects, and then its hooks. */
export function parseRelease({ manifest = "", hooks }: HelmRelease, naming: ChartNaming): Manifest[] {
  const documents = (hooks ?? []).map((hook) => `\n---\n# Source: ${hook.path}\n${hook.manifest}\n`);
  return parseHelmOutput([manifest, ...documents].join(""), naming);
}
