import type { HealthStatus, SyncStatus } from "../application/application.ts";
import type { State, Verdict } from "../health/verdict.ts";
import type { Move } from "../plan/plan.ts";
import type { Trace } from "../record/state.ts";
import type { ObjectRef } from "../resource/identity.ts";
import type { Stage } from "../resource/stage.ts";
import type { Explanation } from "../sync/why/explanation.ts";

/* What the web page is sent. It comes from the same package as its server, so none of this is promised to others. */

export type { HealthStatus, State, SyncStatus, Trace, Verdict };

export interface Target {
  /** An app that `sync` deploys, or an Application. */
  readonly type: "app" | "application";
  readonly namespace: string;
  readonly name: string;
}

export interface Row extends Target {
  readonly health: HealthStatus;
  readonly sync: SyncStatus;
  /** Of the last operation, in lower case. */
  readonly phase?: string;
  /** Whether that is a deletion, and not a sync. */
  readonly isDeletion?: boolean;
  readonly revision?: string;
  readonly source?: string;
  /** One line on what is wrong, or awaited. */
  readonly cause?: string;
  readonly changedAt?: string;
}

export interface Overview {
  readonly server: string;
  readonly rows: readonly Row[];
  /** What could not be listed. */
  readonly notes: readonly string[];
}

export interface Node {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly stage: Stage;
  /** `held` is for what has yet to have its turn. */
  readonly state: State | "held";
  readonly message: string;
  readonly reason?: string;
  readonly hook?: boolean;
  /** It is not the app's own, and is here as something that one of those waits on. */
  readonly outside?: boolean;
  readonly differs?: boolean;
  readonly move?: Move;
  readonly role?: "waiter" | "cause";
}

/** `from` waits for `to`. */
export interface Link {
  readonly from: string;
  readonly to: string;
  readonly verb: string;
  readonly leadsToCause?: boolean;
}

export interface Deployment {
  readonly revision: string;
  readonly outcome: string;
  readonly message?: string;
  readonly by?: string;
  readonly startedAt?: string;
  readonly finishedAt?: string;
}

export interface Picture extends Pick<Explanation, "operation" | "destination" | "notes" | "deadlocks"> {
  readonly row: Row;
  readonly nodes: readonly Node[];
  readonly links: readonly Link[];
  /** One for each root cause, the worst first. `others` counts the objects that share it. */
  readonly troubles: readonly { readonly verdict: Verdict; readonly others: number }[];
  readonly trace?: Trace;
  /** The newest first. */
  readonly history: readonly Deployment[];
}

export interface Happening {
  readonly about: string;
  readonly isWarning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
  readonly at?: string;
}

/** Each part has its lines, or a sentence on why it has none. */
export type Part<T> = { readonly title?: string; readonly lines: readonly T[] } | { readonly lack: string };

export interface CloseUp {
  readonly node: Node;
  readonly verdict?: Verdict;
  readonly events: Part<Happening>;
  readonly log: Part<string>;
  readonly diff: Part<string>;
  readonly manifest: Part<string>;
}
