/**
 * Chooses the render that a chart is deployed with. The recorded one stands while its input does, so that no password,
 * certificate or timestamp is drawn again. Otherwise the chart is rendered as its release's next revision.
 */
import { randomBytes } from "node:crypto";
import type { Stored } from "../record/store.ts";
import { FairleadError } from "../resource/errors.ts";
import { at, digestOf, type Fields, fieldsAt } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import {
  type ChartRender,
  type ClusterApis,
  formatRelease,
  isFromCrds,
  type RenderInputs,
  renderOf,
  rendersOf,
  type StoredRender,
} from "../resource/release.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import { digestRelease, importRelease, summarizeRelease } from "./document.ts";
import { checkInstalled } from "./liveness.ts";
import { checkLookups, LookupReader } from "./lookups.ts";
import { type ObservedOutput, type RenderSetting, type RenderTarget, renderAs, rendersAlike } from "./renders.ts";
import {
  findDeployed,
  isDeleted,
  isInstalledInHelm,
  isUpToDate,
  type ReleaseDestination,
  type ReleaseState,
  readReleaseState,
} from "./state.ts";
import { readRevision } from "./storage.ts";

/** An app's record, with the manifests of its present revision. */
export interface RecordedRevision {
  readonly stored?: Stored;
  readonly manifests: readonly Manifest[];
}

interface RenderJob extends RenderSetting, ReleaseRequest, RecordedRevision {
  readonly destination: ReleaseDestination;
  readonly state: ReleaseState;
}

type OwnRender = StoredRender & { readonly inputs: RenderInputs };

/** While an operation is under way or cut short, its own writes change what the chart looks up. It ends as it began. */
function isUnderway(stored: Stored | undefined, render: StoredRender): boolean {
  const { outcome = "interrupted" } = stored?.state.operation ?? {};
  return (
    outcome === "interrupted" &&
    Boolean(stored?.state.renders?.some(({ id, isDeployed }) => id === render.id && !isDeployed))
  );
}

/** The recorded renders of this release. There are several where an Application's charts share its name. */
async function findRecorded(job: RenderJob): Promise<StoredRender[]> {
  const { state, manifests, destination, chart } = job;
  if (state.unrecorded.length > 0) return [];
  const renders = rendersOf(manifests).filter(({ id }) => state.recorded.some((each) => each.id === id));
  const wasInHelm = state.recorded.some(({ isInHelm, isDeployed }) => isInHelm && isDeployed);
  if (!wasInHelm || isInstalledInHelm(state.revisions)) return renders;
  // Either Helm has uninstalled it, or only Helm's Secrets have been deleted.
  return (await checkInstalled(
    destination,
    renders.flatMap(({ output }) => output),
    chart.release,
    job,
  ))
    ? renders
    : [];
}

function hasSameApis({ apis, ownApiVersions }: RenderInputs, now: ClusterApis): boolean {
  const digest = ({ kubeVersion, apiVersions }: ClusterApis): string =>
    digestOf([kubeVersion, [...new Set([...apiVersions, ...ownApiVersions])].sort()]);
  return digest(apis) === digest(now);
}

/** The render, if the cluster would not make it any different now. `isUnsure` says that something else may. */
async function confirmRender(job: RenderJob, render: OwnRender, isUnsure: boolean): Promise<ChartRender | undefined> {
  const { chart, reader, stored } = job;
  const { inputs } = render;
  if (isUnderway(stored, render) && !isUnsure) return render;
  const change = await checkLookups(render, reader);
  if (change === "certain") return undefined;
  const onlyApisDiffer = change === "none" && !isUnsure;
  if (onlyApisDiffer && hasSameApis(inputs, chart.apis)) return render;

  const target = { ...render, baseValues: inputs.reusedValues ? fieldsAt(render.summary.config) : undefined };
  const first = await renderAs(job, target);
  // Helm does not say which APIs a chart asked about, so it is shown the old ones and the new.
  const reference = onlyApisDiffer ? (await renderAs(job, target, inputs.apis)).manifests : render.output;
  if (!(await rendersAlike(job, target, first, reference))) return undefined;
  return { ...render, inputs: { ...inputs, apis: chart.apis, lookups: first.lookups } };
}

