/** Chooses the render that a chart is deployed with: the recorded one while its input holds, and otherwise a new one. */

import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { formatRef, toKey, toRef } from "../core/identity.ts";
import { getFields } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { type ChartRender, collectRenders, getRender, isFromCrds, type StoredRender } from "../core/release.ts";
import { isJobOrPod } from "../plan/desired/hooks.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import {
  type ChartDryRun,
  matchesIgnoringRandomValues,
  type RecordedRevision,
  type ReleaseJob,
  renderAs,
} from "./dry-run.ts";
import { compareLookups, findOwnLookups, LookupReader } from "./lookups.ts";
import {
  findInherited,
  hasValues,
  refuseToDropValues,
  refuseUnseenValues,
  renderNextRevision,
  targetInstall,
  targetUpgrade,
  toChartRender,
  warnOfUnfinishedInstall,
  wasDeployed,
} from "./next-revision.ts";
import { hasSaltedValues } from "./random.ts";
import { confirmRender, detectWiped, findRecorded, isDeploying, isOwnRender, type OwnRender } from "./reuse.ts";
import { detectInstalled, type ReleaseDestination, readReleaseState } from "./state.ts";

/** For each of a draw's objects, what the app's present revision has from a render that knew no release. */
function findLegacyManifests({ manifests }: ReleaseJob, draw: ChartDryRun): Manifest[] {
  const identify = ({ object }: Manifest): string => toKey({ ...toRef(object), namespace: undefined });
  const earlier = groupBy(
    manifests.filter((manifest) => !getRender(manifest)),
    identify,
  );
  // The name of a Job or a test may be random itself, and no other object has a copy of what is in one.
  const counterpartOf = (manifest: Manifest): Manifest | undefined =>
    earlier.get(identify(manifest))?.shift() ?? (isJobOrPod(toRef(manifest.object)) ? manifest : undefined);
  return draw.manifests.flatMap((manifest) => (isFromCrds(manifest) ? undefined : counterpartOf(manifest)) ?? []);
}

/** The draw's manifests with the objects of `earlier`, if they differ only by chance. */
async function carryOver(
  job: ReleaseJob,
  draw: ChartDryRun,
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
  job: ReleaseJob,
  draw: ChartDryRun,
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
  job: ReleaseJob,
  draw: ChartDryRun,
  deployed: readonly Manifest[],
): Promise<ChartRender> {
  const next = toChartRender(job, draw);
  const earlier = deployed.filter((manifest) => !isFromCrds(manifest));
  const output = (await carryOver(job, draw, earlier)) ?? (await carryOverInstall(job, draw, earlier));
  return output ? { ...next, output, printed: next.printed && { ...next.printed, manifest: undefined } } : next;
}

/** As `keepRandomValues`, for a revision that recorded no render, and so cannot show that its values were the same. */
export async function keepLegacyValues(job: ReleaseJob, draw: ChartDryRun): Promise<ChartRender> {
  const render = await keepRandomValues(job, draw, findLegacyManifests(job, draw));
  const isKept = ({ object }: Manifest, index: number): boolean =>
    object !== draw.manifests[index]?.object && hasSaltedValues([object]);
  const names = render.output.filter(isKept).map(({ object }) => formatRef(toRef(object)));
  if (names.length > 0) {
    job.warn(
      `The hashes and certificates in ${names.join(", ")} stay as they are. If you have just changed what they are made from, pass --rerender.`,
    );
  }
  return render;
}

function hasValuesAsWritten({ inputs }: OwnRender, { chart, reuseValues = false }: ReleaseJob): boolean {
  return inputs.values === chart.digests.values && reuseValues === Boolean(inputs.reusedValues);
}

/** Whether a render is of these very files, values and patches, which shows without running Helm. */
function isOfSameFiles(render: OwnRender, job: ReleaseJob): boolean {
  const { files, values, patches } = job.chart.digests;
  const { inputs } = render;
  return (
    inputs.files === files && inputs.patches === patches && values !== undefined && hasValuesAsWritten(render, job)
  );
}

function isOfSameChart({ digest, inputs }: OwnRender, other: OwnRender): boolean {
  return digest === other.digest && inputs.subcharts === other.inputs.subcharts;
}

/** For a draw of the chart and the values that `recorded` has, which were only written or patched differently. */
async function chooseBetween(
  job: ReleaseJob,
  recorded: OwnRender,
  draw: ChartDryRun,
  next: OwnRender,
): Promise<ChartRender> {
  const { files, values, patches, reusedValues } = next.inputs;
  if (recorded.inputs.patches !== patches) {
    return (await compareLookups(recorded, job.reader)) === "changed"
      ? next
      : keepRandomValues(job, draw, recorded.output);
  }
  const rewritten = { ...recorded, inputs: { ...recorded.inputs, files, values, reusedValues } };
  return (await confirmRender(job, rewritten, !hasValuesAsWritten(recorded, job))) ?? next;
}

