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
  type SyncPolicy,
} from "./application.ts";
import { ANNOTATIONS } from "./names.ts";
import { getStep } from "./rollout.ts";

/** The `info` item that tells one request from the next. Controllers copy it into `operationState`. */
export const REQUEST_ID = "fairlead.dev/request";

export function getInfoItem(operation: Operation | undefined, item: string): string | undefined {
  return operation?.info?.find(({ name }) => name === item)?.value;
}

export function getRequestId(operation: Operation | undefined): string | undefined {
  return getInfoItem(operation, REQUEST_ID);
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

/** The policy for automated syncs. As in Argo CD, a set's `RollingSync` syncs an app that has none of its own. */
export function getAutomation(application: Application): SyncPolicy["automated"] {
  const automated = application.spec?.syncPolicy?.automated;
  if (automated && automated.enabled !== false) return automated;
  return getStep(application) === undefined ? undefined : {};
}

export function isAutomated(application: Application): boolean {
  return getAutomation(application) !== undefined;
}

/** The `info` item of a rollback. Its value is the ID of the entry in the history that it goes back to. */
export const ROLLBACK_TO = "fairlead.dev/rollback-to";
/** The `info` item of a manual sync that waits for no other Application. */
export const FORCE = "fairlead.dev/force";

export function isRollback(operation: Operation | undefined): boolean {
  return getInfoItem(operation, ROLLBACK_TO) !== undefined;
}

/** Whether it is forced, as `fairlead app sync --force` or `argocd app sync --force` says it. */
export function isForced(operation: Operation): boolean {
  const { apply, hook } = operation.sync?.syncStrategy ?? {};
  return Boolean(apply?.force || hook?.force) || getInfoItem(operation, FORCE) === "true";
}

/** Whether these revisions are any but those that the spec follows. */
export function isPinned({ spec }: Application, revised: RevisionFields | undefined): boolean {
  const sources = getSources(spec);
  return getRevisions(revised).some((each, index) => each && each !== (sources[index]?.targetRevision || "HEAD"));
}

/** Whether these revisions are neither those that the spec follows, nor those that its sources were last seen at. */
export function isOtherRevision(application: Application, revised: RevisionFields): boolean {
  const isLatest = getRevisions(revised).join() === getRevisions(application.status?.sync).join();
  return isPinned(application, revised) && !isLatest;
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

/** Whether it is a rollback that a person asked for, and that failed before it wrote anything. */
export function isRefusedRollback(state: OperationState | undefined): boolean {
  if (!state || !hasFailed(state) || !isRollback(state.operation)) return false;
  return !state.operation.initiatedBy?.automated && !state.syncResult?.resources?.length;
}
