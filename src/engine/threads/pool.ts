/** Runs users' Lua and jq off the main thread, so that no script holds up other apps or the renewal of a Lease. */
import { Worker } from "node:worker_threads";
import { onAbort } from "../../core/abort.ts";
import { FairQueue } from "../../core/fair-queue.ts";
import { MINUTE } from "../../core/units.ts";
import type { Job, JobReply, JobRequest, JobResults } from "./jobs.ts";

/** The name under which the build has put `worker.ts` beside the bundle. Only a build defines it. */
declare const BUNDLED_WORKER: string | undefined;

const IDLE_FOR = MINUTE;

function locateWorker(): URL {
  return new URL(typeof BUNDLED_WORKER === "string" ? BUNDLED_WORKER : "../../../dist/worker.mjs", import.meta.url);
}

interface QueuedJob extends JobRequest {
  readonly accounts: readonly unknown[];
  resolve(reply: JobReply): void;
  reject(error: unknown): void;
}

/** One thread and its queue. The thread starts with the first job, and ends when it has had none for a while. */
class Lane {
  readonly #queue = new FairQueue<QueuedJob>();
  #worker: Worker | undefined;
  #running: { readonly queued: QueuedJob; readonly since: number } | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  run(request: JobRequest, accounts: readonly unknown[], signal: AbortSignal | undefined): Promise<JobReply> {
    let unlink = (): void => {};
    return new Promise<JobReply>((resolve, reject) => {
      const queued = { ...request, accounts, resolve, reject };
      this.#queue.add(accounts, queued);
      unlink = onAbort(signal, (reason) => {
        this.#queue.remove(accounts, queued);
        reject(reason);
      });
      this.#startNext();
    }).finally(() => unlink());
  }

  #startNext(): void {
    if (this.#running) return;
    clearTimeout(this.#idleTimer);
    const queued = this.#queue.peek();
    if (!queued) {
      this.#worker?.unref();
      this.#idleTimer = setTimeout(() => this.#endWorker(), IDLE_FOR).unref();
      return;
    }
    this.#running = { queued, since: performance.now() };
    try {
      this.#worker ??= this.#startWorker();
      this.#worker.ref();
      this.#worker.postMessage({ job: queued.job, limit: queued.limit } satisfies JobRequest);
    } catch (error) {
      queueMicrotask(() => this.#finish()?.reject(error));
    }
  }

  #startWorker(): Worker {
    const worker = new Worker(locateWorker(), { execArgv: [], env: {} });
    worker.on("message", (reply: JobReply) => this.#finish()?.resolve(reply));
    worker.on("error", (error) => {
      if (this.#worker !== worker) return;
      this.#endWorker();
      this.#finish()?.reject(error);
    });
    return worker;
  }

  #endWorker(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  #finish(): QueuedJob | undefined {
    if (!this.#running) return undefined;
    const { queued, since } = this.#running;
    this.#running = undefined;
    this.#queue.remove(queued.accounts, queued, performance.now() - since);
    this.#startNext();
    return queued;
  }
}

/** Every job is tried briefly in the quick lane. One that needs longer starts again in the slow lane. */
const LANES = { quick: new Lane(), slow: new Lane() };

export interface JobOptions {
  /** The limit of each try in turn, in milliseconds of processor time. */
  readonly limits: readonly number[];
  /** Whose time it takes, from the widest account to the narrowest. Accounts get equal shares of a thread. */
  readonly accounts: readonly unknown[];
  readonly signal?: AbortSignal;
}

/** Runs a job in a worker. Undefined if it has reached the last of its limits. */
export async function runJob<J extends Job>(
  job: J,
  { limits, accounts, signal }: JobOptions,
): Promise<JobResults[J["type"]] | undefined> {
  for (const [index, limit] of limits.entries()) {
    const { result } = await LANES[index === 0 ? "quick" : "slow"].run({ job, limit }, [...accounts, index], signal);
    if (result !== undefined) return result as JobResults[J["type"]];
  }
  return undefined;
}
