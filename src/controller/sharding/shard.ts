/** This replica's shard of the Applications, which it has for as long as it holds its Lease. */
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { raceAbort } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import { LEASES } from "../../kube/endpoints.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { PushEvent } from "../repo/types.ts";
import type { Shard } from "../runtime/sharded-controller.ts";
import { PeerWatcher } from "./peers.ts";
import {
  buildReplicaLease,
  chooseReplica,
  computeStretch,
  LEASE_TIMING,
  type LeaseTiming,
  type Replica,
  type ShardOptions,
  withPush,
} from "./replica.ts";

const RELEASE_TIMEOUT = 3 * SECOND;
/** The least time between renewals. It also lets a burst of webhooks share one write. */
const MIN_RENEW_INTERVAL = 100;

interface ReplicaLeaseOptions extends Pick<ShardOptions, "cluster" | "namespace" | "namespaces" | "log" | "onFatal"> {
  readonly timing: LeaseTiming;
  /** Called when `isHeld` has changed. */
  onChange(): void;
}

/** How long a renewal counts, from when it was sent by both clocks. */
interface Term {
  readonly at: number;
  readonly byWall: number;
  readonly length: number;
}

/** A new name for this replica's Lease. In a pod, the host's name is the pod's. */
function generateReplicaName(): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63);
  return `fairlead-replica-${host}-${randomBytes(4).toString("hex")}`;
}

/** This replica's own Lease. */
export class ReplicaLease {
  readonly #options: ReplicaLeaseOptions;
  #replica: Replica;
  #renewals: Promise<void> | undefined;
  #isReleased = false;
  /** Aborted to end the pause before the next renewal. */
  #pause = new AbortController();
  #fence: NodeJS.Timeout | undefined;
  #term: Term | undefined;
  /** When the last try at a renewal was sent, and how long it took. */
  #tried = { at: 0, latency: 0 };
  #announced = { count: 0, at: 0 };

  constructor(options: ReplicaLeaseOptions) {
    this.#options = options;
    this.#replica = { name: generateReplicaName(), namespaces: options.namespaces, pushes: [] };
  }

  get replica(): Replica {
    return this.#replica;
  }

