/** The Events that the simulated components record. */

import { getMessage } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import { formatTimestamp, MINUTE } from "../core/units.ts";
import { EVENTS, toObjectAddress } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import type { Simulation } from "./simulation.ts";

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

export interface EventOrigin {
  readonly component: string;
  readonly host?: string;
}

/** Records events about one object. It returns at once, and the writing is best effort, as in Kubernetes. */
export type ObjectRecorder = (...events: readonly EventSpec[]) => void;

interface Series {
  readonly name: string;
  readonly firstTimestamp: string;
  count: number;
  written: boolean;
}

/** Writes Events as client-go does: a repeat raises the count of the first. */
export class SimulatedEventRecorder {
  readonly #simulation: Simulation;
  /**
   * The queues of writes, by namespace and type. Each keeps its order, and a warning waits neither behind the chatter of
   * a thousand starting pods nor behind another app's warnings.
   */
  readonly #queues = new Map<string, Promise<void>>();
  #lastNanoseconds = 0n;

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  createObjectRecorder(object: KubeObject, source: EventOrigin): ObjectRecorder {
    const seen = new Map<string, Series>();
    const allowances = { Normal: createSpamFilter(), Warning: createSpamFilter() };
    return (...events) => {
      for (const spec of events) {
        const now = Date.now();
        const key = JSON.stringify([spec.type, spec.reason, spec.message, spec.fieldPath]);
        const series = seen.get(key) ?? this.#newSeries(object, now);
        seen.set(key, series);
        series.count++;
        if (!allowances[spec.type](now)) continue;
        const event = buildEvent(object, source, spec, series, now);
        this.#enqueue(`${object.metadata.namespace} ${spec.type}`, () => this.#write(event, series, source));
      }
    };
  }

  #enqueue(queue: string, write: () => Promise<void>): void {
    const written = (this.#queues.get(queue) ?? Promise.resolve()).then(write).then(() => {
      if (this.#queues.get(queue) === written) this.#queues.delete(queue);
    });
    this.#queues.set(queue, written);
  }

  #newSeries(object: KubeObject, now: number): Series {
    const nanoseconds = BigInt(now) * 1_000_000n;
    this.#lastNanoseconds = nanoseconds > this.#lastNanoseconds ? nanoseconds : this.#lastNanoseconds + 1n;
    const suffix = `.${this.#lastNanoseconds.toString(16)}`;
    const name = `${object.metadata.name?.slice(0, MAX_NAME_LENGTH - suffix.length)}${suffix}`;
    return { name, firstTimestamp: formatTimestamp(now), count: 0, written: false };
  }

  async #write(event: KubeObject, series: Series, { component }: EventOrigin): Promise<void> {
    const { cluster, signal, log } = this.#simulation;
    if (signal.aborted) return;
    const options = { fieldManager: component.slice(0, 128) };
    const create = () => cluster.create(EVENTS, event, options);
    const repeat = () =>
      cluster
        .patch(
          toObjectAddress(EVENTS, event),
          "merge",
          { count: event.count, lastTimestamp: event.lastTimestamp },
          options,
        )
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

function buildEvent(object: KubeObject, source: EventOrigin, spec: EventSpec, series: Series, now: number): KubeObject {
  const { apiVersion, kind } = object;
  const { namespace, name, uid, resourceVersion } = object.metadata;
  const { fieldPath, ...said } = spec;
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: series.name },
    involvedObject: { apiVersion, kind, namespace, name, uid, resourceVersion, ...(fieldPath && { fieldPath }) },
    ...said,
    source,
    reportingComponent: source.component,
    reportingInstance: source.host ?? "",
    count: series.count,
    firstTimestamp: series.firstTimestamp,
    lastTimestamp: formatTimestamp(now),
  };
}
