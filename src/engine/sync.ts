/** A sync from start to end: prepare, lock, record the intent, execute, record the result. */

import { formatApp } from "../core/app.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { formatRef, makeRef, toKey, toKindKey } from "../core/identity.ts";
import { CRD } from "../core/kinds.ts";
import { createValueRedactor } from "../core/redact.ts";
import { type ChartRender, collectRenders } from "../core/release.ts";
import { Observer } from "../kube/cache/observer.ts";
import type { Step } from "../plan/plan.ts";
import { toRemovalId } from "../plan/prune/order.ts";
import type { InventoryEntry } from "../record/state.ts";
import type { ExecutionResult } from "./execute/executor.ts";
import { SyncOperation } from "./execute/operation.ts";
import { type LockedSession, withLockAndFreshState } from "./execute/session.ts";
import { HelmStorage } from "./helm/storage.ts";
import { prepareHistoryUpdate, readHistory } from "./history/revisions.ts";
import type { AppSettings, RollbackOptions } from "./options.ts";
import { prepareSync } from "./prepare/prepare.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import { type EngineRequest, type InternalSyncOptions, type RunContext, splitRequest } from "./request.ts";
import type { ObjectReport, SyncResult } from "./result.ts";
import { buildRollbackRequest, chooseTarget } from "./rollback.ts";
import { locateRecord, type SyncTarget } from "./target.ts";
import { applyNamespace, createNamespace } from "./tasks/namespace.ts";
import { waitForEarlierHooks } from "./watch/earlier-hooks.ts";

/** Syncs an app to its manifests. */
export async function sync(target: SyncTarget, options: InternalSyncOptions): Promise<SyncResult> {
  const request = splitRequest(options);
  const startedAt = performance.now();
  return withPreparedSync(target, request, async (session, prepared) => {
    const result = await runOperation(session, prepared, request, startedAt);
    const wantsRollback = request.policy.rollbackOnFailure && hasFailed(result);
    return wantsRollback ? rollBackAfterFailure(result, session, request) : result;
  });
}

/** Reads, plans and dry-runs, and then makes the app's namespace and takes its lock. */
async function withPreparedSync<T>(
  target: SyncTarget,
  request: EngineRequest,
  work: (session: LockedSession, prepared: PreparedSync) => Promise<T>,
): Promise<T> {
  const { context, policy, mode } = request;
  const first = await prepareSync(target, request);
  const waits = policy.waitsForHooks && !policy.replacesHooks && mode.type !== "selective";
  const draft =
    waits && (await waitForEarlierHooks(target, first, context)) ? await prepareSync(target, request) : first;
  if (draft.namespaceState !== "there")
    await createNamespace(target.cluster, target.app.namespace, draft.namespaceState === "unknown", context.signal);
  return withLockAndFreshState(target, context, draft, (session) => prepareSync(session, request), work);
}

/** Records the intent, executes the plan, and records the result, all under the lock. */
async function runOperation(
  session: LockedSession,
  prepared: PreparedSync,
  request: EngineRequest,
  startedAt: number,
): Promise<SyncResult> {
  const { desired, policy, mode, context } = request;
  const { steps, onFailure } = prepared.plan;
  const historyUpdate = await prepareHistoryUpdate(locateRecord(session, session.signal), prepared, request);
  warnOfMove(session, prepared, context);
  await applyNamespaceMetadata(session, prepared, desired.settings);
  const helm = new HelmStorage(session, context);
  const observer = new Observer(session.cluster, prepared.catalog);
  try {
    const operation = new SyncOperation(session, prepared, { historyUpdate, observer, policy, context });
    await operation.begin();
    await helm.openRevisions(prepared);
    const execution = await operation.execute(steps);
    await operation.cleanUpHooks(steps, execution);
    await helm.closeRevisions(prepared, execution, mode);
    if (onFailure.length > 0 && hasFailed(execution)) await runSyncFailHooks(operation, onFailure, execution, context);
    await operation.finish(execution);
    if (execution.outcome === "succeeded") for (const notes of findNotes(prepared)) context.onNotes?.(notes);
    return operation.buildResult(execution, startedAt, reportUntouched(prepared, session));
  } finally {
    observer.close();
  }
}

const hasFailed = ({ outcome }: ExecutionResult): boolean => outcome === "failed" || outcome === "timed-out";

function warnOfMove({ owner }: SyncTarget, { stored }: PreparedSync, { onEvent }: RunContext): void {
  const former = stored?.state.server;
  if (!former || former === owner?.server) return;
  onEvent?.({ type: "warning", message: `The app has moved from ${former}, and its objects there stay.` });
}

/** Applies `managedNamespaceMetadata`. As in Argo CD, a declared Namespace wins over it. */
async function applyNamespaceMetadata(
  { cluster, app, lock, signal }: LockedSession,
  { declared, isPartial }: PreparedSync,
  { managedNamespaceMetadata: metadata }: AppSettings,
): Promise<void> {
  if (!metadata || isPartial || !app.namespace || declared.has(toKey(makeRef("Namespace", app.namespace)))) return;
  await lock.guard((guarded) => applyNamespace(cluster, app, metadata, { signal: guarded }), signal);
}

