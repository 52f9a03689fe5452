import { type SettingsObject, toSettingsObject } from "../../argo/settings/objects.ts";
import { toJson } from "../../core/json.ts";
import type { Cluster, Collection, WatchEvent } from "../../kube/cluster.ts";

export interface Mirror {
  /** Rejects if the first list fails. */
  readonly listed: Promise<void>;
  /** Rejects if the watch is lost for good. */
  readonly ended: Promise<void>;
  /** In the order of their names. */
  entries(): SettingsObject[];
}

/** Keeps a collection in memory. Only a change to what an entry keeps is told. */
export function mirror(cluster: Cluster, collection: Collection, onChange: () => void, signal: AbortSignal): Mirror {
  let entries = new Map<string, SettingsObject>();
  let onListed = () => {};
  const firstList = new Promise<void>((resolve) => {
    onListed = resolve;
  });
  const markOf = (name: string, from = entries) => {
    const { digest, labels, annotations } = from.get(name) ?? {};
    return toJson([digest, labels, annotations]);
  };

  function take(event: WatchEvent): void {
    if (event.type === "listing") return;
    if (event.type === "listed") {
      const before = entries;
      entries = new Map(event.items.map(toSettingsObject).map((entry) => [entry.name, entry]));
      if ([...before.keys(), ...entries.keys()].some((name) => markOf(name) !== markOf(name, before))) onChange();
      onListed();
      return;
    }
    const entry = toSettingsObject(event.object);
    const before = markOf(entry.name);
    if (event.type === "deleted") entries.delete(entry.name);
    else entries.set(entry.name, entry);
    if (markOf(entry.name) !== before) onChange();
  }

  const ended = cluster.watch(collection, take, signal);
  return {
    listed: Promise.race([firstList, ended]),
    ended,
    entries: () => [...entries.values()].sort((one, other) => (one.name < other.name ? -1 : 1)),
  };
}
