/** Reads that are made again whenever what they have read changes, and whose results any number of pages share. */
import { createChildAbort, onAbort } from "../../core/abort.ts";
import { memoize } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import { SharedWatches } from "../../kube/cache/shared-watches.ts";
import type { Cluster } from "../../kube/cluster.ts";

export type QueryResult<T> = { readonly value: T } | { readonly error: unknown };

/** What one run of a query reads through. */
export interface QueryScope {
  readonly signal: AbortSignal;
  /** A cluster whose reads come from the shared watches. */
  watch(cluster: Cluster): Cluster;
  /** The result of another query. `peek` does not wait for its first. */
  use<T>(query: LiveQuery<T>): Promise<T>;
  peek<T>(query: LiveQuery<T>): QueryResult<T> | undefined;
  /** Has it run again after this long, for what changes with time alone. */
  repeatAfter(delay: number): void;
}

/** The limit of one run. A cluster that has answered before is tried for a minute, too long for a page to wait. */
export const READ_TIMEOUT = 15 * SECOND;
const RETRY_AFTER = 5 * SECOND;
/** Changes that come together make one run. After a costly one the pause is longer, so that it cannot take all the time. */
const PAUSE = { least: 50, costFactor: 2, most: 5 * SECOND };

/** Opens the watches of each cluster once, and runs reads on them. */
export class QueryHost {
  readonly signal: AbortSignal;
  readonly #watches = new WeakMap<Cluster, SharedWatches>();

  constructor(signal: AbortSignal) {
    this.signal = signal;
  }

  /** A scope that holds on to what it has read until `signal` aborts. */
  createScope(signal: AbortSignal, onChange: () => void = () => {}): QueryScope {
    const reader = { signal, onChange };
    const opened = new Map<Cluster, Cluster>();
    const openWatches = (cluster: Cluster) =>
      memoize(this.#watches, cluster, () => new SharedWatches(cluster, this.signal));
    return {
      signal,
      watch: (cluster) => memoize(opened, cluster, () => openWatches(cluster).open(reader)),
      use: (query) =>
        new Promise((resolve, reject) => {
          let isFirst = true;
          onAbort(signal, reject);
          query.follow((result) => {
            if (!isFirst) onChange();
            else if ("value" in result) resolve(result.value);
            else reject(result.error);
            isFirst = false;
          }, signal);
        }),
      peek(query) {
        const known = query.result;
        query.follow((result) => result === known || onChange(), signal);
        return known;
      },
      repeatAfter(delay) {
        const timer = setTimeout(onChange, delay).unref();
        onAbort(signal, () => clearTimeout(timer));
      },
    };
  }

  /** Runs a read once. */
  read<T>(read: (scope: QueryScope) => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    const run = createChildAbort(this.signal, signal);
    return runInTime(read(this.createScope(run.signal)), run).finally(() => run.abort());
  }
}

function runInTime<T>(running: Promise<T>, run: AbortController): Promise<T> {
  const timer = setTimeout(
    () => run.abort(new FairleadError("unreachable", "The cluster does not answer.")),
    READ_TIMEOUT,
  );
  return running.finally(() => clearTimeout(timer));
}

/** One read, which runs for as long as anyone follows it. `read` is given its own last value. */
export class LiveQuery<T> {
  result: QueryResult<T> | undefined;
  readonly #host: QueryHost;
  readonly #read: (scope: QueryScope, last: T | undefined) => Promise<T>;
  readonly #onIdle: (() => void) | undefined;
  readonly #listeners = new Set<(result: QueryResult<T>) => void>();
  /** It aborts when the last follower has left. */
  #life: AbortController | undefined;

  constructor(host: QueryHost, read: (scope: QueryScope, last: T | undefined) => Promise<T>, onIdle?: () => void) {
    this.#host = host;
    this.#read = read;
    this.#onIdle = onIdle;
  }

  /** Calls `listener` with the present result, if there is one, and with each later one. */
  follow(listener: (result: QueryResult<T>) => void, until: AbortSignal): void {
    this.#listeners.add(listener);
    if (!this.#life) {
      this.#life = createChildAbort(this.#host.signal);
      void this.#runWhileFollowed(this.#life.signal);
    }
    if (this.result) listener(this.result);
    onAbort(until, () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#life?.abort();
      this.#life = this.result = undefined;
      this.#onIdle?.();
    });
  }

  async #runWhileFollowed(life: AbortSignal): Promise<void> {
    let held: AbortController | undefined;
    let last: T | undefined;
    while (!life.aborted) {
      const [run, began] = [createChildAbort(life), performance.now()];
      let onChange = (): void => {};
      const changed = new Promise<void>((resolve) => {
        onChange = resolve;
      });
      const scope = this.#host.createScope(run.signal, onChange);
      const result = await runInTime(this.#read(scope, last), run).then(
        (value) => ({ value }),
        (error: unknown) => ({ error }),
      );
      // Only now, so that what both runs read stays open between them.
      held?.abort();
      held = run;
      if (life.aborted) return;
      const isNews = !("value" in result && this.result && "value" in this.result && result.value === last);
      if ("value" in result) last = result.value;
      else setTimeout(onChange, RETRY_AFTER).unref();
      if (isNews) this.result = result;
      for (const listener of isNews ? [...this.#listeners] : []) listener(result);
      const pause = Math.min(PAUSE.most, Math.max(PAUSE.least, (performance.now() - began) * PAUSE.costFactor));
      const rested = new Promise((resolve) => setTimeout(resolve, pause).unref());
      const unlink = onAbort(life, onChange);
      await Promise.all([changed, rested]);
      unlink();
    }
  }
}

/** The queries of one kind that are being followed, by what they are about. */
export class LiveQueries<T> {
  readonly #host: QueryHost;
  readonly #open = new Map<string, LiveQuery<T>>();

  constructor(host: QueryHost) {
    this.#host = host;
  }

  /** The query of this key. It must be followed at once. */
  ensure(key: string, read: (scope: QueryScope, last: T | undefined) => Promise<T>): LiveQuery<T> {
    return memoize(this.#open, key, () => new LiveQuery(this.#host, read, () => this.#open.delete(key)));
  }
}
