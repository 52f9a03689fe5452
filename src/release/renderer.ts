/** Chooses a chart's render: the recorded one while its input holds, so that nothing random is drawn again. */

import { FairleadError } from "../core/errors.ts";
import { getKindKey } from "../core/identity.ts";
import { type Fields, getFields, getIn } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import {
  type ChartRender,
  collectRenders,
  getRender,
  type HelmRelease,
  isReleaseObject,
  type StoredRender,
} from "../core/release.ts";
import type { StoredRecord } from "../record/store.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import {
  findLiveRender,
  getBaseValues,
  hasSameApis,
  hasValues,
  hasValuesAsWritten,
  isDeploying,
  isOfSameChart,
  isOfSameFiles,
  isOwnRender,
  isUnderway,
  type OwnRender,
  type RecordedRevision,
  type ReleaseJob,
  refuseToDropValues,
  refuseUnseenValues,
  targetInstall,
  targetUpgrade,
  warnOfUnfinishedInstall,
  wasDeployed,
} from "./decide.ts";
import { importRelease } from "./document.ts";
import {
  type ChartDryRun,
  keepLegacyValues,
  keepRandomValues,
  matchesIgnoringRandomValues,
  renderAs,
  toChartRender,
} from "./dry-run.ts";
import { keepLiveValues } from "./live-values.ts";
import { compareLookups, LookupReader } from "./lookups.ts";
import {
  detectInstalled,
  detectWiped,
  findDeployed,
  isInstalledInHelm,
  isUpToDate,
  type ReleaseDestination,
  readReleaseState,
} from "./state.ts";
import { readRevision } from "./storage.ts";

/** The render that a sync of this chart should deploy. */
export async function renderRelease(
  destination: ReleaseDestination,
  revision: RecordedRevision,
  chart: LoadedChart,
  request: ReleaseRequest,
): Promise<ChartRender> {
  const { signal, reuseValues, resetValues } = request;
  const { wording } = destination;
  if (reuseValues && resetValues) {
    const { name } = wording;
    throw new FairleadError("input", `${name("reuseValues")} and ${name("resetValues")} cannot go together.`);
  }
  const [catalog, state] = await Promise.all([
    destination.cluster.readCatalog({ signal }),
    readReleaseState(destination, chart.release, revision.stored, signal),
  ]);
  const reader = new LookupReader(destination, signal);
  const job = { ...request, ...revision, destination, wording, chart, catalog, state, reader };
  return (chart.release.isKustomization ? chooseKustomization : chooseRender)(job, await loadRecordedRenders(job));
}

async function chooseRender(job: ReleaseJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { chart, stored, rerender } = job;
  const reusable = rerender ? [] : recorded.filter(isOwnRender);
  const same = reusable.find((render) => isOfSameFiles(render, job));

  // A recorded render stands while its objects exist and its input holds.
  const present = same ?? (recorded.length === 1 ? recorded[0] : undefined);
  if (present && !isDeploying(stored, present) && (await detectWiped(job, present))) return reinstall(job, present);
  const confirmed = same && (await confirmRender(job, same, false));
  if (confirmed) return confirmed;

  // Otherwise the chart is rendered anew, unless that would drop the release's values.
  const inherited = await readInherited(job, recorded);
  if (!chart.hasValues) refuseToDropValues(job, inherited);
  const dryRun = await renderNextRevision(job, recorded, same, getBaseValues(job, inherited));
  const next = toChartRender(job, dryRun);
  // The files that were given may be empty.
  if (!hasValues(next)) refuseToDropValues(job, inherited);
  refuseUnseenValues(job, next);
  warnOfUnfinishedInstall(job, recorded, next);
  if (rerender || same) return next;

  // The new render keeps the random values of an earlier one that is otherwise the same.
  const alike = reusable.find((render) => isOfSameChart(render, next));
  if (alike) return chooseBetween(job, alike, dryRun, next);
  if (next.action === "install") return next;
  const live = findLiveRender(job, next, inherited);
  return live ? keepRandomValues(job, dryRun, live.output) : keepUnrecordedValues(job, dryRun);
}

