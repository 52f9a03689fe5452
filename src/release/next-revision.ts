/** Renders a chart as its release's next revision. */

import { randomBytes } from "node:crypto";
import { endsByItself } from "../plan/hooks.ts";
import { FairleadError } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf, refOf } from "../resource/identity.ts";
import { at, type Fields } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import {
  type ChartRender,
  type HelmRelease,
  isFromCrds,
  type RenderTarget,
  renderOf,
  type StoredRender,
} from "../resource/release.ts";
import { digestRelease, summarizeRelease } from "./document.ts";
import { type DryRunResult, matchesIgnoringRandomValues, type RenderJob, renderAs } from "./dry-runs.ts";
import { detectInstalled } from "./live-objects.ts";
import { findOwnLookups } from "./lookups.ts";
import { hasSaltedValues } from "./random.ts";
import type { OwnRender } from "./reuse.ts";
import { findDeployed, isDeleted } from "./state.ts";

export function targetInstall({ state }: RenderJob): RenderTarget {
  return { action: "install", version: state.version + 1 };
}

/** What is live counts as a first revision, even where neither the record nor Helm has one. */
export function targetUpgrade({ state, stored }: RenderJob): RenderTarget {
  const withoutRenders = stored && !stored.state.renders && !isDeleted(stored) ? stored.state.revision : 0;
  return { action: "upgrade", version: Math.max(state.version || withoutRenders, 1) + 1 };
}

/** Whether one of these renders has got past its install. */
export function wasDeployed({ state }: RenderJob, recorded: readonly StoredRender[]): boolean {
  return recorded.some(
    ({ id, action }) => action !== "install" || state.recorded.some((each) => each.id === id && each.isDeployed),
  );
}

const chartNameOf = ({ chart }: Pick<HelmRelease, "chart">): unknown => at(chart, "metadata", "name");

/** It is an install only if nothing shows that the chart has been deployed before. */
export async function renderNextRevision(
  job: RenderJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<DryRunResult> {
  const { state, destination, chart } = job;
  const renderUpgrade = (): Promise<DryRunResult> => renderAs(job, targetUpgrade(job), baseValues);
  if (findDeployed(state.revisions)) return renderUpgrade();
  // A chart that joins others under their release's name is installed, and its name shows only in a render.
  const upgrade = wasDeployed(job, recorded) ? await renderUpgrade() : undefined;
  if (upgrade && recorded.some(({ summary }) => chartNameOf(summary) === chartNameOf(upgrade.release))) return upgrade;
  const install = await renderAs(job, targetInstall(job), baseValues);
  return (await detectInstalled(destination, install.manifests, chart.release, job))
    ? (upgrade ?? renderUpgrade())
    : install;
}

export function toChartRender({ chart, state }: RenderJob, draw: DryRunResult): ChartRender & OwnRender {
  const { release, manifests, target, lookups, subcharts, ownApiVersions } = draw;
  const { files, values, patches } = chart.digests;
  return {
    ...{ id: randomBytes(8).toString("hex"), release: chart.release, ...target, output: manifests },
    printed: state.usesHelmStorage ? release : undefined,
    digest: digestRelease(release),
    summary: summarizeRelease(release),
    inputs: {
      ...{ target, values, patches, subcharts, lookups, ownApiVersions, apis: chart.apis },
      files: draw.isSelfContained ? files : undefined,
      reusedValues: draw.baseValues && true,
    },
  };
}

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
