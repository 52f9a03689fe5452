/** Answers the reads of many readers from one set of watches, and tells each when what it has read has changed. */
import { onAbort, raceAbort } from "../../core/abort.ts";
import { memoize } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { getIn, toJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { matchesSelector, parseSelector } from "../../core/view.ts";
import type { Cluster, Collection, ObjectAddress } from "../cluster.ts";
import { ApiError } from "../errors.ts";
import { toNamespacedName } from "./informer.ts";
import { SharedCollection } from "./shared-collection.ts";

/** One reader. The watches that it has used stay open until its signal aborts. */
export interface WatchReader {
  readonly signal: AbortSignal;
  onChange(): void;
}

type Wanted = Collection & { readonly name?: string; readonly metadataOnly?: boolean };
type ObjectTest = (object: KubeObject | undefined) => boolean;

/** The most watches with selectors for one kind in one namespace. Past this, one of the whole namespace is cheaper. */
const MAX_NARROW = 8;
const CATALOG_AGE = { usual: 10 * MINUTE, refreshed: 2 * SECOND };
const LOG_AGE = 10 * SECOND;

function toNamed({ api, namespace, name }: ObjectAddress): Wanted {
  return { api, namespace, name, fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}` };
}

/** Does here what the API server does with a collection's namespace and selectors. */
function compileTest({ namespace, labelSelector = "", fieldSelector = "" }: Collection): ObjectTest {
  const labels = parseSelector(labelSelector);
  if (!labels) throw new FairleadError("input", `${JSON.stringify(labelSelector)} is not a label selector.`);
  const fields = Array.from(
    fieldSelector.matchAll(/([\w.]+)(!?)==?((?:\\.|[^,])*)/g),
    ([, path = "", not, value = ""]) => ({
      path: path.split("."),
      isEqual: !not,
      value: value.replace(/\\(.)/g, "$1"),
    }),
  );
  return (object) =>
    object !== undefined &&
    (!namespace || object.metadata.namespace === namespace) &&
    fields.every(({ path, isEqual, value }) => (String(getIn(object, ...path) ?? "") === value) === isEqual) &&
    (!labelSelector || matchesSelector(labels, object.metadata.labels));
}

export class SharedWatches {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  /** The open collections, by their kind and namespace, and then by their selectors. */
  readonly #kinds = new Map<string, Map<string, SharedCollection>>();
  readonly #logs = new Map<string, Promise<string>>();
  readonly #readers = new Set<WatchReader>();
  #outage: string | undefined;

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
    cluster.followOutages((outage) => {
      this.#outage = outage;
      for (const reader of this.#readers) reader.onChange();
    }, signal);
  }

  /** The cluster as one reader sees it. What the user may not watch is asked of the server, which gives the refusal. */
  open(reader: WatchReader): Cluster {
    const cluster = this.#cluster;
    this.#readers.add(reader);
    onAbort(reader.signal, () => this.#readers.delete(reader));
    return {
      ...cluster,
      readCatalog: async ({ refresh, signal } = {}) => {
        this.#refuseDuringOutage();
        return cluster.readCatalog({ signal, maxAge: refresh ? CATALOG_AGE.refreshed : CATALOG_AGE.usual });
      },
      get: async (address, options) => {
        const { objects } = await this.#read(toNamed(address), reader, options?.signal);
        return objects ? objects.get(toNamespacedName(address)) : cluster.get(address, options);
      },
      list: async (collection, options = {}) => {
        const { metadataOnly, signal } = options;
        const { objects, matches } = await this.#read({ ...collection, metadataOnly }, reader, signal);
        if (!objects) return cluster.list(collection, options);
        return { items: [...objects.values()].filter(matches), resourceVersion: "", complete: true };
      },
      watch: async (collection, listener, signal, { metadataOnly } = {}) => {
        listener({ type: "listing" });
        const { shared, objects, matches } = await this.#read({ ...collection, metadataOnly }, reader, undefined);
        if (signal.aborted) return;
        if (!objects) throw new ApiError(403, "Forbidden", `You may not watch ${collection.api.plural}.`);
        listener({ type: "listed", items: [...objects.values()].filter(matches) });
        shared.listen((before, after) => {
          if (after && matches(after)) listener({ type: "changed", object: after });
          else if (before && matches(before)) listener({ type: "deleted", object: before });
        }, signal);
        await new Promise((resolve) => onAbort(signal, resolve));
      },
      readLogs: (namespace, pod, { signal, ...options }) => {
        const key = toJson([namespace, pod, options]);
        const read = (): Promise<string> => {
          setTimeout(() => this.#logs.delete(key), LOG_AGE).unref();
          return cluster.readLogs(namespace, pod, { ...options, signal: this.#signal });
        };
        return raceAbort(memoize(this.#logs, key, read), signal);
      },
      close: () => {},
    };
  }

  /** What the watches hold may then be long out of date. */
  #refuseDuringOutage(): void {
    if (this.#outage !== undefined) throw new FairleadError("unreachable", this.#outage);
  }

  async #read(wanted: Wanted, reader: WatchReader, signal: AbortSignal | undefined) {
    const matches = compileTest(wanted);
    for (let tried: SharedCollection | undefined; ; ) {
      const shared = this.#choose(wanted);
      if (shared === tried) return { shared, matches, objects: undefined };
      const onChange = (before?: KubeObject, after?: KubeObject): void => {
        if (!(before || after) || matches(before) || matches(after)) reader.onChange();
      };
      shared.listen(onChange, reader.signal);
      this.#refuseDuringOutage();
      const objects = await shared.read(signal);
      if (objects) return { shared, matches, objects };
      tried = shared;
    }
  }

  /** The widest open collection that has what is wanted, or else a new one. */
  #choose({ name, metadataOnly, ...collection }: Wanted): SharedCollection {
    const { api, namespace, labelSelector, fieldSelector } = collection;
    const toKindKey = (place: string | undefined): string =>
      [api.group, api.version, api.kind, place, metadataOnly || undefined].join();
    const [kindKey, key] = [
      toKindKey(namespace),
      labelSelector || fieldSelector ? toJson([labelSelector, fieldSelector]) : "",
    ];
    const everywhere = this.#kinds.get(toKindKey(undefined))?.get("");
    if (everywhere && !everywhere.isUnreadable) return everywhere;
    const open = memoize(this.#kinds, kindKey, () => new Map<string, SharedCollection>());
    const ensure = (at: string, options: { collection: Collection; name?: string }): SharedCollection =>
      memoize(open, at, () => {
        const onClosed = () => open.delete(at) && open.size === 0 && this.#kinds.delete(kindKey);
        return new SharedCollection(this.#cluster, { ...options, metadataOnly, signal: this.#signal, onClosed });
      });
    // Secrets and what has no namespace are mostly others', and may be large.
    const mayWiden = open.size >= MAX_NARROW && namespace !== undefined && api.kind !== "Secret";
    const wide =
      open.has("") || (mayWiden && !open.has(key)) ? ensure("", { collection: { api, namespace } }) : undefined;
    // A right may cover one name and not the collection.
    return wide && !wide.isUnreadable ? wide : ensure(key, { collection, name });
  }
}
