import { REPLICA_LABEL } from "../../argo/api/names.ts";
import { raceAbort } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { getNumber } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { Informer } from "../../kube/cache/informer.ts";
import { LEASES } from "../../kube/endpoints.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type LeaseTiming, MAX_STRETCH, parseReplica, type Replica, type ShardOptions } from "./replica.ts";

interface PeerWatcherOptions
  extends Pick<ShardOptions, "cluster" | "namespace" | "log" | "onChange" | "onFatal" | "onPush"> {
  readonly timing: LeaseTiming;
  readonly ownName: string;
  /** False while the silence may be this replica's own doing. */
  mayJudge(): boolean;
}

interface Peer {
  readonly replica: Replica;
  readonly resourceVersion: string | undefined;
  /** The number of the last push that was passed on. */
  readonly lastPush: number;
  readonly expiry: NodeJS.Timeout;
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
    return [...this.#peers.values()].map(({ replica }) => replica);
  }

  /** Starts the watch, and resolves once the replicas have been listed. */
  async follow(signal: AbortSignal | undefined): Promise<void> {
    const { cluster, namespace, onFatal } = this.#options;
    const informer = new Informer<KubeObject>({
      transform: (lease) => lease,
      getKey: ({ metadata }) => metadata.name ?? "",
      onChange: ({ deleted, updated }) => {
        for (const { metadata } of deleted) this.#forget(metadata.name ?? "");
        for (const lease of updated) this.#update(lease);
      },
    });
    const collection = { api: LEASES, namespace, labelSelector: REPLICA_LABEL };
    const { listed, ended } = informer.watch(cluster, collection, this.#closing.signal);
    await raceAbort(listed, signal);
    ended.catch(onFatal);
  }

  /** Gives each replica a whole period from now, as after an outage in which none could renew. */
  resetTimeouts(): void {
    for (const { expiry } of this.#peers.values()) expiry.refresh();
  }

  close(): void {
    this.#closing.abort();
    for (const { expiry } of this.#peers.values()) clearTimeout(expiry);
  }

  #update(lease: KubeObject): void {
    const { ownName, timing, onChange, onPush } = this.#options;
    const replica = parseReplica(lease);
    const { resourceVersion } = lease.metadata;
    const known = this.#peers.get(replica.name);
    if (replica.name === ownName || (known && known.resourceVersion === resourceVersion)) return;
    const pushes = replica.pushes.filter(({ number }) => number > (known?.lastPush ?? 0));
    const lastPush = pushes.at(-1)?.number ?? known?.lastPush ?? 0;
    const asked = (getNumber(lease, "spec", "leaseDurationSeconds") ?? 0) * SECOND;
    const duration = Math.min(Math.max(asked, timing.deadAfter), timing.deadAfter * MAX_STRETCH);
    clearTimeout(known?.expiry);
    const expiry = setTimeout(() => void this.#deleteExpired(replica.name), duration);
    this.#peers.set(replica.name, { replica, resourceVersion, lastPush, expiry });
    if (known?.replica.namespaces.join() !== replica.namespaces.join()) onChange();
    for (const { urls, repository } of pushes) onPush({ urls, repository });
  }

  #forget(name: string): void {
    clearTimeout(this.#peers.get(name)?.expiry);
    if (this.#peers.delete(name)) this.#options.onChange();
  }

  /** Deletes the Lease of a silent replica. The precondition spares a replica that has renewed while this one's watch lagged. */
  async #deleteExpired(name: string): Promise<void> {
    const { cluster, namespace, mayJudge, log } = this.#options;
    const peer = this.#peers.get(name);
    peer?.expiry.refresh();
    if (!peer || !mayJudge()) return;
    const options = { resourceVersion: peer.resourceVersion, signal: this.#closing.signal, urgent: true };
    try {
      await cluster.delete({ api: LEASES, namespace, name }, options);
      if (this.#peers.get(name) === peer) this.#forget(name);
    } catch (error) {
      if (!hasStatus(error, 403)) return;
      // Its Applications must not wait for the right. The watch brings it back if it renews after all.
      log({ level: "warn", message: `Cannot delete the Lease of a silent replica: ${getMessage(error)}` });
      if (this.#peers.get(name) === peer) this.#forget(name);
    }
  }
}
