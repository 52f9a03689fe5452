/**
 * The requests of the web page and their answers, beside the views in `model.ts`. Paths start with `/api/page/`, and
 * `APP` stands for `TYPE/NAMESPACE/NAME`.
 *
 * | Request | Answer |
 * | --- | --- |
 * | `GET session` | `PageSession` |
 * | `GET apps` | A stream of `RowsUpdate` |
 * | `GET APP` | A stream of `AppView` |
 * | `GET APP/object?key=` | A stream of `ResourceDetail` |
 * | `GET APP/logs?key=&container=&previous=true` | A stream of `LogUpdate` |
 * | `GET APP/preview?history=ID` | `SyncPreview`, of a sync or else of a rollback |
 * | `POST APP/ACTION`, with `PageActions[ACTION]` as JSON | `{}` |
 *
 * A stream is of server-sent events, each a `StreamEvent` as JSON. A refusal is `{message}` with an HTTP status.
 */
import type { SetRollout } from "../../argo/api/set-rollout.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { AppDetail, AppRow } from "./model.ts";

/** After an error the stream goes on, and the next value means that the error is over. */
export type StreamEvent<T> =
  | { readonly type: "value"; readonly value: T }
  | { readonly type: "error"; readonly status: number; readonly message: string };

export interface PageSession {
  /** Which command serves the page. With `ui` there is no signing in. */
  readonly servedBy: "ui" | "server";
  /** Absent if nobody is signed in. */
  readonly user?: { readonly name: string; readonly groups: readonly string[] };
  /** Whether one who is not signed in may look too. */
  readonly allowsAnonymous: boolean;
  /** The name of the OpenID provider, to which `GET /auth/login?return_url=` leads. */
  readonly provider?: string;
  /** Whether a provider is set up, but wrongly. */
  readonly isProviderBroken?: boolean;
  /** Whether any account has a password, for `POST /api/v1/session`. `POST /auth/logout` ends either kind of session. */
  readonly hasPasswords: boolean;
}

export interface RowsUpdate {
  /** Whether these are all the rows, so that any other has gone. The first update is. */
  readonly isWhole: boolean;
  readonly rows: readonly AppRow[];
  /** Each as `TYPE/NAMESPACE/NAME`. */
  readonly removed: readonly string[];
  /** The cluster's address, which only `ui` tells. */
  readonly server?: string;
  /** What could not be listed, and which controllers are not running. */
  readonly notes: readonly string[];
}

/** What one viewer may do with one app. `sync` covers terminating and withdrawing, and `pause` a set's pause. */
export type AppRights = Readonly<Record<"refresh" | "sync" | "rollback" | "confirm" | "pause" | "logs", boolean>>;

export interface AppView extends AppDetail {
  readonly may: AppRights;
  /** Its parent, its children, those that it depends on and those that depend on it, as far as the viewer may see them. */
  readonly relatives: readonly AppRow[];
  /** Set if its controller is not running, as a sentence. */
  readonly absence?: string;
  /** Only for a set with `RollingSync`. */
  readonly rollout?: Pick<SetRollout, "phase" | "message"> & { readonly isPaused: boolean };
}

export interface LogLine {
  readonly pod: string;
  readonly container: string;
  /** In RFC 3339. */
  readonly time: string;
  readonly text: string;
}

/** The lines that have come since the last update. A new stream starts with the last few hundred. */
export interface LogUpdate {
  readonly lines: readonly LogLine[];
  /** Why some or all of the log cannot be read. */
  readonly note?: string;
  /** Whether no more will come. */
  readonly isEnd?: boolean;
}

export interface PreviewedRevision {
  readonly repoURL: string;
  /** A commit, or a chart's version. */
  readonly revision: string;
  readonly author?: string;
  readonly date?: string;
  readonly message?: string;
}

export interface PreviewedChange {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly action: "create" | "update" | "prune";
  /** A unified diff from the cluster (−) to Git (+). */
  readonly lines: readonly string[];
}

export interface SyncPreview {
  /** One for each source. */
  readonly revisions: readonly PreviewedRevision[];
  /** Stands for the spec that this was made from. */
  readonly specHash: string;
  readonly changes: readonly PreviewedChange[];
  /** What is no longer declared and would stay even with pruning, and what a sync would refuse. */
  readonly kept: readonly { readonly ref: ObjectRef; readonly reason: string }[];
  readonly refusals: readonly { readonly ref: ObjectRef; readonly message: string }[];
  /** The hooks that would run. */
  readonly hooks: readonly ObjectRef[];
  /** What this preview could not find out. */
  readonly notes: readonly string[];
  /** Whether the Application's own policy prunes. */
  readonly prunesByPolicy: boolean;
}

export interface PageActions {
  readonly refresh: Record<string, never>;
  /** Deploys the very revisions of a preview. It is refused with 409 if the spec has changed since. */
  readonly sync: { readonly revisions: readonly string[]; readonly specHash: string; readonly prune: boolean };
  readonly rollback: { readonly id: number; readonly prune: boolean };
  /** Ends the operation that runs, or withdraws the request that waits. */
  readonly terminate: Record<string, never>;
  /** Lets the running sync prune what asks for confirmation. */
  readonly confirm: Record<string, never>;
  readonly pause: Record<string, never>;
  readonly resume: Record<string, never>;
}
