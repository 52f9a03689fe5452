/** Renders a chart as its release's next revision. */

import { randomBytes } from "node:crypto";
import { endsByItself } from "../plan/hooks.ts";
import { groupBy } from "../resource/group.ts";
import { keyOf, refOf } from "../resource/identity.ts";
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
import { type ChartDraw, type RenderJob, renderAs, rendersAlike } from "./draws.ts";
import { checkInstalled } from "./liveness.ts";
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
export async function drawNext(
  job: RenderJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<ChartDraw> {
  const { state, destination, chart } = job;
  const drawUpgrade = (): Promise<ChartDraw> => renderAs(job, targetUpgrade(job), baseValues);
  if (findDeployed(state.revisions)) return drawUpgrade();
  // A chart that joins others under their release's name is installed, and its name shows only in a render.
  const upgrade = wasDeployed(job, recorded) ? await drawUpgrade() : undefined;
  if (upgrade && recorded.some(({ summary }) => chartNameOf(summary) === chartNameOf(upgrade.release))) return upgrade;
  const install = await renderAs(job, targetInstall(job), baseValues);
  return (await checkInstalled(destination, install.manifests, chart.release, job))
    ? (upgrade ?? drawUpgrade())
    : install;
}

export function recordDraw({ chart, state }: RenderJob, draw: ChartDraw): ChartRender & OwnRender {
  const { release, manifests, target, lookups, subcharts, ownApiVersions } = draw;
  const { files, values, patches } = chart.digests;
  return {
    ...{ id: randomBytes(8).toString("hex"), release: chart.release, ...target, output: manifests },
    printed: state.isInHelm ? release : undefined,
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
export function findUnrendered({ manifests }: RenderJob, draw: ChartDraw): Manifest[] {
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

/** The draw as a new revision, which has the random values of `earlier` if it is otherwise the same. */
export async function keepRandomValues(
  job: RenderJob,
  draw: ChartDraw,
  earlier: readonly Manifest[],
): Promise<ChartRender> {
  const next = recordDraw(job, draw);
  const crds = draw.manifests.filter(isFromCrds);
  const kept = earlier.filter((manifest) => !isFromCrds(manifest));
  const fresh = draw.manifests.slice(crds.length);
  if (kept.length !== fresh.length || !(await rendersAlike(job, draw, kept))) return next;
  const output = [
    ...crds,
    ...fresh.map((manifest, index) => ({ ...manifest, object: kept[index]?.object ?? manifest.object })),
  ];
  return { ...next, output, printed: next.printed && { ...next.printed, manifest: undefined } };
}
