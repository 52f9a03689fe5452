/** Reads many objects at one moment, in few requests and with no watch. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { raceAbort } from "../../core/abort.ts";
import { groupBy } from "../../core/collections.ts";
import {
  type ApiCatalog,
  type ApiKind,
  makeRef,
  type ObjectRef,
  toKey,
  toKindKey,
  toRef,
} from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ClusterView } from "../../core/view.ts";
import type { Cluster, ObjectCache } from "../cluster.ts";
import { hasStatus } from "../errors.ts";

/** Up to this many objects of a kind in a namespace are fetched by name. */
const FEW = 4;
/** So are all of an app this small: a list by label makes the server read the whole namespace. */
const SMALL = 48;
const FEW_NAMESPACES = 4;

export interface SnapshotRequest {
  readonly ref: ObjectRef;
  readonly version?: string;
  /** Whether it is an error that the user may not read it. */
  readonly essential: boolean;
  /** Whether this answer of a cache will do. Without it, the server is asked. */
  acceptsCached?(cached: KubeObject | undefined): boolean;
}

/** Some objects at one moment. Its view answers only for those, by name. */
export interface ObjectSnapshot extends ClusterView {
  readonly objects: readonly KubeObject[];
  /** When the reading ended, by `performance.now`. */
  readonly readAt: number;
  /** The keys that a cache has answered for, which may have been behind. */
  readonly cached?: ReadonlySet<string>;
  get(key: string): KubeObject | undefined;
}

export interface SnapshotOptions {
  readonly cluster: Cluster;
  readonly catalog: ApiCatalog;
  /** Selects most of what is wanted, so that one list of a kind does. */
  readonly labelSelector: string;
  readonly cache?: ObjectCache;
  readonly signal?: AbortSignal;
}

/** A request's result, or undefined where the user may not make it or the kind does not allow it. */
export function ignoreForbidden<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => (hasStatus(error, 403, 405) ? undefined : Promise.reject(error)));
}

type FoundObjects = Map<string, KubeObject | undefined>;

/** Requests for one version of one kind. */
type KindRequests = readonly [SnapshotRequest, ...SnapshotRequest[]];

/** Settles the requests for a kind in one namespace. Up to `byName` of them are fetched one by one. */
async function readKind(wanted: KindRequests, options: SnapshotOptions, found: FoundObjects, byName: number) {
  const { cluster, catalog, labelSelector, signal } = options;
  const [{ ref, version }] = wanted;
  const api = catalog.find(ref, version) ?? catalog.find(ref);
  if (!api) {
    if (!catalog.unavailable.has(ref.group)) for (const each of wanted) found.set(toKey(each.ref), undefined);
    return;
  }
  const collection = { api, namespace: ref.namespace };
  const left = new Map(wanted.map((each) => [each.ref.name, each]));
  const settle = (name: string, object: KubeObject | undefined): void => {
    const each = left.get(name);
    if (each) found.set(toKey(each.ref), object);
    left.delete(name);
  };
  if (left.size > byName) {
    const own = await ignoreForbidden(cluster.list({ ...collection, labelSelector }, { signal }));
    for (const item of own?.items ?? []) settle(item.metadata.name ?? "", item);
  }
  if (left.size > byName) {
    // In a namespace full of others' objects this is cut short, and asking by name is cheaper.
    const limit = 2 * wanted.length + 100;
    const all = await ignoreForbidden(cluster.list(collection, { signal, limit, metadataOnly: true }));
    const names = new Set(all?.items.map(({ metadata }) => metadata.name));
    if (all?.complete) for (const name of [...left.keys()]) if (!names.has(name)) settle(name, undefined);
  }
  const fetchOne = async ([name, { essential }]: [string, SnapshotRequest]): Promise<void> => {
    const request = cluster.get({ ...collection, name }, { signal }).then((object) => settle(name, object));
    await (essential ? request : request.catch(() => signal?.throwIfAborted()));
  };
  await Promise.all([...left].map(fetchOne));
}

/** Settles what it can of a kind that is spread thinly over many namespaces, with one list across them all. */
async function readAcrossNamespaces(members: KindRequests, options: SnapshotOptions, found: FoundObjects) {
  const { cluster, catalog, labelSelector, signal } = options;
  const api = catalog.find(members[0].ref, members[0].version);
  const namespaces = new Set(members.map(({ ref }) => ref.namespace));
  if (!api || members.length <= FEW * FEW_NAMESPACES || namespaces.size <= FEW_NAMESPACES) return;
  const keys = new Set(members.map(({ ref }) => toKey(ref)));
  for (const item of (await ignoreForbidden(cluster.list({ api, labelSelector }, { signal })))?.items ?? []) {
    if (keys.has(toKey(toRef(item)))) found.set(toKey(toRef(item)), item);
  }
}

