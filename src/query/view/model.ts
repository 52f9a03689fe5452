/** What the web page is sent. It comes from the same package as its server, so none of this is promised to others. */
import type { HealthStatus, SyncStatus } from "../../argo/api/application.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { Stage } from "../../core/stage.ts";
import type { State, Verdict } from "../../health/verdict.ts";
import type { Move } from "../../plan/plan.ts";
import type { SyncTrace } from "../../record/state.ts";
import type { Diagnosis, LastOperation } from "../why/explanation.ts";

export type { HealthStatus, SyncStatus, SyncTrace, Verdict };

export interface AppTarget {
  /** An app that `sync` deploys, or an Application. */
  readonly type: "app" | "application";
  readonly namespace: string;
  readonly name: string;
}

export interface AppRow extends AppTarget {
  readonly health: HealthStatus;
  readonly sync: SyncStatus;
  /** The phase of the last operation, in lower case. */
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
  readonly rows: readonly AppRow[];
  /** What could not be listed. */
  readonly notes: readonly string[];
}

export interface GraphNode {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly stage: Stage;
  /** `held` is for what has yet to have its turn. */
  readonly state: State | "held";
  readonly message: string;
  readonly reason?: string;
  readonly hook?: boolean;
  /** Whether it is not the app's own, and is here as something that one of those waits on. */
  readonly outside?: boolean;
  readonly differs?: boolean;
  readonly move?: Move;
  readonly role?: "waiter" | "cause";
}

/** An edge of the graph: `from` waits for `to`. */
export interface GraphLink {
  readonly from: string;
  readonly to: string;
  readonly verb: string;
  readonly leadsToCause?: boolean;
}

export interface HistoryRow extends Pick<LastOperation, "message" | "startedAt" | "finishedAt"> {
  readonly revision: string;
  readonly outcome: string;
  readonly by?: string;
}

export interface AppDetail extends Pick<Diagnosis, "operation" | "destination" | "notes" | "deadlocks"> {
  readonly row: AppRow;
  readonly nodes: readonly GraphNode[];
  readonly links: readonly GraphLink[];
  /** A verdict for each root cause, the worst first. `others` counts the objects that share it. */
  readonly troubles: readonly { readonly verdict: Verdict; readonly others: number }[];
  readonly trace?: SyncTrace;
  /** The app's syncs, the newest first. */
  readonly history: readonly HistoryRow[];
}

export interface EventRow {
  readonly about: string;
  readonly isWarning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
  readonly at?: string;
}

/** One tab of an object's panel: its lines, or a sentence on why it has none. */
export type DetailSection<T> =
  { readonly title?: string; readonly lines: readonly T[] } | { readonly whyEmpty: string };

export interface ResourceDetail {
  readonly node: GraphNode;
  readonly verdict?: Verdict;
  readonly events: DetailSection<EventRow>;
  readonly log: DetailSection<string>;
  readonly diff: DetailSection<string>;
  readonly manifest: DetailSection<string>;
}
