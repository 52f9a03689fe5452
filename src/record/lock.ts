import { setTimeout as sleep } from "node:timers/promises";
import { createChildAbort } from "../core/abort.ts";
import { type App, formatApp, getRecordName, getRecordNamespace } from "../core/app.ts";
import type { Lease } from "../core/built-in-types.ts";
import { FairleadError } from "../core/errors.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import type { Cluster, ObjectAddress } from "../kube/cluster.ts";
import { LEASES } from "../kube/endpoints.ts";
import { ApiError, hasStatus } from "../kube/errors.ts";

const EXPIRES_AFTER = 15 * SECOND;
/** How long after a renewal writes may go on. The gap to the expiry is for writes in flight. */
const FENCE_AFTER = 10 * SECOND;
const RENEW_EVERY = 2.5 * SECOND;
const POLL_EVERY = 0.25 * SECOND;
/** How far two runs' readings of the server's clock may differ. */
const CLOCK_SLACK = 3 * SECOND;
const GIVE_UP_AFTER = MINUTE;

/** The machine's time, in milliseconds. The server's comes from the cluster. */
export interface Clock {
  now(): number;
  /** Unlike `now`, it counts a machine's sleep, and may jump. */
  wallNow(): number;
  sleep(delay: number, signal?: AbortSignal): Promise<void>;
}

const REAL_CLOCK: Clock = {
  now: () => performance.now(),
  wallNow: () => Date.now(),
  sleep: (delay, signal) => sleep(delay, undefined, { signal }),
};

/** Who asks for which app's lock. */
interface LeaseLock {
  readonly cluster: Cluster;
  readonly app: App;
  readonly holder: string;
}

function toLeaseAddress(app: App): ObjectAddress {
  return { api: LEASES, namespace: getRecordNamespace(app), name: getRecordName(app) };
}

function buildLease({ cluster, app, holder }: LeaseLock, over?: Lease): Lease {
  const now = new Date(cluster.now()).toISOString().replace("Z", "000Z");
  const acquireTime = over?.spec?.holderIdentity === holder ? over.spec.acquireTime : now;
  return {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: {
      name: getRecordName(app),
      namespace: getRecordNamespace(app),
      resourceVersion: over?.metadata.resourceVersion,
      // An update makes a Lease that is not there, whatever its version. Without the UID, a run that was away would
      // renew a lock that another run has taken and released since.
      uid: over?.metadata.uid,
    },
    spec: { holderIdentity: holder, leaseDurationSeconds: EXPIRES_AFTER / SECOND, acquireTime, renewTime: now },
  };
}

/**
 * Creates the Lease, if need be by an update. A right on one name cannot cover a plain create, whose URL has no name.
 * An update makes a Lease that is not there.
 */
async function createLease(cluster: Cluster, lease: Lease): Promise<Lease> {
  try {
    return await cluster.create(LEASES, lease);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return cluster.update(LEASES, lease).catch((second) => {
      // With no resource version, the update of one that is there is invalid.
      throw hasStatus(second, 409, 422) ? new ApiError(409, "AlreadyExists", second.message) : error;
    });
  }
}

function hasExpired({ spec }: Lease, now: number): boolean {
  return !spec?.holderIdentity || now - Date.parse(spec.renewTime ?? "") > EXPIRES_AFTER + CLOCK_SLACK;
}

/** Whether a run seems to hold the app's lock now. */
export async function isLocked(cluster: Cluster, app: App, signal?: AbortSignal): Promise<boolean> {
  const lease = await cluster.get(toLeaseAddress(app), { signal });
  return lease !== undefined && !hasExpired(lease, cluster.now());
}

/** One run's hold on an app. */
export class Lock {
  readonly #leaseLock: LeaseLock;
  readonly #clock: Clock;
  readonly #releasing = new AbortController();
  readonly #losing = new AbortController();
  readonly #renewals: Promise<void>;
  #lease: Lease;
  /** Aborted when the last renewal is too old to write on. */
  #term = new AbortController();
  #joined: Record<"term" | "signal" | "both", AbortSignal> | undefined;
  #fence: NodeJS.Timeout | undefined;
  #renewedAt = 0;
  #renewedAtByWall = 0;

  /**
   * Takes the lock. It waits one period for another holder: it takes over if that one has died, and throws `locked` if
   * it renews.
   */
  static async acquire(
    leaseLock: LeaseLock,
    onWait: (holder: string) => void,
    signal?: AbortSignal,
    clock = REAL_CLOCK,
  ): Promise<Lock> {
    const { cluster, app, holder } = leaseLock;
    let first: { version: string | undefined; at: number } | undefined;
    for (let lease: Lease | undefined; ; lease = await cluster.get(toLeaseAddress(app), { signal })) {
      const other = lease?.spec?.holderIdentity;
      const isOverdue = first !== undefined && clock.now() - first.at >= EXPIRES_AFTER;
      if (lease && other && other !== holder && first && first.version !== lease.metadata.resourceVersion) {
        const since = lease.spec?.acquireTime?.replace(/\.\d+/, "");
        throw new FairleadError("locked", `Another run holds the lock on ${formatApp(app)}: ${other}, since ${since}.`);
      }
      if (!lease || other === holder || isOverdue || hasExpired(lease, cluster.now())) {
        const sentAt = clock.now();
        const mine = buildLease(leaseLock, lease);
        // Not abortable: a lock that is taken unawares would make the next run wait for it to expire.
        const taken = await (lease ? cluster.update(LEASES, mine) : createLease(cluster, mine)).catch((error) => {
          if (!hasStatus(error, 409) && !(lease && hasStatus(error, 404))) throw error;
        });
        if (taken) return new Lock(leaseLock, clock, taken, sentAt);
        continue;
      }
      if (!first) onWait(other ?? "");
      first ??= { version: lease.metadata.resourceVersion, at: clock.now() };
      await clock.sleep(POLL_EVERY);
    }
  }