/** The revision whose values and random draws the next one may go on from. */
async function readDeployed({ state, destination, signal }: RenderJob): Promise<StoredRender | undefined> {
  const { release, revisions } = state;
  const deployed = findDeployed(revisions) ?? (isInstalledInHelm(revisions) ? revisions.at(-1) : undefined);
  const stored = deployed && (await readRevision({ ...destination, release, signal }, deployed.version));
  return stored && importRelease(stored, release, deployed.uid);
}

/** Helm would reuse these values unasked. Dropping them unasked could shrink a database to the chart's defaults. */
function checkValuesGiven(
  { reuseValues, resetValues, chart }: RenderJob,
  inherited: StoredRender | undefined,
  areGiven: boolean,
): void {
  if (areGiven || reuseValues || resetValues || Object.keys(fieldsAt(inherited?.summary.config)).length === 0) return;
  throw new FairleadError(
    "refused",
    `The Helm release ${formatRelease(chart.release)} has values, and none were given, so nothing was written. ` +
      "Give the values, pass --reuse-values to keep the release's, or pass --reset-values to take the chart's defaults.",
  );
}

/** Renders the next revision, which is an install only if nothing shows that the chart has been deployed before. */
async function renderNext(job: RenderJob, recorded: readonly StoredRender[], baseValues: Fields | undefined) {
  const { state, stored, destination, chart } = job;
  const wasDeployed = recorded.some(
    ({ id, action }) => action !== "install" || state.recorded.some((each) => each.id === id && each.isDeployed),
  );
  const renderUpgrade = async () => {
    const unversioned = stored?.state.renders || isDeleted(stored) ? 0 : (stored?.state.revision ?? 0);
    const target: RenderTarget = {
      action: "upgrade",
      version: Math.max(state.version || unversioned, 1) + 1,
      baseValues,
    };
    return { target, output: await renderAs(job, target) };
  };
  if (findDeployed(state.revisions)) return renderUpgrade();
  // The chart's name shows only in a render, and a chart that joins others under their release's name is installed.
  const upgrade = wasDeployed ? await renderUpgrade() : undefined;
  if (upgrade && recorded.some(({ summary }) => isSameChart(summary, upgrade.output.release))) return upgrade;
  const target: RenderTarget = { action: "install", version: state.version + 1, baseValues };
  const output = await renderAs(job, target);
  return (await checkInstalled(destination, output.manifests, chart.release, job))
    ? (upgrade ?? renderUpgrade())
    : { target, output };
}

function isSameChart(...releases: readonly Pick<StoredRender["summary"], "chart">[]): boolean {
  return new Set(releases.map(({ chart }) => at(chart, "metadata", "name"))).size === 1;
}

function recordRender(
  { chart }: RenderJob,
  { action, version, baseValues }: RenderTarget,
  output: ObservedOutput,
): ChartRender & OwnRender {
  const { release: printed, manifests, lookups, subcharts, ownApiVersions, isSelfContained } = output;
  const { files, values, patches } = chart.digests;
  return {
    ...{ id: randomBytes(8).toString("hex"), release: chart.release, action, version, printed, output: manifests },
    digest: digestRelease(printed),
    summary: summarizeRelease(printed),
    inputs: {
      ...{ values, patches, subcharts, lookups, ownApiVersions, apis: chart.apis },
      files: isSelfContained ? files : undefined,
      reusedValues: baseValues && true,
    },
  };
}

/** A new revision of an input that is deployed already, as at a takeover or for a new patch, keeps its random values. */
async function keepRandomValues(
  job: RenderJob,
  next: ChartRender,
  earlier: readonly Manifest[],
  rendered: Awaited<ReturnType<typeof renderNext>>,
): Promise<ChartRender> {
  const kept = earlier.filter((manifest) => !isFromCrds(manifest));
  const crds = next.output.filter(isFromCrds);
  const fresh = next.output.slice(crds.length);
  if (kept.length !== fresh.length || !(await rendersAlike(job, rendered.target, rendered.output, kept))) return next;
  const output = [
    ...crds,
    ...fresh.map((manifest, index) => ({ ...manifest, object: kept[index]?.object ?? manifest.object })),
  ];
  return { ...next, output, printed: next.printed && { ...next.printed, manifest: undefined } };
}

