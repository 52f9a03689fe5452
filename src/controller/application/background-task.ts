import type { ComparedInput } from "../../argo/operation/decision.ts";
import type { ResourceSummary } from "../../argo/status/comparison.ts";
import { describeSyncFailure } from "../../argo/status/results.ts";
import { toKey } from "../../core/identity.ts";
import { prepareSync } from "../../engine/prepare/prepare.ts";
import { sync } from "../../engine/sync.ts";
import type { SyncTarget } from "../../engine/target.ts";

/* Work that is no operation, and leaves the status of the last one as it is. */

type BackgroundTaskInput = Pick<ComparedInput, "brief" | "sight"> & {
  readonly site: SyncTarget;
  readonly signal: AbortSignal;
};

/** Whether a sync would now get past what stopped it. It writes nothing. */
export async function dryRunRetry(
  keys: readonly string[],
  { brief, sight, site, signal }: BackgroundTaskInput,
): Promise<boolean> {
  const order = { ...brief.options, manifests: sight.desired.manifests, prune: brief.automated?.prune, signal };
  const culprits = new Set(keys);
  const { dryRuns: trials } = await prepareSync(site, order, "plan");
  return [...trials].every(([{ key, api }, { rejection }]) => !culprits.has(key) || (api && !rejection));
}

/** Gives why it failed, if it did. */
export async function correctDrift(
  objects: readonly ResourceSummary[],
  ground: BackgroundTaskInput,
): Promise<string | undefined> {
  const { brief, sight, site, signal } = ground;
  const keys = new Set(objects.map(({ ref }) => toKey(ref)));
  const result = await sync(site, {
    ...{ ...brief.options, manifests: sight.desired.manifests, signal },
    only: (ref) => keys.has(toKey(ref)),
    leavesLastWave: true,
  });
  return result.outcome === "succeeded" ? undefined : describeSyncFailure(result);
}
