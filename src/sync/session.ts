import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { onAbort } from "../cluster/abort.ts";
import { hasStatus } from "../cluster/api-error.ts";
import { CallQueue } from "../cluster/queue.ts";
import { Lock } from "../record/lock.ts";
import type { Operation } from "../record/state.ts";
import { recordVersion, type Stored } from "../record/store.ts";
import { recordNamespace } from "../resource/app.ts";
import { CLEAN_UP, noteAwaited, TimeoutError } from "../resource/deadline.ts";
import { SECOND } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import type { Redact } from "../resource/redact.ts";
import type { Turn } from "./execution.ts";
import type { Holding } from "./journal.ts";
import type { Supervision } from "./options.ts";
import type { SyncEvent } from "./report.ts";
import type { Site } from "./site.ts";

/** How long an interrupted run may take to record what it did. */
const LAST_CALL = 5 * SECOND;

export type Write = <T>(turn: Turn, request: (signal: AbortSignal) => Promise<T>) => Promise<T>;

/** A run's hold on its app. */
export interface Session extends Holding {
  /** Aborted when the run is interrupted, or has lost its lock. */
  readonly signal: AbortSignal;
  /** Sends a write for a step, only while the lock is surely held. */
  readonly write: Write;
}

interface Caller {
  readonly signal?: AbortSignal;
  readonly onEvent?: (event: SyncEvent) => void;
  readonly supervision?: Supervision;
}

function runner(): string {
  return `${process.env.USER ?? process.env.USERNAME ?? "someone"}@${hostname()} (pid ${process.pid})`;
}

export function newOperation(type: Operation["type"], now: number, last?: Operation): Operation {
  const free = last ? Date.parse(last.namedAt ?? last.startedAt) + SECOND : 0;
  const [startedAt = "", namedAt] = [now, ...(free > now ? [free] : [])].map((time) => new Date(time).toISOString());
  return { id: randomBytes(8).toString("hex"), type, by: runner(), startedAt, namedAt, hooksDone: [] };
}

export function resumed({ id, type, startedAt, namedAt, hooksDone }: Operation): Operation {
  return { id, type, by: runner(), startedAt, namedAt, hooksDone };
}

export function noNamespace(namespace: string): FairleadError {
  return new FairleadError(
    "refused",
    `The namespace ${namespace} does not exist. Create it, or pass --create-namespace.`,
  );
}

/** Writes wait here and not in the client's queue, so that a run that ends can tell those not sent from those in flight. */
function writerFor(lock: Lock): Write {
  const queue = new CallQueue();
  return async (turn, request) => {
    const leave = await queue.enter(turn.signal);
    try {
      return await lock.guard(request, turn.cutOff);
    } finally {
      leave();
    }
  };
}

async function acquireLock({ keeper, app }: Site, holder: string, { signal, onEvent }: Caller): Promise<Lock> {
  let unlink: (() => void) | undefined;
  const onWait = (other: string): void => {
    unlink ??= onAbort(signal, (reason) => noteAwaited(reason, `the lock, which ${other} holds`));
    onEvent?.({ type: "lock-wait", holder: other });
  };
  try {
    return await Lock.acquire(keeper, app, holder, onWait, signal);
  } catch (error) {
    throw hasStatus(error, 404) ? noNamespace(recordNamespace(app)) : error;
  } finally {
    unlink?.();
  }
}

export async function withLock<T>(
  site: Site,
  { signal, onEvent }: Caller,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  // Two runs may share a process.
  const holder = `${runner()} #${randomBytes(3).toString("hex")}`;
  const lock = await acquireLock(site, holder, { signal, onEvent });

  const lastCall = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const countDown = (): void => {
    timer ??= setTimeout(
      () => lastCall.abort(signal?.reason),
      signal?.reason instanceof TimeoutError ? CLEAN_UP : LAST_CALL,
    );
  };
  signal?.addEventListener("abort", countDown);
  try {
    signal?.throwIfAborted();
    const stops = AbortSignal.any([lock.lost, ...(signal ? [signal] : [])]);
    return await work({ ...site, lock, signal: stops, lastCall: lastCall.signal, write: writerFor(lock) });
  } catch (error) {
    // While the lock is in doubt, no request is in flight that could say so.
    noteAwaited(error, `the cluster at ${site.keeper.server} to answer`);
    throw error;
  } finally {
    signal?.removeEventListener("abort", countDown);
    countDown();
    await lock.release(lastCall.signal);
    clearTimeout(timer);
  }
}

/**
 * Works under the lock, from a draft that was made before it so that a refused run writes nothing at all. The draft is
 * made again if another run may have come between.
 */
export function withCurrent<P extends { readonly redact: Redact } | undefined, T>(
  site: Site,
  { signal, onEvent, supervision }: Caller,
  draft: P & { readonly stored?: Stored },
  again: () => Promise<P>,
  work: (session: Session, prepared: P) => Promise<T>,
): Promise<T> {
  let waited = false;
  const onWait = (event: SyncEvent): void => {
    waited = true;
    onEvent?.(event);
  };
  return withLock(site, { signal, onEvent: onWait }, async (session) => {
    const isCurrent = !waited && (await recordVersion(site.keeper, site.app, signal)) === draft.stored?.resourceVersion;
    const prepared = isCurrent ? draft : await again();
    if (prepared) supervision?.learn(prepared.redact);
    return work(session, prepared);
  });
}
