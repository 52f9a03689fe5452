import type { KubeObject } from "../../core/object.ts";
import type { Cluster, Collection, WatchEvent } from "../cluster.ts";

/** What one event of a watch has changed. */
export interface InformerChanges<T> {
  /** The last known state of each object that has gone. */
  readonly deleted: readonly T[];
  readonly updated: readonly T[];
  /** Whether the event was a list of the whole collection. */
  readonly isList: boolean;
}

export interface InformerOptions<T> {
  /** What is kept of an object. */
  transform(object: KubeObject): T;
  /** An object's identity. By default, one that is made again under the same name is another object. */
  getKey?(object: KubeObject): string;
  /** Whether an update changes nothing of interest. It is then stored, and left out of `updated`. */
  isSame?(before: T, after: T): boolean;
  /** Called once for each event, when the store already reflects it. */
  onChange(changes: InformerChanges<T>): void;
}

export interface InformerWatch {
  /** Resolves after the first list, and rejects if that fails. */
  readonly listed: Promise<void>;
  /** Resolves when the signal aborts, and rejects if the watch is lost for good. */
  readonly ended: Promise<void>;
}

export function toNamespacedName({ namespace = "", name = "" }: { namespace?: string; name?: string }): string {
  return `${namespace}/${name}`;
}

/** The object without its `managedFields`, which are often most of its size. */
export function withoutManagedFields<T extends KubeObject>(object: T): T {
  const { managedFields: _managedFields, ...metadata } = object.metadata;
  return { ...object, metadata };
}

const getDefaultKey = ({ metadata }: KubeObject): string => `${metadata.uid} ${toNamespacedName(metadata)}`;

/**
 * Keeps one collection in memory, and turns a watch's events into changes. An object that is missing from a new list
 * was deleted while no watch ran, and is reported like any other deletion.
 */
export class Informer<T> {
  readonly #options: InformerOptions<T>;
  #store = new Map<string, T>();

  constructor(options: InformerOptions<T>) {
    this.#options = options;
  }

  values(): T[] {
    return [...this.#store.values()];
  }

  /** Feeds it from one watch. A caller that retries or polls in a way of its own passes events to `handle` instead. */
  watch(cluster: Pick<Cluster, "watch">, collection: Collection, signal: AbortSignal): InformerWatch {
    let onListed = () => {};
    const firstList = new Promise<void>((resolve) => {
      onListed = resolve;
    });
    const listener = (event: WatchEvent): void => {
      this.handle(event);
      if (event.type === "listed") onListed();
    };
    const ended = cluster.watch(collection, listener, signal);
    return { listed: Promise.race([firstList, ended]), ended };
  }

  readonly handle = (event: WatchEvent): void => {
    if (event.type === "listing") return;
    const { transform, getKey = getDefaultKey, isSame, onChange } = this.#options;
    const before = this.#store;
    if (event.type === "deleted") {
      before.delete(getKey(event.object));
      onChange({ deleted: [transform(event.object)], updated: [], isList: false });
      return;
    }
    const isList = event.type === "listed";
    if (isList) this.#store = new Map();
    const updated: T[] = [];
    for (const object of isList ? event.items : [event.object]) {
      const [key, item] = [getKey(object), transform(object)];
      const known = before.get(key);
      if (known === undefined || !isSame?.(known, item)) updated.push(item);
      this.#store.set(key, item);
    }
    const deleted = isList ? [...before].flatMap(([key, item]) => (this.#store.has(key) ? [] : [item])) : [];
    onChange({ deleted, updated, isList });
  };
}
