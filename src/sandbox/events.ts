/** The Events that the simulated components record. */

import { getMessage } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import { formatTimestamp, MINUTE } from "../core/units.ts";
import type { Cluster } from "../kube/cluster.ts";
import { EVENTS, toObjectAddress } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";

/** What an Event says. */
export interface EventSpec {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** The part of the object that it is about, such as `spec.containers{web}`. */
  readonly fieldPath?: string;
}

export function toNormalEvent(reason: string, message: string): EventSpec {
  return { type: "Normal", reason, message };
}

export function toWarningEvent(reason: string, message: string): EventSpec {
  return { type: "Warning", reason, message };
}

/** client-go's spam filter, which counts each object and type apart. */
const BURST = 25;
const REFILL_PERIOD = 5 * MINUTE;
const MAX_NAME_LENGTH = 253;

/** Records events about one object. It returns at once, and the writing is best effort, as in Kubernetes. */
export type ObjectRecorder = (...events: readonly EventSpec[]) => void;

/** Makes the recorder of one component's events about an object. */
export type EventBroadcaster = (object: KubeObject, component: string, host?: string) => ObjectRecorder;

interface Series {
  readonly name: string;
  readonly firstTimestamp: string;
  count: number;
  written: boolean;
}

/** Writes Events as client-go does: a repeat raises the count of the first. */
export function createBroadcaster(
  cluster: Cluster,
  signal: AbortSignal,
  log: (line: string) => void,
): EventBroadcaster {
  // The queues of writes, by namespace and type. Each keeps its order, and a warning waits neither behind the chatter
  // of a thousand starting pods nor behind another app's warnings.
  const queues = new Map<string, Promise<void>>();
  let lastNanoseconds = 0n;

  function enqueue(queue: string, write: () => Promise<void>): void {
    const written = (queues.get(queue) ?? Promise.resolve()).then(write).then(() => {
      if (queues.get(queue) === written) queues.delete(queue);
    });
    queues.set(queue, written);
  }

  function startSeries(object: KubeObject, now: number): Series {
    const nanoseconds = BigInt(now) * 1_000_000n;
    lastNanoseconds = nanoseconds > lastNanoseconds ? nanoseconds : lastNanoseconds + 1n;
    const suffix = `.${lastNanoseconds.toString(16)}`;
    const name = `${object.metadata.name?.slice(0, MAX_NAME_LENGTH - suffix.length)}${suffix}`;
    return { name, firstTimestamp: formatTimestamp(now), count: 0, written: false };
  }

  async function write(event: KubeObject, series: Series, component: string): Promise<void> {
    if (signal.aborted) return;
    const options = { fieldManager: component.slice(0, 128) };
    const create = () => cluster.create(EVENTS, event, options);
    const { count, lastTimestamp } = event;
    const repeat = () =>
      cluster
        .patch(toObjectAddress(EVENTS, event), "merge", { count, lastTimestamp }, options)
        .catch((error) => (hasStatus(error, 404) ? create() : Promise.reject(error)));
    try {
      await (series.written ? repeat() : create());
      series.written = true;
    } catch (error) {
      if (hasStatus(error, 409)) series.written = true;
      // A namespace that is terminating or gone takes no events.
      else if (!hasStatus(error, 403, 404) && !signal.aborted) log(`Event/${series.name}: ${getMessage(error)}`);
    }
  }

  return (object, component, host) => {
    const { apiVersion, kind } = object;
    const { namespace, name, uid, resourceVersion } = object.metadata;
    const seen = new Map<string, Series>();
    const allowances = { Normal: createSpamFilter(), Warning: createSpamFilter() };
    return (...events) => {
      for (const { fieldPath, ...said } of events) {
        const now = Date.now();
        const key = JSON.stringify([said.type, said.reason, said.message, fieldPath]);
        const series = seen.get(key) ?? startSeries(object, now);
        seen.set(key, series);
        series.count++;
        if (!allowances[said.type](now)) continue;
        const event = {
          apiVersion: "v1",
          kind: "Event",
          metadata: { namespace, name: series.name },
          involvedObject: { apiVersion, kind, namespace, name, uid, resourceVersion, ...(fieldPath && { fieldPath }) },
          ...said,
          source: { component, host },
          reportingComponent: component,
          reportingInstance: host ?? "",
          count: series.count,
          firstTimestamp: series.firstTimestamp,
          lastTimestamp: formatTimestamp(now),
        };
        enqueue(`${namespace} ${said.type}`, () => write(event, series, component));
      }
    };
  };
}

function createSpamFilter(): (now: number) => boolean {
  let left = BURST;
  let countedAt: number | undefined;
  return (now) => {
    left = Math.min(BURST, left + (now - (countedAt ?? now)) / REFILL_PERIOD);
    countedAt = now;
    if (left < 1) return false;
    left--;
    return true;
  };
}
