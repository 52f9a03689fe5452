/**
 * The annotation in which the controller keeps an Application's outbox. A message is stored in the same write as the
 * status that calls for it, and is removed once it has been delivered. So none is lost to a restart or an outage.
 */
import * as z from "zod/mini";
import { groupBy } from "../../core/collections.ts";
import { isEmpty, toJson } from "../../core/json.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { SOURCE_COMMIT } from "../api/progress.ts";
import { parseJsonAnnotation } from "../api/schema.ts";

/** A stretch of time in which an Application is not well. */
const INCIDENT = z.object({ since: z.number(), cause: z.string() });

/** What a message needs of the Application as it was, since that may have moved on by the time it is sent. */
const SNAPSHOT = z.object({
  status: z.record(z.string(), z.unknown()),
  /** Where its sources were. */
  commits: z.array(SOURCE_COMMIT),
  incident: z.optional(INCIDENT),
});

const COMMIT = z.object({ repoURL: z.string(), sha: z.string() });
const COMMIT_STATE = z.object({
  state: z.enum(["pending", "success", "failure", "superseded"]),
  description: z.string(),
});

const QUEUED = {
  id: z.string(),
  time: z.number(),
  /** Why the last try has failed. */
  error: z.optional(z.string()),
};

const NOTIFICATION = z.object({
  ...QUEUED,
  type: z.literal("notification"),
  trigger: z.string(),
  templates: z.readonly(z.array(z.string())),
  service: z.string(),
  recipient: z.string(),
  /** Its key in `snapshots`. */
  snapshot: z.string(),
});

const COMMIT_STATUS = z.object({ ...QUEUED, type: z.literal("commitStatus"), ...COMMIT.shape, ...COMMIT_STATE.shape });

/** The change of an Application's manifests that commit statuses are about, and what was last said of it. */
const CHANGE = z.object({
  digest: z.string(),
  specHash: z.optional(z.string()),
  /** There are none if it was made before the statuses were switched on. */
  commits: z.array(COMMIT),
  reported: z.optional(COMMIT_STATE),
});

const STATE = z.object({
  /** That of the Application, so that a copy of it repeats nothing. */
  uid: z.optional(z.string()),
  outbox: z._default(z.array(z.union([NOTIFICATION, COMMIT_STATUS])), []),
  snapshots: z._default(z.record(z.string(), SNAPSHOT), {}),
  incident: z.optional(INCIDENT),
  change: z.optional(CHANGE),
});

export type Incident = z.infer<typeof INCIDENT>;
export type Snapshot = z.infer<typeof SNAPSHOT>;
export type CommitState = z.infer<typeof COMMIT_STATE>;
export type TrackedChange = z.infer<typeof CHANGE>;
export type QueuedNotification = z.infer<typeof NOTIFICATION>;
export type QueuedCommitStatus = z.infer<typeof COMMIT_STATUS>;
export type QueuedMessage = QueuedNotification | QueuedCommitStatus;
export type NotificationState = z.infer<typeof STATE>;

/** An object's annotations may have 256 KiB in all, and a status must never fail for lack of room. */
const MAX_BYTES = 64 * 1024;

export function parseNotificationState(application: Application): NotificationState {
  const { uid } = application.metadata;
  const stored = parseJsonAnnotation(application, ANNOTATIONS.notifications, STATE);
  return stored && stored.uid === uid ? stored : { uid, outbox: [], snapshots: {} };
}

/** The value of the annotation, without the snapshots that no message needs. Undefined if there is nothing to keep. */
export function toStoredState({ outbox, snapshots, ...rest }: NotificationState): object | undefined {
  const needed = groupBy(outbox, (each) => (each.type === "notification" ? each.snapshot : undefined));
  const kept = Object.fromEntries(Object.entries(snapshots).filter(([key]) => needed.has(key)));
  if (outbox.length === 0) return rest.incident || rest.change ? rest : undefined;
  return { ...rest, outbox, snapshots: isEmpty(kept) ? undefined : kept };
}

/** Drops the oldest messages until the annotation fits in `room` bytes. */
export function fitState(state: NotificationState, room: number): NotificationState {
  let { outbox } = state;
  const measure = (): number => Buffer.byteLength(toJson(toStoredState({ ...state, outbox })));
  while (outbox.length > 0 && measure() > Math.min(room, MAX_BYTES))
    outbox = outbox.slice(Math.ceil(outbox.length / 20));
  return { ...state, outbox };
}
