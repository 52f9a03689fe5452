import { planBatches } from "../../argo/notifications/batches.ts";
import { type BackoffPolicy, computeDelay } from "../../core/backoff.ts";
import { getMessage } from "../../core/errors.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { findEarliest } from "../../health/finding.ts";
import { OutageError } from "../../notifications/errors.ts";
import type { Thread } from "../../notifications/services/driver.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { Delivery } from "./delivery.ts";

export type Batch = readonly [Delivery, ...Delivery[]];

export interface ReceiverOptions {
  send(batch: Batch, threads: Map<string, Thread>): Promise<void>;
  /** Called for deliveries that are over: with no error if they were sent, and otherwise with why they were given up. */
  onDone(deliveries: readonly Delivery[], error?: string): void;
  onFailed(batch: Batch, error: unknown): void;
  isSyncing(revision: string): boolean;
  now(): number;
}

const OUTAGE_BACKOFF: BackoffPolicy = { first: SECOND, longest: MINUTE };
const REJECTION_BACKOFF: BackoffPolicy = { first: 10 * SECOND, longest: 15 * MINUTE };
const LONGEST_RETRY_AFTER = HOUR;
const GIVE_UP_AFTER = 24 * HOUR;
/** For so long after a group's message, more members of that group are expected. */
const GROUP_MEMORY = 5 * MINUTE;

/** Sends one receiver's messages, one at a time, and each Application's in their order. */
export class Receiver {
  readonly #options: ReceiverOptions;
  readonly #loop: ReconcileLoop;
  /** Each Application's deliveries, the oldest first. */
  readonly #queues = new Map<string, Delivery[]>();
  readonly #threads = new Map<string, Thread>();
  readonly #sentAt = new Map<string, number>();
  #outages = 0;
  #lastError: string | undefined;
  /** When it may be tried again: by the back-off, and by its own `Retry-After`. */
  #backoffUntil = 0;
  #askedUntil = 0;

  constructor(options: ReceiverOptions) {
    this.#options = options;
    this.#loop = new ReconcileLoop({ reconcile: () => this.#sendRound(), now: options.now, onError: () => {} });
  }

  /** Whether it has nothing to send, and nothing to remember. */
  get isIdle(): boolean {
    return (
      this.#queues.size + this.#threads.size === 0 &&
      Math.max(this.#askedUntil, ...this.#sentAt.values()) < this.#options.now() - GROUP_MEMORY
    );
  }

  add(delivery: Delivery): void {
    const earlier = this.#queues.get(delivery.key) ?? [];
    // They get another try first, so that they do not arrive after it.
    for (const each of earlier) each.retryAt = undefined;
    this.#queues.set(delivery.key, [...earlier, delivery]);
    this.#loop.enqueue();
  }

  remove(delivery: Delivery): void {
    const rest = this.#queues.get(delivery.key)?.filter((each) => each !== delivery) ?? [];
    if (rest.length > 0) this.#queues.set(delivery.key, rest);
    else this.#queues.delete(delivery.key);
  }

  /** Tries everything again now, as the settings may have been mended. */
  retry(): void {
    for (const delivery of [...this.#queues.values()].flat())
      Object.assign(delivery, { rejections: 0, retryAt: undefined });
    this.#backoffUntil = 0;
    this.#loop.enqueue();
  }

  /** Resolves once the message that is under way has ended. */
  close(): Promise<void> {
    return this.#loop.close();
  }

  async #sendRound(): Promise<number | undefined> {
    const { now, isSyncing } = this.#options;
    const pausedUntil = Math.max(this.#backoffUntil, this.#askedUntil);
    if (pausedUntil > now()) return pausedUntil;
    for (const [group, time] of this.#sentAt) if (time < now() - GROUP_MEMORY) this.#sentAt.delete(group);
    const context = { now: now(), isSyncing, wasJustSent: (group: string) => this.#sentAt.has(group) };
    const { batches, wakeAt } = planBatches(this.#queues.values(), context);
    for (const planned of batches) {
      const [first, ...others] = planned.filter((each) => this.#queues.get(each.key)?.includes(each));
      if (this.#loop.signal.aborted || (first && !(await this.#send([first, ...others])))) break;
    }
    this.#expire();
    return findEarliest([wakeAt, batches.length > 0 ? 0 : undefined]);
  }

  /** Sends one message, and says whether the receiver is there for the next. */
  async #send(batch: Batch): Promise<boolean> {
    const { send, now, onDone } = this.#options;
    for (const delivery of batch) delivery.hasGone = true;
    try {
      await send(batch, this.#threads);
    } catch (error) {
      for (const delivery of batch) delivery.hasGone = false;
      this.#handleFailure(batch, error);
      return !(error instanceof OutageError);
    }
    this.#outages = 0;
    if (batch[0].group !== undefined) this.#sentAt.set(batch[0].group, now());
    for (const delivery of batch) this.remove(delivery);
    onDone(batch);
    return true;
  }

  #handleFailure(batch: Batch, error: unknown): void {
    const now = this.#options.now();
    this.#options.onFailed(batch, error);
    this.#lastError = getMessage(error);
    if (error instanceof OutageError) {
      this.#backoffUntil = now + computeDelay(++this.#outages, OUTAGE_BACKOFF);
      this.#askedUntil = now + Math.min(error.retryAfter, LONGEST_RETRY_AFTER);
    }
    for (const delivery of error instanceof OutageError ? [] : batch)
      delivery.retryAt = now + computeDelay(++delivery.rejections, REJECTION_BACKOFF);
    this.#moveToEnd(batch[0].key);
  }

  /** Gives up what has waited for too long, if the last round has had a failure. */
  #expire(): void {
    const [error, oldest] = [this.#lastError, this.#options.now() - GIVE_UP_AFTER];
    this.#lastError = undefined;
    const expired = error === undefined ? [] : [...this.#queues.values()].flat().filter(({ time }) => time < oldest);
    for (const delivery of expired) this.remove(delivery);
    if (expired.length > 0) this.#options.onDone(expired, error);
  }

  /** Lets other Applications go first, in case it is this one that breaks the receiver, or a shared message's template. */
  #moveToEnd(key: string): void {
    const queue = this.#queues.get(key);
    if (queue && this.#queues.delete(key)) this.#queues.set(key, queue);
  }
}
