import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../cluster/abort.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import { SECOND } from "../../resource/duration.ts";
import { messageOf } from "../../resource/errors.ts";
import type { Push } from "../sources/sources.ts";
import { leaseOf, type Member, withPush } from "./member.ts";
import { LEASES, type ShareOptions, type Timing } from "./options.ts";

const LEAVE_WITHIN = 3 * SECOND;
/** Also what lets a burst of webhooks share one write. */
const SHORTEST_PAUSE = 100;

interface PresenceOptions extends Pick<ShareOptions, "cluster" | "namespace" | "namespaces" | "log" | "onFatal"> {
  readonly timing: Timing;
  /** `isSure` has changed. */
  onChange(): void;
}

/** In a pod, the host's name is the pod's. */
function newName(): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63);
  return `fairlead-replica-${host}-${randomBytes(4).toString("hex")}`;
}

/** This replica's own Lease. */
export class Presence {
  readonly #options: PresenceOptions;
  #member: Member;
  #renewals: Promise<void> | undefined;
  #hasLeft = false;
  /** Aborted to end the pause before the next renewal. */
  #pause = new AbortController();
  #fence: NodeJS.Timeout | undefined;
  /** When the last renewal that counts was sent, by both clocks. */
  #renewed: { readonly at: number; readonly byWall: number } | undefined;
  #announced = { count: 0, at: 0 };

  constructor(options: PresenceOptions) {
    this.#options = options;
    this.#member = { name: newName(), namespaces: options.namespaces, pushes: [] };
  }

  get member(): Member {
    return this.#member;
  }

  /** Whether the others still count this replica. */
  get isSure(): boolean {
    if (!this.#renewed || this.#hasLeft) return false;
    // A process that was stopped may get here before its timer fires, and only the wall clock counts a machine's sleep.
    const age = Math.max(performance.now() - this.#renewed.at, Date.now() - this.#renewed.byWall);
    return age < this.#options.timing.fenceAfter;
  }

  async enter(signal: AbortSignal | undefined): Promise<void> {
    await this.#renew(signal);
    this.#renewals = this.#keepRenewing().catch(this.#options.onFatal);
  }

  announce({ urls }: Push): void {
    this.#announced = { count: this.#announced.count + 1, at: performance.now() };
    this.#member = { ...this.#member, pushes: withPush(this.#member.pushes, { number: this.#announced.count, urls }) };
    this.#pause.abort();
  }

  /** Never throws: the others remove a Lease that is left behind. */
  async leave(): Promise<void> {
    const { cluster, namespace } = this.#options;
    this.#hasLeft = true;
    this.#pause.abort();
    clearTimeout(this.#fence);
    const signal = AbortSignal.timeout(LEAVE_WITHIN);
    // A renewal in flight would make the Lease again.
    await unlessAborted(Promise.resolve(this.#renewals), signal)
      .then(() => cluster.delete({ api: LEASES, namespace, name: this.#member.name }, { signal, urgent: true }))
      .catch(() => undefined);
  }

  async #keepRenewing(): Promise<void> {
    const { log, timing } = this.#options;
    let isFailing = false;
    for (;;) {
      const pause = isFailing ? 0 : timing.renewEvery - SHORTEST_PAUSE;
      await sleep(pause, undefined, { signal: this.#pause.signal }).catch(() => undefined);
      if (!this.#hasLeft) await sleep(SHORTEST_PAUSE);
      if (this.#hasLeft) return;
      this.#pause = new AbortController();
      try {
        await this.#renew(AbortSignal.timeout(2 * timing.renewEvery));
        isFailing = false;
      } catch (error) {
        if (hasStatus(error, 401, 403, 404)) throw error;
        if (!isFailing) log({ level: "warn", message: `Cannot renew this replica's Lease: ${messageOf(error)}` });
        isFailing = true;
      }
    }
  }

  /** An apply also makes the Lease again, if the others have removed it as dead. */
  async #renew(signal: AbortSignal | undefined): Promise<void> {
    const { cluster, namespace, timing, onChange } = this.#options;
    const sent = { at: performance.now(), byWall: Date.now() };
    const isOldNews = this.isSure && sent.at - this.#announced.at > timing.deadAfter;
    if (isOldNews) this.#member = { ...this.#member, pushes: [] };
    const lease = leaseOf(this.#member, namespace, cluster.now(), timing.deadAfter);
    await cluster.apply(LEASES, lease, { signal, urgent: true });
    if (this.#hasLeft) return;
    const wasSure = this.isSure;
    this.#renewed = sent;
    clearTimeout(this.#fence);
    const fence = (): void => {
      this.#renewed = undefined;
      onChange();
    };
    this.#fence = setTimeout(fence, sent.at + timing.fenceAfter - performance.now());
    if (!wasSure) onChange();
  }
}
