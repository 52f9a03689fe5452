/** The calls that write to an Application: those of its author, and requests to its controller. */

import { randomUUID } from "node:crypto";
import type { Application, Operation, RevisionFields } from "../../argo/api/application.ts";
import {
  ANNOTATIONS,
  APPLICATIONS,
  getForeignFinalizers,
  isBookkeeping,
  isCascading,
  RESOURCES_FINALIZER,
} from "../../argo/api/names.ts";
import {
  FORCE,
  getRequestId,
  isAutomated,
  isOtherRevision,
  isRollback,
  isRunning,
  REQUEST_ID,
} from "../../argo/api/operation.ts";
import { getGateRefresh } from "../../argo/operation/manual-gate.ts";
import { isFullSync } from "../../argo/operation/request.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { FairleadError } from "../../core/errors.ts";
import { toApiVersion } from "../../core/identity.ts";
import { getText, isSameJson, withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { formatDuration, formatTimestamp, MINUTE } from "../../core/units.ts";
import type { CallOptions, Cluster } from "../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import {
  ApplicationNotFoundError,
  type ApplicationOptions,
  readApplication,
  toApplication,
  toApplicationAddress,
  watchApplicationUntil,
} from "../../query/applications.ts";
import { withoutCredentials } from "../../source/url.ts";
import { AUTHOR_MANAGER, MAX_CONFLICTS } from "../objects.ts";
import {
  type ApplyApplicationOptions,
  ControllerTimeoutError,
  type DeleteApplicationOptions,
  type GetApplicationOptions,
  type RequestedSync,
  type SyncApplicationOptions,
  type Termination,
} from "./options.ts";
import { formatTitle, startClock, type Timed } from "./wait.ts";

/** The field manager of requests. It is not that of specs, whose last write tells which statuses are outdated. */
export const REQUEST_MANAGER = "fairlead-app";
const CONTROLLER_TIMEOUT = 2 * MINUTE;

type ApplicationEdit = { readonly op: "add" | "remove"; readonly path: string; readonly value?: unknown };

