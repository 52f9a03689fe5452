import type { ObjectRef } from "../../core/identity.ts";
import { isFields, toJson } from "../../core/json.ts";
import type { Labels, ObjectMeta } from "../../core/object.ts";
import type { HealthStatus } from "../../health/verdict.ts";
import type { IgnoreRule } from "../../plan/diff/ignore/rules.ts";
import type { Source } from "../../source/source.ts";

/*
 * Argo CD's Application, as far as Fairlead reads or writes it. Argo CD's CRD drops any other field of the status, so
 * whatever must outlive a process is kept in these.
 */

export interface Application {
  readonly apiVersion: "argoproj.io/v1alpha1";
  readonly kind: "Application";
  readonly metadata: ObjectMeta & { readonly name: string; readonly namespace: string };
  readonly spec: ApplicationSpec;
  /** Asks for a sync. The controller removes it when that has ended. */
  readonly operation?: Operation;
  readonly status?: ApplicationStatus;
  readonly [field: string]: unknown;
}

export interface ApplicationSpec {
  readonly project: string;
  readonly source?: Source;
  /** Several sources. If it is set, `source` is ignored. */
  readonly sources?: readonly Source[];
  readonly destination: ApplicationDestination;
  readonly syncPolicy?: SyncPolicy;
  readonly ignoreDifferences?: readonly IgnoreRule[];
  readonly info?: readonly InfoItem[];
  readonly revisionHistoryLimit?: number;
}

export interface ApplicationDestination {
  readonly server?: string;
  readonly name?: string;
  readonly namespace?: string;
}

export interface SyncPolicy {
  readonly automated?: {
    readonly enabled?: boolean;
    readonly prune?: boolean;
    readonly selfHeal?: boolean;
    readonly allowEmpty?: boolean;
  };
  readonly syncOptions?: readonly string[];
  readonly retry?: RetryStrategy;
  readonly managedNamespaceMetadata?: { readonly labels?: Labels; readonly annotations?: Labels };
}

export interface RetryStrategy {
  /** How many times to retry. Negative is no limit. */
  readonly limit?: number;
  readonly backoff?: { readonly duration?: string; readonly factor?: number; readonly maxDuration?: string };
  /** Retry with the latest revision. */
  readonly refresh?: boolean;
}

export interface InfoItem {
  readonly name: string;
  readonly value: string;
}

export interface OperationInitiator {
  readonly automated?: boolean;
  readonly username?: string;
}

/** The revisions of the sources. Singular fields go with `spec.source`, and the plural ones with `spec.sources`. */
export interface RevisionFields {
  readonly revision?: string;
  readonly revisions?: readonly string[];
}

export interface SourceFields {
  readonly source?: Source;
  readonly sources?: readonly Source[];
}

export interface Operation {
  readonly sync?: SyncOperationSpec;
  readonly initiatedBy?: OperationInitiator;
  readonly retry?: RetryStrategy;
  readonly info?: readonly InfoItem[];
}

export interface SyncOperationSpec extends RevisionFields, SourceFields {
  readonly prune?: boolean;
  readonly dryRun?: boolean;
  /** The only resources to sync. No hook runs. */
  readonly resources?: readonly ResourceName[];
  readonly syncOptions?: readonly string[];
  readonly syncStrategy?: {
    readonly apply?: { readonly force?: boolean };
    readonly hook?: { readonly force?: boolean };
  };
  readonly autoHealAttemptsCount?: number;
}

export interface ResourceName {
  readonly group?: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
}

export type SyncStatus = "Synced" | "OutOfSync" | "Unknown";
export type { HealthStatus };
export type OperationPhase = "Running" | "Terminating" | "Succeeded" | "Failed" | "Error";

export interface ApplicationStatus {
  readonly sync?: RevisionFields & { readonly status: SyncStatus; readonly comparedTo?: ComparedTo };
  readonly health?: { readonly status?: HealthStatus; readonly message?: string; readonly lastTransitionTime?: string };
  readonly resources?: readonly ResourceStatus[];
  readonly operationState?: OperationState;
  readonly conditions?: readonly ApplicationCondition[];
  /** The full syncs that succeeded, the oldest first. */
  readonly history?: readonly RevisionHistory[];
  readonly reconciledAt?: string;
  readonly sourceType?: string;
  readonly sourceTypes?: readonly string[];
  readonly summary?: { readonly images?: readonly string[] };
  readonly controllerNamespace?: string;
}

