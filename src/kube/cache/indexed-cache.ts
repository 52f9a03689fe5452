import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../core/abort.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Cluster, Collection, WatchEvent } from "../cluster.ts";
import { hasStatus } from "../errors.ts";
import { Informer, type InformerChanges, toNamespacedName, withoutManagedFields } from "./informer.ts";

const POLL_EVERY = SECOND;
/** When to ask again for a watch that was denied. The denial may have been a passing one, or the right granted since. */
const DENIED_BACKOFF = { first: 5 * SECOND, longest: 10 * MINUTE };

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

/** A collection that can be read and listened to by index. A watch keeps it current, or polling where the user may not watch. */
export class IndexedCache {
  state: "loading" | "current" | "unreadable" = "loading";
  /** Why it is still loading, if a try has failed. */
  error: unknown;
  /** The tick at which its last list was requested. It reflects every write answered before that. */
  asOf = 0;
  /** The version up to which it has every change. */
  resourceVersion = Number.NaN;

  readonly #host: IndexerHost;
  readonly #byIndex = new Map<string, Map<string, KubeObject>>();
  readonly #listeners = new Map<string, Set<ChangeListener>>();
  readonly #closing = new AbortController();
  readonly #informer = new Informer<KubeObject>({
    transform: withoutManagedFields,
    onChange: (changes) => this.#reindex(changes),
  });
  #listingAt = 0;

  /** Starts the watch. `name` is for a collection of one object, which a user with no right to list may still get. */
  constructor(host: IndexerHost, collection: Collection, name?: string) {
    this.#host = host;
    const unlink = onAbort(host.signal, () => this.close());
    void this.#run(collection, name).finally(unlink);
  }

  get isIdle(): boolean {
    return this.#listeners.size === 0;
  }

  close(): void {
    this.#closing.abort();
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

  async #run(collection: Collection, name: string | undefined): Promise<void> {
    const { cluster } = this.#host;
    const { signal } = this.#closing;
    const fetchItems = async (): Promise<readonly KubeObject[]> => {
      if (name === undefined) return (await cluster.list(collection, { signal })).items;
      const found = await cluster.get({ ...collection, name }, { signal });
      return found ? [found] : [];
    };
    const poll = async (): Promise<void> => {
      this.#handle({ type: "listing" });
      this.#handle({ type: "listed", items: await fetchItems() });
    };
    const watch = () => cluster.watch(collection, (event) => this.#handle(event), signal);
    const pause = (delay: number) => sleep(delay, undefined, { signal }).catch(() => undefined);
    for (let denials = NO_ATTEMPTS; !signal.aborted; ) {
      if (await this.#tryReading(watch)) {
        await pause(POLL_EVERY);
        continue;
      }
      denials = recordAttempt(denials, DENIED_BACKOFF, performance.now());
      const retryAt = computeNextAttempt(denials, DENIED_BACKOFF);
      while (!signal.aborted && performance.now() < retryAt) {
        const mayPoll = await this.#tryReading(poll);
        if (!mayPoll && this.state !== "unreadable") {
          this.state = "unreadable";
          this.#notify();
        }
        await pause(mayPoll ? POLL_EVERY : Math.max(0, retryAt - performance.now()) + 1);
      }
    }
  }

  /** Reads in one way, and says whether that way is allowed. */
  async #tryReading(read: () => Promise<void>): Promise<boolean> {
    try {
      await read();
    } catch (error) {
      if (hasStatus(error, 403, 405)) return false;
      this.#fail(error);
    }
    return true;
  }

  #fail(error: unknown): void {
    // The kind has gone with its CRD, and so have its objects.
    if (hasStatus(error, 404)) {
      this.#handle({ type: "listed", items: [] });
    } else if (!this.#closing.signal.aborted) {
      this.error = error;
      this.#notify();
    }
  }

  #handle(event: WatchEvent): void {
    if (event.type === "listing") this.#listingAt = this.#host.tick();
    else
      this.resourceVersion = Number(
        event.type === "listed" ? event.resourceVersion : event.object.metadata.resourceVersion,
      );
    this.#informer.handle(event);
  }

  #reindex({ deleted, updated, isList }: InformerChanges<KubeObject>): void {
    if (isList) {
      this.#byIndex.clear();
      this.state = "current";
      this.error = undefined;
      this.asOf = this.#listingAt;
    }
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
