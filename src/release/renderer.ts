/** Chooses the render that a chart is deployed with: the recorded one while its input holds, and otherwise a new one. */
import { FairleadError } from "../resource/errors.ts";
import { fieldsAt } from "../resource/json.ts";
import { type ChartRender, formatRelease, type StoredRender } from "../resource/release.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import { importRelease } from "./document.ts";
import { type ChartDraw, type RecordedRevision, type RenderJob, renderAs, rendersAlike } from "./draws.ts";
import { checkInstalled } from "./liveness.ts";
import { checkLookups, LookupReader } from "./lookups.ts";
import {
  drawNext,
  findUnrendered,
  keepRandomValues,
  recordDraw,
  targetInstall,
  targetUpgrade,
  wasDeployed,
} from "./next-revision.ts";
import { confirmRender, findRecorded, isOwnRender, type OwnRender } from "./reuse.ts";
import { findDeployed, isInstalledInHelm, type ReleaseDestination, readReleaseState } from "./state.ts";
import { readRevision } from "./storage.ts";

/** The revision whose values a sync has to be told to keep or to drop, since they were not given to Fairlead. */
async function findInherited(job: RenderJob, recorded: readonly StoredRender[]): Promise<StoredRender | undefined> {
  const { state, destination, reuseValues, signal } = job;
  const { release, revisions, unrecorded } = state;
  const asksHelm = isInstalledInHelm(revisions) && (reuseValues || unrecorded.length > 0);
  const revision = asksHelm ? (findDeployed(revisions) ?? revisions.at(-1)) : undefined;
  const stored = revision && (await readRevision({ ...destination, release, signal }, revision.version));
  if (stored) return importRelease(stored, release, revision.uid);
  return recorded.find(({ inputs }) => reuseValues || !inputs || inputs.reusedValues);
}

const hasValues = (render: StoredRender | undefined): boolean =>
  Object.keys(fieldsAt(render?.summary.config)).length > 0;

/** Helm would reuse the values unasked. Dropping them unasked could shrink a database to the chart's defaults. */
function refuseToDropValues({ reuseValues, resetValues, chart }: RenderJob, inherited: StoredRender | undefined): void {
  if (reuseValues || resetValues || !hasValues(inherited)) return;
  throw new FairleadError(
    "refused",
    `The Helm release ${formatRelease(chart.release)} has values, and none were given, so nothing was written. ` +
      "Give the values, pass --reuse-values to keep the release's, or pass --reset-values to take the chart's defaults.",
  );
}

function hasValuesAsWritten({ inputs }: OwnRender, { chart, reuseValues = false }: RenderJob): boolean {
  return inputs.values === chart.digests.values && reuseValues === Boolean(inputs.reusedValues);
}

/** Whether that shows without running Helm. */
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
async function chooseBetween(job: RenderJob, recorded: OwnRender, draw: ChartDraw): Promise<ChartRender> {
  const next = recordDraw(job, draw);
  const { files, values, patches, reusedValues } = next.inputs;
  if (recorded.inputs.patches !== patches) {
    return (await checkLookups(recorded, job.reader)) === "certain"
      ? next
      : keepRandomValues(job, draw, recorded.output);
  }
  const rewritten = { ...recorded, inputs: { ...recorded.inputs, files, values, reusedValues } };
  return (await confirmRender(job, rewritten, !hasValuesAsWritten(recorded, job))) ?? next;
}

async function chooseRender(job: RenderJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { chart, rerender, reuseValues } = job;
  const reusable = rerender ? [] : recorded.filter(isOwnRender);
  const same = reusable.find((render) => isOfSameFiles(render, job));
  const confirmed = same && (await confirmRender(job, same, false));
  if (confirmed) return confirmed;

  const inherited = await findInherited(job, recorded);
  if (!chart.hasValues) refuseToDropValues(job, inherited);
  const draw = await drawNext(job, recorded, reuseValues ? fieldsAt(inherited?.summary.config) : undefined);
  const next = recordDraw(job, draw);
  // The files that were given may be empty.
  if (!hasValues(next)) refuseToDropValues(job, inherited);
  if (rerender || same) return next;

  const alike = reusable.find((render) => isOfSameChart(render, next));
  if (alike) return chooseBetween(job, alike, draw);
  if (next.action === "install") return next;
  const isAsHelmDeployed = inherited && !isOwnRender(inherited) && inherited.digest === next.digest;
  return keepRandomValues(job, draw, isAsHelmDeployed ? inherited.output : findUnrendered(job, draw));
}

/** Kustomize tells its charts nothing of the release, and may fetch what no digest covers, so it is always run. */
async function chooseKustomization(job: RenderJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { destination, chart, rerender } = job;
  const first = await renderAs(job, targetInstall(job));
  const same = rerender ? undefined : recorded.find(({ inputs }) => inputs?.files === chart.digests.files);
  if (same && (await rendersAlike(job, first, same.output))) return same;
  const isUpgrade =
    wasDeployed(job, recorded) || (await checkInstalled(destination, first.manifests, chart.release, job));
  const draw = isUpgrade ? { ...first, target: targetUpgrade(job) } : first;
  return keepRandomValues(job, draw, isUpgrade && !rerender ? findUnrendered(job, draw) : []);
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
