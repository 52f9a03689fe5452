export { withoutCredentials } from "../source/render/url.ts";
export type { Application, ApplicationSpec, ApplicationStatus, ResourceName } from "./application.ts";
export { isCurrent as hasCurrentStatus } from "./currency.ts";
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
} from "./requests.ts";
