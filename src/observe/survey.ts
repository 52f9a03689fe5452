import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster, Collection } from "../cluster/cluster.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { groupBy } from "../resource/group.ts";
import { keyOf, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import type { View } from "../resource/view.ts";

/** Up to this many objects of a kind are fetched by name. A list by label makes the server read the whole namespace. */
const FEW = 16;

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
): Promise<void> {
  const { cluster, labelSelector, signal } = options;
  const left = new Map(wanted.map((each) => [each.ref.name, each]));
  const settle = (name: string, object: KubeObject | undefined): void => {
    const each = left.get(name);
    if (each) found.set(keyOf(each.ref), object);
    left.delete(name);
  };
  if (left.size > FEW) {
    const own = await ifAllowed(cluster.list({ ...collection, labelSelector }, { signal }));
    for (const item of own?.items ?? []) settle(item.metadata.name ?? "", item);
  }
  if (left.size > FEW) {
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

/** Reads these objects in a number of requests that does not grow with each one. The first mention of each counts. */
export async function survey(wanted: readonly Wanted[], options: SurveyOptions): Promise<Survey> {
  const { catalog } = options;
  const found: Found = new Map();
  const distinct = [...groupBy(wanted, ({ ref }) => keyOf(ref)).values()].flatMap(([first]) => first ?? []);
  const groups = groupBy(distinct, ({ ref, version }) => `${kindKey(ref)} ${version} ${ref.namespace}`);
  await Promise.all(
    [...groups.values()].map(async (members) => {
      const [first] = members;
      if (!first) return;
      const api = catalog.find(first.ref, first.version) ?? catalog.find(first.ref);
      if (api) await surveyKind(members, { api, namespace: first.ref.namespace }, options, found);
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
