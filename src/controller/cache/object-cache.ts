import { APP_LABEL } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { type ObjectRef, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ChangeListener } from "../../kube/cache/indexed-cache.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import type { Cluster, Endpoint, ObjectAddress, ObjectCache } from "../../kube/cluster.ts";
import { NAMESPACES } from "../../kube/endpoints.ts";
import { type CacheEntry, CollectionCache } from "./collection-cache.ts";

/**
 * The parts of a kind that are watched. That an object is not among the `managed` ones leaves open whether it exists,
 * which is what the names of the `others` settle. `all` is for Namespaces, which every sync looks at.
 */
const SELECTORS = { managed: APP_LABEL, others: `!${APP_LABEL}`, all: undefined };
type Part = keyof typeof SELECTORS;

/** How many new objects of a kind are looked for one by one, before it is cheaper to watch the names of the others. */
const MAX_MISSES = 24;

const toCacheKey = (api: Endpoint, part: Part, namespace = ""): string =>
  `${toKindKey(api)} ${api.version} ${part} ${namespace}`;

/** One object, as the watch on its kind has it. An object with no app's label is `absent`. */
export class WatchedObject {
  readonly #name: string;
  readonly #listener: ChangeListener;
  #cache: CollectionCache;
  /** Opens the watch for the object's namespace alone, since rights may be for some namespaces only. */
  #narrow: (() => CollectionCache) | undefined;

  constructor(ref: ObjectRef, listener: ChangeListener, cache: CollectionCache, narrow?: () => CollectionCache) {
    this.#name = toNamespacedName(ref);
    this.#listener = listener;
    this.#cache = cache;
    this.#narrow = narrow;
    cache.listen(this.#name, listener);
  }

  read(): CacheEntry | "absent" | "loading" | "unreadable" {
    if (this.#cache.reflector.state === "unreadable" && this.#narrow) {
      this.stop();
      [this.#cache, this.#narrow] = [this.#narrow(), undefined];
      this.#cache.listen(this.#name, this.#listener);
    }
    const { state } = this.#cache.reflector;
    return state === "current" ? (this.#cache.read(this.#name) ?? "absent") : state;
  }

  stop(): void {
    this.#cache.unlisten(this.#name, this.#listener);
  }
}

/** The apps' objects in one cluster. However many the apps are, it has one watch for each kind that they declare. */
export class ManagedObjectCache implements ObjectCache {
  readonly #cluster: Cluster;
  readonly #retains: (object: KubeObject) => boolean;
  readonly #signal: AbortSignal;
  readonly #caches = new Map<string, CollectionCache>();
  /** Since the last sweep: the caches that were asked, and by kind how often an object was not among the managed. */
  readonly #used = new Set<CollectionCache>();
  readonly #misses = new Map<string, number>();

  constructor(cluster: Cluster, retains: (object: KubeObject) => boolean, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#retains = retains;
    this.#signal = signal;
  }

  async find(address: ObjectAddress): Promise<KubeObject | "absent" | undefined> {
    const isNamespace = toKindKey(address.api) === toKindKey(NAMESPACES);
    const name = toNamespacedName(address);
    const cache = await this.#load(address, isNamespace ? "all" : "managed");
    const others = cache.isLive && !cache.read(name) && !isNamespace ? await this.#loadOthers(address) : undefined;
    if (!cache.isLive) return undefined;
    const entry = cache.read(name);
    if (entry) return entry.json && JSON.parse(entry.json);
    return others?.isLive && !others.read(name) ? "absent" : undefined;
  }

  /** Takes in an object that the server has just answered with. */
  record(api: Endpoint, object: KubeObject): void {
    const { namespace, labels } = object.metadata;
    const part = labels?.[APP_LABEL] === undefined ? "others" : "managed";
    for (const key of [toCacheKey(api, part), namespace ? toCacheKey(api, part, namespace) : toCacheKey(api, "all")])
      this.#caches.get(key)?.record(object);
  }

  /** Follows an object from `known`, which has just been read. */
  watch(api: Endpoint, ref: ObjectRef, known: KubeObject | undefined, onChange: ChangeListener): WatchedObject {
    const open = (namespace?: string): CollectionCache => this.#open(api, "managed", namespace);
    const watched = new WatchedObject(ref, onChange, open(), ref.namespace ? () => open(ref.namespace) : undefined);
    watched.read();
    if (known) this.record(api, known);
    return watched;
  }

  /** Ends the watches that nobody has needed since the last sweep. */
  sweep(): void {
    for (const [key, cache] of this.#caches) {
      if (!cache.isIdle || this.#used.has(cache) || key === toCacheKey(NAMESPACES, "all")) continue;
      cache.reflector.close();
      this.#caches.delete(key);
    }
    this.#used.clear();
    this.#misses.clear();
  }

  trim(): void {
    for (const cache of this.#caches.values()) cache.trim();
  }

  #open(api: Endpoint, part: Part, namespace?: string): CollectionCache {
    const cache = memoize(this.#caches, toCacheKey(api, part, namespace), () => {
      const collection = { api, namespace, labelSelector: SELECTORS[part] };
      const retains = { managed: this.#retains, others: undefined, all: () => true }[part];
      return new CollectionCache({ cluster: this.#cluster, signal: this.#signal, collection, retains });
    });
    this.#used.add(cache);
    return cache;
  }

  async #load({ api, namespace }: ObjectAddress, part: Part): Promise<CollectionCache> {
    const wide = this.#open(api, part);
    await wide.waitUntilLoaded();
    if (wide.reflector.state !== "unreadable" || !namespace) return wide;
    const narrow = this.#open(api, part, namespace);
    await narrow.waitUntilLoaded();
    return narrow;
  }

  async #loadOthers(address: ObjectAddress): Promise<CollectionCache | undefined> {
    const key = toCacheKey(address.api, "others");
    const misses = (this.#misses.get(key) ?? 0) + 1;
    this.#misses.set(key, misses);
    return misses > MAX_MISSES || this.#caches.has(key) ? this.#load(address, "others") : undefined;
  }
}