/** The part of the spec that a status describes. */
export interface ComparedTo extends SourceFields {
  readonly destination: ApplicationDestination;
  readonly ignoreDifferences?: readonly IgnoreRule[];
}

export interface ResourceStatus extends ResourceName {
  readonly version?: string;
  readonly status?: SyncStatus;
  readonly health?: { readonly status?: HealthStatus; readonly message?: string };
  readonly hook?: boolean;
  readonly syncWave?: number;
  readonly requiresPruning?: boolean;
  readonly requiresDeletionConfirmation?: boolean;
}

export interface OperationState {
  readonly operation: Operation;
  readonly phase: OperationPhase;
  readonly message?: string;
  readonly syncResult?: RevisionFields & SourceFields & { readonly resources?: readonly ResourceResult[] };
  readonly startedAt: string;
  readonly finishedAt?: string;
  readonly retryCount?: number;
}

export interface ResourceResult extends Required<ResourceName> {
  readonly version: string;
  readonly status?: "Synced" | "SyncFailed" | "Pruned" | "PruneSkipped";
  readonly message?: string;
  readonly hookType?: string;
  readonly hookPhase?: OperationPhase;
  readonly syncPhase?: string;
}

export interface ApplicationCondition {
  /** Such as `ComparisonError` or `SharedResourceWarning`. */
  readonly type: string;
  readonly message: string;
  readonly lastTransitionTime?: string;
}

/** A full sync that succeeded. */
export interface RevisionHistory extends RevisionFields, SourceFields {
  readonly id: number;
  readonly deployedAt: string;
  readonly deployStartedAt?: string;
  readonly initiatedBy?: OperationInitiator;
}

/** The fields that Go keeps as they are written, so that in them `false` is not the same as nothing. */
const FREE_FORM = new Set(["valuesObject", "commonLabels", "commonAnnotations"]);

/** Removes what Argo CD's Go structs drop. Nulls go everywhere, as it writes its status with a merge patch. */
export function omitEmpty(value: unknown, isFreeForm = false): unknown {
  if (Array.isArray(value)) {
    return value.length > 0 || isFreeForm ? value.map((item) => omitEmpty(item, isFreeForm)) : undefined;
  }
  if (!isFields(value)) return value === null || (!isFreeForm && (value === "" || value === false)) ? undefined : value;
  const fields = Object.entries(value)
    .map(([key, field]) => [key, omitEmpty(field, isFreeForm || FREE_FORM.has(key))] as const)
    .filter(([key, field]) => field !== undefined && (isFreeForm || toJson(field) !== "{}" || !FREE_FORM.has(key)));
  return fields.length > 0 || isFreeForm ? Object.fromEntries(fields) : undefined;
}

/** Whether two values are the same once they have been through Argo CD's Go structs. */
export function isEquivalent(a: unknown, b: unknown): boolean {
  return toJson(omitEmpty(a)) === toJson(omitEmpty(b));
}

/** The sources as a list, from either field. Argo CD writes an empty `source` beside `sources`. */
export function getSources(fields: SourceFields | undefined): readonly Source[] {
  const { source, sources } = fields ?? {};
  if (sources?.length) return sources;
  return source && omitEmpty(source) ? [source] : [];
}

export function getRevisions({ revision, revisions }: RevisionFields = {}): readonly string[] {
  if (revisions?.some(Boolean)) return revisions;
  return revision ? [revision] : [];
}

/** What Argo CD calls an Application while it renders it. `home` is the controller's namespace. */
export function toInstanceName({ name, namespace }: { name: string; namespace?: string }, home: string | undefined) {
  return namespace && home && namespace !== home ? `${namespace}_${name}` : name;
}

/** An Application whose project can be resolved whatever its sources are. */
export function withoutSources(application: Application): Application {
  return { ...application, spec: { ...application.spec, source: undefined, sources: [] } };
}

/** The object that an entry of a status names. */
export function toResourceRef({ group = "", kind, namespace, name }: ResourceName): ObjectRef {
  return { group, kind, namespace, name };
}
