import { isEquivalent } from "../../argo/api/application.ts";
import type { ComparedInput, Effect, ReconcileInput } from "../../argo/operation/decision.ts";
import type { ResourceSummary } from "../../argo/status/comparison.ts";
import { describeSyncFailure } from "../../argo/status/results.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import type { Priority } from "../../core/limiter.ts";
import { dryRunSync } from "../../engine/prepare/prepare.ts";
import { supervise } from "../../engine/supervise.ts";
import { sync } from "../../engine/sync.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { DestinationContext } from "./context.ts";
import { createCachedTarget } from "./target.ts";

/** Work that is no operation, and leaves the status of the last one as it is. */
export interface BackgroundTask {
  /** Never rejects. */
  readonly done: Promise<void>;
  abort(): void;
  /** Whether the settings, the request or the sources have changed since it began. */
  isOutdatedBy(later: ReconcileInput): boolean;
}

interface BackgroundTaskInput extends Pick<ComparedInput, "resolved" | "comparison"> {
  readonly target: SyncTarget;
  readonly signal: AbortSignal;
}

/** Starts a dry run or a correction of drift. `onEnd` is told whether a dry run has passed. */
export function startBackgroundTask(
  effect: Effect & { type: "dryRunRetry" | "correctDrift" },
  { resolved, comparison, request }: ComparedInput,
  context: DestinationContext,
  onEnd: (hasPassed: boolean) => void,
): BackgroundTask {
  const { cache, onWarning } = context;
  const controller = new AbortController();
  const { signal } = controller;
  const runLimited = <T>(priority: Priority, work: (input: BackgroundTaskInput) => Promise<T>): Promise<T> =>
    cache.limiter.runOn(
      createCachedTarget(resolved, context, { isTracked: effect.type === "correctDrift" }),
      { priority, signal },
      (target) => work({ resolved, comparison, signal, target }),
    );
  const run = async (): Promise<boolean> => {
    if (effect.type === "dryRunRetry") {
      return runLimited("bulk", (input) => dryRunRetry(effect.keys, input)).catch(() => false);
    }
    const failure = await runLimited("urgent", (input) => correctDrift(effect.objects, input)).catch(formatMessage);
    const names = effect.objects.map(({ ref }) => formatRef(ref)).join(", ");
    if (failure && !signal.aborted) onWarning(formatMessage(`The drift of ${names} was not undone: ${failure}`));
    return false;
  };
  return {
    done: run().then(onEnd),
    abort: () => controller.abort(),
    isOutdatedBy: (later) =>
      later.resolved?.key !== resolved.key ||
      !isEquivalent(later.request, request) ||
      (later.comparison ?? comparison).basis !== comparison.basis,
  };
}

/** Whether a sync would now get past what stopped it. It writes nothing. */
async function dryRunRetry(
  keys: readonly string[],
  { resolved, comparison, target, signal }: BackgroundTaskInput,
): Promise<boolean> {
  const runRequest = {
    ...resolved.options,
    manifests: comparison.desired.manifests,
    prune: resolved.automated?.prune,
    signal,
  };
  const failed = new Set(keys);
  const { dryRuns } = await dryRunSync(target, runRequest);
  return [...dryRuns].every(([{ key, api }, { rejection }]) => !failed.has(key) || (api && !rejection));
}

/** Applies the drifted objects again. Gives why that failed, if it did. */
async function correctDrift(
  objects: readonly ResourceSummary[],
  input: BackgroundTaskInput,
): Promise<string | undefined> {
  const { resolved, comparison, target, signal } = input;
  const keys = new Set(objects.map(({ ref }) => toKey(ref)));
  const options = {
    ...resolved.options,
    manifests: comparison.desired.manifests,
    signal,
    only: (ref: ObjectRef) => keys.has(toKey(ref)),
    skipsLastWaveWait: true,
  };
  const result = await supervise(options, undefined, (checked) => sync(target, checked));
  return result.outcome === "succeeded" ? undefined : describeSyncFailure(result);
}