const isOwn = (render: StoredRender): render is OwnRender => render.inputs !== undefined;

async function chooseRender(job: RenderJob): Promise<ChartRender> {
  const { chart, state, rerender, reuseValues = false } = job;
  const { files, values, patches } = chart.digests;
  const recorded = await findRecorded(job);
  const reusable = rerender ? [] : recorded.filter(isOwn);
  const isAsWritten = ({ inputs }: OwnRender): boolean =>
    inputs.values === values && reuseValues === Boolean(inputs.reusedValues);
  const same = reusable.find(
    (each) => each.inputs.files === files && each.inputs.patches === patches && values && isAsWritten(each),
  );
  const confirmed = same && (await confirmRender(job, same, false));
  if (confirmed) return confirmed;

  const deployed = state.unrecorded.length > 0 || reuseValues ? await readDeployed(job) : undefined;
  const inherited = deployed ?? recorded.find(({ inputs }) => reuseValues || !inputs || inputs.reusedValues);
  checkValuesGiven(job, inherited, chart.hasValues);
  const rendered = await renderNext(job, recorded, reuseValues ? fieldsAt(inherited?.summary.config) : undefined);
  const next = recordRender(job, rendered.target, rendered.output);
  checkValuesGiven(job, inherited, Object.keys(fieldsAt(next.summary.config)).length > 0);
  if (rerender || same) return next;

  // The files or the values were written differently, and may still be the same to Helm.
  const alike = reusable.find(
    ({ digest, inputs }) => digest === next.digest && inputs.subcharts === next.inputs.subcharts,
  );
  if (alike?.inputs.patches === patches) {
    const rewritten = {
      ...alike,
      inputs: { ...alike.inputs, files: next.inputs.files, values, reusedValues: next.inputs.reusedValues },
    };
    return (await confirmRender(job, rewritten, !isAsWritten(alike))) ?? next;
  }
  if (alike)
    return (await checkLookups(alike, job.reader)) === "certain"
      ? next
      : keepRandomValues(job, next, alike.output, rendered);
  if (next.action === "install") return next;
  const ownFiles = new Set(next.output.map(({ origin }) => origin.file));
  const unrendered = job.manifests.filter((manifest) => !renderOf(manifest) && ownFiles.has(manifest.origin.file));
  const helms = inherited && !inherited.inputs && inherited.digest === next.digest ? inherited.output : undefined;
  return keepRandomValues(job, next, helms ?? unrendered, rendered);
}

export async function renderRelease(
  destination: ReleaseDestination,
  revision: RecordedRevision,
  chart: LoadedChart,
  request: ReleaseRequest,
): Promise<ChartRender> {
  const { signal, reuseValues, resetValues } = request;
  if (reuseValues && resetValues)
    throw new FairleadError("input", "--reuse-values and --reset-values cannot go together.");
  const [catalog, state] = await Promise.all([
    destination.cluster.catalog({ signal }),
    readReleaseState(destination, chart.release, revision.stored, signal),
  ]);
  const reader = new LookupReader(destination, signal);
  return chooseRender({ ...request, ...revision, destination, chart, catalog, state, reader });
}

/** Whether a render from a while ago still stands, as far as that shows without running Helm. */
export async function checkRender(
  destination: ReleaseDestination,
  stored: Stored | undefined,
  render: StoredRender,
  signal?: AbortSignal,
): Promise<boolean> {
  const state = await readReleaseState(destination, render.release, stored, signal);
  if (!isUpToDate(render, state)) return false;
  if (render.action === "install" && render.version > state.version) {
    const catalog = await destination.cluster.catalog({ signal });
    if (await checkInstalled(destination, render.output, render.release, { catalog, signal })) return false;
  }
  return isUnderway(stored, render) || (await checkLookups(render, new LookupReader(destination, signal))) === "none";
}