/** Makes the edits that `planEdits` wants of the latest version, provided that it is still the latest. */
async function compareAndSwap(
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

const SELF_REVIEWS = {
  group: "authentication.k8s.io",
  version: "v1",
  kind: "SelfSubjectReview",
  plural: "selfsubjectreviews",
};

/** Waits for the controller to do something. `action` names that, as in "No controller has refreshed". */
function waitForController(
  cluster: Cluster,
  first: Application,
  action: string,
  isDone: (application: Application) => boolean,
  { signal, deadline }: Timed<CallOptions>,
): Promise<Application> {
  const title = formatTitle(first);
  const { timeout, elapsed } = startClock(deadline, CONTROLLER_TIMEOUT);
  const check = (application: Application | undefined): Application | undefined => {
    if (!application) throw new ApplicationNotFoundError(`${title} was deleted.`);
    if (isDone(application)) return application;
    if (timeout === 0 || elapsed() < timeout) return undefined;
    const advice = `Check that one runs for namespace ${first.metadata.namespace}.`;
    throw new ControllerTimeoutError(`No controller has ${action} ${title} in ${formatDuration(timeout)}. ${advice}`);
  };
  return watchApplicationUntil(cluster, first, check, signal);
}

export async function getApplication(cluster: Cluster, options: Timed<GetApplicationOptions>): Promise<Application> {
  const { refresh } = options;
  if (refresh === undefined) return readApplication(cluster, options);
  if (refresh !== "normal" && refresh !== "hard") {
    throw new FairleadError("input", `refresh must be "normal" or "hard", and is ${JSON.stringify(refresh)}.`);
  }
  const getPendingRefresh = ({ metadata }: Application) => metadata.annotations?.[ANNOTATIONS.refresh];
  const asked = await compareAndSwap(cluster, options, (application) => {
    const value = {
      ...application.metadata.annotations,
      [ANNOTATIONS.refresh]: getPendingRefresh(application) === "hard" ? "hard" : refresh,
      [ANNOTATIONS.refreshTime]: new Date().toISOString(),
    };
    return [{ op: "add", path: "/metadata/annotations", value }];
  });
  return waitForController(cluster, asked, "refreshed", (latest) => getPendingRefresh(latest) === undefined, options);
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

/** Lets the operation that runs now delete what has `Prune=confirm`. */
export function approveDeletion(cluster: Cluster, options: ApplicationOptions): Promise<Application> {
  return compareAndSwap(cluster, options, ({ metadata, status }) => {
    const time = Math.max(cluster.now(), Date.parse(status?.operationState?.startedAt ?? "") || 0);
    const value = { ...metadata.annotations, [ANNOTATIONS.deletionApproved]: formatTimestamp(time) };
    return [{ op: "add", path: "/metadata/annotations", value }];
  });
}

/** Whom the API server takes the caller for. It is only for the record, so a refusal to say does not stop a sync. */
async function fetchUsername(cluster: Cluster, signal: AbortSignal | undefined): Promise<string> {
  const review = { apiVersion: toApiVersion(SELF_REVIEWS), kind: SELF_REVIEWS.kind, metadata: {} };
  const answer = await cluster.create(SELF_REVIEWS, review, { signal }).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
  return getText(answer, "status", "userInfo", "username") ?? "unknown";
}

function createInProgressError(application: Application): FairleadError {
  const { automated, username } = application.operation?.initiatedBy ?? {};
  const origin = automated ? ", started automatically" : username ? `, started by ${username}` : "";
  const sentence = `${formatTitle(application)} has an operation in progress${origin}.`;
  return new FairleadError("locked", `${sentence} Wait for it, terminate it or supersede it.`);
}

/** Whether Argo CD is running an operation. It would go on with that one, and then clear a new request with it. */
function isBusyUnderArgo(application: Application): boolean {
  const isBusy = application.operation !== undefined && isRunning(application.status?.operationState);
  return isBusy && !isRunByFairlead(application);
}

/** Whether a request does all that an automated operation would. A rollback is never undone in passing. */
function canTakeOver(request: Operation, current: Operation | undefined): boolean {
  return current?.initiatedBy?.automated === true && !isRollback(current) && isFullSync(request);
}

function parseRevisionOption(application: Application, { revision }: SyncApplicationOptions): RevisionFields {
  const { sources } = application.spec;
  const given = [revision ?? []].flat();
  if (given.length === 0) return {};
  if (given.some((each) => typeof each !== "string" || each === "")) {
    throw new FairleadError("input", "A revision cannot be empty.");
  }
  const wanted = sources?.length || 1;
  if (given.length !== wanted) {
    const advice = wanted === 1 ? "one source, so give one revision" : `${wanted} sources, so give a revision for each`;
    throw new FairleadError("input", `${formatTitle(application)} has ${advice}.`);
  }
  return sources?.length ? { revisions: given } : { revision: given[0] };
}

/** Builds the request. A controller takes its options from that alone, so the spec's are copied in, as in Argo CD. */
function buildManualOperation(application: Application, options: SyncApplicationOptions): Operation {
  const policy = application.spec.syncPolicy;
  const { prune, dryRun, resources, syncOptions = policy?.syncOptions, retry = policy?.retry } = options;
  const title = formatTitle(application);
  if (resources?.length === 0) throw new FairleadError("input", "resources is empty. Leave it out to sync them all.");
  const revised = parseRevisionOption(application, options);
  if (isAutomated(application) && !dryRun && isOtherRevision(application, revised)) {
    const advice = "Change its targetRevision, or turn automated sync off.";
    throw new FairleadError("refused", `${title} syncs automatically, which would undo another revision. ${advice}`);
  }
  const sync = { ...revised, prune: prune || undefined, dryRun: dryRun || undefined, resources, syncOptions };
  const { syncStrategy, info = [] } = options.onBehalf ?? {};
  return {
    sync: { ...sync, syncStrategy },
    retry,
    info: options.force ? [{ name: FORCE, value: "true" }, ...info] : info,
  };
}

export async function syncApplication(cluster: Cluster, options: SyncApplicationOptions): Promise<RequestedSync> {
  const first = await readApplication(cluster, options);
  // A sync that waits at a gate has done nothing yet, and is the very thing that force is for.
  const supersede = options.supersede || (options.force && getGateRefresh(first.status?.operationState) !== undefined);
  return requestOperation(cluster, { ...options, supersede }, first, (latest) => buildManualOperation(latest, options));
}

/** Asks for the operation that `build` makes of the latest version of the Application. */
export async function requestOperation(
  cluster: Cluster,
  options: ApplicationOptions & Pick<SyncApplicationOptions, "supersede" | "onBehalf">,
  first: Application,
  build: (application: Application) => Operation,
): Promise<RequestedSync> {
  const { supersede, onBehalf, signal } = options;
  const operationId = randomUUID();
  const username = onBehalf?.username ?? (await fetchUsername(cluster, signal));
  const buildRequest = (application: Application): Operation => {
    if (application.metadata.deletionTimestamp)
      throw new FairleadError("refused", `${formatTitle(application)} is being deleted.`);
    if (onBehalf?.specHash !== undefined && onBehalf.specHash !== hashSpec(application))
      throw new FairleadError("refused", `The spec of ${formatTitle(application)} has changed since it was looked at.`);
    const { info = [], ...operation } = build(application);
    return { ...operation, initiatedBy: { username }, info: [{ name: REQUEST_ID, value: operationId }, ...info] };
  };
  // A request that will be refused must not end anything.
  buildRequest(first);
  if (supersede && isBusyUnderArgo(first)) {
    const { application } = await terminateOperation(cluster, options);
    const isDone = (latest: Application) => latest.status?.operationState?.phase !== "Terminating";
    await waitForController(cluster, application, "ended the operation of", isDone, { signal });
  }
  const application = await compareAndSwap(cluster, options, (latest) => {
    const state = latest.status?.operationState;
    // The patch went through, and only its reply was lost.
    if ([latest.operation, state?.operation].some((each) => getRequestId(each) === operationId)) return [];
    const request = buildRequest(latest);
    const takesOver = onBehalf?.supersedesAutomated && canTakeOver(request, latest.operation);
    if (latest.operation && (!(supersede || takesOver) || isBusyUnderArgo(latest))) throw createInProgressError(latest);
    const value = takesOver && latest.operation?.sync?.prune ? withField(request, ["sync", "prune"], true) : request;
    const edit: ApplicationEdit = { op: "add", path: "/operation", value };
    // Argo CD would resume an operation that was left running when its request was removed.
    const isAbandoned = isRunning(state) && !isRunByFairlead(latest);
    return isAbandoned ? [edit, { op: "remove", path: "/status/operationState" }] : [edit];
  });
  return { operationId, application };
}

export function ignoreNotFound<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => (error instanceof ApplicationNotFoundError ? undefined : Promise.reject(error)));
}

