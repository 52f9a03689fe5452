export type { Application, ApplicationSpec, ApplicationStatus, ResourceName } from "../../argo/api/application.ts";
export { isCurrent as hasCurrentStatus } from "../../argo/status/staleness.ts";
export { withoutCredentials } from "../../source/url.ts";
export {
  ApplicationNotFoundError,
  type ApplicationOptions,
  type ApplicationOutcome,
  type ApplicationProgress,
  type ApplicationResult,
  type ApplyApplicationOptions,
  ControllerTimeoutError,
  type DeleteApplicationOptions,
  type GetApplicationOptions,
  type ListApplicationsOptions,
  type RequestedSync,
  type SyncApplicationOptions,
  type Termination,
  type WaitForApplicationOptions,
} from "./options.ts";
