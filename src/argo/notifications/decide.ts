/** Decides which notifications a status calls for. */
import { groupBy } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import type { Application } from "../api/application.ts";
import { isAwaitingRetry, isRunning } from "../api/operation.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { parseCause } from "../status/cause.ts";
import { assessWaitState } from "../status/wait-state.ts";
import { formatMessage } from "../status/wording.ts";
import type { NotificationSettings } from "./config.ts";
import { EVENT_NAMES, type EventInput, type EventName, findEventName, getEvent, isWell, TROUBLES } from "./events.ts";
import { BUILT_IN_KEY, type Marks, parseMarks, toMark, trimMarks, wasSentByArgoCd } from "./marks.ts";
import { takeSnapshot } from "./snapshot.ts";
import type { Incident, NotificationState, QueuedNotification } from "./state.ts";
import type { Subscription } from "./subscriptions.ts";
import { type ConditionResult, evaluateCondition } from "./triggers.ts";
import { buildVariables } from "./variables.ts";

export interface NotificationInput {
  readonly state: NotificationState;
  readonly subscriptions: readonly Subscription[];
  readonly settings: NotificationSettings;
  readonly isTakingOver?: boolean;
  readonly now: number;
}

export interface NotificationDecision {
  readonly state: NotificationState;
  readonly marks: Marks;
  /** When to decide again, if a trigger goes by the time. */
  readonly wakeAt?: number;
}

const CLOCK_PERIOD = 30 * SECOND;
const LONGEST_CAUSE = 300;

function evaluateEvent(name: EventName, input: EventInput): ConditionResult {
  const { application, status } = input;
  const occurrence = getEvent(name).find(input);
  const isOnceEver = name === "created" || name === "deleted";
  return {
    key: BUILT_IN_KEY + toDigest(occurrence).slice(0, 12),
    holds: occurrence !== undefined,
    oncePer: (!isOnceEver && status.operationState?.syncResult?.revision) || application.metadata.name,
    templates: [`app-${name}`],
  };
}

/** Evaluates each condition of a trigger. One in the ConfigMap takes the place of the built-in one of its name. */
export function evaluateTrigger(
  trigger: string,
  input: EventInput,
  { config, project }: NotificationSettings,
): ConditionResult[] {
  const [conditions, event] = [config.triggers.get(trigger), findEventName("on-", trigger)];
  if (conditions instanceof FairleadError) return [];
  if (!conditions) return event ? [evaluateEvent(event, input)] : [];
  const variables = buildVariables({ ...input, project, context: config.context });
  return conditions.map((condition) => evaluateCondition(condition, { variables, now: input.now }));
}

/** The incident that an Application is in. It counts the troubles that are subscribed to, so that no recovery comes unannounced. */
function findIncident(input: EventInput, triggers: readonly string[]): Incident | undefined {
  const events = triggers.map((each) => findEventName("on-", each));
  const subscribed = TROUBLES.filter((name) => events.includes(name));
  const counted = subscribed.length === 0 && events.includes("recovered") ? TROUBLES : subscribed;
  // An operation that has failed stays in the status, also when the app is well.
  const isOver = (name: EventName) => name === "sync-failed" && assessWaitState(input.application).state !== "failing";
  const name = counted.find((each) => getEvent(each).find(input) && !isOver(each));
  const trouble = name && getEvent(name);
  if (input.incident || !trouble) return input.incident;
  const cause = parseCause(trouble.explain?.(input) ?? `It ${trouble.wording[0]}.`).headline;
  return { since: input.now, cause: formatMessage(cause, LONGEST_CAUSE) };
}

/** Argo CD shows an operation as Running through all of its retries, so none of them may arm a trigger again. */
function isRetrying({ application, status: { operationState } }: EventInput): boolean {
  return isAwaitingRetry(application) || (isRunning(operationState) && Boolean(operationState?.retryCount));
}

/** The triggers that a takeover does not set off by itself, so that what they say during one is news. */
const APART_FROM_TAKEOVER = [...TROUBLES, "recovered", "deleted"].map((name) => `on-${name}`);

const rankTrigger = (trigger: string): number => EVENT_NAMES.findIndex((name) => `on-${name}` === trigger);

/** Whether a sync is taking over what was deployed before, as after a move from Argo CD. */
export function isTakingOver(before: Application, after: Application): boolean {
  const [earlier, state] = [before, after].map(({ status }) => parseApplicationStatus(status).operationState);
  const { initiatedBy, sync } = state?.operation ?? {};
  if (!initiatedBy?.automated || !sync?.syncStrategy?.apply || after.status?.health?.status === "Degraded")
    return false;
  return isRunning(state) || (state?.phase === "Succeeded" && isRunning(earlier));
}

/** Decides for an Application as it is about to be stored. What is due goes into the outbox, and is marked as sent. */
export function decideNotifications(
  application: Application,
  { state, subscriptions, settings, isTakingOver, now }: NotificationInput,
): NotificationDecision {
  const byTrigger = groupBy(subscriptions, ({ trigger }) => trigger);
  const triggers = [...byTrigger.keys()].sort((a, b) => rankTrigger(a) - rankTrigger(b));
  const known = { application, status: parseApplicationStatus(application.status), incident: state.incident, now };
  const input = { ...known, incident: findIncident(known, triggers) };
  const marks = new Map(parseMarks(application));
  const holding = new Set<string>();
  const due: Omit<QueuedNotification, "snapshot">[] = [];
  for (const trigger of triggers) {
    for (const result of evaluateTrigger(trigger, input, settings)) {
      for (const subscription of byTrigger.get(trigger) ?? []) {
        const mark = toMark(subscription, result);
        if (!result.holds && !result.oncePer && !isRetrying(input)) marks.delete(mark);
        if (!result.holds) continue;
        holding.add(mark);
        if (marks.has(mark)) continue;
        const id = toDigest([mark, now]).slice(0, 12);
        const isNews = !isTakingOver || APART_FROM_TAKEOVER.includes(trigger);
        if (isNews && !wasSentByArgoCd(marks, subscription, result))
          due.push({ type: "notification", id, time: now, ...subscription, templates: result.templates });
        marks.set(mark, Math.floor(now / SECOND));
      }
    }
  }
  const snapshot = now.toString(36);
  const readsClock = triggers.some((name) => {
    const conditions = settings.config.triggers.get(name);
    return Array.isArray(conditions) && conditions.some((each) => each.readsClock);
  });
  return {
    state: {
      ...state,
      outbox: [...state.outbox, ...due.map((each) => ({ ...each, snapshot }))],
      snapshots:
        due.length > 0
          ? { ...state.snapshots, [snapshot]: takeSnapshot(application, input.incident) }
          : state.snapshots,
      incident: input.incident && isWell(input) ? undefined : input.incident,
    },
    marks: trimMarks(marks, holding),
    wakeAt: readsClock ? now + CLOCK_PERIOD : undefined,
  };
}
