/** Runs Helm for a release, as often as it takes to tell a real change from a new random draw. */
import { setTimeout } from "node:timers/promises";
import type { ApiCatalog } from "../core/identity.ts";
import type { Fields } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { isFromCrds, type RecordedLookup, type RevisionTarget } from "../core/release.ts";
import { SECOND } from "../core/units.ts";
import type { StoredRecord } from "../record/store.ts";
import type { ChartOutput, ChartView, LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import type { LookupReader } from "./lookups.ts";
import { differsIgnoringRandomValues } from "./random.ts";
import type { ReleaseDestination, ReleaseState } from "./state.ts";

/** An app's record, with the manifests of its present revision. */
export interface RecordedRevision {
  readonly stored?: StoredRecord;
  readonly manifests: readonly Manifest[];
  /** Those of the last revision that succeeded, where the present one has not. */
  readonly lastSucceeded: readonly Manifest[];
}

/** A chart, and all that is known of where it is going. */
export interface ReleaseJob extends ReleaseRequest, RecordedRevision {
  readonly chart: LoadedChart;
  readonly destination: ReleaseDestination;
  readonly state: ReleaseState;
  readonly catalog: ApiCatalog;
  readonly reader: LookupReader;
}

/** One run of Helm, with what it was asked and what it looked up. */
export interface ChartDryRun extends ChartOutput {
  readonly target: RevisionTarget;
  readonly baseValues?: Fields;
  readonly lookups: readonly RecordedLookup[];
}

export async function renderAs(
  { chart, catalog, reader }: ReleaseJob,
  target: RevisionTarget,
  baseValues?: Fields,
): Promise<ChartDryRun> {
  const lookups = new Set<RecordedLookup>();
  const lookUp: ChartView["lookUp"] = async (query) => {
    const { objects, recorded } = await reader.read(query);
    lookups.add(recorded);
    return objects;
  };
  const previousVersion = target.action === "install" ? undefined : target.version - 1;
  const output = await chart.render({ apis: chart.apis, kinds: catalog.kinds, previousVersion, baseValues, lookUp });
  return { ...output, target, baseValues, lookups: [...lookups] };
}

const getTemplatedObjects = (manifests: readonly Manifest[]): KubeObject[] =>
  manifests.flatMap((manifest) => (isFromCrds(manifest) ? [] : manifest.object));

/** Whether the chart, of which `first` is a draw, gives `reference` apart from what it draws at random or from the clock. */
export async function matchesIgnoringRandomValues(
  job: ReleaseJob,
  first: ChartDryRun,
  reference: readonly Manifest[],
): Promise<boolean> {
  const draws = [first];
  const matches = (): boolean =>
    !differsIgnoringRandomValues(
      getTemplatedObjects(reference),
      draws.map(({ manifests }) => getTemplatedObjects(manifests)),
    );
  if (matches()) return true;
  draws.push(await renderAs(job, first.target, first.baseValues));
  if (matches()) return true;
  // A chart that prints the time needs another second to show that.
  await setTimeout(SECOND - (Date.now() % SECOND), undefined, { signal: job.signal });
  draws.push(await renderAs(job, first.target, first.baseValues));
  return matches();
}
