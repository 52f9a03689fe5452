/** The input and the output of `decide`. */
import { type Attempts, NO_ATTEMPTS } from "../../core/backoff.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import type { ApplicationCondition, ApplicationStatus, Operation, OperationState } from "../api/application.ts";
import type { HistoryEntry } from "../api/history.ts";
import type { Blocker, Revisions } from "../api/rollout.ts";
import type { ResolvedApplication } from "../resolve.ts";
import type { ComparisonResult, ResourceSummary } from "../status/comparison.ts";

/** Why a run is stopped. `restarted` leaves the operation open, for this replica or another to go on with. */
export type Interruption = "terminated" | "superseded" | "restarted";

/** How a run ended. */
export type RunResult =
  | { readonly type: "ended"; readonly phase: "Succeeded" | "Failed" | "Error"; readonly message: string }
  /** Later waves are held by these, until someone resumes them. */
  | { readonly type: "suspended"; readonly holders: readonly ObjectRef[] }
  | { readonly type: "interrupted"; readonly why: Interruption };

/** What a run reports. A run is one attempt at an operation, on this replica. */
export interface RunnerState {
  readonly operation: Operation;
  readonly resolved: ResolvedApplication;
  readonly isApproved: boolean;
  readonly message?: string;
  readonly syncResult?: OperationState["syncResult"];
  readonly result?: RunResult;
  /** Whether the sources now declare something else than it applies. */
  readonly hasOtherManifests: boolean;
}

/** The recent attempts at each automatic action. They only delay, so nothing is lost when another replica starts without them. */
export interface BackoffState {
  readonly heals: Attempts;
  readonly prunes: Attempts;
  readonly resumptions: Attempts;
  readonly dryRuns: Attempts;
  /** The manifests and settings that the attempts were made with. */
  readonly inputs?: string;
}

export const INITIAL_BACKOFF: BackoffState = {
  heals: NO_ATTEMPTS,
  prunes: NO_ATTEMPTS,
  resumptions: NO_ATTEMPTS,
  dryRuns: NO_ATTEMPTS,
};

/** All that is known of one Application at the start of a reconcile. */
export interface ReconcileInput {
  readonly now: number;
  /** The checked spec, with its project. Undefined if the Application may not run at all. */
  readonly resolved?: ResolvedApplication;
  /** Why it may not run, or what is wrong with the request. */
  readonly problem?: string;
  /** The Application's `operation`. */
  readonly request?: Operation;
  readonly status: ApplicationStatus;
  /** When a deletion was last approved. */
  readonly approvedAt?: number;
  /** Whether the app has been compared since it was last edited or written to, even if that failed. */
  readonly isFresh: boolean;
  /** The comparison with what the app is to run, if it succeeded and neither a gate nor a rollback holds the app. */
  readonly comparison?: ComparisonResult;
  /** Whether an object may have changed since that comparison. Its health is known sooner than what has changed. */
  readonly mayHaveDrifted?: boolean;
  /** The comparison with the manifests that were deployed last, to which the app is healed if it has no `comparison`. */
  readonly deployed?: ComparisonResult;
  /** For an app that waits for others: how a manual sync stands, as of the comparison that answered `refresh`. */
  readonly gate?: { readonly refresh?: string; readonly latest?: Revisions; readonly blocker?: Blocker };
  readonly history: readonly HistoryEntry[];
  readonly healths: HealthByKey;
  readonly run?: RunnerState;
  /** The state of the background task. `passed` means that a dry run has found nothing in the way. */
  readonly task?: "running" | "passed";
  readonly backoff: BackoffState;
}

/** The input for an Application that is valid and has been compared. */
export type ComparedInput = ReconcileInput & {
  readonly resolved: ResolvedApplication;
  readonly comparison: ComparisonResult;
};

export function isCompared(input: ReconcileInput): input is ComparedInput {
  return input.resolved !== undefined && input.comparison !== undefined;
}

export type Effect =
  | { readonly type: "startRun"; readonly isNew: boolean }
  | { readonly type: "interrupt"; readonly why: Interruption }
  /** Find out, with no write, whether these could be applied by now. */
  | { readonly type: "dryRunRetry"; readonly keys: readonly string[] }
  /** Undo drift, and leave the operation's state as it is. */
  | { readonly type: "correctDrift"; readonly objects: readonly ResourceSummary[] };

export interface Decision {
  /** The Application's `operation` and `status.operationState`, as they are to be. */
  readonly request?: Operation;
  readonly state?: OperationState;
  /** What to do once those are stored. */
  readonly effect?: Effect;
  /** Whether the run that has ended is still needed. */
  readonly keepsRun?: boolean;
  readonly condition?: ApplicationCondition;
  /** When to decide again, if nothing happens. */
  readonly wakeAt?: number;
  readonly backoff?: BackoffState;
}
