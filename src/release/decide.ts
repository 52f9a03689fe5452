/** The pure decisions about a chart's render: install or upgrade, whether its input has changed, and when to refuse. */
import { FairleadError } from "../core/errors.ts";
import { formatRef, toRef } from "../core/identity.ts";
import { type Fields, getFields, toDigest } from "../core/json.ts";
import { getAnnotation, type Manifest, splitAnnotation } from "../core/object.ts";
import {
  type ChartInputs,
  type ClusterApis,
  collectRenders,
  formatRelease,
  type RevisionTarget,
  type StoredRender,
} from "../core/release.ts";
import type { OptionWording } from "../core/wording.ts";
import type { StoredRecord } from "../record/store.ts";
import type { LoadedChart, ReleaseRequest } from "../source/render/helm/chart.ts";
import type { LookupReader } from "./lookups.ts";
import type { ReleaseContext } from "./state.ts";
import { findDeployed, isDeleted, isInstalledInHelm } from "./state.ts";

/** An app's record, with the manifests of its present revision. */
export interface RecordedRevision {
  readonly stored?: StoredRecord;
  readonly manifests: readonly Manifest[];
  /** Those of the last revision that succeeded, where the present one has not. */
  readonly lastSucceeded: readonly Manifest[];
}

/** A chart, and all that is known of where it is going. */
export interface ReleaseJob extends ReleaseRequest, RecordedRevision, ReleaseContext {
  readonly chart: LoadedChart;
  readonly wording: OptionWording;
  readonly reader: LookupReader;
}

/** A render that Fairlead made, and so knows the inputs of. */
export type OwnRender = StoredRender & { readonly inputs: ChartInputs };

export function isOwnRender(render: StoredRender): render is OwnRender {
  return render.inputs !== undefined;
}

/** Whether a sync of this render has begun, and none has succeeded. */
export function isDeploying(stored: StoredRecord | undefined, render: StoredRender): boolean {
  return Boolean(stored?.state.renders?.some(({ id, isDeployed }) => id === render.id && !isDeployed));
}

/** Whether this render's sync is running or was cut short. It then ends as it began, whatever it has written. */
export function isUnderway(stored: StoredRecord | undefined, render: StoredRender): boolean {
  return isDeploying(stored, render) && (stored?.state.operation.outcome ?? "interrupted") === "interrupted";
}

/** Whether one of these renders has got past its install. */
export function wasDeployed({ state }: ReleaseJob, recorded: readonly StoredRender[]): boolean {
  return recorded.some(
    ({ id, action }) => action !== "install" || state.recorded.some((each) => each.id === id && each.isDeployed),
  );
}

export function targetInstall({ state }: ReleaseJob): RevisionTarget {
  return { action: "install", version: state.version + 1 };
}

/** The next revision as an upgrade. What is live counts as a first one, even if the record and Helm have none. */
export function targetUpgrade({ state, stored }: ReleaseJob): RevisionTarget {
  const withoutRenders = stored && !stored.state.renders && !isDeleted(stored) ? stored.state.revision : 0;
  return { action: "upgrade", version: Math.max(state.version || withoutRenders, 1) + 1 };
}

/** Warns where an upgrade follows an install that never got to its `post-install` hooks. */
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

export function hasValuesAsWritten({ inputs }: OwnRender, { chart, reuseValues = false }: ReleaseJob): boolean {
  return inputs.values === chart.digests.values && reuseValues === Boolean(inputs.reusedValues);
}

/** Whether a render is of these very files, values and patches, which shows without running Helm. */
export function isOfSameFiles(render: OwnRender, job: ReleaseJob): boolean {
  const { files, values, patches } = job.chart.digests;
  if (render.inputs.files !== files || render.inputs.patches !== patches) return false;
  return values !== undefined && hasValuesAsWritten(render, job);
}

export function isOfSameChart({ digest, inputs }: OwnRender, other: OwnRender): boolean {
  return digest === other.digest && inputs.subcharts === other.inputs.subcharts;
}

export function hasSameApis({ apis, ownApiVersions }: ChartInputs, now: ClusterApis): boolean {
  const digest = ({ kubeVersion, apiVersions }: ClusterApis): string =>
    toDigest([kubeVersion, [...new Set([...apiVersions, ...ownApiVersions])].sort()]);
  return digest(apis) === digest(now);
}

/** An earlier revision of the same chart and values as `next`, whose random values may still be live. */
export function findLiveRender(job: ReleaseJob, next: OwnRender, inherited?: StoredRender): StoredRender | undefined {
  const reverted = job.state.unrecorded.length > 0 ? [] : collectRenders(job.lastSucceeded).filter(isOwnRender);
  const byHelm = inherited && !isOwnRender(inherited) && inherited.digest === next.digest ? inherited : undefined;
  return byHelm ?? reverted.find((render) => isOfSameChart(render, next));
}

export const hasValues = (render: StoredRender | undefined): boolean =>
  Object.keys(getFields(render?.summary.config)).length > 0;

/** The values that a render starts from, which with `--reuse-values` are those of an earlier one. */
export function getBaseValues({ reuseValues }: ReleaseJob, earlier: StoredRender | undefined): Fields | undefined {
  return reuseValues ? getFields(earlier?.summary.config) : undefined;
}

/**
 * Throws if a sync with no values would drop the release's. Helm would reuse them, and dropping them unasked could
 * shrink a database to the chart's defaults.
 */
export function refuseToDropValues(job: ReleaseJob, inherited: StoredRender | undefined): void {
  const { reuseValues, resetValues, chart, wording } = job;
  if (reuseValues || resetValues || !hasValues(inherited)) return;
  throw new FairleadError(
    "refused",
    `The Helm release ${formatRelease(chart.release)} has values, and none were given, so nothing was written. ` +
      `Give the values, ${wording.enable("reuseValues")} to keep the release's, or ${wording.enable("resetValues")} to take the chart's defaults.`,
  );
}

/** Throws if a first sync of live objects would go on from values that it may not read. */
export function refuseUnseenValues(job: ReleaseJob, next: StoredRender): void {
  const { state, stored, chart, reuseValues, resetValues, wording } = job;
  const needsThem = reuseValues || !(hasValues(next) || resetValues);
  if (!state.isUnreadable || stored || next.action === "install" || !needsThem) return;
  throw new FairleadError(
    "denied",
    `The Helm release ${formatRelease(chart.release)} may have values, which cannot be read: ${state.storageProblem}. ` +
      `Give the values, or ${wording.enable("resetValues")} to take the chart's defaults.`,
  );
}
