import { setTimeout as sleep } from "node:timers/promises";
import { getMessage } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import { LONGEST_TIMER, SECOND } from "../core/units.ts";
import { Informer } from "../kube/cache/informer.ts";
import type { Cluster, Collection, WatchEvent } from "../kube/cluster.ts";
import type { EventBroadcaster } from "./events.ts";

/** The due time of something that will not happen. */
export const NEVER = Number.POSITIVE_INFINITY;
const RETRY_DELAY = SECOND / 2;

/** What every simulated part is given. */
export interface Simulation {
  readonly cluster: Cluster;
  readonly backoffScale: number;
  readonly signal: AbortSignal;
  readonly log: (line: string) => void;
  readonly createRecorder: EventBroadcaster;
}

/** Looks after one object, and may remember things about it. Resolves with when to be called again at the latest. */
export type ObjectReconciler<T> = (object: T) => Promise<number>;

/** Calls a reconciler when its object changes or its time comes, never twice at once. */
function createWorker<T extends KubeObject>(reconcile: ObjectReconciler<T>, { log }: Simulation) {
  let pending: T | undefined;
  let timer: NodeJS.Timeout | undefined;
  let busy = false;
  let ended = false;

  async function update(object: T): Promise<void> {
    pending = busy ? object : undefined;
    if (busy || ended) return;
    busy = true;
    clearTimeout(timer);
    const dueAt = await reconcile(object).catch((error) => {
      if (!ended) log(`${object.kind}/${object.metadata.name}: ${getMessage(error)}`);
      return Date.now() + RETRY_DELAY;
    });
    busy = false;
    if (pending) void update(pending);
    else if (!ended && dueAt !== NEVER) {
      timer = setTimeout(() => update(object), Math.min(Math.max(dueAt - Date.now(), 0), LONGEST_TIMER));
    }
  }

  function end(): void {
    ended = true;
    clearTimeout(timer);
  }

  return { update, end };
}

/** Gives each object of a collection its own reconciler, until the simulation ends. */
export function reconcileEach<T extends KubeObject>(
  simulation: Simulation,
  collection: Collection,
  createReconciler: (object: T) => ObjectReconciler<T>,
  onGone?: (uid: string) => void,
): void {
  const workers = new Map<string, ReturnType<typeof createWorker<T>>>();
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
        const worker = workers.get(getUid(object)) ?? createWorker(createReconciler(object), simulation);
        workers.set(getUid(object), worker);
        void worker.update(object);
      }
    },
  });
  simulation.signal.addEventListener("abort", () => [...workers.keys()].forEach(remove));
  void keepWatching(simulation, collection, informer.handle);
}

/** Watches until the simulation ends. A restarting server can give an answer that is otherwise final, such as 404. */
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
