import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../core/abort.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Cluster, Collection, WatchEvent, WatchOptions } from "../cluster.ts";
import { hasStatus } from "../errors.ts";

const POLL_EVERY = SECOND;
/** When to ask again for a watch that was denied. The denial may have been a passing one, or the right granted since. */
const DENIED_BACKOFF = { first: 5 * SECOND, longest: 10 * MINUTE };

export interface ReflectorOptions extends WatchOptions {
  readonly cluster: Cluster;
  readonly collection: Collection;
  /** For a collection of one object, which a user with no right to list may still get. */
  readonly name?: string;
  readonly signal: AbortSignal;
  /** A counter that orders lists and writes. */
  tick(): number;
  /** Called for each event, when the reflector's own fields already reflect it. */
  onEvent(event: WatchEvent): void;
  /** Called when a try has failed, or the collection has become unreadable. */
  onFailure(): void;
}

/** Feeds a store with one collection for as long as it is open: by a watch, or by polling where the user may not watch. */
export class Reflector {
  state: "loading" | "current" | "unreadable" = "loading";
  /** Why it is still loading, if a try has failed. */
  error: unknown;
  /** The tick at which its last list was requested. It reflects every write answered before that. */
  asOf = 0;
  /** The version up to which it has every change. */
  resourceVersion = Number.NaN;

  readonly #options: ReflectorOptions;
  readonly #closing = new AbortController();
  #listingAt = 0;

  constructor(options: ReflectorOptions) {
    this.#options = options;
    const unlink = onAbort(options.signal, () => this.close());
    void this.#run().finally(unlink);
  }

  close(): void {
    this.#closing.abort();
  }

  async #run(): Promise<void> {
    const { cluster, collection, onFailure } = this.#options;
    const { signal } = this.#closing;
    const watch = () => cluster.watch(collection, (event) => this.#handle(event), signal, this.#options);
    const pause = (delay: number) => sleep(delay, undefined, { signal }).catch(() => undefined);
    for (let denials = NO_ATTEMPTS; !signal.aborted; ) {
      if (await this.#tryReading(watch)) {
        await pause(POLL_EVERY);
        continue;
      }
      denials = recordAttempt(denials, DENIED_BACKOFF, performance.now());
      const retryAt = computeNextAttempt(denials, DENIED_BACKOFF);
      while (!signal.aborted && performance.now() < retryAt) {
        const mayPoll = await this.#tryReading(() => this.#poll());
        if (!mayPoll && this.state !== "unreadable") {
          this.state = "unreadable";
          onFailure();
        }
        await pause(mayPoll ? POLL_EVERY : Math.max(0, retryAt - performance.now()) + 1);
      }
    }
  }

  async #poll(): Promise<void> {
    this.#handle({ type: "listing" });
    this.#handle({ type: "listed", items: await this.#fetchItems() });
  }

  async #fetchItems(): Promise<readonly KubeObject[]> {
    const { cluster, collection, name, metadataOnly } = this.#options;
    const { signal } = this.#closing;
    if (name === undefined) return (await cluster.list(collection, { signal, metadataOnly })).items;
    const found = await cluster.get({ ...collection, name }, { signal });
    return found ? [found] : [];
  }

  /** Reads in one way, and says whether that way is allowed. */
  async #tryReading(read: () => Promise<void>): Promise<boolean> {
    try {
      await read();
    } catch (error) {
      if (hasStatus(error, 403, 405)) return false;
      this.#fail(error);
    }
    return true;
  }

  #fail(error: unknown): void {
    // The kind has gone with its CRD, and so have its objects.
    if (hasStatus(error, 404)) {
      this.#handle({ type: "listed", items: [] });
    } else if (!this.#closing.signal.aborted) {
      this.error = error;
      this.#options.onFailure();
    }
  }

  #handle(event: WatchEvent): void {
    if (event.type === "listing") {
      this.#listingAt = this.#options.tick();
    } else if (event.type === "listed") {
      this.resourceVersion = Number(event.resourceVersion);
      this.state = "current";
      this.error = undefined;
      this.asOf = this.#listingAt;
    } else {
      this.resourceVersion = Number(event.object.metadata.resourceVersion);
    }
    this.#options.onEvent(event);
  }
}