/** Installs a chart again that has lost all its objects, with the passwords that its claims may still need. */
async function reinstall(job: ReleaseJob, wiped: StoredRender): Promise<ChartRender> {
  const draw = await renderAs(job, targetInstall(job), job.reuseValues ? getFields(wiped.summary.config) : undefined);
  const next = toChartRender(job, draw);
  return !job.rerender && next.digest === wiped.digest ? keepRandomValues(job, draw, wiped.output) : next;
}

/** For a draw that is of no recorded render's chart and values. An earlier revision's may still be live. */
function keepLiveValues(
  job: ReleaseJob,
  draw: ChartDryRun,
  next: OwnRender,
  inherited: StoredRender | undefined,
): Promise<ChartRender> {
  const reverted = job.state.unrecorded.length > 0 ? [] : collectRenders(job.lastSucceeded).filter(isOwnRender);
  const byHelm = inherited && !isOwnRender(inherited) && inherited.digest === next.digest ? inherited : undefined;
  const live = byHelm ?? reverted.find((render) => isOfSameChart(render, next));
  return live ? keepRandomValues(job, draw, live.output) : keepLegacyValues(job, draw);
}

async function chooseRender(job: ReleaseJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { chart, destination, stored, rerender, reuseValues } = job;
  const reusable = rerender ? [] : recorded.filter(isOwnRender);
  const same = reusable.find((render) => isOfSameFiles(render, job));
  const present = same ?? (recorded.length === 1 ? recorded[0] : undefined);
  if (present && !isDeploying(stored, present) && (await detectWiped(destination, present, job)))
    return reinstall(job, present);
  const confirmed = same && (await confirmRender(job, same, false));
  if (confirmed) return confirmed;

  const inherited = await findInherited(job, recorded);
  if (!chart.hasValues) refuseToDropValues(job, inherited);
  const baseValues = reuseValues ? getFields(inherited?.summary.config) : undefined;
  // An install that has yet to succeed stays one where only the cluster has changed, as by its own hooks.
  const isInstalling = same?.action === "install" && isDeploying(stored, same);
  const draw = await (isInstalling
    ? renderAs(job, targetInstall(job), baseValues)
    : renderNextRevision(job, recorded, baseValues));
  const next = toChartRender(job, draw);
  // The files that were given may be empty.
  if (!hasValues(next)) refuseToDropValues(job, inherited);
  refuseUnseenValues(job, next);
  warnOfUnfinishedInstall(job, recorded, next);
  if (rerender || same) return next;

  const alike = reusable.find((render) => isOfSameChart(render, next));
  if (alike) return chooseBetween(job, alike, draw, next);
  return next.action === "install" ? next : keepLiveValues(job, draw, next, inherited);
}

/** Kustomize tells its charts nothing of the release, and may fetch what no digest covers, so it is always run. */
async function chooseKustomization(job: ReleaseJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { destination, chart, rerender } = job;
  const first = await renderAs(job, targetInstall(job));
  const same = rerender ? undefined : recorded.find(({ inputs }) => inputs?.files === chart.digests.files);
  if (same && (await matchesIgnoringRandomValues(job, first, same.output))) return same;
  const isUpgrade =
    wasDeployed(job, recorded) || (await detectInstalled(destination, first.manifests, chart.release, job));
  const draw = isUpgrade ? { ...first, target: targetUpgrade(job) } : first;
  return isUpgrade && !rerender ? keepLegacyValues(job, draw) : toChartRender(job, draw);
}

export async function renderRelease(
  destination: ReleaseDestination,
  revision: RecordedRevision,
  chart: LoadedChart,
  request: ReleaseRequest,
): Promise<ChartRender> {
  const { signal, reuseValues, resetValues } = request;
  if (reuseValues && resetValues) {
    throw new FairleadError("input", "--reuse-values and --reset-values cannot go together.");
  }
  const [catalog, state] = await Promise.all([
    destination.cluster.readCatalog({ signal }),
    readReleaseState(destination, chart.release, revision.stored, signal),
  ]);
  const reader = new LookupReader(destination, signal);
  const job = { ...request, ...revision, destination, chart, catalog, state, reader };
  return (chart.release.isKustomization ? chooseKustomization : chooseRender)(job, await findRecorded(job));
}
