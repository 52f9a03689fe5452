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
import { readApplicationLogs } from "../../query/why/application.ts";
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
import { getRollout, rollbackApplication, setRolloutPaused } from "./rollouts.ts";
import { type Timed, waitForApplication } from "./wait.ts";
import { waitForApplications } from "./wait-tree.ts";
import { applyApplication, deleteApplication, getApplication, syncApplication, terminateOperation } from "./writes.ts";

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

export function bindApplicationCalls(cluster: Cluster, closing: AbortSignal): ApplicationCalls {
  const bound =
    <O extends CallOptions, T>(call: (cluster: Cluster, options: O) => Promise<T>) =>
    (options: O): Promise<T> =>
      withChildAbort([closing, options.signal], ({ signal }) => call(cluster, { ...options, signal }));
  const limited =
    <O extends TimeoutOptions, T>(call: (cluster: Cluster, options: Timed<O>) => Promise<T>) =>
    (options: O): Promise<T> =>
      withDeadline(options, (signal, deadline) => bound(call)({ ...options, signal, deadline }));
  return {
    getApplication: limited<GetApplicationOptions, Application>(getApplication),
    listApplications: (options = {}) => bound(listApplications)(options),
    applyApplication: limited<ApplyApplicationOptions, Application>(applyApplication),
    deleteApplication: limited<DeleteApplicationOptions, void>(deleteApplication),
    syncApplication: bound(syncApplication),
    rollbackApplication: bound(rollbackApplication),
    getRollout: bound(getRollout),
    pauseRollout: bound((_, options: ApplicationOptions) => setRolloutPaused(cluster, options, true)),
    resumeRollout: bound((_, options: ApplicationOptions) => setRolloutPaused(cluster, options, false)),
    terminateOperation: bound(terminateOperation),
    waitForApplication: limited<WaitForApplicationOptions, ApplicationResult>(waitForApplication),
    waitForApplications: limited<WaitForApplicationsOptions, ApplicationsResult>(waitForApplications),
    applicationLogs: bound(async (_, options: ApplicationOptions) =>
      readApplicationLogs(cluster, await readApplication(cluster, options), options.signal),
    ),
  };
}
