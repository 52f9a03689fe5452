import type { KubeObject } from "../../core/object.ts";
import type { Cluster, Collection } from "../cluster.ts";
import { Informer, type InformerChanges, toNamespacedName, withoutManagedFields } from "./informer.ts";
import { Reflector } from "./reflector.ts";

export type ChangeListener = () => void;

/** What the owner of several caches gives each of them. */
export interface IndexerHost {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  /** A counter that orders lists and writes. */
  tick(): number;
  onDeleted(last: KubeObject): void;
  /** The indexes under which an object can be read and listened to. They include `all`. */
  getIndexes(object: KubeObject): string[];
}

/** A collection that can be read and listened to by index. */
export class IndexedCache {
  readonly reflector: Reflector;
  readonly #host: IndexerHost;
  readonly #byIndex = new Map<string, Map<string, KubeObject>>();
  readonly #listeners = new Map<string, Set<ChangeListener>>();
  readonly #informer = new Informer<KubeObject>({
    transform: withoutManagedFields,
    onChange: (changes) => this.#reindex(changes),
  });

  /** Starts the watch. `name` is for a collection of one object. */
  constructor(host: IndexerHost, collection: Collection, name?: string) {
    const { cluster, signal, tick } = host;
    const listeners = { onEvent: this.#informer.handle, onFailure: () => this.#notify() };
    this.#host = host;
    this.reflector = new Reflector({ cluster, collection, name, signal, tick, ...listeners });
  }

  get isIdle(): boolean {
    return this.#listeners.size === 0;
  }

  read(index: string): KubeObject[] {
    return [...(this.#byIndex.get(index)?.values() ?? [])];
  }

  /** Calls `listener` whenever the index changes, until the returned function is called. */
  listen(index: string, listener: ChangeListener): () => void {
    const listeners = this.#listeners.get(index) ?? new Set();
    this.#listeners.set(index, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(index);
    };
  }

  #notify(indexes: Iterable<string> = this.#listeners.keys()): void {
    for (const listener of [...indexes].flatMap((index) => [...(this.#listeners.get(index) ?? [])])) listener();
  }

  #reindex({ deleted, updated, isList }: InformerChanges<KubeObject>): void {
    if (isList) this.#byIndex.clear();
    const touched = isList ? [] : [...deleted, ...updated];
    const indexes = touched.flatMap((object) => [...this.#remove(object), ...this.#host.getIndexes(object)]);
    for (const object of deleted) this.#host.onDeleted(object);
    for (const object of updated) this.#add(object);
    this.#notify(isList ? undefined : new Set(indexes));
  }

  #add(object: KubeObject): void {
    for (const index of this.#host.getIndexes(object)) {
      const objects = this.#byIndex.get(index) ?? new Map<string, KubeObject>();
      this.#byIndex.set(index, objects.set(toNamespacedName(object.metadata), object));
    }
  }

  /** Returns the indexes that the object was under. */
  #remove({ metadata }: KubeObject): string[] {
    const name = toNamespacedName(metadata);
    const old = this.#byIndex.get("all")?.get(name);
    const indexes = old ? this.#host.getIndexes(old) : [];
    for (const index of indexes) {
      const objects = this.#byIndex.get(index);
      if (objects?.delete(name) && objects.size === 0) this.#byIndex.delete(index);
    }
    return indexes;
  }
}
