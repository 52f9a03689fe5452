/** Records Kubernetes Events and, if the controller listens, metrics. */

import { randomBytes } from "node:crypto";
import type { Application } from "../../argo/api/application.ts";
import { CONTROLLER } from "../../argo/api/names.ts";
import { raceAbort } from "../../core/abort.ts";
import { formatApp } from "../../core/app.ts";
import { getMessage } from "../../core/errors.ts";
import { Limiter } from "../../core/limiter.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { EVENTS } from "../../kube/endpoints.ts";
import type { ControllerServerOptions } from "../http/server.ts";
import type { Log } from "../options.ts";
import type { Telemetry } from "../runtime/services.ts";
import type { ReconciledObject } from "../runtime/sharded-controller.ts";

export interface TelemetryOptions extends ControllerServerOptions {
  /** The cluster that has the Applications. */
  readonly cluster: Cluster;
  /** Where to listen, as `host:port`. Without it there are only Events. */
  readonly listen?: string;
  /** This replica's Applications, asked for at each scrape. */
  applications(): Iterable<Application>;
}

/** How many Events are written at once: so few that they need not queue behind the syncs, which they would not keep up with. */
const MAX_CONCURRENT_WRITES = 4;
const MAX_WAITING = 2000;
const MAX_MESSAGE_LENGTH = 1024;
const FLUSH_WITHIN = 2 * SECOND;

export interface EventRecorder extends Pick<Telemetry, "recordEvent"> {
  /** Closes it, after a moment in which the Events that wait can be written. */
  close(): Promise<void>;
}

export function openEventRecorder(cluster: Cluster, log: Log, onLost: () => void): EventRecorder {
  const limit = new Limiter(MAX_CONCURRENT_WRITES);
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
      await cluster.create(EVENTS, event, { signal: closing.signal, fieldManager: CONTROLLER, urgent: true });
      if (limit.queued === 0) isLosing = false;
    } catch (error) {
      lose(application, getMessage(error));
    }
  };
  return {
    recordEvent(application, type, reason, message) {
      const name = formatApp(application.metadata);
      if (unwritten.size >= MAX_WAITING) return lose(name, "the API server does not keep up with them.");
      const event = buildEvent(application, { type, reason, message }, cluster.now());
      const writing = limit.add(() => write(event, name)).finally(() => unwritten.delete(writing));
      unwritten.add(writing);
    },
    async close() {
      await raceAbort(Promise.all(unwritten), AbortSignal.timeout(FLUSH_WITHIN)).catch(() => undefined);
      closing.abort();
    },
  };
}

function buildEvent(
  { apiVersion, kind, metadata: { name, namespace, uid } }: ReconciledObject,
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

export interface TelemetryService extends Telemetry {
  /** The base of its endpoints, if it listens. */
  readonly url?: string;
  /** Closes it. That writes the last Events, so the connection must still be open. */
  close(): Promise<void>;
}

export async function openTelemetry(options: TelemetryOptions): Promise<TelemetryService> {
  const { cluster, listen, log, applications } = options;
  // Nobody could read the metrics, so their library is not even loaded.
  if (listen === undefined)
    return {
      ...openEventRecorder(cluster, log, () => {}),
      recordComparison() {},
      recordOperation() {},
      recordDelivery() {},
    };
  const [{ openMetrics }, { serve }] = await Promise.all([import("./metrics.ts"), import("../http/server.ts")]);
  const metrics = openMetrics(applications);
  const server = await serve(listen, options, metrics);
  const events = openEventRecorder(cluster, log, metrics.countLostEvent);
  return {
    url: server.url,
    recordEvent: events.recordEvent,
    recordComparison: metrics.recordComparison,
    recordOperation: metrics.recordOperation,
    recordDelivery: metrics.recordDelivery,
    close: async () => void (await Promise.all([events.close(), server.close()])),
  };
}
