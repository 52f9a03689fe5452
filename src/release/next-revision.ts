/** Renders a chart as its release's next revision. */

import { randomBytes } from "node:crypto";
import { annotationOf, itemsOf } from "../resource/annotation.ts";
import { formatRef, kindKeyOf, refOf } from "../resource/identity.ts";
import { at, type Fields } from "../resource/json.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import {
  type ChartRender,
  formatRelease,
  type HelmRelease,
  isReleaseObject,
  type RenderTarget,
  renderOf,
  type StoredRender,
} from "../resource/release.ts";
import { digestRelease, summarizeRelease } from "./document.ts";
import { type DryRunResult, type RenderJob, renderAs } from "./dry-runs.ts";
import { detectInstalled } from "./live-objects.ts";
import type { OwnRender } from "./reuse.ts";
import { findDeployed, isDeleted, isInstalledInHelm } from "./state.ts";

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

/**
 * Renders an upgrade in which `lookup` still finds the release's own Secrets that have been deleted. The chart would
 * otherwise make a new password for a database that has the old one.
 */
async function renderWithLostSecrets(
  job: RenderJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<DryRunResult> {
  const isOwnSecret = (manifest: Manifest): boolean =>
    kindKeyOf(manifest.object) === "Secret" &&
    isReleaseObject(manifest) &&
    recorded.some(({ id }) => id === renderOf(manifest)?.id);
  const secrets = job.rerender ? [] : job.manifests.filter(isOwnSecret).map(({ object }) => object);
  const reader = job.reader.withFallbacks(secrets);
  const draw = await renderAs({ ...job, reader }, targetUpgrade(job), baseValues);
  // A chart that leaves out a Secret which it finds would never bring that back.
  const isDeclared = (lost: KubeObject): boolean =>
    draw.manifests.some(({ object }) => object.kind === "Secret" && object.metadata.name === lost.metadata.name);
  return reader.usedFallbacks.every(isDeclared) ? draw : renderAs(job, targetUpgrade(job), baseValues);
}

/** Says so where an upgrade follows an install that never got to its `post-install` hooks. */
export function warnOfUnfinishedInstall(job: RenderJob, recorded: readonly StoredRender[], next: StoredRender): void {
  const { revisions, release } = job.state;
  const wasTried = recorded.length > 0 || isInstalledInHelm(revisions);
  const wasInstalled = recorded.length > 0 ? wasDeployed(job, recorded) : findDeployed(revisions) !== undefined;
  const isLeftOut = ({ object }: Manifest): boolean => {
    const events = itemsOf(annotationOf(object, "helm.sh/hook"));
    return events.includes("post-install") && !events.includes("post-upgrade");
  };
  const names = next.output.filter(isLeftOut).map(({ object }) => formatRef(refOf(object)));
  if (next.action === "install" || !wasTried || wasInstalled || names.length === 0) return;
  job.warn(
    `The install of ${formatRelease(release)} never succeeded, and this is an upgrade, so it does not run ${names.join(", ")}. ` +
      "To install afresh, delete the release first.",
  );
}

/** Renders the next revision. It is an install only if nothing shows that the chart has been deployed before. */
export async function renderNextRevision(
  job: RenderJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<DryRunResult> {
  const { state, destination, chart } = job;
  const renderUpgrade = (): Promise<DryRunResult> => renderWithLostSecrets(job, recorded, baseValues);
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
