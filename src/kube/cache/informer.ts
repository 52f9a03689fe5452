import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../core/abort.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import type { Cluster, Collection, WatchEvent } from "../cluster.ts";
import { hasStatus } from "../errors.ts";

const POLL_EVERY = SECOND;

export type ChangeListener = () => void;

export interface IndexerHost {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  /** A counter that orders lists and writes. */
  tick(): number;
  onDeleted(last: KubeObject): void;
  /** What an object can be read and listened to under. It includes `all`. */
  getIndexes(object: KubeObject): string[];
}

export function toNamespacedName({ namespace = "", name = "" }: { namespace?: string; name?: string }): string {
  return `${namespace}/${name}`;
}

/** A collection kept current: by a watch or, where the user may not watch, by polling. */
export class IndexedCache {
  state: "loading" | "current" | "unreadable" = "loading";
  /** Why it is still loading, if a try has failed. */
  error: unknown;
  /** The tick at which its last list was requested. It reflects every write answered before that. */
  asOf = 0;

  readonly #host: IndexerHost;
  readonly #byIndex = new Map<string, Map<string, KubeObject>>();
  readonly #listeners = new Map<string, Set<ChangeListener>>();
  readonly #closing = new AbortController();
  #listingAt = 0;

  /** `name` is given when the collection is one object, which a user with no right to list may still get. */
  constructor(host: IndexerHost, collection: Collection, name?: string) {
    this.#host = host;
    const unlink = onAbort(host.signal, () => this.close());
    void this.#follow(collection, name).finally(unlink);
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

  /** Gives the function that ends the listening. */
  listen(index: string, listener: ChangeListener): () => void {
    const listeners = this.#listeners.get(index) ?? new Set();
    this.#listeners.set(index, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(index);
    };
  }

  notify(indexes: Iterable<string> = this.#listeners.keys()): void {
    for (const listener of [...indexes].flatMap((index) => [...(this.#listeners.get(index) ?? [])])) listener();
  }

  async #follow(collection: Collection, name: string | undefined): Promise<void> {
    const { cluster } = this.#host;
    const { signal } = this.#closing;
    const poll = (fetch: () => Promise<readonly KubeObject[]>) => async (): Promise<void> => {
      this.#take({ type: "listing" });
      this.#take({ type: "listed", items: await fetch() });
    };
    const getOne = async (): Promise<KubeObject[]> => {
      const found = await cluster.get({ ...collection, name: name ?? "" }, { signal });
      return found ? [found] : [];
    };
    const ways = [
      () => cluster.watch(collection, (event) => this.#take(event), signal),
      poll(name === undefined ? async () => (await cluster.list(collection, { signal })).items : getOne),
    ];
    for (let way = ways.shift(); way && !signal.aborted; ) {
      try {
        await way();
      } catch (error) {
        if (hasStatus(error, 403, 405)) {
          way = ways.shift();
          continue;
        }
        this.#fail(error);
      }
      await sleep(POLL_EVERY, undefined, { signal }).catch(() => undefined);
    }
    if (signal.aborted) return;
    this.state = "unreadable";
    this.notify();
  }

  #fail(error: unknown): void {
    // The kind has gone with its CRD, and so have its objects.
    if (hasStatus(error, 404)) {
      this.#take({ type: "listed", items: [] });
    } else if (!this.#closing.signal.aborted) {
      this.error = error;
      this.notify();
    }
  }

  #take(event: WatchEvent): void {
    if (event.type === "listing") {
      this.#listingAt = this.#host.tick();
    } else if (event.type === "listed") {
      const kept = new Set(event.items.map(({ metadata }) => metadata.uid));
      for (const gone of this.read("all").filter(({ metadata }) => !kept.has(metadata.uid))) this.#host.onDeleted(gone);
      this.#byIndex.clear();
      for (const item of event.items) this.#put(item);
      this.state = "current";
      this.error = undefined;
      this.asOf = this.#listingAt;
      this.notify();
    } else {
      const before = this.#remove(event.object);
      if (event.type === "deleted") this.#host.onDeleted(event.object);
      else this.#put(event.object);
      this.notify(new Set([...before, ...this.#host.getIndexes(event.object)]));
    }
  }

  #put({ metadata: { managedFields: _bulk, ...metadata }, ...rest }: KubeObject): void {
    const object = { ...rest, metadata };
    for (const index of this.#host.getIndexes(object)) {
      const objects = this.#byIndex.get(index) ?? new Map<string, KubeObject>();
      this.#byIndex.set(index, objects.set(toNamespacedName(metadata), object));
    }
  }

  /** Gives the indexes that the object was under. */
  #remove({ metadata }: KubeObject): string[] {
    const place = toNamespacedName(metadata);
    const old = this.#byIndex.get("all")?.get(place);
    const indexes = old ? this.#host.getIndexes(old) : [];
    for (const index of indexes) {
      const objects = this.#byIndex.get(index);
      if (objects?.delete(place) && objects.size === 0) this.#byIndex.delete(index);
    }
    return indexes;
  }
}
