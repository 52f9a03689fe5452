/** Decides all that a status adds to an Application's outbox: its notifications and its commit statuses. */
import { toJson } from "../../core/json.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { LastComparison } from "../status/comparison.ts";
import { type CommitStatusInput, decideCommitStatuses } from "./commit-status.ts";
import type { NotificationSettings } from "./config.ts";
import { decideNotifications, isTakingOver, type NotificationDecision } from "./decide.ts";
import { fitState, parseNotificationState, toStoredState } from "./state.ts";
import type { Subscriptions } from "./subscriptions.ts";

export interface OutboxInput extends Omit<CommitStatusInput, "last"> {
  readonly last: LastComparison | undefined;
  /** Whether the status is the stored one, but for its time. */
  readonly isUnchanged: boolean;
  readonly subscriptions: Subscriptions;
  readonly settings: NotificationSettings;
}

export interface OutboxDecision {
  readonly annotations: Readonly<Record<string, object | undefined>>;
  /** Why something is not sent. */
  readonly problems: readonly string[];
  /** How many messages there was no room for. */
  readonly dropped: number;
  readonly wakeAt?: number;
}

/** Kubernetes' limit on the annotations of an object, less some room for what others add. */
const MAX_ANNOTATIONS_BYTES = 240 * 1024;

function decideSubscribed(input: OutboxInput): Partial<NotificationDecision> & Pick<NotificationDecision, "state"> {
  const { before, application, subscriptions, settings, now } = input;
  const state = parseNotificationState(before);
  // An incident outlasts a fault in the settings, so that it is neither told again nor left without its recovery.
  if (subscriptions.usable.length === 0)
    return { state: subscriptions.problems.length > 0 ? state : { ...state, incident: undefined } };
  const given = { state, subscriptions: subscriptions.usable, settings, now };
  const decide = (reconciledAt: string | undefined) =>
    decideNotifications(
      { ...application, status: { ...application.status, reconciledAt } },
      { ...given, isTakingOver: isTakingOver(before, application) },
    );
  // A new `reconciledAt` is stored only with a write. A trigger that reads it must not be the cause of that write.
  const atRest = input.isUnchanged ? decide(before.status?.reconciledAt) : undefined;
  return atRest?.state.outbox.length === state.outbox.length ? atRest : decide(application.status?.reconciledAt);
}

export function decideOutbox(input: OutboxInput): OutboxDecision {
  const { application, last, subscriptions } = input;
  const { state: notified, marks, wakeAt } = decideSubscribed(input);
  const wanted = last ? decideCommitStatuses({ ...input, last }, notified) : notified;
  const marked = marks && { [ANNOTATIONS.notified]: marks.size > 0 ? Object.fromEntries(marks) : undefined };
  const others = { ...application.metadata.annotations, ...marked, [ANNOTATIONS.notifications]: "" };
  const state = fitState(wanted, MAX_ANNOTATIONS_BYTES - Buffer.byteLength(toJson(others)));
  const errors = state.outbox.flatMap(({ error }) => error ?? []);
  return {
    annotations: { ...marked, [ANNOTATIONS.notifications]: toStoredState(state) },
    problems: [...new Set([...subscriptions.problems.map(({ message }) => message), ...errors])],
    dropped: wanted.outbox.length - state.outbox.length,
    wakeAt,
  };
}
