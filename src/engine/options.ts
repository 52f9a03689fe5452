import type { Deadline } from "../core/deadline.ts";
import type { Labels, Manifest } from "../core/object.ts";
import type { Redact } from "../core/redact.ts";
import { SECOND } from "../core/units.ts";
import type { HealthCheck } from "../health/verdict.ts";
import type { ExclusionOptions } from "../plan/desired/exclusions.ts";
import type { IgnoreRule } from "../plan/diff/ignore/rules.ts";
import type { SyncEvent } from "./result.ts";

export const DEFAULT_SETTLE = 3 * SECOND;
export const DEFAULT_HISTORY_LIMIT = 10;

/** @internal What a run is given by the call that supervises it. */
export interface Supervision {
  readonly deadline: Deadline;
  /** Hides every secret value that is known so far. */
  readonly redact: Redact;
  /** Takes a redactor that knows the live and recorded Secrets, beside those of the run's manifests. */
  learn(redact: Redact): void;
}

export interface AppOptions {
  /** The app's name: up to 63 lower-case letters, digits and inner hyphens. */
  readonly name: string;
  /** The namespace of the app's record, and of objects that name none. Default: the connection's. */
  readonly namespace?: string;
  /** Aborting it interrupts the call. A run that has begun to write still records what it did, and returns. */
  readonly signal?: AbortSignal;
}

/** What an Argo CD Application says beside its source. It is kept with each revision, for `rollback` and `delete`. */
export interface AppSettings {
  /** Argo CD's sync options, such as `Prune=false`. An object's `argocd.argoproj.io/sync-options` overrides them. */
  readonly syncOptions?: readonly string[];
  /** The fields that are left out of a diff and, with `RespectIgnoreDifferences=true`, left alone by an update. */
  readonly ignoreDifferences?: readonly IgnoreRule[];
  /** The metadata to keep on the app's namespace, which this creates if there is none. */
  readonly managedNamespaceMetadata?: { readonly labels?: Labels; readonly annotations?: Labels };
}

/** What a run may do that it would otherwise refuse or leave. */
export interface Overrides {
  /** Delete CRDs, bound claims and volumes too, and namespaces that hold objects of others. */
  readonly pruneProtected?: boolean;
  /** Delete objects whose sync options say `Prune=confirm` or `Delete=confirm`. */
  readonly confirmDeletion?: boolean;
  /** Run no hook. */
  readonly skipHooks?: boolean;
}

export interface ApplyOptions extends AppOptions, Overrides {
  /** Delete the app's objects that are no longer declared. */
  readonly prune?: boolean;
  /** Refuse a plan that would create a prerequisite ahead of its wave. */
  readonly strictOrder?: boolean;
  /** Take over objects that belong to another app. */
  readonly adopt?: boolean;
  /** Delete and create an object whose change is to an immutable field. */
  readonly recreate?: boolean;
}

export interface PlanOptions extends ApplyOptions, AppSettings, ExclusionOptions {
  readonly manifests: readonly Manifest[];
  /** @internal A diff is for readers who may have no right to Secrets. */
  readonly hidesSensitiveValues?: boolean;
  /** Create the app's namespace if there is none. */
  readonly createNamespace?: boolean;
  /** Let an empty set of manifests, or one of hooks alone, prune the whole app. */
  readonly allowEmpty?: boolean;
  /** Refuse to prune if the manifests share no object with the app. Set it when the name is only a guess. */
  readonly requireOverlap?: boolean;
}

/** Durations are in milliseconds. */
export interface RunOptions {
  /** The run's time limit. SyncFail hooks and a rollback each get as long again. Default 10 minutes; 0 is no limit. */
  readonly timeout?: number;
  /** How long an error that may clear gets to clear. Default 30 s. */
  readonly grace?: number;
  /** How long a new container with no readiness probe must stay up. Default 3 s. */
  readonly settle?: number;
  readonly healthCheck?: HealthCheck;
  readonly onEvent?: (event: SyncEvent) => void;
  /** @internal */
  readonly supervision?: Supervision;
}

export interface SyncOptions extends PlanOptions, RunOptions {
  /** Where the manifests came from, for `list`, `status` and `history` to show. */
  readonly source?: string;
  /** @internal For the record's head. */
  readonly instance?: string;
  /** Takes a chart's NOTES once a new revision of it is running. They may hold passwords, and go nowhere else. */
  readonly onNotes?: (notes: string) => void;
  /** After a failure or a timeout, go back to the last revision that succeeded. */
  readonly rollbackOnFailure?: boolean;
  /** How many revisions to keep, beside the last one that succeeded. Default 10. */
  readonly historyLimit?: number;
}

/** Without `prune`, a rollback still removes what the revisions after its target added. */
export interface RollbackOptions extends ApplyOptions, RunOptions {
  /** The revision to go back to. Default: the last one that succeeded before the present one. */
  readonly revision?: number;
}

export interface TestOptions extends AppOptions, RunOptions {}

export interface StatusOptions extends AppOptions {
  readonly healthCheck?: HealthCheck;
}

export interface DeleteOptions extends AppOptions, Overrides, RunOptions {
  /** Leave the objects that were there before the app took them over. */
  readonly keepAdopted?: boolean;
}
