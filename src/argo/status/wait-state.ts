/** What a status means to someone who waits for the Application, whichever controller wrote it. */

import { truncateList } from "../../core/errors.ts";
import type {
  Application,
  ApplicationCondition,
  OperationState,
  ResourceName,
  ResourceStatus,
  SyncOperationSpec,
} from "../api/application.ts";
import { ANNOTATIONS, MISSING_VALUES } from "../api/names.ts";
import {
  getRequestId,
  hasFailed,
  isAutomated,
  isAwaitingRetry,
  isPinned,
  isRollback,
  isRunning,
} from "../api/operation.ts";
import {
  DEPENDENCY_ERROR,
  HELD,
  PREREQUISITE,
  parseRolloutState,
  ROLLBACK_FAILED,
  ROLLED_BACK,
} from "../api/rollout.ts";
import {
  findCurrentErrors,
  hasTriedCurrentSource,
  isCurrent,
  isObserved,
  isReflectedInStatus,
  wasEditedAfter,
} from "./staleness.ts";
import { isRunByFairlead } from "./summary.ts";

/** What one reading of an Application means to someone who waits for it. */
export interface WaitState {
  /** `failing` may clear, and `failed` cannot. */
  readonly state: "succeeded" | "suspended" | "waiting" | "failing" | "failed";
  /** For `waiting`, what is awaited. Otherwise it follows the Application's name, as in "is suspended". */
  readonly summary: string;
  readonly cause?: string;
}

/** The operation that the waiter asked for. */
export interface OwnOperation {
  readonly id: string;
  /** How it was seen to end. A later operation takes its place in the status. */
  readonly ended?: OperationState;
}

export function createWaitState(
  state: WaitState["state"],
  summary: string,
  ...causes: readonly (string | undefined)[]
): WaitState {
  const cause = causes.filter(Boolean).join("\n");
  return { state, summary, ...(cause && { cause }) };
}

function formatConditions(conditions: readonly ApplicationCondition[]): string[] {
  return conditions.map(({ type, message }) => `${type}: ${message}`);
}

function formatErrors({ status }: Application): string[] {
  return formatConditions((status?.conditions ?? []).filter(({ type }) => type?.endsWith("Error")));
}

function isSelectedBy(chosen: ResourceName, { group = "", kind, name, namespace }: ResourceName): boolean {
  const isSameKind = (chosen.group ?? "") === group && chosen.kind === kind;
  return isSameKind && chosen.name === name && (!chosen.namespace || chosen.namespace === namespace);
}

function selectResources({ status }: Application, only?: SyncOperationSpec["resources"]): ResourceStatus[] {
  const isChosen = (resource: ResourceStatus) => !only?.length || only.some((each) => isSelectedBy(each, resource));
  return (status?.resources ?? []).filter((resource) => !resource.hook && isChosen(resource));
}

/** The selected resources that the app does not have. A controller passes over them, and calls that a success. */
function findUnknownResources({ status }: Application, { operation, syncResult }: OperationState): ResourceName[] {
  const known = [...(status?.resources ?? []), ...(syncResult?.resources ?? [])];
  return (operation.sync?.resources ?? []).filter((chosen) => !known.some((each) => isSelectedBy(chosen, each)));
}

function formatHealthLines(resources: readonly ResourceStatus[], ...among: readonly string[]): string[] {
  const matching = among.flatMap((status) => resources.filter(({ health }) => health?.status === status));
  return truncateList(
    matching.map(({ kind, name, health }) =>
      [`${kind}/${name} is ${health?.status}`, health?.message].filter(Boolean).join(": "),
    ),
  );
}

function formatNames(resources: readonly ResourceStatus[]): string {
  return truncateList(resources.map(({ kind, name }) => `${kind}/${name}`)).join(", ");
}

export function describeFailure(
  { phase, message, operation }: OperationState,
  ...more: readonly (string | undefined)[]
): WaitState {
  const summary = `failed to ${isRollback(operation) ? "roll back" : "sync"}${phase === "Error" ? " (phase Error)" : ""}`;
  return createWaitState("failing", summary, message, ...more);
}

function describeSuspension(application: Application): WaitState {
  const lines = formatHealthLines(selectResources(application), "Suspended");
  return createWaitState(
    "suspended",
    "is Suspended",
    ...(lines.length > 0 ? lines : [application.status?.health?.message]),
  );
}

const ARGO_AWAITS = /^waiting for healthy state of [^\s/]*\/([^\s/]+)\/(\S+)/;

