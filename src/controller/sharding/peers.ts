import { raceAbort } from "../../core/abort.ts";
import type { KubeObject } from "../../core/object.ts";
import type { WatchEvent } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { LEASES, type LeaseTiming, parseReplica, REPLICA_LABEL, type Replica, type ShardOptions } from "./replica.ts";

interface PeerWatcherOptions extends Pick<ShardOptions, "cluster" | "namespace" | "onChange" | "onFatal" | "onPush"> {
  readonly timing: LeaseTiming;
  readonly ownName: string;
  /** False while the silence may be this replica's own doing. */
  mayJudge(): boolean;
}

interface Peer {
  readonly member: Replica;
  readonly resourceVersion: string | undefined;
  /** The number of the last push that was passed on. */
  readonly heard: number;
  readonly silence: NodeJS.Timeout;
}

/** The other replicas, by a watch on their Leases. Only this process's timers say who is dead, so no clocks must agree. */
export class PeerWatcher {
  readonly #options: PeerWatcherOptions;
  readonly #peers = new Map<string, Peer>();
  readonly #closing = new AbortController();

  constructor(options: PeerWatcherOptions) {
    this.#options = options;
  }

  get replicas(): Replica[] {
    return [...this.#peers.values()].map(({ member }) => member);
  }

  /** Resolves once they have been listed. */
  follow(signal: AbortSignal | undefined): Promise<void> {
    const { cluster, namespace, onFatal } = this.#options;
    const listed = new Promise<void>((resolve, reject) => {
      let onError = reject;
      const listener = (event: WatchEvent): void => {
        this.#take(event);
        if (event.type !== "listed") return;
        onError = onFatal;
        resolve();
      };
      const collection = { api: LEASES, namespace, labelSelector: REPLICA_LABEL };
      cluster.watch(collection, listener, this.#closing.signal).then(resolve, (error) => onError(error));
    });
    return raceAbort(listed, signal);
  }

  /** Gives each a whole period from now, as after an outage in which none could renew. */
  resetTimeouts(): void {
    for (const { silence } of this.#peers.values()) silence.refresh();
  }

  close(): void {
    this.#closing.abort();
    for (const { silence } of this.#peers.values()) clearTimeout(silence);
  }

  #take(event: WatchEvent): void {
    if (event.type === "changed") this.#see(event.object);
    if (event.type === "deleted") this.#forget(event.object.metadata.name ?? "");
    if (event.type !== "listed") return;
    const names = new Set(event.items.map(({ metadata }) => metadata.name));
    for (const name of this.#peers.keys()) if (!names.has(name)) this.#forget(name);
    for (const lease of event.items) this.#see(lease);
  }

  #see(lease: KubeObject): void {
    const { ownName, timing, onChange, onPush } = this.#options;
    const member = parseReplica(lease);
    const { resourceVersion } = lease.metadata;
    const known = this.#peers.get(member.name);
    if (member.name === ownName || (known && known.resourceVersion === resourceVersion)) return;
    const news = member.pushes.filter(({ number }) => number > (known?.heard ?? 0));
    const heard = news.at(-1)?.number ?? known?.heard ?? 0;
    const silence =
      known?.silence.refresh() ?? setTimeout(() => void this.#deleteExpired(member.name), timing.deadAfter);
    this.#peers.set(member.name, { member, resourceVersion, heard, silence });
    if (known?.member.namespaces.join() !== member.namespaces.join()) onChange();
    for (const { urls } of news) onPush({ urls });
  }

  #forget(name: string): void {
    clearTimeout(this.#peers.get(name)?.silence);
    if (this.#peers.delete(name)) this.#options.onChange();
  }

  /** The precondition spares a replica that has renewed while this one's watch lagged. */
  async #deleteExpired(name: string): Promise<void> {
    const { cluster, namespace, mayJudge, onFatal } = this.#options;
    const peer = this.#peers.get(name);
    peer?.silence.refresh();
    if (!peer || !mayJudge()) return;
    const options = { resourceVersion: peer.resourceVersion, signal: this.#closing.signal, urgent: true };
    try {
      await cluster.delete({ api: LEASES, namespace, name }, options);
      if (this.#peers.get(name) === peer) this.#forget(name);
    } catch (error) {
      if (hasStatus(error, 403)) onFatal(error);
    }
  }
}