  /** Whether the others still count this replica. */
  get isHeld(): boolean {
    if (!this.#term || this.#isReleased) return false;
    // A process that was stopped may get here before its timer fires, and only the wall clock counts a machine's sleep.
    const age = Math.max(performance.now() - this.#term.at, Date.now() - this.#term.byWall);
    return age < this.#term.length;
  }

  async acquire(signal: AbortSignal | undefined): Promise<void> {
    await this.#renew(signal);
    this.#renewals = this.#keepRenewing().catch(this.#options.onFatal);
  }

  announce(push: PushEvent): void {
    this.#announced = { count: this.#announced.count + 1, at: performance.now() };
    this.#replica = {
      ...this.#replica,
      pushes: withPush(this.#replica.pushes, { ...push, number: this.#announced.count }),
    };
    this.#pause.abort();
  }

  /** Deletes the Lease. It never throws: the others remove a Lease that is left behind. */
  async release(): Promise<void> {
    const { cluster, namespace } = this.#options;
    this.#isReleased = true;
    this.#pause.abort();
    clearTimeout(this.#fence);
    const signal = AbortSignal.timeout(RELEASE_TIMEOUT);
    // A renewal in flight would make the Lease again.
    await raceAbort(Promise.resolve(this.#renewals), signal)
      .then(() => cluster.delete({ api: LEASES, namespace, name: this.#replica.name }, { signal, urgent: true }))
      .catch(() => undefined);
  }

  async #keepRenewing(): Promise<void> {
    const { log, timing } = this.#options;
    let isFailing = false;
    let deniedSince: number | undefined;
    for (;;) {
      // The period counts from the last request, as the term does, so a slow answer does not delay the next one.
      const due = isFailing && deniedSince === undefined ? 0 : this.#tried.at + timing.renewEvery;
      const pause = Math.max(0, due - MIN_RENEW_INTERVAL - performance.now());
      await sleep(pause, undefined, { signal: this.#pause.signal }).catch(() => undefined);
      if (!this.#isReleased) await sleep(MIN_RENEW_INTERVAL);
      if (this.#isReleased) return;
      this.#pause = new AbortController();
      try {
        const patience = (timing.fenceAfter - timing.renewEvery) * computeStretch(this.#tried.latency, timing);
        await this.#renew(AbortSignal.timeout(Math.ceil(patience)));
        isFailing = false;
        deniedSince = undefined;
      } catch (error) {
        deniedSince = hasStatus(error, 403, 404) ? (deniedSince ?? performance.now()) : undefined;
        if (deniedSince !== undefined && performance.now() - deniedSince >= timing.deniedFor) throw error;
        if (!isFailing) log({ level: "warn", message: `Cannot renew this replica's Lease: ${getMessage(error)}` });
        isFailing = true;
      }
    }
  }

  /** Renews the Lease. An apply also makes it again, if the others have removed it as dead. */
  async #renew(signal: AbortSignal | undefined): Promise<void> {
    const { cluster, namespace, timing, onChange } = this.#options;
    const sent = { at: performance.now(), byWall: Date.now() };
    const arePushesOld = this.isHeld && sent.at - this.#announced.at > timing.deadAfter;
    if (arePushesOld) this.#replica = { ...this.#replica, pushes: [] };
    const stretch = computeStretch(this.#tried.latency, timing);
    const term = { ...sent, length: timing.fenceAfter * stretch };
    // The others go by a shorter Lease once it is stored, even if its answer is lost.
    if (this.#term && term.at + term.length < this.#term.at + this.#term.length) this.#startTerm(term);
    const manifest = buildReplicaLease(this.#replica, namespace, cluster.now(), timing.deadAfter * stretch);
    await cluster.apply(LEASES, manifest, { signal, urgent: true }).finally(() => {
      this.#tried = { at: sent.at, latency: performance.now() - sent.at };
    });
    if (this.#isReleased) return;
    const wasHeld = this.isHeld;
    this.#startTerm(term);
    if (!wasHeld) onChange();
  }

  #startTerm(term: Term): void {
    this.#term = term;
    clearTimeout(this.#fence);
    const fence = (): void => {
      this.#term = undefined;
      this.#options.onChange();
    };
    this.#fence = setTimeout(fence, term.at + term.length - performance.now());
  }
}

export interface JoinedShard extends Shard {
  /** Tells the other replicas of a webhook that reached this one. */
  announce(push: PushEvent): void;
}

/** Joins the other replicas. They agree on shards only eventually: it is each app's lock that rules out two writers. */
export async function joinShard({ timing = LEASE_TIMING, signal, ...options }: ShardOptions): Promise<JoinedShard> {
  let isJoined = false;
  let fatal: { error: unknown } | undefined;
  const onFatal = (error: unknown): void => {
    fatal ??= { error };
    if (!isJoined) return;
    isJoined = false;
    options.onChange();
    options.onFatal(error);
  };
  const onChange = (): void => {
    if (!isJoined) return;
    const replicas = peers.replicas.length + 1;
    if (lease.isHeld) options.log({ level: "info", message: "The replicas' shares have changed.", replicas });
    else options.log({ level: "warn", message: "This replica pauses until it can renew its Lease." });
    options.onChange();
  };
  const onOwnChange = (): void => {
    peers.resetTimeouts();
    onChange();
  };
  const lease: ReplicaLease = new ReplicaLease({ ...options, timing, onFatal, onChange: onOwnChange });
  const peers: PeerWatcher = new PeerWatcher({
    ...options,
    timing,
    ownName: lease.replica.name,
    mayJudge: () => lease.isHeld,
    onChange,
    onFatal,
    onPush: (push) => isJoined && options.onPush(push),
  });
  const close = (): Promise<void> => {
    isJoined = false;
    peers.close();
    return lease.release();
  };
  try {
    await peers.follow(signal);
    await lease.acquire(signal);
    if (fatal) throw fatal.error;
  } catch (error) {
    await close();
    throw error;
  }
  isJoined = true;
  return {
    includes: (application) =>
      isJoined && lease.isHeld && chooseReplica([lease.replica, ...peers.replicas], application) === lease.replica,
    announce: (push) => lease.announce(push),
    close,
  };
}