  private constructor(leaseLock: LeaseLock, clock: Clock, lease: Lease, sentAt: number) {
    this.#leaseLock = leaseLock;
    this.#clock = clock;
    this.#lease = lease;
    this.#extend(sentAt);
    this.#renewals = this.#keepRenewing();
  }

  /** Aborted, with an error to show, when another run has taken the lock or the server has been away too long. */
  get lost(): AbortSignal {
    return this.#losing.signal;
  }

  /** Runs a write that can be repeated. It is cut off while the lock is in doubt, and tried again after a renewal. */
  async guard<T>(write: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      this.lost.throwIfAborted();
      this.#releasing.signal.throwIfAborted();
      signal.throwIfAborted();
      // A process that was stopped may get here before its timer fires, and only the wall clock counts a machine's sleep.
      const age = Math.max(this.#clock.now() - this.#renewedAt, this.#clock.wallNow() - this.#renewedAtByWall);
      if (age >= FENCE_AFTER) this.#term.abort();
      const term = this.#term.signal;
      try {
        if (!term.aborted) return await write(this.#joinSignals(term, signal));
        await this.#clock.sleep(POLL_EVERY);
      } catch (error) {
        if (!term.aborted) throw error;
      }
    }
  }

  /** Gives up the lock. It never throws: a lock that cannot be deleted expires. */
  async release(signal: AbortSignal): Promise<void> {
    this.#releasing.abort();
    await this.#renewals;
    clearTimeout(this.#fence);
    if (this.lost.aborted) return;
    const remove = ({ metadata: { resourceVersion } }: Lease): Promise<boolean> =>
      this.#leaseLock.cluster.delete(toLeaseAddress(this.#leaseLock.app), { resourceVersion, signal });
    // A renewal that was cut off may have been stored.
    const removeLatest = async (): Promise<unknown> => {
      const lease = await this.#readOwnLease(signal);
      return lease && remove(lease);
    };
    await remove(this.#lease)
      .catch(removeLatest)
      .catch(() => undefined);
  }

  /** The two signals joined, and cached. Thousands of writes share one signal, and joining two is slow. */
  #joinSignals(term: AbortSignal, signal: AbortSignal): AbortSignal {
    if (this.#joined?.term !== term || this.#joined.signal !== signal)
      this.#joined = { term, signal, both: createChildAbort(term, signal).signal };
    return this.#joined.both;
  }

  async #readOwnLease(signal: AbortSignal): Promise<Lease | undefined> {
    const { cluster, app, holder } = this.#leaseLock;
    const lease: Lease | undefined = await cluster.get(toLeaseAddress(app), { signal, urgent: true });
    return lease?.spec?.holderIdentity === holder ? lease : undefined;
  }

  /** Starts a new term. It counts from when the request was sent, as the server may have stored it at any time since. */
  #extend(sentAt: number): void {
    this.#renewedAt = sentAt;
    this.#renewedAtByWall = this.#clock.wallNow() - (this.#clock.now() - sentAt);
    if (this.#term.signal.aborted) this.#term = new AbortController();
    clearTimeout(this.#fence);
    this.#fence = setTimeout(() => this.#term.abort(), sentAt + FENCE_AFTER - this.#clock.now());
  }

  async #renew(): Promise<void> {
    const sentAt = this.#clock.now();
    const { signal } = createChildAbort(this.#releasing.signal, AbortSignal.timeout(2 * RENEW_EVERY));
    const renewed = buildLease(this.#leaseLock, this.#lease);
    try {
      this.#lease = await this.#leaseLock.cluster.update(LEASES, renewed, { signal, urgent: true });
      this.#extend(sentAt);
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      // The conflict may be with an earlier renewal, whose reply was lost.
      const own = await this.#readOwnLease(signal);
      if (!own) return this.#lose("locked", "another run has taken it, or it was deleted");
      this.#lease = own;
      await this.#renew();
    }
  }

  async #keepRenewing(): Promise<void> {
    const { signal } = this.#releasing;
    let isFailing = false;
    while (!this.lost.aborted) {
      // The period counts from the last request, as the term does, so a slow answer does not delay the next one.
      const pause = isFailing ? POLL_EVERY : Math.max(0, this.#renewedAt + RENEW_EVERY - this.#clock.now());
      await this.#clock.sleep(pause, signal).catch(() => undefined);
      if (signal.aborted) return;
      isFailing = await this.#renew().then(
        () => false,
        () => true,
      );
      const isAway = isFailing && this.#clock.now() - this.#renewedAt > GIVE_UP_AFTER;
      if (isAway) this.#lose("unreachable", "the API server has not renewed it for a minute");
    }
  }

  #lose(code: "locked" | "unreachable", why: string): void {
    this.#term.abort();
    const loss = `This run lost its lock on ${formatApp(this.#leaseLock.app)}: ${why}`;
    const advice = "The record is intact, and the same command finishes the job";
    this.#losing.abort(new FairleadError(code, `${loss}. ${advice}.`));
  }
}
