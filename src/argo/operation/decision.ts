import { type Attempts, NO_ATTEMPTS } from "../../core/backoff.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import type { ApplicationCondition, ApplicationStatus, Operation, OperationState } from "../api/application.ts";
import type { ResolvedApplication } from "../resolve.ts";
import type { ComparisonResult, ResourceSummary } from "../status/comparison.ts";

/* All that the decisions go by, and all that they can say. */

/** `restarted` leaves the operation open, for this replica or another to go on with. */
export type Interruption = "terminated" | "superseded" | "restarted";

export type RunResult =
  | { readonly type: "ended"; readonly phase: "Succeeded" | "Failed" | "Error"; readonly message: string }
  /** Later waves are held by these, until someone resumes them. */
  | { readonly type: "suspended"; readonly holders: readonly ObjectRef[] }
  | { readonly type: "interrupted"; readonly why: Interruption };

export interface RunnerState {
  readonly operation: Operation;
  readonly brief: ResolvedApplication;
  readonly isApproved: boolean;
  readonly message?: string;
  readonly syncResult?: OperationState["syncResult"];
  readonly ending?: RunResult;
  /** Whether the sources now declare something else than it applies. */
  readonly hasOtherManifests: boolean;
}

/** It only paces, so nothing is lost when another replica starts without it. */
export interface BackoffState {
  readonly heals: Attempts;
  readonly prunes: Attempts;
  readonly resumptions: Attempts;
  readonly probes: Attempts;
  /** What the tallies are for. */
  readonly about?: string;
}

export const INITIAL_BACKOFF: BackoffState = {
  heals: NO_ATTEMPTS,
  prunes: NO_ATTEMPTS,
  resumptions: NO_ATTEMPTS,
  probes: NO_ATTEMPTS,
};

export interface ReconcileInput {
  readonly now: number;
  /** Undefined if the Application may not run at all, and `problem` then says why. */
  readonly brief?: ResolvedApplication;
  /** That, or what is wrong with the request. */
  readonly problem?: string;
  readonly request?: Operation;
  readonly status: ApplicationStatus;
  /** When a deletion was last approved. */
  readonly approvedAt?: number;
  /** Whether the app has been compared since it was last edited or written to, even if that failed. */
  readonly isFresh: boolean;
  /** Only if that succeeded. */
  readonly sight?: ComparisonResult;
  readonly healths: HealthByKey;
  readonly run?: RunnerState;
  /** `passed` is a probe that has found nothing in the way. */
  readonly errand?: "underway" | "passed";
  readonly memory: BackoffState;
}

/** Facts of an Application that is valid and has been compared. */
export type ComparedInput = ReconcileInput & { readonly brief: ResolvedApplication; readonly sight: ComparisonResult };

export type Effect =
  | { readonly type: "launch"; readonly isNew: boolean }
  | { readonly type: "interrupt"; readonly why: Interruption }
  /** Find out, with no write, whether these could be applied by now. */
  | { readonly type: "probe"; readonly keys: readonly string[] }
  /** Undo drift, and leave the operation's state as it is. */
  | { readonly type: "mend"; readonly objects: readonly ResourceSummary[] };

export interface Decision {
  /** The Application's `operation` and `status.operationState`, as they are to be. */
  readonly request?: Operation;
  readonly state?: OperationState;
  /** Done once those are stored. */
  readonly deed?: Effect;
  /** Whether the run that has ended is still needed. */
  readonly keepsRun?: boolean;
  readonly condition?: ApplicationCondition;
  /** When to decide again, if nothing happens. */
  readonly wakeAt?: number;
  readonly memory?: BackoffState;
}
