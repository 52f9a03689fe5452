/** Tells whether a recorded render still stands, so that no password, certificate or timestamp is generated again. */
import { getFields } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { collectRenders, type StoredRender } from "../core/release.ts";
import { isLastingHelmHook } from "../plan/desired/hooks.ts";
import type { StoredRecord } from "../record/store.ts";
import { hasSameApis, isDeploying, isUnderway, type OwnRender, type ReleaseJob } from "./decide.ts";
import { matchesIgnoringRandomValues, renderAs } from "./dry-run.ts";
import { compareLookups, LookupReader } from "./lookups.ts";
import {
  detectAnyLive,
  detectInstalled,
  isInstalledInHelm,
  isUpToDate,
  type LiveReadContext,
  type ReleaseDestination,
  readReleaseState,
} from "./state.ts";

/** The renders of this release that are deployed now. There are several where an Application's charts share its name. */
export async function loadRecordedRenders(job: ReleaseJob): Promise<StoredRender[]> {
  const { state, manifests, destination, chart } = job;
  if (state.unrecorded.length > 0) return [];
  const renders = collectRenders(manifests).filter(({ id }) => state.recorded.some((each) => each.id === id));
  const wasInHelm = state.recorded.some(({ usesHelmStorage, isDeployed }) => usesHelmStorage && isDeployed);
  if (!wasInHelm || isInstalledInHelm(state.revisions)) return renders;
  // Either Helm has uninstalled it, or only Helm's Secrets have been deleted.
  const output = renders.flatMap((render) => render.output);
  return (await detectInstalled(destination, output, chart.release, job)) ? renders : [];
}

/** Whether a deployed render has lost all its objects, as with its namespace, and only its install hooks can bring them all back. */
export async function detectWiped(
  destination: ReleaseDestination,
  { output, release }: StoredRender,
  read: LiveReadContext,
): Promise<boolean> {
  const isMadeByInstall = ({ object }: Manifest): boolean => {
    const { "helm.sh/hook": events = "", "helm.sh/hook-delete-policy": policies = "" } =
      object.metadata.annotations ?? {};
    return isLastingHelmHook(object) && events.includes("-install") && !policies.includes("hook-succeeded");
  };
  return output.some(isMadeByInstall) && !(await detectAnyLive(destination, output, release, read));
}

/**
 * Gives the render, with its inputs up to date, unless the chart would come out differently now. `isRewritten` says that
 * the values are the same to Helm's JSON, which does not show their types.
 */
export async function confirmRender(
  job: ReleaseJob,
  render: OwnRender,
  isRewritten: boolean,
): Promise<OwnRender | undefined> {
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
  const read = { catalog: await destination.cluster.readCatalog({ signal }), signal };
  const isNew = render.version > state.version;
  if (
    isNew &&
    render.action === "install" &&
    state.version === 0 &&
    (await detectInstalled(destination, render.output, render.release, read))
  )
    return false;
  if (!isNew && !isDeploying(stored, render) && (await detectWiped(destination, render, read))) return false;
  if (isUnderway(stored, render)) return true;
  return (await compareLookups(render, new LookupReader(destination, signal), isDeploying(stored, render))) === "none";
}
