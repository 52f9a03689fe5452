import { listResources } from "../../argo/ownership.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { type ComparisonResult, toComparisonResult } from "../../argo/status/comparison.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { FairleadError } from "../../core/errors.ts";
import { toKey } from "../../core/identity.ts";
import { redactError } from "../../core/redact.ts";
import { type Comparison, compare } from "../../engine/compare.ts";
import { recordTrackedObjects } from "../../engine/history/adopt-tracked.ts";
import { migrateRecord } from "../../engine/history/migration.ts";
import { readDeployedManifests } from "../../engine/history/revisions.ts";
import { migrateStamps } from "../../engine/history/stamps.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { WorkOptions } from "../runtime/work-limiter.ts";
import type { DestinationContext } from "./context.ts";
import { type CacheOptions, createApplicationTarget, createCachedTarget } from "./target.ts";

/** Migrates the record. If it is locked, the operation that holds the lock does that, or the next comparison. */
async function migrate(context: DestinationContext, resolved: ResolvedApplication, signal: AbortSignal): Promise<void> {
  await migrateRecord(createApplicationTarget(resolved, context.services), signal).catch((error) => {
    signal.throwIfAborted();
    if (!(error instanceof FairleadError && error.code === "locked")) context.onError(error);
  });
}

export type CompareOptions = WorkOptions & CacheOptions;

/** `raw` has the live objects too, which are only for the tracker. */
export async function compareManifests(
  context: DestinationContext,
  resolved: ResolvedApplication,
  desired: ManifestResponse,
  options: CompareOptions,
): Promise<{ raw: Comparison; result: ComparisonResult }> {
  const [{ cache, services }, { signal }] = [context, options];
  // What awaits confirmation counts as prunable, since it is an operation that asks for that.
  const runRequest = { ...resolved.options, manifests: desired.manifests, confirmDeletion: true, signal };
  const target = createCachedTarget(resolved, context, options);
  const compareNow = (): Promise<Comparison> =>
    cache.limiter.runOn(target, options, (limited) => compare(limited, runRequest));
  const first = await compareNow();
  // Only the status knows of what Argo CD deployed and the sources no longer declare, and it is about to be replaced.
  const known = new Set(first.objects.map(({ ref }) => toKey(ref)));
  const dropped = first.recorded ? [] : listResources(context.getApplication()).filter((ref) => !known.has(toKey(ref)));
  const hasAdopted =
    dropped.length > 0 &&
    (await recordTrackedObjects({ ...target, caches: undefined }, runRequest, dropped, "undeclared"));
  const compared = hasAdopted ? await compareNow() : first;
  signal.throwIfAborted();
  if (compared.needsMigration) await migrate(context, resolved, signal);
  await migrateStamps(target, compared, signal).catch((error) => {
    signal.throwIfAborted();
    const message = `A stamp could not be given the installation's ID: ${formatMessage(redactError(error, compared.redact))}`;
    services.log({ level: "warn", application: resolved.app.application?.name, message });
  });
  return { raw: compared, result: toComparisonResult(resolved, desired, compared) };
}

/** The manifests of the last sync, from the record. */
export async function readDeployed(
  context: DestinationContext,
  resolved: ResolvedApplication,
  signal: AbortSignal,
): Promise<ManifestResponse | undefined> {
  const manifests = await readDeployedManifests(createCachedTarget(resolved, context), signal);
  return manifests && { manifests, revisions: [], types: [], repeated: [] };
}
