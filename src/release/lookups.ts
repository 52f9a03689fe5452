/** Answers a chart's `lookup`, and tells later whether the answers still hold. */

import { makeRef, type ObjectRef, toKey, toKindKey, toRef } from "../core/identity.ts";
import { toDigest } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import type { LookupQuery, RecordedLookup, ReleaseRef, StoredRender } from "../core/release.ts";
import { hasStatus } from "../kube/errors.ts";
import { getConfigData, hasSaltedValues } from "./random.ts";
import type { ReleaseDestination } from "./state.ts";

interface LookupAnswer {
  readonly objects: readonly KubeObject[];
  readonly recorded: RecordedLookup;
}

/** How a render's lookups have fared. With `maybe-changed`, only rendering again shows whether the change reaches the output. */
export type LookupChange = "none" | "maybe-changed" | "changed";

/** The names of Helm's and Fairlead's records. Every sync changes these, and so they must not call for the next. */
const BOOKKEEPING = /^(?:sh\.helm\.release\.v1|fairlead|fairlead-application)\./;

const toLookupRef = ({ api, name = "", namespace }: LookupQuery): ObjectRef => makeRef(toKindKey(api), name, namespace);

const toLookupKey = (query: LookupQuery): string => `${query.api.version} ${toKey(toLookupRef(query))}`;

/** Gives the object among `manifests` that a lookup asks for. */
function indexObjects(manifests: readonly Manifest[], { namespace }: ReleaseRef) {
  const objects = new Map(manifests.map(({ object }) => [toKey({ namespace, ...toRef(object) }), object]));
  return (query: LookupQuery) => objects.get(toKey({ namespace, ...toLookupRef(query) }));
}

const hasSameData = ({ dataDigest }: RecordedLookup, object: KubeObject | undefined): boolean =>
  object !== undefined && dataDigest === toDigest([getConfigData(object)]);

/** The lookups that found a Secret or a ConfigMap just as these manifests declare it. */
export function findOwnLookups(
  lookups: readonly RecordedLookup[],
  manifests: readonly Manifest[],
  release: ReleaseRef,
): RecordedLookup[] {
  const findDeclared = indexObjects(manifests, release);
  return lookups.filter((lookup) => hasSameData(lookup, findDeclared(lookup)));
}

function withoutVersions({ metadata, ...rest }: KubeObject): unknown {
  const { resourceVersion: _version, managedFields: _managers, ...stable } = metadata;
  return [stable, rest];
}

function recordAnswer(query: LookupQuery, objects: readonly KubeObject[], forbidden?: string): LookupAnswer {
  const { group, version, kind, plural, namespaced } = query.api;
  const counted = objects.filter(({ metadata }) => query.name || !BOOKKEEPING.test(metadata.name ?? ""));
  const holdsData = query.name && ["Secret", "ConfigMap"].includes(toKindKey(query.api));
  const recorded = {
    ...query,
    api: { group, version, kind, plural, namespaced },
    forbidden,
    digest: toDigest(counted.map(withoutVersions)),
    dataDigest: holdsData ? toDigest(objects.map(getConfigData)) : undefined,
  };
  return { objects, recorded };
}

/** Reads each thing once, so that all the runs of Helm for one render see the same cluster. */
export class LookupReader {
  readonly #destination: ReleaseDestination;
  readonly #signal: AbortSignal | undefined;
  readonly #answers = new Map<string, Promise<LookupAnswer>>();
  readonly #fallbacks: readonly KubeObject[];
  /** The fallbacks that have stood in for an object. */
  readonly usedFallbacks: KubeObject[] = [];

  constructor(destination: ReleaseDestination, signal: AbortSignal | undefined, fallbacks: readonly KubeObject[] = []) {
    this.#fallbacks = fallbacks;
    this.#destination = destination;
    this.#signal = signal;
  }

  async read({ api, namespace, name }: LookupQuery): Promise<LookupAnswer> {
    const query = { api, namespace, name };
    const reading = this.#answers.get(toLookupKey(query)) ?? this.#fetch(query);
    this.#answers.set(toLookupKey(query), reading);
    const answer = await reading;
    const isAbsent = answer.objects.length === 0 && !answer.recorded.forbidden;
    const fallback = isAbsent && this.#fallbacks.find((object) => toKey(toRef(object)) === toKey(toLookupRef(query)));
    if (!fallback) return answer;
    this.usedFallbacks.push(fallback);
    return { ...answer, objects: [fallback] };
  }

  /** A reader that gives the same answers, but finds nothing for these. */
  without(hidden: readonly LookupQuery[]): LookupReader {
    const reader = this.withFallbacks([]);
    for (const query of hidden) reader.#answers.set(toLookupKey(query), Promise.resolve(recordAnswer(query, [])));
    return reader;
  }

  /** A reader that gives the same answers, but finds these objects where the cluster lacks them. */
  withFallbacks(objects: readonly KubeObject[]): LookupReader {
    const reader = new LookupReader(this.#destination, this.#signal, objects);
    for (const [key, answer] of this.#answers) reader.#answers.set(key, answer);
    return reader;
  }

  async #fetch(query: LookupQuery): Promise<LookupAnswer> {
    const { cluster, forbids } = this.#destination;
    const { api, namespace, name } = query;
    const options = { signal: this.#signal };
    const spansNamespaces = api.namespaced && !namespace;
    if (spansNamespaces && name) return recordAnswer(query, []);
    const forbidden = spansNamespaces ? undefined : forbids?.(toLookupRef(query));
    if (forbidden) return recordAnswer(query, [], forbidden);
    if (name) return recordAnswer(query, [(await cluster.get({ api, namespace, name }, options)) ?? []].flat());
    const { items } = await cluster.list({ api, namespace }, options).catch((error) => {
      // A kind from the chart's own CRDs, which are not installed yet.
      if (!hasStatus(error, 404)) throw error;
      return { items: [] };
    });
    const allowed = items.filter((item) => !forbids?.(toRef(item)));
    const isWhole = allowed.length === items.length;
    return recordAnswer(query, allowed, isWhole ? undefined : "the project does not allow some of them");
  }
}

/** Asks a render's lookups again. While it `isDeploying`, the coming up of its own workloads does not count. */
export async function compareLookups(
  { inputs, output, release }: StoredRender,
  reader: LookupReader,
  isDeploying = false,
): Promise<LookupChange> {
  const findDeclared = indexObjects(output, release);
  const judge = async (before: RecordedLookup): Promise<LookupChange> => {
    const { objects, recorded } = await reader.read(before);
    if (recorded.digest === before.digest) return "none";
    const own = findDeclared(before);
    if (own) {
      // What the release itself did to an object is no new input, and one that it has lost is put back as it was.
      const isOwnDoing = recorded.dataDigest === undefined ? isDeploying : hasSameData(recorded, own);
      return isOwnDoing || objects.length === 0 ? "none" : "maybe-changed";
    }
    const hasNewData = recorded.dataDigest !== before.dataDigest;
    return hasNewData && hasSaltedValues(output.map(({ object }) => object)) ? "changed" : "maybe-changed";
  };
  const changes = await Promise.all((inputs?.lookups ?? []).map(judge));
  return (["changed", "maybe-changed"] as const).find((change) => changes.includes(change)) ?? "none";
}
