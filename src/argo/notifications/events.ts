/** What can happen to an Application. Each event X has a built-in trigger `on-X` and a built-in template `app-X`. */
import { formatDuration } from "../../core/units.ts";
import { type Application, type ApplicationStatus, getRevisions, getSources } from "../api/application.ts";
import { findLastSucceeded, parseHistory } from "../api/history.ts";
import { hasFailed, isRollback, isRunning } from "../api/operation.ts";
import { DEPENDENCY_ERROR, HELD, parseRolloutState, ROLLBACK_FAILED, ROLLED_BACK } from "../api/rollout.ts";
import { isBegunSync, isFullSync } from "../operation/request.ts";
import { SUPERSEDED } from "../operation/state.ts";
import { findReportedCause, getReportedConditions } from "../status/summary.ts";
import { assessWaitState } from "../status/wait-state.ts";
import type { Incident } from "./state.ts";

/** An Application whose status has been checked, with the incident that it is in or has just left. */
export interface EventInput {
  readonly application: Application;
  readonly status: ApplicationStatus;
  readonly incident: Incident | undefined;
  readonly now: number;
}

export interface ApplicationEvent {
  readonly severity: "error" | "info" | "success";
  /** What follows the name of one Application, and what follows a number of them. */
  readonly wording: readonly [one: string, several: string];
  /** Whether its commits are those that the last sync took, or those that the sources are at. */
  readonly commits: "synced" | "latest";
  /** What tells this occurrence from the next, or undefined if there is none now. A trouble that comes back is a new one. */
  find(input: EventInput): readonly unknown[] | undefined;
  /** Why it has happened. It reads only what a snapshot holds. */
  explain?(input: EventInput): string | undefined;
}

function findCondition({ conditions = [] }: ApplicationStatus, ...types: readonly string[]): string | undefined {
  return conditions.find(({ type }) => types.includes(type))?.message;
}

/** What the last operation has deployed. Its sources count too, since a chart's values change with no new revision. */
function identifySync({ operationState }: ApplicationStatus): unknown[] {
  return [getRevisions(operationState?.syncResult), getSources(operationState?.syncResult)];
}

function hasSynced({ operationState: state }: ApplicationStatus): boolean {
  return state?.phase === "Succeeded" && isFullSync(state.operation) && !isRollback(state.operation);
}

/** Whether an Application is over its trouble. One that merely awaits a manual sync is. */
export function isWell({ application, status }: EventInput): boolean {
  const { state } = assessWaitState(application);
  if (state !== "waiting") return state === "succeeded";
  const { sync, health, operationState } = status;
  const isHeld = getReportedConditions(application).some(({ type, isError }) => isError || type === HELD);
  const isBusy = application.operation !== undefined || isRunning(operationState) || hasFailed(operationState);
  return health?.status === "Healthy" && sync?.status === "OutOfSync" && !isHeld && !isBusy;
}

/** In the order in which they are told, and in which one trouble explains an Application better than another. */
export const EVENTS = {
  created: { severity: "info", wording: ["has been created", "have been created"], commits: "latest", find: () => [] },
  "sync-running": {
    severity: "info",
    wording: ["is syncing", "are syncing"],
    commits: "synced",
    find: ({ status, status: { operationState: state } }) =>
      isRunning(state) && isBegunSync(state) && state?.syncResult ? identifySync(status) : undefined,
  },
  "sync-status-unknown": {
    severity: "error",
    wording: ["cannot be compared with its source", "cannot be compared with their sources"],
    commits: "latest",
    find: ({ status, incident }) => (status.sync?.status === "Unknown" ? [incident?.since] : undefined),
    explain: ({ application }) => findReportedCause(application),
  },
  "rolled-back": {
    severity: "error",
    wording: ["has been rolled back", "have been rolled back"],
    commits: "latest",
    find({ application, status }) {
      const rollback = parseRolloutState(application)?.rollback;
      const isDone = rollback && !rollback.failure && !isRunning(status.operationState);
      return isDone && findCondition(status, ROLLED_BACK) ? [rollback.since] : undefined;
    },
    explain: ({ status }) => findCondition(status, ROLLED_BACK, ROLLBACK_FAILED),
  },
  "sync-failed": {
    severity: "error",
    wording: ["failed to sync", "failed to sync"],
    commits: "synced",
    find({ application, status, status: { operationState: state } }) {
      const isFailure = hasFailed(state) && !state?.operation.sync?.dryRun && state?.message !== SUPERSEDED;
      return isFailure ? [identifySync(status), findLastSucceeded(parseHistory(application))?.id] : undefined;
    },
    explain: ({ status }) => status.operationState?.message,
  },
  "health-degraded": {
    severity: "error",
    wording: ["is Degraded", "are Degraded"],
    commits: "synced",
    find({ status, incident }) {
      const startedAt = Date.parse(status.operationState?.startedAt ?? "");
      // The sync or the rollback that is to mend it starts while it is still Degraded.
      const times = [Date.parse(status.health?.lastTransitionTime ?? ""), incident?.since ?? Number.NaN];
      const isOld = times.every((time) => time < startedAt);
      return status.health?.status === "Degraded" && !isOld ? [identifySync(status), incident?.since] : undefined;
    },
    explain: ({ status }) => status.health?.message,
  },
  "rollout-stopped": {
    severity: "error",
    wording: ["is held by a stopped rollout", "are held by a stopped rollout"],
    commits: "latest",
    find({ application }) {
      const held = parseRolloutState(application)?.held;
      return held?.hasChanges && held.state === "failing" ? [held.revisions] : undefined;
    },
    explain: ({ status }) => findCondition(status, HELD, DEPENDENCY_ERROR),
  },
  "sync-succeeded": {
    severity: "success",
    wording: ["has synced", "have synced"],
    commits: "synced",
    find: ({ status }) => (hasSynced(status) ? identifySync(status) : undefined),
  },
  deployed: {
    severity: "success",
    wording: ["is deployed and Healthy", "are deployed and Healthy"],
    commits: "synced",
    find: ({ status }) => (hasSynced(status) && status.health?.status === "Healthy" ? identifySync(status) : undefined),
  },
  recovered: {
    severity: "success",
    wording: ["has recovered", "have recovered"],
    commits: "latest",
    find: (input) => (input.incident && isWell(input) ? [input.incident.since] : undefined),
    explain: ({ incident, now }) =>
      incident && `It was in trouble for ${formatDuration(now - incident.since)}: ${incident.cause}`,
  },
  deleted: {
    severity: "info",
    wording: ["is being deleted", "are being deleted"],
    commits: "latest",
    find: ({ application }) => (application.metadata.deletionTimestamp ? [] : undefined),
  },
} as const satisfies Record<string, ApplicationEvent>;

export type EventName = keyof typeof EVENTS;

export const EVENT_NAMES = Object.keys(EVENTS) as readonly EventName[];

export const getEvent = (name: EventName): ApplicationEvent => EVENTS[name];

export const TROUBLES = EVENT_NAMES.filter((name) => getEvent(name).severity === "error");

/** The event of a built-in trigger's or template's name. */
export function findEventName(prefix: "on-" | "app-", name: string): EventName | undefined {
  return EVENT_NAMES.find((each) => prefix + each === name);
}