/** Settles a request from the cache, if that has an answer that will do. */
async function readCached(
  { ref, version, acceptsCached }: SnapshotRequest,
  options: SnapshotOptions,
  found: FoundObjects,
) {
  const api = acceptsCached && (options.catalog.find(ref, version) ?? options.catalog.find(ref));
  const cached = api && (await options.cache?.find({ api, namespace: ref.namespace, name: ref.name }));
  const object = cached === "absent" ? undefined : cached;
  if (cached && acceptsCached?.(object)) found.set(toKey(ref), object);
}

/** Reads these objects in a number of requests that does not grow with each one. The first mention of each counts. */
export async function readSnapshot(
  wanted: readonly SnapshotRequest[],
  options: SnapshotOptions,
): Promise<ObjectSnapshot> {
  const found: FoundObjects = new Map();
  const distinct = [...groupBy(wanted, ({ ref }) => toKey(ref)).values()].map(([first]) => first);
  const listUnsettled = () => (found.size > 0 ? distinct.filter(({ ref }) => !found.has(toKey(ref))) : distinct);
  if (options.cache)
    await raceAbort(Promise.all(distinct.map((each) => readCached(each, options, found))), options.signal);
  const [cached, unknown] = [new Set(found.keys()), listUnsettled()];
  const kinds = groupBy(unknown, ({ ref, version }) => `${toKindKey(ref)} ${version}`);
  await Promise.all([...kinds.values()].map((members) => readAcrossNamespaces(members, options, found)));
  const byName = unknown.length <= SMALL ? SMALL : FEW;
  const groups = groupBy(listUnsettled(), ({ ref, version }) => `${toKindKey(ref)} ${version} ${ref.namespace}`);
  await Promise.all([...groups.values()].map((members) => readKind(members, options, found, byName)));
  return {
    objects: [...found.values()].filter((object) => object !== undefined),
    readAt: performance.now(),
    cached,
    get: (key) => found.get(key),
    find: ({ kind, namespace, name = "" }) => {
      const key = toKey(makeRef(kind, name, namespace));
      return found.has(key) ? [found.get(key) ?? []].flat() : undefined;
    },
  };
}

/** Reads objects afresh. Those that are asked for together, as a wave's are, share one snapshot. */
export class BatchReader {
  readonly #options: () => SnapshotOptions;
  #gathering: { readonly wanted: SnapshotRequest[]; readonly done: Promise<ObjectSnapshot> } | undefined;

  /** `options` are asked for each time, as discovery may have found new kinds. */
  constructor(options: () => SnapshotOptions) {
    this.#options = options;
  }

  async read(ref: ObjectRef, version: string, signal: AbortSignal): Promise<KubeObject | undefined> {
    if (!this.#gathering) {
      const wanted: SnapshotRequest[] = [];
      const done = nextTurn().then(() => {
        this.#gathering = undefined;
        return readSnapshot(wanted, this.#options());
      });
      this.#gathering = { wanted, done };
    }
    this.#gathering.wanted.push({ ref, version, essential: true });
    return (await raceAbort(this.#gathering.done, signal)).get(toKey(ref));
  }
}

/** Whether a kind only reports on other objects, and holds nothing of its own. */
const isReport = (group: string, kind = ""): boolean =>
  ["Event", "Endpoints", "ComponentStatus"].includes(kind) || group.endsWith("metrics.k8s.io");

function getListableKinds(catalog: ApiCatalog): ApiKind[] {
  return catalog.kinds.filter(
    (api) => api.verbs.includes("list") && api === catalog.find(api) && !isReport(api.group, api.kind),
  );
}

/** The metadata of all that deleting this namespace would delete. Undefined if any of it cannot be read. */
export async function listNamespaceContents(
  namespace: string,
  cluster: Cluster,
  signal?: AbortSignal,
): Promise<KubeObject[] | undefined> {
  const catalog = await cluster.readCatalog({ refresh: true, signal });
  if ([...catalog.unavailable.keys()].some((group) => !isReport(group))) return undefined;
  const kinds = getListableKinds(catalog).filter(({ namespaced }) => namespaced);
  const listings = await Promise.all(
    kinds.map((api) => ignoreForbidden(cluster.list({ api, namespace }, { signal, metadataOnly: true }))),
  );
  return listings.includes(undefined) ? undefined : listings.flatMap((listing) => listing?.items ?? []);
}

/** The metadata of all objects with these labels. For a user who may not list a kind everywhere, those in `namespaces`. */
export async function listLabelled(
  cluster: Cluster,
  labelSelector: string,
  namespaces: readonly string[],
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  const list = (api: ApiKind, namespace?: string) =>
    cluster
      .list({ api, namespace, labelSelector }, { signal, metadataOnly: true })
      .catch((error) => (hasStatus(error, 403, 404, 405) ? undefined : Promise.reject(error)));
  const listKind = async (api: ApiKind): Promise<readonly KubeObject[]> => {
    const everywhere = await list(api);
    if (everywhere || !api.namespaced) return everywhere?.items ?? [];
    return (await Promise.all(namespaces.map((each) => list(api, each)))).flatMap((listed) => listed?.items ?? []);
  };
  return (await Promise.all(getListableKinds(await cluster.readCatalog({ signal })).map(listKind))).flat();
}
