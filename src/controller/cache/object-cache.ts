import { APP_LABEL, hasAppLabel } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { type ObjectRef, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { toNamespacedName } from "../../kube/cache/informer.ts";
import type { Cluster, Endpoint, ObjectAddress, ObjectCache } from "../../kube/cluster.ts";
import { NAMESPACES } from "../../kube/endpoints.ts";
import { type CacheEntry, CollectionCache } from "./collection-cache.ts";
import type { ResponseObserver } from "./responses.ts";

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

/** One object that somebody follows. */
export interface WatchedObject {
  readonly api: Endpoint;
  readonly ref: ObjectRef;
  /** The watch that it is followed by, once it has been read. */
  source: CollectionCache | undefined;
  onChange(): void;
}

/** The apps' objects in one cluster. However many the apps are, it has one watch for each kind that they declare. */
export class ManagedObjectCache implements ObjectCache, ResponseObserver {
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

  /** Whether every watch that is allowed is connected, which shows that its kind is still served. */
  get isLive(): boolean {
    return [...this.#caches.values()].every(({ isLive, reflector }) => isLive || reflector.state === "unreadable");
  }

  async find(address: ObjectAddress): Promise<KubeObject | "absent" | undefined> {
    const isNamespace = toKindKey(address.api) === toKindKey(NAMESPACES);
    const name = toNamespacedName(address);
    const cache = await this.#load(address, isNamespace ? "all" : "managed");
    if (cache.isLive && cache.read(name)) return cache.find(name);
    const others = cache.isLive && !isNamespace ? await this.#loadOthers(address) : undefined;
    const found = cache.find(name);
    return found !== "absent" || others?.find(name) === "absent" ? found : undefined;
  }

  upsert(api: Endpoint, object: KubeObject): void {
    const part = hasAppLabel(object) ? "managed" : "others";
    for (const cache of this.#findCaches(api, part, object.metadata.namespace)) cache.upsert(object);
  }

  invalidate(address: ObjectAddress): void {
    for (const cache of this.#findCaches(address.api, "managed", address.namespace))
      cache.invalidate(toNamespacedName(address));
  }

  /** An object as the watch on its kind has it, which tells of each change from now on. One with no app's label is `absent`. */
  follow(watched: WatchedObject): CacheEntry | "absent" | "loading" | "unreadable" {
    const { api, ref } = watched;
    const wide = watched.source ?? this.#open(api, "managed");
    // Rights may be for some namespaces only.
    const source = wide.reflector.state === "unreadable" ? this.#open(api, "managed", ref.namespace) : wide;
    const name = toNamespacedName(ref);
    if (source !== watched.source) {
      this.unfollow(watched);
      source.listen(name, watched);
      watched.source = source;
    }
    const { state } = source.reflector;
    return state === "current" ? (source.read(name) ?? "absent") : state;
  }

  unfollow(watched: WatchedObject): void {
    watched.source?.unlisten(toNamespacedName(watched.ref), watched);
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

  async trim(): Promise<void> {
    for (const cache of this.#caches.values()) await cache.trim();
  }

  /** The open caches that would have an object of this part and namespace. */
  #findCaches(api: Endpoint, part: Part, namespace: string | undefined): CollectionCache[] {
    const keys = [toCacheKey(api, part), namespace ? toCacheKey(api, part, namespace) : toCacheKey(api, "all")];
    return keys.flatMap((key) => this.#caches.get(key) ?? []);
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