function explainPendingDeletion({ metadata, status }: Application): string {
  const failure = status?.conditions?.find(({ type }) => type === "DeletionError")?.message;
  const progress = status?.health?.status === "Progressing" ? status.health.message : undefined;
  const advice = `Check that a controller runs for namespace ${metadata.namespace}.`;
  const finalizers = `It has the finalizers ${metadata.finalizers?.join(", ")}. ${advice}`;
  return withoutCredentials(failure ?? progress ?? finalizers);
}

async function waitUntilDeleted(cluster: Cluster, first: Application, options: Timed<CallOptions>): Promise<void> {
  const { timeout, elapsed } = startClock(options.deadline, CONTROLLER_TIMEOUT);
  const check = (application: Application | undefined): true | undefined => {
    if (!application || application.metadata.uid !== first.metadata.uid) return true;
    if (timeout === 0 || elapsed() < timeout) return undefined;
    const sentence = `${formatTitle(first)} is still being deleted after ${formatDuration(timeout)}.`;
    throw new ControllerTimeoutError(`${sentence}\n${explainPendingDeletion(application)}`);
  };
  await watchApplicationUntil(cluster, first, check, options.signal);
}

export async function applyApplication(
  cluster: Cluster,
  options: Timed<ApplyApplicationOptions>,
): Promise<Application> {
  const { spec, labels = {}, signal } = options;
  const { name, namespace } = toApplicationAddress(options);
  // The spec may need a commit that the controller has yet to poll.
  const refresh = { [ANNOTATIONS.refresh]: "normal" };
  const found = await ignoreNotFound(readApplication(cluster, options));
  if (found && !found.metadata.deletionTimestamp) {
    const planEdits = (live: Application): ApplicationEdit[] => {
      const kept = Object.entries(live.metadata.annotations ?? {}).filter(([key]) => isBookkeeping(key));
      const next = options.merge?.(live) ?? options;
      const annotations = { ...Object.fromEntries(kept), ...next.annotations, ...refresh };
      return [
        { op: "add", path: "/spec", value: next.spec },
        { op: "add", path: "/metadata/labels", value: next.labels ?? {} },
        { op: "add", path: "/metadata/annotations", value: annotations },
      ];
    };
    return compareAndSwap(cluster, options, planEdits, AUTHOR_MANAGER);
  }
  if (found) await waitUntilDeleted(cluster, found, options);
  const metadata = { name, namespace, labels, annotations: { ...options.annotations, ...refresh } };
  const manifest = { apiVersion: toApiVersion(APPLICATIONS), kind: APPLICATIONS.kind, metadata, spec };
  return (await createApplication(cluster, manifest, signal)) ?? applyApplication(cluster, options);
}

