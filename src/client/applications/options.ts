/** The options and results of the calls that write to an Application or wait for it. */

import type { AdoptionStep } from "../../argo/adoption/adoption.ts";
import type {
  Application,
  ApplicationSpec,
  InfoItem,
  ResourceName,
  RetryStrategy,
  SyncOperationSpec,
} from "../../argo/api/application.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Labels } from "../../core/object.ts";
import type { ApplicationOptions } from "../../query/applications.ts";

export interface GetApplicationOptions extends ApplicationOptions {
  /** Has the controller compare it with its source first. `hard` also renders it afresh. */
  readonly refresh?: "normal" | "hard";
  /** How long the controller gets to refresh it, in milliseconds. Default: 2 minutes. 0 is no limit. */
  readonly timeout?: number;
}

export interface ApplyApplicationOptions extends ApplicationOptions {
  readonly spec: ApplicationSpec;
  readonly labels?: Labels;
  readonly annotations?: Labels;
  /** @internal Gives what to write over the latest version of one that exists, in place of the three above. */
  merge?(live: Application): Pick<ApplyApplicationOptions, "spec" | "labels" | "annotations">;
  /** How long one of this name that is being deleted gets to go, in milliseconds. Default: 2 minutes. 0 is no limit. */
  readonly timeout?: number;
}

export interface DeleteApplicationOptions extends ApplicationOptions {
  /** Whether its objects go too, whatever finalizer it has now. Default true. */
  readonly cascade?: boolean;
  /** How its objects are deleted. Default: as its finalizer says. */
  readonly propagationPolicy?: "foreground" | "background";
  /** Resolve only once it has gone. */
  readonly wait?: boolean;
  /** For that wait, in milliseconds. Default: 2 minutes. 0 is no limit. */
  readonly timeout?: number;
}

export interface AdoptApplicationOptions extends Pick<ApplicationOptions, "name" | "signal"> {
  /** Default: `Application`. */
  readonly kind?: "Application" | "ApplicationSet";
  /** The namespace that has it now. */
  readonly from: string;
  /** The namespace to move it to. Default: `fairlead`. */
  readonly namespace?: string;
  /** Only check, and give the steps. */
  readonly dryRun?: boolean;
  /** Go on despite the problems that are `forcible`, and if a set's controller does not answer. */
  readonly force?: boolean;
  /** How long a set's controller gets to stop, in milliseconds. Default: 1 minute. 0 is no limit. */
  readonly timeout?: number;
  /** Called after each step. */
  readonly onStep?: (step: AdoptionStep) => void;
}

export interface SyncApplicationOptions extends ApplicationOptions {
  /** In place of `targetRevision`. With `spec.sources`, one for each source. */
  readonly revision?: string | readonly string[];
  readonly prune?: boolean;
  readonly dryRun?: boolean;
  /** Sync only these, and run no hook. */
  readonly resources?: readonly ResourceName[];
  /** Default: the spec's. */
  readonly syncOptions?: readonly string[];
  /** Default: the spec's. */
  readonly retry?: RetryStrategy;
  /** End an operation that is in progress. Without it, the call rejects with the code `locked`. */
  readonly supersede?: boolean;
  /** Do not wait for its dependencies, for earlier waves or steps, or for a paused rollout. */
  readonly force?: boolean;
  /** @internal */
  readonly onBehalf?: OnBehalf;
}

/**
 * What a server adds to a request that it makes for someone.
 * @internal
 */
export interface OnBehalf {
  /** Default: the user of the connection. */
  readonly username?: string;
  /** The request is refused unless the spec still has this hash. */
  readonly specHash?: string;
  readonly syncStrategy?: SyncOperationSpec["syncStrategy"];
  readonly info?: readonly InfoItem[];
  /** Whether a whole sync takes the place of an automated one that is in progress, and prunes if that would have. */
  readonly supersedesAutomated?: boolean;
  /** Whether a rollback is only tried. */
  readonly dryRun?: boolean;
}

export interface RollbackApplicationOptions extends ApplicationOptions {
  /** @internal */
  readonly onBehalf?: OnBehalf;
  /** The ID of an entry of its history. Default: the last sync that succeeded before what it runs now. */
  readonly id?: number;
  /** Delete what that sync did not declare, unless it may hold data. Default: as its automated syncs do. */
  readonly prune?: boolean;
  /** End a manual operation that is in progress. An automated one is always ended. */
  readonly supersede?: boolean;
}

