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
  /** An app that `sync` deploys, an Application or a set of them. */
  readonly type: "app" | "application" | "applicationset";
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
  /** Whether a person has ended it, and whether it waits for one to confirm a prune. */
  readonly isTerminated?: boolean;
  readonly awaitsConfirmation?: boolean;
  /** That of the last sync that succeeded, that of a later one that failed, and that of sources which differ from it. */
  readonly revision?: string;
  readonly failedRevision?: string;
  readonly latestRevision?: string;
  readonly source?: string;
  readonly project?: string;
  /** The name or the address of its destination. */
  readonly cluster?: string;
  readonly labels?: Readonly<Record<string, string>>;
  /** One line on what is wrong, or awaited. */
  readonly cause?: string;
  /** The same for all apps that one trouble has hit. */
  readonly causeKey?: string;
  readonly changedAt?: string;
  readonly request?: WaitingRequest;
  /** The Application that declares it, or the set that generates it. */
  readonly parent?: AppTarget;
  /** Its place among the children of that parent. Each stage waits for the lower ones. */
  readonly stage?: { readonly type: "Wave" | "Step"; readonly number: number };
  /** Applications, each as `namespace/name`: those that it depends on, and the one that it waits for now. */
  readonly dependsOn?: readonly string[];
  readonly heldBy?: string;
}

/** An operation that has been asked for, and that no controller has begun. */
export interface WaitingRequest {
  readonly type: "sync" | "rollback";
  readonly by?: string;
  readonly revision?: string;
  readonly prunes: boolean;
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
  /** The page of a child Application or set, or of the one that this object belongs to. */
  readonly target?: AppTarget;
  /** Whether it is a pod or makes pods, and so has a log. */
  readonly hasLog?: boolean;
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
  /** Set if it can be rolled back to. */
  readonly id?: number;
  /** Whether it is what the app runs now. */
  readonly isCurrent?: boolean;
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
  /** The containers of its pods, whose log has a stream of its own. */
  readonly containers: readonly { readonly name: string; readonly hasRestarted: boolean }[];
  readonly diff: DetailSection<string>;
  readonly manifest: DetailSection<string>;
}
