/** What a client asks of a controller by writing to an Application: a refresh, a sync or a termination. */

import { randomUUID } from "node:crypto";
import type { Application, Operation, RevisionFields } from "../../argo/api/application.ts";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { getRequestId, isAutomated, isPinned, isRunning, REQUEST_ID } from "../../argo/api/operation.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import { formatDuration, MINUTE } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import {
  ApplicationNotFoundError,
  type ApplicationOptions,
  readApplication,
  toApplication,
  toApplicationAddress,
  watchApplicationUntil,
} from "../../query/applications.ts";
import {
  ControllerTimeoutError,
  type GetApplicationOptions,
  type RequestedSync,
  type SyncApplicationOptions,
  type Termination,
} from "./options.ts";
import { type DeadlineOptions, startClock } from "./wait.ts";

/** How often a patch is tried again. A busy controller writes the status often, between a read and a patch too. */
const MAX_CONFLICTS = 30;

/** The field manager of requests. It is not that of specs, whose last write tells which statuses are outdated. */
const REQUEST_MANAGER = "fairlead-app";

export interface ApplicationEdit {
  readonly op: "add" | "remove";
  readonly path: string;
  readonly value?: unknown;
}

/** Makes the edits that `planEdits` wants of the latest version, provided that it is still the latest. */
export async function compareAndSwap(
  cluster: Cluster,
  options: ApplicationOptions,
  planEdits: (application: Application) => readonly ApplicationEdit[],
  fieldManager = REQUEST_MANAGER,
): Promise<Application> {
  for (let conflicts = 0; ; conflicts++) {
    const application = await readApplication(cluster, options);
    const edits = planEdits(application);
    if (edits.length === 0) return application;
    const version = { op: "replace", path: "/metadata/resourceVersion", value: application.metadata.resourceVersion };
    try {
      const writing = { signal: options.signal, fieldManager };
      return toApplication(await cluster.patch(toApplicationAddress(options), "json", [version, ...edits], writing));
    } catch (error) {
      // The edits are made before the version is compared, so a field that has gone since gives 422.
      if (!hasStatus(error, 404, 409, 422) || conflicts >= MAX_CONFLICTS) throw error;
      const latest = error.status === 422 ? await readApplication(cluster, options) : undefined;
      if (latest?.metadata.resourceVersion === version.value) throw error;
    }
  }
}

/* What a client asks of a controller, by writing to the Application. */

export const CONTROLLER_TIMEOUT = 2 * MINUTE;

const SELF_REVIEWS = {
  group: "authentication.k8s.io",
  version: "v1",
  kind: "SelfSubjectReview",
  plural: "selfsubjectreviews",
};

interface ControllerWait extends DeadlineOptions {
  /** What the controller is to have done, as in "No controller has refreshed". */
  readonly action: string;
  readonly isDone: (application: Application) => boolean;
  readonly signal?: AbortSignal;
}

function waitForController(cluster: Cluster, first: Application, expected: ControllerWait): Promise<Application> {
  const { action, isDone, signal } = expected;
  const title = `Application ${formatApp(first.metadata)}`;
  const { timeout, elapsed } = startClock(expected, CONTROLLER_TIMEOUT);
  const check = (application: Application | undefined): Application | undefined => {
    if (!application) throw new ApplicationNotFoundError(`${title} was deleted.`);
    if (isDone(application)) return application;
    if (timeout === 0 || elapsed() < timeout) return undefined;
    const advice = `Check that one runs for namespace ${first.metadata.namespace}.`;
    throw new ControllerTimeoutError(`No controller has ${action} ${title} in ${formatDuration(timeout)}. ${advice}`);
  };
  return watchApplicationUntil(cluster, first, check, signal);
}