/** Whether the operation stays Running because something in an earlier wave is suspended. */
function isHeldBySuspension(application: Application): boolean {
  const { health, operationState: state } = application.status ?? {};
  if (health?.status !== "Suspended" || state?.phase !== "Running") return false;
  const [, kind, name] = ARGO_AWAITS.exec(state.message ?? "") ?? [];
  const isArgo = !isRunByFairlead(application);
  if (isArgo && !name) return false;
  const holders = selectResources(application).filter((each) =>
    isArgo ? each.kind === kind && each.name === name : each.health?.status === "Suspended",
  );
  // The health of what is yet to be applied is that of its old version, and this sync may be what resumes it.
  return holders.every(({ status }) => status !== "OutOfSync");
}

/** Whether the last operation failed, and at what the Application still asks for. */
function hasCurrentFailure(application: Application, state: OperationState): boolean {
  // Fairlead's controller says so where a later commit has left the manifests that failed as they were.
  const isConfirmed =
    isObserved(application) && application.status?.conditions?.some(({ type }) => type === "SyncError");
  if (!hasFailed(state) || state.operation?.sync?.dryRun) return false;
  // A manual sync that was refused before it began says nothing of the app.
  const wasRefused = state.phase === "Failed" && !state.syncResult && !state.operation?.initiatedBy?.automated;
  if (wasRefused && isRunByFairlead(application)) return false;
  if (!isConfirmed && !hasTriedCurrentSource(application, state)) return false;
  if (application.operation) return isAwaitingRetry(application);
  // An operation does not say which destination or policy it tried. An automated app needs no such guess: its
  // controller has either begun anew or given up.
  const needsNewSync = !isAutomated(application) && application.status?.sync?.status === "OutOfSync";
  return !(needsNewSync && wasEditedAfter(application, state.finishedAt));
}

function describePendingOperation({ status }: Application): WaitState {
  const state = status?.operationState;
  if (!isRunning(state)) return createWaitState("waiting", "the controller to start the operation");
  return createWaitState(
    "waiting",
    `the operation to ${state?.phase === "Running" ? "end" : "terminate"}`,
    state?.message,
  );
}

function describePendingStatus(application: Application): WaitState {
  const { metadata, status } = application;
  const isSkipped = metadata.annotations?.[ANNOTATIONS.skipReconcile] === "true";
  const skipped = isSkipped ? `Its annotation ${ANNOTATIONS.skipReconcile} tells the controller not to.` : undefined;
  if (!status?.sync) return createWaitState("waiting", "a controller to report on it", skipped);
  const earlier = formatErrors(application).map((error) => `An earlier status has ${error}`);
  return createWaitState("waiting", "a status of its present spec", skipped, ...earlier);
}

function findConditionMessage({ status }: Application, ...types: readonly string[]): string | undefined {
  return status?.conditions?.find(({ type }) => types.includes(type))?.message;
}

/** Assesses an app that a gate or a rollback keeps from the latest revision. */
function assessHold(application: Application): WaitState | undefined {
  const { held } = (isRunByFairlead(application) && parseRolloutState(application)) || {};
  const message = findConditionMessage(application, HELD, DEPENDENCY_ERROR);
  if (held?.hasChanges && held.state === "waiting") return createWaitState("waiting", held.awaited, message);
  if (held?.hasChanges) return createWaitState(held.state, "is held", message);
  const [failure, rollback] = [ROLLBACK_FAILED, ROLLED_BACK].map((type) => findConditionMessage(application, type));
  if (failure) return createWaitState("failing", "could not be rolled back", failure);
  return rollback === undefined ? undefined : createWaitState("failing", "has been rolled back", rollback);
}

/** Assesses the whole app, once its status is current and no operation is in progress. */
function assessFullSync(application: Application): WaitState {
  const { sync, health, conditions = [] } = application.status ?? {};
  if (health?.status === "Suspended") return describeSuspension(application);
  if (sync?.status === "Synced" && health?.status === "Healthy")
    return createWaitState("succeeded", "is Synced and Healthy");
  const resources = selectResources(application);
  const differing = formatNames(resources.filter(({ status }) => status === "OutOfSync"));
  const unhealthy = formatHealthLines(resources, "Degraded", "Unknown", "Progressing");
  return createWaitState(
    "waiting",
    `it to be Synced and Healthy (it is ${sync?.status || "Unknown"} and ${health?.status || "Unknown"})`,
    ...formatErrors(application),
    ...(unhealthy.length > 0 ? unhealthy : [health?.message]),
    differing && `OutOfSync: ${differing}`,
    ...formatConditions(conditions.filter(({ type }) => type === "KeptResourceWarning" || type === "SelfHealWarning")),
  );
}

