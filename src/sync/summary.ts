import type { Verdict } from "../health/verdict.ts";
import type { App } from "../resource/app.ts";
import type { ObjectRef } from "../resource/identity.ts";
import type { Outcome } from "./report.ts";

/** An app as its record has it. */
export interface AppSummary {
  readonly app: App;
  readonly revision: number;
  readonly source?: string;
  /** How many objects it owns. */
  readonly size: number;
  readonly operation: "sync" | "delete";
  /** `running` while a live run holds the lock. A run that died counts as `interrupted`. */
  readonly outcome: Outcome | "running";
  readonly message?: string;
  /** @internal */
  readonly instance?: string;
  /** Who ran the last operation. */
  readonly by: string;
  /** RFC 3339. */
  readonly startedAt: string;
  readonly finishedAt?: string;
}

/** An app's record, and how its objects are doing now. */
export interface AppStatus extends AppSummary {
  readonly objects: readonly {
    readonly ref: ObjectRef;
    readonly hook: boolean;
    /** False for one that left the manifests and was not pruned. */
    readonly declared: boolean;
    readonly verdict: Verdict;
  }[];
  /** A sentence on each set of fields that a person or another program has set in them, if there is any. */
  readonly notes?: readonly string[];
}

/** A set of manifests that the app has had, and how its last operation ended. */
export interface Revision {
  readonly revision: number;
  readonly source?: string;
  /** How many objects it declares. */
  readonly size: number;
  /** The revision whose manifests a rollback took. */
  readonly rollbackOf?: number;
  /** Set if its last sync did not succeed, and an earlier one of the same manifests did. */
  readonly succeededBefore?: true;
  readonly outcome: Outcome | "running";
  readonly message?: string;
  readonly by: string;
  /** RFC 3339. */
  readonly startedAt: string;
  readonly finishedAt?: string;
}
