/** A sync from start to end: prepare, lock, record the intent, execute, record the result. */

import { formatApp } from "../core/app.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { formatRef, makeRef, type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { CRD } from "../core/kinds.ts";
import { type ChartRender, collectRenders } from "../core/release.ts";
import { Observer } from "../kube/cache/observer.ts";
import { toRemovalId } from "../plan/prune/order.ts";
import type { ExecutionResult } from "./execute/executor.ts";
import { SyncOperation } from "./execute/operation.ts";
import { type LockedSession, withLockAndFreshState } from "./execute/session.ts";
import { HelmStorage } from "./helm/storage.ts";
import { type AppHistory, readHistory } from "./history/app-history.ts";
import { prepareHistoryUpdate } from "./history/revisions.ts";
import type { RollbackOptions, SyncOptions } from "./options.ts";
import { prepareSync } from "./prepare/prepare.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import type { RunRequest } from "./request.ts";
import type { ObjectReport, SyncResult } from "./result.ts";
import { buildRollbackRequest, chooseTarget } from "./rollback.ts";
import { locateRecord, readRecordAndKinds, type SyncTarget } from "./target.ts";
import { applyNamespace, createNamespace } from "./tasks/namespace.ts";

/** Those of the charts that this sync has deployed for the first time. */
function findNotes({ manifests, renders = [], isPartial }: PreparedSync): string[] {
  const isNew = ({ id }: ChartRender): boolean => renders.some((each) => each.id === id && !each.isDeployed);
  return isPartial ? [] : collectRenders(manifests).flatMap((render) => (isNew(render) && render.summary.notes) || []);
}

async function executePlan(
  run: SyncOperation,
  session: LockedSession,
  prepared: PreparedSync,
  order: RunRequest,
): Promise<ExecutionResult> {
  const { steps, onFailure } = prepared.plan;
  const { onEvent } = order;
  const helm = new HelmStorage(session, order);
  await run.begin();
  await helm.openRevisions(prepared);
  const ending = await run.execute(steps);
  await run.cleanUpHooks(steps, ending);
  await helm.closeRevisions(prepared, ending);
  if (onFailure.length > 0 && (ending.outcome === "failed" || ending.outcome === "timed-out")) {
    // Recorded first, so that no rerun resumes an operation that these hooks have begun to undo.
    await run.finish(ending);
    order.supervision?.deadline.restart();
    const aftermath = await run.execute(onFailure);
    if (aftermath.message) onEvent?.({ type: "warning", message: `SyncFail hooks: ${aftermath.message}` });
    await run.cleanUpHooks(onFailure, aftermath);
  }
  await run.finish(ending);
  if (ending.outcome === "succeeded") for (const notes of findNotes(prepared)) order.onNotes?.(notes);
  return ending;
}

function reportUntouched(
  { plan, pruneCandidates: leavers, manifests, isPartial }: PreparedSync,
  { forbids }: SyncTarget,
): ObjectReport[] {
  if (isPartial) return [];
  const plain = new Set(manifests.flatMap(({ key, placement }) => (placement.hook ? [] : key)));
  const skipped = plan.skipped.map(({ ref, origin, message }, index): ObjectReport => {
    const note = `it${message.slice(formatRef(ref).length, -1)}`;
    return { id: `skipped:${index}`, ref, origin, hook: !plain.has(toKey(ref)), action: "skipped", note };
  });
  const noteOn = (ref: ObjectRef): string =>
    `it is no longer declared; --prune ${toKindKey(ref) === CRD ? "and --prune-protected delete" : "deletes"} it`;
  // Each operation leaves its generated hooks behind, which is no news.
  const stepIds = new Set(plan.steps.map(({ id }) => id));
  const kept = leavers.filter(({ ref, hook }) => !hook && !stepIds.has(toRemovalId(ref)));
  return [
    ...skipped,
    ...kept.map(
      ({ ref }): ObjectReport => ({
        id: toRemovalId(ref),
        ref,
        hook: false,
        action: "kept",
        note: forbids?.(ref) ?? noteOn(ref),
      }),
    ),
  ];
}

