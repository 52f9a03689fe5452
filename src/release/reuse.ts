/** Tells whether a recorded render still stands, so that no password, certificate or timestamp is drawn again. */
import type { Stored } from "../record/store.ts";
import { digestOf, fieldsAt } from "../resource/json.ts";
import { type ClusterApis, type RenderInputs, rendersOf, type StoredRender } from "../resource/release.ts";
import { type RenderJob, renderAs, rendersAlike } from "./draws.ts";
import { checkInstalled } from "./liveness.ts";
import { checkLookups, LookupReader } from "./lookups.ts";
import { isInstalledInHelm, isUpToDate, type ReleaseDestination, readReleaseState } from "./state.ts";

/** A render that Fairlead made, and so knows the inputs of. */
export type OwnRender = StoredRender & { readonly inputs: RenderInputs };

export function isOwnRender(render: StoredRender): render is OwnRender {
  return render.inputs !== undefined;
}

/** Whether a sync of this render has begun, and none has succeeded. */
function isDeploying(stored: Stored | undefined, render: StoredRender): boolean {
  return Boolean(stored?.state.renders?.some(({ id, isDeployed }) => id === render.id && !isDeployed));
}

/** An operation that is running or was cut short ends as it began, whatever its own writes have changed. */
function isUnderway(stored: Stored | undefined, render: StoredRender): boolean {
  return isDeploying(stored, render) && (stored?.state.operation.outcome ?? "interrupted") === "interrupted";
}

/** The renders of this release that are deployed now. There are several where an Application's charts share its name. */
export async function findRecorded(job: RenderJob): Promise<StoredRender[]> {
  const { state, manifests, destination, chart } = job;
  if (state.unrecorded.length > 0) return [];
  const renders = rendersOf(manifests).filter(({ id }) => state.recorded.some((each) => each.id === id));
  const wasInHelm = state.recorded.some(({ isInHelm, isDeployed }) => isInHelm && isDeployed);
  if (!wasInHelm || isInstalledInHelm(state.revisions)) return renders;
  // Either Helm has uninstalled it, or only Helm's Secrets have been deleted.
  const output = renders.flatMap((render) => render.output);
  return (await checkInstalled(destination, output, chart.release, job)) ? renders : [];
}

function hasSameApis({ apis, ownApiVersions }: RenderInputs, now: ClusterApis): boolean {
  const digest = ({ kubeVersion, apiVersions }: ClusterApis): string =>
    digestOf([kubeVersion, [...new Set([...apiVersions, ...ownApiVersions])].sort()]);
  return digest(apis) === digest(now);
}

/**
 * Gives the render, with its inputs up to date, unless the chart would come out differently now. `isRewritten` says that
 * the values are the same to Helm's JSON, which does not show their types.
 */
export async function confirmRender(
  job: RenderJob,
  render: OwnRender,
  isRewritten: boolean,
): Promise<OwnRender | undefined> {
  const { chart, reader, stored } = job;
  const { inputs, summary } = render;
  if (isUnderway(stored, render) && !isRewritten) return render;
  const change = await checkLookups(render, reader, isDeploying(stored, render));
  if (change === "certain") return undefined;
  const onlyApisMayDiffer = change === "none" && !isRewritten;
  if (onlyApisMayDiffer && hasSameApis(inputs, chart.apis)) return render;

  const first = await renderAs(job, inputs.target, inputs.reusedValues ? fieldsAt(summary.config) : undefined);
  // Helm does not say which APIs a chart asked about, so it is shown the old ones and the new.
  const withOldApis = { ...job, chart: { ...chart, apis: inputs.apis } };
  const reference = onlyApisMayDiffer
    ? (await renderAs(withOldApis, inputs.target, first.baseValues)).manifests
    : render.output;
  if (!(await rendersAlike(job, first, reference))) return undefined;
  return { ...render, inputs: { ...inputs, apis: chart.apis, lookups: first.lookups } };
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
  if (isUnderway(stored, render)) return true;
  return (await checkLookups(render, new LookupReader(destination, signal), isDeploying(stored, render))) === "none";
}
