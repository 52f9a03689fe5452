import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { CONTROLLER } from "../../application/names.ts";
import { unlessAborted } from "../../cluster/abort.ts";
import type { Cluster, Endpoint } from "../../cluster/cluster.ts";
import { formatApp } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { messageOf } from "../../resource/errors.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Log } from "../log.ts";
import type { Subject, Telemetry } from "../ports.ts";

const EVENTS: Endpoint = { group: "", version: "v1", kind: "Event", plural: "events" };

/** So few that syncs keep nearly all of the connection. */
const AT_ONCE = 2;
const MAX_WAITING = 2000;
const MAX_MESSAGE_LENGTH = 1024;
const FLUSH_WITHIN = 2 * SECOND;

export interface Events extends Pick<Telemetry, "event"> {
  /** Gives those that wait a moment to be written. */
  close(): Promise<void>;
}

export function openEvents(cluster: Cluster, log: Log, onLost: () => void): Events {
  const limit = pLimit(AT_ONCE);
  const closing = new AbortController();
  const unwritten = new Set<Promise<unknown>>();
  let isLosing = false;
  const lose = (application: string, why: string): void => {
    onLost();
    if (!isLosing && !closing.signal.aborted)
      log({ level: "warn", application, message: `Events are being lost: ${why}` });
    isLosing = true;
  };
  const write = async (event: KubeObject, application: string): Promise<void> => {
    try {
      await cluster.create(EVENTS, event, { signal: closing.signal, fieldManager: CONTROLLER });
      if (limit.pendingCount === 0) isLosing = false;
    } catch (error) {
      lose(application, messageOf(error));
    }
  };
  return {
    event(application, type, reason, message) {
      const name = formatApp(application.metadata);
      if (unwritten.size >= MAX_WAITING) return lose(name, "the API server does not keep up with them.");
      const event = eventOf(application, { type, reason, message }, cluster.now());
      const writing = limit(write, event, name).finally(() => unwritten.delete(writing));
      unwritten.add(writing);
    },
    async close() {
      await unlessAborted(Promise.all(unwritten), AbortSignal.timeout(FLUSH_WITHIN)).catch(() => undefined);
      closing.abort();
    },
  };
}

function eventOf(
  { apiVersion, kind, metadata: { name, namespace, uid } }: Subject,
  { type, reason, message }: Record<"type" | "reason" | "message", string>,
  now: number,
): KubeObject {
  const time = new Date(now).toISOString();
  // Times are cut to seconds, so it is by their names that events of one second are listed in order.
  const suffix = `${process.hrtime.bigint().toString(16).padStart(16, "0")}${randomBytes(2).toString("hex")}`;
  return {
    apiVersion: "v1",
    kind: EVENTS.kind,
    metadata: { name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${suffix}`, namespace },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type,
    reason,
    message: message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 1)}…` : message,
    source: { component: CONTROLLER },
    reportingComponent: CONTROLLER,
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
}
