import type { HealthCheck } from "../health/verdict.ts";
import { MINUTE, SECOND } from "../resource/duration.ts";
import type { Manifest } from "../resource/object.ts";
import type { SyncEvent } from "./report.ts";

export const DEFAULT_TIMEOUT = 10 * MINUTE;
export const DEFAULT_SETTLE = 3 * SECOND;

export interface AppOptions {
  /** The app's name: up to 63 lower-case letters, digits and inner hyphens. */
  readonly name: string;
  /** Holds the app's record, and objects that name no namespace. Default: the connection's. */
  readonly namespace?: string;
  /** Aborting it interrupts the call. A run that has begun to write still records what it did, and returns. */
  readonly signal?: AbortSignal;
}

export interface PlanOptions extends AppOptions {
  readonly manifests: readonly Manifest[];
  /** Create the app's namespace if there is none. */
  readonly createNamespace?: boolean;
  /** Delete the app's objects that are no longer declared. */
  readonly prune?: boolean;
  /** Refuse a plan that would create a prerequisite ahead of its wave. */
  readonly strictOrder?: boolean;
  /** Take over objects that belong to another app. */
  readonly adopt?: boolean;
  /** Let an empty set of manifests, or one of hooks alone, prune the whole app. */
  readonly allowEmpty?: boolean;
  /** Refuse to prune if the manifests share no object with the app. Set it when the name is only a guess. */
  readonly requireOverlap?: boolean;
}

/** Durations are in milliseconds. */
export interface RunOptions {
  /** For the whole run; SyncFail hooks get as long again. Default 10 minutes; 0 is no limit. */
  readonly timeout?: number;
  /** Delete bound claims and volumes too, and namespaces and CRDs that hold objects of others. */
  readonly pruneProtected?: boolean;
  readonly onEvent?: (event: SyncEvent) => void;
}

export interface SyncOptions extends PlanOptions, RunOptions {
  /** How long an error that may clear gets to clear. Default 30 s. */
  readonly grace?: number;
  /** How long a new container with no readiness probe must stay up. Default 3 s. */
  readonly settle?: number;
  readonly healthCheck?: HealthCheck;
  /** Where the manifests came from, for `list` and `status` to show. */
  readonly source?: string;
}

export interface StatusOptions extends AppOptions {
  readonly healthCheck?: HealthCheck;
}

export interface DeleteOptions extends AppOptions, RunOptions {}