export async function getApplication(
  cluster: Cluster,
  options: GetApplicationOptions & DeadlineOptions,
): Promise<Application> {
  const { refresh, signal, deadline } = options;
  if (refresh === undefined) return readApplication(cluster, options);
  if (refresh !== "normal" && refresh !== "hard") {
    throw new FairleadError("input", `refresh must be "normal" or "hard", and is ${JSON.stringify(refresh)}.`);
  }
  const getPendingRefresh = ({ metadata }: Application) => metadata.annotations?.[ANNOTATIONS.refresh];
  const asked = await compareAndSwap(cluster, options, (application) => {
    const { annotations } = application.metadata;
    const value = {
      ...annotations,
      [ANNOTATIONS.refresh]: getPendingRefresh(application) === "hard" ? "hard" : refresh,
      [ANNOTATIONS.refreshTime]: new Date().toISOString(),
    };
    return [{ op: "add", path: "/metadata/annotations", value }];
  });
  const isDone = (application: Application) => getPendingRefresh(application) === undefined;
  return waitForController(cluster, asked, { action: "refreshed", isDone, deadline, signal });
}

export async function terminateOperation(cluster: Cluster, options: ApplicationOptions): Promise<Termination> {
  let terminated = false;
  const application = await compareAndSwap(cluster, options, ({ operation, status }) => {
    const state = status?.operationState;
    terminated = operation !== undefined || isRunning(state);
    if (state?.phase === "Running") return [{ op: "add", path: "/status/operationState/phase", value: "Terminating" }];
    // It has not begun, or is between tries, so there is nothing to wind down.
    return operation && !isRunning(state) ? [{ op: "remove", path: "/operation" }] : [];
  });
  return { terminated, application };
}

/** Whom the API server takes the caller for. It is only for the record, so a refusal to say does not stop a sync. */
async function fetchUsername(cluster: Cluster, signal: AbortSignal | undefined): Promise<string> {
  const review = { apiVersion: "authentication.k8s.io/v1", kind: SELF_REVIEWS.kind, metadata: {} };
  const answer = await cluster.create(SELF_REVIEWS, review, { signal }).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
  return getText(answer, "status", "userInfo", "username") ?? "unknown";
}

function createInProgressError({ metadata, operation }: Application): FairleadError {
  const { automated, username } = operation?.initiatedBy ?? {};
  const origin = automated ? ", started automatically" : username ? `, started by ${username}` : "";
  const sentence = `Application ${formatApp(metadata)} has an operation in progress${origin}.`;
  return new FairleadError("locked", `${sentence} Wait for it, terminate it or supersede it.`);
}

/** Whether Argo CD is running an operation. It would go on with that one, and then clear a new request with it. */
function isBusyUnderArgo(application: Application): boolean {
  const isBusy = application.operation !== undefined && isRunning(application.status?.operationState);
  return isBusy && !isRunByFairlead(application);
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

/** Builds the request. A controller takes its options from that alone, so the spec's are copied in, as in Argo CD. */
function buildManualOperation(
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

export async function syncApplication(cluster: Cluster, options: SyncApplicationOptions): Promise<RequestedSync> {
  const { supersede, signal } = options;
  const first = await readApplication(cluster, options);
  const request = { id: randomUUID(), username: await fetchUsername(cluster, signal) };
  // A request that will be refused must not end anything.
  buildManualOperation(first, options, request);
  if (supersede && isBusyUnderArgo(first)) {
    const { application } = await terminateOperation(cluster, options);
    const isDone = (latest: Application) => latest.status?.operationState?.phase !== "Terminating";
    const expected = { action: "ended the operation of", isDone, signal };
    await waitForController(cluster, application, expected);
  }
  const application = await compareAndSwap(cluster, options, (latest) => {
    const state = latest.status?.operationState;
    // The patch went through, and only its reply was lost.
    if ([latest.operation, state?.operation].some((each) => getRequestId(each) === request.id)) return [];
    if (latest.operation && (!supersede || isBusyUnderArgo(latest))) throw createInProgressError(latest);
    const edit: ApplicationEdit = {
      op: "add",
      path: "/operation",
      value: buildManualOperation(latest, options, request),
    };
    // Argo CD would resume an operation that was left running when its request was removed.
    const isAbandoned = isRunning(state) && !isRunByFairlead(latest);
    return isAbandoned ? [edit, { op: "remove", path: "/status/operationState" }] : [edit];
  });
  return { operationId: request.id, application };
}
