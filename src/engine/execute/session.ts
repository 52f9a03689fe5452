import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { createChildAbort, onAbort } from "../../core/abort.ts";
import { getRecordNamespace } from "../../core/app.ts";
import { CLEAN_UP_TIME, noteAwaited, TimeoutError } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Redact } from "../../core/redact.ts";
import { SECOND } from "../../core/units.ts";
import type { OptionWording } from "../../core/wording.ts";
import { hasStatus } from "../../kube/errors.ts";
import { AdaptiveLimiter } from "../../kube/rest-client.ts";
import { Lock } from "../../record/lock.ts";
import type { RecordedOperation } from "../../record/state.ts";
import { readRecordVersion, type StoredRecord } from "../../record/store.ts";
import type { RunContext } from "../request.ts";
import type { SyncEvent } from "../result.ts";
import type { SyncTarget } from "../target.ts";
import type { TaskContext } from "./executor.ts";

/** How long an interrupted run may take to record what it did. */
const SHUTDOWN_GRACE = 5 * SECOND;

/** A run's hold on its app. */
export interface LockedSession extends SyncTarget {
  readonly lock: Lock;
  /** The signal that the run is interrupted, or has lost its lock. */
  readonly signal: AbortSignal;
  /** The signal that there is no more time even to record what happened. */
  readonly shutdownSignal: AbortSignal;
  /** Sends a write for a step, only while the lock is surely held. */
  write<T>(context: TaskContext, request: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

function describeRunner(): string {
  return `${process.env.USER ?? process.env.USERNAME ?? "someone"}@${hostname()} (pid ${process.pid})`;
}

export function createOperation(
  type: RecordedOperation["type"],
  now: number,
  last?: RecordedOperation,
): RecordedOperation {
  const free = last ? Date.parse(last.namedAt ?? last.startedAt) + SECOND : 0;
  const [startedAt = "", namedAt] = [now, ...(free > now ? [free] : [])].map((time) => new Date(time).toISOString());
  return { id: randomBytes(8).toString("hex"), type, by: describeRunner(), startedAt, namedAt, hooksDone: [] };
}

export function resumeOperation({ id, type, startedAt, namedAt, hooksDone }: RecordedOperation): RecordedOperation {
  return { id, type, by: describeRunner(), startedAt, namedAt, hooksDone };
}

export function createNoNamespaceError(namespace: string, wording: OptionWording): FairleadError {
  const remedy = `Create it, or ${wording.enable("createNamespace")}`;
  return new FairleadError("refused", `The namespace ${namespace} does not exist. ${remedy}.`);
}

/** Gives a run its own queue of writes, so that at its end it can tell those not sent from those in flight. */
function createLockedWrite(lock: Lock): LockedSession["write"] {
  const queue = new AdaptiveLimiter();
  return async (context, request) => {
    const leave = await queue.enter(context.signal);
    try {
      return await lock.guard(request, context.cutOff);
    } finally {
      leave();
    }
  };
}

async function acquireLock(
  { recordCluster, app, wording }: SyncTarget,
  { signal, onEvent }: RunContext,
): Promise<Lock> {
  // Two runs may share a process.
  const holder = `${describeRunner()} #${randomBytes(3).toString("hex")}`;
  let unlink: (() => void) | undefined;
  const onWait = (other: string): void => {
    unlink ??= onAbort(signal, (reason) => noteAwaited(reason, `the lock, which ${other} holds`));
    onEvent?.({ type: "lock-wait", holder: other });
  };
  try {
    return await Lock.acquire({ cluster: recordCluster, app, holder }, onWait, signal);
  } catch (error) {
    throw hasStatus(error, 404) ? createNoNamespaceError(getRecordNamespace(app), wording) : error;
  } finally {
    unlink?.();
  }
}

export async function withLock<T>(
  target: SyncTarget,
  { signal, onEvent }: RunContext,
  work: (session: LockedSession) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const lock = await acquireLock(target, { signal, onEvent });
  const shutdown = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const countDown = (): void => {
    const grace = signal?.reason instanceof TimeoutError ? CLEAN_UP_TIME : SHUTDOWN_GRACE;
    timer ??= setTimeout(() => shutdown.abort(signal?.reason), grace);
  };
  signal?.addEventListener("abort", countDown);
  try {
    signal?.throwIfAborted();
    const stops = createChildAbort(lock.lost, signal).signal;
    const write = createLockedWrite(lock);
    return await work({ ...target, caches: undefined, lock, write, signal: stops, shutdownSignal: shutdown.signal });
  } catch (error) {
    // While the lock is in doubt, no request is in flight that could say so.
    noteAwaited(error, `the cluster at ${target.recordCluster.server} to answer`);
    throw error;
  } finally {
    signal?.removeEventListener("abort", countDown);
    countDown();
    await lock.release(shutdown.signal);
    clearTimeout(timer);
  }
}

/**
 * Works under the lock, from a draft that was made before it so that a refused run writes nothing at all. The draft is
 * made again if another run may have come between.
 */
export function withLockAndFreshState<P extends { readonly redact: Redact } | undefined, T>(
  target: SyncTarget,
  { signal, onEvent, supervision }: RunContext,
  draft: P & { readonly stored?: StoredRecord },
  again: (session: LockedSession) => Promise<P>,
  work: (session: LockedSession, prepared: P) => Promise<T>,
): Promise<T> {
  let waited = false;
  const onWait = (event: SyncEvent): void => {
    waited = true;
    onEvent?.(event);
  };
  return withLock(target, { signal, onEvent: onWait }, async (session) => {
    const isCurrent =
      !waited && (await readRecordVersion(target.recordCluster, target.app, signal)) === draft.stored?.resourceVersion;
    const prepared = isCurrent ? draft : await again(session);
    if (prepared) supervision?.learn(prepared.redact);
    return work(session, prepared);
  });
}
