/** Keeps a sync from dropping values that it was never given. */
import { FairleadError } from "../resource/errors.ts";
import { fieldsAt } from "../resource/json.ts";
import { formatRelease, type StoredRender } from "../resource/release.ts";
import { importRelease } from "./document.ts";
import type { RenderJob } from "./dry-runs.ts";
import { findDeployed, isInstalledInHelm } from "./state.ts";
import { readRevision } from "./storage.ts";

/** The revision whose values a sync has to be told to keep or to drop, since they were not given to Fairlead. */
export async function findInherited(
  job: RenderJob,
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
  Object.keys(fieldsAt(render?.summary.config)).length > 0;

/**
 * Throws if a sync with no values would drop the release's. Helm would reuse them, and dropping them unasked could
 * shrink a database to the chart's defaults.
 */
export function refuseToDropValues(
  { reuseValues, resetValues, chart }: RenderJob,
  inherited: StoredRender | undefined,
): void {
  if (reuseValues || resetValues || !hasValues(inherited)) return;
  throw new FairleadError(
    "refused",
    `The Helm release ${formatRelease(chart.release)} has values, and none were given, so nothing was written. ` +
      "Give the values, pass --reuse-values to keep the release's, or pass --reset-values to take the chart's defaults.",
  );
}

/** Throws if a first sync of live objects would go on from values that it may not read. */
export function refuseUnseenValues(
  { state, stored, chart, reuseValues, resetValues }: RenderJob,
  next: StoredRender,
): void {
  const needsThem = reuseValues || !(hasValues(next) || resetValues);
  if (!state.isUnreadable || stored || next.action === "install" || !needsThem) return;
  throw new FairleadError(
    "denied",
    `The Helm release ${formatRelease(chart.release)} may have values, which cannot be read: ${state.storageProblem}. ` +
      "Give the values, or pass --reset-values to take the chart's defaults.",
  );
}