/** Keeps the random values of a chart that was deployed with no render: by an earlier Fairlead, or by Argo CD. */
async function keepUnrecordedValues(job: ReleaseJob, dryRun: ChartDryRun): Promise<ChartRender> {
  const isTakeover = job.manifests.length === 0 && job.state.revisions.length === 0;
  return (isTakeover && (await keepLiveValues(job, dryRun))) || keepLegacyValues(job, dryRun);
}

/**
 * Chooses a kustomization's render. Kustomize tells its charts nothing of the release, and may fetch what no digest
 * covers, so it is always run.
 */
async function chooseKustomization(job: ReleaseJob, recorded: readonly StoredRender[]): Promise<ChartRender> {
  const { state, chart, rerender } = job;
  const first = await renderAs(job, targetInstall(job));
  const same = rerender ? undefined : recorded.find(({ inputs }) => inputs?.files === chart.digests.files);
  if (same && (await matchesIgnoringRandomValues(job, first, same.output))) return same;
  const isUpgrade =
    findDeployed(state.revisions) || wasDeployed(job, recorded) || (await detectInstalled(job, first.manifests));
  const dryRun = isUpgrade ? { ...first, target: targetUpgrade(job) } : first;
  return isUpgrade && !rerender ? keepUnrecordedValues(job, dryRun) : toChartRender(job, dryRun);
}

/** Installs a chart again that has lost all its objects, with the passwords that its claims may still need. */
async function reinstall(job: ReleaseJob, wiped: StoredRender): Promise<ChartRender> {
  const dryRun = await renderAs(job, targetInstall(job), getBaseValues(job, wiped));
  const next = toChartRender(job, dryRun);
  return !job.rerender && next.digest === wiped.digest ? keepRandomValues(job, dryRun, wiped.output) : next;
}

/** The revision whose values a sync has to be told to keep or to drop, since they were not given to Fairlead. */
async function readInherited(job: ReleaseJob, recorded: readonly StoredRender[]): Promise<StoredRender | undefined> {
  const { state, destination, reuseValues, signal } = job;
  const { release, revisions, unrecorded } = state;
  const asksHelm = isInstalledInHelm(revisions) && (reuseValues || unrecorded.length > 0);
  const revision = asksHelm ? (findDeployed(revisions) ?? revisions.at(-1)) : undefined;
  const stored = revision && (await readRevision({ ...destination, release, signal }, revision.version));
  if (stored) return importRelease(stored, release, revision.uid);
  return recorded.find(({ inputs }) => reuseValues || !inputs || inputs.reusedValues);
}

const getChartName = ({ chart }: Pick<HelmRelease, "chart">): unknown => getIn(chart, "metadata", "name");

/** Runs Helm for the next revision. It is an install only if nothing shows that the chart has been deployed before. */
async function renderNextRevision(
  job: ReleaseJob,
  recorded: readonly StoredRender[],
  same: OwnRender | undefined,
  baseValues: Fields | undefined,
): Promise<ChartDryRun> {
  const renderInstall = () => renderAs(job, targetInstall(job), baseValues);
  const renderUpgrade = () => renderWithLostSecrets(job, recorded, baseValues);
  // An install that has yet to succeed stays one where only the cluster has changed, as by its own hooks.
  if (same?.action === "install" && isDeploying(job.stored, same)) return renderInstall();
  if (findDeployed(job.state.revisions)) return renderUpgrade();
  // A chart that joins others under their release's name is installed, and its name shows only in a render.
  const upgrade = wasDeployed(job, recorded) ? await renderUpgrade() : undefined;
  if (upgrade && recorded.some(({ summary }) => getChartName(summary) === getChartName(upgrade.release)))
    return upgrade;
  const install = await renderInstall();
  return (await detectInstalled(job, install.manifests)) ? (upgrade ?? renderUpgrade()) : install;
}

/**
 * Renders an upgrade in which `lookup` still finds the release's own Secrets that have been deleted. The chart would
 * otherwise make a new password for a database that has the old one.
 */
