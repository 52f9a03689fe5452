/** Answers a chart's `lookup`, and tells later whether the answers still hold. */
import { hasStatus } from "../cluster/api-error.ts";
import { formatRef, keyOf, kindKey, type ObjectRef, refOf, refTo } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import type { LookupQuery, RecordedLookup, StoredRender } from "../resource/release.ts";
import { dataOf } from "./random.ts";
import type { ReleaseDestination } from "./state.ts";

interface LookupAnswer {
  readonly objects: readonly KubeObject[];
  readonly recorded: RecordedLookup;
}

/** How a render's lookups have fared. `unsure` is a change that may or may not reach the chart's output. */
export type LookupChange = "none" | "unsure" | "certain";

/** Every sync changes these, and so they must not call for the next. */
const BOOKKEEPING = /^(?:sh\.helm\.release\.v1|fairlead|fairlead-application)\./;

const refOfQuery = ({ api, name = "", namespace }: LookupQuery): ObjectRef => refTo(kindKey(api), name, namespace);

function withoutVersions({ metadata, ...rest }: KubeObject): unknown {
  const { resourceVersion: _version, managedFields: _managers, ...stable } = metadata;
  return [stable, rest];
}

function recordAnswer(query: LookupQuery, objects: readonly KubeObject[], forbidden?: string): LookupAnswer {
  const { group, version, kind, plural, namespaced } = query.api;
  const counted = objects.filter(({ metadata }) => query.name || !BOOKKEEPING.test(metadata.name ?? ""));
  const holdsData = query.name && ["Secret", "ConfigMap"].includes(kindKey(query.api));
  const recorded = {
    ...{ ...query, api: { group, version, kind, plural, namespaced }, forbidden },
    digest: digestOf(counted.map(withoutVersions)),
    data: holdsData ? digestOf(objects.map(dataOf)) : undefined,
  };
  return { objects, recorded };
}

/** Reads each thing once, so that all the runs of Helm for one render see the same cluster. */
export class LookupReader {
  readonly #destination: ReleaseDestination;
  readonly #signal: AbortSignal | undefined;
  readonly #answers = new Map<string, Promise<LookupAnswer>>();

  constructor(destination: ReleaseDestination, signal: AbortSignal | undefined) {
    this.#destination = destination;
    this.#signal = signal;
  }

  read({ api, namespace, name }: LookupQuery): Promise<LookupAnswer> {
    const key = `${api.version} ${keyOf(refOfQuery({ api, namespace, name }))}`;
    const answer = this.#answers.get(key) ?? this.#fetch({ api, namespace, name });
    this.#answers.set(key, answer);
    return answer;
  }

  async #fetch(query: LookupQuery): Promise<LookupAnswer> {
    const { cluster, forbids } = this.#destination;
    const { api, namespace, name } = query;
    const options = { signal: this.#signal };
    const spansNamespaces = api.namespaced && !namespace;
    if (spansNamespaces && name) return recordAnswer(query, []);
    const forbidden = spansNamespaces ? undefined : forbids?.(refOfQuery(query));
    if (forbidden) return recordAnswer(query, [], forbidden);
    if (name) return recordAnswer(query, [(await cluster.get({ api, namespace, name }, options)) ?? []].flat());
    const { items } = await cluster.list({ api, namespace }, options).catch((error) => {
      // A kind from the chart's own CRDs, which are not installed yet.
      if (!hasStatus(error, 404)) throw error;
      return { items: [] };
    });
    const withheld = items.filter((item) => forbids?.(refOf(item)));
    const allowed = items.filter((item) => !forbids?.(refOf(item)));
    return recordAnswer(query, allowed, withheld.length > 0 ? "the project does not allow some of them" : undefined);
  }
}

/** What the release itself did to an object is no new input, and an object that it has lost is put back as it was. */
function judgeOwnAnswer({ objects, recorded }: LookupAnswer, declared: KubeObject, isDeploying: boolean): LookupChange {
  if (recorded.data === undefined) return objects.length === 0 || isDeploying ? "none" : "unsure";
  return objects.length === 0 || recorded.data === digestOf([dataOf(declared)]) ? "none" : "unsure";
}

/** Asks a render's lookups again. While it `isDeploying`, the coming up of its own workloads does not count. */
export async function checkLookups(
  { inputs, output, release }: StoredRender,
  reader: LookupReader,
  isDeploying = false,
): Promise<LookupChange> {
  const keyIn = (ref: ObjectRef): string => keyOf({ namespace: release.namespace, ...ref });
  const declared = new Map(output.map(({ object }) => [keyIn(refOf(object)), object]));
  const judge = async (before: RecordedLookup): Promise<LookupChange> => {
    const answer = await reader.read(before);
    const own = declared.get(keyIn(refOfQuery(before)));
    if (answer.recorded.digest === before.digest) return "none";
    if (own) return judgeOwnAnswer(answer, own, isDeploying);
    return answer.recorded.data === before.data ? "unsure" : "certain";
  };
  const changes = await Promise.all((inputs?.lookups ?? []).map(judge));
  return (["certain", "unsure"] as const).find((change) => changes.includes(change)) ?? "none";
}

/** A sentence for each lookup that the app may not see the answer to. */
export function describeForbiddenLookups({ inputs }: StoredRender): string[] {
  return (inputs?.lookups ?? []).flatMap((lookup) => {
    const { api, name, namespace, forbidden } = lookup;
    const what = name ? formatRef(refOfQuery(lookup), "") : `the ${api.plural}${namespace ? ` in ${namespace}` : ""}`;
    return forbidden ? `The chart looks up ${what}, and is not shown that: ${forbidden}.` : [];
  });
}
