/** Renders a chart as its release's next revision, without dropping values that the sync was never given. */

import { randomBytes } from "node:crypto";
import { FairleadError } from "../core/errors.ts";
import { formatRef, getKindKey, toRef } from "../core/identity.ts";
import { type Fields, getFields, getIn } from "../core/json.ts";
import { getAnnotation, type KubeObject, type Manifest, splitAnnotation } from "../core/object.ts";
import {
  type ChartRender,
  formatRelease,
  getRender,
  type HelmRelease,
  isReleaseObject,
  type RevisionTarget,
  type StoredRender,
} from "../core/release.ts";
import { FLAG_WORDING } from "../core/wording.ts";
import { digestRelease, importRelease, summarizeRelease } from "./document.ts";
import { type ChartDryRun, type ReleaseJob, renderAs } from "./dry-run.ts";
import type { OwnRender } from "./reuse.ts";
import { detectInstalled, findDeployed, isDeleted, isInstalledInHelm } from "./state.ts";
import { readRevision } from "./storage.ts";

/** The revision whose values a sync has to be told to keep or to drop, since they were not given to Fairlead. */
export async function findInherited(
  job: ReleaseJob,
  recorded: readonly StoredRender[],
): Promise<StoredRender | undefined> {
  const { state, destination, reuseValues, signal } = job;
  const { release, revisions, unrecorded } = state;
  const asksHelm = isInstalledInHelm(revisions) && (reuseValues || unrecorded.length > 0);
  const revision = asksHelm ? (findDeployed(revisions) ?? revisions.at(-1)) : undefined;
  const stored = revision && (await readRevision({ ...destination, release, signal }, revision.version));
  if (stored) return importRelease(stored, release, revision.uid);
  return recorded.find(({ inputs }) => reuseValues || !inputs || inputs.reusedValues);
}

export const hasValues = (render: StoredRender | undefined): boolean =>
  Object.keys(getFields(render?.summary.config)).length > 0;

/**
 * Throws if a sync with no values would drop the release's. Helm would reuse them, and dropping them unasked could
 * shrink a database to the chart's defaults.
 */
export function refuseToDropValues(
  { reuseValues, resetValues, chart, destination: { wording = FLAG_WORDING } }: ReleaseJob,
  inherited: StoredRender | undefined,
): void {
  if (reuseValues || resetValues || !hasValues(inherited)) return;
  throw new FairleadError(
    "refused",
    `The Helm release ${formatRelease(chart.release)} has values, and none were given, so nothing was written. ` +
      `Give the values, ${wording.enable("reuseValues")} to keep the release's, or ${wording.enable("resetValues")} to take the chart's defaults.`,
  );
}

/** Throws if a first sync of live objects would go on from values that it may not read. */
export function refuseUnseenValues(
  { state, stored, chart, reuseValues, resetValues, destination: { wording = FLAG_WORDING } }: ReleaseJob,
  next: StoredRender,
): void {
  const needsThem = reuseValues || !(hasValues(next) || resetValues);
  if (!state.isUnreadable || stored || next.action === "install" || !needsThem) return;
  throw new FairleadError(
    "denied",
    `The Helm release ${formatRelease(chart.release)} may have values, which cannot be read: ${state.storageProblem}. ` +
      `Give the values, or ${wording.enable("resetValues")} to take the chart's defaults.`,
  );
}

export function targetInstall({ state }: ReleaseJob): RevisionTarget {
  return { action: "install", version: state.version + 1 };
}

/** What is live counts as a first revision, even where neither the record nor Helm has one. */
export function targetUpgrade({ state, stored }: ReleaseJob): RevisionTarget {
  const withoutRenders = stored && !stored.state.renders && !isDeleted(stored) ? stored.state.revision : 0;
  return { action: "upgrade", version: Math.max(state.version || withoutRenders, 1) + 1 };
}

/** Whether one of these renders has got past its install. */
export function wasDeployed({ state }: ReleaseJob, recorded: readonly StoredRender[]): boolean {
  return recorded.some(
    ({ id, action }) => action !== "install" || state.recorded.some((each) => each.id === id && each.isDeployed),
  );
}

const getChartName = ({ chart }: Pick<HelmRelease, "chart">): unknown => getIn(chart, "metadata", "name");

/**
 * Renders an upgrade in which `lookup` still finds the release's own Secrets that have been deleted. The chart would
 * otherwise make a new password for a database that has the old one.
 */
async function renderWithLostSecrets(
  job: ReleaseJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<ChartDryRun> {
  const isOwnSecret = (manifest: Manifest): boolean =>
    getKindKey(manifest.object) === "Secret" &&
    isReleaseObject(manifest) &&
    recorded.some(({ id }) => id === getRender(manifest)?.id);
  const secrets = job.rerender ? [] : job.manifests.filter(isOwnSecret).map(({ object }) => object);
  const reader = job.reader.withFallbacks(secrets);
  const draw = await renderAs({ ...job, reader }, targetUpgrade(job), baseValues);
  // A chart that leaves out a Secret which it finds would never bring that back.
  const isDeclared = (lost: KubeObject): boolean =>
    draw.manifests.some(({ object }) => object.kind === "Secret" && object.metadata.name === lost.metadata.name);
  return reader.usedFallbacks.every(isDeclared) ? draw : renderAs(job, targetUpgrade(job), baseValues);
}

/** Says so where an upgrade follows an install that never got to its `post-install` hooks. */
export function warnOfUnfinishedInstall(job: ReleaseJob, recorded: readonly StoredRender[], next: StoredRender): void {
  const { revisions, release } = job.state;
  const wasTried = recorded.length > 0 || isInstalledInHelm(revisions);
  const wasInstalled = recorded.length > 0 ? wasDeployed(job, recorded) : findDeployed(revisions) !== undefined;
  const isLeftOut = ({ object }: Manifest): boolean => {
    const events = splitAnnotation(getAnnotation(object, "helm.sh/hook"));
    return events.includes("post-install") && !events.includes("post-upgrade");
  };
  const names = next.output.filter(isLeftOut).map(({ object }) => formatRef(toRef(object)));
  if (next.action === "install" || !wasTried || wasInstalled || names.length === 0) return;
  job.warn(
    `The install of ${formatRelease(release)} never succeeded, and this is an upgrade, so it does not run ${names.join(", ")}. ` +
      "To install afresh, delete the release first.",
  );
}

/** Renders the next revision. It is an install only if nothing shows that the chart has been deployed before. */
export async function renderNextRevision(
  job: ReleaseJob,
  recorded: readonly StoredRender[],
  baseValues: Fields | undefined,
): Promise<ChartDryRun> {
  const { state, destination, chart } = job;
  const renderUpgrade = (): Promise<ChartDryRun> => renderWithLostSecrets(job, recorded, baseValues);
  if (findDeployed(state.revisions)) return renderUpgrade();
  // A chart that joins others under their release's name is installed, and its name shows only in a render.
  const upgrade = wasDeployed(job, recorded) ? await renderUpgrade() : undefined;
  if (upgrade && recorded.some(({ summary }) => getChartName(summary) === getChartName(upgrade.release)))
    return upgrade;
  const install = await renderAs(job, targetInstall(job), baseValues);
  return (await detectInstalled(destination, install.manifests, chart.release, job))
    ? (upgrade ?? renderUpgrade())
    : install;
}

export function toChartRender({ chart, state }: ReleaseJob, draw: ChartDryRun): ChartRender & OwnRender {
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
