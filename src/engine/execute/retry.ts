import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import type { Finding } from "../../health/finding.ts";
import type { Rejection } from "../../health/rejection.ts";
import { ApiError } from "../../kube/errors.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import type { TaskContext } from "./executor.ts";

/** The refusal of a change to an object that the server would take as a new one. */
export class ImmutableError extends ApiError {
  constructor({ status, reason, message, causes }: ApiError) {
    super(status, reason, message, causes);
  }
}

/** How the server quotes a value of the wrong type, which may be a secret in any kind of object. */
const GO_VALUE = /&value\.valueUnstructured\{.*\}/g;

/** Rethrows whatever is not the cluster's doing. */
export function toRejection(error: unknown): Rejection {
  if (error instanceof ApiError) {
    const { status, causes } = error;
    const message = error.message.replace(GO_VALUE, "another type");
    return { status, message, causes, isImmutable: error instanceof ImmutableError };
  }
  if (!(error instanceof FairleadError)) throw error;
  const status = error.code === "unreachable" ? undefined : error.code === "denied" ? 401 : 400;
  return { status, message: error.message };
}

/** Ends the run with a certain failure. */
export async function failStep(context: TaskContext, failure: Finding): Promise<never> {
  context.waitOn(() => failure);
  if (!context.signal.aborted) await once(context.signal, "abort");
  throw context.signal.reason;
}

export function waitToRetry(attempt: number, signal: AbortSignal): Promise<void> {
  return sleep(computeDelay(attempt, { free: 0, first: 25, longest: 2 * SECOND }), undefined, { signal });
}

/**
 * Tries a request until the server takes it. It never gives up by itself: each rejection is shown through `explain`,
 * and the run ends when that is a certain failure or its grace runs out.
 */
export async function retryUntilAccepted<T>(
  context: TaskContext,
  request: () => Promise<T>,
  explain: (rejection: Rejection, attempt: number) => StatusReader | undefined,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await request();
    } catch (error) {
      context.signal.throwIfAborted();
      const readStatus = explain(toRejection(error), attempt);
      if (readStatus) context.waitOn(readStatus);
    }
    await waitToRetry(attempt, context.signal);
  }
}