async function runSyncFailHooks(
  operation: SyncOperation,
  hooks: readonly Step[],
  failure: ExecutionResult,
  { onEvent, supervision }: RunContext,
): Promise<void> {
  // The failure is recorded first, so that no rerun resumes an operation that these hooks have begun to undo.
  await operation.finish(failure);
  supervision?.deadline.restart();
  const execution = await operation.execute(hooks);
  if (execution.message) onEvent?.({ type: "warning", message: `SyncFail hooks: ${execution.message}` });
  await operation.cleanUpHooks(hooks, execution);
}

/** Syncs an earlier revision's manifests, as a new revision. Undefined if there is no such app. */
export async function rollback(
  target: SyncTarget,
  options: RollbackOptions & Pick<InternalSyncOptions, "keepsData">,
): Promise<SyncResult | undefined> {
  const history = await readHistory(target, options.signal);
  if (!history) return undefined;
  const revision = chooseTarget(target.app, history, options.revision);
  const request = buildRollbackRequest(history, revision, splitRequest({ ...options, manifests: [] }));
  const startedAt = performance.now();
  return withPreparedSync(target, request, (session, prepared) => {
    // The revision was chosen before the lock, and would now undo another run's work or bring a deleted app back.
    if (prepared.stored?.resourceVersion !== history.stored.resourceVersion) {
      const message = `Another run has just changed ${formatApp(target.app)}, so nothing was written. Look at its history again.`;
      throw new FairleadError("locked", message);
    }
    return runOperation(session, prepared, request, startedAt);
  });
}

/** Goes back to the last good revision under the failed sync's lock. Whatever stops that leaves the failure standing. */
async function rollBackAfterFailure(
  failed: SyncResult,
  session: LockedSession,
  given: EngineRequest,
): Promise<SyncResult> {
  const { signal } = session;
  const { onEvent, supervision } = given.context;
  const startedAt = performance.now();
  const warn = (message: string): SyncResult => {
    onEvent?.({ type: "warning", message: `There was no rollback: ${message}` });
    return failed;
  };
  supervision?.deadline.restart();
  try {
    const history = await readHistory(session, signal);
    const good = history?.revisions.findLast(({ hasSucceeded }) => hasSucceeded);
    if (!history || !good) return warn("no revision has succeeded yet.");
    if (good.digest === history.revisions.at(-1)?.digest) return warn("these are the manifests that last succeeded.");
    const request = buildRollbackRequest(history, good, given);
    const prepared = await prepareSync(session, request);
    supervision?.learn(prepared.redact);
    return { ...failed, rollback: await runOperation(session, prepared, request, startedAt) };
  } catch (error) {
    if (!(error instanceof FairleadError) && !signal.aborted) throw error;
    return warn(getMessage(error));
  }
}

/** The notes of the charts that this sync has deployed for the first time. */
function findNotes({ manifests, renders = [], isPartial }: PreparedSync): string[] {
  const isNew = ({ id }: ChartRender): boolean => renders.some((each) => each.id === id && !each.isDeployed);
  return (isPartial ? [] : collectRenders(manifests).filter(isNew)).flatMap(({ summary }) => {
    const { notes, sensitiveValues = [] } = summary;
    return notes ? createValueRedactor(sensitiveValues.map(({ text }) => text))(notes) : [];
  });
}

/** Reports on the objects that the plan has no step for: those that are skipped, and those that are not pruned. */
function reportUntouched(
  { plan, pruneCandidates, manifests, isPartial }: PreparedSync,
  { forbids, wording }: SyncTarget,
): ObjectReport[] {
  if (isPartial) return [];
  const plain = new Set(manifests.flatMap(({ key, placement }) => (placement.hook ? [] : key)));
  const skipped = plan.skipped.map(({ ref, origin, message }, index): ObjectReport => {
    const note = `it${message.slice(formatRef(ref).length, -1)}`;
    return { id: `skipped:${index}`, ref, origin, hook: !plain.has(toKey(ref)), action: "skipped", note };
  });
  const reportKept = ({ ref }: InventoryEntry): ObjectReport => {
    const verb = toKindKey(ref) === CRD ? `and ${wording.name("pruneProtected")} delete` : "deletes";
    const note = forbids?.(ref) ?? `it is no longer declared; ${wording.name("prune")} ${verb} it`;
    return { id: toRemovalId(ref), ref, hook: false, action: "kept", note };
  };
  // Each operation leaves its generated hooks behind, which is no news.
  const stepIds = new Set(plan.steps.map(({ id }) => id));
  const kept = pruneCandidates.filter(({ ref, hook }) => !hook && !stepIds.has(toRemovalId(ref)));
  return [...skipped, ...kept.map(reportKept)];
}
