/** Gives a new revision the random values of an earlier one, where the chart's output is otherwise the same. */
import { endsByItself } from "../plan/hooks.ts";
import { FairleadError } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf, refOf } from "../resource/identity.ts";
import type { Manifest } from "../resource/object.ts";
import { type ChartRender, isFromCrds, renderOf } from "../resource/release.ts";
import { type DryRunResult, matchesIgnoringRandomValues, type RenderJob, renderAs } from "./dry-runs.ts";
import { findOwnLookups } from "./lookups.ts";
import { toChartRender } from "./next-revision.ts";
import { hasSaltedValues } from "./random.ts";

/** For each of a draw's objects, what the app's present revision has from a render that knew no release. */
function findLegacyManifests({ manifests }: RenderJob, draw: DryRunResult): Manifest[] {
  const identify = ({ object }: Manifest): string => keyOf({ ...refOf(object), namespace: undefined });
  const earlier = groupBy(
    manifests.filter((manifest) => !renderOf(manifest)),
    identify,
  );
  // The name of a Job or a test may be random itself, and no other object has a copy of what is in one.
  const counterpartOf = (manifest: Manifest): Manifest | undefined =>
    earlier.get(identify(manifest))?.shift() ?? (endsByItself(refOf(manifest.object)) ? manifest : undefined);
  return draw.manifests.flatMap((manifest) => (isFromCrds(manifest) ? undefined : counterpartOf(manifest)) ?? []);
}

/** The draw's manifests with the objects of `earlier`, if they differ only by chance. */
async function carryOver(
  job: RenderJob,
  draw: DryRunResult,
  earlier: readonly Manifest[],
): Promise<Manifest[] | undefined> {
  const crds = draw.manifests.filter(isFromCrds);
  const fresh = draw.manifests.slice(crds.length);
  if (earlier.length !== fresh.length || !(await matchesIgnoringRandomValues(job, draw, earlier))) return undefined;
  return [
    ...crds,
    ...fresh.map((manifest, index) => ({ ...manifest, object: earlier[index]?.object ?? manifest.object })),
  ];
}

/**
 * An install did not find the Secrets that it went on to make. A chart that keeps them with `lookup` often has another
 * checksum once it does, so it is compared as it comes out without them.
 */
async function carryOverInstall(
  job: RenderJob,
  draw: DryRunResult,
  earlier: readonly Manifest[],
): Promise<Manifest[] | undefined> {
  const own = findOwnLookups(draw.lookups, earlier, job.chart.release);
  if (own.length === 0) return undefined;
  const blind = { ...job, reader: job.reader.without(own) };
  try {
    return await carryOver(blind, await renderAs(blind, draw.target, draw.baseValues), earlier);
  } catch (error) {
    // A chart may refuse an upgrade that finds no password.
    if (error instanceof FairleadError && error.code === "input") return undefined;
    throw error;
  }
}

/** The draw as a new revision, which has the random values of `deployed` if it is otherwise the same. */
export async function keepRandomValues(
  job: RenderJob,
  draw: DryRunResult,
  deployed: readonly Manifest[],
): Promise<ChartRender> {
  const next = toChartRender(job, draw);
  const earlier = deployed.filter((manifest) => !isFromCrds(manifest));
  const output = (await carryOver(job, draw, earlier)) ?? (await carryOverInstall(job, draw, earlier));
  return output ? { ...next, output, printed: next.printed && { ...next.printed, manifest: undefined } } : next;
}

/** As `keepRandomValues`, for a revision that recorded no render, and so cannot show that its values were the same. */
export async function keepLegacyValues(job: RenderJob, draw: DryRunResult): Promise<ChartRender> {
  const render = await keepRandomValues(job, draw, findLegacyManifests(job, draw));
  const isKept = ({ object }: Manifest, index: number): boolean =>
    object !== draw.manifests[index]?.object && hasSaltedValues([object]);
  const names = render.output.filter(isKept).map(({ object }) => formatRef(refOf(object)));
  if (names.length > 0) {
    job.warn(
      `The hashes and certificates in ${names.join(", ")} stay as they are. If you have just changed what they are made from, pass --rerender.`,
    );
  }
  return render;
}
