import { firstFew } from "../resource/errors.ts";
import type {
  Application,
  Condition,
  OperationState,
  ResourceName,
  ResourceStatus,
  SyncRequest,
} from "./application.ts";
import { currentErrors, isCurrent, reflects, triedPresentSource, wasEditedAfter } from "./currency.ts";
import { ANNOTATIONS } from "./names.ts";
import { isObserved } from "./observed.ts";
import { awaitsRetry, hasFailed, idOf, isAutomated, isPinned, isRunning } from "./operation.ts";

/** What one reading of an Application means to someone who waits for it. */
export interface Standing {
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

function standing(state: Standing["state"], summary: string, ...causes: readonly (string | undefined)[]): Standing {
  const cause = causes.filter(Boolean).join("\n");
  return { state, summary, ...(cause && { cause }) };
}

function describe(conditions: readonly Condition[]): string[] {
  return conditions.map(({ type, message }) => `${type}: ${message}`);
}

function errorsOf({ status }: Application): string[] {
  return describe((status?.conditions ?? []).filter(({ type }) => type?.endsWith("Error")));
}

function isChosenBy(chosen: ResourceName, { group = "", kind, name, namespace }: ResourceName): boolean {
  const isSameKind = (chosen.group ?? "") === group && chosen.kind === kind;
  return isSameKind && chosen.name === name && (!chosen.namespace || chosen.namespace === namespace);
}

function resourcesOf({ status }: Application, only?: SyncRequest["resources"]): ResourceStatus[] {
  const isChosen = (resource: ResourceStatus) => !only?.length || only.some((each) => isChosenBy(each, resource));
  return (status?.resources ?? []).filter((resource) => !resource.hook && isChosen(resource));
}

/** A controller passes over a chosen resource that the app does not have, and calls that a success. */
function strangersIn({ status }: Application, { operation, syncResult }: OperationState): ResourceName[] {
  const known = [...(status?.resources ?? []), ...(syncResult?.resources ?? [])];
  return (operation.sync?.resources ?? []).filter((chosen) => !known.some((each) => isChosenBy(chosen, each)));
}

function healthLines(resources: readonly ResourceStatus[], ...among: readonly string[]): string[] {
  const troubled = among.flatMap((status) => resources.filter(({ health }) => health?.status === status));
  return firstFew(
    troubled.map(({ kind, name, health }) =>
      [`${kind}/${name} is ${health?.status}`, health?.message].filter(Boolean).join(": "),
    ),
  );
}

function namesOf(resources: readonly ResourceStatus[]): string {
  return firstFew(resources.map(({ kind, name }) => `${kind}/${name}`)).join(", ");
}

function failure({ phase, message }: OperationState): Standing {
  return standing("failing", `failed to sync${phase === "Error" ? " (phase Error)" : ""}`, message);
}

function suspension(application: Application): Standing {
  const lines = healthLines(resourcesOf(application), "Suspended");
  return standing("suspended", "is Suspended", ...(lines.length > 0 ? lines : [application.status?.health?.message]));
}

const ARGO_AWAITS = /^waiting for healthy state of [^\s/]*\/([^\s/]+)\/(\S+)/;

/** An operation stays Running for as long as something in an earlier wave is suspended. */
function isHeldBySuspension(application: Application): boolean {
  const { health, operationState: state } = application.status ?? {};
  if (health?.status !== "Suspended" || state?.phase !== "Running") return false;
  const [, kind, name] = ARGO_AWAITS.exec(state.message ?? "") ?? [];
  const isArgo = isObserved(application) === undefined;
  if (isArgo && !name) return false;
  const holders = resourcesOf(application).filter((each) =>
    isArgo ? each.kind === kind && each.name === name : each.health?.status === "Suspended",
  );
  // The health of what is yet to be applied is that of its old version, and this sync may be what resumes it.
  return holders.every(({ status }) => status !== "OutOfSync");
}

/** Whether the last operation failed, and at what the Application still asks for. */
function hasPresentFailure(application: Application, state: OperationState): boolean {
  // Fairlead's controller says so where a later commit has left the manifests that failed as they were.
  const stands = isObserved(application) && application.status?.conditions?.some(({ type }) => type === "SyncError");
  if (!hasFailed(state) || state.operation?.sync?.dryRun) return false;
  if (!stands && !triedPresentSource(application, state)) return false;
  if (application.operation) return awaitsRetry(application);
  // An operation does not say which destination or policy it tried. An automated app needs no such guess: its
  // controller has either begun anew or given up.
  const needsNewSync = !isAutomated(application) && application.status?.sync?.status === "OutOfSync";
  return !(needsNewSync && wasEditedAfter(application, state.finishedAt));
}

function awaitOperation({ status }: Application): Standing {
  const state = status?.operationState;
  if (!isRunning(state)) return standing("waiting", "the controller to start the operation");
  return standing("waiting", `the operation to ${state?.phase === "Running" ? "end" : "terminate"}`, state?.message);
}

function awaitStatus(application: Application): Standing {
  const { metadata, status } = application;
  const isSkipped = metadata.annotations?.[ANNOTATIONS.skipReconcile] === "true";
  const skipped = isSkipped ? `Its annotation ${ANNOTATIONS.skipReconcile} tells the controller not to.` : undefined;
  if (!status?.sync) return standing("waiting", "a controller to report on it", skipped);
  const earlier = errorsOf(application).map((error) => `An earlier status has ${error}`);
  return standing("waiting", "a status of its present spec", skipped, ...earlier);
}

/** Once the status is current and no operation is in progress. */
function wholeStanding(application: Application): Standing {
  const { sync, health, conditions = [] } = application.status ?? {};
  if (health?.status === "Suspended") return suspension(application);
  if (sync?.status === "Synced" && health?.status === "Healthy") return standing("succeeded", "is Synced and Healthy");
  const resources = resourcesOf(application);
  const differing = namesOf(resources.filter(({ status }) => status === "OutOfSync"));
  const unwell = healthLines(resources, "Degraded", "Unknown", "Progressing");
  return standing(
    "waiting",
    `it to be Synced and Healthy (it is ${sync?.status || "Unknown"} and ${health?.status || "Unknown"})`,
    ...errorsOf(application),
    ...(unwell.length > 0 ? unwell : [health?.message]),
    differing && `OutOfSync: ${differing}`,
    ...describe(conditions.filter(({ type }) => type === "KeptResourceWarning" || type === "SelfHealWarning")),
  );
}

/** After a sync of some resources or of another revision, the rest may well differ from the source, or be missing. */
function partialStanding(application: Application, { resources }: SyncRequest): Standing {
  const chosen = resourcesOf(application, resources);
  const overall = resources?.length ? undefined : application.status?.health?.status;
  const unwell = healthLines(chosen, "Degraded", "Progressing");
  if (unwell.length > 0 || overall === "Degraded" || overall === "Progressing") {
    return standing("waiting", "what was synced to be Healthy", ...unwell);
  }
  if (overall === "Suspended" || healthLines(chosen, "Suspended").length > 0) return suspension(application);
  return standing("succeeded", resources?.length ? "has synced the chosen resources" : "has synced that revision");
}

function isRefreshing({ metadata }: Application): boolean {
  return metadata.annotations?.[ANNOTATIONS.refresh] !== undefined;
}

function presentStanding(application: Application, partial?: SyncRequest): Standing {
  const { operation, status } = application;
  if (isRefreshing(application)) return standing("waiting", "the controller to refresh it");
  // Another revision is often synced just because the latest one cannot be rendered.
  const errors = isPinned(application, partial) ? [] : currentErrors(application);
  if (errors.length > 0) return standing("failing", "cannot be compared with its source", ...describe(errors));
  if (!isCurrent(application)) return awaitStatus(application);
  const state = status?.operationState;
  if (isHeldBySuspension(application)) return suspension(application);
  if (state && hasPresentFailure(application, state)) return failure(state);
  if (operation || isRunning(state)) return awaitOperation(application);
  if (state && !reflects(application, state)) return standing("waiting", "a status from after the operation");
  return partial ? partialStanding(application, partial) : wholeStanding(application);
}

function afterOwnOperation(application: Application, ended: OperationState): Standing {
  const request = ended.operation.sync ?? {};
  const isPartial = Boolean(request.resources?.length) || isPinned(application, request);
  // A later operation can make up for a whole sync, but says nothing of these.
  if (hasFailed(ended) && (isPartial || request.dryRun)) return { ...failure(ended), state: "failed" };
  const strangers = strangersIn(application, ended).map(({ group = "", kind, name }) => `${group}:${kind}:${name}`);
  if (strangers.length > 0) return standing("failed", `has no resource ${firstFew(strangers).join(", ")}`);
  if (request.dryRun) return standing("succeeded", "passed the dry run");
  if (!reflects(application, ended)) return standing("waiting", "a status from after the operation");
  if (isPartial) return presentStanding(application, request);
  const present = presentStanding(application);
  const differing = resourcesOf(application).filter(({ status }) => status === "OutOfSync");
  const isSettled = isCurrent(application) && !isRefreshing(application) && !application.operation;
  const isHealthy = application.status?.health?.status === "Healthy";
  const needsPruning = differing.length > 0 && differing.every(({ requiresPruning }) => requiresPruning);
  if (present.state !== "waiting" || !isSettled || !isHealthy || !needsPruning) return present;
  const advice = request.prune ? "The sync did not prune them." : "Sync with pruning to delete them.";
  return standing("failed", "is still OutOfSync", `No longer in the source: ${namesOf(differing)}`, advice);
}

function ownStanding(application: Application, { id, ended }: OwnOperation): Standing {
  const state = application.status?.operationState;
  if (state && idOf(state.operation) === id) {
    if (hasFailed(state)) return failure(state);
    if (!isRunning(state)) return afterOwnOperation(application, state);
    const isHeld = isHeldBySuspension(application) && isCurrent(application) && !isRefreshing(application);
    return isHeld ? suspension(application) : awaitOperation(application);
  }
  if (idOf(application.operation) === id) return standing("waiting", "the controller to start the operation");
  if (ended) return afterOwnOperation(application, ended);
  return standing("failed", "no longer has this sync", "It was withdrawn, or another operation took its place.");
}

export function standingOf(application: Application, own?: OwnOperation): Standing {
  return own ? ownStanding(application, own) : presentStanding(application);
}
