import { setImmediate as nextTurn } from "node:timers/promises";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import { Reflector } from "../../kube/cache/reflector.ts";
import type { Cluster, Collection, WatchEvent } from "../../kube/cluster.ts";

/** How long a reader waits for the next page of the first list, before it asks the server for itself. */
const PAGE_TIMEOUT = 2 * SECOND;

const TRIMMED_AT_ONCE = 1000;

/** What is kept of an object. As text it takes less memory, and the garbage collector need not walk it. */
export interface CacheEntry {
  readonly resourceVersion: string | undefined;
  /** Undefined if it is only known to exist. */
  readonly json: string | undefined;
}

interface EntryListener {
  onChange(): void;
}

export interface CollectionCacheOptions {
  readonly cluster: Cluster;
  readonly collection: Collection;
  readonly signal: AbortSignal;
  /** Whether to keep all of an object that nobody listens to. Without it, only metadata is watched. */
  retains?(object: KubeObject): boolean;
}

/** One collection by `namespace/name`, as its watch and the server's answers to this process have it. */
export class CollectionCache {
  readonly reflector: Reflector;
  readonly #retains: CollectionCacheOptions["retains"];
  #entries = new Map<string, CacheEntry>();
  /** The entries of a list that is being read. */
  #listed = new Map<string, CacheEntry>();
  /** The answers that the watch has yet to bring, with the time of each. */
  readonly #mutations = new Map<string, CacheEntry & { readonly at: number }>();
  readonly #invalid = new Set<string>();
  readonly #listeners = new Map<string, EntryListener[]>();
  #isConnected = false;
  #loading: { readonly done: Promise<void>; end(): void } | undefined;

  constructor({ retains, ...options }: CollectionCacheOptions) {
    this.#retains = retains;
    this.#awaitPage();
    this.reflector = new Reflector({
      ...options,
      metadataOnly: !retains,
      tick: () => performance.now(),
      onPage: (items) => this.#takePage(items),
      onEvent: (event) => this.#handle(event),
      onFailure: () => this.#settle(),
      onConnection: (isConnected) => {
        this.#isConnected = isConnected;
      },
    });
  }

  get isIdle(): boolean {
    return this.#listeners.size === 0;
  }

  /** Whether it is at most a moment behind: a watch is connected, and its versions can be ordered. */
  get isLive(): boolean {
    return this.#isConnected && !Number.isNaN(this.reflector.resourceVersion);
  }

  /** Resolves when the first list has ended or stalled. */
  async waitUntilLoaded(): Promise<void> {
    while (this.#loading) await this.#loading.done;
  }

  read(name: string): CacheEntry | undefined {
    return this.#mutations.get(name) ?? this.#entries.get(name);
  }

  /** Undefined if only the server can tell. */
  find(name: string): KubeObject | "absent" | undefined {
    if (!this.isLive || this.#invalid.has(name)) return undefined;
    const entry = this.read(name);
    return entry ? entry.json && JSON.parse(entry.json) : "absent";
  }

  /** Leaves an object that may have gone to the server, until the watch or a response says what has become of it. */
  invalidate(name: string): void {
    if (this.read(name)) this.#invalid.add(name);
  }

  /** Takes in an object of the collection that the server has just answered with, so that no reader sees an older one. */
  upsert(object: KubeObject): void {
    const { state, resourceVersion } = this.reflector;
    const [name, version] = [toNamespacedName(object.metadata), object.metadata.resourceVersion];
    const known = this.read(name);
    this.#invalid.delete(name);
    if (known && known.resourceVersion === version) {
      if (!known.json && !this.#mutations.has(name)) this.#entries.set(name, this.#toEntry(name, object));
      return;
    }
    const isAhead = state === "loading" || (state === "current" && Number(version) > resourceVersion);
    if (isAhead && !(Number(known?.resourceVersion) > Number(version)))
      this.#mutations.set(name, { ...this.#toEntry(name, object), at: performance.now() });
  }

  /** Tells `listener` whenever an object may have changed, until `unlisten`. */
  listen(name: string, listener: EntryListener): void {
    this.#listeners.set(name, (this.#listeners.get(name) ?? []).concat(listener));
  }

  unlisten(name: string, listener: EntryListener): void {
    const others = this.#listeners.get(name)?.filter((each) => each !== listener) ?? [];
    if (others.length > 0) this.#listeners.set(name, others);
    else this.#listeners.delete(name);
  }

  /** Lets go of the objects that are no longer to be retained. */
  async trim(): Promise<void> {
    const entries = this.#entries;
    let seen = 0;
    for (const [name, { resourceVersion, json }] of entries) {
      if (json && !this.#listeners.has(name) && !this.#retains?.(JSON.parse(json)))
        entries.set(name, { resourceVersion, json: undefined });
      if (++seen % TRIMMED_AT_ONCE === 0) await nextTurn();
    }
  }

  #toEntry(name: string, object: KubeObject): CacheEntry {
    const { resourceVersion } = object.metadata;
    const isKept = this.#listeners.has(name) || this.#retains?.(object);
    return { resourceVersion, json: isKept ? JSON.stringify(object) : undefined };
  }

  #awaitPage(): void {
    const last = this.#loading;
    let timer: NodeJS.Timeout | undefined;
    let end = (): void => {};
    const done = new Promise<void>((resolve) => {
      end = () => resolve(clearTimeout(timer));
      timer = setTimeout(() => this.#stopLoading(), PAGE_TIMEOUT).unref();
    });
    this.#loading = { done, end };
    last?.end();
  }

  #stopLoading(): void {
    this.#loading?.end();
    this.#loading = undefined;
  }

  #takePage(items: readonly KubeObject[]): void {
    for (const object of items) {
      const name = toNamespacedName(object.metadata);
      this.#listed.set(name, this.#toEntry(name, object));
    }
    if (this.reflector.state === "loading") this.#awaitPage();
  }

  #handle(event: WatchEvent): void {
    if (event.type === "listing") this.#listed = new Map();
    else if (event.type === "listed") this.#replace(event.items);
    else this.#update(event.object, event.type === "deleted");
  }

  #replace(items: readonly KubeObject[]): void {
    const { asOf, resourceVersion } = this.reflector;
    this.#takePage(items);
    [this.#entries, this.#listed] = [this.#listed, new Map()];
    for (const [name, answer] of this.#mutations) {
      // A list that was asked for later is newer whatever its version, as after a restore of etcd.
      if (answer.at < asOf || !(Number(answer.resourceVersion) > resourceVersion)) this.#mutations.delete(name);
    }
    for (const name of this.#invalid) if (!this.read(name)) this.#invalid.delete(name);
    this.#settle();
  }

  #update(object: KubeObject, isDeleted: boolean): void {
    const name = toNamespacedName(object.metadata);
    if (isDeleted) this.#invalid.delete(name);
    if (isDeleted) this.#entries.delete(name);
    else this.#entries.set(name, this.#toEntry(name, object));
    if (!(Number(this.#mutations.get(name)?.resourceVersion) > this.reflector.resourceVersion))
      this.#mutations.delete(name);
    for (const listener of this.#listeners.get(name) ?? []) listener.onChange();
  }

  /** Wakes all who wait or listen, after a list or a failure. */
  #settle(): void {
    if (this.reflector.state === "unreadable") this.#mutations.clear();
    this.#stopLoading();
    for (const listener of [...this.#listeners.values()].flat()) listener.onChange();
  }
}
