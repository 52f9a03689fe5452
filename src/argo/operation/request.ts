import type { ObjectRef } from "../../core/identity.ts";
import type { InternalSyncOptions } from "../../engine/request.ts";
import type { Source } from "../../source/source.ts";
import {
  getRevisions,
  getSources,
  type InfoItem,
  isEquivalent,
  type Operation,
  type OperationState,
  type RevisionFields,
  type SourceFields,
} from "../api/application.ts";
import { getInfoItem, isRollback } from "../api/operation.ts";
import type { ResolvedApplication } from "../resolve.ts";
import type { ComparisonResult, ResourceSummary } from "../status/comparison.ts";

/* What an `operation` means, and the ones that the controller asks of itself. */

/** Items of an automated operation's `info`. Another replica must be able to tell these from the Application alone. */
const INPUT_HASH_ITEM = "fairlead.dev/basis";
const SPEC_HASH_ITEM = "fairlead.dev/intent";
const RESUMES_ITEM = "fairlead.dev/resumes";

/** Argo CD's retries for an automated sync whose Application names none. */
const DEFAULT_RETRY = { limit: 5 };

export function toRevisionFields({ spec }: ResolvedApplication, revisions: readonly string[]): RevisionFields {
  return spec.sources?.length ? { revisions } : { revision: revisions[0] };
}

export function toSourceFields({ spec }: ResolvedApplication, sources: readonly Source[]): SourceFields {
  return spec.sources?.length ? { sources } : { source: sources[0] };
}

export interface AutomatedSyncScope {
  /** The only objects to sync. No hook runs. */
  readonly objects?: readonly ResourceSummary[];
  /** Whether it takes up the last full sync, and repeats no hook that has succeeded. */
  readonly resumes?: boolean;
  readonly skipsHooks?: boolean;
  readonly heals?: number;
}

export function buildAutomatedOperation(
  resolved: ResolvedApplication,
  comparison: ComparisonResult,
  { objects, resumes, skipsHooks, heals }: AutomatedSyncScope = {},
): Operation {
  const info: InfoItem[] = [
    { name: INPUT_HASH_ITEM, value: comparison.basis },
    { name: SPEC_HASH_ITEM, value: resolved.specHash },
    ...(resumes ? [{ name: RESUMES_ITEM, value: "true" }] : []),
  ];
  return {
    sync: {
      ...toRevisionFields(resolved, comparison.desired.revisions),
      prune: resolved.automated?.prune || undefined,
      syncOptions: resolved.spec.syncPolicy?.syncOptions,
      resources: objects?.map(({ ref }) => ({ ...ref, group: ref.group || undefined })),
      syncStrategy: skipsHooks ? { apply: {} } : undefined,
      autoHealAttemptsCount: heals,
    },
    initiatedBy: { automated: true },
    retry: resolved.spec.syncPolicy?.retry ?? DEFAULT_RETRY,
    info,
  };
}

/** Whether an operation was for what the Application asks for now. */
export function isForCurrentInputs(
  { operation, syncResult }: OperationState,
  resolved: ResolvedApplication,
  comparison: ComparisonResult,
): boolean {
  const basis = getInfoItem(operation, INPUT_HASH_ITEM);
  // In a repository of many apps, most commits leave this one's manifests as they were.
  const hasSameManifests = comparison.recorded?.basis === basis && comparison.recorded?.digest === comparison.digest;
  if (basis !== undefined)
    return basis === comparison.basis || (hasSameManifests && !isForEarlierSpec(operation, resolved));
  const isSameSource = isEquivalent(getSources(syncResult), resolved.sources);
  return !syncResult || (isSameSource && isEquivalent(getRevisions(syncResult), comparison.desired.revisions));
}

/** Whether it is an automated operation that carries the options of an earlier spec, such as its `prune`. */
export function isForEarlierSpec(operation: Operation, resolved: ResolvedApplication | undefined): boolean {
  const specHash = getInfoItem(operation, SPEC_HASH_ITEM);
  return resolved !== undefined && specHash !== undefined && specHash !== resolved.specHash;
}

export function isFullSync({ sync }: Operation): boolean {
  return !sync?.resources?.length && !sync?.dryRun;
}

/** Tests whether a partial sync selects an object; undefined for a full one. No namespace stands for any namespace. */
export function createResourceSelector({ sync }: Operation): ((ref: ObjectRef) => boolean) | undefined {
  if (!sync?.resources?.length) return undefined;
  const keyAt = (group = "", kind = "", name = "", namespace = ""): string => [group, kind, name, namespace].join(" ");
  const chosen = new Set(sync.resources.map(({ group, kind, name, namespace }) => keyAt(group, kind, name, namespace)));
  return ({ group, kind, name, namespace }) =>
    chosen.has(keyAt(group, kind, name, namespace)) || chosen.has(keyAt(group, kind, name));
}

/** The engine's options for one operation, beside the Application's own. */
export function buildOperationOptions(
  operation: Operation,
  { options, automated }: ResolvedApplication,
): Partial<InternalSyncOptions> {
  const { prune, syncOptions = options.syncOptions, syncStrategy } = operation.sync ?? {};
  const only = createResourceSelector(operation);
  const isForcing = !isRollback(operation) && (syncStrategy?.apply?.force || syncStrategy?.hook?.force);
  return {
    prune,
    // With `Replace=true` too, that runs a Job again.
    syncOptions: isForcing ? [...(syncOptions ?? []), "Force=true"] : syncOptions,
    only,
    keepsData: isRollback(operation),
    skipHooks: syncStrategy?.apply !== undefined,
    // An object that is made again loses what it holds.
    recreate: !isRollback(operation) && (options.recreate || isForcing),
    // A heal that waited for a rollout would keep the next drift waiting too.
    skipsLastWaveWait: only && operation.initiatedBy?.automated,
    leavesDrift: operation.initiatedBy?.automated && !automated?.selfHeal,
    resumesIfStartedSince: getInfoItem(operation, RESUMES_ITEM) ? 0 : undefined,
  };
}

/** Whether it is a full sync, and more than a manual request that waits at a gate or was refused there. */
export function isBegunSync(state: OperationState | undefined): boolean {
  if (!state || !isFullSync(state.operation)) return false;
  return state.syncResult !== undefined || state.operation.initiatedBy?.automated === true;
}
