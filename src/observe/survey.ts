import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster, Collection } from "../cluster/cluster.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { groupBy } from "../resource/group.ts";
import { keyOf, kindKey, type ObjectRef, refOf, refTo } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import type { View } from "../resource/view.ts";

/** Up to this many objects of a kind in a namespace are fetched by name. */
const FEW = 4;
/** So are all of an app this small: a list by label makes the server read the whole namespace. */
const SMALL = 48;
const FEW_NAMESPACES = 4;

export interface Wanted {
  readonly ref: ObjectRef;
  readonly version?: string;
  /** Whether it is an error that the user may not read it. */
  readonly essential: boolean;
}

/** Some objects at one moment. Its view answers only for those, by name. */
export interface Survey extends View {
  readonly objects: readonly KubeObject[];
  get(key: string): KubeObject | undefined;
}

export interface SurveyOptions {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  /** Selects most of what is wanted, so that one list of a kind does. */
  readonly labelSelector: string;
  readonly signal?: AbortSignal;
}

/** Undefined where the user may not do it, or the kind does not allow it. */
export async function ifAllowed<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 403, 405)) return undefined;
    throw error;
  }
}

type Found = Map<string, KubeObject | undefined>;

async function surveyKind(
  wanted: readonly Wanted[],
  collection: Collection,
  options: SurveyOptions,
  found: Found,
  byName: number,
): Promise<void> {
  const { cluster, labelSelector, signal } = options;
  const left = new Map(wanted.map((each) => [each.ref.name, each]));
  const settle = (name: string, object: KubeObject | undefined): void => {
    const each = left.get(name);
    if (each) found.set(keyOf(each.ref), object);
    left.delete(name);
  };
  if (left.size > byName) {
    const own = await ifAllowed(cluster.list({ ...collection, labelSelector }, { signal }));
    for (const item of own?.items ?? []) settle(item.metadata.name ?? "", item);
  }
  if (left.size > byName) {
    // In a namespace full of others' objects this is cut short, and asking by name is cheaper.
    const limit = 2 * wanted.length + 100;
    const all = await ifAllowed(cluster.list(collection, { signal, limit, metadataOnly: true }));
    const names = new Set(all?.items.map(({ metadata }) => metadata.name));
    if (all?.complete) for (const name of [...left.keys()]) if (!names.has(name)) settle(name, undefined);
  }
  const fetchOne = async ([name, { essential }]: [string, Wanted]): Promise<void> => {
    const request = cluster.get({ ...collection, name }, { signal }).then((object) => settle(name, object));
    await (essential ? request : request.catch(() => signal?.throwIfAborted()));
  };
  await Promise.all([...left].map(fetchOne));
}

/** Settles what it can of a kind that is spread thinly over many namespaces, with one list across them all. */
async function surveyAcross(
  members: readonly Wanted[],
  { cluster, catalog, labelSelector, signal }: SurveyOptions,
  found: Found,
): Promise<void> {
  const [first] = members;
  const api = first && catalog.find(first.ref, first.version);
  if (
    !api ||
    members.length <= FEW * FEW_NAMESPACES ||
    new Set(members.map(({ ref }) => ref.namespace)).size <= FEW_NAMESPACES
  )
    return;
  const keys = new Set(members.map(({ ref }) => keyOf(ref)));
  for (const item of (await ifAllowed(cluster.list({ api, labelSelector }, { signal })))?.items ?? []) {
    if (keys.has(keyOf(refOf(item)))) found.set(keyOf(refOf(item)), item);
  }
}

/** Reads these objects in a number of requests that does not grow with each one. The first mention of each counts. */
export async function survey(wanted: readonly Wanted[], options: SurveyOptions): Promise<Survey> {
  const { catalog } = options;
  const found: Found = new Map();
  const distinct = [...groupBy(wanted, ({ ref }) => keyOf(ref)).values()].flatMap(([first]) => first ?? []);
  const kinds = groupBy(distinct, ({ ref, version }) => `${kindKey(ref)} ${version}`);
  await Promise.all([...kinds.values()].map((members) => surveyAcross(members, options, found)));
  const unsettled = found.size > 0 ? distinct.filter(({ ref }) => !found.has(keyOf(ref))) : distinct;
  const byName = distinct.length <= SMALL ? SMALL : FEW;
  const groups = groupBy(unsettled, ({ ref, version }) => `${kindKey(ref)} ${version} ${ref.namespace}`);
  await Promise.all(
    [...groups.values()].map(async (members) => {
      const [first] = members;
      if (!first) return;
      const api = catalog.find(first.ref, first.version) ?? catalog.find(first.ref);
      if (api) await surveyKind(members, { api, namespace: first.ref.namespace }, options, found, byName);
      else if (!catalog.unavailable.has(first.ref.group))
        for (const { ref } of members) found.set(keyOf(ref), undefined);
    }),
  );
  return {
    objects: [...found.values()].filter((object) => object !== undefined),
    get: (key) => found.get(key),
    find: ({ kind, namespace, name = "" }) => {
      const key = keyOf(refTo(kind, name, namespace));
      return found.has(key) ? [found.get(key) ?? []].flat() : undefined;
    },
  };
}
