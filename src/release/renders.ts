/** Runs Helm for a release, as often as it takes to tell a real change from a new random draw. */
import { setTimeout } from "node:timers/promises";
import type { Catalog } from "../resource/api-kind.ts";
import { SECOND } from "../resource/duration.ts";
import type { Fields } from "../resource/json.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { type ClusterApis, isFromCrds, type RecordedLookup, type ReleaseAction } from "../resource/release.ts";
import type { ChartOutput, ChartView, LoadedChart } from "../source/render/helm/chart.ts";
import type { LookupReader } from "./lookups.ts";
import { differsBeyondChance } from "./random.ts";

/** The revision that a chart is rendered as. */
export interface RenderTarget {
  readonly action: ReleaseAction;
  readonly version: number;
  readonly baseValues?: Fields;
}

export interface ObservedOutput extends ChartOutput {
  readonly lookups: readonly RecordedLookup[];
}

/** A chart, and the cluster as its renders see it. */
export interface RenderSetting {
  readonly chart: LoadedChart;
  readonly catalog: Catalog;
  readonly reader: LookupReader;
  readonly signal?: AbortSignal;
}

export async function renderAs(
  { chart, catalog, reader }: RenderSetting,
  { action, version, baseValues }: RenderTarget,
  apis: ClusterApis = chart.apis,
): Promise<ObservedOutput> {
  const lookups = new Set<RecordedLookup>();
  const lookUp: ChartView["lookUp"] = async (query) => {
    const { objects, recorded } = await reader.read(query);
    lookups.add(recorded);
    return objects;
  };
  const previousVersion = action === "install" ? undefined : version - 1;
  const output = await chart.render({ apis, kinds: catalog.kinds, previousVersion, baseValues, lookUp });
  return { ...output, lookups: [...lookups] };
}

const templatedIn = (manifests: readonly Manifest[]): KubeObject[] =>
  manifests.flatMap((manifest) => (isFromCrds(manifest) ? [] : manifest.object));

/** Whether the chart, of which `first` is a render, gives `reference` apart from what it draws at random or from the clock. */
export async function rendersAlike(
  setting: RenderSetting,
  target: RenderTarget,
  first: ChartOutput,
  reference: readonly Manifest[],
): Promise<boolean> {
  const draws = [templatedIn(first.manifests)];
  const matches = (): boolean => !differsBeyondChance(templatedIn(reference), draws);
  const draw = async (): Promise<number> => draws.push(templatedIn((await renderAs(setting, target)).manifests));
  if (matches()) return true;
  await draw();
  if (matches()) return true;
  // A chart that prints the time needs another second to show that.
  await setTimeout(SECOND - (Date.now() % SECOND), undefined, { signal: setting.signal });
  await draw();
  return matches();
}
