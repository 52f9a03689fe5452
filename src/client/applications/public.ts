export type * from "../../argo/adoption/adoption.ts";
export type { Application, ApplicationSpec, ApplicationStatus, ResourceName } from "../../argo/api/application.ts";
export { getAutomation } from "../../argo/api/operation.ts";
export type { ApplicationRolloutStatus, SetRollout } from "../../argo/api/set-rollout.ts";
export { isCurrent as hasCurrentStatus } from "../../argo/status/staleness.ts";
export {
  ApplicationNotFoundError,
  type ApplicationOptions,
  type ListApplicationsOptions,
} from "../../query/applications.ts";
export { withoutCredentials } from "../../source/url.ts";
export * from "./options.ts";
