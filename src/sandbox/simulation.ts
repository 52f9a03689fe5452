import { setTimeout as sleep } from "node:timers/promises";
import { getMessage } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import { LONGEST_TIMER, SECOND } from "../core/units.ts";
import { Informer } from "../kube/cache/informer.ts";
import type { Cluster, Collection, WatchEvent } from "../kube/cluster.ts";
import { NEVER } from "./timing.ts";

const RETRY_DELAY = SECOND / 2;

/** What every simulated part is given. */
export interface Simulation {
  readonly cluster: Cluster;
  readonly backoffScale: number;
  readonly signal: AbortSignal;
  readonly log: (line: string) => void;
}

/** Looks after one object, and may remember things about it. Resolves with when to be called again at the latest. */
export type ObjectReconciler<T> = (object: T) => Promise<number>;

/** Calls a reconciler when its object changes or its time comes, never twice at once. */
class Worker<T extends KubeObject> {
  readonly #reconcile: ObjectReconciler<T>;
  readonly #log: Simulation["log"];
  #object: T;
  #timer: NodeJS.Timeout | undefined;
  #busy = false;
  #stale = false;
  #ended = false;

  constructor(object: T, reconcile: ObjectReconciler<T>, log: Simulation["log"]) {
    this.#object = object;
    this.#reconcile = reconcile;
    this.#log = log;
  }

  update(object: T): void {
    this.#object = object;
    this.#stale = true;
    if (!this.#busy) void this.#work();
  }

  end(): void {
    this.#ended = true;
    clearTimeout(this.#timer);
  }

  async #work(): Promise<void> {
    this.#busy = true;
    clearTimeout(this.#timer);
    let dueAt = NEVER;
    while (this.#stale && !this.#ended) {
      this.#stale = false;
      dueAt = await this.#reconcile(this.#object).catch((error) => {
        if (!this.#ended) this.#log(`${this.#object.kind}/${this.#object.metadata.name}: ${getMessage(error)}`);
        return Date.now() + RETRY_DELAY;
      });
    }
    this.#busy = false;
    if (this.#ended || dueAt === NEVER) return;
    this.#timer = setTimeout(() => this.update(this.#object), Math.min(Math.max(dueAt - Date.now(), 0), LONGEST_TIMER));
  }
}

/** Gives each object of a collection its own reconciler, until the simulation ends. */
export function reconcileEach<T extends KubeObject>(
  simulation: Simulation,
  collection: Collection,
  createReconciler: (object: T) => ObjectReconciler<T>,
  onGone?: (uid: string) => void,
): void {
  const workers = new Map<string, Worker<T>>();
  const getUid = (object: KubeObject) => object.metadata.uid ?? "";
  const remove = (uid: string): void => {
    workers.get(uid)?.end();
    workers.delete(uid);
    onGone?.(uid);
  };
  const informer = new Informer<T>({
    transform: (object) => object as T,
    onChange({ deleted, updated }) {
      if (simulation.signal.aborted) return;
      for (const object of deleted) remove(getUid(object));
      for (const object of updated) {
        const worker = workers.get(getUid(object)) ?? new Worker(object, createReconciler(object), simulation.log);
        workers.set(getUid(object), worker);
        worker.update(object);
      }
    },
  });
  simulation.signal.addEventListener("abort", () => [...workers.keys()].forEach(remove));
  void keepWatching(simulation, collection, informer.handle);
}

/** Watches until the simulation ends. A server that is restarting can give an answer that would otherwise be final, such as 404. */
export async function keepWatching(
  { cluster, signal, log }: Simulation,
  collection: Collection,
  listener: (event: WatchEvent) => void,
): Promise<void> {
  while (!signal.aborted) {
    await cluster.watch(collection, listener, signal).catch(async (error) => {
      log(`watching ${collection.api.plural}: ${getMessage(error)}`);
      await sleep(RETRY_DELAY, undefined, { ref: false });
    });
  }
}
