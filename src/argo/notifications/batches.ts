/** Decides which of one receiver's messages go out now, and which of them go as one. */
import { groupBy } from "../../core/collections.ts";
import { getIn } from "../../core/json.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { findEarliest } from "../../health/finding.ts";
import type { NotificationConfig } from "./config.ts";
import { findOwnTemplates } from "./content.ts";
import { TROUBLES } from "./events.ts";
import type { Service } from "./services.ts";
import type { QueuedNotification } from "./state.ts";
import { identifyCause, type Occurrence } from "./summary.ts";

/** A message that waits for its receiver. */
export interface Batchable {
  /** When it was decided on. */
  readonly time: number;
  /** Messages of one group go as one. */
  readonly group?: string;
  /** The revisions at which it has failed. Other Applications that are syncing those may be about to fail too. */
  readonly failedAt?: readonly string[];
  /** When it may be tried again, if it has been rejected. */
  readonly retryAt?: number;
}

export interface BatchContext {
  readonly now: number;
  /** Whether any Application is syncing a revision. */
  isSyncing(revision: string): boolean;
  /** Whether a message of this group has gone out in the last minutes. */
  wasJustSent(group: string): boolean;
}

/** How long a group waits for a further member: a first one that is alone, and one that has shown that it spreads. */
const QUIET = { alone: 2 * SECOND, spreading: 10 * SECOND };
const LONGEST_HOLD = MINUTE;
const RECHECK = SECOND;

/** Those that people read. A program that gets a user's template expects one message for each Application. */
const FOR_PEOPLE: readonly Service["type"][] = ["slack", "email", "teams-workflows"];

/** The group of a notification, if it may share a message with others. */
export function findGroup(
  { trigger, templates }: QueuedNotification,
  occurrence: Occurrence,
  service: Service,
  config: NotificationConfig,
): string | undefined {
  if (!occurrence.event || service.type === "github") return undefined;
  const own = findOwnTemplates(templates, service, config);
  // A thread is one Application's, and a message in it may be the one that ends a wait.
  const isThreaded = service.type === "slack" && own.some(({ fields }) => getIn(fields, "slack", "groupingKey"));
  const isAlarm = TROUBLES.includes(occurrence.event) && FOR_PEOPLE.includes(service.type) && !isThreaded;
  return own.length === 0 || isAlarm ? [trigger, ...templates, identifyCause(occurrence)].join(" ") : undefined;
}

function findDueTime(members: readonly [Batchable, ...Batchable[]], context: BatchContext): number {
  const [{ group, failedAt = [] }] = members;
  if (group === undefined) return 0;
  const times = members.map(({ time }) => time).sort((a, b) => a - b);
  const isSpreading = members.length > 1 || context.wasJustSent(group);
  const quietAt = (times.at(-1) ?? 0) + (isSpreading ? QUIET.spreading : QUIET.alone);
  const dueAt = failedAt.some(context.isSyncing) ? Math.max(quietAt, context.now + RECHECK) : quietAt;
  return Math.min(dueAt, (times[0] ?? 0) + LONGEST_HOLD);
}

/**
 * Plans one round. Each queue has one Application's messages, which go in their order. A rejected one is passed over until
 * its time, so that it holds up no other.
 */
export function planBatches<T extends Batchable>(
  queues: Iterable<readonly T[]>,
  context: BatchContext,
): { batches: [T, ...T[]][]; wakeAt: number | undefined } {
  const all = [...queues];
  const isReady = ({ retryAt = 0 }: T): boolean => retryAt <= context.now;
  const heads = all.flatMap((queue) => queue.find(isReady) ?? []);
  const groups = [...groupBy<T, unknown>(heads, (each) => each.group ?? each).values()];
  const timed = groups.map((members) => ({ members, dueAt: findDueTime(members, context) }));
  const later = [...timed.map(({ dueAt }) => dueAt), ...all.flat().map(({ retryAt = 0 }) => retryAt)];
  return {
    batches: timed.filter(({ dueAt }) => dueAt <= context.now).map(({ members }) => members),
    wakeAt: findEarliest(later.filter((time) => time > context.now)),
  };
}
