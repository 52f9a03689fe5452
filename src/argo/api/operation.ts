/** What an Application says of its operation, and of what it asks the controller for. */
import { getAnnotation } from "../../core/object.ts";
import {
  type Application,
  getRevisions,
  getSources,
  isEquivalent,
  type Operation,
  type OperationState,
  type RevisionFields,
} from "./application.ts";
import { ANNOTATIONS } from "./names.ts";

/** The `info` item that tells one request from the next. Controllers copy it into `operationState`. */
export const REQUEST_ID = "fairlead.dev/request";

export function getRequestId(operation: Operation | undefined): string | undefined {
  return operation?.info?.find(({ name }) => name === REQUEST_ID)?.value;
}

export function isRunning(state: OperationState | undefined): boolean {
  return state?.phase === "Running" || state?.phase === "Terminating";
}

export function hasFailed(state: OperationState | undefined): boolean {
  return state?.phase === "Failed" || state?.phase === "Error";
}

export function hasRetriesLeft(operation: Operation | undefined, state: OperationState | undefined): boolean {
  const limit = operation?.retry?.limit ?? 0;
  return limit < 0 || (state?.retryCount ?? 0) < limit;
}

/** Whether the request is one that has failed and will be retried. Fairlead's controller shows the failure meanwhile. */
export function isAwaitingRetry({ operation, status }: Application): boolean {
  const state = status?.operationState;
  return hasFailed(state) && hasRetriesLeft(operation, state) && isEquivalent(operation, state?.operation);
}

export function isAutomated({ spec }: Application): boolean {
  const automated = spec.syncPolicy?.automated;
  return Boolean(automated) && automated?.enabled !== false;
}

/** Whether these revisions are any but those that the spec follows. */
export function isPinned({ spec }: Application, revised: RevisionFields | undefined): boolean {
  const sources = getSources(spec);
  return getRevisions(revised).some((each, index) => each && each !== (sources[index]?.targetRevision || "HEAD"));
}

/** When a person last approved a deletion. */
export function getApprovalTime(application: Application): number | undefined {
  return Date.parse(getAnnotation(application, ANNOTATIONS.deletionApproved)?.value ?? "") || undefined;
}

/** The pending request for a refresh. It starts with `normal` or `hard`, and differs from one request to the next. */
export function getRefreshRequest({ metadata: { annotations = {} } }: Application): string | undefined {
  const depth = annotations[ANNOTATIONS.refresh];
  return depth === undefined ? undefined : `${depth} ${annotations[ANNOTATIONS.refreshTime]}`;
}
