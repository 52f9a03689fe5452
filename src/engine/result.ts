import type { App } from "../core/app.ts";
import type { ObjectRef } from "../core/identity.ts";
import type { Origin } from "../core/object.ts";
import type { Stage } from "../core/stage.ts";
import type { Verdict } from "../health/verdict.ts";
import type { Plan } from "../plan/plan.ts";

/**
 * What a run did with an object.
 * - `pending`: its turn has come, and the server has not taken it. The verdict says why.
 * - `resumed`: a hook that an interrupted run had started, which was not started again.
 * - `kept`: no longer declared, and not deleted.
 * - `held`: its turn never came.
 * - `skipped`: its annotations leave it out of a sync.
 */
export type Action =
  | "pending"
  | "created"
  | "updated"
  | "recreated"
  | "unchanged"
  | "resumed"
  | "deleting"
  | "deleted"
  | "kept"
  | "held"
  | "skipped";

export interface ObjectReport {
  /** Its step in the plan, where it has one. Unique within a run. */
  readonly id: string;
  readonly ref: ObjectRef;
  readonly stage?: Stage;
  readonly hook: boolean;
  readonly origin?: Origin;
  readonly action: Action;
  /** Why it was kept or skipped, as a clause; or what it was held behind. */
  readonly note?: string;
  readonly verdict?: Verdict;
  /** The end of what a test printed, or a hook with a `helm.sh/hook-output-log-policy`. */
  readonly log?: readonly string[];
  /** Milliseconds from its turn to its present state. */
  readonly elapsed?: number;
}

export type Outcome = "succeeded" | "failed" | "timed-out" | "suspended" | "interrupted";

export interface SyncResult {
  readonly app: App;
  /** Counts the different sets of manifests that the app has had. */
  readonly revision: number;
  readonly outcome: Outcome;
  /** One sentence on why the run did not succeed. */
  readonly message?: string;
  /** Every declared object, and every one that left the app, in the plan's order. */
  readonly objects: readonly ObjectReport[];
  readonly elapsed: number;
  /** The run that `rollbackOnFailure` made after this one. Its events begin with a second `started`. */
  readonly rollback?: SyncResult;
}

/** Later releases may add types of event. */
export type SyncEvent =
  /** Another run holds the lock, or died holding it. */
  | { readonly type: "lock-wait"; readonly holder: string }
  /** An earlier operation's hooks are still at work. Only the controller's syncs wait for that. */
  | { readonly type: "hook-wait"; readonly hooks: readonly ObjectRef[] }
  /** The lock is held and the first write is next. `resumed` when this finishes an earlier run's operation. */
  | { readonly type: "started"; readonly plan: Plan; readonly revision: number; readonly resumed: boolean }
  /** A stage's first step has started. */
  | { readonly type: "stage"; readonly stage: Stage }
  /** An object's report has changed. It replaces the last one with that id. */
  | { readonly type: "object"; readonly object: ObjectReport }
  | { readonly type: "warning"; readonly message: string; readonly ref?: ObjectRef };
