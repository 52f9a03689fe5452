import type { Place } from "../record/parts.ts";
import type { Past } from "../record/state.ts";
import { readArchive, readRecord, type Stored } from "../record/store.ts";
import { type App, formatApp } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import { carryOut, withPrepared } from "./carry-out.ts";
import { DEFAULT_HISTORY_LIMIT, type RollbackOptions, type SyncOptions } from "./options.ts";
import type { Order } from "./order.ts";
import { prepare } from "./prepare.ts";
import type { SyncResult } from "./report.ts";
import { recall } from "./revisions.ts";
import type { Session } from "./session.ts";
import { recordPlace, type Site } from "./site.ts";

/** The sync that takes an app back to a revision. */
async function orderFor(
  place: Place,
  stored: Stored,
  target: Past,
  options: RollbackOptions & Pick<SyncOptions, "historyLimit">,
): Promise<Order> {
  const archive = await readArchive(place, stored);
  const recalled = recall(place.app, archive, target.revision);
  if (!recalled)
    throw new FairleadError("refused", `The manifests of revision ${target.revision} are not in the record.`);
  const later = stored.state.history.filter(({ revision }) => revision > target.revision);
  const added = later
    .flatMap(({ revision }) => recall(place.app, archive, revision)?.manifests ?? [])
    .map(({ object }) => keyOf(refOf(object)));
  const unset = {
    syncOptions: undefined,
    ignoreDifferences: undefined,
    managedNamespaceMetadata: undefined,
    kindFilter: undefined,
    requireOverlap: false,
  };
  return {
    ...options,
    ...unset,
    ...recalled.settings,
    manifests: recalled.manifests,
    source: target.source,
    allowEmpty: true,
    historyLimit: options.historyLimit ?? Math.max(stored.state.history.length, DEFAULT_HISTORY_LIMIT),
    rollback: { of: target.revision, added: new Set(added) },
  };
}

function targetOf(app: App, { state: { history, digest } }: Stored, revision: number | undefined): Past {
  // A rollback that did not succeed is tried again, and not undone.
  const last = history.at(-1);
  const retried = revision === undefined && last?.rollbackOf !== undefined && !last.hasSucceeded ? last : undefined;
  const original = history.find((past) => past.revision === retried?.rollbackOf);
  const target =
    original ??
    retried ??
    history.findLast((past) =>
      revision === undefined ? past.hasSucceeded && past.digest !== digest : past.revision === revision,
    );
  if (target) return target;
  const lack = revision === undefined ? "no other revision that has succeeded" : `no revision ${revision}`;
  throw new FairleadError(
    "refused",
    `The app ${formatApp(app)} has ${lack}. Its history has ${history.map((past) => past.revision).join(", ") || "none"}.`,
  );
}

export async function rollback(site: Site, options: RollbackOptions): Promise<SyncResult | undefined> {
  const { signal, revision } = options;
  const stored = await readRecord(site.keeper, site.app, signal);
  if (!stored) return undefined;
  const order = await orderFor(recordPlace(site, signal), stored, targetOf(site.app, stored, revision), options);
  return withPrepared(site, order, (session, prepared, startedAt) => carryOut(session, prepared, order, startedAt));
}

/** It runs under the failed sync's lock, and whatever stops it leaves that sync's result standing. */
async function rollBackAfter(failed: SyncResult, session: Session, options: SyncOptions): Promise<SyncResult> {
  const { keeper, app, signal } = session;
  const startedAt = performance.now();
  const warn = (message: string): SyncResult => {
    options.onEvent?.({ type: "warning", message: `There was no rollback: ${message}` });
    return failed;
  };
  try {
    const stored = await readRecord(keeper, app, signal);
    const target = stored?.state.history.findLast(({ hasSucceeded }) => hasSucceeded);
    if (!stored || !target) return warn("no revision has succeeded yet.");
    if (target.digest === stored.state.digest) return warn("these are the manifests that last succeeded.");
    const order = await orderFor(recordPlace(session, signal), stored, target, options);
    return { ...failed, rollback: await carryOut(session, await prepare(session, order), order, startedAt) };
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
