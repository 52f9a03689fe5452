/** The options and results of the calls that look into an Application. */
import type { ObjectRef } from "../../core/identity.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import type { PluginConfig } from "../../source/source.ts";
import type { ApplicationOptions } from "../applications.ts";

/** What to render in place of what the Application's spec names. */
export interface SourceOverrides {
  /** In place of `targetRevision`, for an Application with one source. */
  readonly revision?: string;
  /** The same for some of several sources, each chosen by its name or by its position, which starts at 1. */
  readonly revisions?: readonly { readonly source: string | number; readonly revision: string }[];
  /** A folder on this machine, in place of a source's own. */
  readonly local?: {
    readonly path: string;
    /** The root of its repository. Default: the Git work tree that holds it, or else the folder itself. */
    readonly repoRoot?: string;
    /** Which of several sources it stands for. Default: the only one in Git that has a path, or the only one in Git. */
    readonly source?: string | number;
  };
  /** The plugins that may render it, from `readPlugins`. Their commands run on this machine. */
  readonly plugins?: readonly PluginConfig[];
}

export interface TestNotificationOptions extends ApplicationOptions {
  readonly trigger: string;
  /** Each is `service` or `service:recipient`. Default: those that subscribe to the trigger for this Application. */
  readonly recipients?: readonly string[];
  /** Whether to send the messages, from this machine. They are not marked as sent. */
  readonly send?: boolean;
}

/** What one receiver would get. */
export interface TestedMessage {
  readonly service: string;
  readonly recipient: string;
  /** In the service's own form, with no Secret's value. */
  readonly payload?: object;
  readonly isSent: boolean;
  /** Why it cannot be made, or was not sent. */
  readonly error?: string;
}

export interface NotificationTest {
  /** Whether the trigger's condition is true now. The messages are made in either case. */
  readonly holds: boolean;
  /** Why the condition could not be evaluated, which counts as false. */
  readonly conditionError?: string;
  /** The message as plain text, where there is no receiver. */
  readonly text?: string;
  readonly messages: readonly TestedMessage[];
}

export interface DiffApplicationOptions extends ApplicationOptions, SourceOverrides {}

export interface ApplicationDiff {
  /** The destination's namespace. */
  readonly namespace: string;
  /** The commit or the version of each source. */
  readonly revisions: readonly string[];
  readonly differences: readonly Difference[];
  /** The objects that are no longer declared, and that a prune would keep. */
  readonly kept: readonly { readonly ref: ObjectRef; readonly reason: string }[];
  /** The objects that a sync would refuse to apply. */
  readonly refusals: readonly { readonly ref: ObjectRef; readonly message: string }[];
  /** The objects that the caller may not read, and that were not compared. */
  readonly unread: readonly ObjectRef[];
}

export interface ApplicationManifestsOptions extends ApplicationOptions, SourceOverrides {
  /** `git` renders the sources, and `live` reads the objects in the cluster. Default: `git`. */
  readonly source?: "git" | "live";
}

/** A sync that succeeded. It has no Helm values or parameters, which often hold secrets. */
export interface ApplicationRevision {
  readonly id: number;
  readonly deployedAt: string;
  readonly deployStartedAt?: string;
  /** A user's name, or `automated`. */
  readonly initiatedBy?: string;
  /** The first line of why it failed. Absent if it succeeded. */
  readonly failure?: string;
  /** Whether its sources differ from those of the sync before in more than their revisions, as by Helm values. */
  readonly hasNewOptions?: boolean;
  /** For a rollback, the ID of the sync that it went back to. */
  readonly rollbackTo?: number;
  readonly sources: readonly {
    readonly repoURL?: string;
    readonly path?: string;
    readonly chart?: string;
    readonly targetRevision?: string;
    /** The commit or the version that was deployed. */
    readonly revision?: string;
  }[];
}

export interface ApplicationLogLine {
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  /** When it was logged, in RFC 3339, if the node says. */
  readonly time?: string;
  readonly text: string;
}

export interface ApplicationLogOptions extends ApplicationOptions {
  /** Only the pods that are, or belong to, an object with these fields. */
  readonly resource?: Partial<ObjectRef>;
  /** Default: every container, init containers too. */
  readonly container?: string;
  /** Read what containers logged before their last restart. */
  readonly previous?: boolean;
  /** Go on, also with new pods and restarted containers, until the signal aborts or `untilTime` comes. */
  readonly follow?: boolean;
  /** How many of each container's last lines to start with. Default: all. */
  readonly tail?: number;
  readonly sinceSeconds?: number;
  /** In RFC 3339. */
  readonly untilTime?: string;
  /** Only the lines that hold this text or, after a leading `!`, that do not. It sees a line after redaction. */
  readonly filter?: string;
  readonly matchCase?: boolean;
  onLine(line: ApplicationLogLine): void;
}
