import { formatApp } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { type AppHistory, readHistory } from "./app-history.ts";
import { carryOut, withPrepared } from "./carry-out.ts";
import type { RollbackOptions, SyncOptions } from "./options.ts";
import type { Order } from "./order.ts";
import { prepare } from "./prepare.ts";
import type { SyncResult } from "./report.ts";
import { buildRollbackOrder, chooseTarget } from "./rollback.ts";
import type { Session } from "./session.ts";
import { readGround, type Site } from "./site.ts";

/** Undefined if there is no such app. */
async function findHistory(site: Site, signal: AbortSignal | undefined): Promise<AppHistory | undefined> {
  const { stored, catalog } = await readGround(site, [], signal);
  return stored && readHistory(site, { stored, catalog }, signal);
}

export async function rollback(site: Site, options: RollbackOptions): Promise<SyncResult | undefined> {
  const { stored, catalog } = await readGround(site, [], options.signal);
  if (!stored) return undefined;
  const history = await readHistory(site, { stored, catalog }, options.signal);
  const order = buildRollbackOrder(history, chooseTarget(site.app, history, options.revision), options);
  return withPrepared(site, order, (session, prepared, startedAt) => {
    // The way back was chosen before the lock, and would now undo another run's work or bring a deleted app back.
    if (prepared.stored?.resourceVersion === stored.resourceVersion)
      return carryOut(session, prepared, order, startedAt);
    throw new FairleadError(
      "locked",
      `Another run has just changed ${formatApp(site.app)}, so nothing was written. Look at its history again.`,
    );
  });
}

/** It runs under the failed sync's lock, and whatever stops it leaves that sync's result standing. */
async function rollBackAfter(failed: SyncResult, session: Session, options: SyncOptions): Promise<SyncResult> {
  const { signal } = session;
  const startedAt = performance.now();
  const warn = (message: string): SyncResult => {
    options.onEvent?.({ type: "warning", message: `There was no rollback: ${message}` });
    return failed;
  };
  options.supervision?.deadline.restart();
  try {
    const history = await findHistory(session, signal);
    const target = history?.revisions.findLast(({ hasSucceeded }) => hasSucceeded);
    if (!history || !target) return warn("no revision has succeeded yet.");
    if (target.digest === history.revisions.at(-1)?.digest) return warn("these are the manifests that last succeeded.");
    const order = buildRollbackOrder(history, target, options);
    const prepared = await prepare(session, order);
    options.supervision?.learn(prepared.redact);
    return { ...failed, rollback: await carryOut(session, prepared, order, startedAt) };
  } catch (error) {
    if (!(error instanceof FairleadError) && !signal.aborted) throw error;
    return warn(messageOf(error));
  }
}

export async function sync(site: Site, options: Order): Promise<SyncResult> {
  return withPrepared(site, options, async (session, prepared, startedAt) => {
    const result = await carryOut(session, prepared, options, startedAt);
    const hasFailed = result.outcome === "failed" || result.outcome === "timed-out";
    return hasFailed && options.rollbackOnFailure ? rollBackAfter(result, session, options) : result;
  });
}