/** Gives undefined if it has been made meanwhile, perhaps by this very request, whose reply was lost. */
export async function createApplication(
  cluster: Cluster,
  manifest: KubeObject,
  signal: AbortSignal | undefined,
): Promise<Application | undefined> {
  try {
    return toApplication(await cluster.create(APPLICATIONS, manifest, { signal, fieldManager: AUTHOR_MANAGER }));
  } catch (error) {
    if (hasStatus(error, 409)) return undefined;
    if (!hasStatus(error, 404)) throw error;
    const { name, namespace } = manifest.metadata;
    throw new FairleadError("failed", `There is no namespace ${namespace} for the Application ${name} to be in.`);
  }
}

/** Stores the spec, the labels, the annotations and the finalizers that `edit` makes of the latest version. */
export function editApplication(
  cluster: Cluster,
  options: ApplicationOptions,
  edit: (latest: Application) => Application,
): Promise<Application> {
  const planEdits = (latest: Application): ApplicationEdit[] => {
    const { spec, metadata } = edit(latest);
    // The spec may need a commit that the controller has yet to poll.
    const annotations = { [ANNOTATIONS.refresh]: "normal", ...metadata.annotations };
    return [
      { op: "add", path: "/spec", value: spec },
      { op: "add", path: "/metadata/labels", value: metadata.labels ?? {} },
      { op: "add", path: "/metadata/annotations", value: annotations },
      { op: "add", path: "/metadata/finalizers", value: metadata.finalizers ?? [] },
    ];
  };
  return compareAndSwap(cluster, options, planEdits, AUTHOR_MANAGER);
}

/** `check` sees the very Application that is deleted, and may throw. */
export async function deleteApplication(
  cluster: Cluster,
  options: Timed<DeleteApplicationOptions>,
  check?: (latest: Application) => void,
): Promise<void> {
  const { cascade = true, propagationPolicy, wait, signal } = options;
  const planEdits = (latest: Application): ApplicationEdit[] => {
    check?.(latest);
    const { finalizers = [], deletionTimestamp } = latest.metadata;
    // The server takes no new finalizer once a deletion has begun.
    if (cascade && (deletionTimestamp || (finalizers.some(isCascading) && !propagationPolicy))) return [];
    const own = [RESOURCES_FINALIZER, propagationPolicy ?? []].flat().join("/");
    const value = cascade
      ? [...finalizers.filter((each) => !isCascading(each)), own]
      : getForeignFinalizers(finalizers);
    if (isSameJson(value, finalizers)) return [];
    return [{ op: "add", path: "/metadata/finalizers", value }];
  };
  const application = await ignoreNotFound(compareAndSwap(cluster, options, planEdits));
  if (!application) return;
  const { uid, resourceVersion } = application.metadata;
  // A set or a parent app may put the finalizer back, and the objects would go after all.
  const preconditions = cascade ? { uid } : { uid, resourceVersion };
  try {
    await cluster.delete(toApplicationAddress(options), { signal, ...preconditions });
  } catch (error) {
    if (cascade || !hasStatus(error, 409)) throw error;
    return deleteApplication(cluster, options, check);
  }
  if (wait) await waitUntilDeleted(cluster, application, options);
}
