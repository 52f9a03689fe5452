import { isEquivalent } from "../../argo/api/application.ts";
import type { ComparedInput, Effect, ReconcileInput } from "../../argo/operation/decision.ts";
import type { ResourceSummary } from "../../argo/status/comparison.ts";
import { describeSyncFailure } from "../../argo/status/results.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { formatRef, toKey } from "../../core/identity.ts";
import { dryRunSync } from "../../engine/prepare/prepare.ts";
import { sync } from "../../engine/sync.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { DestinationContext } from "./context.ts";
import { createApplicationTarget } from "./target.ts";

/** Work that is no operation, and leaves the status of the last one as it is. */
export interface BackgroundTask {
  /** Never rejects. */
  readonly done: Promise<void>;
  abort(): void;
  /** Whether the settings, the request or the sources have changed since it began. */
  isOutdatedBy(later: ReconcileInput): boolean;
}

interface BackgroundTaskInput extends Pick<ComparedInput, "brief" | "sight"> {
  readonly site: SyncTarget;
  readonly signal: AbortSignal;
}

/** Starts a dry run or a correction of drift. `onEnd` is told whether a dry run has passed. */
export function startBackgroundTask(
  deed: Effect & { type: "probe" | "mend" },
  { brief, sight, request }: ComparedInput,
  { services, cache, onWarning }: DestinationContext,
  onEnd: (hasPassed: boolean) => void,
): BackgroundTask {
  const controller = new AbortController();
  const { signal } = controller;
  const input = { brief, sight, signal, site: createApplicationTarget(brief, services) };
  const run = async (): Promise<boolean> => {
    if (deed.type === "probe") {
      return cache.limiter.run("bulk", signal, () => dryRunRetry(deed.keys, input)).catch(() => false);
    }
    const failure = await correctDrift(deed.objects, input).catch(formatMessage);
    const names = deed.objects.map(({ ref }) => formatRef(ref)).join(", ");
    if (failure && !signal.aborted) onWarning(formatMessage(`The drift of ${names} was not undone: ${failure}`));
    return false;
  };
  return {
    done: run().then(onEnd),
    abort: () => controller.abort(),
    isOutdatedBy: (later) =>
      later.brief?.key !== brief.key ||
      !isEquivalent(later.request, request) ||
      (later.sight ?? sight).basis !== sight.basis,
  };
}

/** Whether a sync would now get past what stopped it. It writes nothing. */
async function dryRunRetry(
  keys: readonly string[],
  { brief, sight, site, signal }: BackgroundTaskInput,
): Promise<boolean> {
  const order = { ...brief.options, manifests: sight.desired.manifests, prune: brief.automated?.prune, signal };
  const failed = new Set(keys);
  const { dryRuns } = await dryRunSync(site, order);
  return [...dryRuns].every(([{ key, api }, { rejection }]) => !failed.has(key) || (api && !rejection));
}

/** Applies the drifted objects again. Gives why that failed, if it did. */
async function correctDrift(
  objects: readonly ResourceSummary[],
  input: BackgroundTaskInput,
): Promise<string | undefined> {
  const { brief, sight, site, signal } = input;
  const keys = new Set(objects.map(({ ref }) => toKey(ref)));
  const result = await sync(site, {
    ...brief.options,
    manifests: sight.desired.manifests,
    signal,
    only: (ref) => keys.has(toKey(ref)),
    leavesLastWave: true,
  });
  return result.outcome === "succeeded" ? undefined : describeSyncFailure(result);
}
