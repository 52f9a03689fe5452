import type { Application } from "../../argo/api/application.ts";
import type { SetRollout } from "../../argo/api/set-rollout.ts";
import { withChildAbort } from "../../core/abort.ts";
import { type TimeoutOptions, withDeadline } from "../../core/deadline.ts";
import type { CallOptions, Cluster } from "../../kube/cluster.ts";
import {
  type ApplicationOptions,
  type ListApplicationsOptions,
  listApplications,
  readApplication,
} from "../../query/applications.ts";
import type {
  ApplicationResult,
  ApplicationsResult,
  ApplyApplicationOptions,
  DeleteApplicationOptions,
  GetApplicationOptions,
  RequestedRollback,
  RequestedSync,
  RollbackApplicationOptions,
  SyncApplicationOptions,
  Termination,
  WaitForApplicationOptions,
  WaitForApplicationsOptions,
} from "./options.ts";
import type { Timed } from "./wait.ts";

/**
 * Applications, through the Kubernetes API alone, so whether Fairlead's controller or Argo CD's runs them. A call
 * rejects with an `ApplicationNotFoundError` if there is no such Application, and with the reason of an aborted signal.
 */
export interface ApplicationCalls {
  /** With `refresh`, it rejects with a `ControllerTimeoutError` if no controller does that in time. */
  getApplication(options: GetApplicationOptions): Promise<Application>;
  listApplications(options?: ListApplicationsOptions): Promise<Application[]>;
  /** Creates it, or replaces its spec, labels and annotations, and asks for a refresh. It waits for no sync. */
  applyApplication(options: ApplyApplicationOptions): Promise<Application>;
  /** It is no error if there is none. With `wait`, it rejects with a `ControllerTimeoutError` that says what is left. */
  deleteApplication(options: DeleteApplicationOptions): Promise<void>;
  /** Asks the controller for a sync, and resolves without waiting for it. */
  syncApplication(options: SyncApplicationOptions): Promise<RequestedSync>;
  /**
   * Asks the controller to go back to an earlier sync, and resolves without waiting for it. Automated sync then leaves
   * the app there until its manifests change or someone syncs it.
   */
  rollbackApplication(options: RollbackApplicationOptions): Promise<RequestedRollback>;
  /** Where the `RollingSync` of the ApplicationSet of this name stands. */
  getRollout(options: ApplicationOptions): Promise<SetRollout>;
  /** Keeps a set's rollout from starting further syncs. Those that are running go on. */
  pauseRollout(options: ApplicationOptions): Promise<SetRollout>;
  resumeRollout(options: ApplicationOptions): Promise<SetRollout>;
  /** Asks the controller to end the operation in progress, and resolves without waiting for that. */
  terminateOperation(options: ApplicationOptions): Promise<Termination>;
  /**
   * Waits until the present spec is Synced and Healthy and its operation has ended without failing. It only reads, and
   * resolves with any other outcome too.
   */
  waitForApplication(options: WaitForApplicationOptions): Promise<ApplicationResult>;
  /**
   * Waits for several, for those below them, or for a commit, and ends as soon as one has failed. It writes only with
   * `revision`, to ask for refreshes.
   */
  waitForApplications(options: WaitForApplicationsOptions): Promise<ApplicationsResult>;
  /** The last lines that its failing pods have logged, as far as the caller may read them. A wait that fails has them too. */
  applicationLogs(options: ApplicationOptions): Promise<string[]>;
}

const loadWrites = () => import("./writes.ts");
const loadRollouts = () => import("./rollouts.ts");

/** Each call loads its code on demand, so that a sync starts quickly. */
export function bindApplicationCalls(cluster: Cluster, closing: AbortSignal): ApplicationCalls {
  const bound =
    <O extends CallOptions, T>(call: (options: O) => Promise<T>) =>
    (options: O): Promise<T> =>
      withChildAbort([closing, options.signal], ({ signal }) => call({ ...options, signal }));
  const limited =
    <O extends TimeoutOptions, T>(call: (options: Timed<O>) => Promise<T>) =>
    (options: O): Promise<T> =>
      withDeadline(options, (signal, deadline) => bound(call)({ ...options, signal, deadline }));
  return {
    getApplication: limited(async (options) => (await loadWrites()).getApplication(cluster, options)),
    listApplications: (options = {}) =>
      bound((given: ListApplicationsOptions) => listApplications(cluster, given))(options),
    applyApplication: limited(async (options) => (await loadWrites()).applyApplication(cluster, options)),
    deleteApplication: limited(async (options) => (await loadWrites()).deleteApplication(cluster, options)),
    syncApplication: bound(async (options) => (await loadWrites()).syncApplication(cluster, options)),
    rollbackApplication: bound(async (options) => (await loadRollouts()).rollbackApplication(cluster, options)),
    getRollout: bound(async (options) => (await loadRollouts()).getRollout(cluster, options)),
    pauseRollout: bound(async (options) => (await loadRollouts()).setRolloutPaused(cluster, options, true)),
    resumeRollout: bound(async (options) => (await loadRollouts()).setRolloutPaused(cluster, options, false)),
    terminateOperation: bound(async (options) => (await loadWrites()).terminateOperation(cluster, options)),
    waitForApplication: limited(async (options) => (await import("./wait.ts")).waitForApplication(cluster, options)),
    waitForApplications: limited(async (options) =>
      (await import("./wait-tree.ts")).waitForApplications(cluster, options),
    ),
    applicationLogs: bound(async (options) => {
      const { readApplicationLogs } = await import("../../query/why/application.ts");
      return readApplicationLogs(cluster, await readApplication(cluster, options), options.signal);
    }),
  };
}
