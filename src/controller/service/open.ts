import type { Telemetry } from "../ports.ts";
import { openEvents } from "./events.ts";
import type { ServiceOptions } from "./options.ts";

export interface Service extends Telemetry {
  /** The base of its endpoints, if it listens. */
  readonly url?: string;
  /** It writes the last Events, so the connection must still be open. */
  close(): Promise<void>;
}

export async function openService(options: ServiceOptions): Promise<Service> {
  const { cluster, listen, log, applications } = options;
  // Nobody could read the metrics, so their library is not even loaded.
  if (listen === undefined) return { ...openEvents(cluster, log, () => {}), compared() {}, operationEnded() {} };
  const [{ openMetrics }, { serve }] = await Promise.all([import("./metrics.ts"), import("./server.ts")]);
  const metrics = openMetrics(applications);
  const server = await serve(listen, options, metrics);
  const events = openEvents(cluster, log, metrics.eventLost);
  return {
    url: server.url,
    event: events.event,
    compared: metrics.compared,
    operationEnded: metrics.operationEnded,
    close: async () => void (await Promise.all([events.close(), server.close()])),
  };
}
