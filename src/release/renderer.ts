/** Chooses the render that a chart is deployed with: the recorded one while its input holds, and otherwise a new one. */

import { FairleadError } from "../resource/errors.ts";
import { fieldsAt } from "../resource/json.ts";
import { type ChartRender, rendersOf, type StoredRender } from "../resource/release.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import {
  type DryRunResult,
  matchesIgnoringRandomValues,
  type RecordedRevision,
  type RenderJob,
  renderAs,
} from "./dry-runs.ts";
import { keepLegacyValues, keepRandomValues } from "./kept-values.ts";
import { detectInstalled } from "./live-objects.ts";
import { compareLookups, LookupReader } from "./lookups.ts";
import {
  renderNextRevision,
  targetInstall,
  targetUpgrade,
  toChartRender,
  warnOfUnfinishedInstall,
  wasDeployed,
} from "./next-revision.ts";
import { confirmRender, detectWiped, findRecorded, isDeploying, isOwnRender, type OwnRender } from "./reuse.ts";
import { type ReleaseDestination, readReleaseState } from "./state.ts";
import { findInherited, hasValues, refuseToDropValues, refuseUnseenValues } from "./values.ts";

function hasValuesAsWritten({ inputs }: OwnRender, { chart, reuseValues = false }: RenderJob): boolean {
  return inputs.values === chart.digests.values && reuseValues === Boolean(inputs.reusedValues);
}

/** Whether a render is of these very files, values and patches, which shows without running Helm. */
function isOfSameFiles(render: OwnRender, job: RenderJob): boolean {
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
  job: RenderJob,
  recorded: OwnRender,
  draw: DryRunResult,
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
async function reinstall(job: RenderJob, wiped: StoredRender): Promise<ChartRender> {
  const draw = await renderAs(job, targetInstall(job), job.reuseValues ? fieldsAt(wiped.summary.config) : undefined);
  const next = toChartRender(job, draw);
  return !job.rerender && next.digest === wiped.digest ? keepRandomValues(job, draw, wiped.output) : next;
}

/** For a draw that is of no recorded render's chart and values. An earlier revision's may still be live. */
function keepLiveValues(
  job: RenderJob,
  draw: DryRunResult,
  next: OwnRender,
  inherited: StoredRender | undefined,
): Promise<ChartRender> {
  const reverted = job.state.unrecorded.length > 0 ? [] : rendersOf(job.lastSucceeded).filter(isOwnRender);
  const byHelm = inherited && !isOwnRender(inherited) && inherited.digest === next.digest ? inherited : undefined;
  const live = byHelm ?? reverted.find((render) => isOfSameChart(render, next));
  return live ? keepRandomValues(job, draw, live.output) : keepLegacyValues(job, draw);
}

async function chooseRender(job: RenderJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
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
  const baseValues = reuseValues ? fieldsAt(inherited?.summary.config) : undefined;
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
async function chooseKustomization(job: RenderJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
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
    destination.cluster.catalog({ signal }),
    readReleaseState(destination, chart.release, revision.stored, signal),
  ]);
  const reader = new LookupReader(destination, signal);
  const job = { ...request, ...revision, destination, chart, catalog, state, reader };
  return (chart.release.isKustomization ? chooseKustomization : chooseRender)(job, await findRecorded(job));
}
