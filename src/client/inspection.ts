/** The calls that look into an Application. Each loads its code on demand, so that other commands start quickly. */
import { withChildAbort } from "../core/abort.ts";
import type { KubeObject } from "../core/object.ts";
import { type ApplicationOptions, readApplication } from "../query/applications.ts";
import type { UserConnection } from "../query/inspect/destinations.ts";
import type {
  ApplicationDiff,
  ApplicationLogOptions,
  ApplicationManifestsOptions,
  ApplicationRevision,
  DiffApplicationOptions,
  NotificationTest,
  TestNotificationOptions,
} from "../query/inspect/options.ts";

/**
 * They work whether Fairlead or Argo CD runs the Application, and on any destination. They write nothing, and give no
 * Secret's value. What they had to do without goes to the client's `onWarning`.
 */
export interface InspectionCalls {
  /** How a sync would change each object. The sources are rendered here, and tried by the server's dry run. */
  diffApplication(options: DiffApplicationOptions): Promise<ApplicationDiff>;
  /** The syncs that succeeded, the oldest first. */
  applicationHistory(options: ApplicationOptions): Promise<ApplicationRevision[]>;
  applicationManifests(options: ApplicationManifestsOptions): Promise<KubeObject[]>;
  /** Gives `onLine` each line that its pods have logged, and resolves after the last. */
  streamApplicationLogs(options: ApplicationLogOptions): Promise<void>;
  /** Makes the messages of a trigger for the Application as it is now, and sends them if that is asked for. */
  testNotification(options: TestNotificationOptions): Promise<NotificationTest>;
}

/** @internal */
export function bindInspectionCalls(user: UserConnection, closing: AbortSignal): InspectionCalls {
  const bound =
    <O extends ApplicationOptions, T>(call: (options: O & { readonly signal: AbortSignal }) => Promise<T>) =>
    (options: O): Promise<T> =>
      withChildAbort([closing, options.signal], ({ signal }) => call({ ...options, signal }));
  return {
    diffApplication: bound(async (options) =>
      (await import("../query/inspect/diff.ts")).diffApplication(user, options),
    ),
    applicationHistory: bound(async (options) => {
      const { listApplicationRevisions } = await import("../query/inspect/history.ts");
      return listApplicationRevisions(await readApplication(user.cluster, options));
    }),
    applicationManifests: bound(async (options) =>
      (await import("../query/inspect/manifests.ts")).readApplicationManifests(user, options),
    ),
    streamApplicationLogs: bound(async (options) =>
      (await import("../query/inspect/logs/logs.ts")).streamApplicationLogs(user, options),
    ),
    testNotification: bound(async (options) =>
      (await import("../query/inspect/notification.ts")).testNotification(user, options),
    ),
  };
}