/** One sync, from its recorded intent to its recorded result. */
export async function runSync(
  session: LockedSession,
  prepared: PreparedSync,
  order: RunRequest,
  startedAt: number,
): Promise<SyncResult> {
  const { cluster, app } = session;
  const chronicle = await prepareHistoryUpdate(
    locateRecord(session, session.signal),
    prepared,
    order,
    order.rollback?.of,
  );
  const former = prepared.stored?.state.server;
  if (former && former !== session.owner?.server) {
    order.onEvent?.({ type: "warning", message: `The app has moved from ${former}, and its objects there stay.` });
  }
  // As in Argo CD, a declared Namespace wins.
  const isDeclared = prepared.declared.has(toKey(makeRef("Namespace", app.namespace)));
  const managed = isDeclared || prepared.isPartial || !app.namespace ? undefined : order.managedNamespaceMetadata;
  if (managed) await session.lock.guard((signal) => applyNamespace(cluster, app, managed, { signal }), session.signal);
  const observer = new Observer(cluster, prepared.catalog);
  try {
    const run = new SyncOperation(session, prepared, chronicle, observer, order);
    return run.buildResult(
      await executePlan(run, session, prepared, order),
      startedAt,
      reportUntouched(prepared, session),
    );
  } finally {
    observer.close();
  }
}

/** Prepares a sync, makes its namespace, and works under its lock. */
export async function withPreparedSync<T>(
  site: SyncTarget,
  order: RunRequest,
  work: (session: LockedSession, prepared: PreparedSync, startedAt: number) => Promise<T>,
): Promise<T> {
  const startedAt = performance.now();
  const { cluster, app } = site;
  const draft = await prepareSync(site, order);
  if (draft.home !== "there") await createNamespace(cluster, app.namespace, draft.home === "unknown", order.signal);
  const again = (): Promise<PreparedSync> => prepareSync(site, order);
  return withLockAndFreshState(site, order, draft, again, (session, prepared) => work(session, prepared, startedAt));
}

/** Undefined if there is no such app. */
async function readHistoryIfAny(site: SyncTarget, signal: AbortSignal | undefined): Promise<AppHistory | undefined> {
  const { stored, catalog } = await readRecordAndKinds(site, [], signal);
  return stored && readHistory(site, { stored, catalog }, signal);
}

export async function rollback(site: SyncTarget, options: RollbackOptions): Promise<SyncResult | undefined> {
  const { stored, catalog } = await readRecordAndKinds(site, [], options.signal);
  if (!stored) return undefined;
  const history = await readHistory(site, { stored, catalog }, options.signal);
  const order = buildRollbackRequest(history, chooseTarget(site.app, history, options.revision), options);
  return withPreparedSync(site, order, (session, prepared, startedAt) => {
    // The way back was chosen before the lock, and would now undo another run's work or bring a deleted app back.
    if (prepared.stored?.resourceVersion === stored.resourceVersion)
      return runSync(session, prepared, order, startedAt);
    throw new FairleadError(
      "locked",
      `Another run has just changed ${formatApp(site.app)}, so nothing was written. Look at its history again.`,
    );
  });
}

/** It runs under the failed sync's lock, and whatever stops it leaves that sync's result standing. */
async function rollBackAfter(failed: SyncResult, session: LockedSession, options: SyncOptions): Promise<SyncResult> {
  const { signal } = session;
  const startedAt = performance.now();
  const warn = (message: string): SyncResult => {
    options.onEvent?.({ type: "warning", message: `There was no rollback: ${message}` });
    return failed;
  };
  options.supervision?.deadline.restart();
  try {
    const history = await readHistoryIfAny(session, signal);
    const target = history?.revisions.findLast(({ hasSucceeded }) => hasSucceeded);
    if (!history || !target) return warn("no revision has succeeded yet.");
    if (target.digest === history.revisions.at(-1)?.digest) return warn("these are the manifests that last succeeded.");
    const order = buildRollbackRequest(history, target, options);
    const prepared = await prepareSync(session, order);
    options.supervision?.learn(prepared.redact);
    return { ...failed, rollback: await runSync(session, prepared, order, startedAt) };
  } catch (error) {
    if (!(error instanceof FairleadError) && !signal.aborted) throw error;
    return warn(getMessage(error));
  }
}

export async function sync(site: SyncTarget, options: RunRequest): Promise<SyncResult> {
  return withPreparedSync(site, options, async (session, prepared, startedAt) => {
    const result = await runSync(session, prepared, options, startedAt);
    const hasFailed = result.outcome === "failed" || result.outcome === "timed-out";
    return hasFailed && options.rollbackOnFailure ? rollBackAfter(result, session, options) : result;
  });
}
