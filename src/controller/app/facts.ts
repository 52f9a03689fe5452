import type { ApplicationStatus, Condition, Operation, OperationState } from "../../application/application.ts";
import type { ObjectRef } from "../../resource/identity.ts";
import type { Healths } from "../lookout/health.ts";
import type { Brief } from "./brief.ts";
import { NEVER, type Tally } from "./pace.ts";
import type { Seen, Sight } from "./sight.ts";

/* All that the decisions go by, and all that they can say. */

/** `restarted` leaves the operation open, for this replica or another to go on with. */
export type Interruption = "terminated" | "superseded" | "restarted";

export type Ending =
  | { readonly type: "ended"; readonly phase: "Succeeded" | "Failed" | "Error"; readonly message: string }
  /** Later waves are held by these, until someone resumes them. */
  | { readonly type: "suspended"; readonly holders: readonly ObjectRef[] }
  | { readonly type: "interrupted"; readonly why: Interruption };

export interface RunState {
  readonly operation: Operation;
  readonly brief: Brief;
  readonly isApproved: boolean;
  readonly message?: string;
  readonly syncResult?: OperationState["syncResult"];
  readonly ending?: Ending;
  /** Whether the sources now declare something else than it applies. */
  readonly hasOtherManifests: boolean;
}

/** It only paces, so nothing is lost when another replica starts without it. */
export interface Memory {
  readonly heals: Tally;
  readonly prunes: Tally;
  readonly resumptions: Tally;
  readonly probes: Tally;
  /** What the tallies are for. */
  readonly about?: string;
}

export const BLANK: Memory = { heals: NEVER, prunes: NEVER, resumptions: NEVER, probes: NEVER };

export interface Facts {
  readonly now: number;
  /** Undefined if the Application may not run at all, and `problem` then says why. */
  readonly brief?: Brief;
  /** That, or what is wrong with the request. */
  readonly problem?: string;
  readonly request?: Operation;
  readonly status: ApplicationStatus;
  /** When a deletion was last approved. */
  readonly approvedAt?: number;
  /** Whether the app has been compared since it was last edited or written to, even if that failed. */
  readonly isFresh: boolean;
  /** Only if that succeeded. */
  readonly sight?: Sight;
  readonly healths: Healths;
  readonly run?: RunState;
  /** `passed` is a probe that has found nothing in the way. */
  readonly errand?: "underway" | "passed";
  readonly memory: Memory;
}

/** Facts of an Application that is valid and has been compared. */
export type Sighted = Facts & { readonly brief: Brief; readonly sight: Sight };

export type Deed =
  | { readonly type: "launch"; readonly isNew: boolean }
  | { readonly type: "interrupt"; readonly why: Interruption }
  /** Find out, with no write, whether these could be applied by now. */
  | { readonly type: "probe"; readonly keys: readonly string[] }
  /** Undo drift, and leave the operation's state as it is. */
  | { readonly type: "mend"; readonly objects: readonly Seen[] };

export interface Course {
  /** The Application's `operation` and `status.operationState`, as they are to be. */
  readonly request?: Operation;
  readonly state?: OperationState;
  /** Done once those are stored. */
  readonly deed?: Deed;
  /** Whether the run that has ended is still needed. */
  readonly keepsRun?: boolean;
  readonly condition?: Condition;
  /** When to decide again, if nothing happens. */
  readonly wakeAt?: number;
  readonly memory?: Memory;
}