export interface RequestedRollback extends RequestedSync {
  /** The ID of the entry that it goes back to. */
  readonly id: number;
}

export interface RequestedSync {
  /** Makes `waitForApplication` wait for this very operation. */
  readonly operationId: string;
  readonly application: Application;
}

export interface Termination {
  /** False if no operation was in progress. */
  readonly terminated: boolean;
  readonly application: Application;
}

export interface WaitForApplicationOptions extends ApplicationOptions {
  /** In milliseconds. Default: 10 minutes. 0 is no limit. */
  readonly timeout?: number;
  /**
   * How many consecutive one-second checks may find the phase `Failed` or `Error`, or a current ComparisonError or
   * InvalidSpecError. 0 ends the wait on first sight. Undefined or negative is no limit.
   */
  readonly failedPhaseRetryLimit?: number;
  /** From `syncApplication`. The result of any earlier operation is then passed over. */
  readonly operationId?: string;
  /** Called whenever what is awaited changes. */
  readonly onProgress?: (progress: ApplicationProgress) => void;
}

export interface ApplicationProgress {
  /** What follows "waiting for", such as "the operation to end". */
  readonly awaited: string;
  /** What the status gives as the reason. It may have several lines. */
  readonly cause?: string;
  /** Whether this counts towards `failedPhaseRetryLimit`. */
  readonly failing: boolean;
  readonly application: Application;
}

export type ApplicationOutcome = "succeeded" | "suspended" | "failed" | "timed-out" | "deleted";

export interface ApplicationResult {
  readonly outcome: ApplicationOutcome;
  /** A sentence, and then the cause on further lines. */
  readonly message: string;
  /** The Application as it was last seen. */
  readonly application: Application;
  /** After a success: the Applications and sets below it, at any depth, that have failed or have yet to settle. */
  readonly unsettled?: readonly ApplicationReport[];
  /** Says the same in words, and names what could not be read. */
  readonly warning?: string;
}

export interface WaitForApplicationsOptions
  extends Pick<WaitForApplicationOptions, "timeout" | "failedPhaseRetryLimit" | "signal"> {
  /** Applications that must exist, and must not be deleted. */
  readonly applications?: readonly Pick<ApplicationOptions, "name" | "namespace">[];
  /** A label selector, which must match some Application. Those that come to match it join the wait. */
  readonly selector?: string;
  /** Where the selector looks. Default: `fairlead`. */
  readonly namespaces?: readonly string[];
  readonly allNamespaces?: boolean;
  /** Also waits for the Applications and sets that they declare, and for what those sets generate, to any depth. */
  readonly recursive?: boolean;
  /** A commit's SHA, of 7 digits or more. It, or a descendant, must run wherever a branch of its repository is followed. */
  readonly revision?: string;
  /** A folder in a clone, which is asked about ancestry before any repository is. Default: the current folder. */
  readonly clone?: string;
  /** Called with those whose state has changed. One that only waits for its parent is left out. */
  readonly onProgress?: (changed: readonly ApplicationReport[]) => void;
}

/** How one Application or ApplicationSet of a wait stands. */
export interface ApplicationReport {
  readonly kind: "Application" | "ApplicationSet";
  readonly namespace: string;
  readonly name: string;
  /** What declares or generates it. */
  readonly parent?: Pick<ApplicationReport, "kind" | "namespace" | "name">;
  /** `failing` may clear, and `failed` cannot. */
  readonly state: "succeeded" | "suspended" | "waiting" | "failing" | "failed";
  /** For `waiting`, what is awaited. Otherwise it follows the name, as in "is Synced and Healthy". */
  readonly summary: string;
  /** It may have several lines. */
  readonly cause?: string;
  /** The commits of its Git sources that it has last seen. */
  readonly commits: readonly string[];
}

export interface ApplicationsResult {
  readonly outcome: ApplicationOutcome;
  /** A sentence, and then on further lines each that is at fault, with its cause. */
  readonly message: string;
  /** Every Application and set of the wait, as it last stood. */
  readonly applications: readonly ApplicationReport[];
}

/** The controller has not refreshed or deleted an Application, or ended its operation, in the time that it was given. */
export class ControllerTimeoutError extends FairleadError {
  override readonly name: string = "ControllerTimeoutError";

  constructor(message: string) {
    super("failed", message);
  }
}
