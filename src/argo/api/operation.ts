import type { SyncApplicationOptions } from "../../client/applications/options.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { getAnnotation } from "../../core/object.ts";
import { getRevisions, getSources, isEquivalent } from "../status/staleness.ts";
import type { Application, Operation, OperationState, RevisionFields } from "./application.ts";
import { ANNOTATIONS } from "./names.ts";

/** The `info` item that tells one request from the next. Controllers copy it into `operationState`. */
const REQUEST_ID = "fairlead.dev/request";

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

function parseRevisionOption(
  { spec, metadata }: Application,
  revision: SyncApplicationOptions["revision"],
): RevisionFields {
  const given = [revision ?? []].flat();
  if (given.length === 0) return {};
  if (given.some((each) => typeof each !== "string" || each === "")) {
    throw new FairleadError("input", "A revision cannot be empty.");
  }
  const wanted = spec.sources?.length || 1;
  if (given.length !== wanted) {
    const advice = wanted === 1 ? "one source, so give one revision" : `${wanted} sources, so give a revision for each`;
    throw new FairleadError("input", `Application ${formatApp(metadata)} has ${advice}.`);
  }
  return spec.sources?.length ? { revisions: given } : { revision: given[0] };
}

/** A controller takes its options from the operation alone, so the spec's are copied in, as Argo CD's server does. */
export function buildManualOperation(
  application: Application,
  options: Omit<SyncApplicationOptions, "name">,
  { id, username }: { readonly id: string; readonly username: string },
): Operation {
  const { metadata, spec } = application;
  const policy = spec.syncPolicy;
  const { prune, dryRun, resources, syncOptions = policy?.syncOptions, retry = policy?.retry } = options;
  const title = `Application ${formatApp(metadata)}`;
  if (metadata.deletionTimestamp) throw new FairleadError("refused", `${title} is being deleted.`);
  if (resources?.length === 0) throw new FairleadError("input", "resources is empty. Leave it out to sync them all.");
  const revised = parseRevisionOption(application, options.revision);
  if (isAutomated(application) && !dryRun && isPinned(application, revised)) {
    const advice = "Change its targetRevision, or turn automated sync off.";
    throw new FairleadError("refused", `${title} syncs automatically, which would undo another revision. ${advice}`);
  }
  return {
    sync: { ...revised, prune: prune || undefined, dryRun: dryRun || undefined, resources, syncOptions },
    initiatedBy: { username },
    info: [{ name: REQUEST_ID, value: id }],
    retry,
  };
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
