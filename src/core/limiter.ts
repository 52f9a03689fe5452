import { onAbort } from "./abort.ts";

/** Work that someone may be waiting for is `urgent`, and starts before any `bulk` work that is queued. */
export type Priority = "urgent" | "bulk";

/** Runs a bounded number of tasks at once, in the order of their priority and then of their arrival. */
export class Limiter {
  protected concurrency: number;
  readonly #waiting = { urgent: new Set<() => void>(), bulk: new Set<() => void>() };
  readonly #running = new Set<() => void>();

  constructor(concurrency: number) {
    this.concurrency = concurrency;
  }

  /** How many tasks have yet to start. */
  get queued(): number {
    return this.#waiting.urgent.size + this.#waiting.bulk.size;
  }

  add<T>(task: () => Promise<T>): Promise<T> {
    return this.run("bulk", undefined, task);
  }

  /** A task never starts within the call that queues it. One that has started ends by itself, whatever the signal. */
  async run<T>(priority: Priority, signal: AbortSignal | undefined, task: () => Promise<T>): Promise<T> {
    const leave = await this.enter(signal, priority);
    try {
      return await task();
    } finally {
      leave();
    }
  }

  /** Waits for a place, and resolves with the function that gives it back. An abort leaves the queue at once. */
  enter(signal: AbortSignal | undefined, priority: Priority = "bulk"): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const admit = (): void => {
        unlink();
        const vacate = this.occupy();
        const leave = (): void => {
          if (!this.#running.delete(leave)) return;
          vacate();
          this.admitWaiting();
        };
        this.#running.add(leave);
        resolve(leave);
      };
      const unlink = onAbort(signal, (reason) => {
        this.#waiting[priority].delete(admit);
        reject(reason);
      });
      this.#waiting[priority].add(admit);
      this.admitWaiting();
    });
  }

  resize(concurrency: number): void {
    this.concurrency = concurrency;
    this.admitWaiting();
  }

  /** Drops the tasks that have yet to start. Their promises never settle. */
  clear(): void {
    for (const queue of Object.values(this.#waiting)) queue.clear();
  }

  protected hasRoom(running: number): boolean {
    return running + 1 <= this.concurrency;
  }

  /** Called as a task takes a place. What it returns is called as the task leaves. */
  protected occupy(): () => void {
    return () => {};
  }

  protected admitWaiting(): void {
    for (const queue of [this.#waiting.urgent, this.#waiting.bulk]) {
      for (const admit of queue) {
        if (!this.hasRoom(this.#running.size)) return;
        queue.delete(admit);
        admit();
      }
    }
  }
}

/** A limiter whose tasks lose their place after a while and go on without it, so that slow ones hold up no others. */
export class PacedLimiter extends Limiter {
  readonly #longestTurn: number;

  constructor(concurrency: number, longestTurn: number) {
    super(concurrency);
    this.#longestTurn = longestTurn;
  }

  override async enter(signal: AbortSignal | undefined, priority?: Priority): Promise<() => void> {
    const leave = await super.enter(signal, priority);
    const timer = setTimeout(leave, this.#longestTurn).unref();
    return () => {
      clearTimeout(timer);
      leave();
    };
  }
}
