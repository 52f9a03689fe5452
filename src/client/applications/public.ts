export type { Application, ApplicationSpec, ApplicationStatus, ResourceName } from "../../argo/api/application.ts";
export { isCurrent as hasCurrentStatus } from "../../argo/status/staleness.ts";
export {
  ApplicationNotFoundError,
  type ApplicationOptions,
  type ListApplicationsOptions,
} from "../../query/applications.ts";
export { withoutCredentials } from "../../source/url.ts";
export * from "./options.ts";