async function renderWithLostSecrets(job: ReleaseJob, recorded: readonly StoredRender[], baseValues?: Fields) {
  const isOwnSecret = (manifest: Manifest): boolean =>
    getKindKey(manifest.object) === "Secret" &&
    isReleaseObject(manifest) &&
    recorded.some(({ id }) => id === getRender(manifest)?.id);
  const secrets = job.rerender ? [] : job.manifests.filter(isOwnSecret).map(({ object }) => object);
  const reader = job.reader.withFallbacks(secrets);
  const dryRun = await renderAs({ ...job, reader }, targetUpgrade(job), baseValues);
  // A chart that leaves out a Secret which it finds would never bring that back.
  const isDeclared = (lost: KubeObject): boolean =>
    dryRun.manifests.some(({ object }) => object.kind === "Secret" && object.metadata.name === lost.metadata.name);
  return reader.usedFallbacks.every(isDeclared) ? dryRun : renderAs(job, targetUpgrade(job), baseValues);
}

/** Chooses between two renders of the same chart and values, which were only written or patched differently. */
async function chooseBetween(job: ReleaseJob, recorded: OwnRender, dryRun: ChartDryRun, next: OwnRender) {
  const { files, values, patches, reusedValues } = next.inputs;
  if (recorded.inputs.patches !== patches) {
    const change = await compareLookups(recorded, job.reader);
    return change === "changed" ? next : keepRandomValues(job, dryRun, recorded.output);
  }
  const rewritten = { ...recorded, inputs: { ...recorded.inputs, files, values, reusedValues } };
  return (await confirmRender(job, rewritten, !hasValuesAsWritten(recorded, job))) ?? next;
}

/** This release's deployed renders. There are several where an Application's charts share its name. */
async function loadRecordedRenders(job: ReleaseJob): Promise<StoredRender[]> {
  const { state, manifests } = job;
  if (state.unrecorded.length > 0) return [];
  const renders = collectRenders(manifests).filter(({ id }) => state.recorded.some((each) => each.id === id));
  const wasInHelm = state.recorded.some(({ usesHelmStorage, isDeployed }) => usesHelmStorage && isDeployed);
  if (!wasInHelm || isInstalledInHelm(state.revisions)) return renders;
  // Either Helm has uninstalled it, or only Helm's Secrets have been deleted.
  const output = renders.flatMap((render) => render.output);
  return (await detectInstalled(job, output)) ? renders : [];
}

/**
 * Gives the render, with its inputs up to date, unless the chart would come out differently now. `isRewritten` says that
 * the values are the same to Helm's JSON, which does not show their types.
 */
async function confirmRender(job: ReleaseJob, render: OwnRender, isRewritten: boolean): Promise<OwnRender | undefined> {
  const { chart, reader, stored } = job;
  const { inputs, summary } = render;
  if (isUnderway(stored, render) && !isRewritten) return render;
  const change = await compareLookups(render, reader, isDeploying(stored, render));
  if (change === "changed") return undefined;
  const onlyApisMayDiffer = change === "none" && !isRewritten;
  if (onlyApisMayDiffer && hasSameApis(inputs, chart.apis)) return render;

  const first = await renderAs(job, inputs.target, inputs.reusedValues ? getFields(summary.config) : undefined);
  // Helm does not say which APIs a chart asked about, so it is shown the old ones and the new.
  const withOldApis = { ...job, chart: { ...chart, apis: inputs.apis } };
  const reference = onlyApisMayDiffer
    ? (await renderAs(withOldApis, inputs.target, first.baseValues)).manifests
    : render.output;
  if (!(await matchesIgnoringRandomValues(job, first, reference))) return undefined;
  return { ...render, inputs: { ...inputs, apis: chart.apis, lookups: first.lookups } };
}

/** Whether a render from a while ago still stands, as far as that shows without running Helm. */
export async function verifyRender(
  destination: ReleaseDestination,
  stored: StoredRecord | undefined,
  render: StoredRender,
  signal?: AbortSignal,
): Promise<boolean> {
  const state = await readReleaseState(destination, render.release, stored, signal);
  if (!isUpToDate(render, state)) return false;
  const context = { destination, state, catalog: await destination.cluster.readCatalog({ signal }), signal };
  const isNew = render.version > state.version;
  const isFirstInstall = isNew && render.action === "install" && state.version === 0;
  if (isFirstInstall && (await detectInstalled(context, render.output))) return false;
  if (!isNew && !isDeploying(stored, render) && (await detectWiped(context, render))) return false;
  if (isUnderway(stored, render)) return true;
  return (await compareLookups(render, new LookupReader(destination, signal), isDeploying(stored, render))) === "none";
}