/** Assesses a sync of some resources or of another revision, after which the rest may well differ or be missing. */
function assessPartialSync(application: Application, { resources }: SyncOperationSpec): WaitState {
  const chosen = selectResources(application, resources);
  const overall = resources?.length ? undefined : application.status?.health?.status;
  const unhealthy = formatHealthLines(chosen, "Degraded", "Progressing");
  if (unhealthy.length > 0 || overall === "Degraded" || overall === "Progressing") {
    return createWaitState("waiting", "what was synced to be Healthy", ...unhealthy);
  }
  if (overall === "Suspended" || formatHealthLines(chosen, "Suspended").length > 0)
    return describeSuspension(application);
  return createWaitState(
    "succeeded",
    resources?.length ? "has synced the chosen resources" : "has synced that revision",
  );
}

function isRefreshing({ metadata }: Application): boolean {
  return metadata.annotations?.[ANNOTATIONS.refresh] !== undefined;
}

function assessCurrentSpec(application: Application, partial?: SyncOperationSpec): WaitState {
  const { operation, status } = application;
  if (isRefreshing(application)) return createWaitState("waiting", "the controller to refresh it");
  // Another revision is often synced just because the latest one cannot be rendered.
  const errors = isPinned(application, partial) ? [] : findCurrentErrors(application);
  if (errors.length > 0)
    return createWaitState("failing", "cannot be compared with its source", ...formatConditions(errors));
  if (!isCurrent(application)) return describePendingStatus(application);
  const missing = status?.conditions?.find(({ type }) => type === MISSING_VALUES);
  if (missing) return createWaitState("waiting", "its values", missing.message);
  const state = status?.operationState;
  if (isHeldBySuspension(application)) return describeSuspension(application);
  // What has failed is not what the app is held from, or was rolled back to.
  const held = operation || partial ? undefined : assessHold(application);
  if (held) return held;
  if (state && hasCurrentFailure(application, state))
    return describeFailure(state, findConditionMessage(application, PREREQUISITE));
  if (operation || isRunning(state)) return describePendingOperation(application);
  if (state && !isReflectedInStatus(application, state))
    return createWaitState("waiting", "a status from after the operation");
  return partial ? assessPartialSync(application, partial) : assessFullSync(application);
}

function assessEndedOperation(application: Application, ended: OperationState): WaitState {
  const request = ended.operation.sync ?? {};
  const isPartial = Boolean(request.resources?.length) || isPinned(application, request) || isRollback(ended.operation);
  // A later operation can make up for a whole sync, but says nothing of these.
  if (hasFailed(ended) && (isPartial || request.dryRun)) return { ...describeFailure(ended), state: "failed" };
  const unknown = findUnknownResources(application, ended).map(
    ({ group = "", kind, name }) => `${group}:${kind}:${name}`,
  );
  if (unknown.length > 0) return createWaitState("failed", `has no resource ${truncateList(unknown).join(", ")}`);
  if (request.dryRun) return createWaitState("succeeded", "passed the dry run");
  if (!isReflectedInStatus(application, ended)) return createWaitState("waiting", "a status from after the operation");
  if (isRollback(ended.operation))
    return createWaitState("succeeded", "has been rolled back", findConditionMessage(application, ROLLED_BACK));
  if (isPartial) return assessCurrentSpec(application, request);
  const present = assessCurrentSpec(application);
  const differing = selectResources(application).filter(({ status }) => status === "OutOfSync");
  const isSettled = isCurrent(application) && !isRefreshing(application) && !application.operation;
  const isHealthy = application.status?.health?.status === "Healthy";
  const needsPruning = differing.length > 0 && differing.every(({ requiresPruning }) => requiresPruning);
  if (present.state !== "waiting" || !isSettled || !isHealthy || !needsPruning) return present;
  const advice = request.prune ? "The sync did not prune them." : "Sync with pruning to delete them.";
  return createWaitState("failed", "is still OutOfSync", `No longer in the source: ${formatNames(differing)}`, advice);
}

function assessOwnOperation(application: Application, { id, ended }: OwnOperation): WaitState {
  const state = application.status?.operationState;
  if (state && getRequestId(state.operation) === id) {
    if (hasFailed(state)) return describeFailure(state, findConditionMessage(application, PREREQUISITE));
    if (!isRunning(state)) return assessEndedOperation(application, state);
    const isHeld = isHeldBySuspension(application) && isCurrent(application) && !isRefreshing(application);
    return isHeld ? describeSuspension(application) : describePendingOperation(application);
  }
  if (getRequestId(application.operation) === id)
    return createWaitState("waiting", "the controller to start the operation");
  if (ended) return assessEndedOperation(application, ended);
  return createWaitState("failed", "no longer has this sync", "It was withdrawn, or another operation took its place.");
}

export function assessWaitState(application: Application, own?: OwnOperation): WaitState {
  return own ? assessOwnOperation(application, own) : assessCurrentSpec(application);
}
